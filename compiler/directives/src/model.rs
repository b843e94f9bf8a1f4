//! Two views of each procedure: as it was lowered, and normalized without any change that a directive could not make.

use crate::scalars::{Arguments, Flow, Parts};
use crate::sites::{Kind, Routine, Site, Variable};
use farro_analysis::call_graph::CallGraph;
use farro_analysis::effects::Effects;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::poly::Poly;
use farro_insight::outline::summarize;
use farro_ir::high::{Arg, Block, Call, Callee, Expr, Loop, LoopKind, Module, Proc, Stmt, StmtKind, walk, walk_mut};
use farro_ir::{Effect, Linkage, ObjectId, Op, Scalar, Storage, Symbol};
use farro_passes::normalize::tree::{any_stmt, edit_body, is_cycle, walk_exprs};
use farro_passes::{Context, Settings, threads};
use farro_sema::typed::Type;
use farro_source::Span;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// The passes that neither take a variable out of memory across iterations, nor give a loop versions.
const FAITHFUL_PASSES: &[&str] = &[
    "repeats",
    "branches",
    "promote_locals",
    "coalesce",
    "propagate",
    "dead",
    "hoist",
    "load_arguments",
    "counted",
    "compact",
];

/// A call that marks a site through normalization. Its arguments are the site's number and the values of some variables.
const PROBE: &str = "farro.probe";

pub struct Model<'a> {
    pub settings: &'a Settings,
    /// As lowered, with summaries in its calls.
    pub written: Module,
    pub subjects: Vec<Subject<'a>>,
    arguments: Arguments,
}

/// A procedure that has sites.
pub struct Subject<'a> {
    pub routine: &'a Routine,
    position: usize,
    /// The local numbers and logicals that only their names lead to. Normalization may do with them what it likes.
    pub plain: BTreeSet<ObjectId>,
    /// By site.
    live_after: Vec<Option<Parts>>,
    /// The procedure's own objects, by their storage in a view.
    stored: FxHashMap<Storage, ObjectId>,
    /// In the second, each statement that may become a task stands in a loop of one iteration.
    pub views: [Option<View>; 2],
}

pub struct View {
    pub proc: Proc,
    pub irregular: IrregularLabels,
    /// By site: the loop, and what some of the user's integers hold while it runs.
    pub loops: FxHashMap<usize, (Stmt, Vec<(String, Poly)>)>,
}

/// The plain scalars that a site may change.
pub struct Scalars {
    pub written: BTreeSet<ObjectId>,
    /// Those that it may read before it sets them, and those that it may leave as they were.
    pub exposed: BTreeSet<ObjectId>,
    pub unset: BTreeSet<ObjectId>,
    pub live_after: BTreeSet<ObjectId>,
}

impl<'a> Model<'a> {
    pub fn new(mut module: Module, routines: &[&'a Routine], settings: &'a Settings) -> Model<'a> {
        let mut written = module.clone();
        summarize(&mut written);
        let arguments = Arguments::of(&written, &CallGraph::of(&written).levels.concat());
        let mut model = Model { settings, written, subjects: Vec::new(), arguments };
        let routines: FxHashMap<Span, _> = routines.iter().map(|&routine| (routine.span, routine)).collect();
        let mut copies = Vec::new();
        for (position, proc) in module.procs.iter().enumerate().filter(|(_, proc)| proc.name.as_str() != "main") {
            let Some(routine) = routines.get(&proc.span) else { continue };
            let mut subject = Subject::new(routine, position, &model);
            let copy = subject.pin_to_memory(proc.clone(), &model);
            for view in 0..if routine.sites.iter().any(|site| site.follows.is_some()) { 2 } else { 1 } {
                let mut copy = Proc { name: Symbol::new(format!("{}.view{view}", proc.name)), ..copy.clone() };
                let names = subject.add_probes(&mut copy, view == 1, &model);
                copies.push((copy, model.subjects.len(), view, names));
            }
            model.subjects.push(subject);
        }
        module.procs.iter_mut().for_each(|proc| proc.linkage = Linkage::Internal);
        module.procs.extend(copies.iter().map(|(copy, ..)| Proc { linkage: Linkage::Export, ..copy.clone() }));
        farro_director::normalize(
            &mut module,
            &Settings { only_passes: Some(FAITHFUL_PASSES), whole_program: false, ..*settings },
        );
        let mut normalized: FxHashMap<_, _> = module.procs.into_iter().map(|proc| (proc.name.clone(), proc)).collect();
        for (copy, subject, view, names) in copies {
            model.subjects[subject].views[view] =
                normalized.remove(&copy.name).map(|proc| View::new(proc, &names, settings));
        }
        model
    }
}

/// The names that the probe of each site passes.
type Probed = FxHashMap<usize, Vec<String>>;

