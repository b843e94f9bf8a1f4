//! Whether a loop's statements can run on lanes, and how many iterations then run together.

use super::bytes::{is_bytewise, needs_no_masks};
use super::stops::{are_all_checks, has_checks};
use crate::normalize::places::{Access, for_each_access};
use farro_analysis::shapes::{Role, Shape, Shapes, escaping_labels};
use farro_ir::high::{Expr, Loop, Partials, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{Isa, ObjectId, Objects, Op, Scalar};
use rustc_hash::FxHashMap;

/// The bodies, in operations, up to which more than one register of lanes is worth the code and the pressure.
const TINY_BODY: usize = 14;
const SMALL_BODY: usize = 40;
/// The processor cannot overlap longer chains of operations from one iteration to the next by itself.
const LONG_CHAIN: usize = 14;
/// Lanes go through every way of a branch.
const MOST_CASES: usize = 8;
/// Beyond this, a second register of lanes would mostly be spilled.
const LARGE_BODY: usize = 400;

/// So many gathers and scatters cost as much as a math function.
const FEWEST_SCATTERED: usize = 2;
/// Accesses up to so many elements apart become packed ones and shuffles.
const LONGEST_SHUFFLED: i64 = 6;

/// What a loop's vector code is made of.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The bytes of the widest type that is held in vectors.
    pub widest: i64,
    operations: usize,
    /// The most floating-point operations that wait for each other.
    depth: usize,
    inner_loops: usize,
    has_math: bool,
    has_checks: bool,
    is_strided: bool,
    /// Whether a store has a constant step of several elements.
    stores_apart: bool,
    is_bytewise: bool,
    needs_no_masks: bool,
    /// Whether it loads or stores elements of one or two bytes.
    is_narrow: bool,
    /// The accesses outside branches that a mask would turn into a gather or a scatter.
    scattered: usize,
    /// Whether the order in which lanes update a shared element shows in its bits.
    pub has_shared_floats: bool,
}

