//! Array constructors, implied DO loops and structure constructors.

use super::{Actual, ActualValue};
use crate::checker::{Checked, Checker, check_all};
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast;
use itertools::{Itertools, MinMaxResult};

/// A component that a structure constructor can give, as the indices that lead to it.
type Path = Vec<usize>;

fn values_mut<'i>(items: &'i mut [ArrayItem], found: &mut Vec<&'i mut Expr>) {
    for item in items {
        match item {
            ArrayItem::Value(value) => found.push(value),
            ArrayItem::Loop(_, items) => values_mut(items, found),
        }
    }
}

impl Checker<'_> {
    pub(super) fn array_constructor(
        &mut self,
        spec: Option<&ast::TypeSpec>,
        items: &[ast::Expr],
        span: Span,
    ) -> Checked<Expr> {
        let mut spec = spec.map(|spec| self.type_spec(spec)).transpose()?;
        let mut items = check_all(items, |item| self.array_item(item))?;
        let mut values = Vec::new();
        values_mut(&mut items, &mut values);
        let typed = values.iter().find(|value| value.ty != Type::Typeless).or(values.first());
        let ty = match (&spec, typed) {
            (Some(spec), _) => spec.ty,
            (None, Some(first)) => self.default_typed((**first).clone())?.ty,
            (None, None) => return self.fail(span, "an empty array constructor needs a type, as in [integer ::]"),
        };
        let ty = ty.derived().map_or(ty, Type::Derived);
        if let (None, true, MinMaxResult::MinMax(shortest, longest)) =
            (&spec, ty.is_character(), values.iter().filter_map(|value| value.length).minmax())
            && shortest != longest
        {
            self.warn(span, format!("these strings differ in length, and are padded to {longest}"));
            spec = Some(TypeSpec { ty, length: Some(Length::Constant(longest)) });
        }
        check_all(values, |value| {
            if spec.is_none() && value.ty != Type::Typeless && !self.is_type_compatible(ty, value.ty) {
                return self.expected(format!("{}, like the first item", self.type_name(ty)), value);
            } else if value.ty != ty {
                *value = self.convert(value.clone(), ty)?;
            }
            Ok(())
        })?;
        Ok(self.build(ExprKind::ArrayConstructor(spec.map(Box::new), items), ty, span))
    }

    fn array_item(&mut self, item: &ast::Expr) -> Checked<ArrayItem> {
        match &item.kind {
            ast::ExprKind::ImpliedDo(implied) => self.implied_do(implied, Self::array_item),
            _ => self.operand(item).map(ArrayItem::Value),
        }
    }

    /// An implied DO whose variable exists only within it.
    pub fn implied_do(
        &mut self,
        implied: &ast::ImpliedDo,
        item: fn(&mut Self, &ast::Expr) -> Checked<ArrayItem>,
    ) -> Checked<ArrayItem> {
        let variable = self.index_variable(&implied.control.variable, None)?;
        let control = self.loop_control(&implied.control, variable)?;
        self.within_construct(|this| {
            this.define(&implied.control.variable.text, Symbol::Variable(variable));
            Ok(ArrayItem::Loop(Box::new(control), check_all(&implied.items, |it| item(this, it))?))
        })
    }

    /// A new variable for an index, with the type that its name has outside unless `ty` is given.
    pub fn index_variable(&mut self, name: &ast::Name, ty: Option<Type>) -> Checked<VarId> {
        let ty = ty.map_or_else(|| self.type_of_name(name).map(|decl| decl.ty), Ok)?;
        if !ty.is_integer() {
            return self
                .fail(name.span, format!("the index `{}` must be an INTEGER, not {}", name.text, self.type_name(ty)));
        }
        Ok(self.add_temporary(&name.text, name.span, Declaration::scalar(ty)))
    }

    pub fn loop_control(&mut self, control: &ast::LoopControl, variable: VarId) -> Checked<LoopControl> {
        let ty = self.program[variable].decl.ty;
        let mut part = |expr: &ast::Expr| {
            let value = self.scalar(expr, |ty| ty.is_integer() || ty.is_real(), "INTEGER")?;
            Ok(self.cast(value, ty))
        };
        let (start, end, step) =
            (part(&control.start), part(&control.end), control.step.as_ref().map(part).transpose());
        let step = step?.unwrap_or_else(|| self.cast(Expr::integer(1, 4, control.variable.span), ty));
        if step.as_int() == Some(0) {
            return self.fail(step.span, "the step of a loop cannot be zero");
        }
        Ok(LoopControl { variable, start: start?, end: end?, step })
    }

    /// The components in the order in which a constructor lists them: the parent's come first.
    fn component_order(&self, ty: TypeId) -> Vec<Path> {
        let definition = &self.program[ty];
        let inherited = definition.parent.into_iter().flat_map(|parent| self.component_order(parent));
        let own = (usize::from(definition.parent.is_some())..definition.components.len()).map(|index| vec![index]);
        inherited.map(|path| [vec![0], path].concat()).chain(own).collect()
    }

    pub(super) fn structure_constructor(&mut self, ty: TypeId, actuals: Vec<Actual>, span: Span) -> Checked<Expr> {
        self.complete_type(ty)?;
        let name = &self.program[ty].name;
        if self.program[ty].is_abstract {
            return self.fail(span, format!("`{name}` is ABSTRACT, so it has no constructor"));
        }
        let mut order = self.component_order(ty);
        // As an extension, the first value may be the whole of an ancestor.
        if let Some(first) = actuals.first().filter(|first| first.keyword.is_none()).and_then(Actual::expr)
            && let Some(depth) = std::iter::successors(self.program[ty].parent, |&id| self.program[id].parent)
                .position(|id| first.ty == Type::Derived(id))
            && order.first().is_none_or(|path| !self.is_type_compatible(self.component_at(ty, path).decl.ty, first.ty))
        {
            let ancestor = vec![0; depth + 1];
            order.retain(|path| !path.starts_with(&ancestor));
            order.insert(0, ancestor);
        }
        let mut given: Vec<(Path, Expr)> = Vec::new();
        for (position, Actual { keyword, value, span }) in actuals.into_iter().enumerate() {
            let path = match &keyword {
                Some(keyword) => self
                    .find_component(ty, keyword)
                    .ok_or_else(|| format!("the type `{name}` has no component `{keyword}`")),
                None => order
                    .get(position)
                    .cloned()
                    .ok_or_else(|| format!("too many values: `{name}` has {} components", order.len())),
            };
            let path = path.map_err(|message| {
                self.report(Diagnostic::error(span, message).with_label(self.program[ty].span, "defined here"))
            })?;
            let ActualValue::Expr(value) = value else { return self.fail(span, "expected a value") };
            if given.iter().any(|(other, _)| other.starts_with(&path) || path.starts_with(other)) {
                return self.fail(span, "this component already has a value");
            }
            given.push((path, value));
        }
        self.structure(ty, given, span)
    }

    fn component_at(&self, ty: TypeId, path: &[usize]) -> &Component {
        let component = &self.program[ty].components[path[0]];
        match component.decl.ty.derived() {
            Some(parent) if path.len() > 1 => self.component_at(parent, &path[1..]),
            _ => component,
        }
    }

    fn structure(&self, ty: TypeId, mut given: Vec<(Path, Expr)>, span: Span) -> Checked<Expr> {
        let mut values = Vec::new();
        for (index, component) in self.program[ty].components.iter().enumerate() {
            let mut own: Vec<_> =
                given.extract_if(.., |(path, _)| path[0] == index).map(|(path, it)| (path[1..].to_vec(), it)).collect();
            let decl = &component.decl;
            let is_parent = index == 0 && self.program[ty].parent.is_some();
            values.push(match (own.pop_if(|(path, _)| path.is_empty()), &component.default, decl.ty) {
                (Some(_), ..) if !self.can_access(&component.private_to) => {
                    return self.fail(span, format!("the component `{}` is private", component.name));
                }
                (Some((_, value)), ..) => self.component_value(decl, value)?,
                (None, Some(Constant::Null), _) => None,
                (None, &Some(Constant::Address(Address::Procedure(id))), _) => {
                    Some(Expr::scalar(ExprKind::Procedure(id), Type::Procedure(id), span))
                }
                (None, Some(Constant::Pointer(pointer)), _) => Some(pointer.target.clone()),
                (None, Some(default), _) => {
                    let shape = if matches!(default, Constant::Array(_)) { decl.shape() } else { Vec::new() };
                    Some(Expr {
                        kind: ExprKind::Constant(default.clone()),
                        ty: decl.ty,
                        shape,
                        length: decl.constant_length(),
                        span,
                    })
                }
                (None, None, _) if decl.is_allocatable || decl.ty.is_procedure() => None,
                (None, None, Type::Derived(inner))
                    if is_parent || !decl.is_pointer && self.program[inner].default_image.is_some() =>
                {
                    Some(self.structure(inner, own, span)?)
                }
                (None, None, _) => {
                    let error = Diagnostic::error(span, format!("the component `{}` needs a value", component.name));
                    return Err(self.report(error.with_label(component.span, "it has no default")));
                }
            });
        }
        Ok(self.build(ExprKind::Structure(values), Type::Derived(ty), span))
    }

    fn component_value(&self, decl: &Declaration, value: Expr) -> Checked<Option<Expr>> {
        if value.kind == ExprKind::Null && decl.is_indirect() {
            return Ok(None);
        } else if decl.is_pointer {
            return self.pointer_target(decl.ty, Some(decl.rank()), value).map(Some);
        }
        let value = self.convert(self.as_value(value)?, decl.ty)?;
        if value.rank() != decl.rank() && (value.rank() > 0 || decl.is_allocatable) {
            return self.expected(self.describe(decl.ty, decl.rank()), &value);
        }
        self.conform([
            &Expr { shape: decl.shape(), ..Expr::scalar(ExprKind::Null, decl.ty, Span::default()) },
            &value,
        ])?;
        Ok(Some(value))
    }
}
