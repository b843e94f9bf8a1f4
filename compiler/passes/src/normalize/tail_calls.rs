//! Turns a call of a procedure by itself into a jump to its start, where at most an integer sum or product follows.

use super::by_value::is_handed_on;
use super::inline::read_before_assigned;
use super::tree::{edit_body, is_steady, zero};
use crate::loops::{Writer, reads, substitute};
use farro_analysis::call_graph::matches_signature;
use farro_analysis::reductions::identity;
use farro_analysis::region::cannot_trap;
use farro_ir::high::{Block, Call, Callee, Expr, Label, Proc, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Op, Scalar};

/// Whether `call`, of `proc` by itself, passes no address but those that `proc` was given, each in its place.
pub(super) fn keeps_memory(call: &Call, proc: &Proc) -> bool {
    matches_signature(call, proc)
        && call.args.iter().zip(&proc.params).all(|(arg, &it)| it.ty != Scalar::PTR || is_handed_on(arg, it))
}

struct Looper<'a> {
    proc: &'a mut Proc,
    again: Label,
    /// What the calls so far will do to the result, and its other operand.
    pending: Option<(Op, Var)>,
    changed: bool,
}

/// Returns whether there was such a call.
pub(super) fn loop_tail_calls(proc: &mut Proc) -> bool {
    let starts_at_zero = read_before_assigned(proc);
    edit_body(proc, |proc, body| {
        let (span, end) = (proc.span, [StmtKind::Return(Vec::new()).at(proc.span)]);
        let mut looper = Looper { again: proc.new_label(), proc, pending: None, changed: false };
        looper.block(body, &end);
        let Looper { again, pending, changed: true, .. } = looper else { return false };
        let mut turn: Block = starts_at_zero.into_iter().map(|var| zero(var, span)).collect();
        turn.append(body);
        if let Some((op, operand)) = pending {
            body.extend(identity(op, operand.ty).map(|start| StmtKind::Assign(operand, start.into()).at(span)));
            walk_mut(&mut turn, &mut |stmt| {
                if let StmtKind::Return(values) = &mut stmt.kind {
                    values.iter_mut().for_each(|value| *value = value.take().binary(op, operand));
                }
            });
        }
        turn.extend(end.into_iter().filter(|_| proc.results.is_empty()));
        turn.push(StmtKind::Label(again).at(span));
        // Other passes take a parameter to keep its value.
        for param in proc.params.clone().into_iter().filter(|param| param.ty != Scalar::PTR) {
            let current = proc.var_like(param);
            walk_mut(&mut turn, &mut |stmt| stmt.rename_vars(&mut |var| if var == param { current } else { var }));
            body.push(StmtKind::Assign(current, param.into()).at(span));
        }
        body.push(StmtKind::Repeat(turn).at(Default::default()));
        body.push(StmtKind::Unreachable.at(span));
        true
    })
}

impl Looper<'_> {
    /// `follow` is what runs after `block`.
    fn block(&mut self, block: &mut Block, follow: &[Stmt]) {
        for at in (0..block.len()).rev() {
            let later = block[at + 1..].iter().chain(follow);
            let is_brief = |stmt: &&Stmt| matches!(stmt.kind, StmtKind::Assign(..) | StmtKind::Label(_));
            let length = later.clone().take_while(is_brief).count();
            let rest: Block = later.take(length + 1).map(brief_copy).collect();
            let span = block[at].span;
            match &block[at].kind {
                StmtKind::Call(call) => {
                    if let Some(jump) = self.jump_for(call, rest, span) {
                        block.splice(at..=at, jump);
                        self.changed = true;
                    }
                }
                StmtKind::If { .. } | StmtKind::Switch { .. } => {
                    block[at].blocks_mut().into_iter().for_each(|inner| self.block(inner, &rest));
                }
                _ => {}
            }
        }
    }

    /// What does the work of `call` and of `rest`, which follows it.
    fn jump_for(&mut self, call: &Call, mut rest: Block, span: farro_source::Span) -> Option<Block> {
        (call.callee == Callee::Direct(self.proc.name.clone()) && keeps_memory(call, self.proc)).then_some(())?;
        let mut end = [rest.pop()?];
        for stmt in rest.iter().rev() {
            if let StmtKind::Assign(var, value) = &stmt.kind {
                substitute(&mut end, *var, value);
            }
        }
        let StmtKind::Return(values) = &end[0].kind else { return None };
        let step = match (&values[..], &call.results[..]) {
            _ if values.iter().cloned().eq(call.results.iter().map(|&it| it.into())) => None,
            ([Expr::Op(op @ (Op::Add | Op::Mul), ty, args)], &[result]) if ty.is_int() => {
                let other = &args[1 - args.iter().position(|arg| *arg == result.into())?];
                let is_known = !reads(other, result) && is_steady(other, &Default::default());
                (is_known && cannot_trap(other, &self.proc.objects)).then_some(())?;
                let (kept, operand) = *self.pending.get_or_insert_with(|| (*op, self.proc.temp(*ty)));
                (kept == *op).then_some(())?;
                Some((operand, other.clone().binary(*op, operand)))
            }
            _ => return None,
        };
        let (params, mut writer) = (self.proc.params.clone(), Writer::new(self.proc, span));
        let passed = params.into_iter().zip(&call.args).filter(|(param, _)| param.ty != Scalar::PTR);
        let values: Vec<_> = passed.map(|(param, arg)| (param, writer.fix(arg.value.clone()))).collect();
        step.into_iter().chain(values).for_each(|(var, value)| writer.assign(var, value));
        writer.push(StmtKind::Goto(self.again));
        Some(writer.block)
    }
}

/// `stmt`, or a stand-in if it holds others.
fn brief_copy(stmt: &Stmt) -> Stmt {
    if stmt.blocks().is_empty() { stmt.clone() } else { StmtKind::Unreachable.at(stmt.span) }
}
