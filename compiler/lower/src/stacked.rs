//! Structures that C passes on the stack of x86-64: large ones, and small ones for which too few registers are left.
//!
//! The IR has only scalar parameters, which go on the stack once the registers are used up. So the words of such a
//! structure come last, after padding that fills the registers.

use crate::signature::{Passing, Signature};
use farro_ir::Scalar;
use farro_sema::typed::{Procedure, Program, Type};

/// How many there are for integers, and for reals.
const REGISTERS: [usize; 2] = [6, 8];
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

/// The order of the hidden result and the dummies of `procedure`, unless it is the natural one.
pub fn order(program: &Program, procedure: &Procedure, signature: &Signature) -> Option<Vec<Slot>> {
    let hidden = signature.has_hidden_result().then_some(&[Scalar::PTR][..]);
    let dummies = signature.dummies.iter().map(|dummy| match &dummy.passing {
        Passing::Value(scalars) => &scalars[..],
        _ => &[Scalar::PTR],
    });
    let (mut left, mut in_registers, mut stacked, mut is_natural) = (REGISTERS, Vec::new(), Vec::new(), true);
    for scalars in hidden.into_iter().chain(dummies) {
        let reals = scalars.iter().filter(|scalar| scalar.is_float()).count();
        let fits = scalars.len() <= 2 && scalars.len() - reals <= left[0] && reals <= left[1];
        let first = in_registers.len() + stacked.len();
        if fits {
            left = [left[0] - (scalars.len() - reals), left[1] - reals];
        }
        is_natural &= fits || scalars.len() == 1;
        if fits { &mut in_registers } else { &mut stacked }.extend((first..first + scalars.len()).map(Slot::Own));
    }
    let padding = left
        .into_iter()
        .zip([Scalar::I64, Scalar::F64])
        .flat_map(|(count, ty)| (0..count).map(move |_| Slot::Padding(ty)));
    let applies = procedure.is_bind_c && !program.is_for_aarch64 && !is_natural;
    applies.then(|| in_registers.into_iter().chain(padding).chain(stacked).collect())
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
