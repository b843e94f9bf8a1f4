//! Packs like operations in the straight-line code of a scalar loop into 128-bit vectors, as for the parts of a complex number.
//!
//! It starts from stores to neighbouring elements, and follows their operands back for as long as the lanes do the same.
//! Only the stores are removed. The scalar operations stay for whatever else uses them, so no lane is ever extracted.

use super::editor::Editor;
use super::memory::{Aliases, Place, Touch, Writes};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::SecondaryMap;
use farro_ir::low::{Function, Inst, InstKind, Value, Values};
use farro_ir::{Op, Type};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub const PASS: Pass<Function> = Pass { name: "bundles", needs: CFG_AND_LOOPS, invalidates: &[], after: &[], run };

const VECTOR_BYTES: i64 = 16;
/// How many instructions an access may pass to join the others of its bundle, and how deep operands are followed.
const REACH: usize = 100;
const DEEPEST: usize = 24;

/// Stores that become one, by their positions in the block and in order of address.
struct Seed {
    stores: SmallVec<[usize; 4]>,
    place: Place,
    /// The position of the last.
    end: usize,
}

/// How the vector of a bundle of values is made.
enum Recipe {
    /// From the scalars.
    Assemble,
    /// At this position. The lanes may lie in memory from last to first.
    Load {
        at: usize,
        place: Place,
        is_reversed: bool,
    },
    Apply {
        op: Op,
        operands: Vec<Values>,
    },
}

struct Packer<'a> {
    function: &'a Function,
    insts: &'a [Inst],
    positions: FxHashMap<Value, usize>,
    aliases: &'a Aliases,
    /// What the loop round the block writes.
    writes: &'a Writes,
    is_invariant: &'a dyn Fn(Value) -> bool,
    seeds: Vec<Seed>,
    /// Operands come before their users.
    recipes: IndexMap<Values, Recipe>,
}

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let stores_reals = |inst: &&Inst| scalar_store(function, inst).is_some();
    let has_stores = |block| function.blocks[block].insts.iter().filter(stores_reals).count() > 1;
    let blocks = facts.cfg().order.iter().filter(|&&block| !function.blocks[block].cold && has_stores(block));
    let blocks = blocks.filter_map(|&block| Some((block, facts.loops().innermost(block)?))).collect_vec();
    if blocks.is_empty() {
        return false;
    }
    let (aliases, mut uses) = (Aliases::new(function, facts.cfg()), SecondaryMap::<Value, u32>::new());
    function.layout.iter().flat_map(|&block| function.blocks[block].uses()).for_each(|value| uses[value] += 1);
    let (mut editor, mut changed, loops) = (Editor::new(function, None), false, facts.loops());
    for (block, lp) in blocks {
        let (function, insts) = (&*editor.function, &editor.function.blocks[block].insts);
        let is_invariant = |value| editor.as_const(value).is_some() || !loops.contains(lp, editor.home(value));
        let writes = Writes::in_blocks(function, &loops[lp].blocks);
        let positions = (0..).zip(insts).filter_map(|(at, inst)| Some((*inst.results.first()?, at))).collect();
        let (seeds, recipes) = (Vec::new(), IndexMap::new());
        let (aliases, writes, is_invariant) = (&aliases, &writes, &is_invariant);
        let mut packer = Packer { function, insts, positions, aliases, writes, is_invariant, seeds, recipes };
        packer.plan();
        if packer.pays(&uses) {
            let Packer { seeds, recipes, positions, .. } = packer;
            editor.block = block;
            rewrite(&mut editor, &seeds, recipes, &positions);
            changed = true;
        }
    }
    changed
}

fn scalar_store(function: &Function, inst: &Inst) -> Option<Place> {
    let is_real = |place: &Place| !place.ty.is_vector() && place.ty.scalar.is_float() && place.ty.scalar.bytes() <= 8;
    matches!(inst.kind, InstKind::Store(_)).then(|| Place::of(function, inst).filter(is_real))?
}

fn vector_type(scalar: Type) -> Type {
    scalar.scalar.by((VECTOR_BYTES / scalar.scalar.bytes()) as u8)
}

/// The place that covers `places`, if each follows the one before and they fill a vector.
fn joined(places: &[Place]) -> Option<Place> {
    let follows = |(a, b): (&Place, &Place)| *b == Place { offset: a.bytes().end as i32, ..*a };
    let ty = vector_type(places[0].ty);
    (places.len() == ty.lanes.into() && places.iter().tuple_windows().all(follows)).then(|| Place { ty, ..places[0] })
}

