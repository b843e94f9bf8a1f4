//! Chooses a statement's rule by its leading keyword.

use super::lookahead::is_assignment;
use super::token::*;
use chumsky::prelude::*;

#[derive(Clone)]
struct Row<'a, T> {
    keyword: &'static str,
    /// Parses the whole statement.
    rule: Rule<'a, T>,
}

/// Rules that share a keyword, or a prefix of one, are tried in the order in which they were added.
#[derive(Clone)]
pub struct Table<'a, T> {
    rows: Vec<Row<'a, T>>,
}

impl<T> Default for Table<'_, T> {
    fn default() -> Self {
        Table { rows: Vec::new() }
    }
}

impl<'a, T: 'a> Table<'a, T> {
    /// Adds the statement that is `keyword` and then `rest`.
    pub fn add(&mut self, keyword: &'static str, rest: impl Piece<'a, T>) {
        self.add_whole(keyword, after(keyword, rest));
    }

    /// Adds a rule that reads `keyword` itself.
    pub fn add_whole(&mut self, keyword: &'static str, rule: Rule<'a, T>) {
        self.rows.push(Row { keyword, rule });
    }

    pub fn refuse(&mut self, keywords: &[&'static str], feature: &'static str) {
        keywords.iter().for_each(|keyword| self.add_whole(keyword, unsupported(keyword, feature)));
    }

    pub fn extend<U: 'a>(&mut self, other: Table<'a, U>, wrap: fn(U) -> T) {
        other.rows.into_iter().for_each(|row| self.add_whole(row.keyword, row.rule.map(wrap).boxed()));
    }

    pub fn keywords(&self) -> Vec<&'static str> {
        self.rows.iter().map(|row| row.keyword).collect()
    }

    /// A rule for any of these statements, or for `assignment`, which no keyword announces.
    pub fn into_rule(self, assignment: Rule<'a, T>) -> Rule<'a, T> {
        let mut by_letter: [Vec<Row<'a, T>>; 26] = Default::default();
        for row in self.rows {
            by_letter[usize::from(row.keyword.as_bytes()[0] - b'a')].push(row);
        }
        custom(move |input: &mut Reader<'a, '_>| {
            let (start, checkpoint) = (position(input), input.save());
            let rest = &input.state().text[start..];
            if is_assignment(rest) {
                return input.parse((&assignment).then_ignore(end_of_statement()));
            }
            let rows = rest.first().and_then(|letter| by_letter.get(usize::from(letter.wrapping_sub(b'a'))));
            for row in rows.into_iter().flatten() {
                if input.state().keyword_end(start, row.keyword).is_some() {
                    match input.parse((&row.rule).then_ignore(end_of_statement())) {
                        Ok(statement) => return Ok(statement),
                        Err(_) => input.rewind(checkpoint.clone()),
                    }
                }
            }
            input.state().expect(start, Expected::Thing("a statement"));
            Err(EmptyErr::default())
        })
        .boxed()
    }
}
