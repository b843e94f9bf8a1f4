//! Gives each procedure an id at once, and works out its interface when that is first needed.

use super::{Interface, Role};
use crate::checker::{Checked, Checker, Reported};
use crate::scope::{ScopeId, ScopeKind, Symbol};
use crate::stmt::each_statement;
use crate::typed::{Dimensions, Length, Model, ProcId, Procedure, ProcedureKind, Type, VarId, Variable};
use farro_source::Span;
use farro_syntax::ast::{self, Prefix, StmtKind, UnitKind};
use std::rc::Rc;

#[derive(Clone)]
pub(crate) struct PendingProcedure<'a> {
    unit: &'a ast::Unit,
    host: ScopeId,
    kind: ScopeKind,
    /// The procedure and its entries, in the order of `headings`.
    ids: Rc<[ProcId]>,
}

fn heading(unit: &ast::Unit) -> Option<&ast::Heading> {
    match &unit.kind {
        UnitKind::Subroutine(heading) | UnitKind::Function(heading) => Some(heading),
        _ => None,
    }
}

/// The unit's own heading, then those of its ENTRY statements.
fn headings(unit: &ast::Unit) -> impl Iterator<Item = &ast::Heading> {
    heading(unit).into_iter().chain(unit.body.iter().filter_map(|stmt| match &stmt.kind {
        StmtKind::Entry(heading) => Some(&**heading),
        _ => None,
    }))
}

fn result_name(heading: &ast::Heading) -> &ast::Name {
    heading.result.as_ref().unwrap_or(&heading.name)
}

/// Whether the unit is the interface or the body of a procedure that a submodule may define.
pub(crate) fn is_separate(unit: &ast::Unit) -> bool {
    heading(unit).is_none_or(|heading| heading.prefixes.contains(&Prefix::Module))
}

/// What the unit's EXTRINSIC prefix says.
fn model(unit: &ast::Unit) -> Option<Model> {
    heading(unit)?.prefixes.iter().find_map(|prefix| match prefix {
        Prefix::Extrinsic(ast::Model::Global) => Some(Model::Global),
        Prefix::Extrinsic(ast::Model::Local) => Some(Model::Local),
        Prefix::Extrinsic(ast::Model::Serial) => Some(Model::Serial),
        _ => None,
    })
}

impl<'a> Checker<'a> {
    /// A procedure of the current scope with an implicit interface.
    pub fn add_procedure(&mut self, name: &str, span: Span, kind: ProcedureKind) -> ProcId {
        let link_name = match kind {
            ProcedureKind::Main => "MAIN__".into(),
            ProcedureKind::External => self.external_symbol(name),
            ProcedureKind::Module => format!("__{}_MOD_{name}", self.current().name),
            ProcedureKind::Internal => format!("{name}.{}", self.program.procedures.len()),
            ProcedureKind::Interface => String::new(),
        };
        self.program.procedures.push(Procedure {
            name: name.into(),
            link_name,
            span,
            kind,
            is_explicit: false,
            dummies: Vec::new(),
            result: None,
            is_pure: false,
            is_elemental: false,
            is_recursive: false,
            is_bind_c: false,
            is_f2c: self.options.f2c,
            model: Model::Global,
        })
    }

    /// Makes ids for a procedure and its entries.
    pub fn announce_procedure(&mut self, unit: &'a ast::Unit, kind: ProcedureKind) -> Vec<ProcId> {
        self.announce(unit, kind, ScopeKind::Procedure)
    }

    pub(super) fn announce_interface_body(&mut self, unit: &'a ast::Unit, is_abstract: bool) -> ProcId {
        let kind = match (is_abstract, is_separate(unit)) {
            (true, _) => ProcedureKind::Interface,
            (_, true) => ProcedureKind::Module,
            _ => ProcedureKind::External,
        };
        self.announce(unit, kind, ScopeKind::InterfaceBody)[0]
    }

    fn announce(&mut self, unit: &'a ast::Unit, kind: ProcedureKind, scope_kind: ScopeKind) -> Vec<ProcId> {
        let has = |prefix| heading(unit).is_some_and(|heading| heading.prefixes.contains(&prefix));
        let entries = headings(unit).skip(heading(unit).iter().len()).map(|heading| &heading.name);
        let host = self.current().procedure.filter(|_| kind == ProcedureKind::Internal);
        let model = model(unit).or(host.map(|host| self.program[host].model)).unwrap_or_default();
        let mut ids = Vec::new();
        for name in unit.kind.name().into_iter().chain(entries) {
            let id = self.add_procedure(&name.text, name.span, kind);
            if let Some(ancestor) = self.module_name().filter(|_| is_separate(unit)) {
                self.program[id].link_name = format!("__{ancestor}_MOD_{}", name.text);
            }
            let procedure = &mut self.program[id];
            (procedure.is_explicit, procedure.model) = (true, model);
            procedure.is_elemental = has(Prefix::Elemental);
            procedure.is_pure = has(Prefix::Pure) || has(Prefix::Elemental) && !has(Prefix::Impure);
            procedure.is_recursive = has(Prefix::Recursive) || self.options.recursive && !has(Prefix::NonRecursive);
            ids.push(id);
        }
        let pending = PendingProcedure { unit, host: self.scope, kind: scope_kind, ids: ids.as_slice().into() };
        self.pending_procedures.extend(ids.iter().map(|&id| (id, pending.clone())));
        ids
    }

