//! Turns a procedure's description of its variables into DWARF entries.

use super::debug::{Describer, string};
use crate::code::FrameSlot;
use farro_ir::debug::{Axis, Contents, DataType, Encoding, Quantity, Scope};
use gimli::write::{Address, AttributeValue, DebuggingInformationEntry, Expression, UnitEntryId};

/// Writes the entries of one procedure.
struct Entries<'a> {
    describer: &'a mut Describer,
    record: FrameSlot,
    /// By `TypeIndex`.
    types: Vec<UnitEntryId>,
}

impl Describer {
    pub(super) fn variables(&mut self, procedure: UnitEntryId, scope: &Scope, record: FrameSlot) {
        let unit = &mut self.dwarf.unit;
        if scope.is_main {
            unit.get_mut(procedure).set(gimli::DW_AT_main_subprogram, AttributeValue::FlagPresent);
        }
        let types = scope.types.iter().map(|ty| unit.add(procedure, tag(ty))).collect();
        let mut entries = Entries { describer: self, record, types };
        for (index, ty) in scope.types.iter().enumerate() {
            entries.data_type(entries.types[index], ty);
        }
        for variable in &scope.variables {
            let tag = if variable.is_parameter { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_variable };
            let location = AttributeValue::Exprloc(entries.expression(&variable.address));
            entries.named(procedure, tag, &variable.name, variable.ty).set(gimli::DW_AT_location, location);
        }
    }
}

fn tag(ty: &DataType) -> gimli::DwTag {
    match ty {
        DataType::Number { .. } => gimli::DW_TAG_base_type,
        DataType::Text { .. } => gimli::DW_TAG_string_type,
        DataType::Array { .. } => gimli::DW_TAG_array_type,
        DataType::Structure { .. } => gimli::DW_TAG_structure_type,
        DataType::Pointer(_) => gimli::DW_TAG_pointer_type,
    }
}

fn encoding(encoding: Encoding) -> gimli::DwAte {
    match encoding {
        Encoding::Integer => gimli::DW_ATE_signed,
        Encoding::Float => gimli::DW_ATE_float,
        Encoding::Complex => gimli::DW_ATE_complex_float,
        Encoding::Boolean => gimli::DW_ATE_boolean,
    }
}

impl Entries<'_> {
    fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: AttributeValue) {
        self.describer.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn named(
        &mut self,
        parent: UnitEntryId,
        tag: gimli::DwTag,
        name: &str,
        ty: usize,
    ) -> &mut DebuggingInformationEntry {
        let id = self.describer.dwarf.unit.add(parent, tag);
        self.set(id, gimli::DW_AT_name, string(name));
        self.set(id, gimli::DW_AT_type, AttributeValue::UnitRef(self.types[ty]));
        self.describer.dwarf.unit.get_mut(id)
    }

    fn data_type(&mut self, id: UnitEntryId, ty: &DataType) {
        match ty {
            DataType::Number { name, encoding: kind, bytes } => {
                self.set(id, gimli::DW_AT_name, string(name.as_str()));
                self.set(id, gimli::DW_AT_encoding, AttributeValue::Encoding(encoding(*kind)));
                self.set(id, gimli::DW_AT_byte_size, AttributeValue::Udata(*bytes));
            }
            DataType::Text { length, contents } => {
                let mut bytes = self.value(length);
                if let Quantity::Load(address) = length {
                    let address = AttributeValue::Exprloc(self.expression(address));
                    self.set(id, gimli::DW_AT_string_length, address);
                    // Beside that attribute, this one is the size of the length.
                    bytes = AttributeValue::Udata(8);
                }
                self.set(id, gimli::DW_AT_byte_size, bytes);
                self.contents(id, *contents);
            }
            DataType::Array { element, axes, contents } => {
                self.set(id, gimli::DW_AT_type, AttributeValue::UnitRef(self.types[*element]));
                self.set(id, gimli::DW_AT_ordering, AttributeValue::Ordering(gimli::DW_ORD_col_major));
                self.contents(id, *contents);
                axes.iter().for_each(|axis| self.axis(id, axis));
            }
            DataType::Structure { name, bytes, fields } => {
                self.set(id, gimli::DW_AT_name, string(name.as_str()));
                self.set(id, gimli::DW_AT_byte_size, AttributeValue::Udata(*bytes));
                for (name, offset, ty) in fields {
                    let member = self.named(id, gimli::DW_TAG_member, name, *ty);
                    member.set(gimli::DW_AT_data_member_location, AttributeValue::Udata(*offset));
                }
            }
            DataType::Pointer(target) => {
                self.set(id, gimli::DW_AT_type, AttributeValue::UnitRef(self.types[*target]));
                self.set(id, gimli::DW_AT_byte_size, AttributeValue::Udata(8));
            }
        }
    }

    fn axis(&mut self, array: UnitEntryId, axis: &Axis) {
        let id = self.describer.dwarf.unit.add(array, gimli::DW_TAG_subrange_type);
        let index_type = AttributeValue::UnitRef(self.describer.index_type);
        self.set(id, gimli::DW_AT_type, index_type);
        let attributes = [gimli::DW_AT_lower_bound, gimli::DW_AT_upper_bound, gimli::DW_AT_byte_stride];
        for (name, quantity) in
            attributes.into_iter().zip([Some(&axis.lower), axis.upper.as_ref(), axis.stride.as_ref()])
        {
            if let Some(value) = quantity.map(|quantity| self.value(quantity)) {
                self.set(id, name, value);
            }
        }
    }

    fn contents(&mut self, id: UnitEntryId, contents: Contents) {
        let state = match contents {
            Contents::InPlace => return,
            Contents::Allocated => gimli::DW_AT_allocated,
            Contents::Associated => gimli::DW_AT_associated,
        };
        let mut address = self.expression(&Quantity::Own(0).load());
        self.set(id, gimli::DW_AT_data_location, AttributeValue::Exprloc(address.clone()));
        address.op_constu(0);
        address.op(gimli::DW_OP_ne);
        self.set(id, state, AttributeValue::Exprloc(address));
    }

    fn value(&mut self, quantity: &Quantity) -> AttributeValue {
        match *quantity {
            Quantity::Constant(value) => AttributeValue::Sdata(value),
            _ => AttributeValue::Exprloc(self.expression(quantity)),
        }
    }

    fn expression(&mut self, quantity: &Quantity) -> Expression {
        let mut expression = Expression::new();
        self.push(&mut expression, quantity);
        expression
    }

    fn push(&mut self, expression: &mut Expression, quantity: &Quantity) {
        let then = |expression: &mut Expression, operand: i64, op| {
            expression.op_consts(operand);
            expression.op(op);
        };
        match quantity {
            Quantity::Constant(value) => expression.op_consts(*value),
            Quantity::Symbol(symbol, addend) => {
                expression.op_addr(Address::Symbol { symbol: self.describer.data_symbol(symbol), addend: *addend });
            }
            Quantity::Record(offset) => {
                expression.op_breg(self.describer.frame_pointer, self.record.offset);
                then(expression, -(self.record.align as i64), gimli::DW_OP_and);
                then(expression, *offset, gimli::DW_OP_plus);
            }
            Quantity::Own(offset) => {
                expression.op(gimli::DW_OP_push_object_address);
                then(expression, *offset, gimli::DW_OP_plus);
            }
            Quantity::Load(address) => {
                self.push(expression, address);
                expression.op_deref();
            }
            Quantity::Product(factors) => {
                factors.iter().for_each(|factor| self.push(expression, factor));
                expression.op(gimli::DW_OP_mul);
            }
        }
    }
}
