//! Loads and stores of every spread, with and without a mask.

use crate::suite::{Case, Expected, Random, Suite};
use farro_ir::low::{Access, InstKind, Spread, Value};
use farro_ir::{Const, Op, Scalar, Type};

const ELEMENTS: i64 = 256;
/// The element that lane offsets count from.
const MIDDLE: i64 = ELEMENTS / 2;

#[derive(Clone, Copy, Debug)]
enum Layout {
    Packed,
    FixedStride(i64),
    LoadedStride(i64),
    /// The indices have this type, and count whole elements or else bytes.
    Indexed(Scalar, bool),
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    ty: Type,
    layout: Layout,
    masked: bool,
}

impl Shape {
    fn is_active(self, lane: i64) -> bool {
        !self.masked || 0b1011_0100_1100_1101 >> lane & 1 == 1
    }

    /// Some indices repeat, and those of idle lanes lead far outside the array.
    fn element(self, lane: i64) -> i64 {
        match self.layout {
            Layout::Packed => lane,
            Layout::FixedStride(stride) | Layout::LoadedStride(stride) => lane * stride,
            Layout::Indexed(..) if self.is_active(lane) => lane * lane * 7 % 23 % 9 - 4,
            Layout::Indexed(..) => 1 << 27,
        }
    }

    fn lanes(self) -> std::ops::Range<i64> {
        0..self.ty.lanes.into()
    }

    /// The access and its operands, for an array that starts at `array`.
    fn operands(self, suite: &mut Suite, case: &mut Case, array: Value) -> (Access, Vec<Value>) {
        let size = self.ty.scalar.bytes();
        let mut loaded = |case: &mut Case, values: Vec<Const>| {
            let address = suite.array(case, &values);
            case.load(values[0].ty().by(values.len() as u8), address, 0)
        };
        let (spread, operand) = match self.layout {
            Layout::Packed => (Spread::Packed, None),
            Layout::FixedStride(stride) => (Spread::Strided, Some(case.int(stride * size))),
            Layout::LoadedStride(stride) => {
                (Spread::Strided, Some(loaded(case, vec![Const::int(Scalar::I64, stride * size)])))
            }
            Layout::Indexed(scalar, is_scaled) => {
                let scale = if is_scaled { size } else { 1 };
                let indices = self.lanes().map(|lane| Const::int(scalar, self.element(lane) * size / scale)).collect();
                (Spread::Indexed { scale: scale as u8 }, Some(loaded(case, indices)))
            }
        };
        let mask =
            self.masked.then(|| loaded(case, self.lanes().map(|lane| Const::bool(self.is_active(lane))).collect()));
        let shift = case.int(MIDDLE * size + 24);
        let address = case.builder.op(Op::Add, Scalar::PTR, &[array, shift]);
        (
            Access { spread, masked: self.masked, ..case.access(-24) },
            [Some(address), operand, mask].into_iter().flatten().collect(),
        )
    }
}

fn add_shape(suite: &mut Suite, shape: Shape) {
    let (mut random, zero) = (Random(1), Const::number(shape.ty.scalar, 0));
    let values: Vec<Const> = (0..ELEMENTS).map(|_| random.constant(shape.ty.scalar)).collect();
    let place = |lane| (MIDDLE + shape.element(lane)) as usize;

    let mut case = suite.start(format!("load {shape:?}"));
    let array = suite.array(&mut case, &values);
    let (access, operands) = shape.operands(suite, &mut case, array);
    let loaded = case.builder.push(InstKind::Load(access), &operands, &[shape.ty])[0];
    case.store(case.output, 0, loaded);
    let lane = |lane| Expected::Exactly(if shape.is_active(lane) { values[place(lane)] } else { zero });
    suite.finish(case, shape.lanes().map(lane).collect());

    let mut case = suite.start(format!("store {shape:?}"));
    let (array, output) = (suite.array(&mut case, &values), case.output);
    let (access, mut operands) = shape.operands(suite, &mut case, output);
    operands.push(case.load(shape.ty, array, 0));
    case.builder.push(InstKind::Store(access), &operands, &[]);
    let mut expected = vec![Expected::Exactly(zero); ELEMENTS as usize];
    for lane in shape.lanes().filter(|&lane| shape.is_active(lane)) {
        expected[place(lane)] = Expected::Exactly(values[lane as usize]);
    }
    suite.finish(case, expected);
}

