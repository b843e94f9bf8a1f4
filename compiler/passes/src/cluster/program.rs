//! Decides, over the whole program, which nests are shared among ranks and which memory may be distributed.

use super::classes::{Class, Classes};
use super::nests::Nest;
use super::roles::{Role, Roles};
use farro_abi::dist::SMALLEST_DISTRIBUTED;
use farro_abi::values::move_bytes;
use farro_analysis::call_graph::CallGraph;
use farro_analysis::effects::addressed;
use farro_ir::high::{Call, Callee, Expr, Module, Stmt, StmtKind, Var, walk};
use farro_ir::{Linkage, Objects, Scalar, Storage};
use farro_source::Span;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// How many positions at a time a triangular array is dealt.
const TURN: i64 = 32;

pub struct Program<'a> {
    pub module: &'a Module,
    pub roles: Roles,
    pub classes: Classes,
    /// By procedure: the classes that it and its direct callees may read.
    pub reads: Vec<BTreeSet<Class>>,
}

/// What becomes of a class whose blocks the runtime must know.
#[derive(Clone, Copy, Default)]
pub struct Enrolled {
    /// Set if its blocks may be distributed.
    pub number: Option<i64>,
    pub turn: i64,
    pub is_mapped: bool,
}

pub struct Decisions {
    /// By procedure, and then by the index of the outer loop.
    pub nests: Vec<FxHashMap<Var, Nest>>,
    pub enrolled: BTreeMap<Class, Enrolled>,
    /// By procedure: whether it needs a version for several ranks.
    pub has_twin: Vec<bool>,
    /// By procedure: whether it may leave some rank without data that it had.
    pub moves_data: Vec<bool>,
}

/// The memory that a call by the leader alone may use through one argument.
pub struct Given<'a> {
    pub class: Class,
    pub address: &'a Expr,
    /// Where that is known.
    pub bytes: Option<Expr>,
    pub writes: bool,
}

pub fn for_each_call<'a>(block: &'a [Stmt], mut visit: impl FnMut(&'a Call, Span)) {
    walk(block, &mut |stmt| {
        if let StmtKind::Call(call) = &stmt.kind {
            visit(call, stmt.span);
        }
    });
}

/// What a call of the runtime, in the procedure `proc`, may read.
fn read_by_runtime(call: &Call, proc: usize, classes: &Classes) -> Vec<Class> {
    let passed = call.args.iter().filter_map(|arg| classes.of_value(proc, &arg.value));
    // It moves addresses, as for MOVE_ALLOC, but does not follow them.
    match matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str() == move_bytes::ENTRY.symbol) {
        true => passed.collect(),
        false => passed.flat_map(|class| classes.reach(class)).collect(),
    }
}

impl<'a> Program<'a> {
    /// What `call`, which every rank makes, may read.
    pub fn read_by(&self, call: &Call, proc: usize) -> Vec<Class> {
        match self.roles.of(call) {
            Role::Own(callee) => self.reads[callee].iter().copied().collect(),
            _ => read_by_runtime(call, proc, &self.classes),
        }
    }

