//! Prints high IR in the text form that `parse` reads back.

use super::{
    Assertion, Call, Callee, Expr, Lanes, Loop, LoopKind, Module, Proc, Ref, Section, Stmt, StmtKind, Var, Way,
};
use crate::text::{effect_name, identifier};
use crate::{Cond, Isa, ObjectId, Op};
use itertools::Itertools;
use std::fmt::{self, Display, Formatter, from_fn};

/// The operations that are written between their operands, with how tightly each binds.
pub(super) const INFIX: [(Op, &str, u16); 10] = [
    (Op::Cmp(Cond::Eq), "==", 1),
    (Op::Cmp(Cond::Ne), "!=", 1),
    (Op::Cmp(Cond::Le), "<=", 1),
    (Op::Cmp(Cond::Lt), "<", 1),
    (Op::Cmp(Cond::Ge), ">=", 1),
    (Op::Cmp(Cond::Gt), ">", 1),
    (Op::Add, "+", 2),
    (Op::Sub, "-", 2),
    (Op::Mul, "*", 3),
    (Op::Div, "/", 3),
];

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.globals.iter().try_for_each(|global| writeln!(f, "{global}"))?;
        self.procs.iter().try_for_each(|proc| write!(f, "\n{proc}"))
    }
}

impl Display for Proc {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let printer = Printer { proc: Some(self) };
        let params = self.params.iter().map(|&var| printer.typed(var)).format(", ");
        write!(f, "proc {} @{}({params})", self.linkage, self.name)?;
        if !self.results.is_empty() {
            write!(f, " -> {}", self.results.iter().format(", "))?;
        }
        if self.isa != Isa::Base {
            write!(f, " {}", self.isa)?;
        }
        if let Some(narrower) = &self.narrower {
            write!(f, " else @{narrower}")?;
        }
        writeln!(f, " {{")?;
        for (id, object) in self.objects.iter() {
            writeln!(f, "  object {} = {object}", printer.object(id))?;
        }
        // A variable's type is written where it is assigned.
        let (mut read, mut typed) = (std::collections::BTreeSet::new(), self.params.clone());
        super::walk(&self.body, &mut |stmt| {
            typed.extend(stmt.assigned());
            stmt.exprs().into_iter().for_each(|expr| expr.for_each_var(&mut |var| _ = read.insert(var)));
        });
        typed.iter().for_each(|var| _ = read.remove(var));
        read.into_iter().try_for_each(|var| writeln!(f, "  var {}", printer.typed(var)))?;
        printer.block(f, &self.body, 1)?;
        writeln!(f, "}}")
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Printer { proc: None }.expr(self).fmt(f)
    }
}

impl Display for Ref {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Printer { proc: None }.place(self).fmt(f)
    }
}

impl Display for Stmt {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Printer { proc: None }.block(f, std::slice::from_ref(self), 0)
    }
}

/// Without a procedure, variables and objects print as bare numbers.
#[derive(Clone, Copy)]
struct Printer<'a> {
    proc: Option<&'a Proc>,
}

