//! Reads constants back from memory, for TRANSFER and typeless constants.

use super::{kind_of, wrap};
use crate::checker::Checker;
use crate::storage::element_count;
use crate::typed::{Component, Constant, Expr, Type};
use farro_source::Span;

fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

impl Checker<'_> {
    /// The scalar at the start of `bytes`. `length` matters only for a string.
    pub fn decode(&self, bytes: &[u8], ty: Type, length: i64) -> Option<Constant> {
        let width = usize::from(kind_of(ty));
        let word = |index: usize| bytes.get(index * width..(index + 1) * width).map(little_endian);
        Some(match ty {
            Type::Integer(_) => Constant::Integer(wrap(word(0)? as i128, ty)),
            Type::Real(_) => Constant::Real(word(0)?),
            Type::Complex(_) => Constant::Complex(word(0)?, word(1)?),
            // Any other bits must survive in a logical, which then holds them as an integer does.
            Type::Logical(_) if word(0)? > 1 => Constant::Integer(wrap(word(0)? as i128, ty)),
            Type::Logical(_) => Constant::Logical(word(0)? != 0),
            Type::Character(_) => Constant::Character(bytes.get(..length as usize * width)?.into()),
            Type::Derived(id) => {
                let components = self.program[id].components.iter();
                Constant::Structure(components.map(|it| self.decode_component(bytes, it)).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// Zero, false or the empty string.
    pub fn zero(&self, ty: Type, span: Span) -> Option<Expr> {
        Some(super::constant(self.decode(&[0; 32], ty, 0)?, ty, Vec::new(), span))
    }

    fn decode_component(&self, structure: &[u8], component: &Component) -> Option<Constant> {
        let decl = Some(&component.decl).filter(|decl| !decl.is_indirect())?;
        let count = (decl.rank() > 0).then(|| element_count(decl) as usize);
        self.decode_all(structure.get(component.offset as usize..)?, decl.ty, decl.constant_length(), count)
    }

    /// `count` elements, or a scalar.
    fn decode_all(&self, bytes: &[u8], ty: Type, length: Option<i64>, count: Option<usize>) -> Option<Constant> {
        let length = length.unwrap_or(1);
        let size = self.program.size_of(ty) as usize * length as usize;
        let element = |index: usize| self.decode(bytes.get(index * size..)?, ty, length);
        count.map_or_else(|| element(0), |count| (0..count).map(element).collect::<Option<_>>().map(Constant::Array))
    }

    pub(super) fn transfer(&self, source: &Expr, result: &Expr) -> Option<Constant> {
        let (image, size) = self.program.image_of(source.as_constant()?, source.ty);
        let count = result.constant_extents()?.first().copied();
        let needed = count.unwrap_or(1).checked_mul(self.element_bytes(result)?)?;
        self.may_fold(needed)?;
        let bytes = image.to_bytes(size.max(needed as u64));

        self.decode_all(&bytes, result.ty, result.length, count.map(|count| count as usize))
            .filter(|_| image.addresses.is_empty())
    }
}
