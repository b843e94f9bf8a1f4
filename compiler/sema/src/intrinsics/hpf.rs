//! The module HPF_LIBRARY. Its prefix, suffix and scatter functions are two intrinsics, each given an operation.

use super::table::{Op, Returns, Returns::*, Signature};
use crate::checker::{Checked, Checker};
use crate::fold;
use crate::modules::Exports;
use crate::typed::{Intrinsic::*, *};
use farro_source::Span;
use farro_syntax::ast::BinaryOp as Operator;

/// What the module shares with later Fortran.
const ALSO_STANDARD: &str = "iall iany iparity parity leadz popcnt poppar";

/// The indices of a scatter, one for each dimension of BASE, come before its MASK.
macro_rules! scatter {
    ($first:literal, $base:literal, $mask:literal) => {
        concat!($first, " ", $base, " indx1:I indx2:I? indx3:I? indx4:I? indx5:I? indx6:I? indx7:I?", $mask)
    };
}

macro_rules! scan {
    ($first:literal, $mask:literal) => {
        concat!($first, " dim:I0? ", $mask, "segment:L+? exclusive:L0?")
    };
}

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    ("%ilen", "i:I", Op::Hpf, First),
    ("%sum_prefix %sum_suffix %product_prefix %product_suffix", scan!("array:IRZ+", "mask:L? "), Op::Hpf, First),
    ("%maxval_prefix %maxval_suffix %minval_prefix %minval_suffix", scan!("array:IR+", "mask:L? "), Op::Hpf, First),
    ("%iall_prefix %iall_suffix %iany_prefix %iany_suffix %iparity_prefix %iparity_suffix", scan!("array:I+", "mask:L? "), Op::Hpf, First),
    ("%all_prefix %all_suffix %any_prefix %any_suffix %parity_prefix %parity_suffix", scan!("mask:L+", ""), Op::Hpf, First),
    ("%count_prefix %count_suffix", scan!("mask:L+", ""), Op::Hpf, Integer),
    ("%copy_prefix %copy_suffix", "array:*+ dim:I0? segment:L+?", Op::Hpf, First),
    ("%sum_scatter %product_scatter", scatter!("array:IRZ+=", "base:IRZ+=", " mask:L?"), Op::Hpf, Like(1)),
    ("%maxval_scatter %minval_scatter", scatter!("array:IR+=", "base:IR+=", " mask:L?"), Op::Hpf, Like(1)),
    ("%iall_scatter %iany_scatter %iparity_scatter", scatter!("array:I+=", "base:I+=", " mask:L?"), Op::Hpf, Like(1)),
    ("%copy_scatter", scatter!("array:*+=", "base:*+=", " mask:L?"), Op::Hpf, Like(1)),
    ("%all_scatter %any_scatter %parity_scatter", scatter!("mask:L+=", "base:L+=", ""), Op::Hpf, Like(1)),
    ("%count_scatter", scatter!("mask:L+", "base:I+", ""), Op::Hpf, Like(1)),
    ("%grade_up %grade_down", "array:IRC+ dim:I0?", Op::Hpf, Returns::Integer),
    ("%sort_up %sort_down", "array:IRC+ dim:I0?", Op::Hpf, First),
];

pub(super) fn library() -> Exports {
    let mut exports = Exports::default();
    let rows = SIGNATURES.iter().chain(super::mapping::GLOBAL_SIGNATURES);
    exports.add_intrinsics(rows.map(|row| row.0).chain([ALSO_STANDARD]).flat_map(|names| names.split(' ')));
    exports
}

