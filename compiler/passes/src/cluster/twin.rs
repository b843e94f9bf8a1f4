//! Writes the version of a procedure that all ranks run in step.
//!
//! Each statement is shared out, run by the leader alone, or run by every rank once all have what it reads.

use super::emit::{Described, Emitter, call};
use super::panel::as_mark;
use super::roles::Role;
use super::touches::Touch;
use super::{explain, twin_name};
use crate::Settings;
use crate::loops::{Writer, as_loop, has_inner_loop};
use crate::normalize::tree::{any_stmt, is_cycle, walk_exprs};
use crate::outline::{load_value, store_value};
use farro_abi::dist::{self, FAR, LEADER, LEADER_MAY_EXIT};
use farro_abi::mapping::rank_count;
use farro_analysis::cost::Pricer;
use farro_analysis::effects::addressed;
use farro_analysis::footprint::without_traps;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Agent, Region};
use farro_ir::high::{Arg, Block, Call, Callee, Expr, Loop, Proc, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{Cond, Effect, Linkage, ObjectId, Op, Scalar, Storage, Symbol};
use farro_source::Remark;
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// The room that each result of a call takes on its way from the leader.
const RESULT_BYTES: i64 = 16;

struct Twin<'a> {
    emitter: Emitter<'a>,
    settings: &'a Settings,
    irregular: IrregularLabels,
    read_vars: FxHashSet<Var>,
    /// The enrolled objects that live as long as the procedure.
    frame: Vec<ObjectId>,
    /// For each loop around the statement at hand: the tokens of the inspectors whose marks last through it.
    tokens: Vec<Vec<Var>>,
    /// For each of those loops: whether it is a time loop.
    sweeps: Vec<bool>,
    remarks: &'a mut Vec<Remark>,
}

pub fn write(emitter: Emitter, settings: &Settings, remarks: &mut Vec<Remark>) -> Proc {
    let original = &emitter.program.module.procs[emitter.at];
    let mut proc = Proc { name: twin_name(&original.name), linkage: Linkage::Internal, ..original.clone() };
    let (body, mut read_vars, mut reserved) =
        (std::mem::take(&mut proc.body), FxHashSet::default(), FxHashSet::default());
    walk_exprs(&body, &mut |expr| read_vars.extend(if let Expr::Var(var) = expr { Some(*var) } else { None }));
    walk(&body, &mut |stmt| {
        reserved.extend(if let StmtKind::Reserve { object, .. } = stmt.kind { Some(object) } else { None })
    });
    let lives_throughout = |id: &ObjectId| {
        matches!(original.objects[*id].storage, Storage::Local { bytes: Some(_) }) && !reserved.contains(id)
    };
    let frame = original.objects.keys().filter(lives_throughout).collect_vec();
    proc.objects
        .iter_mut()
        .filter(|(id, _)| emitter.is_scattered(*id))
        .for_each(|(_, object)| object.read_only = false);

    let mut writer = Writer::new(&mut proc, original.span);
    for &object in &frame {
        let bytes = original.objects.size(object).expect("it has a size");
        emitter.enrol(emitter.class(object), Ref::start(object).address(), bytes.into(), &mut writer);
    }
    let mut twin = Twin {
        emitter,
        settings,
        irregular: IrregularLabels::of(&body),
        read_vars,
        frame,
        tokens: Vec::new(),
        sweeps: Vec::new(),
        remarks,
    };
    let runs_off_end = !crate::normalize::tree::never_completes(&body);
    twin.block(body, false, &mut writer);
    if runs_off_end {
        twin.leave(&mut writer);
    }
    proc.body = writer.block;
    proc
}

/// The other operands, if `value` only adds to the element at `place`.
fn added_to<'e>(place: &Ref, value: &'e Expr) -> Option<Vec<&'e Expr>> {
    let Expr::Op(op, _, args) = value else { return None };
    let is_old = |at: &usize| matches!(&args[*at], Expr::Load(_, old) if **old == *place);
    let old = match op {
        Op::Add => (0..2).find(is_old),
        Op::Sub => Some(0).filter(is_old),
        Op::Fma => Some(2).filter(is_old),
        _ => None,
    }?;
    Some(args.iter().enumerate().filter(|(at, _)| *at != old).map(|(_, arg)| arg).collect())
}

