//! The copies in which the pieces of a loop accumulate into an array.
//!
//! Where the part of the array in use is known before the loop, each piece gets a copy of it. Otherwise each piece has
//! a *window*, which the runtime widens whenever an update falls outside it, and merges that in its turn.

use super::call_runtime;
use crate::loops::Writer;
use crate::loops::privatize::for_each_access;
use crate::normalize::tree::rewrite_upwards;
use farro_abi::memory;
use farro_abi::threads::{Window, window_close, window_reach};
use farro_analysis::parallel::ArrayReduction;
use farro_analysis::reductions;
use farro_ir::high::{Block, Expr, Lanes, Loop, Partials, Ref, StmtKind};
use farro_ir::{Cond, Const, Op, Scalar};
use std::mem::offset_of;

const FEWEST_ON_LANES: i64 = 32;

/// The part of an array that a copy stands for.
pub struct Known<'a> {
    pub array: &'a ArrayReduction,
    pub start: Expr,
    pub bytes: Expr,
    /// Whether loops have been planned already, so that those over the copy must ask for lanes themselves.
    pub is_late: bool,
}

fn identity(array: &ArrayReduction) -> Const {
    reductions::start_of_copy(array.op, array.ty).expect("array reductions have an identity")
}

/// Moves the updates of `array` by `shift` bytes. Its other loads are from parts that no update touches.
fn shift_updates(lp: &mut Loop, array: &ArrayReduction, shift: Expr) {
    let is_all = reductions::of_array(&lp.body, array.object).is_some();
    let updated = reductions::stored_places(&lp.body, array.object);
    for_each_access(&mut lp.body, array.object, &mut |place, _| {
        if is_all || updated.contains(place) {
            place.base = place.base.take() + shift.clone();
        }
    });
}

impl<'a> Known<'a> {
    pub fn of(array: &'a ArrayReduction, writer: &mut Writer) -> Option<Known<'a>> {
        let extent = array.extent.as_ref()?;
        let [start, bytes] =
            [extent.least.clone(), &extent.most - &extent.least + 1].map(|it| writer.fix(it.to_expr()));
        Some(Known { array, start, bytes, is_late: false })
    }

    fn for_each_element(&self, writer: &mut Writer, body: impl FnOnce(&mut Writer, &dyn Fn(Ref) -> Ref)) {
        let size = self.array.ty.bytes();
        writer.repeat(self.bytes.clone() / size, |writer, index| {
            body(writer, &|whole| whole.at(index.clone(), size.into()))
        });
        // Idle lanes add only zeros, which raises no exception.
        if let Some(StmtKind::Loop(lp)) = writer.block.last_mut().map(|stmt| &mut stmt.kind)
            && self.is_late
            && self.array.op == Op::Add
            && matches!(size, 4 | 8)
            && lp.count.as_int().is_none_or(|count| count >= FEWEST_ON_LANES)
        {
            lp.lanes = Some(Box::new(Lanes { group: None, partials: Partials::default() }));
        }
    }

    /// Fills `copy` with the value that changes nothing.
    pub fn clear(&self, copy: Ref, writer: &mut Writer) {
        self.for_each_element(writer, |writer, element| {
            writer.push(StmtKind::Store(element(copy), identity(self.array).into()));
        });
    }

    /// Makes `lp` accumulate at `address` instead, `when` that holds.
    pub fn use_copy(&self, lp: &mut Loop, when: Expr, address: Expr, writer: &mut Writer) {
        let shift = writer.variable(0.into());
        writer.when(when, |writer| {
            let address = writer.fix(address);
            writer.assign(shift, address.clone() - self.start.clone());
            self.clear(Ref::new(self.array.object, address), writer);
        });
        shift_updates(lp, self.array, shift.into());
    }

    /// Takes `copy` into the array. Elements that were never updated may lie beyond it, and are left alone.
    pub fn merge(&self, copy: Ref, writer: &mut Writer) {
        let ArrayReduction { object, op, ty, .. } = *self.array;
        let bits = |value: Expr| value.cast(Op::Bitcast, Scalar::int_of_bytes(ty.bytes()).unwrap_or(ty));
        self.for_each_element(writer, |writer, element| {
            let (total, part) = (element(Ref::new(object, self.start.clone())), writer.fix(element(copy).load(ty)));
            writer.when(bits(part.clone()).compare(Cond::Ne, bits(identity(self.array).into())), |writer| {
                let old = total.clone().load(ty);
                let new = match op {
                    // As `if (x > m) m = x` does, this keeps a NaN that was there before.
                    Op::Max | Op::Min if ty.is_float() => {
                        let order = if op == Op::Max { Cond::Gt } else { Cond::Lt };
                        part.clone().compare(order, old.clone()).select(part, old)
                    }
                    _ => old.binary(op, part),
                };
                writer.push(StmtKind::Store(total, new));
            });
        });
    }
}

/// Makes `lp` accumulate into a window of up to `most_bytes`. Returns what must follow the loop.
pub(super) fn use_window(array: &ArrayReduction, lp: &mut Loop, most_bytes: &Expr, writer: &mut Writer) -> Block {
    let window = writer.proc.new_local(Some(size_of::<Window>() as u64));
    let (address, bytes) = (Ref::start(window).address(), Expr::from(size_of::<Window>() as i64));
    let field = |offset: usize| Ref::start(window).field(offset as i64).load(Scalar::I64);
    writer.push(StmtKind::Reserve { object: window, bytes: bytes.clone() });
    writer.push(StmtKind::Fill { to: Ref::start(window), byte: Expr::int(Scalar::I8, 0), bytes });
    let view = [offset_of!(Window, start), offset_of!(Window, bytes), offset_of!(Window, shift)];
    let view = view.map(|offset| (writer.variable(0.into()), offset));
    let [start, span, shift] = view.map(|(var, _)| Expr::from(var));
    rewrite_upwards(&mut lp.body, &mut |stmt, out| {
        if let StmtKind::Store(to, _) = &stmt.kind
            && to.object == array.object
        {
            let (element, mut writer) = (to.clone().address(), Writer::new(writer.proc, stmt.span));
            writer.when((element.clone() - start.clone()).compare(Cond::Uge, span.clone()), |writer| {
                let pattern = Expr::from(identity(array).bits() as i64);
                let args = vec![address.clone(), element, array.ty.bytes().into(), pattern, most_bytes.clone()];
                call_runtime(writer, window_reach::ENTRY, args);
                view.iter().for_each(|&(var, offset)| writer.assign(var, field(offset)));
            });
            out.extend(writer.block);
        }
        out.push(stmt);
    });
    shift_updates(lp, array, shift);
    writer.nested(|writer| {
        call_runtime(writer, window_close::ENTRY, vec![address.clone()]);
        let parts = [offset_of!(Window, copy), offset_of!(Window, copy_start), offset_of!(Window, copy_bytes)];
        let [copy, start, bytes] = parts.map(|offset| writer.fix(field(offset)));
        let copy = Ref::new(array.object, copy);
        Known { array, start, bytes, is_late: false }.merge(copy.clone(), writer);
        call_runtime(writer, memory::free::ENTRY, vec![copy.address()]);
        writer.push(StmtKind::Release(window));
    })
}
