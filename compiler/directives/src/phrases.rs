//! Puts the tests that a directive needs into Fortran, in the user's own variables.

use farro_analysis::cost::Pricer;
use farro_analysis::poly::Poly;
use farro_analysis::region::Region;
use farro_ir::high::{Expr, Stmt, StmtKind};
use farro_ir::{Cond, Op};
use farro_passes::Settings;
use itertools::Itertools;

/// The count of a loop for which there are no words.
const ASSUMED_COUNT: f64 = 200.0;
/// The cycles of a call whose work is not a constant.
const ASSUMED_CALL: f64 = 50_000.0;

/// Some integer variables, and their values in a view.
pub struct Phrases<'a>(pub &'a [(String, Poly)]);

/// Cycles, times the product of some counts.
#[derive(Clone)]
struct Work {
    cycles: f64,
    counts: Vec<String>,
}

impl Phrases<'_> {
    /// The tests that must all hold. `None` if one cannot be put in words.
    pub fn condition(&self, condition: &Expr) -> Option<Vec<String>> {
        match condition {
            _ if condition.as_bool() == Some(true) => Some(Vec::new()),
            Expr::Op(Op::And, _, args) => Some([self.condition(&args[0])?, self.condition(&args[1])?].concat()),
            Expr::Op(Op::Or, _, args) => {
                // Leaving out an alternative only makes the test stricter.
                let mut ways = args.iter().filter_map(|way| Some(self.condition(way)?.join(" .and. "))).peekable();
                ways.peek()?;
                Some(vec![format!("({})", ways.join(" .or. "))])
            }
            Expr::Op(Op::Cmp(Cond::Ge), _, args) => {
                let poly = self.in_names(&(Poly::of(&args[0]) - Poly::of(&args[1])))?;
                let step = poly.terms.iter().map(|term| term.1.abs()).min()?;
                let step = if poly.terms.iter().all(|term| term.1 % step == 0) { step } else { 1 };
                Some(vec![format!("{} >= {}", poly.text(step), -poly.constant.div_euclid(step))])
            }
            _ => None,
        }
    }

    /// The test that the loop `stmt` takes at least `least` cycles: no test if it always does, and `None` if it never
    /// does. `own_count` is for when its count has no other words.
    pub fn pays(
        &self,
        stmt: &Stmt,
        region: &Region,
        own_count: Option<&String>,
        least: f64,
        settings: &Settings,
    ) -> Option<Vec<String>> {
        let mut works = Vec::new();
        self.add_work(stmt, region, Work { cycles: 1.0, counts: Vec::new() }, own_count, settings, &mut works);
        let degree = works.iter().map(|work| work.counts.len()).max()?;
        let steady: f64 = works.iter().filter(|work| work.counts.is_empty()).map(|work| work.cycles).sum();
        let deepest = works.iter().filter(|work| work.counts.len() == degree).collect_vec();
        let needed = (least / deepest.iter().map(|work| work.cycles).sum::<f64>()).ceil();
        // More digits would claim too much.
        let unit = 10f64.powf(needed.log10().floor());
        let needed = (needed / unit).round() * unit;
        let heaviest = deepest.into_iter().max_by(|a, b| a.cycles.total_cmp(&b.cycles))?;
        let factor =
            |count: &String| if count.contains(['+', '-', '/']) { format!("({count})") } else { count.clone() };
        match &heaviest.counts[..] {
            _ if steady >= least => Some(Vec::new()),
            [] => None,
            _ if needed <= 2.0 => Some(Vec::new()),
            [count] => Some(vec![format!("{count} > {needed}")]),
            counts => Some(vec![format!("1d0*{} > {needed}", counts.iter().map(factor).join("*"))]),
        }
    }

    /// `times` is how often `stmt` runs.
    fn add_work(
        &self,
        stmt: &Stmt,
        region: &Region,
        mut times: Work,
        own_count: Option<&String>,
        settings: &Settings,
        works: &mut Vec<Work>,
    ) {
        match &stmt.kind {
            StmtKind::Loop(lp) => {
                let Some(scope) = region.scope_of(lp.index) else { return };
                let count = region.scopes[scope]
                    .counted()
                    .and_then(|(_, count)| region.most(count, region.scopes[scope].parent, 0));
                let words = count.as_ref().and_then(|count| Some(self.in_names(count)?.text(1))).or(own_count.cloned());
                match (count.and_then(|count| count.as_constant()), words) {
                    (Some(count), _) => times.cycles *= count.max(0) as f64,
                    (None, Some(words)) => times.counts.push(words),
                    (None, None) => times.cycles *= ASSUMED_COUNT,
                }
                let each = Pricer::scalar(&settings.machine.costs).block(&lp.body, lp.index, &|_| Some(0.0)) + 1.0;
                works.push(Work { cycles: times.cycles * each, ..times.clone() });
            }
            StmtKind::Call(call) => {
                let each = call.digest.as_ref().map_or(0.0, |it| it.work.as_int().map_or(ASSUMED_CALL, |it| it as f64));
                works.push(Work { cycles: times.cycles * each, ..times.clone() });
            }
            _ => {}
        }
        for inner in stmt.blocks().into_iter().flatten() {
            self.add_work(inner, region, times.clone(), None, settings, works);
        }
    }

    /// `poly` as a sum of multiples of variables.
    fn in_names(&self, poly: &Poly) -> Option<Sum> {
        let (mut rest, mut terms) = (poly.clone(), Vec::new());
        while let Some((monomial, coefficient)) = rest.terms().first().cloned() {
            let (name, value, multiple) = self.0.iter().find_map(|(name, value)| {
                let (first, own) = value.terms().first()?;
                (*first == monomial && coefficient % own == 0).then_some((
                    name,
                    value,
                    i64::try_from(coefficient / own).ok()?,
                ))
            })?;
            rest = rest - value * Poly::from(multiple);
            terms.push((name.clone(), multiple.into()));
        }
        (!terms.is_empty()).then(|| Sum { terms, constant: rest.constant() })
    }
}

struct Sum {
    terms: Vec<(String, i128)>,
    constant: i128,
}

impl Sum {
    /// The terms without the constant, each divided by `step`. Multiples are reals, which cannot overflow.
    fn text(&self, step: i128) -> String {
        let term = |(name, multiple): &(String, i128)| {
            let (sign, size) = (if *multiple < 0 { '-' } else { '+' }, (multiple / step).abs());
            if size == 1 { format!("{sign} {name}") } else { format!("{sign} {size}d0*{name}") }
        };
        self.terms.iter().sorted_by_key(|term| term.1 < 0).map(term).join(" ").trim_start_matches("+ ").to_owned()
    }
}
