//! Turns the body of a time loop into stages that the runtime may defer, fuse and tile across the steps.
//!
//! A *sweep* is a parallel loop over the rows of arrays. It is handed over with the addresses that each row touches.
//! Small statements that use those arrays, such as boundary conditions and probes, are handed over in the same way, and
//! the variables that they assign live in memory *cells*. All other statements run at once, after a flush if they need
//! anything that a stage may still have to do.

use super::{restrict_to_piece, shares};
use crate::loops::{Writer, as_loop};
use crate::normalize::tree::{any_stmt, loop_depth};
use crate::outline::{Interface, Outlined, Reads, load_value, outline, store_value};
use crate::{Context, cluster};
use farro_abi::stages::{NO_THREADS, Stage, Touch, cache_bytes, stage_flush, stage_submit};
use farro_analysis::effects::{Effects, ObjectSet};
use farro_analysis::footprint::{Footprint, without_traps};
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::region::Region;
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Block, Call, Expr, Label, Loop, Partials, Proc, Ref, Stmt, StmtKind, Var};
use farro_ir::{Cond, Object, ObjectId, Objects, Scalar, Storage, Symbol};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// The touches that one stage may have.
const MOST_TOUCHES: usize = 160;

pub struct Sweep {
    /// Whether its iterations are independent on this run.
    pub when: Expr,
    /// In cycles.
    pub work: Expr,
    /// The bytes that it uses of one row.
    pub width: Expr,
    pub partials: Partials,
}

/// What a time loop's stages have in common.
pub struct Chain {
    /// By loop index.
    pub sweeps: FxHashMap<Var, Sweep>,
    /// How many arrays the sweeps go through, and the deepest nest among them.
    pub arrays: i64,
    pub depth: usize,
    pub has_threads: bool,
}

/// Transforms statements that stay together. It is told whether they must do without threads.
pub type Finish<'a> = dyn FnMut(&mut Block, bool, &mut Proc, &mut Context) + 'a;

/// The memory and the variables that deferred statements use.
#[derive(Default)]
struct Deferred {
    written: ObjectSet,
    read: ObjectSet,
    cells: IndexMap<Var, Ref>,
}

enum Role {
    Sweep,
    Small,
    /// Its blocks are taken apart in turn.
    Nested,
    Eager,
    /// A call that exchanges data among ranks. The runtime orders it with the stages.
    Exchange,
}

struct Stager<'a> {
    chain: &'a Chain,
    reads: &'a Reads,
    deferred: Deferred,
    /// The labels outside the time loop that it jumps to.
    exits: Vec<Label>,
    queue: Var,
}

/// Appends `stmt`, a serial loop, with its sweeps deferred. Hands it back if it is unfit. `reads` is of the procedure.
pub fn defer(
    stmt: Stmt,
    chain: &Chain,
    reads: &Reads,
    writer: &mut Writer,
    context: &mut Context,
    finish: &mut Finish,
) -> Option<Stmt> {
    let (exits, queue) = (escaping_labels(std::slice::from_ref(&stmt)), writer.proc.new_var("queue", Scalar::PTR));
    let mut stager = Stager { chain, reads, deferred: Deferred::default(), exits, queue };
    loop {
        let size = |deferred: &Deferred| deferred.written.len() + deferred.read.len() + deferred.cells.len();
        let before = size(&stager.deferred);
        if !stager.survey(&stmt, writer.proc) {
            return Some(stmt);
        }
        if size(&stager.deferred) == before {
            break;
        }
    }
    let cells: Vec<Var> = stager.deferred.cells.keys().copied().collect();
    writer.assign(queue, 0.into());
    stager.store(&cells, writer);
    stager.block(vec![stmt], writer, context, finish);
    stager.flush(writer);
    stager.load(&cells, writer);
    None
}

