//! Loops, selections and jumps. A jump first ends the temporaries and BLOCK variables that it leaves behind.

use crate::Lowerer;
use crate::builder::{non_negative, zero};
use crate::value::{Value, scalar_type};
use farro_ir::high::{Block, Case, Expr, Label, LoopKind, StmtKind, Var};
use farro_ir::{Cond, Const, Op, Scalar};
use farro_sema::typed::{self, CaseRange, Comparison, Constant, ConstructId, LoopControl, ProcId, Stmt, Type};
use rustc_hash::{FxHashMap, FxHashSet};

/// The places that the statements of one procedure may jump to.
#[derive(Default)]
pub struct Jumps {
    labels: FxHashMap<typed::Label, Label>,
    /// The enclosing statement lists that have cleanups around them, outermost first.
    regions: Vec<Region>,
    /// The open destinations, innermost last.
    exits: Vec<Exit>,
    /// The ENTRY statement at which this procedure starts.
    pub entry: Option<(ProcId, Label)>,
    /// Holds the number of the alternate return.
    pub alternate: Option<Var>,
}

struct Region {
    labels: FxHashSet<typed::Label>,
    depth: usize,
}

/// The end of a list of statements, as a place to jump to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Return,
    Exit(ConstructId),
    Cycle(ConstructId),
    /// The end of an OpenMP construct, of a kind that `omp_cancel` takes.
    Cancel(i32),
}

struct Exit {
    destination: Destination,
    depth: usize,
    /// Made by the first jump.
    label: Option<Label>,
}

/// The values that an integer DO variable takes. All parts are pinned.
#[derive(Clone)]
pub struct Range {
    start: Expr,
    step: Expr,
    /// `I64`, and possibly negative.
    pub count: Expr,
    ty: Scalar,
}

impl Range {
    /// The variable's value in the iteration `index`, from 0.
    pub fn at(&self, index: Expr) -> Expr {
        self.after(index).cast(Op::Narrow, self.ty)
    }

    /// The same values, starting with those of the iteration `index`.
    pub fn from(&self, l: &mut Lowerer, index: Expr) -> Range {
        Range { start: l.pin(self.after(index.clone())), count: self.count.clone() - index, ..self.clone() }
    }

    /// The variable's value after the loop.
    pub fn last(&self) -> Expr {
        self.after(non_negative(self.count.clone())).convert(self.ty)
    }

    /// The variable at `at`, as an `I64`.
    pub fn value_in(&self, at: farro_ir::high::Ref) -> Expr {
        at.load(self.ty).convert(Scalar::I64)
    }

    /// The iteration in which the variable would have the `I64` `value`, and whether its steps really lead there.
    pub fn iteration_of(&self, value: Expr) -> (Expr, Expr) {
        let (distance, step) =
            (value - self.start.clone().convert(Scalar::I64), self.step.clone().convert(Scalar::I64));
        (distance.clone() / step.clone(), distance.binary(Op::Rem, step).compare(Cond::Eq, 0))
    }

    fn after(&self, iterations: Expr) -> Expr {
        self.start.clone() + iterations.convert(self.step.ty()) * self.step.clone()
    }
}

/// How many values `start, end, step` gives, or a negative number for none.
pub fn trip_count(start: Expr, end: Expr, step: Expr) -> Expr {
    match step.as_int() {
        Some(-1) => start - end - step,
        _ => (end - start + step.clone()) / step,
    }
}

fn nested_bodies(stmt: &Stmt) -> Vec<&[Stmt]> {
    use typed::StmtKind::*;
    match &stmt.kind {
        If { arms, otherwise } => arms.iter().map(|(_, body)| &body[..]).chain([&otherwise[..]]).collect(),
        SelectCase { cases, default, .. } => cases.iter().map(|(_, body)| &body[..]).chain([&default[..]]).collect(),
        SelectType { guards, .. } => guards.iter().map(|guard| &guard.body[..]).collect(),
        SelectRank { guards, .. } => guards.iter().map(|guard| &guard.body[..]).collect(),
        Do { body, .. }
        | While { body, .. }
        | DoConcurrent { body, .. }
        | Named { body, .. }
        | Block { body, .. }
        | Associate { body, .. } => vec![body],
        OpenMp(construct) => vec![construct.body()],
        _ => Vec::new(),
    }
}

fn collect_labels(stmts: &[Stmt], labels: &mut FxHashSet<typed::Label>) {
    for stmt in stmts {
        if let typed::StmtKind::Label(label) = stmt.kind {
            labels.insert(label);
        }
        nested_bodies(stmt).into_iter().for_each(|body| collect_labels(body, labels));
    }
}

/// Whether a jump from outside may enter `stmts`.
fn has_labels(stmts: &[Stmt]) -> bool {
    let mut labels = FxHashSet::default();
    collect_labels(stmts, &mut labels);
    !labels.is_empty()
}

