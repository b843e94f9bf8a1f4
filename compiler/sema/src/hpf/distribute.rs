//! The formats and processors of DISTRIBUTE and REDISTRIBUTE.

use crate::checker::{Checked, Checker, check_all};
use crate::fold::integers;
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast::{self, Stated};

pub(super) fn format_kind(kind: ast::FormatKind) -> FormatKind {
    match kind {
        ast::FormatKind::Whole => FormatKind::Whole,
        ast::FormatKind::Block => FormatKind::Block,
        ast::FormatKind::Cyclic => FormatKind::Cyclic,
        ast::FormatKind::GenBlock => FormatKind::GenBlock,
        ast::FormatKind::Indirect => FormatKind::Indirect,
    }
}

impl Checker<'_> {
    /// `None` if the formats are to be those of the actual argument.
    pub(super) fn distribution(&mut self, id: VarId, written: &ast::Distribution) -> Checked<Option<Placement>> {
        let (onto, shape) = written.onto.given().map(|onto| self.processors(onto)).transpose()?.unzip();
        let bounds = self.mapped_bounds(id);
        let defaults: Vec<_>;
        let formats = match &written.formats {
            Stated::Transcriptive => return Ok(None),
            Stated::Prescriptive(formats) | Stated::Descriptive(formats) => formats,
            Stated::Omitted => {
                let whole = bounds.len().saturating_sub(shape.as_ref().map_or(1, Vec::len));
                let kind = |dim| if dim < whole { ast::FormatKind::Whole } else { ast::FormatKind::Block };
                let format = |dim| ast::DistributionFormat { kind: kind(dim), argument: None, span: written.span };
                defaults = (0..bounds.len()).map(format).collect();
                &defaults
            }
        };
        self.require_rank(id, formats.len(), "formats", written.span)?;
        let split = formats.iter().filter(|format| format.kind != ast::FormatKind::Whole).count();
        if let Some((ast::Subscripted { name, .. }, shape)) = written.onto.given().zip(shape.as_ref())
            && shape.len() != split
        {
            let message = format!(
                "`{}` has rank {}, but the number of formats other than `*` is {split}",
                name.text,
                shape.len()
            );
            return self.fail(name.span, message);
        }
        let mut shape = shape.into_iter().flatten();
        let formats = check_all(formats.iter().zip(bounds), |(format, bounds)| {
            let processors = if format.kind == ast::FormatKind::Whole { None } else { shape.next().flatten() };
            self.distribution_format(format, bounds.and_then(|bounds| bounds.constant_extent()), processors)
        })?;
        Ok(Some(Placement::Distributed { formats, onto: onto.flatten() }))
    }

    /// The arrangement, unless only a section of it is meant, and the extents that are constant.
    fn processors(&mut self, onto: &ast::Subscripted) -> Checked<(Option<VarId>, Vec<Option<i64>>)> {
        let id = self.mappable(&onto.name)?;
        let Role::Processors(bounds) = self.role(id) else {
            return self.fail(onto.name.span, format!("`{}` is not declared by PROCESSORS", onto.name.text));
        };
        let Some(subscripts) = &onto.subscripts else {
            return Ok((Some(id), bounds.iter().map(Bounds::constant_extent).collect()));
        };
        Ok((None, vec![None; self.section_rank(id, subscripts, onto.name.span)?]))
    }

    /// Checks the subscripts of a template or of processors.
    pub(super) fn section_rank(&mut self, id: VarId, subscripts: &[ast::Argument], span: Span) -> Checked<usize> {
        self.require_rank(id, subscripts.len(), "subscripts", span)?;
        let ranks = check_all(subscripts, |subscript| match &subscript.value {
            ast::ArgumentValue::Expr(value) => self.scalar_integer(value).map(|_| 0),
            ast::ArgumentValue::Range(range) => {
                let parts = [&range.lower, &range.upper, &range.stride].into_iter().flatten();
                check_all(parts, |part| self.scalar_integer(part)).map(|_| 1)
            }
            _ => self.fail(subscript.span, "expected a subscript"),
        })?;
        Ok(ranks.into_iter().sum())
    }

    /// `extent` and `processors` are the numbers of elements and of processors along the dimension, if constant.
    fn distribution_format(
        &mut self,
        written: &ast::DistributionFormat,
        extent: Option<i64>,
        processors: Option<i64>,
    ) -> Checked<Format> {
        let kind = format_kind(written.kind);
        let Some(argument) = &written.argument else { return Ok(Format { kind, argument: None }) };
        let is_vector = matches!(kind, FormatKind::GenBlock | FormatKind::Indirect);
        let argument = if is_vector { self.expr(argument)? } else { self.scalar_integer(argument)? };
        if is_vector && (!argument.ty.is_integer() || argument.rank() != 1) {
            return self.expected("a rank-1 array of INTEGER", &argument);
        }
        let (size, count) = (argument.as_int(), argument.shape.first().copied().flatten());
        let values = if is_vector { integers(&argument) } else { None };
        let differs = |a: Option<i64>, b: Option<i64>| a.zip(b).is_some_and(|(a, b)| a != b);
        let is_short = |held: Option<i64>| held.zip(extent).is_some_and(|(held, extent)| held < extent);
        let least = values.iter().flatten().copied().min();
        let problem = match kind {
            _ if size.is_some_and(|size| size < 1) => "a block size must be positive",
            FormatKind::Block if is_short(size.zip(processors).map(|(size, count)| size.saturating_mul(count))) => {
                "one block of this size on each processor does not cover the dimension"
            }
            FormatKind::GenBlock if differs(count, processors) => "GEN_BLOCK needs one size for each processor",
            FormatKind::GenBlock if least.is_some_and(|least| least < 0) => "a block size cannot be negative",
            FormatKind::GenBlock
                if is_short(values.as_ref().map(|it| it.iter().copied().fold(0, i64::saturating_add))) =>
            {
                "these blocks do not cover the dimension"
            }
            FormatKind::Indirect if differs(count, extent) => "INDIRECT needs one processor for each element",
            _ => return Ok(Format { kind, argument: Some(argument) }),
        };
        self.fail(argument.span, problem)
    }

    pub(super) fn require_within_range(&self, id: VarId, placement: &Placement, span: Span) -> Checked<()> {
        let Placement::Distributed { formats, .. } = placement else { return Ok(()) };
        let range = &self.program.mappings[&id].range;
        let allows = |list: &Vec<Option<FormatKind>>| {
            list.iter().zip(formats).all(|(allowed, format)| allowed.is_none_or(|kind| kind == format.kind))
        };
        if range.is_empty() || range.iter().any(allows) {
            return Ok(());
        }
        self.fail(span, format!("the RANGE of `{}` does not allow this distribution", self.program[id].name))
    }
}