impl Checker<'_> {
    /// NUMBER_OF_PROCESSORS, or with `is_shape` PROCESSORS_SHAPE. The processors form one row.
    pub(super) fn processor_count(&self, dim: Option<Expr>, is_shape: bool, ty: Type, span: Span) -> Checked<Expr> {
        if let Some(dim) = dim.filter(|dim| dim.as_int().is_some_and(|dim| dim != 1)) {
            return self.fail(dim.span, "DIM must be 1, as the processors form one row");
        }
        let count = match self.options.cluster {
            true => Expr::scalar(ExprKind::Intrinsic(NumberOfProcessors, Vec::new()), ty, span),
            false => self.cast(Expr::integer(1, 4, span), ty),
        };
        Ok(if is_shape {
            self.build(ExprKind::ArrayConstructor(None, vec![ArrayItem::Value(count)]), ty, span)
        } else {
            count
        })
    }

    pub(super) fn hpf_function(
        &mut self,
        name: &str,
        mut arguments: Vec<Option<Expr>>,
        ty: Type,
        span: Span,
    ) -> Checked<Expr> {
        let first = arguments[0].take().expect("the first argument is required");
        let Some((combiner, family)) = name.trim_start_matches('%').split_once('_') else {
            return self.bit_length(first, span);
        };
        if let Some(dim) = arguments[1].as_ref().filter(|_| family != "scatter") {
            self.require_dimension(dim, first.rank() as i64)?;
        }
        if first.ty.is_polymorphic() || first.ty.derived().is_some_and(|id| self.program[id].has_allocatable) {
            return self.unsupported(first.span, "HPF_LIBRARY on polymorphic arrays or allocatable components");
        }
        let length = first.ty.is_character().then(|| first.length.map_or(Length::Assumed, Length::Constant));
        let array = match combiner {
            "count" => {
                let [one, zero] = [1, 0].map(|value| self.cast(Expr::integer(value, 4, span), ty));
                self.intrinsic_call(Merge, [one, zero, first].map(Some), ty, span)
            }
            _ => first,
        };
        let [x, y] = ["x", "y"].map(|name| {
            let decl = Declaration { length: length.clone(), ..Declaration::scalar(array.ty) };
            let id = self.add_variable(name, span, decl, Storage::Associate);
            self.program.variable_expr(id, span)
        });
        let operation = self.combination(combiner, family, x.clone(), y.clone(), span)?;
        let (intrinsic, rest) = match family {
            "scatter" => (Scatter, self.scatter_arguments(&array, arguments, span)?),
            "up" | "down" => (if combiner == "sort" { Sort } else { Grade }, vec![arguments[1].take()]),
            _ => {
                // Only the functions of numbers have a MASK apart from their array, and COPY has no EXCLUSIVE.
                if arguments.len() < 5 {
                    arguments.insert(2, None);
                }
                arguments.resize(5, None);
                self.conform([&array].into_iter().chain(arguments[2..4].iter().flatten()))?;
                let is_suffix =
                    fold::constant(Constant::Logical(family == "suffix"), Type::Logical(4), Vec::new(), span);
                arguments.extend([self.identity(combiner, array.ty, span), Some(is_suffix)]);
                (Prefix, arguments.split_off(1))
            }
        };
        let arguments = [array, operation, x, y].map(Some).into_iter().chain(rest).collect();
        Ok(self.build(ExprKind::Intrinsic(intrinsic, arguments), ty, span))
    }

    /// BASE, MASK and the indices.
    fn scatter_arguments(&self, array: &Expr, mut given: Vec<Option<Expr>>, span: Span) -> Checked<Vec<Option<Expr>>> {
        let (base, mask) = (given[1].take().expect("BASE is required"), given.get_mut(9).and_then(Option::take));
        let indices: Vec<Expr> = given.into_iter().flatten().collect();
        if indices.len() != base.rank() {
            return self
                .fail(span, format!("BASE has rank {}, but the number of indices is {}", base.rank(), indices.len()));
        }
        self.conform([array].into_iter().chain(&indices).chain(&mask))?;
        Ok([Some(base), mask].into_iter().chain(indices.into_iter().map(Some)).collect())
    }

    /// What `x`, the result so far, and `y` give together. For sorting, whether `y` must come before `x`.
    fn combination(&mut self, combiner: &str, family: &str, x: Expr, y: Expr, span: Span) -> Checked<Expr> {
        let ty = x.ty;
        let function = match combiner {
            "copy" => return Ok(if family == "scatter" { y } else { x }),
            "maxval" => Max,
            "minval" => Min,
            "iall" => Iand,
            "iany" => Ior,
            "iparity" => Ieor,
            _ => {
                let operator = match (combiner, family) {
                    (_, "up") => Operator::Gt,
                    (_, "down") => Operator::Lt,
                    ("product", _) => Operator::Multiply,
                    ("all", _) => Operator::And,
                    ("any", _) => Operator::Or,
                    ("parity", _) => Operator::Neqv,
                    _ => Operator::Add,
                };
                return self.binary(operator, x, y, span);
            }
        };
        Ok(self.intrinsic_call(function, [Some(x), Some(y)], ty, span))
    }

    /// What the reduction of the same name makes of no elements.
    fn identity(&self, combiner: &str, ty: Type, span: Span) -> Option<Expr> {
        let reduction = match combiner {
            "copy" => return None,
            "product" => Product,
            "maxval" => Maxval,
            "minval" => Minval,
            "iall" => Iall,
            "all" => All,
            "any" | "parity" => Any,
            _ => Sum,
        };
        let nothing = self.build(ExprKind::ArrayConstructor(None, Vec::new()), ty, span);
        Some(self.intrinsic_call(reduction, [Some(nothing), None, None], ty, span))
    }

    /// ILEN: the bits of a two's complement number, without its sign.
    fn bit_length(&mut self, i: Expr, span: Span) -> Checked<Expr> {
        let (ty, bits) = (i.ty, 8 * i64::from(fold::kind_of(i.ty)));

        let complement = self.intrinsic_call(Not, [Some(i.clone())], ty, span);
        let magnitude = self.intrinsic_call(Max, [Some(i), Some(complement)], ty, span);
        let zeros = self.intrinsic_call(Leadz, [Some(magnitude)], self.default_integer(), span);
        let length = self.binary(Operator::Subtract, Expr::integer(bits, 4, span), zeros, span)?;
        Ok(self.cast(length, ty))
    }
}