impl Stager<'_> {
    fn sweep(&self, stmt: &Stmt) -> Option<&Sweep> {
        self.chain.sweeps.get(&as_loop(stmt)?.index)
    }

    fn is_pending(&self, object: ObjectId, objects: &Objects) -> bool {
        self.deferred.written.iter().any(|&written| objects.may_overlap(written, object))
    }

    /// The cells among the variables that `region` reads or assigns.
    fn cells_of(&self, region: &Region) -> Vec<Var> {
        let is_used = |var: &Var| region.inputs.contains(var) || region.assigned.contains_key(var);
        self.deferred.cells.keys().copied().filter(is_used).collect()
    }

    fn needs_pending(&self, region: &Region) -> bool {
        !self.cells_of(region).is_empty()
            || self.deferred.written.iter().any(|&object| region.effects.may_touch(object, region.objects))
    }

    fn footprints(&self, region: &Region, scope: usize) -> Option<Vec<Footprint>> {
        region
            .footprints(scope, |object| self.is_pending(object, region.objects))
            .filter(|all| all.len() <= MOST_TOUCHES)
    }

    fn role(&self, stmt: &Stmt, objects: &Objects) -> Role {
        let alone = std::slice::from_ref(stmt);
        if self.sweep(stmt).is_some() {
            return if self.footprints(&Region::of(alone, objects), LOOP).is_some() {
                Role::Sweep
            } else {
                Role::Eager
            };
        }
        if cluster::may_wait_with_stages(stmt) {
            return Role::Exchange;
        }
        if any_stmt(alone, &|stmt| self.sweep(stmt).is_some()) {
            return Role::Nested;
        }
        let region = Region::of(alone, objects);
        let may_wait = region.ordered.is_none() && region.exit.is_none() && !matches!(stmt.kind, StmtKind::Label(_));
        if may_wait
            && loop_depth(alone) < self.chain.depth
            && self.needs_pending(&region)
            && self.footprints(&region, 0).is_some()
        {
            Role::Small
        } else if matches!(stmt.kind, StmtKind::If { .. } | StmtKind::Switch { .. }) || cluster::is_over_pieces(stmt) {
            Role::Nested
        } else {
            Role::Eager
        }
    }

    /// Notes what the deferred parts of `stmt` use. False if a cell could be left stale.
    fn survey(&mut self, stmt: &Stmt, proc: &mut Proc) -> bool {
        let (alone, role) = (std::slice::from_ref(stmt), self.role(stmt, &proc.objects));
        if matches!(role, Role::Nested) {
            return stmt.blocks().into_iter().flatten().all(|inner| self.survey(inner, proc));
        }
        if let (Role::Exchange, StmtKind::Call(call)) = (&role, &stmt.kind) {
            self.deferred.written.extend(call.reaches.iter().map(|reach| reach.object));
            return true;
        }
        let region = Region::of(alone, &proc.objects);
        let outputs = match (role, self.sweep(stmt)) {
            (Role::Sweep, Some(sweep)) => sweep.partials.vars().collect(),
            (Role::Small, _) => self.reads.outputs(alone, &region),
            _ => {
                return region.exit.is_none()
                    || !self.deferred.cells.keys().any(|var| region.assigned.contains_key(var));
            }
        };
        self.deferred.written.extend(region.effects.writes.iter().filter(|&&object| !region.is_temporary(object)));
        self.deferred.read.extend(&region.effects.reads);
        for var in outputs {
            self.deferred.cells.entry(var).or_insert_with(|| Ref::start(proc.new_local(Some(16))));
        }
        true
    }

    fn load(&self, cells: &[Var], writer: &mut Writer) {
        cells.iter().for_each(|&var| writer.assign(var, load_value(self.deferred.cells[&var].clone(), var.ty)));
    }

    fn store(&self, cells: &[Var], writer: &mut Writer) {
        cells.iter().for_each(|&var| writer.push(store_value(self.deferred.cells[&var].clone(), var.into())));
    }

    fn flush(&self, writer: &mut Writer) {
        writer.when(Expr::from(self.queue).compare(Cond::Ne, 0), |writer| {
            let mut call = Call::runtime(stage_flush::ENTRY, vec![self.queue.into()], None);
            let cells = self.deferred.cells.values().map(|cell| cell.object);
            let reached = self.deferred.written.iter().chain(&self.deferred.read).copied().chain(cells);
            call.reaches =
                reached.map(|object| farro_ir::high::Reach { object, writable: true, deep: false }).collect();
            writer.push(StmtKind::Call(call));
            writer.assign(self.queue, 0.into());
        });
    }

    /// Makes it right to evaluate `exprs` here.
    fn catch_up_for<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, writer: &mut Writer) {
        let (mut cells, mut is_stale) = (Vec::new(), false);
        for expr in exprs {
            expr.walk(&mut |node| match node {
                Expr::Var(var) if self.deferred.cells.contains_key(var) && !cells.contains(var) => cells.push(*var),
                Expr::Load(_, place) => is_stale |= self.is_pending(place.object, &writer.proc.objects),
                _ => {}
            });
        }
        if is_stale || !cells.is_empty() {
            self.flush(writer);
            self.load(&cells, writer);
        }
    }

    fn block(&self, block: Block, writer: &mut Writer, context: &mut Context, finish: &mut Finish) {
        let mut small = Block::new();
        for mut stmt in block {
            let role = self.role(&stmt, &writer.proc.objects);
            let joins = matches!(role, Role::Small) && {
                let group = [&small[..], std::slice::from_ref(&stmt)].concat();
                self.footprints(&Region::of(&group, &writer.proc.objects), 0).is_some()
            };
            if !joins {
                self.small(std::mem::take(&mut small), Block::new(), writer, context, finish);
            }
            writer.span = stmt.span;
            match role {
                Role::Small => small.push(stmt),
                Role::Sweep => self.deferred_sweep(stmt, writer, context, finish),
                Role::Eager => self.eager(stmt, writer, context, finish),
                Role::Exchange => {
                    self.catch_up_for(stmt.exprs(), writer);
                    if cluster::description(&stmt).is_some_and(|it| self.is_pending(it, &writer.proc.objects)) {
                        self.flush(writer);
                    }
                    cluster::lend_queue(self.queue, stmt, writer);
                }
                Role::Nested => {
                    self.catch_up_for(stmt.exprs(), writer);
                    for inner in stmt.blocks_mut() {
                        *inner = writer.nested(|writer| self.block(std::mem::take(inner), writer, context, finish));
                    }
                    writer.block.push(stmt);
                }
            }
        }
        self.small(small, Block::new(), writer, context, finish);
    }

    fn eager(&self, stmt: Stmt, writer: &mut Writer, context: &mut Context, finish: &mut Finish) {
        let mut block = vec![stmt];
        let region = Region::of(&block, &writer.proc.objects);
        let leaves = any_stmt(&block, &|stmt| match stmt.kind {
            StmtKind::Goto(label) => self.exits.contains(&label),
            ref kind => matches!(kind, StmtKind::Return(_)),
        });
        let disturbs =
            |effects: &Effects| self.deferred.read.iter().any(|&object| effects.may_write(object, region.objects));
        let must_flush = leaves || self.needs_pending(&region) || disturbs(&region.effects);
        let used = if leaves { self.deferred.cells.keys().copied().collect() } else { self.cells_of(&region) };
        let assigned: Vec<Var> = used.iter().copied().filter(|var| region.assigned.contains_key(var)).collect();
        if must_flush {
            self.flush(writer);
        }
        self.load(&used, writer);
        finish(&mut block, false, writer.proc, context);
        writer.block.extend(block);
        self.store(&assigned, writer);
    }

    /// `block` between loads and stores of the cells that it uses.
    fn with_cells(&self, block: Block, writer: &mut Writer) -> Block {
        let region = Region::of(&block, &writer.proc.objects);
        let used = self.cells_of(&region);
        let assigned: Vec<Var> = used.iter().copied().filter(|var| region.assigned.contains_key(var)).collect();
        writer.nested(|writer| {
            self.load(&used, writer);
            writer.block.extend(block);
            self.store(&assigned, writer);
        })
    }

    fn cell_touches(&self, region: &Region) -> Vec<Footprint> {
        let touch = |var: Var| {
            let (at, none) = (Poly::atom(self.deferred.cells[&var].base.clone()), Poly::default);
            let (high, writes) = (&at + 15, region.assigned.contains_key(&var));
            Footprint {
                origin: at.clone(),
                stride: 16.into(),
                low: at,
                high,
                writes,
                low_step: none(),
                high_step: none(),
                offset: none(),
            }
        };
        self.cells_of(region).into_iter().map(touch).collect()
    }

    /// Defers `block`, then `cleanup`, which touches nothing that another stage does.
    fn small(&self, mut block: Block, cleanup: Block, writer: &mut Writer, context: &mut Context, finish: &mut Finish) {
        let Some(first) = block.first() else { return };
        writer.span = first.span;
        let region = Region::of(&block, &writer.proc.objects);
        let is_shared = |object| self.is_pending(object, region.objects) || !cleanup.is_empty();
        let mut touches = region.footprints(0, is_shared).expect("small statements have footprints");
        touches.extend(self.cell_touches(&region));
        self.catch_up_for(&touches.iter().flat_map(Footprint::exprs).collect::<Vec<_>>(), writer);
        finish(&mut block, true, writer.proc, context);
        let at_once = [self.with_cells(block, writer), cleanup].concat();
        let later = writer.nested(|writer| {
            let (body, params) = (writer.proc.duplicate(&at_once), [(); 2].map(|()| writer.proc.temp(Scalar::I64)));
            let mut kernel = outline(
                writer.proc,
                body,
                Interface { kind: "stage", params: &params, outputs: &[] },
                writer.span,
                context,
            );
            writer.block.append(&mut kernel.before);
            self.submit(&kernel, [1, 0, 0].map(Expr::from), None, &touches, writer, context);
        });
        writer.branch(Expr::from(self.queue).compare(Cond::Eq, 0), at_once, later);
    }

    fn deferred_sweep(&self, stmt: Stmt, writer: &mut Writer, context: &mut Context, finish: &mut Finish) {
        let Sweep { when, work, width, partials } = self.sweep(&stmt).expect("its role is that of a sweep");
        let region = Region::of(std::slice::from_ref(&stmt), &writer.proc.objects);
        let mut touches = self.footprints(&region, LOOP).expect("sweeps have footprints");
        // Partial extremes start from the incoming value; sums do not need it, and must not wait for it.
        let needs_incoming =
            |var: &Var| farro_analysis::reductions::starts(partials).any(|start| start == Expr::from(*var));
        let inputs: Vec<Var> = self.cells_of(&region).into_iter().filter(|var| region.inputs.contains(var)).collect();
        let is_input = |var: &Var| inputs.contains(var) && (!region.assigned.contains_key(var) || needs_incoming(var));
        let cells = self.cells_of(&region).into_iter().zip(self.cell_touches(&region)).filter(|(var, _)| is_input(var));
        let (inputs, cell_touches): (Vec<Var>, Vec<Footprint>) =
            cells.map(|(var, touch)| (var, Footprint { writes: false, ..touch })).unzip();
        touches.extend(cell_touches);
        let StmtKind::Loop(mut lp) = stmt.kind else { unreachable!("a sweep is a loop") };
        let at_entry = touches.iter().flat_map(|touch| touch.exprs().into_iter().chain([touch.offset.to_expr()]));
        self.catch_up_for(&at_entry.chain([&lp.count, when, work, width].map(Expr::clone)).collect::<Vec<_>>(), writer);
        let [count, work, when] = [lp.count.take(), work.clone(), when.clone()].map(|value| writer.fix(value));
        finish(&mut lp.body, true, writer.proc, context);
        let results = (shares::bytes(partials) > 0)
            .then(|| self.keep_rows_apart(&mut lp, &count, partials, &inputs, &mut touches, writer));

        let (index, [first, length]) = (lp.index, [(); 2].map(|()| writer.proc.temp(Scalar::I64)));
        restrict_to_piece(&mut lp, &first.into(), length.into());
        let body = writer.nested(|writer| {
            self.load(&inputs, writer);
            writer.push(StmtKind::Loop(lp));
        });
        let mut kernel = outline(
            writer.proc,
            body,
            Interface { kind: "sweep", params: &[first, length], outputs: &[] },
            writer.span,
            context,
        );
        writer.block.append(&mut kernel.before);
        let is_small = work.clone().compare(Cond::Lt, context.settings.machine.costs.parallel_region as i64);
        let at_once = writer.nested(|writer| {
            self.flush(writer);
            writer.push(kernel.call(kernel.name.clone(), vec![kernel.context(), 0.into(), count.clone()]));
        });
        let sizes = [count.clone(), work, width.clone() * self.chain.arrays];
        let later = writer.nested(|writer| self.submit(&kernel, sizes, Some(index), &touches, writer, context));
        writer.branch(Expr::from(self.queue).compare(Cond::Eq, 0) & is_small | !when, at_once, later);
        if let Some(results) = results {
            let share = |row: Expr| results.clone().at(row, shares::bytes(partials).into());
            let combine = writer.nested(|writer| shares::combine(partials, count, writer, |_, row| share(row)));
            let free = Call::runtime(farro_abi::memory::free::ENTRY, vec![results.clone().address()], None);
            self.small(combine, vec![StmtKind::Call(free).at(writer.span)], writer, context, finish);
        }
    }

    /// Gives each iteration of `lp` its own partial results, in new memory, so that no tiling changes their grouping.
    fn keep_rows_apart(
        &self,
        lp: &mut Loop,
        count: &Expr,
        partials: &Partials,
        inputs: &[Var],
        touches: &mut Vec<Footprint>,
        writer: &mut Writer,
    ) -> Ref {
        let (address, bytes) = (writer.proc.temp(Scalar::PTR), shares::bytes(partials));
        let owner = writer.proc.new_local(Some(0));
        let results =
            Ref::new(writer.proc.objects.push(Object::new("", Storage::Owned { owner, field: None })), address.into());
        writer.push(StmtKind::Call(Call::runtime(
            farro_abi::memory::allocate::ENTRY,
            vec![count.clone() * bytes],
            Some(address),
        )));
        let (at, step) = (Poly::from(address), Poly::from(bytes));
        let (high, offset) = (&at + (bytes - 1), Poly::default());
        touches.push(Footprint {
            origin: at.clone(),
            stride: step.clone(),
            low: at,
            low_step: step.clone(),
            high,
            high_step: step,
            offset,
            writes: true,
        });
        let body = std::mem::take(&mut lp.body);
        lp.body = writer.nested(|writer| {
            self.load(inputs, writer);
            shares::start(partials, writer);
            writer.block.extend(body);
            shares::save(partials, &results.clone().at(lp.index.into(), bytes.into()), writer);
        });
        results
    }

    /// Describes a stage to the runtime. The offsets of `touches` are functions of `index`.
    fn submit(
        &self,
        kernel: &Outlined,
        [count, work, row_bytes]: [Expr; 3],
        index: Option<Var>,
        touches: &[Footprint],
        writer: &mut Writer,
        context: &Context,
    ) {
        let threshold =
            if self.chain.has_threads { context.settings.machine.costs.parallel_region as i64 } else { NO_THREADS };
        let mut words = vec![
            Expr::Function(kernel.name.clone()),
            kernel.context(),
            kernel.context_bytes.into(),
            count.clone(),
            work,
        ];
        // Arrays that stay in cache are swept at once, and need no tables of offsets.
        let rows = if touches.iter().all(|touch| touch.offset.is_zero()) {
            count.clone()
        } else {
            let cache = writer.proc.temp(Scalar::I64);
            writer.push(StmtKind::Call(Call::runtime(cache_bytes::ENTRY, vec![2.into()], Some(cache))));
            let is_cached = (count.clone() * row_bytes.clone()).compare(Cond::Le, cache);
            writer.fix((Expr::from(self.queue).compare(Cond::Eq, 0) & is_cached).select(0.into(), count.clone()))
        };
        words.extend([threshold.into(), row_bytes, (touches.len() as i64).into()]);
        let mut tables = Vec::new();
        for touch in touches {
            let offsets = if touch.offset.is_zero() {
                0.into()
            } else {
                let table = writer.proc.new_local(None);
                writer.push(StmtKind::Reserve { object: table, bytes: rows.clone().binary(farro_ir::Op::Max, 0) * 8 });
                writer.repeat(rows.clone(), |writer, row| {
                    writer.push(StmtKind::Store(
                        Ref::start(table).at(row.clone(), 8.into()),
                        without_traps(&touch.offset),
                    ));
                    index.inspect(|&index| crate::loops::substitute(&mut writer.block, index, &row));
                });
                tables.push(table);
                Ref::start(table).address()
            };
            words.extend(touch.exprs().into_iter().chain([offsets, i64::from(touch.writes).into()]));
        }
        assert_eq!(words.len() * 8, size_of::<Stage>() + touches.len() * size_of::<Touch>());
        let stage = Ref::start(writer.proc.new_local(Some(words.len() as u64 * 8)));
        (0..).zip(words).for_each(|(at, word)| writer.push(StmtKind::Store(stage.clone().field(at * 8), word)));
        let mut call = kernel.call(Symbol::new(stage_submit::ENTRY.symbol), vec![self.queue.into(), stage.address()]);
        if let StmtKind::Call(call) = &mut call {
            call.results.push(self.queue);
        }
        writer.push(call);
        tables.into_iter().rev().for_each(|table| writer.push(StmtKind::Release(table)));
    }
}
