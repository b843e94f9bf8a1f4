//! Sends each statement to the code that lowers it, in a scope of its own.

use crate::Lowerer;
use crate::control::Destination;
use farro_abi::program;
use farro_ir::Scalar;
use farro_ir::high::{self, Expr, LoopKind};
use farro_sema::typed::{self, Stmt, StmtKind, StopKind};
use farro_source::{Span, steps};

impl Lowerer<'_> {
    pub fn statements(&mut self, stmts: &[Stmt]) {
        for stmt in stmts {
            let _blame = steps::Statement(stmt.span);
            self.frame.definitions.clear();
            self.at_span(stmt.span, |l| l.scoped(|l| l.statement(&stmt.kind)));
        }
    }

    pub fn at_span(&mut self, span: Span, build: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.frame.span, span);
        build(self);
        self.frame.span = outer;
    }

    pub fn statement(&mut self, kind: &StmtKind) {
        match kind {
            StmtKind::Assign { target, value, reallocate } => self.assignment(target, value, *reallocate),
            StmtKind::PointerAssign { pointer, bounds, target } => self.pointer_assignment(pointer, bounds, target),
            StmtKind::Call { call, alternate_returns } => self.call_statement(call, alternate_returns),
            StmtKind::Intrinsic(intrinsic, args) => crate::intrinsics::subroutine(self, *intrinsic, args),
            StmtKind::If { arms, otherwise } => self.if_construct(arms, otherwise),
            StmtKind::SelectCase { selector, cases, default } => self.select_case(selector, cases, default),
            StmtKind::Do { id, control, promises, body } => self.before(Destination::Exit(*id), |l| {
                l.do_loop(control, LoopKind::Counted, |l| l.iteration(*id, promises, body));
                l.promise(promises, 1);
            }),
            StmtKind::While { id, condition, body } => self.while_loop(*id, condition.as_ref(), body),
            StmtKind::DoConcurrent { id, header, promises, body } => {
                self.do_concurrent(header, |l| l.iteration(*id, promises, body));
                self.promise(promises, header.controls.len());
            }
            StmtKind::Forall { header, body } => self.forall(header, body),
            StmtKind::Where(arms) => self.where_construct(arms),
            StmtKind::Named { id, body } => self.before(Destination::Exit(*id), |l| l.statements(body)),
            StmtKind::Exit(id) => self.leave(Destination::Exit(*id)),
            StmtKind::Cycle(id) => self.leave(Destination::Cycle(*id)),
            StmtKind::Block { variables, body } => self.block_construct(variables, body),
            StmtKind::Associate { names, body } => self.associate(names, body),
            StmtKind::SelectType { selector, guards } => self.select_type(selector, guards),
            StmtKind::SelectRank { selector, guards } => self.select_rank(selector, guards),
            StmtKind::Label(label) => {
                let label = self.label(*label);
                self.emit(high::StmtKind::Label(label));
            }
            StmtKind::Goto(label) => self.go_to(*label),
            StmtKind::ComputedGoto { selector, targets } => {
                let selector = self.index(selector);
                self.go_to_one_of(selector, (1..).zip(targets.iter().copied()), Vec::new());
            }
            StmtKind::ArithmeticIf { value, targets } => self.arithmetic_if(value, *targets),
            StmtKind::AssignedGoto { variable, targets } => {
                let selector = self.index(variable);
                let (default, ()) = self.block(|l| l.fail_if(true.into(), "Assigned label is not a target label"));
                let targets: std::collections::BTreeSet<_> =
                    targets.iter().map(|&label| (label.0.into(), label)).collect();
                self.go_to_one_of(selector, targets.into_iter(), default);
            }
            StmtKind::Entry(id) => {
                if let Some((_, label)) = self.frame.jumps.entry.filter(|(entry, _)| entry == id) {
                    self.emit(high::StmtKind::Label(label));
                }
            }
            StmtKind::Return(alternate) => {
                if let (Some(number), Some(chosen)) = (alternate, self.frame.jumps.alternate) {
                    let number = self.index(number).convert(Scalar::I32);
                    self.set(chosen, number);
                }
                self.leave(Destination::Return);
            }
            StmtKind::Stop { kind, code, quiet } => self.stop(*kind, code.as_ref(), quiet.as_ref()),
            StmtKind::Allocate(allocate) => self.allocate_statement(allocate),
            StmtKind::Deallocate { objects, stat, errmsg } => {
                self.deallocate_statement(objects, stat.as_ref(), errmsg.as_ref());
            }
            StmtKind::OpenMp(construct) => self.openmp(construct),
            StmtKind::Remap(id, placement) => self.place_variable(*id, placement),
            StmtKind::Io(io) => crate::io::statement(self, io),
        }
    }

    fn iteration(&mut self, id: typed::ConstructId, promises: &[typed::Promise], body: &[Stmt]) {
        self.reset_private_numbers(promises);
        self.before(Destination::Cycle(id), |l| l.statements(body));
    }

    fn stop(&mut self, kind: StopKind, code: Option<&typed::Expr>, quiet: Option<&typed::Expr>) {
        let (is_number, mut args) = match code {
            Some(code) if code.ty.is_integer() => (true, vec![self.index(code)]),
            Some(text) => {
                let text = self.place(text);
                (false, vec![text.address(), text.element.length])
            }
            None => (false, vec![0.into(), 0.into()]),
        };
        if kind == StopKind::Pause {
            return self.run(if is_number { program::pause_code::ENTRY } else { program::pause_text::ENTRY }, args);
        }
        let flag = |flag: i32| Expr::int(Scalar::I32, flag.into());
        let is_quiet = quiet.map_or(false.into(), |quiet| self.condition(quiet));
        let how = flag(if kind == StopKind::ErrorStop { program::STOP_ERROR } else { 0 });
        args.push(how | is_quiet.select(flag(program::STOP_QUIET), flag(0)));
        self.run(if is_number { program::stop_code::ENTRY } else { program::stop_text::ENTRY }, args);
    }
}