impl<'a> Subject<'a> {
    fn new(routine: &'a Routine, position: usize, model: &Model) -> Subject<'a> {
        let (plain, live_after, stored, views) = Default::default();
        let mut subject = Subject { routine, position, plain, live_after, stored, views };
        let mut flow = subject.flow(model);
        flow.live_before(&subject.written(model).body, &Parts::new());
        subject.live_after = routine.sites.iter().map(|site| flow.after.get(&site.span).cloned()).collect();
        subject.plain = flow.objects();
        subject
    }

    pub fn written<'b>(&self, model: &'b Model) -> &'b Proc {
        &model.written.procs[self.position]
    }

    fn flow<'b>(&self, model: &'b Model) -> Flow<'b> {
        let proc = self.written(model);
        let candidates = proc.objects.iter().filter_map(|(id, object)| {
            let variable = self.routine.variables.get(&object.name).filter(|it| it.is_plain && !it.is_foreign)?;
            let last = if let Type::Complex(kind) = variable.ty { kind.into() } else { 0 };
            matches!(object.storage, Storage::Local { bytes: Some(_) }).then_some((id, Some(last)))
        });
        Flow::new(proc, &model.written, &model.arguments, candidates)
    }

    pub fn variable<'b>(&self, object: ObjectId, model: &'b Model) -> Option<(&'b str, Variable)> {
        let name = &self.written(model).objects[object].name;
        Some((name, *self.routine.variables.get(name)?))
    }

    /// The statements that the site was lowered to.
    pub fn statements<'b>(&self, site: &Site, model: &'b Model) -> &'b [Stmt] {
        let (body, mut blocks) = (&self.written(model).body, Vec::new());
        walk(body, &mut |stmt| blocks.extend(stmt.blocks()));
        let found = [body].into_iter().chain(blocks).find_map(|block| Some(&block[range_of(site, block)?]));
        found.unwrap_or_default()
    }

    /// `block` is the site's statements, or the body of its loop.
    pub fn scalars(&self, site: usize, block: &[Stmt], model: &Model) -> Option<Scalars> {
        let (objects, mut flow) = (&self.written(model).objects, self.flow(model));
        let effects = Effects::of_block(block, objects);
        let written: BTreeSet<_> = self.plain.iter().copied().filter(|id| effects.writes.contains(id)).collect();
        let among = |parts: &Parts| parts.iter().map(|part| part.0).filter(|id| written.contains(id)).collect();
        let (exposed, all) = (among(&flow.live_before(block, &Parts::new())), flow.parts.clone());
        let (unset, live_after) = (among(&flow.live_before(block, &all)), among(self.live_after[site].as_ref()?));
        // Normalization would hide what is done to any other small variable that could not be pinned.
        let is_hidden = |id: &ObjectId| {
            let is_inside = |line| self.routine.sites[site].lines().contains(&line);
            matches!(objects[*id].storage, Storage::Local { bytes: Some(_) })
                && !(objects[*id].name.is_empty() || self.plain.contains(id) || self.stored.values().contains(id))
                && !self.variable(*id, model).is_some_and(|(_, variable)| variable.block.is_some_and(is_inside))
        };
        (!effects.writes.iter().any(is_hidden)).then_some(Scalars { written, exposed, unset, live_after })
    }

    /// The procedure's own object that `root`, of a view, stands for.
    pub fn own_object(&self, root: ObjectId, view: &View, model: &Model) -> Option<ObjectId> {
        let (theirs, ours) = (&view.proc.objects[root], &self.written(model).objects);
        let is_same = |id: &ObjectId| ours[*id].name == theirs.name && ours[*id].storage == theirs.storage;
        match theirs.storage {
            Storage::Local { .. } => ours.keys().find(is_same),
            _ => self.stored.get(&theirs.storage).copied(),
        }
    }

    /// Makes static each local variable that a loop changes, other than the plain ones, so that it stays in memory.
    fn pin_to_memory(&mut self, mut proc: Proc, model: &Model) -> Proc {
        let (written, mut changed) = (self.written(model), BTreeSet::new());
        for stmt in written.body.iter().filter(|stmt| any_stmt(std::slice::from_ref(stmt), &is_cycle)) {
            changed.extend(Effects::of_block(std::slice::from_ref(stmt), &written.objects).writes);
        }
        walk(&proc.body, &mut |stmt| {
            if let StmtKind::Reserve { object, .. } = stmt.kind {
                changed.remove(&object);
            }
        });
        for (id, object) in proc.objects.iter_mut().filter(|(_, object)| !object.name.is_empty()) {
            if let Storage::Local { bytes: Some(bytes) } = object.storage {
                if !changed.contains(&id) || self.plain.contains(&id) {
                    continue;
                }
                object.storage =
                    Storage::Static { symbol: Symbol::new(format!("{PROBE}.{}.{id}", proc.name)), offset: 0, bytes };
            }
            self.stored.insert(object.storage.clone(), id);
        }
        proc
    }

    fn add_probes(&self, proc: &mut Proc, for_tasks: bool, model: &Model) -> Probed {
        let mut probed = Probed::default();
        for (at, site) in self.routine.sites.iter().enumerate() {
            let has_neighbour = site.follows.is_some() || self.routine.sites.iter().any(|it| it.follows == Some(at));
            if matches!(site.kind, Kind::Array(_)) || for_tasks && !has_neighbour {
                continue;
            }
            let values = self.steady_integers(self.statements(site, model), model);
            let args = [Expr::int(Scalar::I32, at as i64)].into_iter().chain(values.values().cloned());
            let args = args.map(|value| Arg { value, writable: false }).collect();
            let probe = Call::new(Callee::Direct(Symbol::new(PROBE)), args, Vec::new(), Effect::WritesArguments);
            probed.insert(at, values.into_keys().collect());
            let index = proc.temp(Scalar::I64);
            let mut probe = Some(StmtKind::Call(probe).at(site.span));
            let mut place = |block: &mut Block| {
                let Some(range) = range_of(site, block).filter(|_| probe.is_some()) else { return };
                if for_tasks {
                    let body = probe.take().into_iter().chain(block.drain(range.clone())).collect();
                    block.insert(
                        range.start,
                        StmtKind::Loop(Loop::new(LoopKind::Generated, index, 1.into(), body)).at(site.span),
                    );
                }
                for stmt in block.iter_mut().filter(|stmt| stmt.span == site.span) {
                    if let StmtKind::Loop(lp @ Loop { kind: LoopKind::Counted, .. }) = &mut stmt.kind {
                        lp.body.splice(..0, probe.take());
                    }
                }
            };
            place(&mut proc.body);
            walk_mut(&mut proc.body, &mut |stmt| stmt.blocks_mut().into_iter().for_each(&mut place));
        }
        probed
    }

    /// The integer variables that `block` reads and leaves alone, which a directive may therefore name.
    fn steady_integers(&self, block: &[Stmt], model: &Model) -> BTreeMap<String, Expr> {
        let objects = &self.written(model).objects;
        let (effects, mut values) = (Effects::of_block(block, objects), BTreeMap::new());
        walk_exprs(block, &mut |expr| {
            if let Expr::Load(_, place) | Expr::Address(place) = expr
                && let Some((name, variable)) = self.variable(place.object, model)
                && let Type::Integer(kind @ (4 | 8)) = variable.ty
                && variable.is_plain
                && variable.block.is_none()
                && (!variable.is_foreign || self.routine.spells(name))
                && !effects.may_write(place.object, objects)
            {
                // A call may take an `I64` for a pointer.
                let value = place.clone().load(if kind == 4 { Scalar::I32 } else { Scalar::I64 });
                values.insert(name.to_owned(), value.cast(Op::Narrow, Scalar::I32));
            }
        });
        values
    }
}

