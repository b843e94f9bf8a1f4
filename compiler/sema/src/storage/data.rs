//! Initializers and DATA statements: reduces them to images of static storage.

use super::element_count;
use crate::checker::{Checked, Checker, check_all};
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast;
use std::collections::VecDeque;

/// The values of a DATA statement that are still to be used, each with its repeat count.
type Values = VecDeque<(u64, Expr)>;

impl Checker<'_> {
    /// The value of `= value` or `=> target` for a variable or component. It is scalar if written so.
    pub fn initial_value(&mut self, initializer: &ast::Initializer, decl: &Declaration) -> Checked<Constant> {
        match initializer {
            ast::Initializer::Value(value) if decl.is_indirect() => {
                self.fail(value.span, "a pointer is initialized with `=>`, and an allocatable not at all")
            }
            ast::Initializer::Value(value) => {
                let value = self.constant_operand(value)?;
                let dims = if value.rank() == 0 { Dimensions::Scalar } else { decl.dims.clone() };
                self.constant_for(value, &Declaration { dims, ..decl.clone() })
            }
            ast::Initializer::Pointer(target) if !decl.is_pointer => {
                self.fail(target.span, "only a pointer takes `=>`")
            }
            ast::Initializer::Pointer(target) => {
                // A procedure's own declarations may need the type that is being defined.
                let target = self.in_constant_context(|this| this.reference(target))?;
                if decl.length == Some(Length::Deferred)
                    && target.root_variable().is_some_and(|id| {
                        self.program[id].decl.constant_length() != target.length
                            || !self.program[id].decl.ty.is_character()
                    })
                {
                    return self.unsupported(
                        target.span,
                        "a substring or component as the initial target of a pointer of deferred length",
                    );
                }
                if target.rank() > 0
                    && target.kind != ExprKind::Null
                    && (decl.ty.is_polymorphic() || decl.length == Some(Length::Deferred))
                {
                    return self.unsupported(
                        target.span,
                        "an array as the initial target of a polymorphic pointer or one of deferred length",
                    );
                } else if target.root_variable().is_some() && target.rank() != decl.rank() {
                    return self.expected(format!("a target of rank {}", decl.rank()), &target);
                }
                self.initial_target(&target)
            }
            ast::Initializer::Data(values) => {
                let element = Declaration { dims: Dimensions::Scalar, ..decl.clone() };
                let mut elements = Vec::new();
                for (count, value) in self.data_values(values)? {
                    elements.extend(std::iter::repeat_n(self.data_constant(value, &element)?, count as usize));
                }
                if elements.len() as u64 != element_count(decl) {
                    return self.fail(values[0].value.span, "the number of values differs from the component's size");
                }
                Ok(if decl.rank() == 0 { elements.remove(0) } else { Constant::Array(elements.into()) })
            }
        }
    }

    fn initial_target(&self, target: &Expr) -> Checked<Constant> {
        match target.kind {
            ExprKind::Null => Ok(Constant::Null),
            ExprKind::Procedure(id) => Ok(Constant::Address(Address::Procedure(id))),
            _ if target.rank() > 0 => self.initial_descriptor(target),
            _ => self.static_address(target).ok_or_else(|| {
                self.error(target.span, "an initial target must be NULL(), a procedure or a saved TARGET")
            }),
        }
    }

    /// The address of the target's first element, and then the other words of a descriptor of it.
    fn initial_descriptor(&self, target: &Expr) -> Checked<Constant> {
        let described = || {
            let (whole, subscripts) = match &target.kind {
                ExprKind::Index(whole, subscripts) => (&**whole, Some(subscripts)),
                _ => (target, None),
            };
            let decl =
                self.program.declaration_of(whole).filter(|_| whole.base().is_none_or(|base| base.rank() == 0))?;
            let (mut dimensions, mut units, mut skipped) = (Vec::new(), 1, 0);
            for (dim, (lower, extent)) in
                decl.constant_lower_bounds()?.into_iter().zip(decl.constant_extents()?).enumerate()
            {
                match subscripts.map(|subscripts| &subscripts[dim]) {
                    None => dimensions.push([units, lower, lower + extent - 1]),
                    Some(Subscript::Element(index)) => skipped += units * (index.as_int()? - lower),
                    Some(range) => {
                        let (first, last, step) = crate::fold::constant_range(decl, dim, range)?;
                        skipped += units * (first - lower);
                        dimensions.push([units * step, 1, crate::fold::trip_count(first, last, step)?]);
                    }
                }
                units *= extent;
            }
            let bytes = self.program.element_size(decl)? as i64;
            let first = Expr { shape: Vec::new(), ..whole.clone() };
            let Constant::Address(Address::Variable(id, start)) = self.static_address(&first)? else { return None };
            let offset = -dimensions.iter().map(|[stride, lower, _]| stride * lower).sum::<i64>();
            // The rank follows a version of 4 bytes, and the type follows the rank.
            let header = [offset, bytes, (dimensions.len() as i64) << 32 | target.ty.descriptor_code() << 40, bytes];
            let words = header.into_iter().chain(dimensions.concat()).map(|word| Constant::Integer(word.into()));
            let address = Constant::Address(Address::Variable(id, start.checked_add_signed(skipped * bytes)?));
            Some(Constant::Structure([address].into_iter().chain(words).collect()))
        };
        described().ok_or_else(|| {
            self.error(target.span, "an initial target must be all or a constant section of a saved TARGET array")
        })
    }

    /// The address of a scalar that is all or part of a variable with static storage.
    pub fn static_address(&self, target: &Expr) -> Option<Constant> {
        let id =
            target.root_variable().filter(|&id| self.has_static_storage(id) && !self.program[id].decl.is_indirect())?;
        (target.rank() == 0).then_some(Constant::Address(Address::Variable(id, self.first_offset(target)?)))
    }

    pub fn initialize(&mut self, id: VarId, value: &Constant) -> Checked<()> {
        self.make_static(id, None)?;
        let mut written = Image::default();
        let decl = &self.program[id].decl;
        self.program.write_object(&mut written, 0, value, decl);
        if let (Some(Length::Deferred), Constant::Address(Address::Variable(target, _))) = (&decl.length, value) {
            let length = self.program[*target].decl.constant_length().unwrap_or(0);
            written.write(self.program.storage_size(decl).unwrap_or(0), &length.to_le_bytes());
        }
        if let Storage::Static { image, .. } = &mut self.program[id].storage {
            *image = Some(written);
        }
        Ok(())
    }

    /// `INTEGER x(2) /1, 2/`
    pub fn initialize_from_list(&mut self, id: VarId, values: &[ast::DataValue]) -> Checked<()> {
        let mut values = self.data_values(values)?;
        self.fill(&self.program.variable_expr(id, self.program[id].span), &mut values)?;
        self.warn_of_unused(&values);
        Ok(())
    }

    pub fn data_set(&mut self, objects: &[ast::Expr], values: &[ast::DataValue]) -> Checked<()> {
        let mut values = self.data_values(values)?;
        for object in check_all(objects, |object| self.data_object(object))? {
            self.fill_item(&object, &mut values)?;
        }
        self.warn_of_unused(&values);
        Ok(())
    }

    fn warn_of_unused(&self, values: &Values) {
        if let Some((_, unused)) = values.front() {
            self.warn(unused.span, "there are more values than variables to initialize");
        }
    }

    fn data_values(&mut self, values: &[ast::DataValue]) -> Checked<Values> {
        let values = check_all(values, |item| {
            let count = item.repeat.as_ref().map_or(Ok(1), |count| self.constant_int(count))?;
            let value = self.in_constant_context(|this| this.reference(&item.value).map(|value| this.settle(value)))?;
            Ok((count.max(0) as u64, value))
        })?;
        Ok(values.into_iter().filter(|(count, _)| *count > 0).collect())
    }

    fn data_object(&mut self, object: &ast::Expr) -> Checked<ArrayItem> {
        if let ast::ExprKind::ImpliedDo(implied) = &object.kind {
            return self.implied_do(implied, Self::data_object);
        }
        // DATA declares a variable of its own even where the host has one of that name.
        if let ast::ExprKind::Name(name) = &object.kind
            && self.declaring_scope(&name.text).is_some_and(|scope| scope != self.scope)
        {
            let decl = self.implicit_declaration(&name.text, name.span)?;
            let id = self.add_variable(&name.text, name.span, decl, Storage::Local);
            self.current_mut().variables.push(id);
            self.define(&name.text, Symbol::Variable(id));
        }
        self.reference(object).map(ArrayItem::Value)
    }

    fn fill_item(&mut self, item: &ArrayItem, values: &mut Values) -> Checked<()> {
        let (control, items) = match item {
            ArrayItem::Value(object) => return self.fill(object, values),
            ArrayItem::Loop(control, items) => (control, items),
        };
        let Some(indices) = crate::fold::iterations(control) else {
            return self.fail(control.end.span, "the bounds of an implied DO in DATA must be constant");
        };
        for index in indices {
            for item in items {
                self.fill_item(&self.item_at(item, control, index), values)?;
            }
        }
        Ok(())
    }

    /// Gives each element of `object` the next value.
    fn fill(&mut self, object: &Expr, values: &mut Values) -> Checked<()> {
        let not_static = |this: &Self, span: Span| {
            this.error(span, "DATA needs a variable with constant subscripts that are within its bounds")
        };
        let id = object.root_variable().ok_or_else(|| not_static(self, object.span))?;
        self.make_static(id, None)?;
        let decl = &self.program[id].decl;
        if let (ExprKind::Substring { .. }, Type::Character(_), Storage::Static { image: None, .. }) =
            (&object.kind, decl.ty, &self.program[id].storage)
        {
            // The rest of a string that gets a value in part is blank.
            let blanks = crate::fold::encode(&vec![b' '.into(); decl.constant_length().unwrap_or(0) as usize], decl.ty);
            self.initialize(id, &blanks)?;
        }
        let is_pointer = self.program.declaration_of(object).is_some_and(|decl| decl.is_pointer);
        let element =
            Declaration { length: object.length.map(Length::Constant), is_pointer, ..Declaration::scalar(object.ty) };
        let runs: Vec<(u64, u64)> = match object.kind {
            ExprKind::Variable(_) if !is_pointer => vec![(0, element_count(&self.program[id].decl))],
            _ => self
                .element_offsets(object)
                .ok_or_else(|| not_static(self, object.span))?
                .into_iter()
                .map(|at| (at, 1))
                .collect(),
        };
        let size = self.program.storage_size(&element).unwrap_or(0);
        for (mut offset, mut count) in runs {
            while count > 0 {
                let Some((available, value)) = values.front_mut() else {
                    self.warn(object.span, "there are more variables to initialize than values");
                    return Ok(());
                };
                let taken = count.min(*available);
                let constant = self.data_constant(value.clone(), &element)?;
                *available -= taken;
                if *available == 0 {
                    values.pop_front();
                }
                let mut written = Image::default();
                self.program.write_object(&mut written, 0, &constant, &element);
                if let Storage::Static { image, .. } = &mut self.program[id].storage {
                    image.get_or_insert_default().repeat(&written, size, offset, taken);
                }
                (offset, count) = (offset + taken * size, count - taken);
            }
        }
        Ok(())
    }

    fn data_constant(&mut self, mut value: Expr, element: &Declaration) -> Checked<Constant> {
        if element.is_pointer {
            return self.initial_target(&value);
        }
        // Old code keeps text in numbers.
        if value.ty.is_character() && !element.ty.is_character() && value.rank() == 0 {
            value.ty = Type::Typeless;
        }
        self.constant_for(value, element)
    }
}
