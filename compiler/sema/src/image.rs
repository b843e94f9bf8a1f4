//! Turns constants into the bytes that they occupy in memory.

use crate::typed::{Address, Constant, Declaration, Image, Program, Run, Type};

impl Program {
    /// The memory that holds `value`, a scalar or array of type `ty`, and its size in bytes.
    pub fn image_of(&self, value: &Constant, ty: Type) -> (Image, u64) {
        let mut image = Image::default();
        let size = self.write_constant(&mut image, 0, value, ty);
        (image, size)
    }

    /// Adds `value` to `image` and returns its size.
    pub(crate) fn write_constant(&self, image: &mut Image, offset: u64, value: &Constant, ty: Type) -> u64 {
        let size = self.size_of(ty);
        let width = size as usize;
        match value {
            Constant::Integer(value) => image.write(offset, &value.to_le_bytes()[..width]),
            Constant::Real(bits) => image.write(offset, &bits.to_le_bytes()[..width]),
            Constant::Logical(value) => image.write(offset, &u128::from(*value).to_le_bytes()[..width]),
            Constant::Complex(re, im) => {
                image.write(offset, &re.to_le_bytes()[..width / 2]);
                image.write(offset + size / 2, &im.to_le_bytes()[..width / 2]);
            }
            Constant::Character(bytes) => {
                image.write(offset, bytes);
                return bytes.len() as u64;
            }
            Constant::Structure(values) => {
                let components = ty.derived().map_or(&[][..], |id| &self[id].components);
                for (component, value) in components.iter().zip(values.iter()) {
                    self.write_object(image, offset + component.offset, value, &component.decl);
                }
            }
            Constant::Array(elements) => {
                return elements.iter().fold(0, |at, element| at + self.write_constant(image, offset + at, element, ty));
            }
            Constant::Null => {}
            Constant::Address(address) => image.addresses.push((offset, *address)),
        }
        size
    }

    /// Adds the value of a variable or component, which may be a pointer.
    pub(crate) fn write_object(&self, image: &mut Image, offset: u64, value: &Constant, decl: &Declaration) {
        self.write_constant(image, offset, value, decl.ty);
        if let (Constant::Address(Address::Variable(target, _)), true) = (value, decl.ty.is_polymorphic()) {
            image.addresses.push((offset + 8, Address::Table(self[*target].decl.ty)));
        }
    }
}

impl Image {
    pub(crate) fn write(&mut self, offset: u64, bytes: &[u8]) {
        match self.runs.last_mut() {
            Some(last) if last.repeat == 1 && last.offset + last.bytes.len() as u64 == offset => {
                last.bytes.extend_from_slice(bytes);
            }
            _ => self.runs.push(Run { offset, bytes: bytes.to_vec(), repeat: 1 }),
        }
    }
}
