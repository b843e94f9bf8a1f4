//! Builds a [`Region`] in one walk, evaluating integer variables symbolically.

use super::{Access, Place, Region, Scope, ScopeId, ScopeKind, Unknown};
use crate::effects::Effects;
use crate::poly::Poly;
use farro_ir::high::{Block, Expr, Label, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{ObjectId, Objects, Op, Scalar};
use farro_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

/// Formulas nest, so without a limit they could double with each statement.
const LARGEST_FORMULA: usize = 200;

/// The variables assigned on every path to here. `None` where no path leads.
type Defined = Option<FxHashSet<Var>>;

/// The jumps seen so far to a label that is still to come.
struct Jumps {
    defined: Defined,
    /// The length of `Scanner::log` at the first of them.
    log_length: usize,
    span: Span,
}

struct Scanner<'a> {
    region: Region<'a>,
    scope: ScopeId,
    statement: usize,
    span: Span,
    values: FxHashMap<Var, Poly>,
    /// Each variable given a value, in order, so that values can be forgotten where paths join.
    log: Vec<Var>,
    defined: Defined,
    jumps: FxHashMap<Label, Jumps>,
    /// The label of each jump, in order. A return has none.
    jump_log: Vec<Option<Label>>,
    seen_reserves: FxHashSet<ObjectId>,
    /// The unknown that stands for each formula.
    formulas: FxHashMap<Expr, Poly>,
}

