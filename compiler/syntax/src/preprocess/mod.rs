//! The traditional C preprocessor, as gfortran runs it: directives start in column 1, comments vanish without a
//! trace, and a quote left open ends with its line.

mod condition;
mod macros;
mod predefined;

use crate::MacroOption;
use crate::files::{self, Files, Line};
use farro_source::{Diagnostic, FileId, Span};
use macros::{Failure, Macros, Place, split_identifier};
use rustc_hash::FxHashSet;
use std::borrow::Cow;

/// The lines of `text` with directives obeyed and macros expanded.
pub fn run(file: FileId, text: &[u8], files: &mut Files) -> Vec<Line<'static>> {
    let mut macros = predefined::macros();
    for option in &files.options.macros {
        match option {
            MacroOption::Undefine(name) => macros.undefine(name.as_bytes()),
            MacroOption::Define(definition) => {
                let (name, body) = definition.split_once('=').unwrap_or((definition, "1"));
                if let Err(message) = macros.define(format!("{name} {body}").as_bytes()) {
                    files.error(Span::default(), format!("-D{definition}: {message}"));
                }
            }
        }
    }
    let mut preprocessor = Preprocessor { files, macros, output: Vec::new(), included_once: FxHashSet::default() };
    preprocessor.file(file, text, 0);
    preprocessor.output
}

/// Joins `lines` into text, with a line marker wherever they do not follow on.
pub fn print(main: FileId, lines: &[Line], files: &Files) -> Vec<u8> {
    let mut text = Vec::new();
    let mark = |text: &mut Vec<u8>, (file, number): (FileId, u32)| {
        if !files.options.omit_line_markers {
            text.extend(format!("# {number} \"{}\"\n", files::escape(files.path(file))).bytes());
        }
    };
    let mut next = (main, 1);
    mark(&mut text, next);
    for line in lines {
        if (line.file, line.number) != next {
            mark(&mut text, (line.file, line.number));
        }
        text.extend_from_slice(&line.text);
        text.push(b'\n');
        next = (line.file, line.number.saturating_add(1));
    }
    text
}

struct Preprocessor<'a, 'f> {
    files: &'a mut Files<'f>,
    macros: Macros,
    output: Vec<Line<'static>>,
    /// Files that said `#pragma once`.
    included_once: FxHashSet<FileId>,
}

/// An open `#if`.
struct Conditional {
    span: Span,
    branch: Branch,
    seen_else: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    /// No branch has been taken yet.
    Seeking,
    Done,
}

fn is_live(open: &[Conditional]) -> bool {
    open.last().is_none_or(|conditional| conditional.branch == Branch::Taken)
}

impl Preprocessor<'_, '_> {
    fn file(&mut self, file: FileId, text: &[u8], depth: usize) {
        let mut lines = self.files.lines(file, text).into_iter();
        let mut open = Vec::new();
        while let Some(line) = self.logical_line(&mut lines) {
            if line.text.starts_with(b"#") {
                if let Err(message) = self.directive(&line, &mut open, depth) {
                    self.files.error(line.whole(), message);
                }
            } else if is_live(&open) {
                self.text_line(line, &mut lines);
            }
        }
        for conditional in open {
            self.files.error(conditional.span, "this conditional has no `#endif`");
        }
    }

