//! Program units: checks each one's declarations, body and contained procedures, in that order.

use crate::checker::Checker;
use crate::scope::{ScopeId, ScopeKind};
use crate::typed::{Body, Intrinsic, ProcId, ProcedureKind, Storage, VarId};
use farro_source::Diagnostic;
use farro_source::steps::Step;
use farro_syntax::ast::{self, UnitKind};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

impl<'a> Checker<'a> {
    pub fn program_unit(&mut self, unit: &'a ast::Unit) {
        match &unit.kind {
            UnitKind::Program(name) => self.main_program(unit, name.as_ref().map_or("main", |name| &name.text)),
            UnitKind::Module(name) => self.module(unit, &name.text, &name.text),
            UnitKind::Submodule { ancestor, parent, name } => {
                let host = self.submodule_host(ancestor, parent.as_ref());
                let (scope_name, file_stem) =
                    (format!("{}.{}", ancestor.text, name.text), [&*ancestor.text, &name.text]);
                self.within(host, |this| this.module(unit, &scope_name, &file_stem.join("@")));
            }
            UnitKind::BlockData(_) => {
                let scope = self.new_scope(ScopeKind::BlockData, "block_data");
                self.within(scope, |this| this.specification_part(&unit.decls, &[]));
                self.reject_statements(unit, "BLOCK DATA");
            }
            UnitKind::Subroutine(_) | UnitKind::Function(_) | UnitKind::ModuleProcedure(_) => {
                let ids = self.announce_procedure(unit, ProcedureKind::External);
                self.procedure_body(unit, &ids, None);
                for id in ids {
                    self.note_external_definition(id);
                }
            }
        }
    }

    fn reject_statements(&self, unit: &ast::Unit, place: &str) {
        if let Some(stmt) = unit.body.iter().find(|stmt| stmt.kind != ast::StmtKind::Continue) {
            self.error(stmt.span, format!("this statement cannot stand in {place}"));
        }
    }

    fn main_program(&mut self, unit: &'a ast::Unit, name: &str) {
        let mut procedures = self.program.procedures.values();
        if let Some(first) = procedures.find(|procedure| procedure.kind == ProcedureKind::Main) {
            self.report(Diagnostic::error(unit.span, "a second main program").with_label(first.span, "the first one"));
        }
        let id = self.add_procedure(name, unit.span, ProcedureKind::Main);
        self.program[id].is_explicit = true;
        let scope = self.new_scope(ScopeKind::Main, name);
        self.scopes[scope].procedure = Some(id);
        self.procedure_scopes.insert(id, scope);
        self.within(scope, |this| this.specification_part(&unit.decls, &unit.contains));
        self.procedure_body(unit, &[id], None);
    }

    fn module(&mut self, unit: &'a ast::Unit, name: &str, file_stem: &str) {
        let scope = self.new_scope(ScopeKind::Module, name);
        self.scopes[scope].is_private_by_default = self.options.module_private;
        self.reject_statements(unit, "a module");
        self.within(scope, |this| {
            this.specification_part(&unit.decls, &unit.contains);
            let procedures = this.current().contained.clone();
            for &id in procedures.iter().flatten() {
                this.declare_procedure(id);
            }
            let variables = this.current().variables.clone();
            let statics =
                variables.into_iter().filter(|&id| matches!(this.program[id].storage, Storage::Static { .. }));
            let statics: Vec<VarId> = statics.collect();
            this.program.statics.extend(statics);
            this.check_interfaces();
            this.export_module(unit, file_stem);
            this.hide_private_variables();
            for (contained, ids) in unit.contains.iter().zip(&procedures) {
                this.procedure_body(contained, ids, None);
            }
        });
    }

