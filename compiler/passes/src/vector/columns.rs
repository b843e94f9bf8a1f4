//! Gives each lane a private copy of a column that its inner loops walk again and again, such as `t(:,i)`.
//!
//! Lanes interleave their private arrays, so only the copies in and out go element by element.

use crate::loops::privatize::for_each_access;
use crate::loops::{Writer, tidy_subscripts};
use farro_analysis::condition::Condition;
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Place, Region, ScopeKind};
use farro_ir::high::{Block, Expr, Loop, Ref, StmtKind};
use farro_ir::{Object, ObjectId, Scalar, Storage};
use itertools::Itertools;

/// The rows `first..first + length` of the column that an iteration works on.
pub struct Column {
    pub object: ObjectId,
    pub is_written: bool,
    /// What must hold for every access to lie in those rows.
    pub condition: Condition,
    pub length: Poly,
    first: Poly,
    place: Place,
    ty: Scalar,
}

/// The columns worth copying in the one loop of `region`.
pub fn find(region: &Region) -> Vec<Column> {
    let objects = region.accesses.iter().map(|access| access.object).unique();
    objects.filter(|&object| !region.is_temporary(object)).filter_map(|object| column(object, region)).collect()
}

fn column(object: ObjectId, region: &Region) -> Option<Column> {
    let overlapping = region.accesses.iter().filter(|access| region.objects.may_overlap(access.object, object));
    let is_written = region.effects.may_write(object, region.objects);
    let accesses: Vec<(&Access, &Place)> = overlapping
        .filter(|access| is_written || access.object == object)
        .map(|access| Some((access, access.place.as_ref().filter(|_| access.object == object)?)))
        .collect::<Option<_>>()?;
    let (index, (_, model)) = (region.scopes[LOOP].counted()?.0, accesses[0]);
    let ty = Scalar::int_of_bytes(model.bytes.as_constant()?).filter(|ty| matches!(ty.bytes(), 4 | 8))?;
    let is_known = |poly: &Poly| region.is_known_at_entry(&poly.substitute(&index.into(), &0.into()));
    let is_alike = |place: &Place| {
        region.have_one_shape(place, model)
            && (place.offset, &place.bytes, &place.indices[1..]) == (model.offset, &model.bytes, &model.indices[1..])
    };
    let is_fit = model.indices.len() > 1
        && model.indices[1..].iter().any(|subscript| subscript.mentions(index))
        && model.indices[1..].iter().chain(&model.strides).chain([&model.base]).all(is_known)
        && accesses.iter().all(|(_, place)| is_alike(place));
    let walks = accesses.iter().filter(|(access, _)| region.loop_of(access.scope) != LOOP);
    let walks =
        walks.unique_by(|(access, place)| (region.loop_of(access.scope), access.writes, &place.indices[0])).count();
    (is_fit && walks > 1 + 2 * usize::from(is_written)).then_some(())?;

    let rows = |(access, place): &(&Access, &Place)| {
        let rows =
            (region.least(&place.indices[0], access.scope, LOOP)?, region.most(&place.indices[0], access.scope, LOOP)?);
        (region.is_known_at_entry(&rows.0) && region.is_known_at_entry(&rows.1)).then_some(rows)
    };
    let all_rows: Vec<(Poly, Poly)> = accesses.iter().map(rows).collect::<Option<_>>()?;
    // Copying touches only rows that the iteration is sure to touch itself.
    let is_sure = |(access, place): &(&Access, &Place)| {
        let scope = &region.scopes[access.scope];
        let ScopeKind::Counted { index, .. } = scope.kind else { return false };
        let step = place.indices[0].linear_in(index).and_then(|(step, _)| step.as_constant());
        scope.parent == LOOP && !scope.has_exit && step.is_some_and(|step| step.abs() == 1)
    };
    accesses.iter().zip(&all_rows).filter(|(access, _)| is_sure(access)).find_map(|(_, (first, last))| {
        let mut condition = Condition::default();
        for gap in all_rows.iter().unique().flat_map(|(least, most)| [least - first, last - most]) {
            condition.and(vec![region.require(&gap, 0)?]);
        }
        Some(Column {
            object,
            is_written,
            condition,
            length: last - first + 1,
            first: first.clone(),
            place: model.clone(),
            ty,
        })
    })
}

impl Column {
    /// Makes `body` use `copy` in place of the column. Returns the type of the elements.
    pub fn redirect(&self, body: &mut Block, copy: ObjectId) -> Scalar {
        let mut element = self.ty;
        for_each_access(body, self.object, &mut |place, ty| {
            *place = Ref::start(copy).at(place.dims[0].index.take() - self.first.to_expr(), self.ty.bytes().into());
            element = ty.unwrap_or(element);
        });
        tidy_subscripts(body);
        element
    }

    /// What must run before `lp` goes to `before`.
    pub fn keep_private(&self, lp: &mut Loop, before: &mut Writer) {
        let length = before.fix(self.length.to_expr());
        let bytes = before.fix(length.clone().binary(farro_ir::Op::Max, 0) * self.ty.bytes());
        let storage = Storage::Local { bytes: bytes.as_int().map(|bytes| bytes as u64) };
        let copy = Object::new(before.proc.objects[self.object].name.clone(), storage);
        let copy = before.proc.objects.push(copy);
        let ty = self.redirect(&mut lp.body, copy);
        let transfer = |writer: &mut Writer, is_inward: bool| {
            writer.repeat(length.clone(), |writer, row| {
                let (Place { base, indices, strides, offset, .. }, private) =
                    (&self.place, Ref::start(copy).at(row.clone(), ty.bytes().into()));
                let subscripts =
                    std::iter::once(self.first.to_expr() + row).chain(indices[1..].iter().map(Poly::to_expr));
                let start = Ref::new(self.object, base.to_expr()).field(*offset);
                let shared = subscripts.zip(strides).fold(start, |place, (at, stride)| place.at(at, stride.to_expr()));
                let (to, from) = if is_inward { (private, shared) } else { (shared, private) };
                writer.push(StmtKind::Store(to, Expr::Load(ty, Box::new(from))));
            });
        };
        let body = std::mem::take(&mut lp.body);
        lp.body = before.nested(|writer| {
            writer.push(StmtKind::Reserve { object: copy, bytes });
            transfer(writer, true);
            writer.block.extend(body);
            if self.is_written {
                transfer(writer, false);
            }
            writer.push(StmtKind::Release(copy));
        });
    }
}