impl Layout {
    /// The error completes the sentence "it is not vectorized, since ...".
    pub fn of(lp: &Loop, shapes: &Shapes, partials: &Partials, objects: &Objects) -> Result<Layout, &'static str> {
        let layout = Layout {
            widest: 4,
            operations: 0,
            depth: longest_chain(&lp.body),
            inner_loops: 0,
            has_math: false,
            has_checks: has_checks(&lp.body),
            is_strided: false,
            stores_apart: false,
            is_bytewise: partials.vars().next().is_none() && is_bytewise(&lp.body, shapes),
            needs_no_masks: needs_no_masks(&lp.body, shapes),
            is_narrow: false,
            scattered: 0,
            has_shared_floats: false,
        };
        let mut survey = Survey { layout, shapes, objects, element_sizes: Default::default(), refusal: None };
        partials.vars().for_each(|var| survey.hold(var.ty));
        if !are_all_checks(&lp.body) {
            return Err("it calls a procedure");
        }
        walk(&lp.body, &mut |stmt| survey.stmt(stmt));
        survey.layout.scattered = count_scattered(&lp.body, shapes);
        survey.refusal.map_or(Ok(survey.layout), Err)
    }

    pub fn register_lanes(self, isa: Isa) -> u32 {
        (isa.vector_bytes() / if self.has_byte_lanes(isa) { 1 } else { self.widest }) as u32
    }

    /// Only AVX-512 can mask single bytes, so on AVX2 scalar code must finish the loop.
    fn has_byte_lanes(self, isa: Isa) -> bool {
        let is_maskless = self.needs_no_masks && self.is_narrow && self.is_streaming();
        self.is_bytewise && (isa == Isa::Avx512 || isa == Isa::Avx2 && is_maskless)
    }

    /// How many iterations run together on `isa`, where that is free to choose.
    pub fn group(self, isa: Isa) -> u32 {
        let is_one_chain = self.depth >= LONG_CHAIN && 3 * self.depth >= self.operations;
        // A strided access takes an instruction for each lane.
        let is_tiny =
            self.operations <= TINY_BODY && !self.is_strided && (isa == Isa::Avx512 || !self.has_byte_lanes(isa));
        let registers = if self.has_long_chains() || is_one_chain || is_tiny { 2 } else { 1 };
        registers * self.register_lanes(isa)
    }

    /// Inner loops are usually recurrences, and math functions are long chains. A second register of lanes overlaps them.
    fn has_long_chains(self) -> bool {
        (self.inner_loops > 0 || self.has_math) && self.operations / self.inner_loops.max(1) <= LARGE_BODY
    }

    /// How many partial results a floating-point reduction keeps. No target changes this.
    pub fn fixed_group(self, reductions: usize) -> u32 {
        let is_light = self.inner_loops == 0 && self.operations <= SMALL_BODY && reductions == 1;
        self.register_lanes(Isa::Avx512) * if is_light || self.has_math && self.has_long_chains() { 2 } else { 1 }
    }

    /// Whether masks cost so little beside the rest that whole groups need no loop of their own.
    pub fn is_always_masked(self) -> bool {
        self.has_math && self.scattered < FEWEST_SCATTERED || self.has_checks
    }

    /// Up to how many iterations scalar code is quicker, since masks, stalled loads and combining lanes take their time.
    pub fn most_scalar_iterations(self, partials: &Partials, isa: Isa) -> i64 {
        match partials.vars().count() {
            0 if self.has_costly_masks(partials, isa) => 4,
            // Masks make gathers and scatters of strided accesses.
            0 if self.is_strided && self.operations <= 2 * SMALL_BODY && !self.is_always_masked() => 4,
            _ if self.inner_loops > 0 => 0,
            0 if self.operations > TINY_BODY => 0,
            0 => 4,
            // Scalar code groups a sum differently, so a jammed loop must choose as its remainder does.
            _ => 8,
        }
    }

    /// Whether scalar code finishes what whole groups leave sooner than the gathers, scatters or shuffled masks that lanes would need.
    pub fn has_costly_masks(self, partials: &Partials, isa: Isa) -> bool {
        // Before AVX-512, a masked store takes as long as several iterations of a tiny loop, and a byte has no mask at all.
        // But shared elements must take their updates in one order on every instruction set.
        let has_slow_masks = (self.is_narrow || self.is_streaming()) && isa != Isa::Avx512 && !self.has_shared_floats;
        let is_light = self.inner_loops == 0 && self.operations <= SMALL_BODY;
        (self.is_strided && self.is_streaming() || is_light && (self.stores_apart || has_slow_masks))
            && !self.has_checks
            && partials.picks.is_empty()
            && partials.reductions.iter().all(|it| self.is_narrow && has_slow_masks && !it.var.ty.is_float())
    }

    /// Whether the loop does so little that memory sets its pace.
    pub fn is_streaming(self) -> bool {
        self.inner_loops == 0 && self.operations <= TINY_BODY
    }
}

/// Counts the accesses of `block` that all lanes make, and that lie far apart.
fn count_scattered(block: &[Stmt], shapes: &Shapes) -> usize {
    let mut count = 0;
    for stmt in block.iter().take_while(|stmt| escaping_labels(std::slice::from_ref(stmt)).is_empty()) {
        for_each_access(stmt, &mut |access| {
            if let Access::Load(place, ty) | Access::Store(place, ty) = access {
                let is_far =
                    shapes.of_address(place).step().is_none_or(|step| step.abs() > LONGEST_SHUFFLED * ty.bytes());
                count += usize::from(is_far && !shapes.is_private(place.object));
            }
        });
        if let StmtKind::Loop(inner) = &stmt.kind
            && !shapes.diverges(inner)
        {
            count += count_scattered(&inner.body, shapes);
        }
    }
    count
}

fn longest_chain(body: &[Stmt]) -> usize {
    fn depth(expr: &Expr, ready: &FxHashMap<Var, usize>) -> usize {
        match expr {
            Expr::Var(var) => ready.get(var).copied().unwrap_or(0),
            Expr::Op(op, ty, args) => {
                let own = usize::from(ty.is_float() && !matches!(op, Op::Paren | Op::Neg));
                own + args.iter().map(|arg| depth(arg, ready)).max().unwrap_or(0)
            }
            _ => 0,
        }
    }
    let (mut ready, mut longest) = (FxHashMap::default(), 0);
    walk(body, &mut |stmt| {
        let own = stmt.exprs().last().map_or(0, |value| depth(value, &ready));
        ready.extend(stmt.assigned().iter().map(|&var| (var, own)));
        longest = longest.max(own);
    });
    longest
}

