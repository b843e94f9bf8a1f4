//! Structures that C passes on the stack: small ones for which too few registers are left, and on x86-64 large ones.
//!
//! The IR has only scalar parameters, which go on the stack once the registers are used up. So the words of such a
//! structure come last, after padding that fills the registers.

use crate::signature::{Dummy, Passing, Signature, registers};
use farro_ir::Scalar;
use farro_sema::typed::{Procedure, Program, Type};

const MOST_BYTES: u64 = 1024;

pub enum Slot {
    /// The parameter that would otherwise have this position.
    Own(usize),
    Padding(Scalar),
}

/// The words of a structure that never travels in registers.
pub fn words(program: &Program, ty: Type) -> Option<Vec<Scalar>> {
    let size = program.size_of(ty);
    let is_stacked = matches!(ty, Type::Derived(_)) && (17..=MOST_BYTES).contains(&size) && program.align_of(ty) <= 8;
    (is_stacked && !program.is_for_aarch64).then(|| vec![Scalar::I64; size.div_ceil(8) as usize])
}

/// The scalars that each dummy travels as.
fn scalars(dummy: &Dummy) -> &[Scalar] {
    match &dummy.passing {
        Passing::Value(scalars) => scalars,
        _ => &[Scalar::PTR],
    }
}

/// Whether each dummy finds registers, and how many are left over for integers and for reals.
fn allot(program: &Program, signature: &Signature) -> (Vec<bool>, [usize; 2]) {
    // AArch64 has a register of its own for a hidden result.
    let mut free = if program.is_for_aarch64 { [8, 8] } else { [6 - usize::from(signature.has_hidden_result()), 8] };
    let mut unused = free;
    let fits = |dummy: &Dummy| {
        let unpacked = matches!(dummy.passing, Passing::Value(_)).then(|| registers(program, dummy.ty)).flatten();
        let scalars = unpacked.as_deref().unwrap_or(scalars(dummy));
        let reals = scalars.iter().filter(|scalar| scalar.is_float()).count();
        let needed = [scalars.len() - reals, reals];
        let fits = (scalars.len() <= 2 || program.is_for_aarch64) && (0..2).all(|class| needed[class] <= free[class]);
        for class in (0..2).filter(|&class| needed[class] > 0) {
            match fits {
                true => (free[class], unused[class]) = (free[class] - needed[class], unused[class] - needed[class]),
                // There, later arguments do not go back to the registers that it left.
                false if program.is_for_aarch64 => free[class] = 0,
                false => {}
            }
        }
        fits
    };
    (signature.dummies.iter().map(fits).collect(), unused)
}

/// On the stack, the reals of a structure lie side by side and not a word apart.
pub fn pack_reals(program: &Program, signature: &mut Signature) {
    let (fits, _) = allot(program, signature);
    for (dummy, _) in signature.dummies.iter_mut().zip(fits).filter(|(_, fits)| !fits) {
        if let count @ 2.. = scalars(dummy).len()
            && program.is_for_aarch64
            && scalars(dummy)[0] == Scalar::F32
        {
            dummy.passing = Passing::Value(vec![Scalar::I64; count.div_ceil(2)]);
        }
    }
}

/// The order of the hidden result and the dummies of `procedure`, unless it is the natural one.
pub fn order(program: &Program, procedure: &Procedure, signature: &Signature) -> Option<Vec<Slot>> {
    let ((fits, unused), mut first) = (allot(program, signature), usize::from(signature.has_hidden_result()));
    let (mut in_registers, mut stacked, mut is_natural) = (Vec::from_iter((0..first).map(Slot::Own)), Vec::new(), true);
    for (dummy, fits) in signature.dummies.iter().zip(fits) {
        let count = scalars(dummy).len();
        is_natural &= fits || count == 1 && !program.is_for_aarch64;
        if fits { &mut in_registers } else { &mut stacked }.extend((first..first + count).map(Slot::Own));
        first += count;
    }
    let padding = unused
        .into_iter()
        .zip([Scalar::I64, Scalar::F64])
        .flat_map(|(count, ty)| (0..count).map(move |_| Slot::Padding(ty)));
    (procedure.is_bind_c && !is_natural).then(|| in_registers.into_iter().chain(padding).chain(stacked).collect())
}

/// `items` in `order`. Those that it does not mention stay last.
pub fn arranged<T: Clone>(items: &[T], order: &[Slot], mut padding: impl FnMut(Scalar) -> T) -> Vec<T> {
    let mentioned = order.iter().filter(|slot| matches!(slot, Slot::Own(_))).count();
    let placed = order.iter().map(|slot| match *slot {
        Slot::Own(position) => items[position].clone(),
        Slot::Padding(ty) => padding(ty),
    });
    placed.chain(items[mentioned..].iter().cloned()).collect()
}
