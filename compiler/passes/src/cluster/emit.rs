//! Writes the calls that tell the runtime about blocks and nests.

use super::classes::Class;
use super::needs::Needs;
use super::program::{Decisions, Program};
use super::touches::{Axis, Touch};
use crate::loops::Writer;
use farro_abi::Entry;
use farro_abi::dist::{self, EVERY_RANK, FAR, MOST_AXES};
use farro_analysis::footprint::without_traps;
use farro_analysis::poly::Poly;
use farro_ir::high::{Call, Expr, Reach, Ref, StmtKind};
use farro_ir::{Cond, Object, ObjectId, Op, Scalar, Storage, Symbol};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cell::Cell;

/// A nest as the runtime gets it.
pub struct Described<'a> {
    pub runners: i64,
    pub work: Expr,
    pub result_bytes: Expr,
    pub axes: &'a [Axis],
    /// Of each axis.
    pub counts: &'a [Expr],
    pub is_copy: bool,
    pub touches: Vec<&'a Touch>,
}

#[derive(Clone, Copy)]
pub struct Emitter<'a> {
    pub program: &'a Program<'a>,
    pub decisions: &'a Decisions,
    /// The procedure's position in the module.
    pub at: usize,
    /// How many sites the program has so far.
    pub sites: &'a Cell<i64>,
}

pub fn call(writer: &mut Writer, entry: &Entry, args: Vec<Expr>, reaches: &[Reach]) -> Expr {
    let result = entry.result.map(|result| writer.proc.temp(result.scalar.into()));
    writer.push(StmtKind::Call(Call { reaches: reaches.to_vec(), ..Call::runtime(entry, args, result) }));
    result.map_or(false.into(), Expr::from)
}

/// It is a target, so that every call into the runtime may change it.
fn scattered_classes(writer: &mut Writer) -> ObjectId {
    let storage = Storage::Static { symbol: Symbol::new(dist::SCATTERED_CLASSES), offset: 0, bytes: 8 };
    let known = writer.proc.objects.iter().rfind(|(_, object)| object.storage == storage).map(|(id, _)| id);
    known.unwrap_or_else(|| writer.proc.objects.push(Object { target: true, ..Object::new("", storage) }))
}

