//! Copies, fills and compares a few bytes in line. It happens here because a call in low IR no longer names objects.

use super::{Flattener, as_lone_arm};
use farro_abi::values::{compare_text, copy_and_pad, move_bytes};
use farro_analysis::region::cannot_trap;
use farro_ir::high::{Call, Callee, Expr, Ref, Stmt, StmtKind};
use farro_ir::low::{Access, InstKind, Value};
use farro_ir::{Cond, Const, Op, Scalar, Symbol};

const LONGEST_MOVED: i64 = 80;
/// An object with a few descriptors.
const LONGEST_HANDED_OVER: i64 = 192;
const LONGEST_COMPARED: i64 = 32;

/// The widest integers that tile `start..end`, with their offsets. None overlaps another, which would stall a load.
fn pieces(mut start: i64, end: i64) -> impl Iterator<Item = (i64, Scalar)> {
    std::iter::from_fn(move || {
        let ty =
            [Scalar::I64, Scalar::I32, Scalar::I16, Scalar::I8].into_iter().find(|ty| ty.bytes() <= end - start)?;
        start += ty.bytes();
        Some((start - ty.bytes(), ty))
    })
}

impl Flattener {
    /// Emits `stmt` if it works on a short block of a constant size.
    pub(super) fn short_block(&mut self, stmt: &Stmt) -> Option<()> {
        let short = |bytes: &Expr| bytes.as_int().filter(|&bytes| bytes <= LONGEST_MOVED);
        let (to, values): (&Ref, Vec<(i64, Value)>) = match &stmt.kind {
            // Everything is loaded first, since the blocks may overlap.
            StmtKind::Copy { to, from, bytes } => (
                to,
                pieces(0, short(bytes)?).map(|(at, ty)| (at, self.expr(&from.clone().field(at).load(ty)))).collect(),
            ),
            StmtKind::Fill { to, byte, bytes } => {
                let word = byte.clone().cast(Op::ZeroExtend, Scalar::I64) * 0x0101_0101_0101_0101;
                (to, pieces(0, short(bytes)?).map(|(at, ty)| (at, self.expr(&word.clone().convert(ty)))).collect())
            }
            StmtKind::Call(call) => return self.short_handover(call).or_else(|| self.short_comparison(call)),
            _ => return None,
        };
        self.store_all(to, values);
        Some(())
    }

    fn store_all(&mut self, to: &Ref, values: Vec<(i64, Value)>) {
        let address = self.address(to);
        for (at, value) in values {
            self.code.push(
                InstKind::Store(Access { offset: at as i32, ..Access::plain(to.object) }),
                &[address, value],
                &[],
            );
        }
    }

    /// Moves an object whose allocations change their owner. Those of two owners are taken to be apart, hence the fence.
    fn short_handover(&mut self, call: &Call) -> Option<()> {
        let [to, from, bytes] = &call.args[..] else { return None };
        let (Expr::Address(to), Expr::Address(from)) = (&to.value, &from.value) else { return None };
        let is_move = matches!(&call.callee, Callee::Direct(name) if name.as_str() == move_bytes::ENTRY.symbol);
        let bytes = bytes.value.as_int().filter(|&bytes| is_move && bytes <= LONGEST_HANDED_OVER)?;
        let values = pieces(0, bytes).map(|(at, ty)| (at, self.expr(&Ref::clone(from).field(at).load(ty)))).collect();
        self.store_all(to, values);
        self.call(Call::FENCE, &[], &[]);
        Some(())
    }

    /// Emits both statements as one call, if they assign a string whose length is not known and pad it.
    pub(super) fn padded_copy(&mut self, copy: &Stmt, padding: &Stmt) -> Option<()> {
        let StmtKind::Copy { to, from, bytes: kept } = &copy.kind else { return None };
        let (condition, [Stmt { kind: StmtKind::Fill { to: rest, byte, bytes }, .. }]) = as_lone_arm(padding)? else {
            return None;
        };
        // The copy must not change what the padding is computed from.
        let is_settled = |expr: &Expr| {
            !expr.any(|node| matches!(node, Expr::Load(..))) && cannot_trap(expr, &self.code.function.objects)
        };
        let is_padding = byte.as_int() == Some(b' '.into()) && *condition == bytes.clone().compare(Cond::Gt, 0);
        (is_padding && kept.as_int().is_none() && rest.operands().chain([bytes]).all(is_settled)).then_some(())?;
        let args = [self.address(to), self.address(from), self.expr(kept), self.address(rest), self.expr(bytes)];
        self.call(copy_and_pad::ENTRY.symbol, &args, &[]);
        Some(())
    }

    /// Finds the first pair of words that differ, and subtracts their first bytes that differ.
    fn short_comparison(&mut self, call: &Call) -> Option<()> {
        let ([a, a_length, b, b_length], &[result]) = (&call.args[..], &call.results[..]) else { return None };
        let is_comparison = matches!(&call.callee, Callee::Direct(name) if name.as_str() == compare_text::ENTRY.symbol);
        let (Expr::Address(a), Expr::Address(b)) = (&a.value, &b.value) else { return None };
        let texts = [(a, a_length.value.as_int()?), (b, b_length.value.as_int()?)];
        let length = texts[0].1.max(texts[1].1);
        if is_comparison && length > LONGEST_COMPARED && texts[0].1 == texts[1].1 {
            // Neither needs padding.
            let args = [self.address(a), self.address(b), self.int(length)];
            let kind = InstKind::Call { callee: Some(Symbol::new("memcmp")), effect: call.effect };
            let order = self.code.push(kind, &args, &[result.ty.into()])[0];
            self.set(result, order);
            return Some(());
        }
        if !is_comparison || length > LONGEST_COMPARED {
            return None;
        }
        let mut deciding = [self.int(0); 2];
        for start in (0..(length + 7) / 8).rev().map(|word| 8 * word) {
            let words = texts.map(|(text, own_length)| self.expr(&padded_word(text, own_length, start, length)));
            let differ = self.binary(Op::Cmp(Cond::Ne), words[0], words[1]);
            deciding = match start + 8 >= length {
                true => words,
                false => {
                    [0, 1].map(|side| self.code.op(Op::Select, Scalar::I64, &[differ, words[side], deciding[side]]))
                }
            };
        }
        let (difference, whole_bytes) = (self.binary(Op::Xor, deciding[0], deciding[1]), self.int(56));
        let lowest = self.code.op(Op::TrailingZeros, Scalar::I64, &[difference]);
        let shift = self.binary(Op::And, lowest, whole_bytes);
        let [a, b] = deciding.map(|word| {
            let shifted = self.binary(Op::ShrLogical, word, shift);
            let byte = self.code.op(Op::Convert, Scalar::I8, &[shifted]);
            self.code.op(Op::ZeroExtend, result.ty, &[byte])
        });
        let order = self.binary(Op::Sub, a, b);
        self.set(result, order);
        Some(())
    }
}

/// The eight bytes from `start` of a text with `length` characters, padded with blanks up to `padded` and then zeros.
fn padded_word(text: &Ref, length: i64, start: i64, padded: i64) -> Expr {
    let blanks = (length.max(start)..padded.min(start + 8)).map(|at| u128::from(b' ') << (8 * (at - start))).sum();
    pieces(start, length.min(start + 8)).fold(Const::from_bits(Scalar::I64, blanks).into(), |word: Expr, (at, ty)| {
        word | text.clone().field(at).load(ty).cast(Op::ZeroExtend, Scalar::I64).binary(Op::Shl, 8 * (at - start))
    })
}
