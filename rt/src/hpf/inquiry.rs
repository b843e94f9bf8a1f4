//! Answers the mapping inquiries of HPF_LIBRARY and HPF_LOCAL_LIBRARY.

use super::spread::{Axis, Side, Spread};
use farro_abi::mapping::{FIXED, Format, Question, REPLICATED};
use std::borrow::Cow;

/// An array as one rank sees it.
pub struct Subject {
    pub spread: Spread,
    pub rank: i64,
    /// The rank's share of each dimension, where that has been worked out.
    pub shares: Vec<Vec<i64>>,
}

/// An argument, counted from one, as an index below `count`.
fn index(value: i64, count: usize, what: &str) -> Result<usize, String> {
    let found = usize::try_from(value - 1).ok().filter(|&index| index < count);
    found.ok_or_else(|| format!("{what} of a mapping inquiry is {value}, outside 1:{count}"))
}

/// `values`, counted from one, as indices below `extents`.
fn indices(values: &[i64], extents: &[i64]) -> Result<Vec<i64>, String> {
    if values.len() != extents.len() {
        return Err(format!("a mapping inquiry has {} subscripts, but needs {}", values.len(), extents.len()));
    }
    values
        .iter()
        .zip(extents)
        .map(|(&value, &extent)| Ok(index(value, extent as usize, "a subscript")? as i64))
        .collect()
}

