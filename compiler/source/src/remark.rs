//! What the optimizer did to a loop, and why.

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Its iterations are shared among ranks.
    Distributed,
    /// Every rank runs all of it.
    Replicated,
    Threaded,
    Vectorized,
    Interchanged,
    Reversed,
    Fused,
    Split,
    Tiled,
    Unrolled,
    Removed,
    Serial,
    /// It runs beside other work, though its own iterations may not.
    Task,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Distributed => "distributed",
            Verdict::Replicated => "replicated",
            Verdict::Threaded => "threaded",
            Verdict::Vectorized => "vectorized",
            Verdict::Interchanged => "interchanged",
            Verdict::Reversed => "reversed",
            Verdict::Fused => "fused",
            Verdict::Split => "split",
            Verdict::Tiled => "tiled",
            Verdict::Unrolled => "unrolled",
            Verdict::Removed => "removed",
            Verdict::Serial => "serial",
            Verdict::Task => "task",
        }
    }
}

/// One decision about the loop at `span`. A loop may earn several; a report merges them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub span: Span,
    pub verdict: Verdict,
    /// A sentence without its full stop. `{0}`, `{1}` and so on stand for the source text of `quotes`, and `{@0}` for
    /// the line of the first.
    pub reason: String,
    pub quotes: Vec<Span>,
    /// The ways to run the loop that were compared.
    pub prices: Vec<Price>,
    /// It says why the loop did not get the verdict that a plan forces on it.
    pub is_refusal: bool,
    /// The loop is threaded on the chance that a dependence does not occur, so it still deserves advice.
    pub is_speculative: bool,
}

/// The estimated time of one way to run a loop on one thread.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Price {
    pub plan: &'static str,
    pub cycles: u64,
    pub kept: bool,
}

impl Remark {
    pub fn new(span: Span, verdict: Verdict, reason: impl Into<String>) -> Self {
        let (quotes, prices, is_refusal, is_speculative) = Default::default();
        Remark { span, verdict, reason: reason.into(), quotes, prices, is_refusal, is_speculative }
    }

    pub fn refusing(self, verdict: Verdict) -> Self {
        Remark { verdict, is_refusal: true, ..self }
    }
}
