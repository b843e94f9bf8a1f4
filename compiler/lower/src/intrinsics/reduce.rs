//! SUM, MAXVAL, ANY and the other functions that combine the elements of an array.

use super::arguments::{Args, by_axis, without};
use super::fold::{Operation, Selection};
use super::numeric::{Format, is_zero};
use super::strings::keep_extreme;
use crate::Lowerer;
use crate::arithmetic::{math, number};
use crate::array::Array;
use crate::builder::{unclamped, zero};
use crate::destination::Destination;
use crate::section::Section;
use crate::value::{Element, Value, scalar_type};
use farro_ir::high::{Expr, LoopKind, StmtKind};
use farro_ir::{Cond, Const, MathFn, Op, Scalar};
use farro_sema::typed::{BinaryOp, Intrinsic, Type};

/// A search looks at this many elements, as a vector loop, between chances to stop.
const ELEMENTS_PER_LOOK: i64 = 1024;
/// A search tests this many elements one by one first, and all of a line that is no longer.
const FIRST_LOOK: i64 = 24;

/// A line of at most this constant length stays in the cache whatever its stride.
const SHORT_LINE: i64 = 8;

pub fn is_short(extent: &Expr) -> bool {
    extent.as_int().is_some_and(|extent| extent <= SHORT_LINE)
}

/// Whether a search of so many elements may gain by stopping early.
pub fn is_long(count: &Expr) -> bool {
    count.as_int().is_none_or(|count| count > ELEMENTS_PER_LOOK / 2)
}

pub fn reduction(
    l: &mut Lowerer,
    intrinsic: Intrinsic,
    args: Args,
    ty: Type,
    destination: Option<&Destination>,
) -> Array {
    let selection = Selection::masked(l, args, 2);
    let element = Element::text(ty, selection.array.element.length.clone());
    if args.get(1).is_none() {
        let selection = selection.collapsed(l).unwrap_or(selection);
        return Array::single(whole(l, intrinsic, &selection, ty), ty);
    }
    let dim = args.number_or(l, 1, 1);
    let is_constant = dim.as_int().is_some();
    by_axis(l, dim, selection.array.rank(), |l, axis| {
        let is_strided = axis > 0 && !is_short(&selection.array.extents[axis]);
        let needs_flag = ty.is_real() && is_extreme(intrinsic) && selection.mask.is_some();
        if is_constant && is_strided && !needs_flag && !ty.is_character() && intrinsic != Intrinsic::Norm2 {
            return in_memory_order(l, intrinsic, &selection, axis, ty, destination);
        }
        selection.by_lines(l, axis, element.clone(), move |l, line| whole(l, intrinsic, line, ty))
    })
}

/// REDUCE.
pub fn with_operation(l: &mut Lowerer, args: Args) -> Array {
    let selection = Selection::masked(l, args, 2);
    let element = selection.array.element.clone();
    let has_identity = args.is_present(l, 3);
    let identity = args.get(3).map(|identity| l.array(identity));
    let operation = Operation::at(args, 4);
    let reduce = move |l: &mut Lowerer, line: &Selection| {
        let (total, is_started) = (l.temporary(line.array.element.clone()), l.var_with(false));
        line.for_each(l, |l, value, _| operation.accumulate(l, &total, is_started, value));
        l.when(!Expr::from(is_started), |l| {
            l.fail_if(!has_identity.clone(), "REDUCE has no elements and no IDENTITY");
            if let Some(value) = identity.as_ref().map(|identity| identity.at(l, &[])) {
                l.initialize(total.clone(), value);
            }
        });
        l.defer_release(total.clone().into());
        total.load()
    };
    if args.get(1).is_none() {
        return Array::single(reduce(l, &selection), element.ty);
    }
    let dim = args.number_or(l, 1, 1);
    by_axis(l, dim, selection.array.rank(), |l, axis| selection.by_lines(l, axis, element.clone(), reduce.clone()))
}

fn is_extreme(intrinsic: Intrinsic) -> bool {
    matches!(intrinsic, Intrinsic::Maxval | Intrinsic::Minval)
}

/// The value of type `ty` that `intrinsic` makes of all of `selection`.
pub fn whole(l: &mut Lowerer, intrinsic: Intrinsic, selection: &Selection, ty: Type) -> Value {
    let is_long = is_long(&selection.array.size());
    match intrinsic {
        Intrinsic::Norm2 => norm(l, selection, scalar_type(ty)).into(),
        Intrinsic::Any | Intrinsic::All if is_long => until_decided(l, intrinsic, &selection.array).into(),
        _ if ty.is_character() => extreme_text(l, selection, intrinsic == Intrinsic::Maxval),
        _ if ty.is_real() && is_extreme(intrinsic) && selection.mask.is_some() => {
            let count = l.var_with(0);
            let value = selection.fold(l, start(intrinsic, ty), |l, total, value| {
                l.set(count, Expr::from(count) + 1);
                step(l, intrinsic, total, value)
            });
            finish(intrinsic, value, is_zero(&count.into()))
        }
        _ => {
            let value = selection.fold(l, start(intrinsic, ty), |l, total, value| step(l, intrinsic, total, value));
            finish(intrinsic, value, is_zero(&selection.array.size()))
        }
    }
}

