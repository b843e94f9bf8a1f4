//! Initializers and DATA statements: reduces them to images of static storage.

use super::element_count;
use crate::checker::{Checked, Checker, check_all};
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast;

/// The values of a DATA statement that are still to be used. There may be millions, so each is checked in its turn.
struct Values<'v> {
    /// With how many more times it stands.
    current: Option<(u64, Expr)>,
    rest: std::slice::Iter<'v, ast::DataValue>,
}

impl<'v> Values<'v> {
    fn new(values: &'v [ast::DataValue]) -> Self {
        Values { current: None, rest: values.iter() }
    }
}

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
                self.initial_target(&target, decl)
            }
            ast::Initializer::Data(values) => {
                let element = Declaration { dims: Dimensions::Scalar, ..decl.clone() };
                let (mut elements, mut pending) = (Vec::new(), Values::new(values));
                while let Some((count, value)) = self.next_values(&mut pending, u64::MAX)? {
                    elements.extend(std::iter::repeat_n(self.data_constant(value, &element)?, count as usize));
                }
                if elements.len() as u64 != element_count(decl) {
                    return self.fail(values[0].value.span, "the number of values differs from the component's size");
                }
                Ok(if decl.rank() == 0 { elements.remove(0) } else { Constant::Array(elements.into()) })
            }
        }
    }

    pub fn initialize(&mut self, id: VarId, value: &Constant) -> Checked<()> {
        self.make_static(id, None)?;
        let mut written = Image::default();
        let decl = &self.program[id].decl;
        self.program.write_object(&mut written, 0, value, decl);
        written.write_length(self.program.storage_size(decl).filter(|_| decl.length == Some(Length::Deferred)), value);
        if let Storage::Static { image, .. } = &mut self.program[id].storage {
            *image = Some(written);
        }
        Ok(())
    }

    /// `INTEGER x(2) /1, 2/`
    pub fn initialize_from_list(&mut self, id: VarId, values: &[ast::DataValue]) -> Checked<()> {
        let mut values = Values::new(values);
        self.fill(&self.program.variable_expr(id, self.program[id].span), &mut values)?;
        self.warn_of_unused(&mut values)
    }

    pub fn data_set(&mut self, objects: &[ast::Expr], values: &[ast::DataValue]) -> Checked<()> {
        let mut values = Values::new(values);
        for object in check_all(objects, |object| self.data_object(object))? {
            self.fill_item(&object, &mut values)?;
        }
        self.warn_of_unused(&mut values)
    }

    fn warn_of_unused(&mut self, values: &mut Values) -> Checked<()> {
        if let Some((_, unused)) = self.next_values(values, 1)? {
            self.warn(unused.span, "there are more values than variables to initialize");
        }
        Ok(())
    }

    /// Takes the next value as often as it stands, up to `most` times, and says how often that is.
    fn next_values(&mut self, values: &mut Values, most: u64) -> Checked<Option<(u64, Expr)>> {
        loop {
            match values.current.take() {
                Some((count, value)) if count > most => {
                    values.current = Some((count - most, value.clone()));
                    return Ok(Some((most, value)));
                }
                Some((count @ 1.., value)) => return Ok(Some((count, value))),
                _ => {}
            }
            let Some(item) = values.rest.next() else { return Ok(None) };
            let count = item.repeat.as_ref().map_or(Ok(1), |count| self.constant_int(count))?;
            let value = self.in_constant_context(|this| this.reference(&item.value).map(|value| this.settle(value)))?;
            values.current = Some((count.max(0) as u64, value));
        }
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
        let pointer = self.program.declaration_of(object).filter(|decl| decl.is_pointer).cloned();
        let is_pointer = pointer.is_some();
        let element = pointer
            .unwrap_or(Declaration { length: object.length.map(Length::Constant), ..Declaration::scalar(object.ty) });
        // How far after a pointer its deferred length lies.
        let to_length = match &object.kind {
            _ if element.length != Some(Length::Deferred) => None,
            ExprKind::Component(base, index) => base.ty.derived().and_then(|ty| {
                let component = &self.program[ty].components[*index];
                Some(component.length_offset? - component.offset)
            }),
            _ => self.program.storage_size(&element),
        };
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
                let Some((taken, value)) = self.next_values(values, count)? else {
                    self.warn(object.span, "there are more variables to initialize than values");
                    return Ok(());
                };
                let constant = self.data_constant(value, &element)?;
                let mut written = Image::default();
                self.program.write_object(&mut written, 0, &constant, &element);
                written.write_length(to_length, &constant);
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
            return self.initial_target(&value, element);
        }
        // Old code keeps text in numbers.
        if value.ty.is_character() && !element.ty.is_character() && value.rank() == 0 {
            value.ty = Type::Typeless;
        }
        self.constant_for(value, element)
    }
}
