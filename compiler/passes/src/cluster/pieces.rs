//! Splits subscripts that are affine only piece by piece, as periodic and clamped ones are, into their pieces.

use farro_analysis::condition::{facts_of, is_trusted};
use farro_analysis::poly::Poly;
use farro_ir::high::{Expr, Var};
use farro_ir::{Cond, Op, Scalar};

/// How many pieces one reference may have.
const MOST_CASES: usize = 32;
/// A remainder by a smaller constant picks a colour or a phase, and does not wrap round an array.
const SHORTEST_PERIOD: i64 = 4;

#[derive(Clone)]
pub struct Case {
    /// `None` where one is not known.
    pub bounds: Vec<Option<Poly>>,
    /// What is not negative in this case.
    pub facts: Vec<Poly>,
}

pub fn unwidened(atom: &Expr) -> &Expr {
    match atom {
        Expr::Op(Op::Convert, Scalar::I64, args) => &args[0],
        _ => atom,
    }
}

/// What `condition` shows not to be negative, if it `holds` or else if it fails.
fn facts(condition: &Expr, holds: bool) -> Vec<Poly> {
    match condition {
        Expr::Op(Op::Not, _, args) => facts(&args[0], !holds),
        Expr::Op(op @ (Op::And | Op::Or), _, args) if holds == (*op == Op::And) => {
            args.iter().flat_map(|arg| facts(arg, holds)).collect()
        }
        Expr::Op(Op::Cmp(cond), _, sides) if matches!(sides[0].ty(), Scalar::I32 | Scalar::I64) => {
            let excess = Poly::of(&sides[0]) - Poly::of(&sides[1]);
            facts_of(if holds { *cond } else { cond.negated() }, excess).into_iter().filter(is_trusted).collect()
        }
        _ => Vec::new(),
    }
}

/// The values that `choice` may have, each with what then holds. `None` stands for any other.
fn outcomes(choice: &Expr) -> Vec<(Option<Expr>, Vec<Poly>)> {
    let Expr::Op(op, ty, args) = choice else { return Vec::new() };
    let either = |condition: &Expr, a: &Expr, b: &Expr| {
        vec![(Some(a.clone()), facts(condition, true)), (Some(b.clone()), facts(condition, false))]
    };
    match op {
        _ if !matches!(ty, Scalar::I32 | Scalar::I64) => Vec::new(),
        // Subscripts are taken not to overflow.
        Op::Convert if args[0].ty() == Scalar::I64 => vec![(Some(args[0].clone().cast(Op::Narrow, *ty)), Vec::new())],
        Op::Select => either(&args[0], &args[1], &args[2]),
        Op::Min => either(&args[0].clone().compare(Cond::Le, args[1].clone()), &args[0], &args[1]),
        Op::Max => either(&args[0].clone().compare(Cond::Ge, args[1].clone()), &args[0], &args[1]),
        Op::Rem if args[1].as_int().is_none_or(|period| period >= SHORTEST_PERIOD) => {
            let period = args[1].clone().unary(Op::Abs);
            let (x, m) = (Poly::of(&args[0]), Poly::of(&period));
            vec![
                (Some(args[0].clone()), vec![&x + &m - 1, &m - &x - 1]),
                (Some(args[0].clone() - period), vec![&x - &m, &m * 2 - &x - 1]),
                (None, vec![&x - &m * 2]),
                (None, vec![-(x + m)]),
            ]
        }
        _ => Vec::new(),
    }
}

/// Cases that together cover `whole`, and whose bounds make as few choices on `iterations` as can be.
pub fn cases(whole: Case, iterations: &[Var]) -> Vec<Case> {
    let moves = |expr: &Expr| expr.any(|node| matches!(node, Expr::Var(var) if iterations.contains(var)));
    let (mut pending, mut done) = (vec![whole], Vec::new());
    while let Some(case) = pending.pop() {
        let mut innermost = None;
        for atom in case.bounds.iter().flatten().flat_map(Poly::atoms) {
            atom.walk(&mut |node| {
                if innermost.is_none() && moves(node) && !outcomes(node).is_empty() {
                    innermost = Some(node.clone());
                }
            });
        }
        let Some(choice) = innermost.filter(|_| pending.len() + done.len() < MOST_CASES) else {
            done.push(case);
            continue;
        };
        for (value, facts) in outcomes(&choice) {
            let replaced = |poly: &Poly| {
                let (mut expr, mut is_known) = (poly.to_expr(), true);
                expr.walk_mut(&mut |node| match &value {
                    Some(value) if *node == choice => *node = value.clone(),
                    _ => is_known &= *node != choice,
                });
                is_known.then(|| Poly::of(&expr))
            };
            let bounds = case.bounds.iter().map(|bound| replaced(bound.as_ref()?)).collect();
            pending.push(Case { bounds, facts: case.facts.iter().filter_map(replaced).chain(facts).collect() });
        }
    }
    done
}