impl Subject {
    fn share(&self, dim: usize, rank: i64) -> Cow<'_, [i64]> {
        let known = self.shares.get(dim).filter(|_| rank == self.rank);
        known.map_or_else(|| self.spread.share(dim, rank).into(), Cow::from)
    }

    fn rank_named(&self, given: Option<&i64>) -> Result<i64, String> {
        match given.copied().unwrap_or(self.rank) {
            rank if (0..self.spread.ranks).contains(&rank) => Ok(rank),
            rank => Err(format!("there is no processor {rank}")),
        }
    }

    /// The first and the last local subscript of each block that `rank` has in dimension `dim`.
    fn blocks(&self, dim: usize, rank: i64) -> Vec<[i64; 2]> {
        let turn = |index: i64| match self.spread.side_of(dim) {
            Some((_, (side, axis))) if side.layout.format == Format::Cyclic => {
                (axis.position(index) - side.bounds.lower) / side.block_size()
            }
            _ => 0,
        };
        let (share, mut last) = (self.share(dim, rank), 0);
        let ends = |block: &[i64]| {
            let first = last + 1;
            last += block.len() as i64;
            [first, last]
        };
        share.chunk_by(|&a, &b| a + 1 == b && turn(a) == turn(b)).map(ends).collect()
    }

    /// `inputs` are as `question` lists them.
    pub fn answer(&self, question: Question, inputs: &[i64]) -> Result<Vec<i64>, String> {
        use Question::*;
        let spread @ Spread { extents, template, .. } = &self.spread;
        let dims = 0..extents.len();
        let by_dimension = |value: fn(usize, &Axis, i64) -> i64| {
            let of_dim = |dim| spread.side_of(dim).map_or(0, |(at, (_, axis))| value(at, axis, extents[dim]));
            dims.clone().map(of_dim).collect()
        };
        let by_side = |value: fn(&Side, &Axis) -> i64| template.iter().map(|(side, axis)| value(side, axis)).collect();
        let dealt: Vec<&Side> =
            template.iter().map(|it| &it.0).filter(|it| it.layout.format != Format::Collapsed).collect();
        let processors: Vec<i64> = dealt.iter().map(|side| side.layout.processors).collect();
        let owners = |side: &Side| Vec::from_iter((0..side.bounds.extent).map(|at| side.owner(side.bounds.lower + at)));
        let dim = || index(inputs[0], extents.len(), "DIM");
        let holders = || -> Result<Vec<i64>, String> {
            let element = indices(inputs, extents)?;
            Ok((0..spread.ranks).filter(|&rank| spread.holds(rank, &element)).collect())
        };
        Ok(match question {
            FirstPositions => by_dimension(|_, axis, _| axis.offset),
            LastPositions => by_dimension(|_, axis, extent| axis.position(extent - 1)),
            Strides => by_dimension(|_, axis, _| axis.scale),
            AxisMap => by_dimension(|at, _, _| at as i64 + 1),
            IsIdentity => {
                let is_same = |(dim, (side, axis)): (usize, &(Side, Axis))| {
                    axis.along() == Some(dim) && axis.scale > 0 && side.bounds.extent == extents[dim]
                };
                vec![(template.len() == extents.len() && template.iter().enumerate().all(is_same)).into()]
            }
            IsDynamic => vec![spread.is_dynamic.into()],
            Copies => {
                let replicated = template.iter().filter(|(_, axis)| axis.dimension == REPLICATED);
                vec![replicated.map(|(side, _)| side.bounds.extent).product()]
            }
            TemplateRank => vec![template.len() as i64],
            TemplateLower => by_side(|side, _| side.bounds.lower),
            TemplateUpper => by_side(|side, _| side.bounds.lower + side.bounds.extent - 1),
            AxisTypes => by_side(|_, axis| (-axis.dimension).max(0)),
            AxisDetails => by_side(|side, axis| match axis.dimension {
                REPLICATED => side.bounds.extent,
                FIXED => axis.offset,
                dimension => dimension + 1,
            }),
            NumberAligned => vec![spread.aligned],
            IsTemplateDynamic => vec![spread.is_template_dynamic.into()],
            Formats => by_side(|side, _| side.layout.format as i64),
            BlockSizes => by_side(|side, _| side.block_size()),
            ProcessorsRank => vec![processors.len() as i64],
            ProcessorsShape => processors,
            Owners => {
                owners(&template[index(inputs[0], template.len(), "TEMPLATE_DIM")?].0).iter().map(|it| it + 1).collect()
            }
            NumbersOwned => {
                let side = dealt[index(inputs[0], dealt.len(), "PROCESSORS_DIM")?];
                let mut counts = vec![0; side.layout.processors as usize];
                owners(side).into_iter().for_each(|owner| counts[owner as usize] += 1);
                counts
            }
            GlobalShape => extents.clone(),
            GlobalSize if inputs.is_empty() => vec![extents.iter().product()],
            GlobalSize => vec![extents[dim()?]],
            OwnRank => vec![self.rank],
            RankOf => {
                vec![indices(inputs, &processors)?.iter().zip(&dealt).map(|(at, side)| at * side.rank_stride).sum()]
            }
            ProcessorOf => {
                let rank = self.rank_named(inputs.first())?;
                dealt.iter().map(|side| side.processor_of(rank) + 1).collect()
            }
            GlobalSubscripts => {
                let shares: Vec<_> = dims.map(|dim| self.share(dim, self.rank)).collect();
                let local = indices(inputs, &Vec::from_iter(shares.iter().map(|share| share.len() as i64)))?;
                shares.iter().zip(local).map(|(share, at)| share[at as usize] + 1).collect()
            }
            LocalSubscripts => {
                let holders = holders()?;
                let rank = if holders.contains(&self.rank) { self.rank } else { holders[0] };
                dims.map(|dim| self.share(dim, rank).partition_point(|&index| index < inputs[dim]) as i64).collect()
            }
            IsHeld => vec![holders()?.contains(&self.rank).into()],
            HolderCount => vec![holders()?.len() as i64],
            Holders => holders()?,
            BlockCounts => {
                let rank = self.rank_named(inputs.first())?;
                dims.map(|dim| self.blocks(dim, rank).len() as i64).collect()
            }
            BlockCount | BlockFirsts | BlockLasts => {
                let blocks = self.blocks(dim()?, self.rank_named(inputs.get(1))?);
                match question {
                    BlockCount => vec![blocks.len() as i64],
                    _ => blocks.iter().map(|ends| ends[usize::from(question == BlockLasts)]).collect(),
                }
            }
        })
    }
}
