//! Judges the dependences that cannot be ruled out: which are unlikely, and whether a wrong guess could do harm.

use crate::dependence::Meeting;
use crate::parallel::LOOP;
use crate::region::{Access, Agent, Region, ScopeKind, cannot_trap};
use farro_ir::high::{Expr, Loop, Stmt, StmtKind, Var, walk};
use farro_ir::{Effect, ObjectId, Op, Storage};
use itertools::Itertools;
use rustc_hash::FxHashSet;

impl Region<'_> {
    /// Whether `access` reads a part of its array that the loop never writes, such as another component.
    pub fn is_bystander(&self, access: &Access) -> bool {
        let mut rivals = self.accesses.iter().filter(|other| self.may_conflict(access, other));
        !access.writes && rivals.all(|write| self.meeting(access, LOOP, write, LOOP) == Meeting::Never)
    }

    /// The accesses to `object` that may take part in a dependence, if the loop's own statements could check each one
    /// but those of calls that it rarely makes.
    pub fn watchable(&self, object: ObjectId) -> Option<Vec<&Access>> {
        let accesses = self.accesses.iter().filter(|it| self.objects.may_overlap(it.object, object));
        let (own, calls): (Vec<_>, Vec<_>) = accesses.partition(|it| it.agent == Agent::Statement);
        let is_rare = |call: &&Access| self.ordered.is_some() && self.is_conditional(call);
        // Separate heap blocks may lie far apart.
        let is_one_block = |it: &Access| {
            !matches!(self.objects[object].storage, Storage::Owned { .. } | Storage::Pointee)
                || it.place.as_ref().is_some_and(|it| !self.has_unknown(&it.base))
        };
        (own.len() <= MOST_ACCESSES
            && own.iter().all(|it| it.object == object && is_one_block(it))
            && calls.iter().all(is_rare))
        .then(|| own.into_iter().filter(|it| !self.is_bystander(it)).collect())
    }

    pub(crate) fn is_conditional(&self, access: &Access) -> bool {
        self.enclosing(access.scope).any(|scope| self.loop_of(scope) != scope)
    }

    /// Whether `object` looks like a stack, a queue or a table that each iteration fills as far as its data require.
    pub fn looks_private(&self, object: ObjectId) -> bool {
        let (Some(accesses), Some((index, _))) = (self.watchable(object), self.scopes[LOOP].counted()) else {
            return false;
        };
        // As `w(j)` does for `j` from `i + 1`, it comes back to most of what the iteration before touched.
        let slides = |access: &Access| {
            let step = |index| Some(access.place.as_ref()?.address.linear_in(index)?.0).filter(|it| !it.is_zero());
            let inner =
                self.enclosing(access.scope).filter(|&it| it != LOOP).filter_map(|it| self.scopes[it].counted());
            step(index).is_some_and(|own| { inner }.any(|(inner, _)| step(inner).as_ref() == Some(&own)))
        };
        let moves = |access: &&Access| {
            let formula = |atom: &Expr| self.unknown(atom).map_or(Some(atom.clone()), |it| it.formula.clone());
            let mut formulas = access.place.iter().flat_map(|it| it.address.atoms()).filter_map(|atom| formula(atom));
            formulas.any(|formula| formula.any(|node| *node == index.into())) && !slides(access)
        };
        let is_irregular = |access: &&Access| {
            let has_no_count = |scope: usize| self.scopes[scope].counted().is_none_or(|(_, it)| !self.is_invariant(it));
            access.place.as_ref().is_some_and(|it| self.has_unknown(&it.address))
                || self.enclosing(access.scope).any(|scope| self.scopes[scope].has_exit || has_no_count(scope))
        };
        let (Some(first), writes) = (accesses.first(), accesses.iter().copied().filter(|it| it.writes)) else {
            return false;
        };
        // As in an insertion sort, whose first read finds what an earlier inner iteration wrote.
        let follows_a_write = || {
            let inner = self.enclosing(first.scope).filter(|&it| it != LOOP && self.loop_of(it) == it).last();
            let Some((inner, (index, _))) = inner.and_then(|inner| Some((inner, self.scopes[inner].counted()?))) else {
                return false;
            };
            let may_be_skipped = |scope: usize| match &self.scopes[scope].kind {
                ScopeKind::Counted { count, .. } => {
                    count.substitute(&index.into(), &0.into()).as_constant().is_some_and(|it| it <= 0)
                }
                kind => matches!(kind, ScopeKind::Repeat) && self.is_conditional(first),
            };
            self.enclosing(first.scope).any(may_be_skipped) && writes.clone().any(|it| self.is_within(it.scope, inner))
        };
        (first.writes || follows_a_write()) && !writes.clone().any(|it| moves(&it)) && accesses.iter().any(is_irregular)
    }

    /// Whether inner loops work on a slice of some array that each iteration has to itself, as those of a time loop do not.
    pub fn takes_slices(&self) -> bool {
        let Some((index, _)) = self.scopes[LOOP].counted() else { return false };
        let is_sliced = |it: &Access| it.place.as_ref().is_some_and(|place| place.address.mentions(index));
        self.accesses.iter().any(|it| self.loop_of(it.scope) != LOOP && is_sliced(it))
    }

    /// Whether the loop only stores into `object`, at addresses that come from data.
    pub fn only_scatters_into(&self, object: ObjectId) -> bool {
        let scatters = |it: &&Access| it.writes && it.place.as_ref().is_some_and(|it| self.has_unknown(&it.address));
        self.watchable(object).is_some_and(|accesses| accesses.iter().all(scatters))
    }

    /// Whether the loop does the same but for its arithmetic whatever the `guessed` arrays hold, so that a wrong value
    /// can cause no fault, stray store or endless loop.
    pub fn survives_wrong_guesses(&self, lp: &Loop, guessed: &[ObjectId]) -> bool {
        let is_one_array = |&object: &ObjectId| {
            let bases = self.watchable(object).into_iter().flatten().map(|it| Some(&it.place.as_ref()?.base));
            matches!({ bases }.all_equal_value(), Ok(Some(base)) if self.is_invariant(base))
        };
        let mut taint = Taint { region: self, objects: guessed.iter().copied().collect(), vars: Default::default() };
        loop {
            let known = taint.objects.len() + taint.vars.len();
            if !taint.block(&lp.body, false) {
                return false;
            } else if taint.objects.len() + taint.vars.len() == known {
                return self.ordered.is_none() && guessed.iter().all(is_one_array);
            }
        }
    }
}

