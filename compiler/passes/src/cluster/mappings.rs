//! The distribution that the runtime is going to give each array that has no directive.
//!
//! Memory stays with the ranks that first write it in a shared nest, so this follows the program from its start.

use super::classes::Class;
use super::explain::swept;
use super::program::{Decisions, Program};
use super::roles::Role;
use crate::Settings;
use farro_ir::high::{Module, StmtKind, Var, walk};
use farro_ir::{Storage, Symbol};
use farro_source::Span;
use itertools::Itertools;
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub struct Format {
    /// Counted from one, among those of the reference that decided it.
    dimension: usize,
    rank: usize,
    /// How many positions are dealt at a time, or zero for one block each.
    turn: i64,
}

impl Format {
    /// In HPF's words, for an array that has this many dimensions. One that is seen in another shape is cut along its last.
    pub fn text(self, rank: Option<usize>) -> String {
        let rank = rank.unwrap_or(self.rank);
        let cut = if rank == self.rank { self.dimension } else { rank };
        let how = if self.turn > 0 { format!("CYCLIC({})", self.turn) } else { "BLOCK".to_owned() };
        format!("({})", (1..=rank).map(|dimension| if dimension == cut { &how } else { "*" }).join(", "))
    }
}

pub struct Mapping {
    pub name: String,
    /// Of the variable. For a local one, `procedure` has it or has inlined the one that has.
    pub storage: Storage,
    pub procedure: Span,
    pub format: Format,
}

/// The nest that decides a class's format: its procedure and its index.
pub(super) type Origin = (usize, Var);

pub(super) fn formats(program: &Program, decisions: &Decisions) -> BTreeMap<Class, (Origin, Format)> {
    fn visit(at: usize, program: &Program, seen: &mut [bool], on_loop: &mut impl FnMut(Origin)) {
        if !std::mem::replace(&mut seen[at], true) {
            walk(&program.module.procs[at].body, &mut |stmt| match &stmt.kind {
                StmtKind::Loop(lp) => on_loop((at, lp.index)),
                StmtKind::Call(call) if let Role::Own(callee) = program.roles.of(call) => {
                    visit(callee, program, seen, on_loop)
                }
                _ => {}
            });
        }
    }
    let (mut formats, mut seen) = (BTreeMap::new(), vec![false; program.module.procs.len()]);
    let mut on_loop = |origin: Origin| {
        let touches = decisions.nests[origin.0].get(&origin.1).into_iter().flat_map(|nest| &nest.needs.touches);
        for touch in touches.filter(|touch| touch.writes && decisions.is_scattered(touch.class)) {
            let enrolled = decisions.enrolled[&touch.class];
            if let Some((dimension @ 1.., _)) = swept(touch).filter(|_| !enrolled.is_mapped) {
                let format = Format { dimension, rank: touch.subscripts.len() - 1, turn: enrolled.turn };
                formats.entry(touch.class).or_insert((origin, format));
            }
        }
    };
    // Procedures that are reached only through pointers come last.
    for at in program.roles.position(&Symbol::new("main")).into_iter().chain(0..seen.len()) {
        visit(at, program, &mut seen, &mut on_loop);
    }
    formats
}

/// Each named array that `module`, a whole program in normal form, distributes by itself. Dummy arguments are left out.
pub fn mappings(module: &mut Module, settings: &Settings) -> Vec<Mapping> {
    let preparations = super::prepare(module, settings);
    let program = Program::of(module);
    let formats = formats(&program, &super::decide(&program, preparations, settings));
    let mut mappings = Vec::new();
    for (at, proc) in module.procs.iter().enumerate() {
        for object in proc.objects.keys() {
            let root = &proc.objects[proc.objects.root(object)];
            let is_variable =
                matches!(root.storage, Storage::Static { .. } | Storage::Local { .. }) && !root.name.is_empty();
            if let Some(&(_, format)) = formats.get(&program.classes.of_object(at, object)).filter(|_| is_variable) {
                mappings.push(Mapping {
                    name: root.name.clone(),
                    storage: root.storage.clone(),
                    procedure: proc.span,
                    format,
                });
            }
        }
    }
    mappings
}
