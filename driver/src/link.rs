//! Links a command's objects, with whole-program optimization where that applies.

use crate::options::{Input, Options};
use crate::runtime::Runtime;
use crate::{cc, output, whole_program};
use anyhow::{Context, Result};
use itertools::Itertools;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub struct Link<'a> {
    pub options: &'a Options,
    /// One for each of the command's inputs, with each source's object in its place.
    pub arguments: Vec<OsString>,
    pub runtime: &'a Runtime,
    pub program: &'a Path,
    pub scratch: &'a Path,
}

impl Link<'_> {
    pub fn run(&self) -> Result<()> {
        let Link { options, runtime, program, .. } = *self;
        if whole_program::has_all_sources(options) {
            let inputs = options.inputs.iter().zip(&self.arguments);
            let stored = inputs.filter(|(input, _)| matches!(input, Input::Fortran(_))).map(|(_, it)| it.into());
            let stored: Vec<PathBuf> = stored.collect();
            return self.replacing(&stored, &whole_program::compile_stored(options, &stored)?);
        }
        if !whole_program::applies(options) {
            return cc::link(options, &self.arguments, runtime, program);
        }
        if options.needs_whole_program() {
            // The objects' own code is not what was asked for, so this link must not stand.
            let draft = self.scratch.join("draft");
            let trace = cc::link_traced(options, &self.arguments, runtime, &draft)?;
            let whole = whole_program::recompile(options, &trace, &draft)?.context(match options.cluster {
                true => whole_program::LACKS_MAIN,
                false => "no object holds IR from this farro, so there is nothing to plan",
            })?;
            return self.replacing(&whole.files, &whole.object);
        }
        let trace = cc::link_traced(options, &self.arguments, runtime, program)?;
        let relinked = whole_program::recompile(options, &trace, program)
            .and_then(|better| better.map_or(Ok(()), |better| self.replacing(&better.files, &better.object)));
        if let Err(error) = relinked {
            eprintln!("farro: warning: linked without whole-program optimization: {error:#}");
        }
        Ok(())
    }

    /// `object` goes ahead of every library, so that none supplies what it defines.
    fn replacing(&self, files: &[PathBuf], object: &[u8]) -> Result<()> {
        let path = self.scratch.join("whole-program.o");
        output::write(&path, object)?;
        let others = self.arguments.iter().filter(|argument| !files.iter().any(|file| file == *argument)).cloned();
        let arguments = [path.into()].into_iter().chain(others).collect_vec();
        cc::link(self.options, &arguments, self.runtime, self.program)
    }
}
