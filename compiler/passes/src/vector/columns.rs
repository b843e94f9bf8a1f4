//! Gives each lane a private copy of a column that its inner loops walk again and again, such as `t(:,i)`.
//!
//! Lanes interleave their private arrays, so only the copies in and out go element by element.

use crate::loops::privatize::for_each_access;
use crate::loops::{Writer, tidy_subscripts};
use crate::normalize::tree::defined_labels;
use farro_analysis::condition::Condition;
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Place, Region, ScopeId};
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Block, Expr, Loop, Ref, Stmt, StmtKind};
use farro_ir::{Object, ObjectId, Scalar, Storage};
use itertools::Itertools;
use std::ops::Range;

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

/// The columns worth copying in `lp`, which `region` consists of.
pub fn find(lp: &Loop, region: &Region) -> Vec<Column> {
    let objects = region.accesses.iter().map(|access| access.object).unique();
    let columns = objects.filter(|&object| !region.is_temporary(object)).filter_map(|object| column(object, region));
    let has_one_way_through = |column: &Column| {
        let mut body = lp.body.clone();
        let (block, users) = users(&mut body, column.object);
        escaping_labels(&block[users.clone()]).is_empty()
            && escaping_labels(&block[..users.start])
                .iter()
                .all(|label| !defined_labels(&block[users.clone()]).contains(label))
    };
    columns.filter(has_one_way_through).collect()
}

/// The shortest run of statements, outside inner loops, that holds all accesses to `object`.
fn users(block: &mut Block, object: ObjectId) -> (&mut Block, Range<usize>) {
    let uses = |block: &mut [Stmt]| {
        let mut uses = 0;
        for_each_access(block, object, &mut |_, _| uses += 1);
        uses
    };
    let positions = block.chunks_mut(1).map(uses).positions(|uses| uses > 0).collect_vec();
    let (first, last, all) = (positions[0], positions[positions.len() - 1], uses(block));
    let is_branch = matches!(block[first].kind, StmtKind::If { .. });
    let arm = block[first].blocks_mut().into_iter().position(|arm| is_branch && uses(arm) == all);
    match arm {
        Some(arm) => users(block[first].blocks_mut().swap_remove(arm), object),
        None => (block, first..last + 1),
    }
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
    (model.indices.len() > 1).then_some(())?;
    let is_alike = |place: &Place| {
        region.have_one_shape(place, model)
            && (place.offset, &place.bytes, &place.indices[1..]) == (model.offset, &model.bytes, &model.indices[1..])
    };
    let is_fit = model.indices[1..].iter().any(|subscript| subscript.mentions(index))
        && model.indices[1..].iter().chain(&model.strides).chain([&model.base]).all(is_known)
        && accesses.iter().all(|(_, place)| is_alike(place));
    is_fit.then_some(())?;
    let walks = accesses.iter().filter(|(access, _)| region.loop_of(access.scope) != LOOP);
    let walks =
        walks.unique_by(|(access, place)| (region.loop_of(access.scope), access.writes, &place.indices[0])).count();
    (walks > 1 + 2 * usize::from(is_written)).then_some(())?;

    let rows = |(access, place): &(&Access, &Place)| {
        let rows =
            (region.least(&place.indices[0], access.scope, LOOP)?, region.most(&place.indices[0], access.scope, LOOP)?);
        (region.is_known_at_entry(&rows.0) && region.is_known_at_entry(&rows.1)).then_some(rows)
    };
    let all_rows: Vec<(Poly, Poly)> = accesses.iter().map(rows).collect::<Option<_>>()?;
    // Copying touches only rows that the iteration is sure to touch itself.
    let counts_if_sure = |(access, place): &(&Access, &Place)| {
        let (step, _) = place.indices[0].linear_in(region.scopes[access.scope].counted()?.0)?;
        let is_plain_loop = |&scope: &ScopeId| {
            scope != LOOP && !region.scopes[scope].has_exit && region.scopes[scope].counted().is_some()
        };
        let loops = region.enclosing(access.scope).take_while(is_plain_loop).collect_vec();
        let around = region.scopes[*loops.last()?].parent;
        let is_sure = step.as_constant()?.abs() == 1
            && region.loop_of(around) == LOOP
            && accesses.iter().all(|(other, _)| region.is_within(other.scope, around));
        is_sure.then(|| loops.into_iter().filter_map(|scope| Some(region.scopes[scope].counted()?.1 - 1)).collect_vec())
    };
    accesses.iter().zip(&all_rows).find_map(|(access, (first, last))| {
        let (mut condition, counts) = (Condition::default(), counts_if_sure(access)?);
        let gaps = all_rows.iter().unique().flat_map(|(least, most)| [least - first, last - most]);
        // A subscript that moves with an outer loop too could skip rows.
        (last - first == counts[0]).then_some(())?;
        for gap in gaps.chain(counts) {
            condition.and(vec![region.require(&gap, 0).filter(|_| region.is_invariant(&gap))?]);
        }
        let (length, first, place) = (last - first + 1, first.clone(), model.clone());
        Some(Column { object, is_written, condition, length, first, place, ty })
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
        let [inward, outward] = [true, false].map(|is_inward| before.nested(|writer| transfer(writer, is_inward)));
        let (block, users) = users(&mut lp.body, copy);
        block.splice(users.end..users.end, outward.into_iter().filter(|_| self.is_written));
        block.splice(users.start..users.start, inward);
        lp.body.insert(0, StmtKind::Reserve { object: copy, bytes }.at(before.span));
        lp.body.push(StmtKind::Release(copy).at(before.span));
    }
}