    pub fn of(module: &'a Module) -> Program<'a> {
        let roles = Roles::of_module(module);
        let classes = Classes::of(module, &roles);
        let mut reads = vec![BTreeSet::new(); module.procs.len()];
        for (at, proc) in module.procs.iter().enumerate() {
            walk(&proc.body, &mut |stmt| {
                let mut note = |node: &Expr| {
                    reads[at].extend(addressed(node).or(loaded(node)).map(|it| classes.of_object(at, it)))
                };
                stmt.exprs().into_iter().for_each(|expr| expr.walk(&mut note));
                match &stmt.kind {
                    StmtKind::Copy { from, .. } => _ = reads[at].insert(classes.of_object(at, from.object)),
                    StmtKind::Call(call)
                        if matches!(
                            roles.of(call),
                            Role::Everywhere | Role::Copies | Role::Indirect | Role::Leader { .. }
                        ) =>
                    {
                        reads[at].extend(read_by_runtime(call, at, &classes));
                    }
                    _ => {}
                }
            });
        }
        let mut program = Program { module, roles, classes, reads: Vec::new() };
        program.spread_to_callers(&mut reads, |own, callee| {
            let before = own.len();
            own.extend(callee);
            own.len() > before
        });
        program.reads = reads;
        program
    }

    /// Lets each procedure `absorb` the value of each of its direct callees, until none changes.
    fn spread_to_callers<T: Clone>(&self, values: &mut [T], absorb: impl Fn(&mut T, T) -> bool) {
        let mut edges = Vec::new();
        for at in CallGraph::of(self.module).levels.concat() {
            for_each_call(&self.module.procs[at].body, |call, _| {
                if let Role::Own(callee) = self.roles.of(call) {
                    edges.push((at, callee));
                }
            });
        }
        edges.dedup();
        let mut pass = || {
            edges.iter().fold(false, |changed, &(at, callee)| {
                let theirs = values[callee].clone();
                absorb(&mut values[at], theirs) | changed
            })
        };
        while pass() {}
    }

    pub fn given<'c>(&self, call: &'c Call, objects: &Objects, proc: usize) -> Vec<Given<'c>> {
        let is_foreign = self.roles.of(call) == Role::Leader { is_foreign: true };
        let given = |(at, arg): (usize, &'c farro_ir::high::Arg)| {
            let (class, object) = (self.classes.of_value(proc, &arg.value)?, addressed(&arg.value));
            // The runtime takes each text with its length.
            let length =
                call.args.get(at + 1).map(|next| &next.value).filter(|next| !is_foreign && next.ty() == Scalar::I64);
            let length =
                length.filter(|length| self.classes.of_value(proc, length).is_none() || addressed(length).is_none());
            let rest = object.and_then(|it| Some(Expr::Base(it) + objects.size(it)? - arg.value.clone()));
            let writes = arg.writable && object.is_none_or(|it| !objects[it].read_only);
            Some(Given { class, address: &arg.value, bytes: length.cloned().or(rest), writes })
        };
        call.args.iter().enumerate().filter_map(given).collect()
    }

    /// Why the program must run on one rank, if it must.
    pub fn obstacle(&self) -> Option<(Span, String)> {
        let main = self.module.procs[self.roles.position(&farro_ir::Symbol::new("main"))?].span;
        let is_shared =
            |(name, linkage): (&farro_ir::Symbol, Linkage)| linkage != Linkage::Internal && name.as_str() != "main";
        let procs = self.module.procs.iter().map(|proc| (&proc.name, proc.linkage));
        let shared = procs.chain(self.module.globals.iter().map(|it| (&it.name, it.linkage))).find(|&it| is_shared(it));
        let mut found = match (&self.roles.foreign_pointer, shared) {
            (Some(symbol), _) => Some((main, format!("it passes on {symbol}, which farro cannot see"))),
            (_, Some((symbol, _))) => Some((main, format!("code that farro cannot see uses {symbol}"))),
            _ => None,
        };
        for (at, proc) in self.module.procs.iter().enumerate() {
            for_each_call(&proc.body, |call, span| match (self.roles.of(call), &call.callee) {
                (Role::OpenMp, _) => _ = found.get_or_insert((span, "it uses OpenMP".to_owned())),
                (Role::Leader { is_foreign }, Callee::Direct(symbol))
                    if self.trades_addresses(call, is_foreign, at) =>
                {
                    found.get_or_insert((
                        span,
                        format!("it shares addresses with {symbol}, which only one rank may call"),
                    ));
                }
                _ => {}
            });
        }
        found
    }

    fn trades_addresses(&self, call: &Call, is_foreign: bool, at: usize) -> bool {
        let objects = &self.module.procs[at].objects;
        let holds_addresses = |given: &Given| {
            let is_text = !is_foreign && call.args.iter().any(|arg| Some(&arg.value) == given.bytes.as_ref());
            (is_foreign || given.writes) && !is_text && self.classes.pointee(given.class).is_some()
        };
        let may_be_kept = |given: &Given| is_foreign && addressed(given.address).is_none_or(|it| objects.is_target(it));
        self.given(call, objects, at).iter().any(|given| holds_addresses(given) || may_be_kept(given))
            || call.args.iter().any(|arg| matches!(arg.value, Expr::Function(_)))
            || call.results.iter().any(|&var| self.classes.of_value(at, &var.into()).is_some())
    }

    /// The classes that have a block which is, or may be, large enough to distribute.
    fn large_classes(&self) -> BTreeSet<Class> {
        let statics = self.classes.statics.values().flatten();
        let statics = statics.filter(|part| (part.bytes.end - part.bytes.start) as i64 >= SMALLEST_DISTRIBUTED);
        let mut large: BTreeSet<Class> = statics.map(|part| self.classes.of_static(part)).collect();
        for (at, proc) in self.module.procs.iter().enumerate() {
            let is_large = |storage: &Storage| matches!(storage, Storage::Local { bytes } if bytes.is_none_or(|it| it as i64 >= SMALLEST_DISTRIBUTED));
            large.extend(
                proc.objects
                    .iter()
                    .filter(|(_, it)| is_large(&it.storage))
                    .map(|(id, _)| self.classes.of_object(at, id)),
            );
            for_each_call(&proc.body, |call, _| {
                if self.roles.of(call) == Role::Allocate
                    && call.args[0].value.as_int().is_none_or(|it| it >= SMALLEST_DISTRIBUTED)
                {
                    large.extend(call.results.iter().filter_map(|&var| self.classes.of_value(at, &var.into())));
                }
            });
        }
        large
    }

    /// Keeps the `candidates` that pay by themselves, and those that use memory which any kept one distributes.
    pub fn decide(&self, mut candidates: Vec<FxHashMap<Var, Nest>>, least_work: i64) -> Decisions {
        let (mut enrolled, large) = (BTreeMap::<Class, Enrolled>::new(), self.large_classes());
        let (mut scattered, mut factorized) = (BTreeSet::new(), BTreeSet::new());
        for (at, proc) in self.module.procs.iter().enumerate() {
            for_each_call(&proc.body, |call, _| match self.roles.of(call) {
                Role::Mapping if is_array_mapping(call) => {
                    let mapped =
                        self.classes.of_value(at, &call.args[0].value).filter(|&it| self.classes.pointee(it).is_none());
                    mapped.inspect(|&class| enrolled.entry(class).or_default().is_mapped = true);
                    scattered.extend(mapped);
                }
                Role::Panel => factorized.extend(self.classes.of_value(at, &call.args[0].value)),
                Role::Leader { .. } => {
                    let unsized_writes =
                        self.given(call, &proc.objects, at).into_iter().filter(|it| it.writes && it.bytes.is_none());
                    unsized_writes.for_each(|given| _ = enrolled.entry(given.class).or_default());
                }
                _ => {}
            });
        }
        let mut nests: Vec<FxHashMap<Var, Nest>> = candidates.iter().map(|_| Default::default()).collect();
        loop {
            let before = scattered.len();
            for (at, candidates) in candidates.iter_mut().enumerate() {
                let pays =
                    |nest: &Nest| nest.is_substantial && nest.work.as_constant().is_none_or(|work| work >= least_work);
                let is_wanted = |nest: &Nest| {
                    let is_tied = |class| scattered.contains(&class) && (!nest.is_minor || enrolled[&class].is_mapped);
                    pays(nest) || nest.classes().any(is_tied)
                };
                let kept: Vec<(Var, Nest)> = candidates.extract_if(|_, nest| is_wanted(nest)).collect();
                for (index, nest) in kept {
                    for class in nest.needs.written() {
                        enrolled.entry(class).or_default().turn |=
                            if nest.is_triangular || factorized.contains(&class) { TURN } else { 0 };
                        scattered.extend(large.get(&class));
                    }
                    nest.anchors.keys().for_each(|&it| _ = enrolled.entry(self.classes.of_object(at, it)).or_default());
                    nests[at].insert(index, nest);
                }
            }
            if scattered.len() == before {
                break;
            }
        }
        (0..).zip(scattered).for_each(|(number, class)| enrolled.entry(class).or_default().number = Some(number));
        let mut decisions = Decisions { nests, enrolled, has_twin: Vec::new(), moves_data: Vec::new() };
        self.choose_twins(&mut decisions);
        decisions
    }

    fn choose_twins(&self, decisions: &mut Decisions) {
        let mut flags = Vec::new();
        for (at, proc) in self.module.procs.iter().enumerate() {
            let is_enrolled = |class: Option<Class>| class.is_some_and(|class| decisions.enrolled.contains_key(&class));
            let has_block = |(id, object): (_, &farro_ir::Object)| {
                matches!(object.storage, Storage::Local { .. }) && is_enrolled(Some(self.classes.of_object(at, id)))
            };
            let mut moves = !decisions.nests[at].is_empty();
            let mut has_twin = proc.objects.iter().any(has_block)
                || self.roles.is_address_taken[at] && self.reads[at].iter().any(|&class| decisions.is_scattered(class));
            for_each_call(&proc.body, |call, _| {
                moves |= self.moves_data_itself(call, at, decisions);
                has_twin |= match self.roles.of(call) {
                    Role::Own(_) | Role::Everywhere | Role::Copies | Role::Closure => false,
                    Role::Allocate => {
                        call.results.iter().any(|&var| is_enrolled(self.classes.of_value(at, &var.into())))
                    }
                    Role::Free => is_enrolled(self.classes.of_value(at, &call.args[0].value)),
                    _ => true,
                };
            });
            flags.push([has_twin | moves, moves]);
        }
        self.spread_to_callers(&mut flags, |own, callee| {
            let both = [own[0] | callee[0], own[1] | callee[1]];
            both != std::mem::replace(own, both)
        });
        (decisions.has_twin, decisions.moves_data) =
            flags.into_iter().map(|[has_twin, moves]| (has_twin, moves)).unzip();
    }

    /// Whether `call` may leave some rank without data that it had, other than through a direct callee.
    pub fn moves_data_itself(&self, call: &Call, at: usize, decisions: &Decisions) -> bool {
        let is_scattered = |arg: &farro_ir::high::Arg| {
            self.classes.of_value(at, &arg.value).is_some_and(|it| decisions.is_scattered(it))
        };
        match self.roles.of(call) {
            Role::Mapping | Role::Local | Role::Panel | Role::Indirect => true,
            Role::Leader { .. } | Role::Replaced(_) => call.args.iter().any(is_scattered),
            _ => false,
        }
    }
}

impl Decisions {
    pub fn is_scattered(&self, class: Class) -> bool {
        self.enrolled.get(&class).is_some_and(|enrolled| enrolled.number.is_some())
    }
}

fn loaded(expr: &Expr) -> Option<farro_ir::ObjectId> {
    if let Expr::Load(_, place) = expr { Some(place.object) } else { None }
}

fn is_array_mapping(call: &Call) -> bool {
    matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str() == farro_abi::mapping::map_array::ENTRY.symbol)
        && call.args[1].value.as_int() != Some(0)
}
