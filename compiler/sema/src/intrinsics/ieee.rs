//! The intrinsic modules IEEE_EXCEPTIONS, IEEE_ARITHMETIC and IEEE_FEATURES.

use super::table::{Op, Op::Run, Returns::*, Signature};
use crate::checker::{Checked, Checker};
use crate::modules::Exports;
use crate::typed::{Comparison, Constant, Expr, ExprKind, Intrinsic::*, Type};
use farro_abi::ieee::*;
use farro_abi::program::{TRAP_INEXACT, TRAP_INVALID, TRAP_OVERFLOW, TRAP_UNDERFLOW, TRAP_ZERO};
use farro_source::Span;

const ARITHMETIC: &str = "ieee_arithmetic";
const PAIR: &str = "x:R= y:R=";
const COMPARED: &str = "a:R= b:R=";

#[rustfmt::skip]
pub(super) const EXCEPTION_SIGNATURES: &[Signature] = &[
    ("%ieee_get_flag", "flag:D flag_value:L!", Run(IeeeGetFlag), Nothing),
    ("%ieee_set_flag", "flag:D flag_value:L", Run(IeeeSetFlag), Nothing),
    ("%ieee_get_halting_mode", "flag:D halting:L!", Run(IeeeGetHaltingMode), Nothing),
    ("%ieee_set_halting_mode", "flag:D halting:L", Run(IeeeSetHaltingMode), Nothing),
    ("%ieee_get_status", "status_value:D0!", Run(IeeeGetStatus), Nothing),
    ("%ieee_set_status", "status_value:D0", Run(IeeeSetStatus), Nothing),
    ("%ieee_get_modes", "modes:D0!", Run(IeeeGetStatus), Nothing),
    ("%ieee_set_modes", "modes:D0", Run(IeeeSetModes), Nothing),
    ("%ieee_support_flag", "flag:D0 x:R@?", Op::Supported, Logical),
    ("%ieee_support_halting", "flag:D0", Op::SupportsHalting, Logical),
];

#[rustfmt::skip]
pub(super) const ARITHMETIC_SIGNATURES: &[Signature] = &[
    ("%ieee_class", "x:R", Run(IeeeClass), Named(ARITHMETIC, "ieee_class_type")),
    ("%ieee_value", "x:R class:D", Run(IeeeValue), First),
    ("%ieee_is_nan", "x:R", Run(Isnan), Logical),
    ("%ieee_is_finite", "x:R", Run(IeeeIsFinite), Logical),
    ("%ieee_is_negative", "x:R", Run(IeeeIsNegative), Logical),
    ("%ieee_is_normal", "x:R", Run(IeeeIsNormal), Logical),
    ("%ieee_signbit", "x:R", Run(IeeeSignbit), Logical),
    ("%ieee_unordered", PAIR, Run(IeeeUnordered), Logical),
    ("%ieee_copy_sign", "x:R y:R", Op::InFirstKind(Sign), First),
    ("%ieee_next_after", "x:R y:R", Run(IeeeNextAfter), First),
    ("%ieee_next_up", "x:R", Op::Next(1), First),
    ("%ieee_next_down", "x:R", Op::Next(-1), First),
    ("%ieee_logb", "x:R", Run(IeeeLogb), First),
    ("%ieee_scalb", "x:R i:I", Run(Scale), First),
    ("%ieee_rem", PAIR, Run(IeeeRem), First),
    ("%ieee_rint", "x:R round:D?", Run(IeeeRint), First),
    ("%ieee_int", "a:R round:D kind:I0?", Op::RoundToInteger, Integer),
    ("%ieee_real", "a:IR kind:I0?", Op::Convert, Real),
    ("%ieee_fma", "a:R= b:R= c:R=", Run(IeeeFma), First),
    ("%ieee_max_num", PAIR, Run(IeeeMaxNum), First),
    ("%ieee_min_num", PAIR, Run(IeeeMinNum), First),
    ("%ieee_max_num_mag", PAIR, Run(IeeeMaxNumMag), First),
    ("%ieee_min_num_mag", PAIR, Run(IeeeMinNumMag), First),
    ("%ieee_quiet_eq", COMPARED, Op::Compare(Comparison::Eq), Logical),
    ("%ieee_quiet_ne", COMPARED, Op::Compare(Comparison::Ne), Logical),
    ("%ieee_quiet_lt", COMPARED, Op::Quiet(Comparison::Lt), Logical),
    ("%ieee_quiet_le", COMPARED, Op::Quiet(Comparison::Le), Logical),
    ("%ieee_quiet_gt", COMPARED, Op::Quiet(Comparison::Gt), Logical),
    ("%ieee_quiet_ge", COMPARED, Op::Quiet(Comparison::Ge), Logical),
    ("%ieee_signaling_eq", COMPARED, Op::Signaling(Comparison::Eq), Logical),
    ("%ieee_signaling_ne", COMPARED, Op::Signaling(Comparison::Ne), Logical),
    ("%ieee_signaling_lt", COMPARED, Op::Signaling(Comparison::Lt), Logical),
    ("%ieee_signaling_le", COMPARED, Op::Signaling(Comparison::Le), Logical),
    ("%ieee_signaling_gt", COMPARED, Op::Signaling(Comparison::Gt), Logical),
    ("%ieee_signaling_ge", COMPARED, Op::Signaling(Comparison::Ge), Logical),
    ("%ieee_selected_real_kind", "p:I0? r:I0? radix:I0?", Run(SelectedRealKind), Integer),
    ("%ieee_get_rounding_mode", "round_value:D0! radix:I0?", Run(IeeeGetRoundingMode), Nothing),
    ("%ieee_set_rounding_mode", "round_value:D0 radix:I0?", Run(IeeeSetRoundingMode), Nothing),
    ("%ieee_get_underflow_mode", "gradual:L0!", Run(IeeeGetUnderflowMode), Nothing),
    ("%ieee_set_underflow_mode", "gradual:L0", Run(IeeeSetUnderflowMode), Nothing),
    ("%ieee_support_rounding", "round_value:D0 x:R@?", Op::SupportsRounding, Logical),
    ("%ieee_support_underflow_control", "x:R@?", Op::SupportsUnderflowControl, Logical),
    ("%ieee_support_datatype %ieee_support_denormal %ieee_support_subnormal %ieee_support_divide %ieee_support_inf \
      %ieee_support_io %ieee_support_nan %ieee_support_sqrt %ieee_support_standard", "x:R@?", Op::Supported, Logical),
];

