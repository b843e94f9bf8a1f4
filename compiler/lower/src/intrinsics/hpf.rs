//! The prefix, scatter and sorting functions of HPF_LIBRARY, each for any operation.

use super::arguments::{Args, check_dim, inserted, logical, without};
use super::fold::Operation;
use crate::Lowerer;
use crate::array::{Array, linear_index, product};
use crate::section::Section;
use crate::value::Element;
use farro_ir::high::{Expr, LoopKind};
use farro_ir::{Cond, Op};
use farro_sema::typed::{Intrinsic, Type};

const DIM: usize = 4;

/// The elements that are combined or sorted together: a shape, and where each of its elements is in the whole array.
struct Run<'r> {
    extents: &'r [Expr],
    locate: &'r dyn Fn(&[Expr]) -> Vec<Expr>,
}

/// Runs `body` on each line along DIM or, if that is absent, on the whole array.
fn for_each_run(l: &mut Lowerer, args: Args, extents: &[Expr], body: &dyn Fn(&mut Lowerer, Run)) {
    let (has_dim, dim) = (args.is_present(l, DIM), args.number_or(l, DIM, 1));
    check_dim(l, &dim, (extents.len() as i64).into());
    let by_lines = |l: &mut Lowerer| {
        for axis in 0..extents.len() {
            l.when(dim.clone().compare(Cond::Eq, axis as i64 + 1), |l| {
                l.for_each_index(&without(extents, axis), |l, across| {
                    let locate = |along: &[Expr]| inserted(across, axis, along[0].clone());
                    body(l, Run { extents: &extents[axis..=axis], locate: &locate });
                })
            });
        }
    };
    l.branch(has_dim, by_lines, |l| body(l, Run { extents, locate: &<[Expr]>::to_vec }));
}

pub fn prefix(l: &mut Lowerer, args: Args) -> Array {
    let (array, operation) = (l.array(&args[0]), Operation::at(args, 1));
    let [mask, segment] = [5, 6].map(|position| args.mask(l, position, &array).unwrap_or(logical(true)));
    let (is_exclusive, is_suffix) = (args.number_or(l, 7, false), args.number_or(l, 9, false));
    let identity = args.get(8).map(|identity| l.array(identity));
    let result = l.temporary_array(array.element.clone(), &array.extents);
    for_each_run(l, args, &result.extents(), &|l, run| {
        let (total, is_started, current) = (l.temporary(array.element.clone()), l.var_with(false), l.var_with(false));
        l.for_each_index(run.extents, |l, steps| {
            let place = |(step, extent): (&Expr, &Expr)| {
                l.pin(is_suffix.clone().select(extent.clone() - 1 - step.clone(), step.clone()))
            };
            let indices = (run.locate)(&Vec::from_iter(steps.iter().zip(run.extents).map(place)));
            let side = segment.at(l, &indices).truth();
            let side = l.pin(side);
            l.set(is_started, Expr::from(is_started) & !side.clone().binary(Op::Xor, current));
            l.set(current, side);
            let record = |l: &mut Lowerer| {
                let to = result.at(l, &indices);
                let of_nothing = |l: &mut Lowerer| {
                    if let Some(value) = identity.as_ref().map(|identity| identity.at(l, &[])) {
                        l.store(to.clone(), value);
                    }
                };
                l.branch(is_started.into(), |l| l.store(to.clone(), total.clone().load()), of_nothing);
            };
            l.when(is_exclusive.clone(), record);
            let counts = mask.at(l, &indices).truth();
            l.when(counts, |l| {
                let value = array.at(l, &indices);
                operation.accumulate(l, &total, is_started, value);
            });
            l.when(!is_exclusive.clone(), record);
        });
    });
    result.into()
}

pub fn scatter(l: &mut Lowerer, args: Args) -> Array {
    let (array, operation, base) = (l.array(&args[0]), Operation::at(args, 1), l.array(&args[4]));
    let mask = args.mask(l, 5, &array);
    let subscripts: Vec<Array> = (6..args.0.len()).map(|position| l.array(&args[position])).collect();
    let result = l.copy_to_temporary(&base);
    l.for_each_masked(&array.extents, mask.as_ref(), |l, indices| {
        let position = |(subscript, extent): (&Array, Expr)| {
            let subscript = subscript.at(l, indices).index();
            let subscript = l.pin(subscript);
            let is_outside = (subscript.clone() - 1).compare(Cond::Uge, extent.clone());
            l.fail_with(is_outside, "a scatter has the index {}, outside 1:{}", &[&subscript, &extent]);
            subscript - 1
        };
        let positions: Vec<Expr> = subscripts.iter().zip(result.extents()).map(position).collect();
        let (to, value) = (result.at(l, &positions), array.at(l, indices));
        let combined = operation.apply(l, to.clone().load(), value);
        l.store(to, combined);
    });
    result.into()
}

