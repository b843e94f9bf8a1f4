//! Merges the modules of several source files into one, as a linker would.

use farro_ir::high::{Block, Call, Callee, Expr, Module, Proc, Stmt, StmtKind, walk_mut};
use farro_ir::{Effect, Global, Linkage, Storage, Symbol};
use farro_passes::normalize::tree::{any_stmt, cycle_body};
use farro_source::Span;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

/// The modules merged so far.
#[derive(Default)]
pub struct Linker {
    procs: Vec<Proc>,
    proc_names: BTreeSet<Symbol>,
    globals: BTreeMap<Symbol, Global>,
    modules: usize,
}

#[derive(Debug, PartialEq)]
pub struct DefinedTwice(pub Symbol);

impl Linker {
    /// The module's source files are numbered from `first_file` in the result.
    pub fn add(&mut self, mut module: Module, first_file: u32) -> Result<(), DefinedTwice> {
        self.modules += 1;
        let private = |name: &Symbol| (name.clone(), Symbol::new(format!("{name}.{}", self.modules)));
        let internal = definitions(&module).filter(|(_, linkage)| *linkage == Linkage::Internal);
        let new_names: BTreeMap<Symbol, Symbol> = internal.map(|(name, _)| private(name)).collect();
        let rename = |symbol: &mut Symbol| new_names.get(symbol).into_iter().for_each(|new| *symbol = new.clone());
        for mut proc in module.procs.drain(..) {
            relocate(&mut proc, &rename, first_file);
            if self.globals.contains_key(&proc.name) || !self.proc_names.insert(proc.name.clone()) {
                return Err(DefinedTwice(proc.name));
            }
            self.procs.push(proc);
        }
        for mut global in module.globals {
            rename(&mut global.name);
            global.image.addresses.iter_mut().for_each(|(_, symbol, _)| rename(symbol));
            self.add_global(global)?;
        }
        Ok(())
    }

    fn add_global(&mut self, mut global: Global) -> Result<(), DefinedTwice> {
        match self.globals.entry(global.name.clone()) {
            _ if self.proc_names.contains(&global.name) => return Err(DefinedTwice(global.name)),
            Entry::Vacant(entry) => _ = entry.insert(global),
            Entry::Occupied(mut entry) => {
                let known = entry.get_mut();
                if known.linkage == Linkage::Common {
                    std::mem::swap(known, &mut global);
                } else if global.linkage != Linkage::Common {
                    return Err(DefinedTwice(global.name));
                }
                (known.bytes, known.align) = (known.bytes.max(global.bytes), known.align.max(global.align));
            }
        }
        Ok(())
    }

    /// Only `main` and the symbols that `is_used_outside` accepts stay visible.
    pub fn finish(self, is_used_outside: impl Fn(&Symbol) -> bool) -> Module {
        let mut module = Module { procs: self.procs, globals: self.globals.into_values().collect() };
        internalize(&mut module, is_used_outside);
        module
    }
}

/// Whether some loop with no input or output calls a procedure in another of `modules`, and nothing that leads out of
/// them all.
pub fn may_free_a_loop(modules: &[&Module]) -> bool {
    let procs = || (0..).zip(modules).flat_map(|(at, module)| module.procs.iter().map(move |proc| (at, proc)));
    let mut closed: BTreeMap<&Symbol, usize> = procs().map(|(at, proc)| (&proc.name, at)).collect();
    let stays_inside = |block: &[Stmt], closed: &BTreeMap<&Symbol, usize>| {
        !any_stmt(block, &|stmt| match &stmt.kind {
            StmtKind::Call(Call { callee: Callee::Direct(name), effect: Effect::Anything, .. }) => {
                !closed.contains_key(name)
            }
            _ => false,
        })
    };
    while let open @ [_, ..] = &procs()
        .filter(|(_, it)| closed.contains_key(&it.name) && !stays_inside(&it.body, &closed))
        .collect::<Vec<_>>()[..]
    {
        open.iter().for_each(|(_, proc)| _ = closed.remove(&proc.name));
    }
    procs().any(|(home, proc)| {
        let crosses = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Call(Call { callee: Callee::Direct(name), .. }) => closed.get(name).is_some_and(|&at| at != home),
            _ => false,
        };
        let is_ordered = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Call(call) if call.effect == Effect::Ordered);
        let gains =
            |body: &Block| any_stmt(body, &crosses) && stays_inside(body, &closed) && !any_stmt(body, &is_ordered);
        any_stmt(&proc.body, &|stmt| cycle_body(stmt).is_some_and(gains))
    })
}

