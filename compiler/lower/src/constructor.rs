//! Array and structure constructors.

use crate::Lowerer;
use crate::array::{Array, linear_index};
use crate::builder::non_negative;
use crate::control::Range;
use crate::destination::Destination;
use crate::section::Section;
use crate::tape::Tape;
use crate::value::{Element, Place};
use farro_ir::Cond;
use farro_ir::high::{Expr, LoopKind, Var};
use farro_sema::typed::{self, ArrayItem, ExprKind, Intrinsic, Subscript, Type, TypeSpec, VarId};

/// Where a constructor's elements go.
enum Sink {
    Fixed(Section),
    /// With the variable that takes the length of the strings, if only they tell it.
    Growing(Tape, Element, Option<Var>),
}

/// An item of a constructor, whose size has been found.
enum Piece<'i> {
    Values(Box<Array>),
    Loop(Range, VarId, &'i [ArrayItem]),
}

/// How many elements `items` give, if that is constant.
fn constant_count(items: &[ArrayItem]) -> Option<i64> {
    let count = |item: &ArrayItem| match item {
        ArrayItem::Value(value) => Some(value.constant_extents()?.iter().product::<i64>()),
        ArrayItem::Loop(control, items) => {
            let (start, end, step) = (control.start.as_int()?, control.end.as_int()?, control.step.as_int()?);
            (end - start + step).checked_div(step)?.max(0).checked_mul(constant_count(items)?)
        }
    };
    items.iter().map(count).sum()
}

/// Whether a scalar may be evaluated late, and any number of times.
fn is_plain(expr: &typed::Expr) -> bool {
    expr.rank() == 0
        && match &expr.kind {
            ExprKind::Constant(_) | ExprKind::Variable(_) => true,
            ExprKind::Index(base, subscripts) => {
                matches!(base.kind, ExprKind::Variable(_))
                    && subscripts
                        .iter()
                        .all(|subscript| matches!(subscript, Subscript::Element(index) if is_plain(index)))
            }
            ExprKind::Parentheses(operand) | ExprKind::Unary(_, operand) | ExprKind::Convert(operand) => {
                is_plain(operand)
            }
            ExprKind::Binary(_, left, right) | ExprKind::Compare(_, left, right) => is_plain(left) && is_plain(right),
            ExprKind::Intrinsic(Intrinsic::Abs | Intrinsic::Max | Intrinsic::Min | Intrinsic::Merge, args) => {
                args.iter().flatten().all(is_plain)
            }
            _ => false,
        }
}

