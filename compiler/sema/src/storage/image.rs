//! Turns constants into the bytes that they occupy in memory.

use crate::typed::{Constant, Declaration, Image, Program, Run, Type};

/// Elements in a variable or component of constant shape.
pub(crate) fn element_count(decl: &Declaration) -> u64 {
    decl.shape().iter().map(|extent| extent.unwrap_or(0) as u64).product()
}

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
                    image.write_length(component.length_offset.map(|at| offset + at), value);
                }
            }
            Constant::Array(elements) => {
                return elements
                    .iter()
                    .fold(0, |at, element| at + self.write_constant(image, offset + at, element, ty));
            }
            Constant::Null => {}
            Constant::Address(address) => image.addresses.push((offset, *address)),
            Constant::Pointer(pointer) => image.append(pointer.image.clone(), offset),
        }
        size
    }

    /// The default initialization of a variable or component of derived type.
    pub(crate) fn default_image(&self, decl: &Declaration) -> Option<Image> {
        let (Type::Derived(id), false) = (decl.ty, decl.is_indirect()) else { return None };
        let element = self[id].default_image.as_ref()?;
        let mut image = Image::default();
        if !element.is_zero() {
            image.repeat(element, self[id].size, 0, element_count(decl));
        }
        Some(image)
    }

    /// Adds the value of a variable or component, which may be a pointer. A scalar fills an array.
    pub(crate) fn write_object(&self, image: &mut Image, offset: u64, value: &Constant, decl: &Declaration) {
        if decl.rank() > 0 && !decl.is_indirect() && !matches!(value, Constant::Array(_) | Constant::Null) {
            let (element, size) = self.image_of(value, decl.ty);
            return image.repeat(&element, size, offset, element_count(decl));
        }
        self.write_constant(image, offset, value, decl.ty);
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

    /// Adds the length of an initial target, if the pointer has a place for it.
    pub(crate) fn write_length(&mut self, offset: Option<u64>, value: &Constant) {
        if let (Some(offset), Constant::Pointer(pointer)) = (offset, value) {
            self.write(offset, &pointer.target.length.unwrap_or(0).to_le_bytes());
        }
    }

    /// Adds all of `other`, moved up by `offset`.
    pub fn append(&mut self, other: Image, offset: u64) {
        self.runs.extend(other.runs.into_iter().map(|run| Run { offset: run.offset + offset, ..run }));
        self.addresses.extend(other.addresses.into_iter().map(|(at, address)| (at + offset, address)));
    }

    /// Adds `count` copies of `element`, which has `size` bytes, from `offset` on.
    pub fn repeat(&mut self, element: &Image, size: u64, offset: u64, count: u64) {
        match count {
            0 => {}
            1 => element.runs.iter().for_each(|run| match run.repeat {
                1 => self.write(offset + run.offset, &run.bytes),
                _ => self.runs.push(Run { offset: offset + run.offset, ..run.clone() }),
            }),
            _ => self.runs.push(Run { offset, bytes: element.to_bytes(size), repeat: count }),
        }
        for &(at, address) in &element.addresses {
            self.addresses.extend((0..count).map(|index| (offset + index * size + at, address)));
        }
    }
}
