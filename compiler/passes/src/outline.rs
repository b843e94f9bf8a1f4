//! Moves statements into a procedure of their own, which finds the values that they need in a context block.

use crate::Context;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::region::Region;
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Arg, Block, Call, Callee, Expr, Proc, Reach, Ref, Stmt, StmtKind, Var, walk, walk_mut};
use farro_ir::{Effect, Linkage, Object, ObjectId, Scalar, Storage, Symbol};
use farro_source::Span;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

/// The bytes that each captured value takes in the context.
const SLOT: i64 = 16;

/// A procedure whose first parameter is the context, and what its caller must do round a call.
pub struct Outlined {
    pub name: Symbol,
    context: ObjectId,
    pub context_bytes: i64,
    reaches: Vec<Reach>,
    /// Fills the context.
    pub before: Block,
    /// Takes the outputs back.
    pub after: Block,
}

impl Outlined {
    pub fn context(&self) -> Expr {
        Ref::start(self.context).address()
    }

    /// A call of `callee` that ends up running the outlined statements.
    pub fn call(&self, callee: Symbol, args: Vec<Expr>) -> StmtKind {
        call_of_all(std::iter::once(self), callee, args)
    }
}

/// A call of `callee` that may run any of `parts`, whose contexts it finds in memory.
pub fn call_of_all<'a>(parts: impl Iterator<Item = &'a Outlined>, callee: Symbol, args: Vec<Expr>) -> StmtKind {
    let context = |part: &Outlined| Reach { object: part.context, writable: true, deep: false };
    let reaches = parts.flat_map(|part| part.reaches.iter().copied().chain([context(part)])).collect();
    let args = args.into_iter().map(|value| Arg { value, writable: true }).collect();
    StmtKind::Call(Call { reaches, ..Call::new(Callee::Direct(callee), args, Vec::new(), Effect::Anything) })
}

/// What the new procedure has besides the context.
pub struct Interface<'a> {
    /// A word for its name.
    pub kind: &'static str,
    /// Variables of the old procedure that become its further parameters.
    pub params: &'a [Var],
    /// Variables whose final values go back to the caller.
    pub outputs: &'a [Var],
}

/// Adds the new procedure to `context.outlined`. No jump may enter or leave `body`.
pub fn outline(proc: &mut Proc, mut body: Block, interface: Interface, span: Span, context: &mut Context) -> Outlined {
    let name = Symbol::new(format!("{}.{}{}", proc.name, interface.kind, context.outlined.len()));
    let mut inner = Proc::new(name.clone(), Linkage::Internal, span);
    (inner.source_name, inner.label_count) = (proc.source_name.clone(), proc.label_count);
    let pointer = inner.new_var("context", Scalar::PTR);
    let block = inner.objects.push(Object::new("", Storage::Param(0)));
    let slot = |at: usize| Ref::new(block, pointer.into()).field(at as i64 * SLOT);
    let captured = captured_values(proc, &body, &interface);

    let mut vars = IndexMap::new();
    let mut rename =
        |inner: &mut Proc, var: Var| *vars.entry(var).or_insert_with(|| inner.new_var(proc.var_name(var), var.ty));
    inner.params =
        std::iter::once(pointer).chain(interface.params.iter().map(|&var| rename(&mut inner, var))).collect();
    let mut bases = IndexMap::new();
    let mut prologue = Block::new();
    for (at, value) in captured.iter().enumerate() {
        let var = match *value {
            Expr::Var(var) => rename(&mut inner, var),
            Expr::Base(object) => *bases.entry(object).or_insert(inner.temp(Scalar::PTR)),
            _ => unreachable!("only variables and addresses of locals are captured"),
        };
        prologue.push(StmtKind::Assign(var, load_value(slot(at), var.ty)).at(span));
    }
    let mut mover = Mover { from: proc, block, captured: &bases, moved: IndexMap::new() };
    walk_mut(&mut body, &mut |stmt| {
        stmt.rename_vars(&mut |var| rename(&mut inner, var));
        for expr in stmt.exprs_mut() {
            expr.walk_mut(&mut |expr| match expr {
                Expr::Base(object) if bases.contains_key(object) => *expr = bases[&*object].into(),
                _ => {}
            });
        }
        stmt.rename_objects(&mut |object| mover.object(object, &mut inner));
    });
    let position = |var: Var| captured.get_index_of(&Expr::Var(var)).expect("outputs are captured");
    let results =
        interface.outputs.iter().map(|&var| store_value(slot(position(var)), rename(&mut inner, var).into()).at(span));
    let epilogue: Block = results.collect();
    inner.body = [prologue, body, epilogue].concat();
    let reaches =
        mover.moved.keys().map(|&object| Reach { object, writable: !proc.objects[object].read_only, deep: false });
    let reaches = reaches.collect();
    context.outlined.push(inner);

    let context_bytes = captured.len().max(1) as i64 * SLOT;
    let local = proc.new_local(Some(context_bytes as u64));
    let slot = |at: usize| Ref::start(local).field(at as i64 * SLOT);
    let after =
        interface.outputs.iter().map(|&var| StmtKind::Assign(var, load_value(slot(position(var)), var.ty)).at(span));
    let after = after.collect();
    let before = captured.into_iter().enumerate().map(|(at, value)| store_value(slot(at), value).at(span)).collect();
    Outlined { name, context: local, context_bytes, reaches, before, after }
}