impl Lowerer<'_> {
    pub fn array_constructor(&mut self, spec: Option<&TypeSpec>, items: &[ArrayItem], expr: &typed::Expr) -> Array {
        let destination = self.destination_of(expr);
        let ty = if let Type::Class(id) = expr.ty { Type::Derived(id) } else { expr.ty };
        let length = match (expr.length, spec.and_then(|spec| spec.length.as_ref())) {
            (Some(length), _) => Some(length.into()),
            (None, None) if ty.is_character() => None,
            (None, length) => Some(self.declared_length(length, None)),
        };
        if let [ArrayItem::Loop(control, inner)] = items
            && let [ArrayItem::Value(value)] = &inner[..]
            && (ty.is_numeric() || ty.is_logical())
            && is_plain(value)
        {
            let (range, variable, value) = (self.range(control), control.variable, value.clone());
            return Array::computed(Element::of(ty), vec![non_negative(range.count.clone())], move |l, indices| {
                l.with_value(variable, range.at(indices[0].clone()).into(), |l| l.value(&value))
            });
        }
        let has_length = length.is_some();
        let is_sized = |item: &ArrayItem| match item {
            ArrayItem::Value(_) => true,
            ArrayItem::Loop(_, inner) => has_length && constant_count(inner).is_some(),
        };
        let must_agree = self.options.check_bounds && spec.is_none() && ty.is_character();
        let section = match (constant_count(items), length) {
            (_, length) if must_agree => self.grown(items, ty, length, true),
            (Some(count), Some(length)) => {
                let section = self.temporary_array(Element::text(ty, length), &[count.into()]);
                self.append_items(&Sink::Fixed(section.clone()), items, 0.into());
                section
            }
            (_, length) if items.iter().all(is_sized) => self.joined(items, ty, length, destination.as_ref()),
            (_, length) => self.grown(items, ty, length, false),
        };
        self.defer_release(section.clone());
        section.into()
    }

    /// A constructor whose size is known once its values and the bounds of its outer loops are evaluated.
    fn joined<'i>(
        &mut self,
        items: &'i [ArrayItem],
        ty: Type,
        length: Option<Expr>,
        destination: Option<&Destination>,
    ) -> Section {
        let evaluate = |item: &'i ArrayItem| match item {
            ArrayItem::Value(value) => Piece::Values(self.array(value).into()),
            ArrayItem::Loop(control, inner) => Piece::Loop(self.range(control), control.variable, inner),
        };
        let pieces: Vec<_> = items.iter().map(evaluate).collect();
        let first_length = match pieces.first() {
            Some(Piece::Values(first)) => first.element.length.clone(),
            _ => 0.into(),
        };
        let size = |piece: &Piece| match piece {
            Piece::Values(array) => array.size(),
            Piece::Loop(range, _, inner) => non_negative(range.count.clone()) * constant_count(inner).unwrap_or(0),
        };
        let count = pieces.iter().fold(Expr::from(0), |count, piece| self.pin(count + size(piece)));
        let section = self.result_array(destination, Element::text(ty, length.unwrap_or(first_length)), &[count]);
        let sink = Sink::Fixed(section.clone());
        pieces.into_iter().fold(0.into(), |position, piece| match piece {
            Piece::Values(array) => self.append(&sink, &array, position),
            Piece::Loop(range, variable, inner) => self.append_loop(&sink, range, variable, inner, position),
        });
        section
    }

    /// With `must_agree`, each string's length is checked against the one before.
    fn grown(&mut self, items: &[ArrayItem], ty: Type, length: Option<Expr>, must_agree: bool) -> Section {
        let tape = Tape::new(self);
        tape.ensure(self, 0.into());
        let found = (length.is_none() || must_agree).then(|| self.var_with(length.clone().unwrap_or(0.into())));
        let element = Element::text(ty, found.map(Expr::from).or(length).unwrap_or(0.into()));
        let count = self.append_items(&Sink::Growing(tape.clone(), element.clone(), found), items, 0.into());
        let at = self.pin_ref(tape.start());
        self.packed(Place { at, element }, vec![(1.into(), count)])
    }

    /// Returns the position after the last element.
    fn append_items(&mut self, sink: &Sink, items: &[ArrayItem], mut position: Expr) -> Expr {
        for item in items {
            position = match item {
                ArrayItem::Value(value) => self.scoped(|l| {
                    let array = l.array(value);
                    l.append(sink, &array, position)
                }),
                ArrayItem::Loop(control, inner) => {
                    let range = self.range(control);
                    self.append_loop(sink, range, control.variable, inner, position)
                }
            };
        }
        position
    }

    fn append_loop(&mut self, sink: &Sink, range: Range, variable: VarId, inner: &[ArrayItem], position: Expr) -> Expr {
        let each = constant_count(inner);
        let running = each.is_none().then(|| self.var_with(position.clone()));
        self.counted(LoopKind::Array, range.count.clone(), |l, index| {
            let start = match running {
                Some(running) => l.var_with(running).into(),
                None => position.clone() + index.clone() * each.unwrap_or(0),
            };
            let value = l.pin(range.at(index)).into();
            let end = l.with_value(variable, value, |l| l.append_items(sink, inner, start));
            running.into_iter().for_each(|running| l.set(running, end.clone()));
        });
        running.map_or_else(|| self.pin(position + non_negative(range.count) * each.unwrap_or(0)), Expr::from)
    }

    fn append(&mut self, sink: &Sink, array: &Array, position: Expr) -> Expr {
        let end = self.pin(position.clone() + array.size());
        let all = match sink {
            Sink::Fixed(section) => section.clone(),
            Sink::Growing(tape, element, found) => {
                if let &Some(found) = found {
                    let has_earlier = position.clone().compare(Cond::Gt, 0) | Expr::from(found).compare(Cond::Gt, 0);
                    self.when(has_earlier, |l| {
                        l.check_lengths(&found.into(), &array.element.length, "an array constructor")
                    });
                    self.set(found, array.element.length.clone());
                }
                let bytes = end.clone() * self.element_bytes(element);
                tape.ensure(self, bytes);
                self.packed(Place { at: tape.start(), element: element.clone() }, vec![(1.into(), end.clone())])
            }
        };
        self.for_each_index(&array.extents, |l, indices| {
            let value = array.at(l, indices);
            let place = all.at(l, &[position + linear_index(indices, &array.extents)]);
            l.initialize(place, value);
        });
        end
    }

    pub fn structure(&mut self, values: &[Option<typed::Expr>], ty: Type) -> Place {
        let place = self.temporary(Element::of(ty));
        let components = &self.program[ty.derived().expect("a structure has a derived type")].components;
        if values.contains(&None) || components.iter().any(|component| component.decl.is_indirect()) {
            self.fill_bytes(place.at.clone(), 0, (self.program.size_of(ty) as i64).into());
        }
        for (component, value) in components.iter().zip(values) {
            let Some(value) = value.as_ref().filter(|value| value.kind != ExprKind::Null) else { continue };
            self.scoped(|l| {
                if !component.decl.is_indirect() {
                    let from = l.array(value);
                    let (to, from) = (l.component(place.clone().into(), component, ""), l.hoist(from));
                    return l.initialize_array(&to, &from);
                }
                let holder = l.component_holder(place.at.clone(), component);
                if holder.is_pointer {
                    return l.point(&holder, &[], value);
                }
                let original = if let ExprKind::Convert(original) = &value.kind { original } else { value };
                let assign =
                    |l: &mut Self, from| l.assign_allocatable(&holder, from, l.is_disposable(value), &component.name);
                match l.holder(original) {
                    Some(source) => l.when(source.is_set(), |l| {
                        let from = l.target(&source, "").into();
                        let from =
                            l.converted(from, if std::ptr::eq(original, value) { original.ty } else { value.ty });
                        assign(l, from);
                    }),
                    None => {
                        let from = l.array(value);
                        assign(l, from);
                    }
                }
            });
        }
        self.defer_release(place.clone().into());
        place
    }
}
