//! A symbolic summary of a run of statements: each memory access with its subscripts as polynomials, the loops and
//! conditions around it, and how variables flow in and out.
//!
//! An atom of these polynomials is a loop index, an *unknown* (a value that the region computes in some other way), or
//! *invariant*: an expression with the same value at the region's start as everywhere in it.

mod calls;
mod guarded;
mod scan;
mod values;

use crate::effects::Effects;
use crate::poly::Poly;
use farro_ir::high::{Expr, Stmt, Var};
use farro_ir::{ObjectId, Objects, Op, Storage};
use farro_source::Span;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// More bytes than an array has.
pub(crate) const FAR: i64 = 1 << 42;

/// A position in `Region::scopes`. The region itself is 0, so a region of one loop has that loop's body as 1.
pub type ScopeId = usize;

/// A loop's body, or statements that run only under some condition.
#[derive(Clone, Debug)]
pub struct Scope {
    pub parent: ScopeId,
    pub kind: ScopeKind,
    /// Whether a jump leaves it.
    pub has_exit: bool,
    /// The condition under which it runs, in terms of invariants and loop indices, where that is known.
    pub guard: Option<Expr>,
    /// What its condition shows not to be negative.
    pub facts: Vec<Poly>,
}

#[derive(Clone, Debug)]
pub enum ScopeKind {
    Conditional,
    Counted { index: Var, count: Poly },
    Repeat,
}

impl Scope {
    fn new(parent: ScopeId, kind: ScopeKind) -> Scope {
        Scope { parent, kind, has_exit: false, guard: None, facts: Vec::new() }
    }

    pub fn counted(&self) -> Option<(Var, &Poly)> {
        match &self.kind {
            ScopeKind::Counted { index, count } => Some((*index, count)),
            _ => None,
        }
    }
}

/// Where an access lies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub base: Poly,
    pub indices: Vec<Poly>,
    pub strides: Vec<Poly>,
    pub offset: i64,
    /// The sum of all the above.
    pub address: Poly,
    pub bytes: Poly,
}

impl Place {
    /// A run of bytes with no subscripts.
    fn span(address: Poly, bytes: Poly) -> Place {
        Place { base: address.clone(), indices: Vec::new(), strides: Vec::new(), offset: 0, address, bytes }
    }
}

/// Who makes an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Statement,
    /// A callee, through an address that the region computes for it, so it can be given a copy instead.
    Argument,
    /// A callee that finds the memory by itself.
    Callee,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub object: ObjectId,
    pub writes: bool,
    /// `None` when a callee may touch any part of the object.
    pub place: Option<Place>,
    pub agent: Agent,
    pub scope: ScopeId,
    /// Which of the region's own statements holds it.
    pub statement: usize,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Unknown {
    /// It may change on each iteration of this loop.
    pub home: ScopeId,
    pub least: Option<Poly>,
    pub most: Option<Poly>,
    /// Its value in terms of invariants and loop indices, where it has one that is safe to compute at `home`.
    pub formula: Option<Expr>,
    /// A value that it differs from by a multiple of a modulus, and that modulus.
    pub residue: Option<(Poly, i64)>,
    /// Twice its value, where it is an exact half such as `i*(i-1)/2`.
    pub double: Option<Poly>,
    /// It is the address of a heap block that this very iteration allocated.
    pub is_fresh: bool,
    /// Where it was loaded from, if it may be an address.
    pub source: Option<(ObjectId, Place)>,
}

pub struct Region<'a> {
    pub objects: &'a Objects,
    pub effects: Effects,
    pub scopes: Vec<Scope>,
    /// In the order in which they run.
    pub accesses: Vec<Access>,
    pub assigned: IndexMap<Var, Span, FxBuildHasher>,
    /// Assigned variables that may be read before the region, or this iteration of its one loop, has assigned them.
    pub exposed: IndexMap<Var, Span, FxBuildHasher>,
    /// The variables whose values from before the region it may read.
    pub inputs: IndexSet<Var, FxBuildHasher>,
    /// Objects whose whole life lies in the region, each with its size where that is always the same.
    pub reserved: IndexMap<ObjectId, Option<Poly>, FxBuildHasher>,
    /// A jump or return out of the region. Stopping the program does not count.
    pub exit: Option<Span>,
    /// A statement that must keep its order, or whose effects are not known.
    pub ordered: Option<Span>,
    /// One of those that does more than input, output or stopping, so that it is not enough to let it wait its turn.
    pub opaque: Option<Span>,
    /// The estimated cycles of each call that has a digest.
    pub calls: Vec<(ScopeId, Poly)>,
    unknowns: Vec<Unknown>,
    indices: FxHashMap<Var, ScopeId>,
}

