//! Liveness of the scalars of a procedure that has just been lowered, in which each is still a memory object.

use farro_analysis::call_graph::matches_signature;
use farro_analysis::effects::addressed;
use farro_ir::high::{Call, Callee, Expr, Label, Module, Proc, Stmt, StmtKind, walk};
use farro_ir::{ObjectId, Storage, Symbol};
use farro_source::Span;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// Objects with offsets, since a complex number is set in two steps.
pub type Parts = BTreeSet<(ObjectId, i64)>;

/// What a procedure does with a scalar argument.
struct Use {
    reads_first: Vec<i64>,
    always_sets: Vec<i64>,
}

/// By procedure and position.
#[derive(Default)]
pub struct Arguments(FxHashMap<Symbol, (usize, FxHashMap<usize, Use>)>);

impl Arguments {
    /// `order` has callees first.
    pub fn of(module: &Module, order: &[usize]) -> Arguments {
        let mut arguments = Arguments::default();
        for (at, proc) in order.iter().map(|&at| (at, &module.procs[at])) {
            let is_argument = |id: &ObjectId| matches!(proc.objects[*id].storage, Storage::Param(_));
            let mut flow =
                Flow::new(proc, module, &arguments, proc.objects.keys().filter(is_argument).map(|id| (id, None)));
            let (read, all) = (flow.live_before(&proc.body, &Parts::new()), flow.parts.clone());
            let kept = flow.live_before(&proc.body, &all);
            let uses = flow.objects().into_iter().filter_map(|object| {
                let Storage::Param(position) = proc.objects[object].storage else { return None };
                let offsets = all.iter().filter(|part| part.0 == object);
                let reads_first = offsets.clone().filter(|part| read.contains(part)).map(|part| part.1).collect();
                let always_sets = offsets.filter(|part| !kept.contains(part)).map(|part| part.1).collect();
                Some((position as usize, Use { reads_first, always_sets }))
            });
            let uses = uses.collect();
            arguments.0.insert(proc.name.clone(), (at, uses));
        }
        arguments
    }

    fn use_of(&self, call: &Call, position: usize, module: &Module) -> Option<&Use> {
        let Callee::Direct(symbol) = &call.callee else { return None };
        let (callee, uses) = self.0.get(symbol)?;
        uses.get(&position).filter(|_| matches_signature(call, &module.procs[*callee]))
    }
}

pub struct Flow<'a> {
    module: &'a Module,
    arguments: &'a Arguments,
    /// Of the objects that are only loaded, stored and passed.
    pub parts: Parts,
    at_end: Parts,
    at_labels: FxHashMap<Label, Parts>,
    /// At the top of each loop, by its address.
    at_loops: FxHashMap<*const Stmt, Parts>,
    /// What is live after each statement of the source, in the last block asked about.
    pub after: FxHashMap<Span, Parts>,
    has_grown: bool,
}

