//! Free source form: code in any column, continued by a final `&`.

use super::{Scanner, is_blank};
use crate::files::Line;
use farro_source::Diagnostic;

impl Scanner<'_, '_> {
    pub(super) fn free_line(&mut self, line: &Line) {
        let text = &*line.text;
        let Some(mut start) = text.iter().position(|&byte| !is_blank(byte)) else { return };
        if text[start] == b'!' {
            return self.comment(line, start);
        }
        if self.ampersand.take().is_some() {
            self.continue_statement(line, start);
            if text[start] == b'&' && !text[start + 1..].trim_ascii_start().is_empty() {
                start += 1;
            } else if !self.builder.in_literal() && !self.builder.doubles_quote(text[start]) {
                self.builder.push(b' ', line, start);
            }
        } else {
            self.begin_statement(line, start);
        }
        let mut limit = self.files.options.free_line_length;
        for at in start..text.len() {
            if self.builder.starts_comment(text[at]) {
                break;
            }
            if let Some(length) = limit.take_if(|length| at >= *length && !is_blank(text[at])) {
                let error = Diagnostic::error(line.span(at..text.len()), format!("the line goes past column {length}"));
                self.files.diagnostics.push(error.with_help("-ffree-line-length-none lifts the limit"));
            }
            if text[at] == b'&' && self.ends_line(&text[at + 1..]) {
                self.ampersand = Some(line.span(at..at + 1));
                return;
            }
            self.builder.push(text[at], line, at);
        }
        self.builder.end_statement();
    }

    fn ends_line(&self, rest: &[u8]) -> bool {
        rest.trim_ascii_start().first().is_none_or(|&byte| self.builder.starts_comment(byte))
    }
}