/// Runs `steps` on elements `step` apart: each loads the one at its distance, or stores the value loaded before the last.
fn add_group(suite: &mut Suite, ty: Type, step: i64, masked: bool, steps: &[(bool, i64)]) {
    let (mut random, shape) = (Random(2), Shape { ty, layout: Layout::FixedStride(step), masked });
    let mut memory: Vec<Const> = (0..ELEMENTS).map(|_| random.constant(ty.scalar)).collect();
    let mut case = suite.start(format!("group {shape:?} {steps:?}"));
    let (array, output, size) = (suite.array(&mut case, &memory), case.output, ty.scalar.bytes());
    let mut held = Vec::new();
    for start in (0..ELEMENTS).step_by(ty.lanes.into()) {
        let value = case.load(ty, array, start * size);
        case.store(output, start * size, value);
        held.push((value, memory[start as usize..][..ty.lanes.into()].to_vec()));
    }
    let (access, operands) = shape.operands(suite, &mut case, output);
    for &(is_store, distance) in steps {
        let access = Access { offset: access.offset + (distance * size) as i32, ..access };
        let place = |lane| (MIDDLE + distance + shape.element(lane)) as usize;
        if is_store {
            let (value, lanes) = held.remove(held.len() - 2);
            case.builder.push(InstKind::Store(access), &[&operands[..], &[value]].concat(), &[]);
            shape
                .lanes()
                .filter(|&lane| shape.is_active(lane))
                .for_each(|lane| memory[place(lane)] = lanes[lane as usize]);
        } else {
            let lane = |lane| if shape.is_active(lane) { memory[place(lane)] } else { Const::number(ty.scalar, 0) };
            let value = case.builder.push(InstKind::Load(access), &operands, &[ty])[0];
            held.push((value, shape.lanes().map(lane).collect()));
        }
    }
    suite.finish(case, memory.into_iter().map(Expected::Exactly).collect());
}

fn add_groups(suite: &mut Suite, ty: Type) {
    let mut random = Random(3);
    for step in [-7, -3, -2, 2, 3, 4, 5, 8, 9, 13].into_iter().filter(|step| step * i64::from(ty.lanes) <= MIDDLE) {
        let whole: Vec<_> =
            [false, true].into_iter().flat_map(|is_store| (0..i64::abs(step)).map(move |at| (is_store, at))).collect();
        for masked in [false, true] {
            add_group(suite, ty, step, masked, &whole);
            let scattered = [0, 9, 1, 8, 2, 7, 10, 3].map(|at| (true, at % step));
            add_group(suite, ty, step, masked, &scattered);
            // Two groups take turns. One lane apart, they share elements; a vector apart, they do not.
            for apart in [i64::from(ty.lanes) - 1, ty.lanes.into()].map(|lanes| -lanes * step) {
                let turns = [false, true].map(|is_store| [0, apart, 1, apart + 1].map(|at| (is_store, at)));
                if apart.abs() < MIDDLE - 1 {
                    add_group(suite, ty, step, masked, turns.as_flattened());
                }
            }
            for _ in 0..3 {
                let steps = [(); 7].map(|()| (random.pick(&[false, true]), random.pick(&[-1, 0, 1, 2])));
                add_group(suite, ty, step, masked, &steps);
            }
        }
    }
}

pub fn add(suite: &mut Suite) {
    use Scalar::*;
    let target = suite.target;
    for lanes in &target.lane_counts()[1..] {
        let mut layouts = vec![Layout::Packed];
        layouts.extend(
            [-3, 0, 2].into_iter().flat_map(|stride| [Layout::FixedStride(stride), Layout::LoadedStride(stride)]),
        );
        for scalar in [I32, I64].into_iter().filter(|scalar| target.holds(scalar.by(*lanes))) {
            layouts.extend([Layout::Indexed(scalar, true), Layout::Indexed(scalar, false)]);
        }
        for ty in
            [I8, I16, I32, I64, F32, F64].map(|scalar| scalar.by(*lanes)).into_iter().filter(|&ty| target.holds(ty))
        {
            if ty.scalar.bytes() >= 4 {
                add_groups(suite, ty);
            }
            for (&layout, masked) in layouts.iter().flat_map(|layout| [(layout, false), (layout, true)]) {
                add_shape(suite, Shape { ty, layout, masked });
            }
        }
    }
}
