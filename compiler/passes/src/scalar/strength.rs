//! Rebuilds the addresses in each loop so that they take few operations and few registers.
//!
//! Whatever the loop does not change is summed in the preheader, and constants go into offsets, so neighbouring elements
//! share one base. An index that the machine can scale is left to the addressing mode. Any other stride gets one
//! stepping variable: a pointer if a single base has that stride, and otherwise an offset that all such bases share.

use super::address::{Linear, Sum};
use super::editor::Editor;
use super::induction::Cycle;
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_analysis::natural_loops::NaturalLoop;
use farro_ir::low::{BlockId, Function, Inst, InstKind, Substitution, Value};
use farro_ir::{Op, Scalar};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

pub const PASS: Pass<Function> =
    Pass { name: "strength", needs: CFG_AND_LOOPS, invalidates: &[], after: &["loop_form", "hoist"], run };

/// Does the same for the starts of rows, which the first pass leaves an outer loop to compute for the loops inside it.
pub const ROW_STARTS: Pass<Function> = Pass { name: "row_starts", after: &["strength"], run: run_on_rows, ..PASS };

/// A loop with inner loops keeps its registers for them, beyond this many stepping variables.
const MOST_STEPPING_IN_OUTER: usize = 2;

/// Gives the address that an instruction uses or computes, and the offset left out of it.
type Split<'a> = dyn Fn(&Editor, &Cycle, &Inst) -> Option<(Linear, i32)> + 'a;
type Parts = Vec<(Value, Sum)>;

/// A variable that equals the sum of some parts.
#[derive(Clone, Copy)]
struct Stepping {
    value: Value,
    includes_base: bool,
}

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let mut editor = Editor::new(function, Some(facts.cfg()));
    let mut reduce = |cycle: Cycle| reduce(&mut editor, &cycle, &split, &mut Substitution::default());
    Cycle::all(facts.loops()).fold(false, |changed, cycle| reduce(cycle) | changed)
}

fn run_on_rows(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let (mut editor, mut rebuilt) = (Editor::new(function, Some(facts.cfg())), Substitution::default());
    for cycle in Cycle::all(facts.loops()).filter(|cycle| !cycle.is_innermost) {
        let inward = handed_inward(&editor, &cycle);
        reduce(&mut editor, &cycle, &|editor, cycle, inst| row_start(editor, cycle, inst, &inward), &mut rebuilt);
    }
    rebuilt.apply(function);
    !rebuilt.is_empty()
}

/// The values that the loops directly inside `cycle` use, or start from.
fn handed_inward(editor: &Editor, cycle: &Cycle) -> FxHashSet<Value> {
    let inner = cycle.blocks.iter().filter_map(|&block| Some(&cycle.loops[cycle.loops.headed_by(block)?]));
    let inner = inner.filter(|it| it.is_innermost && it.parent == Some(cycle.id));
    let blocks = &editor.function.blocks;
    let uses = |inner: &NaturalLoop| {
        let starts = inner.preheader.into_iter().flat_map(|block| blocks[block].terminator.uses());
        starts.chain(inner.blocks.iter().flat_map(|&block| blocks[block].uses())).collect_vec()
    };
    inner.flat_map(uses).collect()
}

fn row_start(editor: &Editor, cycle: &Cycle, inst: &Inst, inward: &FxHashSet<Value>) -> Option<(Linear, i32)> {
    let value = *inst.results.first().filter(|it| inward.contains(it) && editor.ty(**it) == Scalar::PTR.into())?;
    let linear = matches!(inst.kind, InstKind::Op(Op::Add | Op::Sub)).then(|| Linear::of(editor, cycle, value, 0))?;
    let steps_far = linear.parts.iter().any(|(_, stride)| stride.as_constant().is_none_or(|it| it.abs() > 8));
    (steps_far && linear.parts.iter().all(|(part, _)| *part != value)).then_some((linear, 0))
}

/// The address of `inst` in linear form, and the offset left out of it.
fn split(editor: &Editor, cycle: &Cycle, inst: &Inst) -> Option<(Linear, i32)> {
    let offset = match inst.kind {
        InstKind::Load(access) | InstKind::Store(access) => Some(access.offset),
        InstKind::Prefetch => None,
        _ => return None,
    };
    let mut linear = Linear::of(editor, cycle, inst.args[0], offset.unwrap_or(0));
    let constant = linear.base.constant_term();
    let kept = if offset.is_some() && constant.unsigned_abs() < 1 << 30 { constant } else { 0 };
    linear.base = linear.base.minus(&Sum::constant(kept));
    (!linear.parts.is_empty()).then_some((linear, kept as i32))
}