impl<'a> Flow<'a> {
    /// Each candidate comes with the offset of its last part, where that is known.
    pub fn new(
        proc: &Proc,
        module: &'a Module,
        arguments: &'a Arguments,
        candidates: impl Iterator<Item = (ObjectId, Option<i64>)>,
    ) -> Flow<'a> {
        let candidates: FxHashMap<_, _> = candidates.collect();
        let start = |object: ObjectId| match proc.objects[object].storage {
            Storage::Param(position) => Expr::Var(proc.params[position as usize]),
            _ => Expr::Base(object),
        };
        let starts: FxHashMap<Expr, ObjectId> = candidates.keys().map(|&object| (start(object), object)).collect();
        // Each mention of an object's start must be matched by a use that is understood.
        let (mut mentions, mut parts) = (FxHashMap::<ObjectId, i64>::default(), Parts::new());
        let mut understood = Vec::new();
        walk(&proc.body, &mut |stmt| {
            let mut access = |place: &farro_ir::high::Ref| {
                if place.dims.is_empty() && starts.get(&place.base) == Some(&place.object) {
                    understood.push(place.object);
                    parts.insert((place.object, place.offset));
                }
            };
            for expr in stmt.exprs() {
                expr.walk(&mut |node| match node {
                    Expr::Load(_, place) => access(place),
                    Expr::Var(_) | Expr::Base(_) => {
                        starts.get(node).into_iter().for_each(|it| *mentions.entry(*it).or_default() += 1)
                    }
                    _ => {}
                });
            }
            match &stmt.kind {
                StmtKind::Store(to, _) => access(to),
                StmtKind::Call(call) => {
                    for (position, arg) in call.args.iter().enumerate() {
                        let Some(object) = whole(&arg.value).filter(|object| candidates.contains_key(object)) else {
                            continue;
                        };
                        let known = arguments.use_of(call, position, module);
                        understood.extend((known.is_some() || candidates[&object].is_some()).then_some(object));
                        parts.extend(
                            known
                                .iter()
                                .flat_map(|it| it.reads_first.iter().chain(&it.always_sets))
                                .map(|&at| (object, at)),
                        );
                    }
                }
                _ => {}
            }
        });
        understood.into_iter().for_each(|object| *mentions.entry(object).or_default() -= 1);
        parts.extend(candidates.iter().flat_map(|(&object, last)| [(object, 0), (object, last.unwrap_or(0))]));
        parts.retain(|(object, _)| mentions.get(object).is_none_or(|left| *left == 0));
        let (at_labels, at_loops, after) = Default::default();
        Flow { module, arguments, parts, at_end: Parts::new(), at_labels, at_loops, after, has_grown: false }
    }

    pub fn objects(&self) -> BTreeSet<ObjectId> {
        self.parts.iter().map(|part| part.0).collect()
    }

    /// What `block` may read before it sets it, if `at_end` is read after it. No jump may leave it.
    pub fn live_before(&mut self, block: &[Stmt], at_end: &Parts) -> Parts {
        (self.at_end, self.at_labels, self.at_loops) = (at_end.clone(), FxHashMap::default(), FxHashMap::default());
        loop {
            (self.has_grown, self.after) = (false, FxHashMap::default());
            let live = self.block(block, at_end.clone());
            if !self.has_grown {
                return live;
            }
        }
    }

    fn block(&mut self, block: &[Stmt], mut live: Parts) -> Parts {
        for stmt in block.iter().rev() {
            self.after.entry(stmt.span).or_insert_with(|| live.clone());
            live = self.stmt(stmt, live);
            for expr in stmt.exprs() {
                expr.walk(&mut |node| {
                    if let Expr::Load(_, place) = node {
                        live.extend(self.parts.get(&(place.object, place.offset)));
                    }
                });
            }
        }
        live
    }

    fn stmt(&mut self, stmt: &Stmt, mut live: Parts) -> Parts {
        match &stmt.kind {
            StmtKind::Store(to, _) => _ = live.remove(&(to.object, to.offset)),
            StmtKind::Call(call) => {
                let passed = call.args.iter().enumerate().filter_map(|(at, arg)| Some((at, whole(&arg.value)?)));
                let uses: Vec<_> =
                    passed.map(|(at, object)| (object, self.arguments.use_of(call, at, self.module))).collect();
                for (object, known) in &uses {
                    known.iter().flat_map(|it| &it.always_sets).for_each(|&at| _ = live.remove(&(*object, at)));
                }
                for (object, known) in uses {
                    let own = self.parts.range((object, 0)..=(object, i64::MAX));
                    live.extend(own.filter(|part| known.is_none_or(|it| it.reads_first.contains(&part.1))));
                }
            }
            StmtKind::If { .. } | StmtKind::Switch { .. } => {
                return stmt.blocks().into_iter().flat_map(|block| self.block(block, live.clone())).collect();
            }
            StmtKind::Loop(_) | StmtKind::Repeat(_) => {
                let mut at_top = self.at_loops.remove(&std::ptr::from_ref(stmt)).unwrap_or_default();
                at_top.extend(live.into_iter().filter(|_| matches!(stmt.kind, StmtKind::Loop(_))));
                let known = at_top.len();
                at_top.extend(self.block(stmt.blocks()[0], at_top.clone()));
                self.has_grown |= at_top.len() > known;
                self.at_loops.insert(stmt, at_top.clone());
                return at_top;
            }
            StmtKind::Label(label) => {
                self.has_grown |= self.at_labels.insert(*label, live.clone()).as_ref() != Some(&live)
            }
            StmtKind::Goto(label) => return self.at_labels.get(label).cloned().unwrap_or_default(),
            StmtKind::Return(_) => return self.at_end.clone(),
            StmtKind::Unreachable => live.clear(),
            _ => {}
        }
        live
    }
}

/// The object whose start `argument` is.
fn whole(argument: &Expr) -> Option<ObjectId> {
    addressed(argument)
        .filter(|_| !matches!(argument, Expr::Address(place) if place.offset != 0 || !place.dims.is_empty()))
}
