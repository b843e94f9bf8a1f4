//! Builds a [`Region`] in one walk, evaluating integer variables symbolically.

use super::guarded::Guarded;
use super::{Access, Agent, Place, Region, Scope, ScopeId, ScopeKind, without_clamp};
use crate::effects::Effects;
use crate::poly::Poly;
use farro_ir::high::{Assertion, Block, Expr, Label, Ref, Stmt, StmtKind, Var, stops, walk};
use farro_ir::{ObjectId, Objects, Scalar};
use farro_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

/// The variables assigned on every path to here. `None` where no path leads.
type Defined = Option<FxHashSet<Var>>;

/// The jumps seen so far to a label that is still to come.
struct Jumps {
    defined: Defined,
    /// The length of `Scanner::log` at the first of them.
    log_length: usize,
    span: Span,
}

pub(super) struct Scanner<'a> {
    pub region: Region<'a>,
    pub scope: ScopeId,
    statement: usize,
    pub span: Span,
    pub values: FxHashMap<Var, Poly>,
    /// Each variable given a value, in order, so that values can be forgotten where paths join.
    pub log: Vec<Var>,
    defined: Defined,
    pub guarded: FxHashMap<Var, Vec<Guarded>>,
    jumps: FxHashMap<Label, Jumps>,
    /// The label of each jump, in order. A return has none.
    jump_log: Vec<Option<Label>>,
    seen_reserves: FxHashSet<ObjectId>,
    /// The unknown that stands for each formula.
    pub formulas: FxHashMap<Expr, Poly>,
    /// The asserted bounds of the integers in some arrays.
    pub ranges: FxHashMap<ObjectId, (i64, i64)>,
    /// What was stored at each offset of the temporaries that lend memory to a callee.
    pub fields: FxHashMap<(ObjectId, i64), Place>,
    /// The changeable objects that a call may reach under another name, or none. Listed at the first call.
    pub reachable: Option<Vec<ObjectId>>,
}

pub(super) fn scan<'a>(block: &[Stmt], objects: &'a Objects) -> Region<'a> {
    let mut region = Region {
        objects,
        effects: Effects::of_block(block, objects),
        scopes: vec![Scope::new(0, ScopeKind::Conditional)],
        accesses: Vec::new(),
        assigned: Default::default(),
        exposed: Default::default(),
        inputs: Default::default(),
        reserved: Default::default(),
        exit: None,
        ordered: None,
        opaque: None,
        calls: Vec::new(),
        unknowns: Vec::new(),
        indices: Default::default(),
    };
    let mut released = FxHashSet::default();
    walk(block, &mut |stmt| {
        for &var in stmt.assigned() {
            region.assigned.entry(var).or_insert(stmt.span);
        }
        match stmt.kind {
            StmtKind::Reserve { object, .. } if !released.contains(&object) => _ = region.reserved.insert(object, None),
            StmtKind::Release(object) => _ = released.insert(object),
            _ => {}
        }
        // Stopping the program ends lives too.
        for block in stmt.blocks().into_iter().filter(|block| stops(block)) {
            let lives = block.iter().filter_map(|stmt| match stmt.kind {
                StmtKind::Reserve { object, .. } => Some(object),
                _ => None,
            });
            for object in lives.filter(|&object| released.insert(object)) {
                region.reserved.insert(object, None);
            }
        }
    });
    region.reserved.retain(|object, _| released.contains(object));
    let mut scanner = Scanner {
        region,
        scope: 0,
        statement: 0,
        span: Span::default(),
        values: Default::default(),
        log: Vec::new(),
        defined: Some(Default::default()),
        guarded: Default::default(),
        jumps: Default::default(),
        jump_log: Vec::new(),
        seen_reserves: Default::default(),
        formulas: Default::default(),
        ranges: Default::default(),
        fields: Default::default(),
        reachable: None,
    };
    scanner.block(block, true);
    let mut region = scanner.region;
    region.exit = region.exit.or(scanner.jumps.values().map(|jumps| jumps.span).min());
    region
}

fn meet(a: Defined, b: Defined) -> Defined {
    match (a, b) {
        (Some(mut a), Some(b)) => {
            a.retain(|var| b.contains(var));
            Some(a)
        }
        (a, b) => a.or(b),
    }
}

