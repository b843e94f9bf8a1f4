//! Sorts all memory of a program into classes, so that no address can lead from one class into another.
//!
//! This is Steensgaard's analysis: whatever two pointers that meet may point to is one class, and each class has one
//! class that the addresses stored in it lead to.

use super::roles::{Role, Roles};
use farro_ir::high::{Call, Expr, Module, Proc, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{ObjectId, Op, Scalar, Storage, Symbol};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class(usize);

#[derive(Clone, Default)]
struct Node {
    /// The node that it has been merged into.
    parent: Option<Class>,
    pointee: Option<Class>,
    /// Some memory or code is in it. A class that only numbers "point" to has none.
    is_real: bool,
    /// The program itself sets some of its memory aside.
    has_source: bool,
}

/// A stretch of a global that no object reaches beyond.
pub struct Static {
    pub bytes: Range<u64>,
    pub class: Class,
}

#[derive(Default)]
struct Frame {
    objects: Vec<Class>,
    /// By variable: what it points to. `None` for a number.
    vars: Vec<Option<Class>>,
    results: Vec<Class>,
}

#[derive(Default)]
pub struct Classes {
    nodes: Vec<Node>,
    /// By position in the module.
    frames: Vec<Frame>,
    pub statics: BTreeMap<Symbol, Vec<Static>>,
    /// What indirect calls with so many arguments pass at each position. Results come after the arguments.
    indirect: FxHashMap<(usize, usize), Class>,
}

/// The operands through which an address may pass into the result.
fn carriers(op: Op, args: &[Expr]) -> &[Expr] {
    match op {
        Op::Add | Op::And | Op::Or | Op::Paren => args,
        Op::Sub => &args[..1],
        Op::Select => &args[1..],
        _ => &[],
    }
}

fn is_wide(ty: Scalar) -> bool {
    ty.is_int() && ty.bytes() >= Scalar::PTR.bytes()
}

/// By variable.
fn may_be_addresses(proc: &Proc) -> Vec<bool> {
    fn may_be(expr: &Expr, vars: &[bool]) -> bool {
        match expr {
            Expr::Const(_) => false,
            Expr::Var(var) => vars[var.index as usize],
            Expr::Op(op, ty, args) => is_wide(*ty) && carriers(*op, args).iter().any(|arg| may_be(arg, vars)),
            _ => is_wide(expr.ty()),
        }
    }
    let mut vars = vec![false; proc.var_names.len()];
    proc.params.iter().for_each(|param| vars[param.index as usize] = is_wide(param.ty));
    loop {
        let mut has_grown = false;
        walk(&proc.body, &mut |stmt| {
            for var in stmt.assigned() {
                let is_address = match &stmt.kind {
                    StmtKind::Assign(_, value) => may_be(value, &vars),
                    kind => matches!(kind, StmtKind::Call(_)) && is_wide(var.ty),
                };
                has_grown |= is_address && !std::mem::replace(&mut vars[var.index as usize], true);
            }
        });
        if !has_grown {
            return vars;
        }
    }
}

impl Classes {
    pub fn of(module: &Module, roles: &Roles) -> Classes {
        let mut classes = Classes::default();
        classes.add_statics(module);
        module.procs.iter().for_each(|proc| classes.add_frame(proc));
        for (at, proc) in module.procs.iter().enumerate() {
            if roles.is_address_taken[at] {
                let values = proc.params.iter().map(|param| classes.frames[at].vars[param.index as usize]);
                let values: Vec<_> = values.chain(classes.frames[at].results.iter().copied().map(Some)).collect();
                classes.join_indirect(proc.params.len(), values);
            }
            walk(&proc.body, &mut |stmt| classes.add_stmt(stmt, at, module, roles));
        }
        // An address that was worked out in some other way may lead to any target.
        let objects = |wanted: fn(&Proc, ObjectId) -> bool| {
            let all = module
                .procs
                .iter()
                .enumerate()
                .flat_map(|(at, proc)| proc.objects.keys().map(move |id| (at, proc, id)));
            all.filter(|&(_, proc, id)| wanted(proc, id))
                .map(|(at, _, id)| classes.of_object(at, id))
                .collect::<Vec<_>>()
        };
        let mut lost = objects(|proc, id| proc.objects[id].storage == Storage::Pointee);
        lost.retain(|&class| classes.nodes[class.0].is_real && !classes.nodes[class.0].has_source);
        if let Some(&first) = lost.first().filter(|_| module.procs.iter().any(computes_addresses)) {
            let targets = objects(|proc, id| proc.objects.is_target(id));
            lost.into_iter().chain(targets).for_each(|class| classes.join(first, class));
        }
        classes
    }

    fn find(&self, class: Class) -> Class {
        std::iter::successors(Some(class), |class| self.nodes[class.0].parent).last().unwrap_or(class)
    }

    pub fn of_object(&self, proc: usize, object: ObjectId) -> Class {
        self.find(self.frames[proc].objects[object.as_u32() as usize])
    }

    pub fn of_static(&self, part: &Static) -> Class {
        self.find(part.class)
    }

    /// What `value` points to, unless it is only a number.
    pub fn of_value(&self, proc: usize, value: &Expr) -> Option<Class> {
        let class = match value {
            Expr::Var(var) => (*self.frames[proc].vars.get(var.index as usize)?)?,
            Expr::Base(object) => self.of_object(proc, *object),
            Expr::Address(place) => self.of_object(proc, place.object),
            Expr::Load(ty, place) if is_wide(*ty) => self.pointee(self.of_object(proc, place.object))?,
            Expr::Op(op, ty, args) if is_wide(*ty) => {
                carriers(*op, args).iter().find_map(|arg| self.of_value(proc, arg))?
            }
            _ => return None,
        };
        Some(self.find(class)).filter(|class| self.nodes[class.0].is_real)
    }

    /// What the addresses stored in `class` lead to, if it holds any.
    pub fn pointee(&self, class: Class) -> Option<Class> {
        Some(self.find(self.nodes[class.0].pointee?)).filter(|pointee| self.nodes[pointee.0].is_real)
    }

    /// `class`, and all that can be reached from it.
    pub fn reach(&self, class: Class) -> Vec<Class> {
        let mut found = vec![class];
        while let Some(next) = self.pointee(found[found.len() - 1]).filter(|next| !found.contains(next)) {
            found.push(next);
        }
        found
    }

    fn add(&mut self, is_memory: bool) -> Class {
        self.nodes.push(Node { is_real: is_memory, has_source: is_memory, ..Node::default() });
        Class(self.nodes.len() - 1)
    }

    fn join(&mut self, a: Class, b: Class) {
        let mut pending = Some((a, b));
        while let Some((a, b)) = pending.map(|(a, b)| (self.find(a), self.find(b))).filter(|(a, b)| a != b) {
            // The older node stays, which keeps paths short.
            let (kept, gone) = (a.min(b), a.max(b));
            let old = std::mem::replace(&mut self.nodes[gone.0], Node { parent: Some(kept), ..Node::default() });
            let node = &mut self.nodes[kept.0];
            (node.is_real, node.has_source) = (node.is_real | old.is_real, node.has_source | old.has_source);
            pending = node.pointee.zip(old.pointee);
            node.pointee = node.pointee.or(old.pointee);
        }
    }

    fn join_some(&mut self, a: Option<Class>, b: Option<Class>) -> Option<Class> {
        a.zip(b).inspect(|&(a, b)| self.join(a, b));
        a.or(b)
    }

    fn contents(&mut self, class: Class) -> Class {
        let class = self.find(class);
        let pointee = self.nodes[class.0].pointee.unwrap_or_else(|| self.add(false));
        *self.nodes[class.0].pointee.insert(pointee)
    }

    fn join_contents(&mut self, a: Class, b: Class) {
        let (a, b) = (self.contents(a), self.contents(b));
        self.join(a, b);
    }

    fn join_indirect(&mut self, arguments: usize, values: Vec<Option<Class>>) {
        for (position, value) in values.into_iter().enumerate().filter_map(|(at, value)| Some((at, value?))) {
            let shared = *self.indirect.entry((arguments, position)).or_insert(value);
            self.join(shared, value);
        }
    }

    fn static_at(&self, symbol: &Symbol, offset: u64) -> Option<Class> {
        let parts = self.statics.get(symbol)?;
        Some(parts[parts.partition_point(|part| part.bytes.start <= offset).checked_sub(1)?].class)
    }

    fn add_statics(&mut self, module: &Module) {
        let mut used: BTreeMap<&Symbol, Vec<Range<u64>>> = BTreeMap::new();
        for object in module.procs.iter().flat_map(|proc| proc.objects.values()) {
            if let Storage::Static { symbol, offset, bytes } = &object.storage {
                used.entry(symbol).or_default().push(*offset..offset + bytes.max(&1));
            }
        }
        let links = || {
            module.globals.iter().flat_map(|global| global.image.addresses.iter().map(|link| (&global.name, &link.1)))
        };
        let linked: rustc_hash::FxHashSet<&Symbol> = links().flat_map(|(from, to)| [from, to]).collect();
        for global in module.globals.iter().filter(|global| linked.contains(&global.name)) {
            used.entry(&global.name).or_default().push(0..global.bytes.max(1));
        }
        for (symbol, mut ranges) in used {
            ranges.sort_by_key(|range| range.start);
            let merged = itertools::Itertools::coalesce(ranges.into_iter(), |a, b| match b.start < a.end {
                true => Ok(a.start..a.end.max(b.end)),
                false => Err((a, b)),
            });
            let parts = merged.map(|bytes| Static { bytes, class: self.add(true) }).collect();
            self.statics.insert(symbol.clone(), parts);
        }
        for (from, to) in links() {
            let (from, to) = (self.static_at(from, 0), self.static_at(to, 0).unwrap_or_else(|| self.add(true)));
            let contents = from.map(|from| self.contents(from));
            self.join_some(contents, Some(to));
        }
    }

    fn add_frame(&mut self, proc: &Proc) {
        let vars: Vec<_> = may_be_addresses(proc).into_iter().map(|may_be| may_be.then(|| self.add(false))).collect();
        let is_local = |object: &farro_ir::Object| matches!(object.storage, Storage::Local { .. });
        let objects: Vec<Class> = proc.objects.values().map(|object| self.add(is_local(object))).collect();
        for (object, &class) in proc.objects.values().zip(&objects) {
            let same = match &object.storage {
                Storage::Static { symbol, offset, .. } => self.static_at(symbol, *offset),
                Storage::Param(at) => proc.params.get(*at as usize).and_then(|param| vars[param.index as usize]),
                Storage::Owned { owner, .. } => Some(self.contents(objects[owner.as_u32() as usize])),
                _ => None,
            };
            self.join_some(same, Some(class));
        }
        let results = proc.results.iter().map(|_| self.add(false)).collect();
        self.frames.push(Frame { objects, vars, results });
    }

    fn var(&self, at: usize, var: Var) -> Option<Class> {
        self.frames[at].vars[var.index as usize]
    }

    fn place(&mut self, place: &Ref, at: usize) -> Class {
        let (class, base) = (self.of_object(at, place.object), self.value(&place.base, at));
        self.nodes[class.0].is_real = true;
        self.join_some(Some(class), base);
        place.operands().skip(1).for_each(|operand| _ = self.value(operand, at));
        class
    }

    fn value(&mut self, value: &Expr, at: usize) -> Option<Class> {
        match value {
            Expr::Const(_) => None,
            Expr::Var(var) => self.var(at, *var),
            Expr::Base(object) => Some(self.of_object(at, *object)),
            Expr::Function(_) => Some(self.add(true)),
            Expr::Address(place) => Some(self.place(place, at)),
            Expr::Load(ty, place) => {
                let class = self.place(place, at);
                is_wide(*ty).then(|| self.contents(class))
            }
            Expr::Op(op, ty, args) => {
                let carried = if is_wide(*ty) { carriers(*op, args).as_ptr_range() } else { [].as_ptr_range() };
                args.iter().fold(None, |found, arg| {
                    let class = self.value(arg, at).filter(|_| carried.contains(&std::ptr::from_ref(arg)));
                    self.join_some(found, class)
                })
            }
        }
    }

    fn add_stmt(&mut self, stmt: &Stmt, at: usize, module: &Module, roles: &Roles) {
        let values: Vec<Option<Class>> = stmt.exprs().into_iter().map(|expr| self.value(expr, at)).collect();
        match &stmt.kind {
            StmtKind::Assign(var, _) => _ = self.join_some(self.var(at, *var), values[0]),
            StmtKind::Store(to, _) => {
                let class = self.place(to, at);
                let contents = values[values.len() - 1].map(|_| self.contents(class));
                self.join_some(contents, values[values.len() - 1]);
            }
            StmtKind::Fill { to, .. } => _ = self.place(to, at),
            StmtKind::Copy { to, from, .. } => {
                let (to, from) = (self.place(to, at), self.place(from, at));
                self.join_contents(to, from);
            }
            StmtKind::Return(_) => {
                let results = self.frames[at].results.clone();
                results.into_iter().zip(values).for_each(|(result, value)| _ = self.join_some(Some(result), value));
            }
            StmtKind::Call(call) => self.add_call(call, &values[..call.args.len()], at, module, roles),
            _ => {}
        }
    }

    fn add_call(&mut self, call: &Call, args: &[Option<Class>], at: usize, module: &Module, roles: &Roles) {
        let results: Vec<Option<Class>> = call.results.iter().map(|&var| self.var(at, var)).collect();
        match roles.of(call) {
            Role::Own(callee) => {
                let params: Vec<_> = module.procs[callee].params.iter().map(|&param| self.var(callee, param)).collect();
                let returned: Vec<_> = self.frames[callee].results.iter().copied().map(Some).collect();
                let pairs = args.iter().copied().zip(params).chain(results.into_iter().zip(returned));
                pairs.for_each(|(a, b)| _ = self.join_some(a, b));
            }
            Role::Indirect => self.join_indirect(args.len(), args.iter().copied().chain(results).collect()),
            Role::Allocate => {
                let block = self.add(true);
                self.join_some(Some(block), results.first().copied().flatten());
            }
            Role::Copies => {
                let mut places = args.iter().flatten();
                let first = places.next();
                places.for_each(|&other| first.into_iter().for_each(|&first| self.join_contents(first, other)));
            }
            // The thunk that gets the frame back cannot be told from any other.
            Role::Closure => {
                let frame = if args.is_empty() { results[0] } else { args.get(1).copied().flatten() };
                self.join_indirect(usize::MAX, vec![frame]);
                let code = self.add(true);
                self.join_some(results.first().copied().flatten().filter(|_| !args.is_empty()), Some(code));
            }
            _ => {}
        }
    }
}

/// Whether an address may be hidden in arithmetic that [`carriers`] does not follow.
fn computes_addresses(proc: &Proc) -> bool {
    let (addresses, mut found) = (may_be_addresses(proc), false);
    let is_address = |arg: &Expr| match arg {
        Expr::Var(var) => addresses[var.index as usize],
        _ => arg.any(|node| matches!(node, Expr::Address(_) | Expr::Base(_))) && !matches!(arg, Expr::Load(..)),
    };
    crate::normalize::tree::walk_exprs(&proc.body, &mut |expr| {
        if let Expr::Op(Op::Div | Op::ShrLogical | Op::ShrArithmetic | Op::Bitcast | Op::Xor, _, args) = expr {
            found |= is_wide(args[0].ty()) && is_address(&args[0]);
        }
    });
    found
}
