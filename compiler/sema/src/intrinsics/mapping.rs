//! The mapping inquiries of HPF_LIBRARY, and the module HPF_LOCAL_LIBRARY. Each puts questions to the runtime.

use super::table::{Op, Returns::*, Signature};
use crate::checker::Checker;
use crate::fold;
use crate::modules::Exports;
use crate::typed::*;
use farro_abi::mapping::Question::{self, *};
use farro_source::Span;

/// How many arguments after the array are inputs, and the question that fills each of the others, or the result.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Inquiry(usize, &'static [Question]);

const fn ask(inputs: usize, questions: &'static [Question]) -> Op {
    Op::Mapping(Inquiry(inputs, questions))
}

const ALIGNMENT: Op = ask(0, &[FirstPositions, LastPositions, Strides, AxisMap, IsIdentity, IsDynamic, Copies]);
const TEMPLATE: Op =
    ask(0, &[TemplateRank, TemplateLower, TemplateUpper, AxisTypes, AxisDetails, NumberAligned, IsTemplateDynamic]);
const DISTRIBUTION: Op = ask(0, &[Formats, BlockSizes, ProcessorsRank, ProcessorsShape]);

macro_rules! alignment {
    ($array:literal) => {
        concat!($array, ":*@ lb:I1!? ub:I1!? stride:I1!? axis_map:I1!? identity_map:L0!? dynamic:L0!? ncopies:I0!?")
    };
}

macro_rules! template {
    ($array:literal) => {
        concat!(
            $array,
            ":*@ template_rank:I0!? lb:I1!? ub:I1!? axis_type:C1!? axis_info:I1!? number_aligned:I0!? dynamic:L0!?"
        )
    };
}

macro_rules! distribution {
    ($array:literal) => {
        concat!($array, ":*@ axis_type:C1!? axis_info:I1!? processors_rank:I0!? processors_shape:I1!?")
    };
}

#[rustfmt::skip]
pub(super) const GLOBAL_SIGNATURES: &[Signature] = &[
    ("%hpf_alignment", alignment!("alignee"), ALIGNMENT, Nothing),
    ("%hpf_template", template!("alignee"), TEMPLATE, Nothing),
    ("%hpf_distribution", distribution!("distributee"), DISTRIBUTION, Nothing),
    ("%hpf_map_array", "array:*@ template_dim:I0 map_array:I1!", ask(1, &[Owners]), Nothing),
    ("%hpf_number_mapped", "array:*@ processors_dim:I0 number_mapped:I1!", ask(1, &[NumbersOwned]), Nothing),
];

#[rustfmt::skip]
pub(super) const LOCAL_SIGNATURES: &[Signature] = &[
    ("%global_alignment", alignment!("array"), ALIGNMENT, Nothing),
    ("%global_template", template!("array"), TEMPLATE, Nothing),
    ("%global_distribution", distribution!("array"), DISTRIBUTION, Nothing),
    ("%global_shape", "source:*@", ask(0, &[GlobalShape]), Integer),
    ("%global_size", "array:*+@ dim:I0?", ask(1, &[GlobalSize]), Integer),
    ("%my_processor", "_", ask(0, &[OwnRank]), Integer),
    ("%abstract_to_physical", "array:*@ index:I1 proc:I0!", ask(1, &[RankOf]), Nothing),
    ("%physical_to_abstract", "array:*@ proc:I0 index:I1!", ask(1, &[ProcessorOf]), Nothing),
    ("%local_to_global", "array:*+@ l_index:I1 g_index:I1!", ask(1, &[GlobalSubscripts]), Nothing),
    ("%global_to_local", "array:*+@ g_index:I1 l_index:I1!? local:L0!? ncopies:I0!? procs:I1!?", ask(1, &[LocalSubscripts, IsHeld, HolderCount, Holders]), Nothing),
    ("%local_blkcnt", "array:*+@ dim:I0? proc:I0?", ask(2, &[BlockCount]), Integer),
    ("%local_lindex", "array:*+@ dim:I0 proc:I0?", ask(2, &[BlockFirsts]), Integer),
    ("%local_uindex", "array:*+@ dim:I0 proc:I0?", ask(2, &[BlockLasts]), Integer),
];

pub(super) fn local_library() -> Exports {
    let mut exports = Exports::default();
    exports.add_intrinsics(LOCAL_SIGNATURES.iter().map(|row| row.0));
    exports
}

impl Inquiry {
    /// The arguments of `Intrinsic::MappingInquiry`, from those of the signature.
    pub(super) fn arguments(self, mut given: Vec<Option<Expr>>, span: Span) -> Vec<Option<Expr>> {
        let mut outputs = given.split_off(1 + self.0).into_iter();
        given.resize(3, None);
        for &question in self.1 {
            let question = if question == BlockCount && given[1].is_none() { BlockCounts } else { question };
            given.extend([Some(Expr::integer(question as i64, 4, span)), outputs.next().flatten()]);
        }
        given
    }
}

impl Checker<'_> {
    pub(super) fn mapping_function(&self, inquiry: Inquiry, given: Vec<Option<Expr>>, ty: Type, span: Span) -> Expr {
        let rank = given[0].as_ref().map(|array| array.rank() as i64);
        let mut arguments = inquiry.arguments(given, span);
        // The place of the output shows the shape of the result.
        let shape = match Question::ALL[arguments[3].as_ref().and_then(Expr::as_int).unwrap_or(0) as usize] {
            GlobalShape | BlockCounts => vec![rank],
            BlockFirsts | BlockLasts => vec![None],
            _ => Vec::new(),
        };
        arguments[4] = Some(Expr { kind: ExprKind::Null, ..fold::constant(Constant::Integer(0), ty, shape, span) });
        self.build(ExprKind::Intrinsic(Intrinsic::MappingInquiry, arguments), ty, span)
    }
}