    /// Resolves the procedure's specification part, and so its dummies and result, unless that has been done.
    pub fn declare_procedure(&mut self, id: ProcId) {
        let Some(PendingProcedure { unit, host, kind, ids }) = self.pending_procedures.remove(&id) else { return };
        let name = self.program[ids[0]].name.clone();
        let scope = self.within(host, |this| this.new_scope(kind, &name));
        self.scopes[scope].procedure = Some(ids[0]);
        if kind == ScopeKind::InterfaceBody && !is_separate(unit) {
            self.scopes[scope].imports = Some(Vec::new());
        }
        for id in ids.iter() {
            self.pending_procedures.remove(id);
            self.procedure_scopes.insert(*id, scope);
        }
        let needed_constant = std::mem::take(&mut self.needs_constant);
        if self.within(scope, |this| this.procedure_specification(unit, &ids)).is_err() {
            self.broken_procedures.extend(ids.iter());
        }
        self.scopes[scope].is_resolved = true;
        self.needs_constant = needed_constant;
    }

    fn procedure_specification(&mut self, unit: &'a ast::Unit, ids: &[ProcId]) -> Checked<()> {
        if let UnitKind::ModuleProcedure(name) = &unit.kind {
            let adopted = self.adopt_interface(name, ids[0]);
            self.current_mut().lacks_module |= adopted.is_err();
            self.specification_part(&unit.decls, &unit.contains);
            return adopted;
        }
        let is_function = matches!(unit.kind, UnitKind::Function(_));
        let mut outcome = Ok(());
        for heading in headings(unit) {
            outcome = outcome.and(self.gather_heading(heading, is_function));
        }
        let deferred = self.gather(&unit.decls, &unit.contains);
        self.mark_called_dummies(&unit.body);
        if self.current().kind == ScopeKind::Procedure && self.program[ids[0]].kind == ProcedureKind::External {
            for (heading, &id) in headings(unit).zip(ids) {
                if !self.current().declares(&heading.name.text) {
                    self.define(&heading.name.text, Symbol::Procedure(id));
                }
            }
        }
        self.resolve_all(&unit.decls, deferred);
        for (heading, &id) in headings(unit).zip(ids) {
            outcome = outcome.and(self.fill_interface(heading, id, is_function));
        }
        self.mark_unchecked_dummies(unit, ids[0]);
        outcome
    }

    /// Obeys `!GCC$ ATTRIBUTES NO_ARG_CHECK :: names`.
    fn mark_unchecked_dummies(&mut self, unit: &ast::Unit, id: ProcId) {
        let end = unit.contains.first().map_or(unit.end, |first| first.span);
        for directive in
            self.directives.iter().filter(|it| it.sentinel == ast::Sentinel::Gcc && (unit.span..end).contains(&it.span))
        {
            let text = directive.text.to_ascii_lowercase();
            let Some((_, names)) = text.split_once("::").filter(|(attributes, _)| attributes.contains("no_arg_check"))
            else {
                continue;
            };
            for dummy in self.program[id].dummies.clone().into_iter().flatten() {
                let dummy = &mut self.program[dummy];
                dummy.is_unchecked |= names.split(',').any(|name| name.trim() == dummy.name);
            }
        }
    }

    fn gather_heading(&mut self, heading: &'a ast::Heading, is_function: bool) -> Checked<()> {
        for (position, dummy) in heading.dummies.iter().enumerate() {
            let ast::Dummy::Name(name) = dummy else { continue };
            self.draft(name)?.role = Role::Dummy;
            let is_same = |other: &ast::Dummy| matches!(other, ast::Dummy::Name(other) if other.text == name.text);
            if heading.dummies[..position].iter().any(is_same) {
                return self.fail(name.span, format!("`{}` appears twice among the dummy arguments", name.text));
            }
        }
        if is_function {
            let draft = self.draft(result_name(heading))?;
            draft.role = Role::Result;
            draft.type_spec = heading.result_type.as_ref().or(draft.type_spec);
        }
        Ok(())
    }

    /// A dummy that some CALL names is a procedure, in the interface too.
    fn mark_called_dummies(&mut self, body: &'a [ast::Stmt]) {
        each_statement(body, &mut |stmt| {
            if let StmtKind::Call { procedure: ast::Expr { kind: ast::ExprKind::Name(name), .. }, .. } = &stmt.kind
                && let Some(Some(draft)) = self.current_mut().drafts.get_mut(name.text.as_str())
                && draft.role == Role::Dummy
                && draft.type_spec.is_none()
            {
                draft.interface.get_or_insert(Interface::Implicit);
            }
        });
    }