/// GRADE_UP, SORT_UP and their opposites.
pub fn order(l: &mut Lowerer, intrinsic: Intrinsic, args: Args, ty: Type) -> Array {
    let (array, operation) = (l.array(&args[0]), Operation::at(args, 1));
    let gives_subscripts = intrinsic == Intrinsic::Grade && args.get(DIM).is_none();
    let extents =
        if gives_subscripts { vec![(array.rank() as i64).into(), array.size()] } else { array.extents.clone() };
    let element = if intrinsic == Intrinsic::Sort { array.element.clone() } else { Element::of(ty) };
    let result = l.temporary_array(element, &extents);
    for_each_run(l, args, &array.extents, &|l, run| {
        let keys = l.temporary_array(array.element.clone(), &[product(run.extents)]);
        l.for_each_index(run.extents, |l, indices| {
            let (to, value) = (keys.at(l, &[linear_index(indices, run.extents)]), array.at(l, &(run.locate)(indices)));
            l.store(to, value);
        });
        let sorted = stable_order(l, &keys, &operation);
        l.for_each_index(run.extents, |l, indices| {
            let place = l.pin(linear_index(indices, run.extents));
            let origin = sorted.at(l, std::slice::from_ref(&place)).index();
            let mut origin = l.pin(origin);
            let put = |l: &mut Lowerer, at: &[Expr], value| {
                let to = result.at(l, at);
                l.store(to, value);
            };
            if gives_subscripts {
                for (axis, extent) in (0_i64..).zip(run.extents) {
                    let subscript = origin.clone().binary(Op::Rem, extent.clone()) + 1;
                    put(l, &[axis.into(), place.clone()], super::arguments::as_type(subscript, ty));
                    origin = l.pin(origin / extent.clone());
                }
            } else if intrinsic == Intrinsic::Sort {
                let value = keys.at(l, &[origin]).load();
                put(l, &(run.locate)(indices), value);
            } else {
                put(l, &(run.locate)(indices), super::arguments::as_type(origin + 1, ty));
            }
        });
    });
    result.into()
}

/// The positions of `keys`, from 0, in sorted order. Each round merges runs from one column of a table into the other.
fn stable_order(l: &mut Lowerer, keys: &Section, overtakes: &Operation) -> Array {
    let count = keys.size();
    let table = l.temporary_array(Element::of(Type::Integer(8)), &[count.clone(), 2.into()]);
    l.counted(LoopKind::Generated, count.clone(), |l, position| {
        let to = table.at(l, &[position.clone(), 0.into()]);
        l.store(to, position.into());
    });
    let (width, column) = (l.var_with(1), l.var_with(0));
    let entry = |l: &mut Lowerer, position: Expr| table.at(l, &[position, column.into()]).load().index();
    l.repeat(|l, done| {
        l.jump_if(Expr::from(width).compare(Cond::Ge, count.clone()), done);
        let pair = l.pin(Expr::from(width) * 2);
        l.counted(LoopKind::Generated, (count.clone() + pair.clone() - 1) / pair.clone(), |l, number| {
            let start = l.pin(number * pair.clone());
            let [middle, end] =
                [width.into(), pair].map(|length| l.pin((start.clone() + length).binary(Op::Min, count.clone())));
            let (left, right) = (l.var_with(start.clone()), l.var_with(middle.clone()));
            l.counted(LoopKind::Generated, end.clone() - start.clone(), |l, step| {
                let takes_right = l.var_with(Expr::from(left).compare(Cond::Ge, middle));
                l.when(!Expr::from(takes_right) & Expr::from(right).compare(Cond::Lt, end), |l| {
                    let [x, y] = [left, right].map(|side| {
                        let position = entry(l, side.into());
                        keys.at(l, &[position]).load()
                    });
                    let is_out_of_order = overtakes.apply(l, x, y).truth();
                    l.set(takes_right, is_out_of_order);
                });
                let taken = entry(l, Expr::from(takes_right).select(right.into(), left.into()));
                let to = table.at(l, &[start + step, Expr::from(1) - Expr::from(column)]);
                l.store(to, taken.into());
                l.branch(
                    takes_right.into(),
                    |l| l.set(right, Expr::from(right) + 1),
                    |l| l.set(left, Expr::from(left) + 1),
                );
            });
        });
        l.set(width, Expr::from(width) * 2);
        l.set(column, Expr::from(1) - Expr::from(column));
    });
    Array::computed(table.element().clone(), vec![count], move |l, at| {
        table.at(l, &[at[0].clone(), column.into()]).load()
    })
}
