//! The command-line choices that change how source text is read.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Options {
    /// `None` goes by the file's extension.
    pub form: Option<Form>,
    /// Whether to run the C preprocessor; `None` goes by the file's extension.
    pub preprocess: Option<bool>,
    /// Columns beyond this are ignored in fixed form.
    pub fixed_line_length: Option<usize>,
    /// Code beyond this column is an error in free form.
    pub free_line_length: Option<usize>,
    pub include_dirs: Vec<PathBuf>,
    /// In command-line order.
    pub macros: Vec<MacroOption>,
    /// `-P`: preprocessed text does not say where its lines came from.
    pub omit_line_markers: bool,
    /// A backslash in a string starts a C escape.
    pub backslash: bool,
    pub d_lines: DLines,
    /// Read `!$omp` directives and `!$` lines.
    pub openmp: bool,
    /// `--cluster`: read `!HPF$` directives.
    pub cluster: bool,
    /// The architecture and the machine's names, for `target(...)` in a directive.
    pub target_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Fixed,
    Free,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MacroOption {
    /// `NAME`, `NAME=text` or `NAME(a,b)=text`
    Define(String),
    Undefine(String),
}

/// What a `D` in the first column of fixed form means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DLines {
    #[default]
    Error,
    Comment,
    Code,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            form: None,
            preprocess: None,
            fixed_line_length: Some(72),
            free_line_length: None,
            include_dirs: Vec::new(),
            macros: Vec::new(),
            omit_line_markers: false,
            backslash: false,
            d_lines: DLines::default(),
            openmp: false,
            cluster: false,
            target_names: Vec::new(),
        }
    }
}

impl Options {
    pub fn form_of(&self, path: &Path) -> Form {
        let fixed = matches!(extension(path).to_ascii_lowercase().as_str(), "f" | "for" | "ftn" | "fpp" | "f77");
        self.form.unwrap_or(if fixed { Form::Fixed } else { Form::Free })
    }

    pub(crate) fn preprocesses(&self, path: &Path) -> bool {
        self.preprocess.unwrap_or_else(|| extension(path).starts_with('F') || extension(path) == "fpp")
    }
}

fn extension(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}
