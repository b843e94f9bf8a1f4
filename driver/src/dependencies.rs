//! The make rule that `-M` and `-MD` write.

use crate::options::DependencyOptions;
use itertools::Itertools;
use std::path::{Path, PathBuf};

pub fn quote_for_make(name: &str) -> String {
    name.replace('$', "$$").replace('#', "\\#").replace(' ', "\\ ")
}

fn quote_path(path: &Path) -> String {
    quote_for_make(&path.strip_prefix(".").unwrap_or(path).to_string_lossy())
}

/// The first prerequisite is the source itself.
pub fn rule<'a>(
    options: &DependencyOptions,
    object: &Path,
    modules: &[PathBuf],
    prerequisites: impl Iterator<Item = &'a Path>,
) -> String {
    let targets = match options.targets.as_slice() {
        [] => modules.iter().map(|module| quote_path(module)).chain([quote_path(object)]).join(" "),
        chosen => chosen.join(" "),
    };
    let prerequisites: Vec<_> = prerequisites.map(quote_path).unique().collect();
    let mut rule = format!("{targets}: {}\n", prerequisites.join(" \\\n "));
    if options.phony {
        rule.extend(prerequisites.iter().skip(1).map(|path| format!("{path}:\n")));
    }
    rule
}