/// The variables that `body` may read before it assigns them, and the addresses of the locals that outlive it.
fn captured_values(proc: &Proc, body: &[Stmt], interface: &Interface) -> IndexSet<Expr> {
    let region = Region::of(body, &proc.objects);
    let mut captured: IndexSet<Expr> = interface.outputs.iter().map(|&var| var.into()).collect();
    walk(body, &mut |stmt| {
        for expr in stmt.exprs() {
            expr.walk(&mut |expr| {
                let is_captured = match expr {
                    Expr::Var(var) if interface.params.contains(var) => false,
                    Expr::Var(var) => region.inputs.contains(var),
                    Expr::Base(object) => {
                        matches!(proc.objects[*object].storage, Storage::Local { .. }) && !region.is_temporary(*object)
                    }
                    _ => false,
                };
                if is_captured {
                    captured.insert(expr.clone());
                }
            });
        }
    });
    captured
}

/// Whether `block` can be outlined: control enters and leaves it only at its ends, and it ends the lives that it starts.
pub fn is_enclosed(block: &[Stmt], irregular: &IrregularLabels) -> bool {
    let (mut returns, mut lives) = (false, 0);
    walk(block, &mut |stmt| match stmt.kind {
        StmtKind::Return(_) => returns = true,
        StmtKind::Reserve { .. } => lives += 1,
        StmtKind::Release(_) => lives -= 1,
        _ => {}
    });
    !returns && lives <= 0 && escaping_labels(block).is_empty() && !irregular.any_in(block)
}

/// How often a procedure reads each variable.
pub struct Reads(FxHashMap<Var, usize>);

impl Reads {
    pub fn of(block: &[Stmt]) -> Reads {
        let mut reads = FxHashMap::default();
        crate::normalize::tree::walk_exprs(block, &mut |expr| {
            if let Expr::Var(var) = expr {
                *reads.entry(*var).or_default() += 1;
            }
        });
        Reads(reads)
    }

    pub fn count(&self, var: Var) -> usize {
        self.0.get(&var).copied().unwrap_or(0)
    }

    /// The variables that `block`, a part of the procedure, assigns and that may be read after it.
    pub fn outputs(&self, block: &[Stmt], region: &Region) -> Vec<Var> {
        let inside = Reads::of(block);
        let is_output = |var: &Var| region.exposed.contains_key(var) || self.0.get(var) != inside.0.get(var);
        region.assigned.keys().copied().filter(|&var| region.scope_of(var).is_none()).filter(is_output).collect()
    }
}

/// Memory holds no `Bool`, so one goes as an `I32`.
pub fn store_value(place: Ref, value: Expr) -> StmtKind {
    let ty = if value.ty() == Scalar::Bool { Scalar::I32 } else { value.ty() };
    StmtKind::Store(place, value.cast(farro_ir::Op::ZeroExtend, ty))
}

pub fn load_value(place: Ref, ty: Scalar) -> Expr {
    match ty {
        Scalar::Bool => place.load(Scalar::I32).compare(farro_ir::Cond::Ne, Expr::int(Scalar::I32, 0)),
        _ => place.load(ty),
    }
}

/// Copies objects to the new procedure, keeping what is known about which may overlap.
struct Mover<'a> {
    from: &'a Proc,
    block: ObjectId,
    captured: &'a IndexMap<ObjectId, Var>,
    moved: IndexMap<ObjectId, ObjectId>,
}

impl Mover<'_> {
    fn object(&mut self, id: ObjectId, to: &mut Proc) -> ObjectId {
        if let Some(&moved) = self.moved.get(&id) {
            return moved;
        }
        let mut object = Object { readable_bytes: 0, lends: None, ..self.from.objects[id].clone() };
        let through_context = |field: i64| Storage::Owned { owner: self.block, field: Some(field) };
        object.storage = match object.storage {
            Storage::Param(position) => through_context(position.into()),
            Storage::Local { .. } if self.captured.contains_key(&id) => through_context(-1 - i64::from(id.as_u32())),
            Storage::Owned { owner, field } => Storage::Owned { owner: self.object(owner, to), field },
            storage => storage,
        };
        let moved = to.objects.push(object);
        self.moved.insert(id, moved);
        if let Some((lender, offset)) = self.from.objects[id].lends {
            to.objects[moved].lends = Some((self.object(lender, to), offset));
        }
        moved
    }
}