impl Packer<'_> {
    fn plan(&mut self) {
        let stores = (0..).zip(self.insts).filter_map(|(at, inst)| Some((scalar_store(self.function, inst)?, at)));
        let stores = stores.sorted_by_key(|(place, at)| (place.address, place.object, place.offset, *at)).collect_vec();
        let mut rest = &stores[..];
        while let Some((first, _)) = rest.first() {
            let seed = rest.get(..vector_type(first.ty).lanes.into()).and_then(|stores| self.seed(stores));
            rest = &rest[seed.as_ref().map_or(1, |seed| seed.stores.len())..];
            self.seeds.extend(seed);
        }
        // A seed that needs more assembling than it has vector operations is dropped, with what only it needs.
        let keep = (0..self.seeds.len()).map(|at| {
            self.recipes.clear();
            self.follow(self.stored(&self.seeds[at]), 0);
            1 + self.cost() < self.seeds[at].stores.len() * (1 + self.vector_operations())
        });
        let mut keep = keep.collect_vec().into_iter();
        self.seeds.retain(|_| keep.next() == Some(true));
        self.recipes.clear();
        self.seeds.iter().map(|seed| self.stored(seed)).collect_vec().into_iter().for_each(|it| self.follow(it, 0));
    }

    /// `stores` as one, if nothing that each would pass on its way to the last touches its place.
    fn seed(&self, stores: &[(Place, usize)]) -> Option<Seed> {
        let place = joined(&stores.iter().map(|it| it.0).collect_vec())?;
        let end = stores.iter().map(|it| it.1).max()?;
        let can_wait = |&(place, at): &(Place, usize)| {
            let touches =
                |inst| Touch::read_by(self.function, inst).into_iter().chain(Touch::written_by(self.function, inst));
            let mut passed = self.insts[at..=end].iter().skip(1).flat_map(touches);
            end - at <= REACH && !passed.any(|touch| self.aliases.reaches(&self.function.objects, touch, place))
        };
        stores.iter().all(can_wait).then(|| Seed { stores: stores.iter().map(|it| it.1).collect(), place, end })
    }

    fn stored(&self, seed: &Seed) -> Values {
        seed.stores.iter().map(|&at| self.insts[at].args[1]).collect()
    }

    fn inst(&self, value: Value) -> Option<&Inst> {
        self.positions.get(&value).map(|&at| &self.insts[at])
    }

    fn loaded(&self, value: Value) -> Option<Place> {
        Place::of(self.function, self.inst(value)?)
    }

    fn follow(&mut self, bundle: Values, depth: usize) {
        if self.recipes.contains_key(&bundle) {
            return;
        }
        let is_varied = bundle.iter().all_unique() && depth < DEEPEST;
        let recipe = is_varied.then(|| self.as_load(&bundle).or_else(|| self.as_operation(&bundle))).flatten();
        if let Some(Recipe::Apply { operands, .. }) = &recipe {
            operands.iter().for_each(|operand| self.follow(operand.clone(), depth + 1));
        }
        self.recipes.insert(bundle, recipe.unwrap_or(Recipe::Assemble));
    }

    fn as_load(&self, bundle: &[Value]) -> Option<Recipe> {
        let mut places: Vec<Place> = bundle.iter().map(|&value| self.loaded(value)).collect::<Option<_>>()?;
        let (objects, at) = (&self.function.objects, bundle.iter().map(|value| self.positions[value]).min()?);
        let can_come_early = |(value, &place): (&Value, &Place)| {
            let own = self.positions[value];
            let passed = self.insts[at..own].iter().filter_map(|inst| Touch::written_by(self.function, inst));
            // A seed's stores will all stand where its last does.
            let is_delayed = |seed: &&Seed| seed.end >= at && seed.stores.iter().any(|&store| store < at);
            let delayed = self.seeds.iter().filter(is_delayed).map(|seed| Touch::Place(seed.place));
            own - at <= REACH && !passed.chain(delayed).any(|touch| self.aliases.reaches(objects, touch, place))
        };
        bundle.iter().zip(&places).all(can_come_early).then_some(())?;
        let is_reversed = places[0].offset > places[1].offset;
        if is_reversed {
            places.reverse();
        }
        let place = joined(&places)?;
        // A load that spans two recent stores must wait until both have reached the cache.
        let is_stored_alike = self.seeds.iter().any(|seed| seed.place == place);
        let anywhere = Place { address: bundle[0], ..place };
        (is_stored_alike || !self.writes.may_change(self.aliases, objects, anywhere)).then_some(Recipe::Load {
            at,
            place,
            is_reversed,
        })
    }

    fn as_operation(&self, bundle: &[Value]) -> Option<Recipe> {
        use Op::*;
        let insts: Vec<&Inst> = bundle.iter().map(|&value| self.inst(value)).collect::<Option<_>>()?;
        let Ok(&InstKind::Op(op @ (Add | Sub | Mul | Div | Fma | Neg | Abs | Sqrt))) =
            insts.iter().map(|inst| &inst.kind).all_equal_value()
        else {
            return None;
        };
        let mut rows: Vec<Values> = insts.iter().map(|inst| inst.args.clone()).collect();
        for at in (1..rows.len()).filter(|_| matches!(op, Add | Mul | Fma)) {
            let likeness = |[a, b]: [usize; 2]| {
                self.likeness(rows[at - 1][0], rows[at][a]) + self.likeness(rows[at - 1][1], rows[at][b])
            };
            if likeness([1, 0]) > likeness([0, 1]) {
                rows[at].swap(0, 1);
            }
        }
        let operands = (0..op.arity()).map(|at| rows.iter().map(|row| row[at]).collect()).collect();
        Some(Recipe::Apply { op, operands })
    }

    /// How well the two suit neighbouring lanes.
    fn likeness(&self, a: Value, b: Value) -> u32 {
        match (self.loaded(a), self.loaded(b)) {
            _ if a == b || (self.is_invariant)(a) && (self.is_invariant)(b) => 2,
            (Some(a), Some(b)) => 2 * u32::from(a.address == b.address && a.object == b.object),
            _ => self.inst(a).zip(self.inst(b)).is_some_and(|(a, b)| a.kind == b.kind).into(),
        }
    }

    fn vector_operations(&self) -> usize {
        self.recipes.values().filter(|recipe| !matches!(recipe, Recipe::Assemble)).count()
    }

    /// The instructions that the recipes take in each iteration.
    fn cost(&self) -> usize {
        let cost = |(bundle, recipe): (&Values, &Recipe)| match recipe {
            Recipe::Assemble if bundle.iter().all(|&value| (self.is_invariant)(value)) => 0,
            Recipe::Assemble if bundle.iter().all_equal() => 1,
            Recipe::Assemble => bundle.len(),
            Recipe::Load { is_reversed, .. } => 1 + usize::from(*is_reversed),
            Recipe::Apply { .. } => 1,
        };
        self.recipes.iter().map(cost).sum()
    }

    /// Whether clearly more scalar instructions would be left unused than vector ones are added.
    fn pays(&self, uses: &SecondaryMap<Value, u32>) -> bool {
        let assembled = self.recipes.iter().filter(|(_, recipe)| matches!(recipe, Recipe::Assemble));
        let needed: FxHashSet<Value> = assembled.flat_map(|(bundle, _)| bundle.iter().copied()).collect();
        let mut unused = self.seeds.iter().flat_map(|seed| self.stored(seed)).collect_vec();
        let (mut removed, mut lost) = (unused.len(), FxHashMap::<Value, u32>::default());
        while let Some(value) = unused.pop() {
            let lost = lost.entry(value).or_default();
            *lost += 1;
            if let Some(inst) = self.inst(value).filter(|_| *lost == uses[value] && !needed.contains(&value)) {
                removed += usize::from(!matches!(inst.kind, InstKind::Const(_)));
                unused.extend(inst.args.iter().filter(|_| matches!(inst.kind, InstKind::Op(_))));
            }
        }
        4 * (self.cost() + self.seeds.len()) <= 3 * removed && removed > 0
    }
}