/// Each access to a watched array takes a test, and each pair a comparison.
const MOST_ACCESSES: usize = 96;

/// What may hold a value that comes from a guess.
struct Taint<'a> {
    region: &'a Region<'a>,
    objects: FxHashSet<ObjectId>,
    vars: FxHashSet<Var>,
}

impl Taint<'_> {
    fn reaches(&self, expr: &Expr) -> bool {
        expr.any(|node| match node {
            Expr::Var(var) => self.vars.contains(var),
            Expr::Load(_, place) => self.objects.iter().any(|&it| self.region.objects.may_overlap(it, place.object)),
            _ => false,
        })
    }

    /// Whether `block` is safe. It `is_steered` if a guess decides whether it runs.
    fn block(&mut self, block: &[Stmt], is_steered: bool) -> bool {
        block.iter().all(|stmt| {
            let may_trap = |node: &Expr| match node {
                Expr::Load(_, place) => place.operands().any(|it| self.reaches(it)),
                Expr::Op(Op::Div | Op::Rem, ty, args) => {
                    ty.is_int() && args[1].as_int().is_none() && self.reaches(node)
                }
                _ => false,
            };
            let exprs = stmt.exprs();
            if exprs.iter().any(|it| it.any(may_trap) || is_steered && !cannot_trap(it, self.region.objects)) {
                return false;
            }
            let is_guess = is_steered || exprs.iter().any(|it| self.reaches(it));
            match &stmt.kind {
                StmtKind::Assign(var, _) => {
                    self.vars.extend(is_guess.then_some(*var));
                    true
                }
                StmtKind::Store(to, _) => {
                    self.objects.extend(is_guess.then_some(to.object));
                    !is_steered && !to.operands().any(|it| self.reaches(it))
                }
                StmtKind::If { .. } => stmt.blocks().into_iter().all(|inner| self.block(inner, is_guess)),
                StmtKind::Call(_) | StmtKind::Copy { .. } => false,
                _ => !is_guess && stmt.blocks().into_iter().all(|inner| self.block(inner, false)),
            }
        })
    }
}

/// Whether an iteration of `body` will probably not read what an earlier one left in `var`: it may assign it first, or
/// reads it only as part of an error report, or under a condition in an inner loop that also resets it.
pub fn is_rarely_carried(body: &[Stmt], var: Var) -> bool {
    let mut uses = Vec::new();
    note_uses(body, var, Place::default(), &mut uses);
    let mut warm = uses.iter().filter(|(_, place)| !place.is_cold).peekable();
    let first = warm.peek().copied().copied();
    let accumulates = warm.clone().any(|(kind, place)| *kind == Use::Updates && !place.is_in_loop);
    match first {
        None => true,
        Some((Use::Sets, _)) => !accumulates,
        Some((Use::Reads, place)) => place.is_conditional && place.is_in_loop && warm.all(|it| it.0 != Use::Updates),
        Some((Use::Updates, _)) => false,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Reads,
    Sets,
    Updates,
}

#[derive(Clone, Copy, Default)]
struct Place {
    is_conditional: bool,
    is_in_loop: bool,
    /// It lies in a branch that prints or stops.
    is_cold: bool,
}

fn note_uses(block: &[Stmt], var: Var, place: Place, uses: &mut Vec<(Use, Place)>) {
    for stmt in block {
        let reads = stmt.exprs().iter().any(|expr| expr.any(|node| *node == var.into()));
        match (reads, stmt.assigned().contains(&var)) {
            (true, true) => uses.push((Use::Updates, place)),
            (true, false) => uses.push((Use::Reads, place)),
            (false, true) => uses.push((Use::Sets, place)),
            (false, false) => {}
        }
        for inner in stmt.blocks() {
            let mut orders = false;
            walk(inner, &mut |it| orders |= matches!(&it.kind, StmtKind::Call(call) if call.effect >= Effect::Ordered));
            let place = match stmt.kind {
                StmtKind::Loop(_) | StmtKind::Repeat(_) => Place { is_in_loop: true, ..place },
                _ => Place { is_conditional: true, is_cold: place.is_cold || orders, ..place },
            };
            note_uses(inner, var, place, uses);
        }
    }
}