struct Survey<'a> {
    layout: Layout,
    shapes: &'a Shapes,
    objects: &'a Objects,
    element_sizes: FxHashMap<ObjectId, i64>,
    refusal: Option<&'static str>,
}

impl Survey<'_> {
    fn refuse(&mut self, reason: &'static str) {
        self.refusal.get_or_insert(reason);
    }

    fn hold(&mut self, ty: Scalar) {
        match ty {
            Scalar::I64 | Scalar::F64 => self.layout.widest = 8,
            Scalar::Bool | Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::F32 => {}
            _ => self.refuse("it works on values that are 16 bytes long"),
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        for expr in stmt.exprs() {
            let role = match &stmt.kind {
                StmtKind::Store(_, value) if !std::ptr::eq(value, expr) => Role::Address,
                StmtKind::Loop(_) => Role::Address,
                _ => Role::Value,
            };
            self.value(expr, role);
        }
        match &stmt.kind {
            StmtKind::Assign(var, _) if self.shapes.of_var(*var) == Shape::Varying => self.hold(var.ty),
            StmtKind::Store(to, value) => {
                self.layout.has_shared_floats |= value.ty().is_float() && self.shapes.is_shared_update(to, value);
                let step = self.shapes.of_address(to).step().filter(|_| !self.shapes.is_private(to.object));
                self.layout.stores_apart |= step.is_some_and(|step| step.abs() > value.ty().bytes());
                self.access(to, value.ty());
            }
            StmtKind::Loop(inner) => {
                self.layout.inner_loops += 1;
                if self.shapes.of_expr(&inner.count, Role::Address) != Shape::Uniform {
                    self.hold(Scalar::I64);
                }
            }
            StmtKind::Repeat(_) => self.layout.inner_loops += 1,
            StmtKind::Copy { .. } | StmtKind::Fill { .. } => self.refuse("it copies strings or whole structures"),
            StmtKind::Switch { cases, .. } if cases.len() > MOST_CASES => self.refuse("it has a branch of many ways"),
            StmtKind::Switch { value, .. } => self.hold(value.ty()),
            StmtKind::Return(_) => self.refuse("it may end early"),
            _ => {}
        }
    }

    fn value(&mut self, expr: &Expr, role: Role) {
        if matches!(expr.ty(), Scalar::I128 | Scalar::F128) {
            self.refuse("it works on values that are 16 bytes long");
        }
        let varies = self.shapes.of_expr(expr, role) == Shape::Varying;
        match expr {
            Expr::Op(op, ty, args) => {
                args.iter().for_each(|arg| self.value(arg, role.inside(*op)));
                if varies {
                    let is_math = matches!(op, Op::Math(_) | Op::OwnMath(_));
                    self.layout.has_math |= is_math;
                    self.layout.operations += if is_math { SMALL_BODY } else { 1 };
                    args.iter().map(Expr::ty).chain([*ty]).for_each(|ty| self.hold(ty));
                }
            }
            Expr::Load(_, place) | Expr::Address(place) => {
                place.operands().for_each(|operand| self.value(operand, Role::Address));
                match expr {
                    Expr::Load(ty, _) if varies => self.access(place, *ty),
                    _ if varies => self.hold(Scalar::PTR),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn access(&mut self, place: &Ref, ty: Scalar) {
        self.layout.operations += 1;
        self.layout.is_narrow |= ty.bytes() < 4;
        self.layout.is_strided |= matches!(self.shapes.of_address(place), Shape::Linear { step: None, .. });
        self.hold(ty);
        if matches!(self.shapes.of_address(place), Shape::Varying)
            || self.shapes.of_address(place) == Shape::Uniform && !self.shapes.is_private(place.object)
        {
            self.hold(Scalar::PTR);
        }
        // Lanes interleave their copies element by element, which only direct accesses of one size can follow.
        if self.shapes.is_private(place.object)
            && (*self.element_sizes.entry(place.object).or_insert(ty.bytes()) != ty.bytes()
                || self.objects.is_target(place.object))
        {
            self.refuse("its work space is not a plain array");
        }
    }
}
