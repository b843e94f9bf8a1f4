//! Scopes, and what a name means in one: locally, by USE, by host association or by implicit typing.

use crate::checker::{Checked, Checker, Reported, suggest};
use crate::declare::Draft;
use crate::typed::{Declaration, Intrinsic, ProcId, Storage, Type, TypeId, VarId, Variable};
use cranelift_entity::entity_impl;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ScopeId(u32);
entity_impl!(ScopeId);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Symbol {
    Variable(VarId),
    Procedure(ProcId),
    Type(TypeId),
    /// An intrinsic procedure, by its own name.
    Intrinsic(String),
    /// A generic name that is nothing else. Its specifics are in `Scope::generics`.
    Generic,
    /// The name that the group has in files, whatever USE calls it, and its members.
    Namelist(String, Vec<(String, VarId)>),
    /// An index into `Checker::statement_functions`.
    StatementFunction(usize),
    /// Different things from two modules. Only a reference is an error.
    Ambiguous,
    /// A name whose declaration had an error.
    Broken,
    /// A template or processors, which only HPF directives can name.
    Arrangement(VarId),
    /// A name in one of gfortran's module files that farro cannot follow, and why. Only a reference is an error.
    Unusable(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ScopeKind {
    #[default]
    File,
    Module,
    Main,
    BlockData,
    Procedure,
    InterfaceBody,
    Block,
    /// Holds only associate names, index variables or the dummies of a statement function.
    Construct,
}

#[derive(Default)]
pub(crate) struct Scope<'a> {
    pub kind: ScopeKind,
    /// For a submodule, `ancestor.name`.
    pub name: String,
    pub parent: Option<ScopeId>,
    /// The only names of the host that are visible, when not all are.
    pub imports: Option<Vec<&'a str>>,
    pub procedure: Option<ProcId>,
    pub symbols: FxHashMap<String, Symbol>,
    /// Generic names and operators. A derived type or a specific procedure may have the same name.
    pub generics: FxHashMap<String, Vec<ProcId>>,
    /// Declared names in source order. Resolving one takes its draft.
    pub drafts: IndexMap<&'a str, Option<Box<Draft<'a>>>, FxBuildHasher>,
    pub implicit_rules: Vec<&'a ast::ImplicitRule>,
    pub implicit_none: bool,
    pub requires_external: bool,
    /// A USE failed, so an unknown name may well have come from it.
    pub lacks_module: bool,
    pub saves_all: bool,
    /// The subroutines of the IEEE modules that it calls.
    pub float_state_uses: Vec<Intrinsic>,
    pub is_private_by_default: bool,
    pub access: FxHashMap<String, ast::Access>,
    pub variables: Vec<VarId>,
    pub constants: Vec<VarId>,
    pub types: Vec<TypeId>,
    /// The generic names and operators that this scope's own statements define.
    pub generic_statements: Vec<(String, Span)>,
    /// Whether all of the specification part has been resolved.
    pub is_resolved: bool,
    /// Each procedure after CONTAINS, with its entries.
    pub contained: Vec<Vec<ProcId>>,
    /// The members of each COMMON block, by its name.
    pub common_blocks: FxHashMap<String, Vec<VarId>>,
    /// Variables in COMMON, which stay `Local` until the blocks are laid out.
    pub common_members: FxHashSet<VarId>,
    /// Index variables and the like, which no declaration names.
    pub temporaries: Vec<VarId>,
    pub referenced_variables: IndexSet<VarId, FxBuildHasher>,
    pub referenced_procedures: IndexSet<ProcId, FxBuildHasher>,
}

impl Scope<'_> {
    pub fn declares(&self, name: &str) -> bool {
        self.symbols.contains_key(name) || self.drafts.contains_key(name) || self.generics.contains_key(name)
    }

    fn host_for(&self, name: &str) -> Option<ScopeId> {
        self.parent.filter(|_| self.imports.as_ref().is_none_or(|names| names.contains(&name)))
    }
}

/// Whether the name belongs to a user-defined OpenMP reduction. No PRIVATE or ONLY hides those.
pub(crate) fn is_reduction(name: &str) -> bool {
    name.starts_with(ast::COMBINER) || name.starts_with(ast::INITIALIZER)
}

/// The key under which a generic name, operator or assignment is filed.
pub(crate) fn generic_key(kind: &ast::GenericKind) -> String {
    match kind {
        ast::GenericKind::Name(name) => name.clone(),
        ast::GenericKind::Operator(op) => format!("operator({})", crate::expr::operator_text(*op)),
        ast::GenericKind::Not => "operator(.not.)".into(),
        ast::GenericKind::DefinedOperator(name) => format!("operator(.{name}.)"),
        ast::GenericKind::Assignment => "assignment(=)".into(),
        ast::GenericKind::ReadFormatted => "read(formatted)".into(),
        ast::GenericKind::ReadUnformatted => "read(unformatted)".into(),
        ast::GenericKind::WriteFormatted => "write(formatted)".into(),
        ast::GenericKind::WriteUnformatted => "write(unformatted)".into(),
    }
}

