//! Puts directives between the lines of a source, and leaves every other byte alone.

use crate::Dialect;
use farro_source::{FileId, lines};
use farro_syntax::Form;
use itertools::Itertools;

const FIXED_WIDTH: usize = 72;
const FREE_WIDTH: usize = 100;
/// Deeper indentation would leave no room for a long name.
const MOST_INDENT: usize = 28;

pub struct Directive {
    pub file: FileId,
    /// It goes before this line.
    pub line: u32,
    /// It is indented like this one.
    pub model: u32,
    /// Whether it ends a construct, and so goes ahead of any that starts one.
    pub closes: bool,
    /// Without the sentinel. A newline stands for a blank at which it is best broken.
    pub text: String,
}

/// Where the `$` stands, if OpenMP would make code or a directive of this comment line.
pub fn sentinel(line: &[u8], form: Form) -> Option<usize> {
    let line_start = if line.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    let (start, marks) = match form {
        Form::Fixed => (line_start, &b"!cC*"[..]),
        Form::Free => (line.len() - line[line_start..].trim_ascii_start().len(), &b"!"[..]),
    };
    let [mark, b'$', rest @ ..] = &line[start..] else { return None };
    let is_code =
        rest.first().is_some_and(|next| b" \t&".contains(next) || form == Form::Fixed && next.is_ascii_digit());
    let is_directive = rest.get(..3).is_some_and(|word| word.eq_ignore_ascii_case(b"omp"));
    (marks.contains(mark) && (is_code || is_directive)).then_some(start + 1)
}

pub fn insert(source: &[u8], form: Form, dialect: Dialect, directives: Vec<Directive>) -> Vec<u8> {
    let ranges = lines(source).collect_vec();
    let mut directives = directives.into_iter().sorted_by_key(|it| (it.line, !it.closes)).peekable();
    let mut text = Vec::new();
    for (number, (line, next)) in
        (1..).zip(ranges.iter().zip(ranges.iter().skip(1).map(|next| next.start).chain([source.len()])))
    {
        while let Some(directive) = directives.next_if(|directive| directive.line == number) {
            let model = &ranges[directive.model as usize - 1];
            let indent = source[model.clone()].iter().take_while(|byte| b" \t".contains(byte)).take(MOST_INDENT);
            let indent: String = indent.map(|&byte| char::from(byte)).collect();
            let ending = &source[model.end..ranges[directive.model as usize].start];
            wrap(&directive.text, &indent, form, dialect)
                .iter()
                .for_each(|row| text.extend([row.as_bytes(), ending].concat()));
        }
        let cut = sentinel(&source[line.clone()], form)
            .filter(|_| dialect == Dialect::OpenMp)
            .map(|dollar| line.start + dollar);
        text.extend(&source[line.start..cut.unwrap_or(next)]);
        text.extend(cut.into_iter().flat_map(|cut| [b"!", &source[cut..next]].concat()));
    }
    text
}

fn wrap(text: &str, indent: &str, form: Form, dialect: Dialect) -> Vec<String> {
    let mark = if dialect == Dialect::OpenMp { "!$omp" } else { "!HPF$" };
    let (first, later, end, width) = match form {
        Form::Fixed => (mark.to_owned(), format!("{mark}&"), "", FIXED_WIDTH),
        Form::Free => (format!("{indent}{mark}"), format!("{indent}{mark}  "), " &", FREE_WIDTH),
    };
    let (mut rows, mut row) = (Vec::new(), first);
    for clause in text.split('\n') {
        let fits = later.len() + 1 + clause.len() <= width;
        let words = if fits { vec![clause] } else { clause.split(' ').collect() };
        // Even a word may be longer than a line.
        for (position, piece) in
            words.into_iter().flat_map(|word| word.split_inclusive(|it| !fits && "(*:".contains(it)).enumerate())
        {
            let blank = if position == 0 { " " } else { "" };
            if row.len() + blank.len() + piece.len() > width {
                rows.push(std::mem::replace(&mut row, format!("{later} {piece}")) + end);
            } else {
                row.extend([blank, piece]);
            }
        }
    }
    rows.into_iter().chain([row]).collect()
}