impl Scanner<'_> {
    pub fn open(&mut self, parent: ScopeId, kind: ScopeKind) -> ScopeId {
        if let ScopeKind::Counted { index, .. } = kind {
            self.region.indices.insert(index, self.region.scopes.len());
        }
        self.region.scopes.push(Scope::new(parent, kind));
        self.region.scopes.len() - 1
    }

    /// Whether a jump made since `first_jump` has yet to land.
    fn is_jumping(&self, first_jump: usize) -> bool {
        self.jump_log[first_jump..].iter().any(|label| label.is_none_or(|label| self.jumps.contains_key(&label)))
    }

    fn block(&mut self, block: &[Stmt], is_top: bool) {
        let (home, first_jump) = (self.scope, self.jump_log.len());
        for (position, stmt) in block.iter().enumerate() {
            if is_top {
                self.statement = position;
            }
            let jumps_before = self.jump_log.len();
            self.stmt(stmt);
            if matches!(stmt.kind, StmtKind::Label(_)) {
                self.scope = if self.is_jumping(first_jump) { self.open(home, ScopeKind::Conditional) } else { home };
            } else if self.is_jumping(jumps_before) {
                self.scope = self.open(self.scope, ScopeKind::Conditional);
            }
        }
        self.region.scopes[home].has_exit = self.is_jumping(first_jump);
        self.scope = home;
    }

    /// Scans `block` as a new scope, and returns what is defined at its end. Leaves `defined` as it was.
    /// It runs just when `fact` is not negative, if there is one.
    fn nested(&mut self, block: &Block, kind: ScopeKind, fact: Option<Poly>) -> Defined {
        let (outer, log_length, defined) = (self.scope, self.log.len(), self.defined.clone());
        let repeats = !matches!(kind, ScopeKind::Conditional);
        self.scope = self.open(outer, kind);
        if repeats {
            walk(block, &mut |stmt| stmt.assigned().iter().for_each(|var| self.forget(*var)));
        }
        if let Some((index, _)) = self.region.scopes[self.scope].counted() {
            self.assign(index, Some(index.into()));
        }
        let (first_jump, earlier) = (self.jump_log.len(), fact.as_ref().map(|_| self.guarded.clone()));
        self.block(block, false);
        let at_end = self.defined.as_ref().filter(|_| !self.is_jumping(first_jump));
        let kept = fact
            .zip(earlier)
            .zip(at_end)
            .map(|((fact, earlier), at_end)| self.guard_with(&fact, &self.log[log_length..], at_end, earlier));
        self.forget_since(log_length);
        self.guarded.extend(kept.into_iter().flatten());
        self.scope = outer;
        std::mem::replace(&mut self.defined, defined)
    }

    fn forget_since(&mut self, log_length: usize) {
        for at in log_length..self.log.len() {
            self.forget(self.log[at]);
        }
    }

    fn forget(&mut self, var: Var) {
        self.values.remove(&var);
        self.guarded.remove(&var);
    }

    fn stmt(&mut self, stmt: &Stmt) {
        self.span = stmt.span;
        let operands = match &stmt.kind {
            StmtKind::Call(call) if call.digest.is_some() => call.args.len(),
            _ => usize::MAX,
        };
        for (position, expr) in stmt.exprs().into_iter().enumerate() {
            self.read(expr, position < operands);
        }
        match &stmt.kind {
            StmtKind::Assign(var, value) => {
                let value = matches!(var.ty, Scalar::I32 | Scalar::I64).then(|| self.poly(value));
                self.assign(*var, value);
            }
            StmtKind::Store(to, value) => {
                self.note_field(to, value);
                self.access(to, true, value.ty().bytes().into());
            }
            StmtKind::Copy { to, from, bytes } => {
                let bytes = self.poly(bytes);
                self.access(from, false, bytes.clone());
                self.access(to, true, bytes);
            }
            StmtKind::Fill { to, bytes, .. } => {
                let bytes = self.poly(bytes);
                self.access(to, true, bytes);
            }
            StmtKind::Call(call) => {
                self.call(call);
                for &var in &call.results {
                    let block = self.fresh_block(call);
                    self.assign(var, block);
                }
            }
            StmtKind::Reserve { object, .. } | StmtKind::Release(object)
                if !self.region.reserved.contains_key(object) =>
            {
                self.forbid(stmt.span);
            }
            StmtKind::Reserve { object, bytes } => {
                let bytes = Some(self.poly(bytes)).filter(|bytes| self.region.is_known_at_entry(bytes));
                let is_first = self.seen_reserves.insert(*object);
                let size = &mut self.region.reserved[object];
                *size = bytes.filter(|bytes| is_first || size.as_ref() == Some(bytes));
            }
            StmtKind::Release(_) => {}
            StmtKind::If { .. } | StmtKind::Switch { .. } => self.branches(stmt),
            StmtKind::Loop(lp) => {
                let outer_ranges = self.ranges.clone();
                for assertion in &lp.assertions {
                    if let Assertion::Range { object, least, most } = *assertion {
                        self.ranges.insert(object, (least, most));
                    }
                }
                let count = self.poly(without_clamp(&lp.count));
                let runs = count.as_constant().is_some_and(|count| count > 0);
                let defined = self.nested(&lp.body, ScopeKind::Counted { index: lp.index, count }, None);
                self.ranges = outer_ranges;
                if runs {
                    self.defined = defined;
                }
            }
            StmtKind::Repeat(body) => {
                self.nested(body, ScopeKind::Repeat, None);
                self.defined = None;
            }
            StmtKind::Label(label) => {
                if let Some(jumps) = self.jumps.remove(label) {
                    self.forget_since(jumps.log_length);
                    self.defined = meet(self.defined.take(), jumps.defined);
                }
            }
            StmtKind::Goto(label) => {
                let first = Jumps { defined: None, log_length: self.log.len(), span: stmt.span };
                let jumps = self.jumps.entry(*label).or_insert(first);
                jumps.defined = meet(jumps.defined.take(), self.defined.take());
                self.jump_log.push(Some(*label));
            }
            StmtKind::Unreachable => {
                self.region.ordered.get_or_insert(stmt.span);
                self.defined = None;
            }
            StmtKind::Return(_) => {
                self.region.exit.get_or_insert(stmt.span);
                self.jump_log.push(None);
                self.defined = None;
            }
        }
    }

    /// What every branch stores counts as stored outside them too.
    fn branches(&mut self, stmt: &Stmt) {
        let mut defined = None;
        let mut stored_by_all: Option<Vec<Access>> = None;
        let mut fact = self.count_tested_by(stmt);
        let guards = match &stmt.kind {
            StmtKind::If { condition, .. } => vec![self.guard(condition), self.guard(&!condition.clone())],
            _ => Vec::new(),
        };
        for (block, guard) in
            stmt.blocks().into_iter().zip(guards.into_iter().chain(std::iter::repeat_with(Default::default)))
        {
            let (first_access, scope) = (self.region.accesses.len(), self.region.scopes.len());
            defined = meet(defined, self.nested(block, ScopeKind::Conditional, fact.take()));
            (self.region.scopes[scope].guard, self.region.scopes[scope].facts) = guard;
            let stores = self.region.accesses[first_access..].iter();
            let stores = stores.filter(|access| access.writes && access.place.is_some() && access.scope == scope);
            let is_common = |store: &&Access| {
                let is_same = |other: &Access| other.object == store.object && other.place == store.place;
                stored_by_all.as_ref().is_none_or(|others| others.iter().any(is_same))
            };
            stored_by_all = Some(stores.filter(is_common).cloned().collect());
        }
        self.defined = defined;
        let common = stored_by_all.into_iter().flatten();
        self.region.accesses.extend(common.map(|store| Access { scope: self.scope, ..store }));
    }

    fn assign(&mut self, var: Var, value: Option<Poly>) {
        match value {
            Some(value) => self.values.insert(var, value),
            None => self.values.remove(&var),
        };
        self.guarded.remove(&var);
        self.log.push(var);
        if let Some(defined) = &mut self.defined {
            defined.insert(var);
        }
    }

    /// The loads in a digest only describe a callee, so they are not `performed`.
    fn read(&mut self, expr: &Expr, performed: bool) {
        expr.walk(&mut |expr| match expr {
            Expr::Var(var) if self.region.assigned.contains_key(var) => {
                let is_unset = self.defined.as_ref().is_some_and(|defined| !defined.contains(var));
                if is_unset && self.made(*var).next().is_none() {
                    self.region.exposed.entry(*var).or_insert(self.span);
                    self.region.inputs.insert(*var);
                }
            }
            Expr::Var(var) => _ = self.region.inputs.insert(*var),
            Expr::Load(ty, place) if performed => self.access(place, false, ty.bytes().into()),
            _ => {}
        });
    }

    pub fn forbid(&mut self, span: Span) {
        self.region.ordered.get_or_insert(span);
        self.region.opaque.get_or_insert(span);
    }

    pub fn place(&mut self, place: &Ref, bytes: Poly) -> Place {
        let base = self.poly(&place.base);
        let (indices, strides): (Vec<_>, Vec<_>) =
            place.dims.iter().map(|dim| (self.poly(&dim.index), self.poly(&dim.stride))).unzip();
        let address = indices.iter().zip(&strides).fold(&base + place.offset, |sum, (at, stride)| sum + at * stride);
        Place { base, indices, strides, offset: place.offset, address, bytes }
    }

    fn access(&mut self, place: &Ref, writes: bool, bytes: Poly) {
        let span = if place.origin.0.is_generated() { self.span } else { place.origin.0 };
        let (object, place) = (place.object, Some(self.place(place, bytes)));
        self.record(Access { span, ..self.here(object, writes, place, Agent::Statement) });
    }

    pub fn here(&self, object: ObjectId, writes: bool, place: Option<Place>, agent: Agent) -> Access {
        Access { object, writes, place, agent, scope: self.scope, statement: self.statement, span: self.span }
    }

    pub fn record(&mut self, access: Access) {
        if self.region.objects[access.object].volatile {
            self.forbid(access.span);
        }
        self.region.accesses.push(access);
    }
}
