//! Which ranks hold each element of an array, exactly as the directives say.
//!
//! The data may lie elsewhere, since a mapping is only advice. This is the view that a program can ask for.

use farro_abi::mapping::{FIXED, Format, REPLICATED};

#[derive(Clone, Copy)]
pub struct Bounds {
    pub lower: i64,
    pub extent: i64,
    #[cfg_attr(not(feature = "mpi"), expect(dead_code, reason = "only a job looks an array up"))]
    pub stride: i64,
}

/// How one dimension of a template is distributed, as `map_format` takes it.
#[derive(Clone)]
pub struct Layout {
    pub format: Format,
    pub size: i64,
    pub processors: i64,
    pub table: Vec<i64>,
}

/// Where an array lies along one dimension of its template, as `map_axis` takes it.
#[derive(Clone, Copy)]
pub struct Axis {
    pub dimension: i64,
    pub scale: i64,
    pub offset: i64,
}

/// One dimension of a template.
#[derive(Clone)]
pub struct Side {
    pub bounds: Bounds,
    pub layout: Layout,
    /// How far apart the ranks of neighbouring processors are.
    pub rank_stride: i64,
}

#[derive(Clone)]
pub struct Spread {
    pub extents: Vec<i64>,
    /// Each axis takes a subscript counted from zero.
    pub template: Vec<(Side, Axis)>,
    pub is_dynamic: bool,
    pub is_template_dynamic: bool,
    /// How many arrays share the template.
    pub aligned: i64,
    pub ranks: i64,
}

impl Axis {
    /// The array's dimension that runs along it.
    pub fn along(&self) -> Option<usize> {
        usize::try_from(self.dimension).ok()
    }

    pub fn position(&self, index: i64) -> i64 {
        self.scale * index + self.offset
    }
}

impl Side {
    pub fn block_size(&self) -> i64 {
        let Layout { size, processors, .. } = self.layout;
        if size > 0 { size } else { ((self.bounds.extent + processors - 1) / processors).max(1) }
    }

    /// The processor that has `position`, counted from zero.
    pub fn owner(&self, position: i64) -> i64 {
        let (Layout { format, processors, table, .. }, index) = (&self.layout, position - self.bounds.lower);
        let ends = table.iter().scan(0, |end, size| {
            *end += size.max(&0);
            Some(*end)
        });
        match format {
            Format::Collapsed => 0,
            Format::Block => (index / self.block_size()).clamp(0, processors - 1),
            Format::Cyclic => index.div_euclid(self.block_size()).rem_euclid(*processors),
            Format::GenBlock => (ends.take_while(|&end| end <= index).count() as i64).min(processors - 1),
            Format::Indirect => table.get(index as usize).map_or(0, |owner| (owner - 1).rem_euclid(*processors)),
        }
    }

    pub fn processor_of(&self, rank: i64) -> i64 {
        rank / self.rank_stride % self.layout.processors
    }
}

impl Spread {
    /// An array with no directive is its own template, and every rank has all of it.
    pub fn unmapped(dims: &[Bounds], ranks: i64) -> Spread {
        let side = |(dimension, &bounds): (i64, &Bounds)| {
            let layout = Layout { format: Format::Collapsed, size: 0, processors: 1, table: Vec::new() };
            (Side { bounds, layout, rank_stride: 1 }, Axis { dimension, scale: 1, offset: bounds.lower })
        };
        let (extents, template) = (dims.iter().map(|dim| dim.extent).collect(), (0..).zip(dims).map(side).collect());
        Spread { extents, template, is_dynamic: false, is_template_dynamic: false, aligned: 1, ranks }
    }

    /// The dimension of the template that the array's dimension `dim` runs along, and its number from zero.
    pub fn side_of(&self, dim: usize) -> Option<(usize, &(Side, Axis))> {
        self.template.iter().enumerate().find(|(_, (_, axis))| axis.along() == Some(dim))
    }

    /// Whether `rank` has the element at `indices`, which count from zero.
    pub fn holds(&self, rank: i64, indices: &[i64]) -> bool {
        self.template.iter().filter(|(_, axis)| axis.dimension != REPLICATED).all(|(side, axis)| {
            side.owner(axis.position(axis.along().map_or(0, |dim| indices[dim]))) == side.processor_of(rank)
        })
    }

    /// The indices of dimension `dim` that `rank` has, in order.
    pub fn share(&self, dim: usize, rank: i64) -> Vec<i64> {
        let is_elsewhere =
            |(side, axis): &(Side, Axis)| axis.dimension == FIXED && side.owner(axis.offset) != side.processor_of(rank);
        let (side, extent) =
            (self.side_of(dim), if self.template.iter().any(is_elsewhere) { 0 } else { self.extents[dim] });
        let is_own = |&index: &i64| {
            side.is_none_or(|(_, (side, axis))| side.owner(axis.position(index)) == side.processor_of(rank))
        };
        (0..extent).filter(is_own).collect()
    }
}