/// Each symbol that `module` defines.
pub fn definitions(module: &Module) -> impl Iterator<Item = (&Symbol, Linkage)> {
    let procs = module.procs.iter().map(|proc| (&proc.name, proc.linkage));
    procs.chain(module.globals.iter().map(|global| (&global.name, global.linkage)))
}

pub(crate) fn internalize(module: &mut Module, is_used_outside: impl Fn(&Symbol) -> bool) {
    let procs = module.procs.iter_mut().map(|proc| (&proc.name, &mut proc.linkage));
    for (name, linkage) in procs.chain(module.globals.iter_mut().map(|global| (&global.name, &mut global.linkage))) {
        if name.as_str() != "main" && !is_used_outside(name) {
            *linkage = Linkage::Internal;
        }
    }
}

fn relocate(proc: &mut Proc, rename: &impl Fn(&mut Symbol), first_file: u32) {
    let shift = |span: &mut Span| span.file.0 += first_file;
    rename(&mut proc.name);
    shift(&mut proc.span);
    for object in proc.objects.values_mut() {
        if let Storage::Static { symbol, .. } = &mut object.storage {
            rename(symbol);
        }
    }
    walk_mut(&mut proc.body, &mut |stmt| {
        shift(&mut stmt.span);
        stmt.for_each_ref_mut(&mut |place| shift(&mut place.origin.0));
        if let StmtKind::Call(Call { callee: Callee::Direct(symbol), .. }) = &mut stmt.kind {
            rename(symbol);
        }
        for expr in stmt.exprs_mut() {
            expr.walk_mut(&mut |node| {
                if let Expr::Function(symbol) = node {
                    rename(symbol);
                }
            });
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge(texts: &[&str]) -> Result<String, DefinedTwice> {
        let mut linker = Linker::default();
        texts.iter().try_for_each(|text| linker.add(text.parse().unwrap(), 0))?;
        Ok(linker.finish(|symbol| symbol.as_str() == "kept").to_string())
    }

    #[test]
    fn common_blocks_merge_and_private_names_stay_apart() {
        let text = merge(&[
            "global common @c bytes 64 align 8 proc internal @p() {} proc export @kept() { call pure @p() }",
            "global export @c bytes 8 align 16 \"07\" proc internal @p() {} proc export @other() { call pure @p() }",
        ]);
        let text = text.unwrap();
        assert!(text.contains("global internal @c bytes 64 align 16 \"07\""), "{text}");
        assert!(text.contains("proc export @kept() {\n  call pure @p.1()"), "{text}");
        assert!(text.contains("proc internal @other() {\n  call pure @p.2()"), "{text}");
    }

    #[test]
    fn a_loop_gains_only_if_all_its_calls_stay_among_the_modules() {
        let caller: Module = "proc export @f() { loop i%0 < (9) { call anything @g() } }".parse().unwrap();
        let gains = |callee: &str| may_free_a_loop(&[&caller, &callee.parse().unwrap()]);
        assert!(gains("proc export @g() {}"));
        assert!(!gains("proc export @g() { call anything @library() }"));
        let printing = "proc export @f() { loop i%0 < (9) { call anything @g()\n call ordered @farro_io_end() } }";
        assert!(!may_free_a_loop(&[&printing.parse().unwrap(), &"proc export @g() {}".parse().unwrap()]));
    }

    #[test]
    fn two_definitions_are_refused() {
        assert_eq!(merge(&["proc export @f() {}", "proc export @f() {}"]), Err(DefinedTwice(Symbol::new("f"))));
    }
}
