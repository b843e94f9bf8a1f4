//! Parses each file named on the command line and prints its diagnostics: a quick way to try a corpus.

use farro_source::SourceMap;
use farro_syntax::{Options, parse_file};
use std::path::Path;

fn main() {
    for path in std::env::args_os().skip(1) {
        let mut sources = SourceMap::default();
        for diagnostic in parse_file(Path::new(&path), &Options::default(), &mut sources).1 {
            let (start, message) = (diagnostic.span.start, diagnostic.message);
            let file = sources.files().get(diagnostic.span.file.0 as usize).map_or(Path::new(&path), |file| &file.path);
            println!("{}:{}:{}: {message}", file.display(), start.line, start.column);
        }
    }
}