impl Emitter<'_> {
    pub fn class(&self, object: ObjectId) -> Option<Class> {
        let is_original = self.program.module.procs[self.at].objects.is_valid(object);
        is_original.then(|| self.program.classes.of_object(self.at, object))
    }

    pub fn is_scattered(&self, object: ObjectId) -> bool {
        self.class(object).is_some_and(|class| self.decisions.is_scattered(class))
    }

    /// The procedure's objects in `classes`. The runtime may write them, so no access may move across its call.
    pub fn reaches(&self, classes: impl Iterator<Item = Class>) -> Vec<Reach> {
        let (classes, objects) = (classes.collect_vec(), &self.program.module.procs[self.at].objects);
        let reached = objects.keys().filter(|&id| self.class(id).is_some_and(|class| classes.contains(&class)));
        reached.map(|object| Reach { object, writable: true, deep: false }).collect()
    }

    /// Whether some rank lacks part of any of `classes`.
    pub fn any_is_scattered(&self, classes: impl Iterator<Item = Class>, writer: &mut Writer) -> Expr {
        let numbers = classes.filter_map(|class| self.decisions.enrolled.get(&class)?.number);
        match numbers.fold(0i64, |mask, number| mask | 1 << (number % 64)) {
            0 => false.into(),
            mask => (Ref::start(scattered_classes(writer)).load(Scalar::I64) & mask).compare(Cond::Ne, 0),
        }
    }

    pub fn enrol(&self, class: Option<Class>, start: Expr, bytes: Expr, writer: &mut Writer) {
        if let Some(enrolled) = class.and_then(|class| self.decisions.enrolled.get(&class)) {
            let args = vec![start, bytes, enrolled.number.unwrap_or(-1).into(), enrolled.turn.into()];
            call(writer, dist::dist_enrol::ENTRY, args, &[]);
        }
    }

    pub fn forget(&self, class: Option<Class>, start: Expr, writer: &mut Writer) {
        if class.is_some_and(|class| self.decisions.enrolled.contains_key(&class)) {
            call(writer, dist::dist_forget::ENTRY, vec![start], &[]);
        }
    }

    pub fn gather(&self, classes: impl Iterator<Item = Class>, writer: &mut Writer) {
        for (class, number) in classes.filter_map(|class| Some((class, self.decisions.enrolled.get(&class)?.number?))) {
            let is_needed = self.any_is_scattered([class].into_iter(), writer);
            let reaches = self.reaches([class].into_iter());
            writer.when(is_needed, |writer| _ = call(writer, dist::dist_gather::ENTRY, vec![number.into()], &reaches));
        }
    }

    /// Gives every rank what `needs` reads, for statements that take `work` cycles.
    pub fn fetch(&self, needs: &Needs, work: Expr, writer: &mut Writer) {
        self.gather(needs.gathers.iter().copied(), writer);
        let is_wanted = |touch: &&Touch| {
            !touch.writes && self.decisions.is_scattered(touch.class) && !needs.gathers.contains(&touch.class)
        };
        let touches = needs.touches.iter().filter(is_wanted).collect_vec();
        let is_needed = self.any_is_scattered(touches.iter().map(|touch| touch.class), writer);
        let nest = Described {
            runners: EVERY_RANK,
            work,
            result_bytes: 0.into(),
            axes: &[],
            counts: &[],
            is_copy: false,
            touches,
        };
        if !nest.touches.is_empty() {
            writer.when(is_needed, |writer| self.begin(&nest, writer));
        }
    }

    /// Gives every rank the `bytes` at `place`.
    pub fn fetch_place(&self, place: &Ref, bytes: Expr, writer: &mut Writer) {
        self.fetch_runs(place, [bytes, 1.into(), 0.into()], writer);
    }

    /// `runs` are as `dist_fetch` takes them.
    pub fn fetch_runs(&self, place: &Ref, runs: [Expr; 3], writer: &mut Writer) {
        if let Some(class) = self.class(place.object).filter(|&class| self.decisions.is_scattered(class)) {
            let (is_needed, reaches) =
                (self.any_is_scattered([class].into_iter(), writer), self.reaches([class].into_iter()));
            writer.when(is_needed, |writer| {
                _ = call(
                    writer,
                    dist::dist_fetch::ENTRY,
                    [place.clone().address()].into_iter().chain(runs).collect(),
                    &reaches,
                )
            });
        }
    }

    /// Gives every rank what it needs to evaluate `exprs`.
    pub fn fetch_loads<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, writer: &mut Writer) {
        let mut loads = Vec::new();
        for expr in exprs {
            expr.walk(&mut |node| match node {
                Expr::Load(ty, place) if self.is_scattered(place.object) => loads.push((ty.bytes(), &**place)),
                _ => {}
            });
        }
        loads.into_iter().unique().for_each(|(bytes, place)| self.fetch_place(place, bytes.into(), writer));
    }

    /// Like `fetch_loads`, but each rank gets the values alone, and `exprs` then read those.
    pub fn fetch_values<'e>(&self, exprs: impl IntoIterator<Item = &'e mut Expr>, writer: &mut Writer) {
        let mut fetched = FxHashMap::<Expr, Expr>::default();
        for expr in exprs {
            expr.walk_mut(&mut |node| {
                if let Expr::Load(ty, place) = &*node
                    && self.is_scattered(place.object)
                {
                    *node = fetched.entry(node.clone()).or_insert_with(|| self.fetch_value(*ty, place, writer)).clone();
                }
            });
        }
    }

    fn fetch_value(&self, ty: Scalar, place: &Ref, writer: &mut Writer) -> Expr {
        let (class, cell) = (self.class(place.object), writer.proc.new_local(Some(dist::VALUE_BYTES as u64)));
        let is_needed = self.any_is_scattered(class.into_iter(), writer);
        let mut reaches = self.reaches(class.into_iter());
        reaches.push(Reach { object: cell, writable: true, deep: false });
        let args = vec![Ref::start(cell).address(), place.clone().address(), ty.bytes().into()];
        let fetch = writer.nested(|writer| _ = call(writer, dist::dist_fetch_value::ENTRY, args, &reaches));
        let load = writer.nested(|writer| writer.push(StmtKind::Store(Ref::start(cell), place.clone().load(ty))));
        writer.branch(is_needed, fetch, load);
        Ref::start(cell).load(ty)
    }

    pub fn new_site(&self) -> i64 {
        self.sites.replace(self.sites.get() + 1)
    }

    pub fn begin(&self, nest: &Described, writer: &mut Writer) {
        let mut words = vec![self.new_site().into(), nest.runners.into(), nest.work.clone(), nest.result_bytes.clone()];
        words.extend((0..MOST_AXES).map(|axis| nest.counts.get(axis).cloned().unwrap_or(1.into())));
        words.push((0..).zip(nest.axes).map(|(at, axis)| i64::from(axis.is_ordered) << at).sum::<i64>().into());
        words.extend([nest.is_copy.into(), nest.touches.len() as i64].map(Expr::from));
        debug_assert_eq!(words.len() * 8, size_of::<dist::Nest>());
        for touch in &nest.touches {
            words.extend([&touch.anchor, &touch.offset].map(without_traps));
            let mode = if touch.fills {
                dist::FILLS
            } else if touch.writes {
                dist::MAY_WRITE
            } else {
                dist::READS
            };
            words.extend([mode, touch.is_exact.into()].map(Expr::from));
            words.extend((0..MOST_AXES).flat_map(|axis| active(&touch.facts, nest.axes, axis)));
            words.push((touch.subscripts.len() as i64).into());
            for it in &touch.subscripts {
                let (axis, divisor) = (Poly::from(it.axis as i64), Poly::from(it.divisor));
                let fields =
                    [&it.stride, &axis, &it.low.start, &it.low.step, &it.high.start, &it.high.step, &divisor, &it.room];
                words.extend(fields.map(without_traps));
            }
        }
        self.fetch_loads(&words, writer);
        let (count, reaches) = (words.len() as i64, self.reaches(nest.touches.iter().map(|touch| touch.class)));
        let record = writer.proc.new_local(Some(count as u64 * 8));
        writer.push(StmtKind::Reserve { object: record, bytes: (count * 8).into() });
        (0..).zip(words).for_each(|(at, word)| writer.push(StmtKind::Store(Ref::start(record).field(at * 8), word)));
        call(writer, dist::dist_begin::ENTRY, vec![Ref::start(record).address(), count.into()], &reaches);
        writer.push(StmtKind::Release(record));
    }
}

/// The first and the last iteration of `axis` at which none of `facts` is negative. Fixed facts count against axis 0.
fn active(facts: &[Poly], axes: &[Axis], axis: usize) -> [Expr; 2] {
    let (mut first, mut last) = (Expr::from(0), Expr::from(FAR));
    for fact in facts.iter().filter(|fact| axes.iter().position(|it| fact.mentions(it.iteration)).unwrap_or(0) == axis)
    {
        let (step, rest) = axes.get(axis).map_or((0.into(), fact.clone()), |it| fact.split(&it.iteration.into()));
        let (step, rest) =
            (step.as_constant().expect("facts have constant steps"), without_traps(&rest).convert(Scalar::I64));
        // Division rounds towards zero, which only widens the range.
        match step.signum() {
            1 => first = first.binary(Op::Max, -rest / step),
            -1 => last = last.binary(Op::Min, rest / -step),
            _ => last = rest.compare(Cond::Lt, 0).select((-1).into(), last),
        }
    }
    [first, last]
}
