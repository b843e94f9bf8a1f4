//! The initial targets of pointers.

use crate::checker::{Checked, Checker};
use crate::typed::*;

impl Checker<'_> {
    /// The value of a pointer, declared by `pointer`, that starts with this target.
    pub fn initial_target(&self, target: &Expr, pointer: &Declaration) -> Checked<Constant> {
        match target.kind {
            ExprKind::Null => Ok(Constant::Null),
            ExprKind::Procedure(id) => Ok(Constant::Address(Address::Procedure(id))),
            _ if target.root_variable().is_some() && target.rank() != pointer.rank() => {
                self.expected(format!("a target of rank {}", pointer.rank()), target)
            }
            _ => self.static_target(target, pointer).ok_or_else(|| {
                let message =
                    "an initial target must be NULL(), a procedure, or all or a constant part of a saved TARGET";
                self.error(target.span, message)
            }),
        }
    }

    /// `None` unless `target` is a constant part of a variable with static storage.
    pub fn static_target(&self, target: &Expr, pointer: &Declaration) -> Option<Constant> {
        let id =
            target.root_variable().filter(|&id| self.has_static_storage(id) && !self.program[id].decl.is_indirect())?;
        let length = if target.ty.is_character() { target.length? } else { 1 };
        let (start, words) = match target.rank() {
            0 => (self.first_offset(target)?, Vec::new()),
            _ => self.described(target, self.program.size_of(target.ty) as i64 * length)?,
        };
        let mut image = Image { runs: Vec::new(), addresses: vec![(0, Address::Variable(id, start))] };
        image.write(8, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())));
        let table = 8 + 8 * words.len() as u64;
        if pointer.ty.is_polymorphic() {
            image.addresses.push((table, Address::Table(target.ty)));
        }
        if pointer.ty == Type::ClassAny {
            image.write(table + 8, &length.to_le_bytes());
        }
        Some(Constant::Pointer(Pointer { target: target.clone(), image }.into()))
    }

    /// The offset of the first element of an array, each of `bytes`, and the words that follow that in a descriptor.
    fn described(&self, target: &Expr, bytes: i64) -> Option<(u64, Vec<i64>)> {
        // In `a(2:5)%x` the axes are those of `a(2:5)`.
        let is_ranked = |part: &&Expr| match &part.kind {
            ExprKind::Index(_, subscripts) => subscripts.iter().any(|it| !matches!(it, Subscript::Element(_))),
            _ => part.base().is_none_or(|base| base.rank() == 0),
        };
        let ranked = std::iter::successors(Some(target), |part| part.base()).find(is_ranked)?;
        let (whole, subscripts) = match &ranked.kind {
            ExprKind::Index(whole, subscripts) => (&**whole, Some(subscripts)),
            _ => (ranked, None),
        };
        let (decl, is_whole) = (self.program.declaration_of(whole)?, std::ptr::eq(whole, target));
        let (mut dimensions, mut units, mut skipped) = (Vec::new(), 1, 0);
        for (dim, (lower, extent)) in
            decl.constant_lower_bounds()?.into_iter().zip(decl.constant_extents()?).enumerate()
        {
            match subscripts.map(|subscripts| &subscripts[dim]) {
                None if is_whole => dimensions.push([units, lower, lower + extent - 1]),
                None => dimensions.push([units, 1, extent]),
                Some(Subscript::Element(index)) => skipped += units * (index.as_int()? - lower),
                Some(range) => {
                    let (first, last, step) = crate::fold::constant_range(decl, dim, range)?;
                    skipped += units * (first - lower);
                    dimensions.push([units * step, 1, crate::fold::trip_count(first, last, step)?]);
                }
            }
            units *= extent;
        }
        let span = self.program.element_size(decl)? as i64;
        let start = match std::ptr::eq(ranked, target) {
            true => self.first_offset(whole)?.checked_add_signed(skipped * span)?,
            false => self.first_offset(target)?,
        };
        let offset = -dimensions.iter().map(|[stride, lower, _]| stride * lower).sum::<i64>();
        // The rank follows a version of 4 bytes, and the type follows the rank.
        let header = [offset, bytes, (dimensions.len() as i64) << 32 | target.ty.descriptor_code() << 40, span];
        Some((start, [&header, dimensions.as_flattened()].concat()))
    }
}