impl Twin<'_> {
    fn leave(&self, writer: &mut Writer) {
        self.frame
            .iter()
            .for_each(|&object| self.emitter.forget(self.emitter.class(object), Ref::start(object).address(), writer));
    }

    /// With `is_fetched`, every rank already has all that the statements themselves read.
    fn block(&mut self, block: Block, is_fetched: bool, writer: &mut Writer) {
        let mut panels = Vec::new();
        for stmt in block {
            writer.span = stmt.span;
            if let Some((place, bytes)) = as_mark(&stmt) {
                self.emitter.fetch_loads(stmt.exprs(), writer);
                panels.push((place.clone(), bytes.clone()));
            } else if panels.is_empty() || self.moves_data(&stmt) || as_loop(&stmt).is_none() {
                panels.drain(..).for_each(|(place, bytes)| self.emitter.fetch_place(&place, bytes, writer));
                self.stmt(stmt, is_fetched, writer);
            } else {
                self.fetch_ahead(&stmt, |access| panels.iter().all(|(place, _)| place.object != access.object), writer);
                self.stmt(stmt, true, writer);
                let mut steps = writer.block.pop().expect("the loop has been written");
                panels.drain(..).for_each(|panel| self.emitter.fetch_panel_in(steps.blocks_mut()[0], &panel, writer));
                writer.block.push(steps);
            }
        }
    }

    fn moves_data(&self, stmt: &Stmt) -> bool {
        let Emitter { program, decisions, at, .. } = self.emitter;
        any_stmt(std::slice::from_ref(stmt), &|inner| match &inner.kind {
            StmtKind::Loop(lp) => decisions.nests[at].contains_key(&lp.index),
            StmtKind::Call(call) => match program.roles.of(call) {
                Role::Own(callee) => decisions.moves_data[callee],
                _ => program.moves_data_itself(call, at, decisions),
            },
            _ => false,
        })
    }

    /// Whether its body has a shared nest over whole arrays, which the runtime may tile across its steps.
    fn is_time_loop(&self, stmt: &Stmt) -> bool {
        let nests = &self.emitter.decisions.nests[self.emitter.at];
        let is_sweep = |lp: &Loop| has_inner_loop(lp) && nests.get(&lp.index).is_some_and(|nest| !nest.is_triangular);
        stmt.blocks().into_iter().flatten().filter_map(as_loop).any(is_sweep)
    }

    /// Whether `call` is left as it is, so that the caller must fetch for it.
    fn is_passive(&self, call: &Call) -> bool {
        match self.emitter.program.roles.of(call) {
            Role::Own(callee) => !self.emitter.decisions.has_twin[callee],
            role => matches!(role, Role::Everywhere | Role::Copies | Role::Closure | Role::Stop | Role::Fail),
        }
    }

    /// Gives every rank what the `wanted` accesses of `stmt` read.
    fn fetch_ahead(&mut self, stmt: &Stmt, wanted: impl Fn(&Access) -> bool, writer: &mut Writer) {
        let Emitter { program, decisions, at, .. } = self.emitter;
        let (alone, objects) = (std::slice::from_ref(stmt), &program.module.procs[at].objects);
        let region = Region::of(alone, objects);
        let is_active = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Call(call) if !self.is_passive(call));
        // The region does not say which callee makes an access, and active ones see to their own.
        let has_active = any_stmt(alone, &is_active);
        let wanted = |access: &Access| wanted(access) && (access.agent == Agent::Statement || !has_active);
        let mut needs = program.needs(if has_active { &[] } else { alone }, &region, &[], at, wanted);
        super::program::for_each_call(alone, |call, _| {
            if has_active && self.is_passive(call) {
                needs.gathers.extend(program.read_by(call, at));
            }
        });
        if is_cycle(stmt) {
            self.remarks.extend(explain::replicated(stmt, &needs, self.emitter));
        }
        let work = Pricer::scalar(&self.settings.machine.costs).work(&region, alone, &|_| 1.0) + region.work_of_calls();
        if needs.classes().any(|class| decisions.is_scattered(class)) {
            self.emitter.fetch(&needs, without_traps(&work), writer);
        }
    }

    fn stmt(&mut self, mut stmt: Stmt, mut is_fetched: bool, writer: &mut Writer) {
        let emitter = self.emitter;
        if let Some(nest) = as_loop(&stmt).and_then(|lp| emitter.decisions.nests[emitter.at].get(&lp.index)) {
            self.remarks.extend(explain::shared(&stmt, nest, emitter).into_iter().chain(explain::tasks(nest)));
            let (original, StmtKind::Loop(lp)) = (stmt.clone(), stmt.kind) else { unreachable!("a nest is a loop") };
            let tokens = nest.inspectors.iter().map(|_| writer.proc.temp(Scalar::I64)).collect_vec();
            nest.inspectors
                .iter()
                .zip(&tokens)
                .for_each(|(inspector, &token)| self.tokens[inspector.depth].push(token));
            return emitter.share(lp, nest, super::least_work(self.settings), &tokens, writer, |copy, writer| {
                let remarks = self.remarks.len();
                self.fetch_ahead(&original, |_| true, writer);
                self.remarks.truncate(remarks);
                writer.push(StmtKind::Loop(copy));
            });
        }
        if !is_fetched
            && is_cycle(&stmt)
            && !self.irregular.any_in(std::slice::from_ref(&stmt))
            && !self.moves_data(&stmt)
        {
            self.fetch_ahead(&stmt, |_| true, writer);
            is_fetched = true;
        }
        if !is_fetched {
            // A digest's expressions are never computed.
            let evaluated = match &stmt.kind {
                StmtKind::Call(call) if call.digest.is_some() => call.args.len(),
                _ => usize::MAX,
            };
            match &stmt.kind {
                // A rank that lacks the element may add to what it has, since it never counts that as a copy.
                StmtKind::Store(place, value) if let Some(added) = added_to(place, value) => {
                    emitter.fetch_loads(place.operands().chain(added), writer)
                }
                StmtKind::Assign(..) if self.sweeps.last() == Some(&true) => {
                    emitter.fetch_values(stmt.exprs_mut(), writer)
                }
                _ => emitter.fetch_loads(stmt.exprs().into_iter().take(evaluated), writer),
            }
            match &stmt.kind {
                StmtKind::Copy { from, bytes, .. } => emitter.fetch_place(from, bytes.clone(), writer),
                StmtKind::Call(call) if self.is_passive(call) => {
                    self.fetch_ahead(&stmt, |access| access.agent != Agent::Statement, writer)
                }
                _ => {}
            }
        }
        let depth = self.tokens.len();
        self.tokens.extend(is_cycle(&stmt).then(Vec::new));
        self.sweeps.extend(is_cycle(&stmt).then(|| self.is_time_loop(&stmt)));
        for inner in stmt.blocks_mut() {
            *inner = writer.nested(|writer| self.block(std::mem::take(inner), is_fetched, writer));
        }
        writer.span = stmt.span;
        self.sweeps.truncate(depth);
        self.tokens.drain(depth..).flatten().for_each(|token| writer.assign(token, 0.into()));
        match stmt.kind {
            StmtKind::Call(call) => self.call(call, writer),
            StmtKind::Reserve { object, bytes }
                if emitter.class(object).is_some_and(|it| emitter.decisions.enrolled.contains_key(&it)) =>
            {
                let bytes = writer.fix(bytes);
                writer.push(StmtKind::Reserve { object, bytes: bytes.clone() });
                emitter.enrol(emitter.class(object), Ref::start(object).address(), bytes, writer);
            }
            StmtKind::Release(object) => {
                emitter.forget(emitter.class(object), Ref::start(object).address(), writer);
                writer.block.push(stmt);
            }
            StmtKind::Return(_) => {
                self.leave(writer);
                writer.block.push(stmt);
            }
            _ => writer.block.push(stmt),
        }
    }

    fn call(&mut self, mut original: Call, writer: &mut Writer) {
        let emitter = self.emitter;
        let Emitter { program, decisions, at, .. } = emitter;
        let class = |value: &Expr| program.classes.of_value(at, value);
        let scattered =
            || emitter.reaches(decisions.enrolled.keys().copied().filter(|&class| decisions.is_scattered(class)));
        match program.roles.of(&original) {
            Role::Own(callee) if decisions.has_twin[callee] => {
                original.callee = Callee::Direct(twin_name(&program.module.procs[callee].name));
                (original.effect, original.digest) = (original.effect.max(Effect::Ordered), None);
            }
            Role::Allocate if let [block] = original.results[..] => {
                let bytes = writer.fix(original.args[0].value.take());
                original.args[0].value = bytes.clone();
                writer.push(StmtKind::Call(original));
                return emitter.enrol(class(&block.into()), block.into(), bytes, writer);
            }
            Role::Free => emitter.forget(class(&original.args[0].value), original.args[0].value.clone(), writer),
            Role::Mapping => original.reaches = scattered(),
            Role::Local => {
                // The local procedure fetches nothing, so all ranks need what it reads besides their parts.
                match &original.args[..] {
                    [Arg { value: Expr::Function(name), .. }] if let Some(callee) = program.roles.position(name) => {
                        emitter.gather(program.reads[callee].iter().copied(), writer)
                    }
                    [_] => emitter.gather(decisions.enrolled.keys().copied(), writer),
                    _ => {}
                }
                original.reaches = scattered();
            }
            Role::Stop => _ = call(writer, dist::dist_finish::ENTRY, Vec::new(), &[]),
            Role::Fail => _ = call(writer, dist::dist_falter::ENTRY, Vec::new(), &[]),
            Role::Leader { is_foreign } => return self.lead(original, is_foreign, writer),
            Role::Replaced(entry) => {
                let passed = original.args.iter().filter_map(|arg| class(&arg.value)).collect_vec();
                // The leader reads a format or an internal unit for as long as the statement lasts.
                if [dist::dist_io_begin::ENTRY, dist::dist_io_internal::ENTRY].contains(&entry) {
                    emitter.gather(passed.iter().copied(), writer);
                }
                original.callee = Callee::Direct(Symbol::new(entry.symbol));
                original.reaches = emitter.reaches(passed.into_iter().filter(|&class| decisions.is_scattered(class)));
                let status =
                    original.results.iter().copied().find(|var| var.ty == Scalar::I32 && self.read_vars.contains(var));
                writer.push(StmtKind::Call(original));
                if let Some(status) = status {
                    let agreed = call(writer, dist::dist_from_leader::ENTRY, vec![status.into()], &[]);
                    writer.assign(status, agreed);
                }
                return;
            }
            _ => {}
        }
        writer.push(StmtKind::Call(original));
    }

    /// Has the leader make the call, and hand on what it returns and writes.
    fn lead(&self, original: Call, is_foreign: bool, writer: &mut Writer) {
        let emitter = self.emitter;
        let objects = &emitter.program.module.procs[emitter.at].objects;
        let mut given = emitter.program.given(&original, objects, emitter.at);
        given.retain(|it| it.writes || emitter.decisions.is_scattered(it.class));
        let touch = |it: &super::program::Given| {
            let bytes = it.bytes.clone().map_or(FAR.into(), |bytes| Poly::of(&writer.fix(bytes)));
            let (anchor, object) =
                (writer.variable(it.address.clone()), addressed(it.address).unwrap_or(ObjectId::from_u32(0)));
            // An absent argument is null.
            let facts = vec![Poly::from(anchor) - 1];
            Touch {
                is_exact: it.bytes.is_some(),
                facts,
                ..Touch::run(object, it.class, anchor.into(), bytes, it.writes)
            }
        };
        let touches = given.iter().map(touch).collect_vec();
        let results = original.results.iter().copied().filter(|var| self.read_vars.contains(var)).collect_vec();
        let is_pause =
            matches!(&original.callee, Callee::Direct(symbol) if symbol.as_str().starts_with("farro_pause_"));
        let runners = if is_foreign || is_pause { LEADER_MAY_EXIT } else { LEADER };
        let is_quiet = runners == LEADER && touches.is_empty() && results.is_empty();

        let (records, bytes) = (writer.proc.new_local(None), Expr::from(results.len() as i64 * RESULT_BYTES));
        let slots = || (0..).map(|at| Ref::start(records).field(at * RESULT_BYTES)).zip(results.iter().copied());
        if !is_quiet {
            let ranks = call(writer, rank_count::ENTRY, Vec::new(), &[]).convert(Scalar::I64);
            writer.push(StmtKind::Reserve { object: records, bytes: bytes.clone() * ranks });
            let nest = Described {
                runners,
                work: 0.into(),
                result_bytes: bytes,
                axes: &[],
                counts: &[],
                is_copy: false,
                touches: touches.iter().collect(),
            };
            emitter.begin(&nest, writer);
        }
        let is_leader =
            call(writer, dist::dist_is_leader::ENTRY, Vec::new(), &[]).compare(Cond::Ne, Expr::int(Scalar::I32, 0));
        writer.when(is_leader, |writer| {
            writer.push(StmtKind::Call(original.clone()));
            slots().for_each(|(slot, var)| writer.push(store_value(slot, var.into())));
        });
        if !is_quiet {
            let reaches = emitter.reaches(touches.iter().map(|touch| touch.class));
            call(writer, dist::dist_end::ENTRY, vec![Ref::start(records).address()], &reaches);
            slots().for_each(|(slot, var)| writer.assign(var, load_value(slot, var.ty)));
            writer.push(StmtKind::Release(records));
        }
    }
}