    fn fill_interface(&mut self, heading: &ast::Heading, id: ProcId, is_function: bool) -> Checked<()> {
        for dummy in &heading.dummies {
            let dummy = match dummy {
                ast::Dummy::Name(name) => Some(self.variable_named(name)?),
                ast::Dummy::AlternateReturn(_) => None,
            };
            self.program[id].dummies.push(dummy);
        }
        if is_function {
            self.program[id].result = Some(self.variable_named(result_name(heading))?);
        }
        let procedure = &self.program[id];
        let mut characteristics =
            procedure.dummies.iter().flatten().chain(&procedure.result).map(|&id| &self.program[id]);
        if let Some(array) = characteristics.find(|variable| procedure.is_elemental && variable.decl.rank() > 0) {
            return self.fail(array.span, format!("`{}` must be scalar, as the procedure is elemental", array.name));
        }
        let lacks_intent = |dummy: &&Variable| {
            dummy.intent.is_none() && !dummy.is_value && !dummy.decl.is_pointer && !dummy.decl.ty.is_procedure()
        };
        if let Some(dummy) = procedure
            .dummies
            .iter()
            .flatten()
            .map(|&id| &self.program[id])
            .find(lacks_intent)
            .filter(|_| procedure.is_pure)
        {
            self.error(dummy.span, format!("`{}` needs an INTENT, as the procedure is pure", dummy.name));
        }
        heading.bind.as_ref().map_or(Ok(()), |bind| self.bind_procedure(id, bind))
    }

    pub(super) fn bind_procedure(&mut self, id: ProcId, bind: &ast::Bind) -> Checked<()> {
        let label = self.binding_label(bind, &self.program[id].name.clone())?;
        let procedure = &mut self.program[id];
        procedure.is_bind_c = true;
        if let (Some(label), ProcedureKind::External | ProcedureKind::Module) = (label, procedure.kind) {
            procedure.link_name = label;
        }
        Ok(())
    }

    /// For `MODULE PROCEDURE name`: takes over the dummies and result of the interface.
    fn adopt_interface(&mut self, name: &ast::Name, id: ProcId) -> Checked<()> {
        let interface = self.procedure_named(name)?;
        self.explicit_interface(interface)?;
        let procedure = Procedure { span: name.span, ..self.program[interface].clone() };
        let mut variables: Vec<VarId> = procedure.dummies.iter().flatten().chain(&procedure.result).copied().collect();
        variables.sort_by_key(|&id| {
            let decl = &self.program[id].decl;
            matches!(decl.dims, Dimensions::Explicit(_)) || matches!(decl.length, Some(Length::Computed(_)))
        });
        for &variable in &variables {
            self.define(&self.program[variable].name.clone(), Symbol::Variable(variable));
        }
        self.current_mut().variables = variables;
        self.program[id] = procedure;
        Ok(())
    }

    /// Makes sure that the procedure's dummies and result are known and sound.
    pub fn explicit_interface(&mut self, id: ProcId) -> Checked<()> {
        self.declare_procedure(id);
        if self.broken_procedures.contains(&id) { Err(Reported) } else { Ok(()) }
    }

    pub fn procedure_named(&mut self, name: &ast::Name) -> Checked<ProcId> {
        match self.lookup(name)? {
            Some(Symbol::Procedure(id)) => Ok(id),

            Some(_) => self.fail(name.span, format!("`{}` is not a specific procedure", name.text)),
            None => Err(self.unknown_name(&name.text, name.span, format!("cannot find the procedure `{}`", name.text))),
        }
    }

    /// A specific procedure of a generic interface.
    pub(super) fn specific_named(&mut self, name: &ast::Name) -> Checked<ProcId> {
        let Some(Symbol::Variable(variable)) = self.lookup(name)? else { return self.procedure_named(name) };
        let Type::Procedure(interface) = self.program[variable].decl.ty else { return self.procedure_named(name) };
        if self.current().kind == ScopeKind::Module {
            return self.unsupported(name.span, "a module's procedure pointer as a specific procedure");
        }
        self.explicit_interface(interface)?;
        let id = self.program.procedures.push(self.program[interface].clone());
        self.procedure_variables.insert(id, variable);
        Ok(id)
    }

    /// The interface that `PROCEDURE(name)` refers to.
    pub fn interface_named(&mut self, name: &ast::Name) -> Checked<ProcId> {
        match self.lookup(name)? {
            Some(Symbol::Variable(id)) if let Type::Procedure(interface) = self.program[id].decl.ty => Ok(interface),
            Some(Symbol::Intrinsic(intrinsic)) => self.intrinsic_wrapper(&intrinsic, name.span),
            None if crate::intrinsics::exists(&name.text) => self.intrinsic_wrapper(&name.text, name.span),
            _ => self.procedure_named(name),
        }
    }

    /// Where the dummy called `name` stands, without resolving the procedure's declarations.
    pub(super) fn dummy_position(&self, id: ProcId, name: &str) -> Option<usize> {
        match self.pending_procedures.get(&id).and_then(|pending| heading(pending.unit)) {
            Some(heading) => {
                heading.dummies.iter().position(|dummy| matches!(dummy, ast::Dummy::Name(it) if it.text == name))
            }
            None => {
                self.program[id].dummies.iter().position(|dummy| dummy.is_some_and(|it| self.program[it].name == name))
            }
        }
    }
}