impl<'a> Checker<'a> {
    pub fn current(&self) -> &Scope<'a> {
        &self.scopes[self.scope]
    }

    pub fn current_mut(&mut self) -> &mut Scope<'a> {
        &mut self.scopes[self.scope]
    }

    pub fn new_scope(&mut self, kind: ScopeKind, name: &str) -> ScopeId {
        self.scopes.push(Scope { kind, name: name.into(), parent: Some(self.scope), ..Scope::default() })
    }

    pub fn within<T>(&mut self, scope: ScopeId, action: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = action(self);
        self.scope = outer;
        result
    }

    /// Runs `action` in a fresh scope for the names of one construct.
    pub fn within_construct<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.new_scope(ScopeKind::Construct, "");
        self.within(scope, action)
    }

    /// The current scope and those around it, from the inside out.
    pub fn enclosing(&self) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(self.scope), |&id| self.scopes[id].parent)
    }

    /// The innermost scope that is not a construct.
    pub fn unit_scope(&self) -> ScopeId {
        let is_unit = |&id: &ScopeId| !matches!(self.scopes[id].kind, ScopeKind::Block | ScopeKind::Construct);
        self.enclosing().find(is_unit).unwrap_or(self.scope)
    }

    /// The module around the current scope; for a submodule, its ancestor.
    pub fn module_name(&self) -> Option<&str> {
        let module = self.enclosing().find(|&id| self.scopes[id].kind == ScopeKind::Module)?;
        self.scopes[module].name.split('.').next()
    }

    pub fn can_access(&self, private_to: &Option<String>) -> bool {
        private_to.is_none() || private_to.as_deref() == self.module_name()
    }

    pub fn define(&mut self, name: &str, symbol: Symbol) {
        self.current_mut().symbols.insert(name.into(), symbol);
    }

    fn visible_scopes(&self, name: &str) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(self.scope), move |&id| self.scopes[id].host_for(name))
    }

    pub fn declaring_scope(&self, name: &str) -> Option<ScopeId> {
        self.visible_scopes(name).find(|&id| self.scopes[id].declares(name))
    }

    /// What `name` means here, resolving its declaration if need be. `None` when nothing declares it.
    pub fn lookup(&mut self, name: &ast::Name) -> Checked<Option<Symbol>> {
        let text = name.text.as_str();
        let Some(scope) = self.declaring_scope(text) else { return Ok(None) };
        self.resolve_draft(scope, text);
        match self.scopes[scope].symbols.get(text) {
            Some(Symbol::Broken) => Err(Reported),
            Some(Symbol::Unusable(reason)) => Err(self.report(
                Diagnostic::error(name.span, format!("cannot use `{text}` from gfortran's module file: {reason}"))
                    .with_help("compile the module's source with farro"),
            )),
            Some(Symbol::Ambiguous) => Err(self.report(
                Diagnostic::error(name.span, format!("`{text}` is ambiguous: more than one used module provides it"))
                    .with_help("rename it in one USE statement, or leave it out with ONLY"),
            )),
            Some(symbol) => Ok(Some(symbol.clone())),
            None if self.scopes[scope].generics.contains_key(text) => Ok(Some(Symbol::Generic)),
            None => self.fail(name.span, format!("the declaration of `{text}` depends on itself")),
        }
    }

    /// The specifics of a generic name or operator, those of inner scopes first.
    pub fn generic_specifics(&self, key: &str) -> Vec<ProcId> {
        let mut specifics = Vec::new();
        for scope in self.visible_scopes(key).map(|id| &self.scopes[id]) {
            match scope.generics.get(key) {
                Some(found) => specifics.extend(found),
                None if scope.declares(key) => break,
                None => {}
            }
        }
        specifics
    }

    /// The variable called `name`, declared implicitly if this is its first mention.
    pub fn variable_named(&mut self, name: &ast::Name) -> Checked<VarId> {
        match self.lookup(name)? {
            Some(Symbol::Variable(id)) => Ok(id),
            Some(_) => self.fail(name.span, format!("`{}` is not a variable", name.text)),
            None => self.within(self.unit_scope_or(name), |this| {
                let declared = this.implicit_declaration(&name.text, name.span);
                let id = declared.map(|decl| this.add_variable(&name.text, name.span, decl, Storage::Local));
                this.define(&name.text, id.map_or(Symbol::Broken, Symbol::Variable));
                let id = id?;
                this.choose_storage(id, false, None)?;
                this.current_mut().variables.push(id);
                Ok(id)
            }),
        }
    }

    /// Where an undeclared name belongs. A misspelling stays in the current scope, whose names give better hints.
    fn unit_scope_or(&self, name: &ast::Name) -> ScopeId {
        if self.implicit_rule(&name.text).is_none() { self.scope } else { self.unit_scope() }
    }

    /// The scope and IMPLICIT rule that type `name`: no rule for the default, and `None` under IMPLICIT NONE.
    fn implicit_rule(&self, name: &str) -> Option<(ScopeId, Option<&'a ast::TypeSpec>)> {
        let letter = name.as_bytes()[0];
        for id in self.enclosing() {
            let scope = &self.scopes[id];
            let covers = |rule: &&&ast::ImplicitRule| rule.letters.iter().any(|&(a, z)| (a..=z).contains(&letter));
            if let Some(rule) = scope.implicit_rules.iter().find(covers) {
                return Some((id, Some(&rule.type_spec)));
            } else if scope.implicit_none {
                return None;
            } else if scope.kind == ScopeKind::InterfaceBody {
                break;
            }
        }
        (!self.options.implicit_none).then_some((self.scope, None))
    }

    pub fn implicit_declaration(&mut self, name: &str, span: Span) -> Checked<Declaration> {
        match self.implicit_rule(name) {
            Some((scope, Some(spec))) => self.within(scope, |this| this.declared_type(spec, None)),
            Some(_) if (b'i'..=b'n').contains(&name.as_bytes()[0]) => Ok(Declaration::scalar(self.default_integer())),
            Some(_) => Ok(Declaration::scalar(Type::Real(self.real_kind()))),
            None => Err(self.unknown_name(name, span, format!("`{name}` is not declared, and has no implicit type"))),
        }
    }

    /// Reports a name that means nothing here, with a hint at a similar one.
    pub fn unknown_name(&self, name: &str, span: Span, message: String) -> Reported {
        if self.enclosing().any(|id| self.scopes[id].lacks_module) {
            return Reported;
        }
        let names = self.enclosing().flat_map(|id| {
            let scope = &self.scopes[id];
            let sound = scope.symbols.iter().filter(|(_, symbol)| **symbol != Symbol::Broken).map(|(name, _)| name);
            sound.chain(scope.generics.keys()).map(String::as_str).chain(scope.drafts.keys().copied())
        });
        self.report(suggest(Diagnostic::error(span, message), name, names))
    }

    pub fn add_variable(&mut self, name: &str, span: Span, decl: Declaration, storage: Storage) -> VarId {
        self.program.variables.push(Variable {
            name: name.into(),
            span,
            decl,
            storage,
            intent: None,
            is_optional: false,
            is_value: false,
            is_target: false,
            is_volatile: false,
            is_saved: false,
            protected_in: None,
            is_unchecked: false,
            is_threadprivate: false,
        })
    }

    pub fn add_temporary(&mut self, name: &str, span: Span, decl: Declaration) -> VarId {
        let id = self.add_variable(name, span, decl, Storage::Local);
        let unit = self.unit_scope();
        match self.flow.environments.last_mut() {
            Some(environment) => environment.variables.push(id),
            None => self.scopes[unit].temporaries.push(id),
        }
        id
    }

    /// The type and length that `name` has here, without declaring it.
    pub fn type_of_name(&mut self, name: &ast::Name) -> Checked<Declaration> {
        match self.lookup(name)? {
            Some(Symbol::Variable(id)) => {
                let decl = &self.program[id].decl;
                Ok(Declaration { length: decl.length.clone(), ..Declaration::scalar(decl.ty) })
            }
            _ => self.implicit_declaration(&name.text, name.span),
        }
    }

    /// Records that the current procedure needs a variable, which may be its host's.
    pub fn note_variable(&mut self, id: VarId) {
        let unit = self.unit_scope();
        if !self.scopes[unit].referenced_variables.insert(id) {
            return;
        }
        let mut needed = Vec::new();
        if let Storage::Pointee(pointer) = self.program[id].storage {
            needed.push(pointer);
            self.program[id].decl.clone().for_each_expr_mut(&mut |expr| expr.collect_variables(&mut needed));
        } else if let Some(mapping) = self.program.mappings.get(&id).filter(|_| self.program[id].decl.is_indirect()) {
            // It is mapped where it is allocated.
            needed.extend(mapping.base());
            mapping.clone().for_each_expr_mut(&mut |expr| expr.collect_variables(&mut needed));
        }
        self.scopes[unit].referenced_variables.extend(needed);
    }

    pub fn note_procedure(&mut self, id: ProcId) {
        let unit = self.unit_scope();
        self.scopes[unit].referenced_procedures.insert(id);
    }
}