    /// The next line, joined at final backslashes and without C comments.
    fn logical_line<'t>(&mut self, lines: &mut impl Iterator<Item = Line<'t>>) -> Option<Line<'t>> {
        let mut line = spliced(lines)?;
        let mut from = 0;
        while let Some(start) = comment_start(&line.text, from) {
            let mut rest = line.text.to_mut().split_off(start).split_off(2);
            let end = loop {
                if let Some(end) = rest.windows(2).position(|pair| pair == b"*/") {
                    break end + 2;
                }
                let Some(next) = spliced(lines) else {
                    self.files.error(line.span(start..start + 2), "this C comment has no `*/`");
                    return Some(line);
                };
                rest = next.text.into_owned();
            };
            if line.text.starts_with(b"#") {
                line.text.to_mut().push(macros::COMMENT);
            }
            from = line.text.len();
            line.text.to_mut().extend(&rest[end..]);
        }
        Some(line)
    }

    fn text_line<'t>(&mut self, mut line: Line<'t>, lines: &mut impl Iterator<Item = Line<'t>>) {
        loop {
            match self.macros.expand(&line.text, self.place(&line)) {
                Ok(None) => return self.output.push(line.into_owned()),
                Ok(Some((text, columns))) => {
                    let (file, number) = (line.file, line.number);
                    return self.output.push(Line { text: Cow::Owned(text), file, number, columns });
                }
                Err(failure) => {
                    let more = matches!(failure, Failure::OpenCall(_)).then(|| self.logical_line(lines)).flatten();
                    let Some(more) = more else { return self.files.error(line.whole(), failure.to_string()) };
                    line.text.to_mut().push(b' ');
                    line.text.to_mut().extend_from_slice(&more.text);
                }
            }
        }
    }

    fn place(&self, line: &Line) -> Place<'_> {
        Place { path: self.files.path(line.file), line: line.number }
    }

    fn expand(&self, text: &[u8], line: &Line) -> Result<Vec<u8>, String> {
        let expanded = self.macros.expand(text, self.place(line)).map_err(|failure| failure.to_string())?;
        Ok(expanded.map_or_else(|| text.to_vec(), |(text, _)| text))
    }

    fn directive(&mut self, line: &Line, open: &mut Vec<Conditional>, depth: usize) -> Result<(), String> {
        let (name, definition) = split_identifier(line.text[1..].trim_ascii_start());
        let operand = definition.iter().map(|&byte| if byte == macros::COMMENT { b' ' } else { byte });
        let operand: Vec<u8> = operand.collect();
        let operand = operand.trim_ascii();
        let unmatched = || format!("`#{}` has no `#if`", name.escape_ascii());
        match name {
            b"if" | b"ifdef" | b"ifndef" => {
                let live = is_live(open);
                open.push(Conditional { span: line.whole(), branch: Branch::Done, seen_else: false });
                if let (true, Some(conditional)) = (live, open.last_mut()) {
                    conditional.branch = self.test(name, operand, line)?;
                }
            }
            b"elif" | b"else" => {
                let conditional = open.last_mut().ok_or_else(unmatched)?;
                if std::mem::replace(&mut conditional.seen_else, name == b"else") {
                    return Err(format!("`#{}` comes after `#else`", name.escape_ascii()));
                }
                conditional.branch = match conditional.branch {
                    Branch::Seeking => self.test(name, operand, line)?,
                    Branch::Taken | Branch::Done => Branch::Done,
                };
            }
            b"endif" => _ = open.pop().ok_or_else(unmatched)?,
            _ if !is_live(open) => {}
            b"define" => self.macros.define(definition)?,
            b"undef" => self.macros.undefine(split_identifier(operand).0),
            b"include" => self.include(operand, line, depth)?,
            b"error" => return Err(format!("#error {}", String::from_utf8_lossy(operand))),
            b"warning" => {
                let message = format!("#warning {}", String::from_utf8_lossy(operand));
                self.files.diagnostics.push(Diagnostic::warning(line.whole(), message));
            }
            b"pragma" if operand == b"once" => drop(self.included_once.insert(line.file)),
            b"pragma" | b"ident" | b"line" | b"" => {}
            _ => return Err(format!("unknown preprocessor directive `#{}`", name.escape_ascii())),
        }
        Ok(())
    }

    fn test(&self, directive: &[u8], operand: &[u8], line: &Line) -> Result<Branch, String> {
        let holds = match (directive, split_identifier(operand).0) {
            (b"else", _) => true,
            (b"ifdef" | b"ifndef", b"") => return Err("expected a macro name".into()),
            (b"ifdef", name) => self.macros.is_defined(name),
            (b"ifndef", name) => !self.macros.is_defined(name),
            _ => {
                let text = self.macros.expand_condition(operand, self.place(line));
                condition::evaluate(&text.map_err(|failure| failure.to_string())?)? != 0
            }
        };
        Ok(if holds { Branch::Taken } else { Branch::Seeking })
    }

    fn include(&mut self, operand: &[u8], line: &Line, depth: usize) -> Result<(), String> {
        let operand = if operand.starts_with(b"<") { operand.to_vec() } else { self.expand(operand, line)? };
        let name = match operand.trim_ascii_start() {
            [b'"', rest @ ..] => rest.iter().position(|&byte| byte == b'"').map(|end| &rest[..end]),
            [b'<', rest @ ..] => rest.iter().position(|&byte| byte == b'>').map(|end| &rest[..end]),
            _ => None,
        };
        let name = name.ok_or("expected \"file\" or <file> after `#include`")?;
        if let Some((file, text)) = self.files.include(name, line.whole(), depth)
            && !self.included_once.contains(&file)
        {
            self.file(file, &text, depth + 1);
        }
        Ok(())
    }
}

fn spliced<'t>(lines: &mut impl Iterator<Item = Line<'t>>) -> Option<Line<'t>> {
    let mut line = lines.next()?;
    while let Some(kept) = line.text.trim_ascii_end().strip_suffix(b"\\").map(<[u8]>::len) {
        line.text.to_mut().truncate(kept);
        line.text.to_mut().extend_from_slice(&lines.next().map(|next| next.text).unwrap_or_default());
    }
    Some(line)
}

/// The first `/*` at or after `from` that is outside quotes.
fn comment_start(text: &[u8], mut from: usize) -> Option<usize> {
    loop {
        match text.get(from..)? {
            [b'/', b'*', ..] => return Some(from),
            rest @ [b'\'' | b'"', ..] => from += macros::quoted_length(rest),
            _ => from += 1,
        }
    }
}