/// Reduces along an outer axis by keeping all the totals in memory, so that the array is read as it lies.
pub fn in_memory_order(
    l: &mut Lowerer,
    intrinsic: Intrinsic,
    selection: &Selection,
    axis: usize,
    ty: Type,
    destination: Option<&Destination>,
) -> Array {
    let totals = l.result_array(destination, Element::of(ty), &without(&selection.array.extents, axis));
    unless_short(l, intrinsic, selection, axis, &totals, |l| {
        l.initialize_array(&totals, &Array::single(start(intrinsic, ty), ty));
        selection.for_each(l, |l, value, indices| {
            let total = totals.at(l, &without(indices, axis));
            let next = step(l, intrinsic, total.clone().load(), value);
            l.store(total, next);
        });
    });
    if !is_extreme(intrinsic) {
        return totals.into();
    }
    let is_empty = l.pin(is_zero(&selection.array.extents[axis]));
    l.elementwise(vec![totals.into()], Element::of(ty), move |_, mut total| {
        finish(intrinsic, total.remove(0), is_empty.clone())
    })
}

/// Fills `totals` line by line if `axis` turns out to be short, and otherwise leaves that to `long_way`.
pub fn unless_short(
    l: &mut Lowerer,
    intrinsic: Intrinsic,
    selection: &Selection,
    axis: usize,
    totals: &Section,
    long_way: impl FnOnce(&mut Lowerer),
) {
    let (length, ty) = (&selection.array.extents[axis], totals.element().ty);
    let is_short = length.clone().compare(Cond::Lt, SHORT_LINE) & (length.as_int().is_none() && !l.options.cluster);
    let in_registers = |l: &mut Lowerer| {
        // The clamp tells the optimizer that these loops are short.
        let mut extents = selection.array.extents.clone();
        extents[axis] = unclamped(length.clone()).binary(Op::Min, SHORT_LINE - 1);
        let lines = selection.viewed(extents, <[Expr]>::to_vec).by_lines(l, axis, Element::of(ty), move |l, line| {
            line.fold(l, start(intrinsic, ty), |l, total, value| step(l, intrinsic, total, value))
        });
        l.initialize_array(totals, &lines);
    };
    l.branch(is_short, in_registers, long_way);
}

fn start(intrinsic: Intrinsic, ty: Type) -> Value {
    use Intrinsic::*;
    let scalar = scalar_type(ty);
    let value = match intrinsic {
        All | Any => (intrinsic == All).into(),
        Product => number(scalar, 1),
        Iall => number(scalar, -1),
        // `Max` and `Min` ignore a NaN, so this one survives only if every element is one too.
        Maxval | Minval if ty.is_real() => Format(scalar).constant(f64::NAN),
        Maxval | Minval => worst(scalar, intrinsic == Maxval),
        _ => zero(scalar),
    };
    if ty.is_complex() { Value::Complex(value, zero(scalar)) } else { value.into() }
}

/// The number that no other is below when the `greatest` is sought, or else above.
pub fn worst(ty: Scalar, greatest: bool) -> Expr {
    match ty.is_float() {
        true => Format(ty).constant(if greatest { f64::NEG_INFINITY } else { f64::INFINITY }),
        false => Const::from_bits(ty, (1 << (ty.bits() - 1)) - u128::from(!greatest)).into(),
    }
}

fn step(l: &mut Lowerer, intrinsic: Intrinsic, total: Value, value: Value) -> Value {
    use Intrinsic::*;
    let op = match intrinsic {
        Sum => return l.binary(BinaryOp::Add, total, value),
        Product => return l.binary(BinaryOp::Multiply, total, value),
        Count | Parity => {
            let total = total.scalar();
            let one = value.truth().cast(Op::ZeroExtend, total.ty());
            return total.binary(if intrinsic == Count { Op::Add } else { Op::Xor }, one).into();
        }
        All | Iall => Op::And,
        Any | Iany => Op::Or,
        Iparity => Op::Xor,
        Maxval => Op::Max,
        Minval => Op::Min,
        _ => unreachable!("{intrinsic} is not a simple reduction"),
    };
    match intrinsic {
        All | Any => total.truth().binary(op, value.truth()).into(),
        _ => total.scalar().binary(op, value.scalar()).into(),
    }
}

fn finish(intrinsic: Intrinsic, total: Value, is_empty: Expr) -> Value {
    match total {
        Value::Scalar(total) if is_extreme(intrinsic) && total.ty().is_float() => {
            let huge = Format(total.ty()).huge();
            is_empty.select(if intrinsic == Intrinsic::Maxval { -huge } else { huge }, total).into()
        }
        total => total,
    }
}