impl Printer<'_> {
    fn var(self, var: Var) -> String {
        format!("{}%{}", identifier(self.proc.and_then(|proc| proc.var_names.get(var.index as usize))), var.index)
    }

    fn typed(self, var: Var) -> String {
        format!("{}: {}", self.var(var), var.ty)
    }

    fn object(self, id: ObjectId) -> String {
        format!("{}#{}", identifier(self.proc.and_then(|proc| Some(&proc.objects.get(id)?.name))), id.as_u32())
    }

    fn place(self, place: &Ref) -> impl Display {
        from_fn(move |f| {
            f.write_str(&self.object(place.object))?;
            if place.base != Expr::Base(place.object) {
                write!(f, "({})", self.expr(&place.base))?;
            }
            if !place.dims.is_empty() {
                let dims =
                    place.dims.iter().map(|dim| format!("{} : {}", self.expr(&dim.index), self.expr(&dim.stride)));
                write!(f, "[{}]", dims.format(", "))?;
            }
            if place.axes != 0 {
                write!(f, "^{}", place.axes)?;
            }
            if place.offset == 0 { Ok(()) } else { write!(f, ".{}", place.offset) }
        })
    }

    fn expr(self, expr: &Expr) -> impl Display {
        from_fn(move |f| self.operand(f, expr, 0))
    }

    fn list(self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.expr(expr)).join(", ")
    }

    /// Brackets `expr` if it binds less tightly than `context`.
    fn operand(self, f: &mut Formatter, expr: &Expr, context: u16) -> fmt::Result {
        match expr {
            Expr::Const(value) => value.fmt(f),
            Expr::Var(var) => f.write_str(&self.var(*var)),
            Expr::Base(object) => write!(f, "base({})", self.object(*object)),
            Expr::Function(symbol) => write!(f, "@{symbol}"),
            Expr::Address(place) => write!(f, "&{}", self.place(place)),
            Expr::Load(ty, place) => write!(f, "{}.{ty}", self.place(place)),
            Expr::Op(op, ty, args) => match (INFIX.iter().find(|(infix, ..)| infix == op), &args[..]) {
                (Some(&(.., power)), [_, _]) if power < context => write!(f, "({})", self.expr(expr)),
                (Some(&(_, sign, power)), [left, right]) => {
                    self.operand(f, left, power)?;
                    write!(f, " {sign} ")?;
                    self.operand(f, right, power + 1)
                }
                _ if matches!(op, Op::Convert | Op::Narrow | Op::ZeroExtend | Op::Bitcast) => {
                    write!(f, "{op}.{ty}({})", self.list(args))
                }
                _ => write!(f, "{op}({})", self.list(args)),
            },
        }
    }

    fn block(self, f: &mut Formatter, block: &[Stmt], depth: usize) -> fmt::Result {
        block.iter().try_for_each(|stmt| {
            write!(f, "{:1$}", "", depth * 2)?;
            self.stmt(f, stmt, depth)?;
            writeln!(f)
        })
    }

    fn braced(self, block: &[Stmt], depth: usize) -> impl Display {
        from_fn(move |f| {
            writeln!(f, "{{")?;
            self.block(f, block, depth + 1)?;
            write!(f, "{:1$}}}", "", depth * 2)
        })
    }

    fn stmt(self, f: &mut Formatter, stmt: &Stmt, depth: usize) -> fmt::Result {
        let line = if stmt.span.is_generated() { String::new() } else { format!("line {} ", stmt.span.start.line) };
        match &stmt.kind {
            StmtKind::Assign(var, value) => write!(f, "{} = {}", self.typed(*var), self.expr(value)),
            StmtKind::Store(place, value) => write!(f, "store {} = {}", self.place(place), self.expr(value)),
            StmtKind::Copy { to, from, bytes } => {
                write!(f, "copy {} = {}, {}", self.place(to), self.place(from), self.expr(bytes))
            }
            StmtKind::Fill { to, byte, bytes } => {
                write!(f, "fill {} = {}, {}", self.place(to), self.expr(byte), self.expr(bytes))
            }
            StmtKind::Call(call) => self.call(f, call),
            StmtKind::Reserve { object, bytes } => write!(f, "reserve {}, {}", self.object(*object), self.expr(bytes)),
            StmtKind::Release(object) => write!(f, "release {}", self.object(*object)),
            StmtKind::If { condition, then, otherwise } => {
                write!(f, "if ({}) {}", self.expr(condition), self.braced(then, depth))?;
                if otherwise.is_empty() { Ok(()) } else { write!(f, " else {}", self.braced(otherwise, depth)) }
            }
            StmtKind::Switch { value, cases, default } => {
                write!(f, "switch ({})", self.expr(value))?;
                for case in cases {
                    let ranges = case.ranges.iter().map(|(low, high)| format!("{low}..{high}")).format(", ");
                    write!(f, " case {ranges} {}", self.braced(&case.body, depth))?;
                }
                write!(f, " else {}", self.braced(default, depth))
            }
            StmtKind::Loop(Loop { index, count, body, kind, lanes, assertions }) => {
                let kind = match kind {
                    LoopKind::Counted => "",
                    LoopKind::Array => "array ",
                    LoopKind::Generated => "generated ",
                    LoopKind::Independent => "independent ",
                    LoopKind::Jammed => "jammed ",
                };
                write!(f, "loop {kind}{} < ({}) {line}", self.var(*index), self.expr(count))?;
                assertions.iter().try_for_each(|assertion| self.assertion(f, assertion))?;
                lanes.iter().try_for_each(|lanes| self.lanes(f, lanes))?;
                self.braced(body, depth).fmt(f)
            }
            StmtKind::Repeat(body) => write!(f, "repeat {line}{}", self.braced(body, depth)),
            StmtKind::Label(label) => write!(f, "label {}", label.0),
            StmtKind::Goto(label) => write!(f, "goto {}", label.0),
            StmtKind::Return(values) => write!(f, "return({})", self.list(values)),
            StmtKind::Unreachable => write!(f, "unreachable"),
        }
    }

    fn assertion(self, f: &mut Formatter, assertion: &Assertion) -> fmt::Result {
        match assertion {
            Assertion::Independent => write!(f, "independent "),
            Assertion::Forward => write!(f, "forward "),
            Assertion::Private(object) => write!(f, "private {} ", self.object(*object)),
            Assertion::Apart(a, b) => write!(f, "apart {} {} ", self.object(*a), self.object(*b)),
            Assertion::Range { object, least, most } => write!(f, "range {} {least}..{most} ", self.object(*object)),
            Assertion::Pure(symbol) => write!(f, "pure @{symbol} "),
            Assertion::Checked(place) => write!(f, "checked \"{place}\" "),
        }
    }

    fn lanes(self, f: &mut Formatter, lanes: &Lanes) -> fmt::Result {
        write!(f, "lanes ")?;
        lanes.group.iter().try_for_each(|group| write!(f, "group {group} "))?;
        lanes.partials.reductions.iter().try_for_each(|it| write!(f, "reduce {} {} ", it.op, self.var(it.var)))?;
        lanes.partials.picks.iter().try_for_each(|pick| {
            write!(f, "pick ")?;
            pick.order.iter().try_for_each(|order| write!(f, "by {order} "))?;
            [&pick.stamp].into_iter().chain(&pick.vars).try_for_each(|&var| write!(f, "{} ", self.var(var)))
        })
    }

    fn call(self, f: &mut Formatter, call: &Call) -> fmt::Result {
        let mutable = |writable| if writable { "mut " } else { "" };
        let effect = effect_name(call.effect);
        match &call.callee {
            Callee::Direct(symbol) => write!(f, "call {effect} @{symbol}"),
            Callee::Indirect(pointer) => write!(f, "call {effect} ({})", self.expr(pointer)),
        }?;
        let args = call.args.iter().map(|arg| format!("{}{}", mutable(arg.writable), self.expr(&arg.value)));
        write!(f, "({})", args.format(", "))?;
        if !call.reaches.is_empty() {
            let reaches = call.reaches.iter().map(|reach| {
                let deep = if reach.deep { "deep " } else { "" };
                format!("{}{deep}{}", mutable(reach.writable), self.object(reach.object))
            });
            write!(f, " reaches({})", reaches.format(", "))?;
        }
        if let Some(digest) = &call.digest {
            let sections = digest.sections.iter().map(|Section { way, touch, start, bytes }| {
                let way = match way {
                    Way::Arg(position) => format!("arg {position}"),
                    Way::Reach(position) => format!("reach {position}"),
                };
                format!("{way} {touch} {} : {}", self.expr(start), self.expr(bytes))
            });
            let serial = if digest.is_serial { " serial" } else { "" };
            write!(f, " digest{serial}({})[{}]", self.expr(&digest.work), sections.format(", "))?;
        }
        if !call.results.is_empty() {
            write!(f, " -> ({})", call.results.iter().map(|&var| self.typed(var)).format(", "))?;
        }
        Ok(())
    }
}
