//! Orders sources so that each module is written before it is used, however the command line lists them.

use farro_syntax::ast::{DeclKind, File, Unit, UnitKind};
use std::collections::HashMap;

/// The modules that `file` defines.
pub fn modules(file: &File) -> impl Iterator<Item = &str> {
    file.units.iter().filter_map(|unit| if let UnitKind::Module(name) = &unit.kind { Some(&*name.text) } else { None })
}

pub fn uses_modules(file: &File) -> bool {
    !needs(file).is_empty()
}

/// Modules by their name, and submodules as `ancestor:name`.
fn provides(file: &File) -> impl Iterator<Item = String> {
    file.units.iter().filter_map(|unit| match &unit.kind {
        UnitKind::Module(name) => Some(name.text.clone()),
        UnitKind::Submodule { ancestor, name, .. } => Some(format!("{}:{}", ancestor.text, name.text)),
        _ => None,
    })
}

/// Leaves out a USE inside a BLOCK construct, for which the command line's order still holds.
fn needs(file: &File) -> Vec<String> {
    let mut names = Vec::new();
    let mut units: Vec<&Unit> = file.units.iter().collect();
    while let Some(unit) = units.pop() {
        if let UnitKind::Submodule { ancestor, parent, .. } = &unit.kind {
            names.push(ancestor.text.clone());
            names.extend(parent.iter().map(|parent| format!("{}:{}", ancestor.text, parent.text)));
        }
        units.extend(&unit.contains);
        for declaration in &unit.decls {
            match &declaration.kind {
                DeclKind::Use(statement) => names.push(statement.module.text.clone()),
                DeclKind::Interface(interface) => units.extend(&interface.bodies),
                _ => {}
            }
        }
    }
    names
}

/// Returns the sources that define modules, each after those that it needs, and then the rest. A cycle is cut
/// anywhere; the missing module is reported where it is used.
pub fn split<T>(sources: Vec<T>, tree: impl Fn(&T) -> &File) -> (Vec<T>, Vec<T>) {
    let (definers, others): (Vec<T>, Vec<T>) =
        sources.into_iter().partition(|source| provides(tree(source)).next().is_some());
    let mut provider = HashMap::new();
    for (index, source) in definers.iter().enumerate() {
        for name in provides(tree(source)) {
            provider.entry(name).or_insert(index);
        }
    }
    let needed: Vec<Vec<usize>> = definers
        .iter()
        .map(|source| needs(tree(source)).iter().filter_map(|name| provider.get(name).copied()).collect())
        .collect();

    fn visit<T>(index: usize, needed: &[Vec<usize>], waiting: &mut [Option<T>], ordered: &mut Vec<T>) {
        if let Some(source) = waiting[index].take() {
            needed[index].iter().for_each(|&earlier| visit(earlier, needed, waiting, ordered));
            ordered.push(source);
        }
    }
    let mut waiting: Vec<_> = definers.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    (0..waiting.len()).for_each(|index| visit(index, &needed, &mut waiting, &mut ordered));
    (ordered, others)
}
