//! Turns lines of either source form into whole statements, obeying INCLUDE and setting directives aside.

mod fixed;
mod free;
mod text;

pub use text::{Character, LITERAL, Scanned, is_name_byte, span_of};

use crate::ast::{Directive, Sentinel};
use crate::files::{Files, Line};
use crate::{Form, OPENMP_HEADER};
use farro_source::{Diagnostic, Span};
use std::path::Path;
use text::Builder;

/// The keyword of the statement that an OpenMP directive becomes.
pub const OPENMP_PREFIX: &str = "omp$";

/// The same for an HPF directive.
pub const HPF_PREFIX: &str = "hpf$";

const SENTINELS: [(&[u8], Sentinel); 5] = [
    (b"gcc$", Sentinel::Gcc),
    (b"$omp", Sentinel::OpenMp),
    (b"hpf$", Sentinel::Hpf),
    (b"$farro", Sentinel::Farro),
    (b"dir$", Sentinel::Dir),
];

pub fn run(lines: &[Line], form: Form, files: &mut Files) -> Scanned {
    let builder = Builder::new(form, files.options.backslash);
    let mut scanner =
        Scanner { files, form, builder, clauses: Builder::new(Form::Free, false), prefix: "", ampersand: None };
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
    /// What a statement that starts on the current line is taken to begin with.
    prefix: &'static str,
    /// In free form, the `&` that continues the current statement.
    ampersand: Option<Span>,
}

impl Scanner<'_, '_> {
    fn lines(&mut self, lines: &[Line], depth: usize) {
        for line in lines {
            let uncovered = self.uncover_openmp(line).or_else(|| self.uncover_hpf(line));
            let (line, prefix) = uncovered.as_ref().map_or((line, ""), |(line, prefix)| (line, *prefix));
            self.prefix = prefix;
            if line.text.starts_with(b"#") {
                let warning = Diagnostic::warning(line.whole(), "this preprocessor directive is ignored");
                self.files.diagnostics.push(warning.with_help("use -cpp, or a file name ending in .F or .F90"));
            } else if let Some(name) = self.included_name(line) {
                let found = match name {
                    b"omp_lib.h" => {
                        Some((self.files.add(Path::new("omp_lib.h"), OPENMP_HEADER.as_bytes()), OPENMP_HEADER.into()))
                    }
                    _ => self.files.include(name, line.whole(), depth),
                };
                if let Some((file, text)) = found {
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

    /// `line` with blanks for its OpenMP sentinel, if it has one, and the prefix of its statement.
    fn uncover_openmp(&self, line: &Line) -> Option<(Line<'static>, &'static str)> {
        self.files.options.openmp.then_some(())?;
        let start = if self.form == Form::Fixed { 0 } else { line.text.iter().position(|&byte| !is_blank(byte))? };
        let markers: &[u8] = if self.form == Form::Fixed { b"!cC*" } else { b"!" };
        let [marker, b'$', rest @ ..] = &line.text[start..] else { return None };
        let is_directive = rest.get(..3).is_some_and(|word| word.eq_ignore_ascii_case(b"omp"));
        let is_code = match self.form {
            Form::Fixed => rest
                .iter()
                .take(3)
                .take_while(|&&byte| byte != b'\t')
                .all(|&byte| is_blank(byte) || byte.is_ascii_digit()),
            Form::Free => rest.first().is_none_or(|&byte| is_blank(byte) || byte == b'&' && self.ampersand.is_some()),
        };
        (markers.contains(marker) && (is_directive || is_code)).then(|| {
            if is_directive {
                (blanked(line, start..start + 5), OPENMP_PREFIX)
            } else {
                (blanked(line, start..start + 2), "")
            }
        })
    }

    /// The same for the sentinel of HPF.
    fn uncover_hpf(&self, line: &Line) -> Option<(Line<'static>, &'static str)> {
        self.files.options.cluster.then_some(())?;
        let start = line.text.iter().position(|&byte| !is_blank(byte))?;
        let (marker, word) = line.text[start..].get(..=HPF_PREFIX.len())?.split_first()?;
        let is_comment = match (self.form, start) {
            (Form::Fixed, 0) => b"!cC*".contains(marker),
            (Form::Fixed, 5) => false,
            _ => *marker == b'!',
        };
        (is_comment && word.eq_ignore_ascii_case(HPF_PREFIX.as_bytes()))
            .then(|| (blanked(line, start..start + 5), HPF_PREFIX))
    }

    /// Goes on with the current statement at `index` in `line`.
    fn continue_statement(&mut self, line: &Line, index: usize) {
        let message = match (self.builder.is_hpf(), self.prefix == HPF_PREFIX) {
            (true, false) => "a line that continues an HPF directive must start with its sentinel",
            (false, true) => "an HPF directive cannot continue a statement",
            _ => return,
        };
        self.files.error(line.span(index..index + 1), message);
    }

    /// Starts a statement at `index` in `line`.
    fn begin_statement(&mut self, line: &Line, index: usize) {
        self.prefix.bytes().chain([b' ']).for_each(|byte| self.builder.push(byte, line, index));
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

fn blanked(line: &Line, range: std::ops::Range<usize>) -> Line<'static> {
    let mut line = line.clone().into_owned();
    line.text.to_mut()[range].fill(b' ');
    line
}

/// Besides white space, the end-of-file mark that DOS editors leave.
fn is_blank(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x1a
}