fn is_scale(stride: &Sum) -> bool {
    matches!(stride.as_constant(), Some(1 | 2 | 4 | 8))
}

fn reduce(editor: &mut Editor, cycle: &Cycle, split: &Split, rebuilt: &mut Substitution) -> bool {
    let blocks = cycle.own_blocks().filter(|&block| !editor.function.blocks[block].cold).collect_vec();
    let insts = blocks.iter().flat_map(|&block| &editor.function.blocks[block].insts);
    let addresses = insts.map(|inst| split(editor, cycle, inst)).collect_vec();
    if addresses.iter().all(Option::is_none) {
        return false;
    }
    let sizes = blocks.iter().map(|&block| editor.function.blocks[block].insts.len()).collect_vec();
    let stepping = add_stepping(editor, cycle, addresses.iter().flatten().map(|(linear, _)| linear));
    // The new increments lie after the addresses that are about to be rebuilt.
    editor.forget_numbers();
    let mut addresses = addresses.into_iter();
    for (block, size) in blocks.into_iter().zip(sizes) {
        let mut addresses = addresses.by_ref().take(size);
        for mut inst in std::mem::take(&mut editor.function.blocks[block].insts) {
            editor.span = inst.span;
            if let Some((linear, offset)) = addresses.next().flatten() {
                let address = rebuild(editor, cycle, block, &linear, stepping.get(&linear.parts).copied());
                match inst.kind {
                    InstKind::Op(_) => rebuilt.insert(inst.results[0], address),
                    _ => inst.args[0] = address,
                }
                inst.access_mut().into_iter().for_each(|access| access.offset = offset);
            }
            editor.block = block;
            editor.push(inst);
        }
    }
    true
}

fn add_stepping<'a>(
    editor: &mut Editor,
    cycle: &Cycle,
    addresses: impl Iterator<Item = &'a Linear>,
) -> FxHashMap<Parts, Stepping> {
    // For each pattern of strides: an address that has it, and whether every other one has the same base.
    let mut classes: IndexMap<&Parts, (&Linear, bool)> = IndexMap::new();
    for linear in addresses.filter(|linear| !matches!(&linear.parts[..], [(_, stride)] if is_scale(stride))) {
        let (first, alone) = classes.entry(&linear.parts).or_insert((linear, true));
        *alone &= first.base == linear.base;
    }
    let inductions = cycle.inductions(editor);
    let mut stepping = FxHashMap::default();
    for (linear, includes_base) in classes.into_values() {
        let has_room = cycle.is_innermost || stepping.len() < MOST_STEPPING_IN_OUTER;
        if let Some((start, step)) = linear.progression(editor, &inductions).filter(|_| has_room) {
            let start = if includes_base { start.plus(&linear.base) } else { start };
            let (start, step) = (start.emit(editor, cycle), step.emit(editor, cycle));
            let value = cycle.add_induction(editor, start, step).param;
            stepping.insert(linear.parts.clone(), Stepping { value, includes_base });
        }
    }
    stepping
}

fn rebuild(editor: &mut Editor, cycle: &Cycle, block: BlockId, linear: &Linear, stepping: Option<Stepping>) -> Value {
    if let Some(Stepping { value, includes_base: true }) = stepping {
        return value;
    }
    let mut address = linear.base.emit(editor, cycle);
    if let Some(stepping) = stepping {
        editor.block = block;
        return editor.binary(Op::Add, address, stepping.value);
    }
    // What the addressing mode can scale comes last.
    let mut strides = linear.parts.iter().map(|(_, stride)| stride).unique().collect_vec();
    strides.sort_by_key(|stride| is_scale(stride));
    for stride in strides {
        let factor = stride.emit(editor, cycle);
        editor.block = block;
        let indices = linear.parts.iter().filter(|(_, other)| other == stride).map(|&(value, _)| value);
        if let Some(index) = indices.reduce(|sum, index| editor.binary(Op::Add, sum, index)) {
            let distance = editor.binary(Op::Mul, index, factor);
            address = editor.binary(Op::Add, address, distance);
        }
    }
    address
}