fn range_of(site: &Site, block: &[Stmt]) -> Option<std::ops::Range<usize>> {
    let (first, last) = block.iter().positions(|stmt| stmt.span == site.span).minmax().into_option()?;
    Some(first..last + 1)
}

impl View {
    fn new(mut proc: Proc, probed: &Probed, settings: &Settings) -> View {
        (threads::assertions::PASS.run)(&mut proc, &Default::default(), &mut Context::new(settings));
        for id in proc.objects.keys().collect_vec() {
            let root = &proc.objects[proc.objects.root(id)].storage;
            proc.objects[id].unshared =
                matches!(root, Storage::Static { symbol, .. } if symbol.as_str().starts_with(PROBE));
        }
        let (mut values, mut loops) = (FxHashMap::default(), FxHashMap::default());
        edit_body(&mut proc, |_, body| {
            walk_mut(body, &mut |stmt| {
                let StmtKind::Loop(lp) = &mut stmt.kind else { return };
                lp.body.retain(|inner| match &inner.kind {
                    StmtKind::Call(call) if call.callee == Callee::Direct(Symbol::new(PROBE)) => {
                        let site = call.args[0].value.as_int().expect("a probe starts with its site") as usize;
                        let held = call.args[1..].iter().map(|arg| Poly::of(&arg.value));
                        values.insert(lp.index, (site, probed[&site].iter().cloned().zip(held).collect_vec()));
                        false
                    }
                    _ => true,
                });
            });
        });
        walk(&proc.body, &mut |stmt| {
            if let StmtKind::Loop(lp) = &stmt.kind {
                loops.extend(values.remove(&lp.index).map(|(site, values)| (site, (stmt.clone(), values))));
            }
        });
        View { irregular: IrregularLabels::of(&proc.body), proc, loops }
    }
}
