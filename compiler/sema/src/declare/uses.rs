//! USE statements: brings a module's public names into the current scope.

use crate::checker::{Checker, suggest};
use crate::modules::{Exports, stand_in};
use crate::scope::{Symbol, generic_key, is_reduction};
use crate::typed::ProcedureKind;
use farro_source::Diagnostic;
use farro_syntax::ast::{self, DeclKind};

impl Checker<'_> {
    pub(super) fn use_modules(&mut self, decls: &[ast::Decl]) {
        let uses = || {
            decls.iter().filter_map(|decl| match &decl.kind {
                DeclKind::Use(statement) => Some(statement),
                _ => None,
            })
        };
        for statement in uses() {
            let Ok(exports) = self.find_module(&statement.module, statement.nature) else {
                self.current_mut().lacks_module = true;
                continue;
            };
            self.current_mut().lacks_module |= exports.is_incomplete;
            for item in &statement.items {
                self.use_item(&exports, &statement.module.text, item);
            }
            if statement.only {
                exports
                    .generics
                    .keys()
                    .filter(|name| is_reduction(name))
                    .for_each(|name| _ = self.import(&exports, name, name));
                continue;
            }
            // A rename in any USE of this module hides the original name.
            let items =
                uses().filter(|other| other.module.text == statement.module.text).flat_map(|other| &other.items);
            let renamed: Vec<String> =
                items.filter(|item| item.local.is_some()).map(|item| generic_key(&item.remote.kind)).collect();
            for name in exports.names().filter(|name| !renamed.iter().any(|renamed| renamed == name)) {
                self.import(&exports, name, name);
            }
        }
    }

    fn use_item(&mut self, exports: &Exports, module: &str, item: &ast::UseItem) {
        let remote = generic_key(&item.remote.kind);
        let local = item.local.as_ref().map_or_else(|| remote.clone(), |local| generic_key(&local.kind));
        // An operator may be bound to a type instead of being exported.
        if self.import(exports, &remote, &local) || !matches!(item.remote.kind, ast::GenericKind::Name(_)) {
            return;
        }
        if module == stand_in::MPI && remote.starts_with("mpi_") {
            let procedure = self.add_procedure(&remote, item.remote.span, ProcedureKind::External);
            return self.define(&local, Symbol::Procedure(procedure));
        }
        self.define(&local, Symbol::Broken);
        if !exports.is_incomplete {
            let error = Diagnostic::error(item.remote.span, format!("the module `{module}` has no public `{remote}`"));
            self.report(suggest(error, &remote, exports.names()));
        }
    }

    /// Whether the module has `remote`.
    pub fn import(&mut self, exports: &Exports, remote: &str, local: &str) -> bool {
        let (symbol, specifics) = (exports.symbols.get(remote), exports.generics.get(remote));
        if let Some(specifics) = specifics {
            self.current_mut().generics.entry(local.into()).or_default();
            specifics.iter().for_each(|&id| self.add_specific(local, id));
        }
        if let Some(symbol) = symbol {
            let merged = match self.current().symbols.get(local) {
                Some(existing) if !self.is_same_entity(existing, symbol) => Symbol::Ambiguous,
                _ => symbol.clone(),
            };
            self.define(local, merged);
        }
        symbol.is_some() || specifics.is_some()
    }

    fn is_same_entity(&self, a: &Symbol, b: &Symbol) -> bool {
        match (a, b) {
            (Symbol::Procedure(a), Symbol::Procedure(b)) if a != b => {
                !self.program[*a].link_name.is_empty() && self.program[*a].link_name == self.program[*b].link_name
            }
            _ => a == b,
        }
    }
}