/// Writes each vector instruction as soon as its operands are ready.
fn rewrite(
    editor: &mut Editor,
    seeds: &[Seed],
    recipes: IndexMap<Values, Recipe>,
    positions: &FxHashMap<Value, usize>,
) {
    // How many of the block's instructions come before each.
    let mut ready = IndexMap::<&Values, usize>::new();
    for (bundle, recipe) in &recipes {
        let after = match recipe {
            Recipe::Assemble => bundle.iter().filter_map(|value| positions.get(value)).map(|at| at + 1).max(),
            Recipe::Load { at, .. } => Some(*at),
            Recipe::Apply { operands, .. } => {
                operands.iter().map(|it| ready[it]).chain(bundle.iter().map(|it| positions[it]).min()).max()
            }
        };
        ready.insert(bundle, after.unwrap_or(0));
    }
    let mut pending = ready.into_iter().sorted_by_key(|&(_, after)| after).peekable();
    let (insts, mut vectors) = (std::mem::take(&mut editor.function.blocks[editor.block].insts), FxHashMap::default());
    for (at, inst) in insts.iter().enumerate() {
        editor.span = inst.span;
        while let Some((bundle, _)) = pending.next_if(|&(_, after)| after <= at) {
            let ty = vector_type(editor.ty(bundle[0]));
            let apply = |editor: &mut Editor, op, args: &[Value]| editor.emit(InstKind::Op(op), args, ty);
            let vector = match &recipes[bundle] {
                Recipe::Assemble => {
                    let others = (0..).zip(bundle).filter(|(_, value)| **value != bundle[0]);
                    let first = apply(editor, Op::Splat, &bundle[..1]);
                    others.fold(first, |vector, (lane, &value)| apply(editor, Op::Insert(lane), &[vector, value]))
                }
                Recipe::Load { place, is_reversed, .. } => {
                    let loaded = editor.emit(InstKind::Load(place.access()), &[place.address], ty);
                    if *is_reversed { apply(editor, Op::Reverse, &[loaded]) } else { loaded }
                }
                Recipe::Apply { op, operands } => {
                    apply(editor, *op, &operands.iter().map(|it| vectors[it]).collect_vec())
                }
            };
            vectors.insert(bundle, vector);
        }
        match seeds.iter().find(|seed| seed.stores.contains(&at)) {
            None => editor.push(inst.clone()),
            Some(seed) if seed.end == at => {
                let stored: Values = seed.stores.iter().map(|&at| insts[at].args[1]).collect();
                let args = [seed.place.address, vectors[&stored]][..].into();
                editor.push(Inst { kind: InstKind::Store(seed.place.access()), args, ..inst.clone() });
            }
            Some(_) => {}
        }
    }
}
