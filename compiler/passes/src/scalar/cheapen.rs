//! Chooses quicker forms of scalar integer operations, once no pass needs to recognise the plain ones.

use super::editor::expand;
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::Function;
use farro_ir::{Op, Scalar, Type};

pub const PASS: Pass<Function> = Pass { name: "cheapen", needs: &[], invalidates: CFG_AND_LOOPS, after: &[], run };

fn run(function: &mut Function, _: &LowFacts, _: &mut Context) -> bool {
    let wanted =
        |op, ty: Type| matches!(op, Op::Mul | Op::Convert) && [Scalar::I32.into(), Scalar::I64.into()].contains(&ty);
    expand(function, wanted, |editor, op, args| {
        let (x, from) = (args[0], editor.ty(args[0]).scalar);
        if op == Op::Convert {
            // Writing half a register clears the other half.
            let is_natural = from == Scalar::I32 && editor.range(x).low >= 0;
            return is_natural.then(|| editor.cast(Op::ZeroExtend, x, Scalar::I64));
        }
        let factor = editor.as_int(args[1]).filter(|&factor| factor > 2)?;
        let (op, power) = [(Op::Add, factor - 1), (Op::Sub, factor.checked_add(1)?)]
            .into_iter()
            .find(|(_, power)| power.count_ones() == 1)?;
        let shifted = editor.binary_int(Op::Shl, x, power.ilog2().into());
        Some(editor.binary(op, shifted, x))
    })
}