impl<'a> Region<'a> {
    /// Every jump to a label in `block` must be structured, and lie in `block`.
    pub fn of(block: &[Stmt], objects: &'a Objects) -> Region<'a> {
        scan::scan(block, objects)
    }

    /// `scope` and those around it, innermost first, down to but without the region itself.
    pub fn enclosing(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| Some(self.scopes[scope].parent)).take_while(|&scope| scope != 0)
    }

    pub fn is_within(&self, scope: ScopeId, outer: ScopeId) -> bool {
        outer == 0 || self.enclosing(scope).any(|scope| scope == outer)
    }

    /// The innermost loop around `scope`, or 0.
    pub fn loop_of(&self, scope: ScopeId) -> ScopeId {
        self.enclosing(scope).find(|&scope| !matches!(self.scopes[scope].kind, ScopeKind::Conditional)).unwrap_or(0)
    }

    /// The body of the loop with this index.
    pub fn scope_of(&self, index: Var) -> Option<ScopeId> {
        self.indices.get(&index).copied()
    }

    pub fn unknown(&self, atom: &Expr) -> Option<&Unknown> {
        let Expr::Var(var) = atom else { return None };
        self.unknowns.get((u32::MAX - var.index) as usize)
    }

    /// The scope that gives `atom` its value. `None` when it is invariant.
    pub fn home(&self, atom: &Expr) -> Option<ScopeId> {
        let Expr::Var(var) = atom else { return None };
        self.scope_of(*var).or_else(|| Some(self.unknown(atom)?.home))
    }

    pub fn is_invariant(&self, poly: &Poly) -> bool {
        poly.atoms().all(|atom| self.home(atom).is_none())
    }

    /// Whether code placed before the region can compute `poly`, with no risk of a trap.
    pub fn is_known_at_entry(&self, poly: &Poly) -> bool {
        self.is_invariant(poly) && poly.atoms().all(|atom| cannot_trap(atom, self.objects))
    }

    pub fn has_unknown(&self, poly: &Poly) -> bool {
        poly.atoms().any(|atom| self.unknown(atom).is_some())
    }

    /// Whether `poly` takes the same values on every iteration of the loop with this index.
    pub fn ignores(&self, poly: &Poly, index: Var) -> bool {
        let is_free = |expr: &Expr| !expr.any(|node| *node == index.into());
        poly.atoms().all(|atom| match self.unknown(atom) {
            Some(unknown) => unknown.formula.as_ref().is_some_and(is_free),
            None => is_free(atom),
        })
    }

    /// Whether `object` is created afresh inside the region, or belongs to one that is.
    pub fn is_temporary(&self, object: ObjectId) -> bool {
        self.reserved.contains_key(&self.objects.root(object))
    }
}

/// Whether `expr` may be evaluated where the program would not have evaluated it.
pub fn cannot_trap(expr: &Expr, objects: &Objects) -> bool {
    !expr.any(|expr| match expr {
        Expr::Op(Op::Div | Op::Rem, ty, args) if ty.is_int() => !args[1].as_int().is_some_and(|by| by != 0 && by != -1),
        Expr::Load(ty, place) => {
            let at_start = match objects[place.object].storage {
                Storage::Param(_) => matches!(place.base, Expr::Var(_)),
                _ => place.base == Expr::Base(place.object),
            };
            let readable = 0..=objects.readable_bytes(place.object) as i64 - ty.bytes();
            !(at_start && place.dims.is_empty() && readable.contains(&place.offset))
        }
        _ => false,
    })
}

/// Inside a loop its count is positive, so `max(n, 0)` is `n`.
pub(crate) fn without_clamp(count: &Expr) -> &Expr {
    match count {
        Expr::Op(Op::Max, _, args) if args[1].as_int() == Some(0) => &args[0],
        _ => count,
    }
}
