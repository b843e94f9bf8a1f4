//! Turns lines of either source form into whole statements, obeying INCLUDE and setting directives aside.

mod fixed;
mod free;
mod text;

pub use text::{Character, LITERAL, Scanned, is_name_byte, span_of};

use crate::Form;
use crate::ast::{Directive, Sentinel};
use crate::files::{Files, Line};
use farro_source::{Diagnostic, Span};
use text::Builder;

const SENTINELS: [(&[u8], Sentinel); 5] = [
    (b"gcc$", Sentinel::Gcc),
    (b"$omp", Sentinel::OpenMp),
    (b"hpf$", Sentinel::Hpf),
    (b"$farro", Sentinel::Farro),
    (b"dir$", Sentinel::Dir),
];

pub fn run(lines: &[Line], form: Form, files: &mut Files) -> Scanned {
    let builder = Builder::new(form, files.options.backslash);
    let mut scanner = Scanner { files, form, builder, clauses: Builder::new(Form::Free, false), ampersand: None };
    scanner.lines(lines, 0);
    if let Some(ampersand) = scanner.ampersand {
        scanner.files.error(ampersand, "the file ends after this `&`");
    }
    let clauses = Some(scanner.clauses.finish(&mut scanner.files.diagnostics)).filter(|it| !it.statements.is_empty());
    Scanned { clauses: clauses.map(Box::new), ..scanner.builder.finish(&mut scanner.files.diagnostics) }
}

struct Scanner<'a, 'f> {
    files: &'a mut Files<'f>,
    form: Form,
    builder: Builder,
    clauses: Builder,
    /// In free form, the `&` that continues the current statement.
    ampersand: Option<Span>,
}

impl Scanner<'_, '_> {
    fn lines(&mut self, lines: &[Line], depth: usize) {
        for line in lines {
            if line.text.starts_with(b"#") {
                let warning = Diagnostic::warning(line.whole(), "this preprocessor directive is ignored");
                self.files.diagnostics.push(warning.with_help("use -cpp, or a file name ending in .F or .F90"));
            } else if let Some(name) = self.included_name(line) {
                if let Some((file, text)) = self.files.include(name, line.whole(), depth) {
                    let lines = self.files.lines(file, &text);
                    self.lines(&lines, depth + 1);
                }
            } else if self.form == Form::Fixed {
                self.fixed_line(line);
            } else {
                self.free_line(line);
            }
        }
    }

    /// The file that `line` names, if it is an INCLUDE line.
    fn included_name<'l>(&self, line: &'l Line) -> Option<&'l [u8]> {
        let limit = self.files.options.fixed_line_length.filter(|_| self.form == Form::Fixed);
        let mut rest = &line.text[..line.text.len().min(limit.unwrap_or(usize::MAX))];
        for letter in b"include" {
            rest = rest.trim_ascii_start().split_first().filter(|(byte, _)| byte.eq_ignore_ascii_case(letter))?.1;
        }
        let (quote, rest) = rest.trim_ascii_start().split_first().filter(|(byte, _)| b"'\"".contains(byte))?;
        let (name, rest) = rest.split_at(rest.iter().position(|byte| byte == quote)?);
        matches!(rest[1..].trim_ascii_start(), [] | [b'!', ..]).then_some(name)
    }

    /// Takes a comment line whose marker is at `start`.
    fn comment(&mut self, line: &Line, start: usize) {
        let body = &line.text[start + 1..];
        let opens =
            |spelling: &[u8]| body.get(..spelling.len()).is_some_and(|head| head.eq_ignore_ascii_case(spelling));
        if let Some(&(spelling, sentinel)) = SENTINELS.iter().find(|(spelling, _)| opens(spelling)) {
            let text = String::from_utf8_lossy(&body[spelling.len()..]).into_owned();
            let span = line.span(start..line.text.len());
            self.builder.directive(Directive { sentinel, text, clauses: Vec::new(), span, before: Span::default() });
            if sentinel == Sentinel::Farro {
                let code = (start + 1 + spelling.len()..line.text.len()).take_while(|&at| line.text[at] != b'!');
                code.for_each(|at| self.clauses.push(line.text[at], line, at));
                self.clauses.end_statement();
            }
        }
    }
}

/// Besides white space, the end-of-file mark that DOS editors leave.
fn is_blank(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x1a
}
