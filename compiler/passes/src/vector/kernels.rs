//! Gives the nests that have vector loops a copy for each family of wide instructions, picked when the program runs.

use crate::flatten::is_rare;
use crate::loops::reads;
use crate::normalize::tree::any_stmt;
use crate::outline::{Interface, Reads, is_enclosed, outline};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_abi::threads::team_run;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::region::Region;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, Var, walk};
use farro_ir::{Effect, Isa, Linkage, Op, Symbol};
use farro_targets::Kernels;

/// How many statements outside vector loops a kernel may hold, for each one inside, and besides. A larger kernel is
/// entered less often, but is compiled once for each family.
const SCALAR_SHARE: usize = 2;
const SCALAR_ALLOWANCE: usize = 40;
/// Cranelift copies a factor of most multiply-adds, and takes three instructions to negate one.
const MANY_MULTIPLY_ADDS: usize = 16;

pub const PASS: Pass<Proc> =
    Pass { name: "kernels", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let (census, machine) = (Census::of(&proc.body), context.settings.machine);
    if proc.isa != Isa::Base || machine.kernels.is_empty() {
        return false;
    }
    let is_plain = !census.has_long_values && proc.params.iter().all(|param| param.ty.bytes() <= 8);
    if census.on_lanes > 0 && census.suits_a_kernel() && is_plain {
        multiply(proc, context);
        return true;
    }
    if census.on_lanes > 0 {
        let mut body = std::mem::take(&mut proc.body);
        Splitter { irregular: IrregularLabels::of(&body), reads: Reads::of(&body), proc, context }.block(&mut body);
        proc.body = body;
    }
    // What lies round kernels and regions is mostly short loops and rare ways, which Cranelift lays out poorly.
    let has_weak_spot = census.has_weak_spot && !census.has_transfers || census.multiply_adds >= MANY_MULTIPLY_ADDS;
    let is_better_wide = census.on_lanes > 0 || census.has_regions || has_weak_spot;
    if is_better_wide && is_plain && machine.fused_multiply_add {
        proc.isa = Isa::Avx2;
    }
    census.on_lanes > 0 || proc.isa != Isa::Base
}

/// A jammed scalar loop needs the further registers, and prefetching.
fn needs_kernel(lp: &Loop) -> bool {
    lp.lanes.is_some() || lp.kind == LoopKind::Jammed
}

/// A test that decides whether a nest runs at all is cheaper than entering a kernel to make it.
fn is_guard(stmt: &Stmt) -> bool {
    let has_lanes = |stmt: &&Stmt| Census::of(std::slice::from_ref(stmt)).on_lanes > 0;
    let StmtKind::If { then, otherwise, .. } = &stmt.kind else { return false };
    then.first().is_some_and(Stmt::is_rarity_hint) || otherwise.is_empty() && then.iter().filter(has_lanes).count() == 1
}

/// Cranelift gives a running sum a copy and a second jump.
fn is_running_sum(stmt: &Stmt) -> bool {
    let StmtKind::Assign(var, value @ Expr::Op(Op::Fma | Op::Add, ..)) = &stmt.kind else { return false };
    var.ty.is_float() && reads(value, *var)
}

/// Cranelift does these in whole vector registers, with shuffles before and after.
fn has_detour(stmt: &Stmt) -> bool {
    let is_detour = |node: &Expr| match node {
        Expr::Op(Op::Min | Op::Max | Op::Select, ty, _) => ty.is_float(),
        Expr::Op(Op::Convert, ty, args) => ty.is_int() && args[0].ty().is_float(),
        _ => false,
    };
    stmt.exprs().iter().any(|expr| expr.any(is_detour))
}