impl Lowerer<'_> {
    pub fn label(&mut self, label: typed::Label) -> Label {
        *self.frame.jumps.labels.entry(label).or_insert_with(|| self.frame.proc.new_label())
    }

    /// Jumps to a statement label.
    pub fn go_to(&mut self, label: typed::Label) {
        let regions = &self.frame.jumps.regions;
        let region = regions.iter().rfind(|region| region.labels.contains(&label));
        self.unwind_to(region.map_or(self.depth(), |region| region.depth));
        let label = self.label(label);
        self.emit(StmtKind::Goto(label));
    }

    /// Lowers statements that run while the cleanups so far are pending.
    pub fn region(&mut self, stmts: &[Stmt]) {
        let mut labels = FxHashSet::default();
        collect_labels(stmts, &mut labels);
        let depth = self.depth();
        self.frame.jumps.regions.push(Region { labels, depth });
        self.statements(stmts);
        self.frame.jumps.regions.pop();
    }

    /// Runs `build`, after which comes `destination`.
    pub fn before(&mut self, destination: Destination, build: impl FnOnce(&mut Self)) {
        let depth = self.depth();
        self.frame.jumps.exits.push(Exit { destination, depth, label: None });
        build(self);
        if let Some(Exit { label: Some(label), .. }) = self.frame.jumps.exits.pop() {
            self.emit(StmtKind::Label(label));
        }
    }

    pub fn is_before(&self, destination: Destination) -> bool {
        self.frame.jumps.exits.iter().any(|exit| exit.destination == destination)
    }

    pub fn leave(&mut self, destination: Destination) {
        let exit = self.frame.jumps.exits.iter_mut().rfind(|exit| exit.destination == destination);
        let exit = exit.expect("a jump stays inside its construct");
        let (label, depth) = (*exit.label.get_or_insert_with(|| self.frame.proc.new_label()), exit.depth);
        self.unwind_to(depth);
        self.emit(StmtKind::Goto(label));
    }

    pub fn range(&mut self, control: &LoopControl) -> Range {
        let ty = scalar_type(self.program[control.variable].decl.ty);
        let wide = ty.max(Scalar::I64);
        let [start, end, step] = [&control.start, &control.end, &control.step]
            .map(|bound| self.settled(|l| l.value(bound).scalar().convert(wide)));
        let (start, step) = (self.pin(start), self.pin(step));
        if self.options.check_loops {
            self.fail_if(step.clone().compare(Cond::Eq, zero(wide)), "the step of a DO loop is zero");
        }
        let count = trip_count(start.clone(), end, step.clone()).convert(Scalar::I64);
        let count = self.known_constant(count);
        Range { start, step, count: self.pin(count), ty }
    }

    /// A DO loop or implied DO that defines its variable. `body` is a scope.
    pub fn do_loop(&mut self, control: &LoopControl, kind: LoopKind, body: impl FnOnce(&mut Self)) {
        let variable = self.place(&self.program.variable_expr(control.variable, self.frame.span));
        if variable.element.ty.is_real() {
            return self.real_loop(control, kind, variable.at, body);
        }
        let range = self.range(control);
        if self.options.check_loops {
            let last = range.after(non_negative(range.count.clone()));
            let message = format!("the loop variable '{}' would overflow", self.program[control.variable].name);
            self.fail_if(last.clone().compare(Cond::Ne, range.last().convert(last.ty())), &message);
        }
        self.counted(kind, range.count.clone(), |l, index| {
            l.write(variable.at.clone(), range.at(index.clone()));
            body(l);
            l.check_loop_variable(control.variable, variable.at.clone(), range.at(index));
        });
        self.write(variable.at, range.last());
    }

    fn real_loop(
        &mut self,
        control: &LoopControl,
        kind: LoopKind,
        variable: farro_ir::high::Ref,
        body: impl FnOnce(&mut Self),
    ) {
        let [start, end, step] = [&control.start, &control.end, &control.step].map(|bound| {
            let bound = self.settled(|l| l.value(bound).scalar());
            self.pin(bound)
        });
        self.write(variable.clone(), start.clone());
        self.counted(kind, trip_count(start, end, step.clone()).convert(Scalar::I64), |l, _| {
            let value = l.pin(variable.clone().load(step.ty()));
            l.scoped(body);
            l.check_loop_variable(control.variable, variable.clone(), value);
            l.write(variable.clone(), variable.load(step.ty()) + step);
        });
    }

    pub fn while_loop(&mut self, id: ConstructId, condition: Option<&typed::Expr>, body: &[Stmt]) {
        self.before(Destination::Exit(id), |l| {
            let (body, ()) = l.block(|l| {
                if let Some(condition) = condition {
                    let condition = l.condition(condition);
                    l.when(!condition, |l| l.leave(Destination::Exit(id)));
                }
                l.before(Destination::Cycle(id), |l| l.statements(body));
            });
            l.emit(StmtKind::Repeat(body));
        });
    }

    pub fn if_construct(&mut self, arms: &[(typed::Expr, Vec<Stmt>)], otherwise: &[Stmt]) {
        let Some(((test, body), rest)) = arms.split_first() else { return self.statements(otherwise) };
        self.frame.definitions.clear();
        let mut condition = self.condition(test);
        let mut bodies = arms.iter().map(|(_, body)| &body[..]).chain([otherwise]);
        if condition.as_bool().is_some() && bodies.any(has_labels) {
            condition = self.var_with(condition).into();
        }
        self.branch(
            condition,
            |l| l.statements(body),
            |l| {
                let span = rest.first().map_or(l.frame.span, |(test, _)| test.span);
                l.at_span(span, |l| l.if_construct(rest, otherwise));
            },
        );
    }

    pub fn select_case(&mut self, selector: &typed::Expr, cases: &[(Vec<CaseRange>, Vec<Stmt>)], default: &[Stmt]) {
        let mut ranges: Option<Vec<Vec<_>>> = cases
            .iter()
            .map(|(ranges, _)| ranges.iter().map(|range| numeric_range(range, selector.ty)).collect())
            .collect();
        let value = self.settled(|l| {
            let value = l.value(selector);
            match selector.ty {
                _ if ranges.is_none() => l.case_number(value, selector.ty, cases),
                Type::Logical(_) => value.truth().cast(Op::ZeroExtend, Scalar::I32),
                Type::Integer(_) => value.scalar(),
                _ if value.length().as_int() == Some(1) => value.scalar().cast(Op::ZeroExtend, Scalar::I32),
                _ => {
                    ranges = None;
                    l.case_number(value, selector.ty, cases)
                }
            }
        });
        let ranges = ranges.unwrap_or_else(|| (0..cases.len() as i64).map(|number| vec![(number, number)]).collect());
        let bodies = cases.iter().map(|(_, body)| self.block(|l| l.statements(body)).0);
        let cases = ranges.into_iter().zip(bodies).map(|(mut ranges, body)| {
            ranges.retain(|(low, high)| low <= high);
            Case { ranges, body }
        });
        let cases = cases.collect();
        let (default, ()) = self.block(|l| l.statements(default));
        self.emit(StmtKind::Switch { value, cases, default });
    }

    /// The position of the case that holds `value`, or -1, found by comparing with each in turn.
    fn case_number(&mut self, value: Value, ty: Type, cases: &[(Vec<CaseRange>, Vec<Stmt>)]) -> Expr {
        let value = if ty.is_character() { Value::Stored(self.place_of(value, ty)) } else { value };
        let value = self.pin_value(value);
        let (number, found) = (self.var_with(-1), self.frame.proc.new_label());
        for (position, (ranges, _)) in (0..).zip(cases) {
            for range in ranges {
                let tests = match &range.low {
                    low if *low == range.high => vec![(Comparison::Eq, low)],
                    low => vec![(Comparison::Ge, low), (Comparison::Le, &range.high)],
                };
                let mut holds = Expr::from(true);
                for (comparison, bound) in tests {
                    let Some(bound) = bound else { continue };
                    let test = self.settled(|l| {
                        let bound = l.scalar_constant(bound, ty);
                        l.compare(comparison, ty, value.clone(), bound)
                    });
                    holds = holds & test;
                }
                self.when(holds, |l| {
                    l.set(number, position as i64);
                    l.emit(StmtKind::Goto(found));
                });
            }
        }
        self.emit(StmtKind::Label(found));
        number.into()
    }

    /// Goes to the label that is paired with the value of `selector`, or else runs `default`.
    pub fn go_to_one_of(&mut self, selector: Expr, targets: impl Iterator<Item = (i64, typed::Label)>, default: Block) {
        let case = |(value, label)| Case { ranges: vec![(value, value)], body: self.block(|l| l.go_to(label)).0 };
        let cases = targets.map(case).collect();
        self.emit(StmtKind::Switch { value: selector, cases, default });
    }

    pub fn arithmetic_if(&mut self, value: &typed::Expr, [negative, null, positive]: [typed::Label; 3]) {
        let value = self.settled(|l| l.value(value).scalar());
        let value = self.pin(value);
        let is = |cond| value.clone().compare(cond, Const::number(value.ty(), 0));
        // As in gfortran, NaN takes the last branch unless the last two are one.
        if negative == null {
            self.when(is(Cond::Le), |l| l.go_to(negative));
        } else if negative == positive {
            self.when(is(Cond::Eq), |l| l.go_to(null));
        } else {
            self.when(is(Cond::Lt), |l| l.go_to(negative));
            if null != positive {
                self.when(is(Cond::Eq), |l| l.go_to(null));
            }
        }
        self.go_to(positive);
    }
}

/// A case as a range of a `Switch`, if it has integers that fit, logicals or single characters.
fn numeric_range(range: &CaseRange, ty: Type) -> Option<(i64, i64)> {
    let bits = match ty {
        Type::Integer(16) => return None,
        Type::Integer(kind) => 8 * u32::from(kind),
        _ => 32,
    };
    let number = |bound: &Option<Constant>, open: i64| match bound {
        None => Some(open >> (64 - bits)),
        Some(Constant::Integer(value)) => i64::try_from(*value).ok(),
        Some(Constant::Logical(value)) => Some((*value).into()),
        Some(Constant::Character(bytes)) if ty == Type::Character(1) && bytes.len() == 1 => Some(bytes[0].into()),
        Some(_) => None,
    };
    Some((number(&range.low, i64::MIN)?, number(&range.high, i64::MAX)?))
}
