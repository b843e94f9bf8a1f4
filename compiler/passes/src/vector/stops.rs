//! Gives each branch that complains and stops a procedure of its own, where a loop has no other calls.
//!
//! What remains is a *check*: `if (condition) call complain(values)`. It touches no memory, so lanes can carry it out.

use crate::loops::{as_loop, substitute};
use crate::normalize::tree::{any_stmt, assigned_vars, edit_body, is_call, is_steady};
use crate::outline::{Interface, outline};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::effects::Effects;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::region::Region;
use farro_ir::high::{Arg, Block, Call, Callee, Expr, Loop, Proc, Stmt, StmtKind, Var, stops};
use farro_ir::{Effect, Op, Scalar};
use indexmap::IndexMap;

/// So many fit in registers, whatever their types.
const MOST_VALUES: usize = 5;

pub const PASS: Pass<Proc> =
    Pass { name: "stops", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let (irregular, outlined) = (IrregularLabels::of(&proc.body), context.outlined.len());
    edit_body(proc, |proc, body| visit(body, false, &irregular, proc, context));
    context.outlined.len() > outlined
}

fn visit(block: &mut Block, is_wanted: bool, irregular: &IrregularLabels, proc: &mut Proc, context: &mut Context) {
    for stmt in block {
        let is_quiet = |lp: &Loop| !calls_outside_stops(&lp.body) && !irregular.any_in(&lp.body);
        let is_wanted = is_wanted || as_loop(stmt).is_some_and(is_quiet);
        match &mut stmt.kind {
            StmtKind::If { then, .. } if is_wanted && stops(then) => {
                *then = as_call(then, proc, context).unwrap_or(then.clone())
            }
            _ => stmt.blocks_mut().into_iter().for_each(|inner| visit(inner, is_wanted, irregular, proc, context)),
        }
    }
}

fn calls_outside_stops(block: &[Stmt]) -> bool {
    !stops(block)
        && block.iter().any(|stmt| is_call(stmt) || stmt.blocks().into_iter().any(|it| calls_outside_stops(it)))
}

fn as_call(arm: &[Stmt], proc: &mut Proc, context: &mut Context) -> Option<Block> {
    let (mut body, span, changing) = (arm.to_vec(), arm[0].span, assigned_vars(arm));
    let (written, mut loads) = (Effects::of_block(arm, &proc.objects).writes, IndexMap::<Expr, Var>::new());
    // The caller makes the loads that are sure to happen.
    for stmt in body.iter_mut().take_while(|stmt| stmt.blocks().is_empty()) {
        for expr in stmt.exprs_mut() {
            expr.walk_mut(&mut |node| {
                if let Expr::Load(ty, place) = node
                    && !written.iter().any(|&object| proc.objects.may_overlap(object, place.object))
                    && place.operands().all(|operand| is_steady(operand, &changing) && !reads_any(operand, &loads))
                {
                    let ty = *ty;
                    *node = (*loads.entry(node.take()).or_insert_with(|| proc.temp(ty))).into();
                }
            });
        }
    }
    let region = Region::of(&body, &proc.objects);
    let is_own = |&object: &_| {
        region.is_temporary(object) || proc.objects[object].read_only && proc.objects.size(object).is_some()
    };
    let params: Vec<Var> = region.inputs.iter().copied().collect();
    let is_fit = region.exit.is_none()
        && region.effects.reads.iter().chain(&region.effects.writes).all(is_own)
        && !any_stmt(&body, &|stmt| matches!(&stmt.kind, StmtKind::Call(call) if !call.may_wait()))
        && params.len() <= MOST_VALUES
        && params.iter().all(|var| matches!(var.ty, Scalar::I32 | Scalar::I64 | Scalar::F32 | Scalar::F64));
    is_fit.then_some(())?;
    let part = outline(proc, body, Interface { kind: "stop", params: &params, outputs: &[] }, span, context);
    let values = std::iter::once(Expr::from(0)).chain(params.into_iter().map(Expr::from));
    let args = values.map(|value| Arg { value, writable: false }).collect();
    let call = Call::new(Callee::Direct(part.name), args, Vec::new(), Effect::Exits);
    let mut block = vec![StmtKind::Call(call).at(span), StmtKind::Unreachable.at(span)];
    loads.iter().for_each(|(load, &var)| substitute(&mut block, var, load));
    Some(block)
}

fn reads_any(expr: &Expr, loads: &IndexMap<Expr, Var>) -> bool {
    loads.values().any(|&var| crate::loops::reads(expr, var))
}

/// The call that `block` consists of, if it is the branch of a check.
pub fn complaint(block: &[Stmt]) -> Option<&Call> {
    let [Stmt { kind: StmtKind::Call(call), .. }, Stmt { kind: StmtKind::Unreachable, .. }] = block else {
        return None;
    };
    let is_outlined = matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str().contains(".stop"));
    (call.effect == Effect::Exits && is_outlined).then_some(call)
}

pub fn has_checks(block: &[Stmt]) -> bool {
    any_stmt(block, &|stmt| stmt.blocks().into_iter().any(|inner| complaint(inner).is_some()))
}

/// Whether `block` calls nothing and stops nowhere but in checks.
pub fn are_all_checks(block: &[Stmt]) -> bool {
    let is_fit = |stmt: &Stmt| {
        !is_call(stmt)
            && stmt.kind != StmtKind::Unreachable
            && stmt.blocks().into_iter().all(|inner| are_all_checks(inner))
    };
    complaint(block).is_some() || block.iter().all(is_fit)
}

/// Whether an iteration of `lp`, which `region` consists of, could crash or hang on bad data before its last check. The
/// serial program might have stopped before it began.
pub fn may_overrun(lp: &Loop, region: &Region) -> bool {
    let last = lp.body.iter().rposition(|stmt| has_checks(std::slice::from_ref(stmt)));
    let head = Loop { body: lp.body[..last.map_or(0, |last| last + 1)].to_vec(), ..lp.clone() };
    may_crash(head, region.objects)
}

/// Whether bad data could make `head` crash or hang.
pub fn may_crash(head: Loop, objects: &farro_ir::Objects) -> bool {
    let divides = |node: &Expr| matches!(node, Expr::Op(Op::Div | Op::Rem, ty, args) if ty.is_int() && args[1].as_int().is_none_or(|by| by <= 0));
    let is_risky =
        |stmt: &Stmt| matches!(stmt.kind, StmtKind::Repeat(_)) || stmt.exprs().iter().any(|expr| expr.any(divides));
    if any_stmt(&head.body, &is_risky) {
        return true;
    }
    let region = Region::of(&[StmtKind::Loop(head).at(Default::default())], objects);
    let follows_data = |poly: &farro_analysis::poly::Poly| {
        let is_data = |formula: &Expr| formula.any(|node| matches!(node, Expr::Load(..)));
        poly.atoms().any(|atom| region.unknown(atom).is_some_and(|it| it.formula.as_ref().is_none_or(is_data)))
    };
    region.accesses.iter().any(|access| access.place.as_ref().is_none_or(|place| follows_data(&place.address)))
        || region.scopes.iter().filter_map(|scope| scope.counted()).any(|(_, count)| follows_data(count))
}
