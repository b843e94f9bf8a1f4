//! Finds the memory that variables, components, sections and substrings name.

use crate::Lowerer;
use crate::builder::non_negative;
use crate::control::trip_count;
use crate::descriptor::{HeldLength, Holder};
use crate::section::{Axis, Section, UNKNOWN_EXTENT};
use crate::value::{Element, scalar_type};
use crate::variable::Binding;
use farro_abi::program;
use farro_ir::high::{Expr, Origin, Ref};
use farro_ir::{Cond, Scalar};
use farro_sema::typed::{self, Component, Dimensions, ExprKind, Subscript, Type};
use std::rc::Rc;

impl<'a> Lowerer<'a> {
    /// The memory that a variable names, perhaps through vector subscripts. Any other value is put in a temporary.
    pub fn section(&mut self, expr: &typed::Expr) -> Section {
        let mut section = match &expr.kind {
            ExprKind::Component(base, index) => {
                self.check_target(expr);
                let parent = self.section(base);
                let component = self.component_of(base, *index);
                let name = if component.decl.is_indirect() { self.name_of(expr) } else { String::new() };
                self.component(parent, component, &name)
            }
            ExprKind::Index(base, subscripts) => self.subscripted(base, subscripts),
            ExprKind::Substring { base, start, end } => self.substring(base, start, end.as_deref()),
            ExprKind::ComplexPart { base, imaginary } => {
                let mut section = self.section(base).rebased();
                section.first.at.offset += if *imaginary { scalar_type(expr.ty).bytes() } else { 0 };
                section.first.element = Element::of(expr.ty);
                Section { is_packed: section.axes.is_empty(), ..section }
            }
            _ => {
                let array = self.array(expr);
                return self.in_memory(array);
            }
        };
        section.first.at.origin = Origin(expr.span);
        if let Some(length) = expr.length {
            section.first.element.length = length.into();
        }
        if section.rank() > 0 {
            section.first.at.dims.iter_mut().for_each(|dim| self.pin_in_place(&mut dim.index));
        }
        for (axis, extent) in section.axes.iter_mut().zip(&expr.shape).filter(|_| expr.rank() > 0) {
            if let (Some(extent), ExprKind::Index(..)) = (extent, &expr.kind) {
                axis.extent = (*extent).into();
            }
        }
        section
    }

    pub fn whole_variable(&mut self, binding: Binding, expr: &typed::Expr) -> Section {
        let mut section = match binding {
            Binding::Direct(section) => section,
            Binding::Held(mut holder) => {
                holder.at.origin = Origin(expr.span);
                self.target(&holder, &self.name_of(expr))
            }
            Binding::Value(value) => self.place_of(value, expr.ty).into(),
        };
        section.first.at.origin = Origin(expr.span);
        section
    }

    /// The pointer, allocatable or assumed-rank descriptor that `expr` names or returns, if it does.
    pub fn holder(&mut self, expr: &typed::Expr) -> Option<Holder> {
        let is_indirect = self.program.declaration_of(expr).is_some_and(|decl| decl.is_indirect());
        let mut holder = match &expr.kind {
            ExprKind::Variable(id) => match self.variable(*id).binding {
                Binding::Held(holder) => holder,
                _ => return None,
            },
            ExprKind::Component(base, index) if is_indirect => {
                let parent = self.section(base).first.at;
                self.component_holder(parent, self.component_of(base, *index))
            }
            ExprKind::Call(call) if is_indirect => self.held_result(call)?,
            ExprKind::Null => self.null_holder(expr.ty, expr.rank()),
            _ => return None,
        };
        holder.at.origin = Origin(expr.span);
        Some(holder)
    }

    /// The pointer or allocatable that `expr` is, fixed now.
    pub fn pinned_holder(&mut self, expr: &typed::Expr) -> Holder {
        let holder = self.holder(expr).expect("it is a pointer or allocatable");
        Holder { at: self.pin_ref(holder.at), ..holder }
    }

