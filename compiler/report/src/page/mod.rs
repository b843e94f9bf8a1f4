//! `--report`: one HTML page that needs no network.
//!
//! The page is fixed text around one block of JSON, and its script puts strings on show only as text. So nothing in a
//! source, a name or a path can become markup.

mod accesses;
mod cluster;
mod graphs;
mod loops;
mod timeline;

use crate::explain::explain;
use crate::program::{Program, StatementId};
use crate::times::Times;
use farro_source::Span;
use serde_json::{Value, json};

const SCRIPTS: &[&str] = &[
    include_str!("assets/common.js"),
    include_str!("assets/overview.js"),
    include_str!("assets/loops.js"),
    include_str!("assets/graphs.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/cluster.js"),
    include_str!("assets/accesses.js"),
    include_str!("assets/main.js"),
];

pub fn page(program: &Program, times: Option<&Times>) -> String {
    let reports = explain(program, times);
    let file = |file: &farro_source::SourceFile| {
        let lines: Vec<_> = farro_source::lines(file.text.as_bytes()).map(|line| &file.text[line]).collect();
        json!({ "path": file.path.display().to_string(), "lines": lines })
    };
    let data = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "files": program.sources.files().iter().map(file).collect::<Value>(),
        "loops": loops::loops(&reports, program, times),
        "procedures": graphs::procedures(&reports, program, times),
        "run": times.filter(|it| it.profile.seconds > 0.0).map(|times| timeline::run(&reports, program, times)),
        "cluster": times.and_then(|times| cluster::cluster(program, times)),
        "arrays": times.map(|times| accesses::arrays(program, times)).unwrap_or_default(),
    });
    // No `<` may stand in a script element's text, and in JSON it can only be part of a string.
    let data = data.to_string().replace('<', "\\u003c");
    let (style, script) = (include_str!("assets/page.css"), SCRIPTS.concat());
    format!(include_str!("assets/page.html"), style = style, data = data, script = script)
}

/// Where the page finds a span: a file, and its first and last lines.
fn place(span: Span) -> Value {
    json!({ "file": span.file.0, "line": span.start.line, "last": span.end.line.max(span.start.line) })
}

/// The lines of a statement, with all that lies in it.
fn extent(id: StatementId, program: &Program) -> Span {
    program.within(id).fold(program[id].span, |all, inner| all.to(program[inner].span))
}

/// The fields of both objects.
fn with(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
