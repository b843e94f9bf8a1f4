//! HPF directives for the distributions that `--cluster` would choose, and for the loops that it would share.

use crate::layout::Directive;
use crate::loops;
use crate::model::Model;
use farro_ir::Storage;
use farro_ir::high::Module;
use farro_passes::Settings;
use farro_passes::cluster::{Mapping, mappings};
use farro_sema::typed::{self, Program};
use farro_source::{FileId, SourceMap, Span, Verdict};
use farro_syntax::ast;
use itertools::Itertools;

/// An array that a directive may distribute.
pub struct Array {
    name: String,
    rank: usize,
    /// A static one's symbol, or else the procedure that it is local to.
    home: Result<String, Span>,
    /// The statement that declares it, which ends its line.
    declaration: Span,
}

impl Array {
    pub fn move_to(&mut self, file: FileId) {
        self.declaration.file = file;
        if let Err(procedure) = &mut self.home {
            procedure.file = file;
        }
    }

    fn is(&self, mapping: &Mapping) -> bool {
        match (&self.home, &mapping.storage) {
            // Linking adds a number to each private symbol.
            (Ok(own), Storage::Static { symbol, .. }) => {
                symbol.as_str().strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            }
            (Err(_), Storage::Local { .. }) => self.name == mapping.name,
            _ => false,
        }
    }
}

pub fn arrays(tree: &ast::File, program: &Program, sources: &SourceMap) -> Vec<Array> {
    fn declarations(unit: &ast::Unit) -> Vec<Span> {
        unit.decls.iter().map(|decl| decl.span).chain(unit.contains.iter().flat_map(declarations)).collect()
    }
    let (declarations, file) = (tree.units.iter().flat_map(declarations).collect_vec(), &sources.files()[0]);
    let of_modules = program.statics.iter().map(|&id| (id, None));
    let locals = program
        .bodies
        .iter()
        .flat_map(|body| body.variables.iter().map(|&id| (id, Some(program[body.procedure].span))));
    let array = |(id, procedure): (typed::VarId, Option<Span>)| {
        let (variable, decl) = (&program[id], &program[id].decl);
        let home = match &variable.storage {
            typed::Storage::Static { symbol, .. } => Ok(symbol.clone()),
            typed::Storage::Local => Err(procedure?),
            _ => return None,
        };
        let holds = |it: &&Span| it.file == FileId(0) && it.to(variable.span) == **it && variable.span.file == it.file;
        let declaration = *declarations.iter().find(holds)?;
        let rest = file.text[file.offset(declaration.end)..].split(['\n', '\r', '!']).next()?;
        let is_fit = decl.rank() > 0
            && decl.ty.kind().is_some()
            && !decl.is_pointer
            && !variable.is_target
            && !rest.contains(';');
        is_fit.then(|| Array { name: variable.name.clone(), rank: decl.rank(), home, declaration })
    };
    of_modules.chain(locals).filter_map(array).collect()
}

/// `module` is the whole program, and `asserted` holds the statements that have a directive already.
pub fn directives(
    mut module: Module,
    arrays: &[&Array],
    asserted: &[Span],
    model: &Model,
    settings: &Settings,
) -> Vec<Directive> {
    let (settings, mut chosen) = (Settings { whole_program: true, cluster: true, ..*settings }, Vec::new());
    let watch = |normal: &Module| chosen = mappings(&mut normal.clone(), &settings);
    let remarks = farro_director::optimize_watching(&mut module, &settings, watch);
    let format = |array: &Array| {
        let is_alone = arrays.iter().filter(|other| other.name == array.name && other.home.is_err()).count() <= 1;
        let is_home = |it: &&Mapping| array.home.is_ok() || is_alone || array.home == Err(it.procedure);
        chosen.iter().filter(|it| array.is(it)).find(is_home).map(|it| it.format.text(Some(array.rank)))
    };
    let mapped = arrays.iter().filter_map(|array| Some(((array.declaration, format(array)?), &array.name)));
    let distribute = |((declaration, format), names): ((Span, String), Vec<&String>)| Directive {
        file: declaration.file,
        line: declaration.end.line + 1,
        model: declaration.start.line,
        closes: true,
        text: format!("DISTRIBUTE {format} ::\n{}", names.into_iter().unique().join(", ")),
    };
    let mut directives = mapped.into_group_map().into_iter().sorted().map(distribute).collect_vec();
    let is_shared = |span: Span| remarks.iter().any(|it| it.span == span && it.verdict == Verdict::Distributed);
    for subject in &model.subjects {
        let sites = subject.routine.sites.iter().enumerate();
        let shared = sites.filter(|(_, site)| is_shared(site.span) && !asserted.contains(&site.span));
        directives.extend(shared.filter_map(|(at, _)| loops::independent(model, subject, at)));
    }
    directives
}