pub(super) fn scan<'a>(block: &[Stmt], objects: &'a Objects) -> Region<'a> {
    let mut region = Region {
        objects,
        effects: Effects::of_block(block, objects),
        scopes: vec![Scope { parent: 0, kind: ScopeKind::Conditional, has_exit: false }],
        accesses: Vec::new(),
        assigned: Default::default(),
        exposed: Default::default(),
        inputs: Default::default(),
        reserved: Default::default(),
        exit: None,
        ordered: None,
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
        jumps: Default::default(),
        jump_log: Vec::new(),
        seen_reserves: Default::default(),
        formulas: Default::default(),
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
    fn open(&mut self, parent: ScopeId, kind: ScopeKind) -> ScopeId {
        self.region.scopes.push(Scope { parent, kind, has_exit: false });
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
    fn nested(&mut self, block: &Block, kind: ScopeKind) -> Defined {
        let (outer, log_length, defined) = (self.scope, self.log.len(), self.defined.clone());
        let repeats = !matches!(kind, ScopeKind::Conditional);
        self.scope = self.open(outer, kind);
        if repeats {
            walk(block, &mut |stmt| stmt.assigned().iter().for_each(|var| _ = self.values.remove(var)));
        }
        if let Some((index, _)) = self.region.scopes[self.scope].counted() {
            self.region.indices.insert(index, self.scope);
            self.assign(index, Some(index.into()));
        }
        self.block(block, false);
        self.forget_since(log_length);
        self.scope = outer;
        std::mem::replace(&mut self.defined, defined)
    }

    fn forget_since(&mut self, log_length: usize) {
        for var in &self.log[log_length..] {
            self.values.remove(var);
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        self.span = stmt.span;
        for expr in stmt.exprs() {
            self.read(expr);
        }
        match &stmt.kind {
            StmtKind::Assign(var, value) => {
                let value = matches!(var.ty, Scalar::I32 | Scalar::I64).then(|| self.poly(value));
                self.assign(*var, value);
            }
            StmtKind::Store(to, value) => self.access(to, true, value.ty().bytes().into()),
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
                let effects = Effects::of_call(call, self.region.objects);
                if effects.ordered || effects.unknown {
                    self.region.ordered.get_or_insert(stmt.span);
                }
                let (scope, statement, span) = (self.scope, self.statement, stmt.span);
                for object in self.region.objects.keys().filter(|&id| effects.may_touch(id, self.region.objects)) {
                    let writes = effects.may_write(object, self.region.objects);
                    self.region.accesses.push(Access { object, writes, place: None, scope, statement, span });
                }
                call.results.iter().for_each(|&var| self.assign(var, None));
            }
            StmtKind::Reserve { object, .. } | StmtKind::Release(object)
                if !self.region.reserved.contains_key(object) =>
            {
                self.region.ordered.get_or_insert(stmt.span);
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
                let count = self.poly(without_clamp(&lp.count));
                let runs = count.as_constant().is_some_and(|count| count > 0);
                let defined = self.nested(&lp.body, ScopeKind::Counted { index: lp.index, count });
                if runs {
                    self.defined = defined;
                }
            }
            StmtKind::Repeat(body) => {
                self.nested(body, ScopeKind::Repeat);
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
            StmtKind::Return(_) | StmtKind::Unreachable => {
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
        for block in stmt.blocks() {
            let (first_access, scope) = (self.region.accesses.len(), self.region.scopes.len());
            defined = meet(defined, self.nested(block, ScopeKind::Conditional));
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
        self.log.push(var);
        if let Some(defined) = &mut self.defined {
            defined.insert(var);
        }
    }

    fn read(&mut self, expr: &Expr) {
        expr.walk(&mut |expr| match expr {
            Expr::Var(var) if self.region.assigned.contains_key(var) => {
                if self.defined.as_ref().is_some_and(|defined| !defined.contains(var)) {
                    self.region.exposed.entry(*var).or_insert(self.span);
                    self.region.inputs.insert(*var);
                }
            }
            Expr::Var(var) => _ = self.region.inputs.insert(*var),
            Expr::Load(ty, place) => self.access(place, false, ty.bytes().into()),
            _ => {}
        });
    }

    fn access(&mut self, place: &Ref, writes: bool, bytes: Poly) {
        let base = self.poly(&place.base);
        let (indices, strides): (Vec<_>, Vec<_>) =
            place.dims.iter().map(|dim| (self.poly(&dim.index), self.poly(&dim.stride))).unzip();
        let address = indices.iter().zip(&strides).fold(&base + place.offset, |sum, (at, stride)| sum + at * stride);
        let span = if place.origin.0.is_generated() { self.span } else { place.origin.0 };
        if self.region.objects[place.object].volatile {
            self.region.ordered.get_or_insert(span);
        }
        self.region.accesses.push(Access {
            object: place.object,
            writes,
            place: Some(Place { base, indices, strides, offset: place.offset, address, bytes }),
            scope: self.scope,
            statement: self.statement,
            span,
        });
    }

    fn poly(&mut self, expr: &Expr) -> Poly {
        Poly::of_leaves(expr, &mut |leaf| self.leaf(leaf))
    }

    fn leaf(&mut self, expr: &Expr) -> Poly {
        if let Expr::Var(var) = expr
            && self.region.assigned.contains_key(var)
        {
            if !self.values.contains_key(var) {
                let unknown = self.new_unknown(Unknown {
                    home: self.region.loop_of(self.scope),
                    least: None,
                    most: None,
                    formula: None,
                });
                self.values.insert(*var, unknown);
                self.log.push(*var);
            }
            return self.values[var].clone();
        }
        let formula = self.formula(expr);
        let mut home = if formula.is_some() { 0 } else { self.region.loop_of(self.scope) };
        let mut loads = false;
        if let Some(formula) = &formula {
            formula.walk(&mut |node| {
                home = home.max(self.region.home(node).unwrap_or(0));
                loads |= matches!(node, Expr::Load(..));
            });
            if home == 0 {
                return Poly::atom(formula.clone());
            }
            if let Some(known) = self.formulas.get(formula) {
                return known.clone();
            }
        }
        let (least, most) = self.bounds_of(expr);
        let safe_formula = formula.clone().filter(|_| !loads || self.scope == home);
        let unknown = self.new_unknown(Unknown { home, least, most, formula: safe_formula });
        self.formulas.extend(formula.map(|formula| (formula, unknown.clone())));
        unknown
    }

    /// `expr` in terms of loop indices and of what holds at the region's start.
    fn formula(&self, expr: &Expr) -> Option<Expr> {
        let region = &self.region;
        let (mut formula, mut is_known, mut nodes) = (expr.clone(), true, 0);
        formula.walk_mut(&mut |node| match node {
            Expr::Var(var) if region.assigned.contains_key(var) => match self.values.get(var) {
                Some(value) => *node = value.to_expr().convert(var.ty),
                None => is_known = false,
            },
            Expr::Load(_, place) => is_known &= !region.effects.may_write(place.object, region.objects),
            _ => {}
        });
        formula.walk_mut(&mut |node| match region.unknown(node).map(|unknown| &unknown.formula) {
            Some(Some(inner)) if is_known => *node = inner.clone(),
            Some(_) => is_known = false,
            None => {}
        });
        formula.walk(&mut |_| nodes += 1);
        (is_known && nodes <= LARGEST_FORMULA).then_some(formula)
    }

    /// The least and the most that an operation can give, where one of its operands shows that.
    fn bounds_of(&mut self, expr: &Expr) -> (Option<Poly>, Option<Poly>) {
        let Expr::Op(op @ (Op::Min | Op::Max | Op::And | Op::Rem), _, args) = expr else { return (None, None) };
        let operands = [self.poly(&args[0]), self.poly(&args[1])];
        let has_no_unknown = |poly: &&Poly| poly.atoms().all(|atom| self.region.unknown(atom).is_none());
        let known =
            operands.iter().find(|poly| self.region.is_invariant(poly)).or(operands.iter().find(has_no_unknown));
        let positive = operands[1].as_constant().filter(|&value| value > 0);
        match (op, positive) {
            (Op::Min, _) => (None, known.cloned()),
            (Op::Max, _) => (known.cloned(), None),
            (Op::And, Some(mask)) => (Some(0.into()), Some(mask.into())),
            (Op::Rem, Some(divisor)) => (Some((1 - divisor).into()), Some((divisor - 1).into())),
            _ => (None, None),
        }
    }

    fn new_unknown(&mut self, unknown: Unknown) -> Poly {
        let index = u32::MAX - self.region.unknowns.len() as u32;
        self.region.unknowns.push(unknown);
        Var { index, ty: Scalar::I64 }.into()
    }
}

/// Inside a loop its count is positive, so `max(n, 0)` is `n`.
fn without_clamp(count: &Expr) -> &Expr {
    match count {
        Expr::Op(Op::Max, _, args) if args[1].as_int() == Some(0) => &args[0],
        _ => count,
    }
}
