//! Gives a search that remembers only a position, `if (a(i) > a(p)) p = i`, a variable for the best value so far.

use super::simplify::simplify_node;
use super::tree::{edit_body, name, rewrite_upwards, when};
use farro_ir::high::{Expr, Loop, Proc, StmtKind, Var};
use farro_ir::{Cond, Objects, Op};

pub const SEARCHES: crate::Pass<Proc> = super::pass("searches", |proc, _, _| run(proc));

fn run(proc: &mut Proc) -> bool {
    let mut changed = false;
    edit_body(proc, |proc, body| {
        rewrite_upwards(body, &mut |mut stmt, out| {
            let span = stmt.span;
            if let StmtKind::Loop(lp) = &mut stmt.kind
                && let Some(best) = side_of_best(lp, &proc.objects)
            {
                name(&mut lp.count, proc, span, out);
                let StmtKind::If { condition: Expr::Op(_, _, sides), then, .. } = &mut lp.body[0].kind else {
                    unreachable!("a search is one comparison")
                };
                let key = proc.new_var("the best value", sides[best].ty());
                let first = StmtKind::Assign(key, std::mem::replace(&mut sides[best], key.into())).at(span);
                then.push(StmtKind::Assign(key, sides[1 - best].clone()).at(span));
                out.push(when(lp.count.clone().compare(Cond::Gt, 0), vec![first], span));
                changed = true;
            }
            out.push(stmt);
        });
    });
    changed
}

/// Which side of the comparison is the other's value at the position found so far.
fn side_of_best(lp: &Loop, objects: &Objects) -> Option<usize> {
    let [only] = &lp.body[..] else { return None };
    let StmtKind::If { condition: Expr::Op(Op::Cmp(_), _, sides), then, otherwise } = &only.kind else { return None };
    let ([update], []) = (&then[..], &otherwise[..]) else { return None };
    let StmtKind::Assign(position, found) = &update.kind else { return None };
    let reads = |expr: &Expr, var: Var| expr.any(|node| *node == var.into());
    (0..2).find(|&best| {
        let mut moved = sides[best].clone();
        moved.walk_mut(&mut |node| match node {
            Expr::Var(var) if var == position => *node = found.clone(),
            _ => _ = simplify_node(node, objects),
        });
        sides[best].any(|node| matches!(node, Expr::Load(..)))
            && !reads(&sides[best], lp.index)
            && !reads(&sides[1 - best], *position)
            && reads(&sides[best], *position)
            && moved == sides[1 - best]
    })
}
