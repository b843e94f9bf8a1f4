//! The specification directives of High Performance Fortran, which become [`Mapping`]s.

mod align;
mod distribute;
mod executable;

use crate::checker::{Checked, Checker, check_all};
use crate::declare::leading_name;
use crate::scope::{ScopeKind, Symbol};
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, ClauseItem, DeclKind, HpfAttribute as Attribute, HpfDecl, HpfEntity};
use itertools::Itertools;
use std::mem::discriminant;

fn directives(decls: &[ast::Decl]) -> impl Iterator<Item = &HpfDecl> {
    decls.iter().filter_map(|decl| if let DeclKind::Hpf(directive) = &decl.kind { Some(directive) } else { None })
}

fn entities(decls: &[ast::Decl]) -> impl Iterator<Item = &HpfEntity> {
    directives(decls).flat_map(|directive| match directive {
        HpfDecl::Entities(entities) => &entities[..],
        HpfDecl::Sequence { .. } => &[],
    })
}

/// Why the variable `name`, of the COMMON block `block`, must keep Fortran's order in memory, if it must.
fn sequential_reason(decls: &[ast::Decl], name: &str, block: Option<&str>) -> Option<&'static str> {
    let is_it = |expr: &ast::Expr| leading_name(expr).is_some_and(|it| it.text == name);
    let names_it = |item: &ClauseItem| match item {
        ClauseItem::Expr(expr) => is_it(expr),
        ClauseItem::Common(common) => Some(common.text.as_str()) == block,
    };

    if decls.iter().any(|decl| matches!(&decl.kind, DeclKind::Equivalence(sets) if sets.iter().flatten().any(is_it))) {
        return Some("is in an EQUIVALENCE");
    }
    // SEQUENCE with no list leaves out whatever is mapped.
    directives(decls)
        .any(|it| matches!(it, HpfDecl::Sequence { is_sequential: true, items } if items.iter().any(names_it)))
        .then_some("is named by SEQUENCE")
}