    /// `ids` are the procedure and its entries.
    fn procedure_body(&mut self, unit: &'a ast::Unit, ids: &[ProcId], host: Option<ProcId>) {
        let procedure = ids[0];
        let _step = Step::begin("front", "check", &self.program[procedure].name, self.program[procedure].span);
        self.declare_procedure(procedure);
        let scope = self.procedure_scopes[&procedure];
        let entries = ids[1..].to_vec();
        let stmts = self.within(scope, |this| this.execution_part(&unit.body, &entries));
        let index = self.program.bodies.len();
        let (variables, captured) = (Vec::new(), Vec::new());
        let uses_float_state = !self.scopes[scope].float_state_uses.is_empty();
        self.keep_arithmetic_in_place(scope);
        let body = Body {
            procedure,
            entries,
            host,
            variables,
            constants: self.scopes[scope].constants.clone(),
            captured,
            escapes: false,
            uses_float_state,
            stmts,
            end: unit.end,
        };
        self.program.bodies.push(body);

        if let (Some(_), Some(nested)) = (host, unit.contains.first()) {
            let is_reduction = nested.kind.name().is_some_and(|name| crate::scope::is_reduction(&name.text));
            let what = if is_reduction { "declare a reduction; its host can" } else { "contain procedures" };
            self.error(nested.span, format!("an internal procedure cannot {what}"));
        }
        for (contained, ids) in unit.contains.iter().zip(self.scopes[scope].contained.clone()) {
            self.procedure_body(contained, &ids, Some(procedure));
        }
        self.within(scope, |this| this.check_interfaces());
        let owner = &self.scopes[scope];
        self.program.bodies[index].variables = owner.variables.iter().chain(&owner.temporaries).copied().collect();
        if !unit.contains.is_empty() {
            self.find_captured_variables(scope, index);
        }
    }

    /// Arithmetic has no side effects for the optimizer. Where a procedure watches the flags or changes the rounding,
    /// volatile variables keep it between the calls that do so.
    fn keep_arithmetic_in_place(&mut self, scope: ScopeId) {
        use Intrinsic::{IeeeGetFlag, IeeeSetRoundingMode};
        let scope = &self.scopes[scope];
        if scope.float_state_uses.iter().any(|it| matches!(it, IeeeGetFlag | IeeeSetRoundingMode)) {
            for &id in &scope.referenced_variables {
                let variable = &mut self.program.variables[id];
                variable.is_volatile |= variable.decl.ty.is_real() || variable.decl.ty.is_complex();
            }
        }
    }

    /// Fills in `captured` and `escapes` for the internal procedures, whose bodies follow their host's.
    fn find_captured_variables(&mut self, host: ScopeId, host_index: usize) {
        let shared: FxHashSet<VarId> =
            self.scopes[host].variables.iter().copied().filter(|&id| !self.has_static_storage(id)).collect();
        for index in host_index + 1..self.program.bodies.len() {
            let procedure = self.program.bodies[index].procedure;
            let mut reached: IndexSet<ProcId, FxBuildHasher> = IndexSet::from_iter([procedure]);
            let mut captured: IndexSet<VarId, FxBuildHasher> = IndexSet::default();
            let mut next = 0;
            while let Some(id) = reached.get_index(next) {
                next += 1;
                let scope = self.procedure_scopes.get(id).map(|&scope| &self.scopes[scope]);
                if let Some(scope) = scope.filter(|scope| scope.parent == Some(host)) {
                    captured.extend(scope.referenced_variables.iter().filter(|id| shared.contains(id)));
                    reached.extend(&scope.referenced_procedures);
                }
            }
            let body = &mut self.program.bodies[index];
            body.captured = captured.into_iter().collect();
            body.escapes = self.escaping_procedures.contains(&procedure);
        }
    }

    pub fn has_static_storage(&self, id: VarId) -> bool {
        match self.program[id].storage {
            Storage::Static { .. } | Storage::Constant(_) => true,
            Storage::InBlock { block, .. } => self.program[block].linkage.is_some(),
            _ => false,
        }
    }
}