/// In the order of IEEE_ALL, whose first three are IEEE_USUAL.
#[rustfmt::skip]
const FLAGS: &[(&str, i64)] = &[
    ("overflow", TRAP_OVERFLOW), ("divide_by_zero", TRAP_ZERO), ("invalid", TRAP_INVALID),
    ("underflow", TRAP_UNDERFLOW), ("inexact", TRAP_INEXACT),
];

#[rustfmt::skip]
const CLASSES: &[(&str, i64)] = &[
    ("other_value", 0), ("signaling_nan", SIGNALING_NAN), ("quiet_nan", QUIET_NAN),
    ("negative_inf", NEGATIVE_INFINITY), ("negative_normal", NEGATIVE_NORMAL), ("negative_zero", NEGATIVE_ZERO),
    ("negative_denormal", NEGATIVE_SUBNORMAL), ("negative_subnormal", NEGATIVE_SUBNORMAL),
    ("positive_inf", POSITIVE_INFINITY), ("positive_normal", POSITIVE_NORMAL), ("positive_zero", POSITIVE_ZERO),
    ("positive_denormal", POSITIVE_SUBNORMAL), ("positive_subnormal", POSITIVE_SUBNORMAL),
];

const ROUNDINGS: &[(&str, i64)] =
    &[("other", 0), ("down", DOWN), ("nearest", NEAREST), ("to_zero", TO_ZERO), ("up", UP), ("away", AWAY)];

const FEATURES: &str =
    "datatype denormal subnormal divide halting inexact_flag inf invalid_flag nan rounding sqrt underflow_flag";

fn coded(code: i64) -> Constant {
    Constant::Structure([Constant::Integer(code.into())].into())
}

impl Checker<'_> {
    pub(super) fn ieee_module(&mut self, module: &str, span: Span) -> Checked<Exports> {
        let mut exports = match module {
            ARITHMETIC => (*self.intrinsic_module("ieee_exceptions", span)?).clone(),
            _ => Exports::default(),
        };
        let mut add_type = |name: &str, values: &[(&str, i64)]| {
            let ty = self.add_opaque_type(&mut exports, module, name);
            for &(name, code) in values {
                self.add_scalar(&mut exports, &format!("ieee_{name}"), ty, coded(code));
            }
            ty
        };
        let signatures = match module {
            ARITHMETIC => {
                add_type("ieee_class_type", CLASSES);
                add_type("ieee_round_type", ROUNDINGS);
                ARITHMETIC_SIGNATURES
            }
            "ieee_features" => {
                add_type("ieee_features_type", &FEATURES.split(' ').zip(1..).collect::<Vec<_>>());
                &[]
            }
            _ => {
                add_type("ieee_status_type", &[]);
                add_type("ieee_modes_type", &[]);
                let flag = add_type("ieee_flag_type", FLAGS);
                for (name, flags) in [("ieee_usual", &FLAGS[..3]), ("ieee_all", FLAGS)] {
                    self.add_vector(&mut exports, name, flag, flags.iter().map(|&(_, code)| coded(code)).collect());
                }
                EXCEPTION_SIGNATURES
            }
        };
        exports.add_intrinsics(signatures.iter().flat_map(|signature| signature.0.split(' ')));
        Ok(exports)
    }

    /// The number in a class or rounding mode, which is what `==` and `/=` compare. Anything else stays as it is.
    pub fn ieee_code(&self, value: Expr) -> Expr {
        if value.ty.derived().is_none_or(|id| self.program[id].module.as_deref() != Some(ARITHMETIC)) {
            return value;
        }
        let span = value.span;
        self.settle(self.build(ExprKind::Component(Box::new(value), 0), Type::Integer(8), span))
    }
}
