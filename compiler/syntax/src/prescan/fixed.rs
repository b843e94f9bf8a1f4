//! Fixed source form: a label in columns 1 to 5, a continuation mark in column 6, and code from column 7.
//! A tab in those first columns stands for the rest of them; a digit right after it marks a continuation.

use super::{Scanner, is_blank};
use crate::DLines;
use crate::files::Line;
use farro_source::Diagnostic;

/// The columns before the code.
const MARGIN: usize = 6;
/// Words that start statements, and that are unlikely to be a mark followed by a name.
const KEYWORDS: &str = "call character common continue dimension double format function goto implicit integer logical \
                        parameter print program read real return stop subroutine write";

impl Scanner<'_, '_> {
    pub(super) fn fixed_line(&mut self, line: &Line) {
        let text = &*line.text;
        let label_start = match (text.first(), self.files.options.d_lines) {
            (Some(b'c' | b'C' | b'*' | b'!'), _) => return self.comment(line, 0),
            (None, _) | (Some(b'd' | b'D'), DLines::Comment) => return,
            (Some(b'd' | b'D'), DLines::Code) => 1,
            _ => 0,
        };
        let (label_end, code_start, continues) = match text.iter().take(MARGIN).position(|&byte| byte == b'\t') {
            Some(tab) if matches!(text.get(tab + 1), Some(b'1'..=b'9')) => (tab, tab + 2, true),
            Some(tab) => (tab, tab + 1, false),
            None if text.len() < MARGIN => (text.len(), text.len(), false),
            None => (MARGIN - 1, MARGIN, !is_blank(text[MARGIN - 1]) && text[MARGIN - 1] != b'0'),
        };
        let full_end = self.files.options.fixed_line_length.map(|length| code_start + length.saturating_sub(MARGIN));
        let code_end = full_end.map_or(text.len(), |end| end.min(text.len()));
        match (label_start..code_end).find(|&at| !is_blank(text[at])) {
            None => return,
            Some(at) if text[at] == b'!' && !(continues && at == MARGIN - 1) => return self.comment(line, at),
            Some(_) => {}
        }

        let mut label = (label_start..label_end).filter(|&at| !is_blank(text[at]));
        if let Some(at) = label.clone().find(|&at| !text[at].is_ascii_digit()) {
            let error = Diagnostic::error(line.span(at..at + 1), "columns 1 to 5 may only hold a label in fixed form");
            return self.files.diagnostics.push(error.with_help("free form needs a .f90 file name or -ffree-form"));
        }
        if !continues {
            self.builder.end_statement();
            label.for_each(|at| self.builder.push(text[at], line, at));
            self.begin_statement(line, code_start);
        } else if let Some(at) = label.next() {
            self.files.error(line.span(at..label_end), "a continuation line cannot have a label");
        } else {
            self.doubt_mark(line, code_start - 1);
            self.continue_statement(line, code_start - 1);
        }
        for (at, &byte) in text[..code_end].iter().enumerate().skip(code_start) {
            if self.builder.starts_comment(byte) {
                return;
            }
            self.builder.push(byte, line, at);
        }
        self.doubt_overhang(line, code_end);
        // A short line counts as padded with blanks, which only a literal or an HPF directive notices.
        for _ in code_end..full_end.unwrap_or(0) {
            if !self.builder.in_literal() && self.prefix != super::HPF_PREFIX {
                break;
            }
            self.builder.push(b' ', line, code_end);
        }
    }

    /// Warns if the continuation mark at `mark` is the first letter of a keyword.
    fn doubt_mark(&mut self, line: &Line, mark: usize) {
        let length = line.text[mark..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        let word = &line.text[mark..mark + length];
        if !self.builder.in_literal()
            && KEYWORDS.split(' ').any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes()))
        {
            let warning =
                Diagnostic::warning(line.span(mark..mark + 1), "this letter in column 6 marks a continuation");
            self.files.diagnostics.push(warning.with_help("a statement starts in column 7"));
        }
    }

    /// Warns if what is ignored from `end` on looks like code, and not like a card's number or a comment.
    fn doubt_overhang(&mut self, line: &Line, end: usize) {
        let rest = line.text[end..].split(|&byte| byte == b'!').next().unwrap_or_default();
        let touches_code =
            rest.first().is_some_and(|&byte| !is_blank(byte)) || end > 0 && !is_blank(line.text[end - 1]);
        if let Some(limit) = self.files.options.fixed_line_length
            && touches_code
            && rest.iter().any(|byte| b"()=+*,'\"".contains(byte))
        {
            let message = format!("this is ignored, since it lies past column {limit}");
            let warning = Diagnostic::warning(line.span(end..end + rest.len()), message);
            self.files.diagnostics.push(warning.with_help("continue the line, or use -ffixed-line-length-none"));
        }
    }
}