fn until_decided(l: &mut Lowerer, intrinsic: Intrinsic, array: &Array) -> Expr {
    let (is_found, decided) = (l.var_with(false), l.frame.proc.new_label());
    let decides = |l: &mut Lowerer, indices: &[Expr]| {
        let value = array.at(l, indices).truth();
        if intrinsic == Intrinsic::All { !value } else { value }
    };
    search(l, &array.extents, true, &decides, &|l, _| {
        l.set(is_found, true);
        l.emit(StmtKind::Goto(decided));
    });
    l.emit(StmtKind::Label(decided));
    if intrinsic == Intrinsic::All { !Expr::from(is_found) } else { is_found.into() }
}

/// Runs `found`, which jumps away, at the first indices where `test` holds. The first few elements are tested
/// one by one, since many searches end there. With `in_blocks`, the rest are tested a vector loop at a time.
pub fn search(
    l: &mut Lowerer,
    extents: &[Expr],
    in_blocks: bool,
    test: &dyn Fn(&mut Lowerer, &[Expr]) -> Expr,
    found: &dyn Fn(&mut Lowerer, &[Expr]),
) {
    let length = l.pin(extents[0].clone());
    let each = |l: &mut Lowerer,
                outer: &[Expr],
                kind,
                first: &Expr,
                count: Expr,
                body: &dyn Fn(&mut Lowerer, &[Expr], Expr)| {
        l.counted(kind, count, |l, offset| {
            let indices = [&[l.pin(first.clone() + offset)], outer].concat();
            let holds = l.settled(|l| test(l, &indices));
            body(l, &indices, holds);
        });
    };
    let one_by_one = |l: &mut Lowerer, outer: &[Expr], first: &Expr, count| {
        each(l, outer, LoopKind::Generated, first, count, &|l, indices, holds| l.when(holds, |l| found(l, indices)));
    };
    let by_blocks = |l: &mut Lowerer| {
        let head = l.var_with(FIRST_LOOK);
        l.for_each_index(&extents[1..], |l, outer| {
            let done = Expr::from(l.var_with(head));
            one_by_one(l, outer, &0.into(), done.clone());
            l.set(head, 0);
            let looks = (length.clone() - done.clone() + (ELEMENTS_PER_LOOK - 1)) / ELEMENTS_PER_LOOK;
            l.counted(LoopKind::Generated, looks, |l, look| {
                let first = l.pin(look * ELEMENTS_PER_LOOK + done);
                let (count, any) =
                    (l.pin((length.clone() - first.clone()).binary(Op::Min, ELEMENTS_PER_LOOK)), l.var_with(false));
                each(l, outer, LoopKind::Array, &first, count.clone(), &|l, _, holds| {
                    l.set(any, Expr::from(any) | holds)
                });
                l.when(any.into(), |l| one_by_one(l, outer, &first, count));
            });
        });
    };
    let is_long = length.clone().compare(Cond::Gt, FIRST_LOOK) & in_blocks;
    l.branch(is_long, by_blocks, |l| {
        l.for_each_index(&extents[1..], |l, outer| one_by_one(l, outer, &0.into(), length.clone()))
    });
}

fn extreme_text(l: &mut Lowerer, selection: &Selection, greatest: bool) -> Value {
    let best = l.temporary(selection.array.element.clone());
    let bytes = l.element_bytes(&best.element);
    l.fill_bytes(best.at.clone(), if greatest { 0 } else { u8::MAX }, bytes);
    selection.for_each(l, |l, value, _| keep_extreme(l, &best, value, greatest));
    Value::Stored(best)
}

/// Sums the squares, and starts again more carefully if they overflowed or lost digits to underflow.
fn norm(l: &mut Lowerer, selection: &Selection, ty: Scalar) -> Expr {
    let wide = ty.max(Scalar::F64);
    let squares = selection.fold(l, zero(wide).into(), |l, total, value| {
        let value = l.pin(value.scalar().convert(wide));
        (total.scalar() + value.clone() * value).into()
    });
    let squares = squares.scalar();
    let norm = l.var_with(squares.clone().unary(Op::Sqrt).convert(ty));
    if ty == wide {
        let format = Format(ty);
        let smallest_safe = format.tiny() * format.power_of_two(format.digits().into());
        let is_unsafe = squares.clone().compare(Cond::Lt, smallest_safe) | squares.compare(Cond::Gt, format.huge());
        l.when(is_unsafe, |l| {
            let add = |_: &mut Lowerer, a: Value, b: Value| math(MathFn::Hypot, vec![a.scalar(), b.scalar()]).into();
            let careful = selection.fold(l, zero(ty).into(), add);
            l.set(norm, careful.scalar());
        });
    }
    norm.into()
}