    /// The type and length of `expr`, which need not be allocated or associated.
    pub fn element_of(&mut self, expr: &typed::Expr) -> Element {
        self.holder(expr).map_or_else(|| self.array(expr).element, |holder| holder.element())
    }

    /// Whether `expr`, if it is all of an optional dummy, is present.
    pub fn presence(&mut self, expr: &typed::Expr) -> Expr {
        match expr.kind {
            ExprKind::Variable(id) => self.variable(id).present,
            _ => true.into(),
        }
    }

    /// A designator without its subscripts, for messages.
    pub fn name_of(&self, expr: &typed::Expr) -> String {
        match &expr.kind {
            ExprKind::Variable(id) => self.program[*id].name.clone(),
            ExprKind::Component(base, index) => {
                format!("{}%{}", self.name_of(base), self.component_of(base, *index).name)
            }
            _ => expr.base().map(|base| self.name_of(base)).unwrap_or_default(),
        }
    }

    fn component_of(&self, base: &typed::Expr, index: usize) -> &'a Component {
        &self.program[base.ty.derived().expect("only derived types have components")].components[index]
    }

    /// The pointer or allocatable `component` of the object at `parent`.
    pub fn component_holder(&mut self, parent: Ref, component: &Component) -> Holder {
        // A descriptor is read many times over, so a long way to it is worked out once.
        let is_far = parent.operands().any(|operand| operand.any(|part| matches!(part, Expr::Load(..))));
        let parent = if is_far { self.pin_ref(parent) } else { parent };
        let length = match component.length_offset {
            Some(offset) => HeldLength::Stored(parent.clone().field(offset as i64)),
            None => HeldLength::Fixed(component.decl.constant_length().unwrap_or(1).into()),
        };
        Holder::declared(parent.field(component.offset as i64), &component.decl, length)
    }

    /// `component` of each element of `parent`. Its own dimensions come after the parent's.
    pub fn component(&mut self, parent: Section, component: &Component, name: &str) -> Section {
        let decl = &component.decl;
        if decl.is_indirect() {
            let holder = self.component_holder(parent.first.at, component);
            return self.target(&holder, name);
        }
        let mut section = Section { is_packed: parent.axes.is_empty(), ..parent.rebased() };
        section.first.at.offset += component.offset as i64;
        section.first.element = Element::text(decl.ty, decl.constant_length().unwrap_or(1).into());
        if let Dimensions::Explicit(bounds) = &decl.dims {
            let bounds = self.explicit_bounds(bounds);
            self.add_packed_axes(&mut section, bounds);
        }
        section
    }

    fn subscripted(&mut self, base: &typed::Expr, subscripts: &[Subscript]) -> Section {
        let mut section = self.section(base);
        let own = section.axes.split_off(section.rank() - subscripts.len());
        // Whole dimensions, then part of one, then single elements leave no gaps.
        let mut is_whole_so_far = true;
        for (position, (mut axis, subscript)) in own.into_iter().zip(subscripts).enumerate() {
            let dimension = position as i32 + 1;
            let (dim, old_step) = (axis.dim, axis.step.clone());
            let start = match subscript {
                Subscript::Element(index) => {
                    is_whole_so_far = false;
                    let index = self.index(index);
                    self.checked(index, &axis, base, dimension) - axis.lower.clone()
                }
                Subscript::Range { lower, upper, stride } => {
                    let [lower, upper, stride] =
                        [lower, upper, stride].map(|part| part.as_ref().map(|part| self.pinned_index(part)));
                    let stride = stride.unwrap_or(1.into());
                    section.is_packed &= is_whole_so_far && stride.as_int() == Some(1);
                    is_whole_so_far &= lower.is_none() && upper.is_none();
                    let start = self.narrow_axis(&mut axis, [lower, upper], stride, base, dimension);
                    section.axes.push(Axis { lower: 1.into(), ..axis });
                    start
                }
                Subscript::Vector(vector) => {
                    section.is_packed = false;
                    let vector = self.vector_subscript(vector, &axis, base, dimension);
                    let extent = vector.extents[0].clone();
                    section.axes.push(Axis { lower: 1.into(), extent, vector: Some(Rc::new(vector)), ..axis });
                    0.into()
                }
            };
            let index = &mut section.first.at.dims[dim].index;
            *index = index.take() + start * old_step;
        }
        section.is_packed |= section.axes.is_empty();
        section
    }

    /// Applies a subscript triplet to `axis`, and returns how many of its elements come before the first one chosen.
    fn narrow_axis(
        &mut self,
        axis: &mut Axis,
        [lower, upper]: [Option<Expr>; 2],
        stride: Expr,
        array: &typed::Expr,
        dimension: i32,
    ) -> Expr {
        if lower.is_none() && upper.is_none() && stride.as_int() == Some(1) {
            return 0.into();
        }
        let start = lower.clone().map_or(0.into(), |lower| lower - axis.lower.clone());
        let (first, last) = (lower.unwrap_or(axis.lower.clone()), upper.unwrap_or(axis.upper()));
        if self.options.check_bounds {
            self.fail_if(stride.clone().compare(Cond::Eq, 0), "the stride of a section is zero");
        }
        let count = self.known_constant(trip_count(first.clone(), last, stride.clone()));
        let extent = self.pin(non_negative(count));
        if self.options.check_bounds {
            self.when(extent.clone().compare(Cond::Gt, 0), |l| {
                l.checked(first.clone(), axis, array, dimension);
                l.checked(first + (extent.clone() - 1) * stride.clone(), axis, array, dimension);
            });
        }
        axis.extent = extent;
        axis.step = axis.step.take() * stride;
        start
    }

    /// The distances from the start of `axis` to the elements that `vector` picks.
    fn vector_subscript(
        &mut self,
        vector: &typed::Expr,
        axis: &Axis,
        array: &typed::Expr,
        dimension: i32,
    ) -> crate::array::Array {
        let (axis, array) = (axis.clone(), array.clone());
        self.map(vector, Type::Integer(8), move |l, subscript| {
            let subscript = l.checked(subscript.index(), &axis, &array, dimension);
            ((subscript - axis.lower.clone()) * axis.step.clone()).into()
        })
    }

    fn substring(&mut self, base: &typed::Expr, start: &typed::Expr, end: Option<&typed::Expr>) -> Section {
        let mut section = self.section(base).rebased();
        let whole = section.element().length.clone();
        let start = self.pinned_index(start);
        let end = end.map_or(whole.clone(), |end| self.index(end));
        let length = self.known_constant(end - start.clone() + 1);
        let length = self.pin(non_negative(length));
        if self.options.check_bounds {
            self.when(length.clone().compare(Cond::Gt, 0), |l| {
                for position in [start.clone(), start.clone() + length.clone() - 1] {
                    l.check_index(position, [1.into(), whole.clone()], base, 0);
                }
            });
        }
        section.first.at = section.first.at.at(start - 1, scalar_type(base.ty).bytes().into());
        section.first.element.length = length;
        Section { is_packed: section.axes.is_empty(), ..section }
    }

    /// `index`, after checking it against the bounds of `axis` if the options ask for that.
    fn checked(&mut self, index: Expr, axis: &Axis, array: &typed::Expr, dimension: i32) -> Expr {
        if !self.options.check_bounds {
            return index;
        }
        let index = self.pin(index);
        let upper = if axis.extent.as_int() == Some(UNKNOWN_EXTENT) { i64::MAX.into() } else { axis.upper() };
        self.check_index(index.clone(), [axis.lower.clone(), upper], array, dimension);
        index
    }

    fn check_index(&mut self, index: Expr, [lower, upper]: [Expr; 2], array: &typed::Expr, dimension: i32) {
        let is_outside =
            index.clone().compare(Cond::Lt, lower.clone()) | index.clone().compare(Cond::Gt, upper.clone());
        self.when(is_outside, |l| {
            let name = l.c_string(&l.name_of(array));
            let args = vec![l.source_place(), name, Expr::int(Scalar::I32, dimension.into()), index, lower, upper];
            l.run(program::bounds_error::ENTRY, args);
        });
    }
}
