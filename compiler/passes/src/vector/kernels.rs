//! Gives the nests that have vector loops a copy for each family of wide instructions, picked when the program runs.

use crate::loops::reads;
use crate::normalize::tree::any_stmt;
use crate::outline::{Interface, Reads, is_enclosed, outline};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_abi::threads::{LEVEL_AVX2, LEVEL_AVX512, vector_level};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::region::Region;
use farro_ir::high::{Arg, Block, Call, Callee, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, Var, walk};
use farro_ir::{Cond, Effect, Isa, Linkage, Op, Scalar, Symbol};
use farro_targets::Kernels;

/// How many statements outside vector loops a kernel may hold, for each one inside, and besides. A larger kernel is
/// entered less often, but is compiled once for each family.
const SCALAR_SHARE: usize = 2;
const SCALAR_ALLOWANCE: usize = 40;

pub const PASS: Pass<Proc> =
    Pass { name: "kernels", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let (census, machine) = (Census::of(&proc.body), context.settings.machine);
    if proc.isa != Isa::Base || machine.kernels.is_empty() {
        return false;
    }
    let has_plain_params = proc.params.iter().all(|param| param.ty.bytes() <= 8);
    if census.on_lanes == 0 {
        // Cranelift's multiply-add overwrites a factor, so a running sum costs it a copy and a second jump.
        let is_better_wide = census.has_weak_spot && !census.is_unfit && has_plain_params && machine.fused_multiply_add;
        proc.isa = if is_better_wide { Isa::Avx2 } else { Isa::Base };
        return is_better_wide;
    }
    if census.suits_a_kernel() && has_plain_params {
        multiply(proc, context);
        return true;
    }
    let mut body = std::mem::take(&mut proc.body);
    let mut splitter = Splitter { irregular: IrregularLabels::of(&body), reads: Reads::of(&body), proc, context };
    splitter.block(&mut body);
    proc.body = body;
    true
}

/// A jammed scalar loop needs the further registers, and prefetching.
fn needs_kernel(lp: &Loop) -> bool {
    lp.lanes.is_some() || lp.kind == LoopKind::Jammed
}

/// A test that decides whether a nest runs at all is cheaper than entering a kernel to make it.
fn is_guard(stmt: &Stmt) -> bool {
    let has_lanes = |stmt: &&Stmt| Census::of(std::slice::from_ref(stmt)).on_lanes > 0;
    matches!(&stmt.kind, StmtKind::If { then, otherwise, .. } if otherwise.is_empty() && then.iter().filter(has_lanes).count() == 1)
}

fn adds_product(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Assign(var, Expr::Op(Op::Fma, _, args)) if reads(&args[2], *var))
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

/// Leaves in `proc` only the choice among its copies.
fn multiply(proc: &mut Proc, context: &mut Context) {
    let body = std::mem::take(&mut proc.body);
    let original = Proc { body, linkage: Linkage::Internal, ..proc.clone() };
    let results: Vec<Var> = original.results.iter().map(|&ty| proc.temp(ty)).collect();
    let (level, span) = (proc.temp(Scalar::I32), proc.span);
    let mut choice = Block::new();
    for kernels in &context.settings.machine.kernels {
        let (isa, least_level) = match kernels {
            Kernels::Sse2 => (Isa::Base, 0),
            Kernels::Avx2 => (Isa::Avx2, LEVEL_AVX2),
            Kernels::Avx512 => (Isa::Avx512, LEVEL_AVX512),
        };
        let name = Symbol::new(format!("{}.{isa}", proc.name));
        let args = proc.params.iter().map(|&param| Arg { value: param.into(), writable: true }).collect();
        let call =
            StmtKind::Call(Call::new(Callee::Direct(name.clone()), args, results.clone(), Effect::Anything)).at(span);
        let condition = Expr::from(level).compare(Cond::Ge, Expr::int(Scalar::I32, least_level.into()));
        choice = if choice.is_empty() {
            vec![call]
        } else {
            let ask = StmtKind::Call(Call::runtime(vector_level::ENTRY, Vec::new(), Some(level)));
            vec![ask.at(span), StmtKind::If { condition, then: vec![call], otherwise: choice }.at(span)]
        };
        context.outlined.push(Proc { name, isa, ..original.clone() });
    }
    choice.push(StmtKind::Return(results.into_iter().map(Expr::from).collect()).at(span));
    proc.body = choice;
}

#[derive(Default)]
struct Census {
    statements: usize,
    on_lanes: usize,
    /// Whether a scalar loop does what Cranelift is poor at.
    has_weak_spot: bool,
    /// Input and output dwarf the cost of entering a kernel, and the wide emitter has no 16-byte scalars.
    is_unfit: bool,
}

impl Census {
    fn of(block: &[Stmt]) -> Census {
        let mut census = Census::default();
        walk(block, &mut |stmt| {
            census.statements += 1;
            census.is_unfit |= stmt.assigned().iter().any(|var| var.ty.bytes() > 8)
                || stmt.exprs().iter().any(|expr| expr.any(|expr| expr.ty().bytes() > 8));
            match &stmt.kind {
                StmtKind::Loop(lp) if needs_kernel(lp) => walk(&lp.body, &mut |_| census.on_lanes += 1),
                StmtKind::Loop(lp) => {
                    census.has_weak_spot |= lp.body.iter().any(adds_product) || any_stmt(&lp.body, &has_detour)
                }
                StmtKind::Call(call) => census.is_unfit |= call.effect == Effect::Ordered,
                _ => {}
            }
        });
        census
    }

    fn suits_a_kernel(&self) -> bool {
        !self.is_unfit && self.statements - self.on_lanes <= SCALAR_SHARE * self.on_lanes + SCALAR_ALLOWANCE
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
                let mut chooser = self.context.outlined.pop().expect("the kernel was just outlined");
                multiply(&mut chooser, self.context);
                self.context.outlined.push(chooser);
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
