//! Renders an error or warning with the source lines that it points to.

use crate::place::Place;
use annotate_snippets::renderer::{DEFAULT_ERROR_STYLE, DEFAULT_WARNING_STYLE, Style};
use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use farro_source::{Diagnostic, FileId, Position, Severity, SourceFile, SourceMap, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Plain,
    Ansi,
}

/// A span to underline.
struct Mark<'a> {
    span: Span,
    kind: AnnotationKind,
    label: Option<&'a str>,
}

/// The text to print, ending in a newline.
pub fn render_diagnostic(diagnostic: &Diagnostic, sources: &SourceMap, color: Color) -> String {
    let (word, level, style) = match diagnostic.severity {
        Severity::Error => ("error", Level::ERROR, DEFAULT_ERROR_STYLE),
        Severity::Warning => ("warning", Level::WARNING, DEFAULT_WARNING_STYLE),
    };
    let (renderer, style) = match color {
        Color::Plain => (Renderer::plain(), Style::new()),
        Color::Ansi => (Renderer::styled(), style),
    };
    let place = Place::of(diagnostic.span, sources).map_or_else(|| "farro".to_owned(), |place| place.to_string());
    let mut text = format!("{place}: {style}{word}{style:#}: {}\n", diagnostic.message);

    let marks = marks(diagnostic);
    let mut files: Vec<FileId> = Vec::new();
    let mut group = Group::with_level(level);
    for mark in &marks {
        let id = mark.span.file;
        if !files.contains(&id) {
            files.push(id);
            let file = sources.file(id);
            let in_file: Vec<_> = marks.iter().filter(|mark| mark.span.file == id).collect();
            let named_above = mark.kind == AnnotationKind::Primary;
            group = group.element(snippet(file, &in_file).path((!named_above).then(|| file.path.to_string_lossy())));
        }
    }
    if let Some(help) = &diagnostic.help {
        group = group.element(Level::HELP.message(help));
    }
    if !group.is_empty() {
        text += &renderer.render(&[group]);
        text.push('\n');
    }
    text
}

fn marks(diagnostic: &Diagnostic) -> Vec<Mark<'_>> {
    let mut marks = vec![Mark { span: diagnostic.span, kind: AnnotationKind::Primary, label: None }];
    for label in &diagnostic.labels {
        if label.span == diagnostic.span && marks[0].label.is_none() {
            marks[0].label = Some(&label.message);
        } else {
            marks.push(Mark { span: label.span, kind: AnnotationKind::Context, label: Some(&label.message) });
        }
    }
    marks.retain(|mark| !mark.span.is_generated());
    marks
}

/// Takes only the lines between the marks, so that the cost does not grow with the file.
fn snippet<'a>(file: &'a SourceFile, marks: &[&Mark<'a>]) -> Snippet<'a, Annotation<'a>> {
    let first_line = marks.iter().map(|mark| mark.span.start.line).min().unwrap_or(1);
    let last_line = marks.iter().map(|mark| mark.span.end.line.max(mark.span.start.line)).max().unwrap_or(1);
    let start = file.offset(Position { line: first_line, column: 1 });
    let text = &file.text[start..file.offset(Position { line: last_line + 1, column: 1 })];
    let offset = |position| file.offset(position).saturating_sub(start).min(text.len());
    Snippet::source(text).line_start(first_line as usize).annotations(marks.iter().map(|mark| {
        let from = offset(mark.span.start);
        mark.kind.span(from..offset(mark.span.end).max(from)).label(mark.label)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::place::span;

    fn render(diagnostic: Diagnostic) -> String {
        let mut sources = SourceMap::default();
        sources.add("a.f90".into(), "integer :: n\r\nprint *, 'é', m\r\nend".to_owned());
        sources.add("b.inc".into(), "real m\n".to_owned());
        render_diagnostic(&diagnostic, &sources, Color::Plain)
    }

    #[test]
    fn shows_the_place_the_lines_and_the_help() {
        let diagnostic = Diagnostic::error(span(2, 16..17), "`m` has no type")
            .with_label(span(1, 12..13), "a similar name")
            .with_label(Span { file: FileId(1), ..span(1, 6..7) }, "not included")
            .with_help("did you mean `n`?");
        let expected = "\
a.f90:2:15: error: `m` has no type
  |
1 | integer :: n
  |            - a similar name
2 | print *, 'é', m
  |               ^
  |
 ::: b.inc:1:6
  |
1 | real m
  |      - not included
  |
  = help: did you mean `n`?
";
        assert_eq!(render(diagnostic), expected);
    }

    #[test]
    fn a_diagnostic_without_a_place_names_the_compiler() {
        assert_eq!(render(Diagnostic::warning(Span::default(), "odd")), "farro: warning: odd\n");
    }

    #[test]
    fn a_span_past_the_end_still_renders() {
        for span in [span(3, 4..9), span(9, 1..2)] {
            assert!(render(Diagnostic::error(span, "no END")).contains("error: no END"));
        }
    }
}