/// Makes `proc` the widest version. Each version gives way to the next narrower one where it cannot run.
fn multiply(proc: &mut Proc, context: &mut Context) {
    for (place, kernels) in context.settings.machine.kernels.iter().enumerate() {
        if place > 0 {
            let name = Symbol::new(format!("{}.{}", proc.name, proc.isa));
            context.outlined.push(Proc { name: name.clone(), linkage: Linkage::Internal, ..proc.clone() });
            proc.narrower = Some(name);
        }
        proc.isa = match kernels {
            Kernels::Sse2 => Isa::Base,
            Kernels::Avx2 => Isa::Avx2,
            Kernels::Avx512 => Isa::Avx512,
        };
    }
}

#[derive(Default)]
struct Census {
    statements: usize,
    on_lanes: usize,
    rare: usize,
    /// Whether a scalar loop does what Cranelift is poor at.
    has_weak_spot: bool,
    multiply_adds: usize,
    has_regions: bool,
    /// Input and output dwarf the cost of entering a kernel.
    has_transfers: bool,
    /// The wide emitter has no 16-byte scalars.
    has_long_values: bool,
}

impl Census {
    fn of(block: &[Stmt]) -> Census {
        let mut census = Census::default();
        walk(block, &mut |stmt| {
            census.statements += 1;
            for expr in stmt.exprs() {
                expr.walk(&mut |node| census.multiply_adds += usize::from(matches!(node, Expr::Op(Op::Fma, ..))));
            }
            census.has_long_values |= stmt.assigned().iter().any(|var| var.ty.bytes() > 8)
                || stmt.exprs().iter().any(|expr| expr.any(|expr| expr.ty().bytes() > 8));
            match &stmt.kind {
                StmtKind::Loop(lp) if needs_kernel(lp) => walk(&lp.body, &mut |_| census.on_lanes += 1),
                StmtKind::Loop(lp) => {
                    census.has_weak_spot |= lp.body.iter().any(is_running_sum) || any_stmt(&lp.body, &has_detour)
                }
                StmtKind::If { then, otherwise, .. } if is_rare(then, otherwise) => {
                    walk(then, &mut |_| census.rare += 1)
                }
                StmtKind::Call(call) => {
                    census.has_transfers |= call.effect == Effect::Ordered;
                    census.has_regions |= stmt.calls(team_run::ENTRY.symbol);
                }
                _ => {}
            }
        });
        census
    }

    fn suits_a_kernel(&self) -> bool {
        !self.has_transfers
            && !self.has_long_values
            && self.statements.saturating_sub(self.on_lanes + self.rare)
                <= SCALAR_SHARE * self.on_lanes + SCALAR_ALLOWANCE
    }
}

struct Splitter<'a, 'b> {
    proc: &'a mut Proc,
    context: &'a mut Context<'b>,
    irregular: IrregularLabels,
    reads: Reads,
}

impl Splitter<'_, '_> {
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            let nest = std::slice::from_ref(&stmt);
            let census = Census::of(nest);
            if census.on_lanes == 0 {
                block.push(stmt);
            } else if let Some(outputs) =
                (census.suits_a_kernel() && !is_guard(&stmt)).then(|| self.outputs(nest)).flatten()
            {
                let (span, interface) = (stmt.span, Interface { kind: "kernel", params: &[], outputs: &outputs });
                let kernel = outline(self.proc, vec![stmt], interface, span, self.context);
                let mut widest = self.context.outlined.pop().expect("the kernel was just outlined");
                multiply(&mut widest, self.context);
                self.context.outlined.push(widest);
                let call = kernel.call(kernel.name.clone(), vec![kernel.context()]).at(span);
                block.extend(kernel.before.into_iter().chain([call]).chain(kernel.after));
            } else {
                if let StmtKind::Loop(lp) = &stmt.kind
                    && needs_kernel(lp)
                {
                    block.push(stmt);
                    continue;
                }
                stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
                block.push(stmt);
            }
        }
    }

    /// The variables that `nest` assigns and that may be read afterwards. `None` if it cannot be outlined.
    fn outputs(&self, nest: &[Stmt]) -> Option<Vec<Var>> {
        is_enclosed(nest, &self.irregular).then(|| self.reads.outputs(nest, &Region::of(nest, &self.proc.objects)))
    }
}
