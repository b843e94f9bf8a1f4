//! What `-fcheck` tests at run time, apart from subscripts.

use crate::Lowerer;
use crate::array::{Array, product};
use crate::value::Value;
use farro_abi::program;
use farro_ir::high::{Expr, Ref};
use farro_ir::{Cond, Op, Scalar, Symbol};
use farro_sema::typed::{self, Body, Intrinsic, ProcedureKind};

impl Lowerer<'_> {
    /// Ends the program if `condition` holds. Each `{}` in `message` stands for one of up to three `I64` values.
    pub fn fail_with(&mut self, condition: Expr, message: &str, values: &[&Expr]) {
        self.when(condition, |l| {
            let values = (0..3).map(|position| values.get(position).map_or(0.into(), |&value| value.clone()));
            let args = [l.source_place(), l.c_string(message)].into_iter().chain(values).collect();
            l.run(program::runtime_error_with::ENTRY, args);
        });
    }

    /// Two arrays with no elements always match.
    pub fn check_shape(&mut self, own: &[Expr], expected: &[Expr]) {
        if self.options.check_bounds {
            self.require_shape(own, expected);
        }
    }

    /// The same whatever the options.
    pub fn require_shape(&mut self, own: &[Expr], expected: &[Expr]) {
        let has_elements = (product(own) | product(expected)).compare(Cond::Ne, 0);
        for (dimension, (own, expected)) in (1_i64..).zip(own.iter().zip(expected)).filter(|(_, (a, b))| a != b) {
            let differs = own.clone().compare(Cond::Ne, expected.clone()) & has_elements.clone();
            self.fail_with(
                differs,
                "array shapes do not match: dimension {} has extents {} and {}",
                &[&dimension.into(), expected, own],
            );
        }
    }

    /// `context` says where the two strings meet.
    pub fn check_lengths(&mut self, first: &Expr, second: &Expr, context: &str) {
        if self.options.check_bounds && first != second {
            let message = format!("the strings in {context} have different lengths, {{}} and {{}}");
            self.fail_with(first.clone().compare(Cond::Ne, second.clone()), &message, &[first, second]);
        }
    }

    /// Fails if `expr` is a pointer or allocatable variable that leads nowhere.
    pub fn check_target(&mut self, expr: &typed::Expr) {
        let decl = self.program.declaration_of(expr).filter(|decl| self.options.check_pointers && decl.is_indirect());
        if let Some(decl) = decl.filter(|_| !expr.contains(&|part| matches!(part.kind, typed::ExprKind::Call(_)))) {
            let state = if decl.is_pointer { "associated" } else { "allocated" };
            let present = self.presence(expr);
            self.when(present, |l| {
                let is_unset = l.holder(expr).map_or(false.into(), |holder| !holder.is_set());
                l.fail_if(is_unset, &format!("'{}' is not {state}", l.name_of(expr)));
            });
        }
    }

    /// At the end of an iteration, in which `variable` must have kept the value `expected`.
    pub fn check_loop_variable(&mut self, id: typed::VarId, variable: Ref, expected: Expr) {
        if self.options.check_loops {
            let is_changed = variable.load(expected.ty()).compare(Cond::Ne, expected);
            self.fail_if(is_changed, &format!("the loop variable '{}' has been changed", self.program[id].name));
        }
    }

    /// Marks the procedure as active until it returns.
    pub fn check_recursion(&mut self, body: &Body) {
        let procedure = &self.program[body.procedure];
        if self.options.check_recursion && !procedure.is_recursive && procedure.kind != ProcedureKind::Main {
            let is_active =
                self.zeroed_global(Symbol::new(format!("{}.active", procedure.link_name)), typed::Linkage::Private, 8);
            let message = format!("'{}' is called again before it returns, but is not RECURSIVE", procedure.name);
            self.fail_if(is_active.clone().load(Scalar::I64).compare(Cond::Ne, 0), &message);
            self.write(is_active.clone(), 1);
            self.defer(move |l| l.write(is_active.clone(), 0));
        }
    }

    /// `values` are one element of each argument.
    pub fn check_bit_counts(&mut self, intrinsic: Intrinsic, values: &[Value]) {
        let bits = || i64::from(values[0].clone().scalar().ty().bits());
        let Some((positions, range)) = self.options.check_bits.then(|| intrinsic.bit_counts(bits())).flatten() else {
            return;
        };
        let count = |position: usize| values[position].clone().index();
        let (least, most) = (Expr::from(*range.start()), Expr::from(*range.end()));
        let mut limits: Vec<_> =
            positions.iter().map(|&position| (count(position), least.clone(), most.clone())).collect();
        match intrinsic {
            Intrinsic::Ibits => limits.push((count(1) + count(2), least, most)),
            Intrinsic::Mvbits => {
                limits.extend([1, 4].map(|start| (count(start) + count(2), least.clone(), most.clone())))
            }
            Intrinsic::Ishftc => {
                limits.extend([(count(2), 1.into(), most), (count(1).unary(Op::Abs), 0.into(), count(2))])
            }
            _ => {}
        }
        for (value, least, most) in limits {
            let is_outside =
                value.clone().compare(Cond::Lt, least.clone()) | value.clone().compare(Cond::Gt, most.clone());
            self.fail_with(
                is_outside,
                &format!("a bit count of {intrinsic} is {{}}, outside {{}}:{{}}"),
                &[&value, &least, &most],
            );
        }
    }

    /// An argument that is a scalar, or has one element for each line of `array` along `axis`.
    pub fn check_across(&mut self, argument: &Array, array: &Array, axis: usize) {
        if argument.rank() > 0 {
            self.check_shape(&argument.extents, &[&array.extents[..axis], &array.extents[axis + 1..]].concat());
        }
    }
}