impl Checker<'_> {
    /// Declares the templates and processors of the current scope.
    pub fn declare_arrangements(&mut self, decls: &[ast::Decl]) {
        for entity in entities(decls) {
            if self.declare_arrangement(entity).is_err() && !self.current().declares(&entity.name.text) {
                self.define(&entity.name.text, Symbol::Broken);
            }
        }
    }

    fn declare_arrangement(&mut self, entity @ HpfEntity { name, attributes, .. }: &HpfEntity) -> Checked<()> {
        let shape = entity.shape.as_ref().or(attributes.iter().find_map(|attribute| match attribute {
            Attribute::Dimension(shape) => Some(shape),
            _ => None,
        }));
        let role = match (attributes.contains(&Attribute::Template), attributes.contains(&Attribute::Processors), shape)
        {
            (false, false, None) => return Ok(()),
            (false, false, Some(shape)) => {
                return self.fail(shape.span, "only a template or processors can be given bounds here");
            }
            (true, true, _) => return self.fail(name.span, "nothing can be both a template and processors"),
            (true, ..) => Role::Template,
            (_, true, _) => Role::Processors,
        };
        let bounds = match shape.map(|shape| self.dimensions(shape, false)).transpose()? {
            None => Vec::new(),
            Some(Dimensions::Explicit(bounds)) if bounds.iter().all(|it| it.upper.is_some()) => bounds,
            Some(_) => return self.fail(name.span, format!("`{}` needs explicit bounds", name.text)),
        };
        if bounds.iter().any(|it| it.constant_extent() == Some(0)) && attributes.contains(&Attribute::Processors) {
            return self.fail(name.span, format!("`{}` needs at least one processor in each dimension", name.text));
        }
        let [lower, upper] = [1, 2 * bounds.len().max(1) as i64].map(|bound| Expr::integer(bound, 8, name.span));
        let dims = Dimensions::Explicit(vec![Bounds { lower, upper: Some(upper) }]);
        let id = self.add_variable(
            &name.text,
            name.span,
            Declaration { dims, ..Declaration::scalar(Type::Integer(8)) },
            Storage::Local,
        );
        self.define_once(name, Symbol::Arrangement(id))?;
        self.make_static(id, None)?;
        self.current_mut().variables.push(id);
        self.mapping_mut(id).role = role(bounds);
        Ok(())
    }

    /// Obeys the other directives of the current scope, whose storage has been laid out.
    pub fn map_variables(&mut self, decls: &[ast::Decl]) {
        let mut said: Vec<(VarId, &ast::Name, &Attribute)> = Vec::new();
        for HpfEntity { name, attributes, .. } in entities(decls) {
            let Ok(id) = self.mapped_here(name, decls) else { continue };
            for attribute in attributes {
                let places = |it: &Attribute| matches!(it, Attribute::Align(_) | Attribute::Distribute(_));
                let clash = said.iter().find_map(|&(other, first, earlier)| {
                    let problem = match (earlier, attribute) {
                        _ if other != id => return None,
                        _ if places(earlier) && places(attribute) => "is already aligned or distributed",
                        _ if discriminant(earlier) == discriminant(attribute) => "already has this attribute",
                        (Attribute::Align(_), Attribute::Inherit) | (Attribute::Inherit, Attribute::Align(_)) => {
                            "cannot have both ALIGN and INHERIT"
                        }
                        _ => return None,
                    };
                    Some(
                        Diagnostic::error(name.span, format!("`{}` {problem}", name.text))
                            .with_label(first.span, "here"),
                    )
                });
                match clash {
                    Some(error) => _ = self.report(error),
                    None => _ = self.apply_hpf_attribute(id, name, attribute),
                }
                said.push((id, name, attribute));
            }
        }
        for (id, name, _) in said.into_iter().unique_by(|(id, ..)| *id) {
            if self.check_mapping(id, name).is_err() {
                self.mapping_mut(id).placement = None;
            } else if self.current().kind == ScopeKind::Main
                && self.program.storage_size(&self.program[id].decl).is_some()
                && matches!(self.program[id].storage, Storage::Local)
                && !self.program[id].decl.is_indirect()
            {
                // Static memory starts as zeros without any rank touching all of it.
                let _ = self.make_static(id, None);
            }
        }
        for directive in directives(decls) {
            if let HpfDecl::Sequence { items, .. } = directive {
                let _ = check_all(items, |item| self.require_sequence_item(item));
            }
        }
    }

    fn require_sequence_item(&mut self, item: &ClauseItem) -> Checked<()> {
        match item {
            ClauseItem::Common(name) if !self.current().common_blocks.contains_key(&name.text) => {
                self.fail(name.span, format!("this scope has no COMMON block /{}/", name.text))
            }
            ClauseItem::Expr(expr) if let Some(name) = leading_name(expr) => self.variable_named(name).map(drop),
            _ => Ok(()),
        }
    }

    fn mapping_mut(&mut self, id: VarId) -> &mut Mapping {
        let is_in_module = self.current().kind == ScopeKind::Module;
        self.program.mappings.entry(id).or_insert_with(|| Mapping { is_in_module, ..Mapping::default() })
    }

    fn role(&self, id: VarId) -> &Role {
        self.program.mappings.get(&id).map_or(&Role::Data, |mapping| &mapping.role)
    }

    /// The declared bounds of an array, a template or processors, where they are explicit.
    fn mapped_bounds(&self, id: VarId) -> Vec<Option<Bounds>> {
        match (self.role(id), &self.program[id].decl) {
            (Role::Template(bounds) | Role::Processors(bounds), _)
            | (_, Declaration { dims: Dimensions::Explicit(bounds), .. }) => bounds.iter().cloned().map(Some).collect(),
            (_, decl) => vec![None; decl.rank()],
        }
    }

    /// A variable, a template or processors that a directive names.
    fn mappable(&mut self, name: &ast::Name) -> Checked<VarId> {
        match self.lookup(name)? {
            Some(Symbol::Variable(id) | Symbol::Arrangement(id)) if !self.program[id].decl.ty.is_procedure() => {
                self.note_variable(id);
                Ok(id)
            }
            Some(_) => self.fail(name.span, format!("`{}` is not a variable, a template or processors", name.text)),
            None => Err(self.unknown_name(&name.text, name.span, format!("cannot find `{}`", name.text))),
        }
    }

    /// What a specification directive is about.
    fn mapped_here(&mut self, name: &ast::Name, decls: &[ast::Decl]) -> Checked<VarId> {
        let id = self.mappable(name)?;
        let (scope, variable) = (self.current(), &self.program[id]);
        let block =
            scope.common_blocks.iter().find(|(_, members)| members.contains(&id)).map(|(name, _)| name.as_str());
        let problem = match variable.storage {
            Storage::Constant(_) => "is a constant",
            Storage::Pointee(_) => "is a Cray pointee",
            _ if !scope.variables.contains(&id) => "is declared in another scope",
            _ if variable.decl.is_assumed_size() => "has assumed size",
            _ if variable.decl.dims == Dimensions::AssumedRank => "has assumed rank",
            _ if let Some(reason) = sequential_reason(decls, &name.text, block) => reason,
            _ => return Ok(id),
        };
        self.fail(name.span, format!("`{}` {problem}, so this directive cannot map it", name.text))
    }

    fn require_rank(&self, id: VarId, count: usize, what: &str, span: Span) -> Checked<()> {
        let (name, rank) = (&self.program[id].name, self.mapped_bounds(id).len());
        if rank == count {
            return Ok(());
        }
        self.fail(span, format!("`{name}` has rank {rank}, but the number of {what} is {count}"))
    }

    fn require_dummy(&self, id: VarId, what: &str, span: Span) -> Checked<()> {
        match &self.program[id] {
            Variable { storage: Storage::Dummy, .. } => Ok(()),
            Variable { name, .. } => {
                self.fail(span, format!("`{name}` is not a dummy argument, so it cannot have {what}"))
            }
        }
    }

    fn apply_hpf_attribute(&mut self, id: VarId, name: &ast::Name, attribute: &Attribute) -> Checked<()> {
        match (attribute, self.role(id)) {
            (Attribute::Processors | Attribute::Template | Attribute::Dimension(_), _) => {}
            (Attribute::Subset, Role::Processors(_)) => self.mapping_mut(id).is_subset = true,
            (Attribute::Subset, _) => return self.fail(name.span, "only processors can be a SUBSET"),
            (_, Role::Processors(_)) => {
                return self.fail(
                    name.span,
                    format!("`{}` is an arrangement of processors, which cannot be mapped", name.text),
                );
            }
            (Attribute::Distribute(distribution), _) => {
                if distribution.formats.has_star() || distribution.onto.has_star() {
                    self.require_dummy(id, "a `*` before or in place of a clause", distribution.span)?;
                }
                self.mapping_mut(id).is_descriptive = distribution.formats.has_star();
                self.mapping_mut(id).placement = self.distribution(id, distribution)?;
            }
            (Attribute::Align(alignment), _) => {
                if alignment.is_descriptive {
                    self.require_dummy(id, "a `*` after WITH", name.span)?;
                }
                self.mapping_mut(id).is_descriptive = alignment.is_descriptive;
                self.mapping_mut(id).placement = Some(self.alignment(id, name.span, alignment)?);
            }
            (Attribute::Dynamic, _) => self.mapping_mut(id).is_dynamic = true,
            (Attribute::Inherit, _) => {
                self.require_dummy(id, "INHERIT", name.span)?;
                self.mapping_mut(id).is_inherited = true;
            }
            (Attribute::Shadow(widths), _) => {
                self.require_rank(id, widths.len(), "widths", name.span)?;
                let widths = check_all(widths, |(low, high)| Ok([self.shadow_width(low)?, self.shadow_width(high)?]))?;
                self.mapping_mut(id).shadow = widths;
            }
            (Attribute::Range(lists), _) => {
                check_all(lists, |list| self.require_rank(id, list.len(), "formats", name.span))?;
                let convert =
                    |list: &Vec<Option<_>>| list.iter().map(|kind| kind.map(distribute::format_kind)).collect();
                self.mapping_mut(id).range = lists.iter().map(convert).collect();
            }
        }
        Ok(())
    }

    fn shadow_width(&mut self, width: &ast::Expr) -> Checked<i64> {
        let value = self.constant_int(width)?;
        if value < 0 { self.fail(width.span, "the width of a shadow cannot be negative") } else { Ok(value) }
    }

    /// The checks that need all of a scope's directives.
    fn check_mapping(&mut self, id: VarId, name: &ast::Name) -> Checked<()> {
        let mut mapping = self.mapping_mut(id).clone();
        let mut outcome = Ok(());
        mapping.for_each_expr_mut(&mut |expr| outcome = outcome.and_then(|()| self.require_known_on_entry(expr)));
        outcome?;
        let base_of = |id: &VarId| self.program.mappings.get(id)?.base();
        if std::iter::successors(base_of(&id), base_of).take(self.program.mappings.len()).contains(&id) {
            return self.fail(name.span, format!("`{}` is aligned with itself, directly or through others", name.text));
        }
        if let Some(target) = mapping.base().map(|target| &self.program[target])
            && target.decl.is_allocatable
            && !matches!(target.storage, Storage::Dummy)
            && mapping.base().is_some_and(|target| self.current().variables.contains(&target))
            && !self.program[id].decl.is_indirect()
        {
            let message = format!(
                "`{}` exists before `{}` is allocated, so it cannot be aligned with it",
                name.text, target.name
            );
            return self.fail(name.span, message);
        }
        mapping.placement.map_or(Ok(()), |placement| self.require_within_range(id, &placement, name.span))
    }

    /// A specification directive is obeyed before any local variable has a value.
    fn require_known_on_entry(&self, expr: &Expr) -> Checked<()> {
        match expr.kind {
            ExprKind::Intrinsic(Intrinsic::Size | Intrinsic::Shape | Intrinsic::Lbound | Intrinsic::Ubound, _) => {
                Ok(())
            }
            ExprKind::Variable(id)
                if matches!(self.program[id].storage, Storage::Local) && self.current().variables.contains(&id) =>
            {
                self.fail(
                    expr.span,
                    format!("a mapping cannot depend on the local variable `{}`", self.program[id].name),
                )
            }
            _ => {
                let mut outcome = Ok(());
                expr.for_each_operand(&mut |operand| {
                    outcome = outcome.and_then(|()| self.require_known_on_entry(operand))
                });
                outcome
            }
        }
    }
}
