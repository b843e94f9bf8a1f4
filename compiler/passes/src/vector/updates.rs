//! Updates such as `tally(bin) = tally(bin) + weight`, whose lanes may share an element.
//!
//! The addresses and the operands are computed on lanes, and the updates are then applied one lane after another. An
//! inactive lane updates a spare element of its own, so there is no branch.

use super::values::Wide;
use super::widen::Widener;
use crate::flatten::address_arithmetic;
use farro_analysis::shapes::{Role, Shape};
use farro_ir::high::{Expr, Ref, Var};
use farro_ir::low::{Access, InstKind, Value};
use farro_ir::{ObjectId, Op, Scalar};
use rustc_hash::FxHashMap;

/// Vectors that were stored so that their lanes can be loaded one by one.
pub(super) struct Spilled {
    object: ObjectId,
    start: Value,
    ty: Scalar,
}

impl Widener<'_> {
    pub(super) fn update_lane_by_lane(&mut self, place: &Ref, value: &Expr) {
        let (ty, old) = (value.ty(), place.clone().load(value.ty()));
        let (mut formula, mut operands) = (value.clone(), Vec::new());
        name_operands(&mut formula, &old, &mut operands);
        let operands: Vec<(Var, Spilled)> = operands
            .into_iter()
            .map(|(name, operand)| {
                let operand = self.expr(&operand, Role::Value);
                (name, self.spill(&operand, name.ty))
            })
            .collect();
        let mut address = self.expr(&address_arithmetic(place), Role::Address);
        if let Some(mask) = self.mask.clone() {
            let zero = Wide::uniform(self.out.int(0));
            let spare = self.spill(&zero, Scalar::I64).start;
            let spare = Wide { shape: Shape::Linear { step: Some(8), wraps: false }, ..Wide::uniform(spare) };
            address = self.op(Op::Select, Scalar::PTR, &[Wide::varying(mask), address, spare], Role::Value);
        }
        let (addresses, element) = (self.spill(&address, Scalar::PTR), Access::plain(place.object));
        for lane in 0..self.parts as i64 * i64::from(self.lanes) {
            let at = self.lane_of(&addresses, lane);
            let mut bound: FxHashMap<Var, Value> =
                operands.iter().map(|(name, it)| (*name, self.lane_of(it, lane))).collect();
            bound.insert(Var { index: 0, ty }, self.out.code.push(InstKind::Load(element), &[at], &[ty.into()])[0]);
            let new = self.evaluate(&formula, &bound, 1);
            self.out.code.push(InstKind::Store(element), &[at, new], &[]);
        }
    }

    pub(super) fn spill(&mut self, value: &Wide, ty: Scalar) -> Spilled {
        let part_bytes = i64::from(self.lanes) * ty.bytes();
        let object = self.out.new_local(Some(self.parts as u64 * part_bytes as u64));
        // The spare elements are reached through addresses that name the array.
        self.out.code.function.objects[object].volatile = true;
        let start = self.out.expr(&Expr::Base(object));
        for (part, vector) in (0..).zip(self.vectors(value)) {
            let access = Access { offset: (part * part_bytes) as i32, ..Access::plain(object) };
            self.out.code.push(InstKind::Store(access), &[start, vector], &[]);
        }
        Spilled { object, start, ty }
    }

    /// `lane` is an `I32`.
    pub(super) fn any_lane_of(&mut self, spilled: &Spilled, lane: Value) -> Value {
        let (lane, size) = (self.out.code.op(Op::Convert, Scalar::I64, &[lane]), self.out.int(spilled.ty.bytes()));
        let offset = self.out.binary(Op::Mul, lane, size);
        let start = self.out.binary(Op::Add, spilled.start, offset);
        self.lane_of(&Spilled { start, ..*spilled }, 0)
    }

    pub(super) fn lane_of(&mut self, spilled: &Spilled, lane: i64) -> Value {
        let access = Access { offset: (lane * spilled.ty.bytes()) as i32, ..Access::plain(spilled.object) };
        self.out.code.push(InstKind::Load(access), &[spilled.start], &[spilled.ty.into()])[0]
    }
}

/// Turns `old` into variable 0, and each largest part of `formula` that is free of it into a further variable.
fn name_operands(formula: &mut Expr, old: &Expr, operands: &mut Vec<(Var, Expr)>) {
    if formula == old {
        *formula = Var { index: 0, ty: old.ty() }.into();
    } else if formula.any(|node| node == old) {
        formula.for_each_operand_mut(|operand| name_operands(operand, old, operands));
    } else {
        let name = Var { index: operands.len() as u32 + 1, ty: formula.ty() };
        operands.push((name, std::mem::replace(formula, name.into())));
    }
}
