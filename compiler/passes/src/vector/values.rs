//! Expressions and memory accesses on lanes. What is uniform or linear stays scalar for as long as it can.

use super::widen::Widener;
use crate::flatten::address_arithmetic;
use farro_analysis::cost::moves_far;
use farro_analysis::shapes::{Role, Shape};
use farro_ir::high::{Expr, Ref};
use farro_ir::low::{Access, InstKind, Spread, Value, Values};
use farro_ir::{Const, Op, Scalar};
use smallvec::SmallVec;

const GROUPS_AHEAD: i64 = 2;

/// One vector for each register of a group of lanes.
pub(super) type Parts = SmallVec<[Value; 4]>;

#[derive(Clone)]
pub(super) enum Lanewise {
    /// Lane 0's value, and the step to the next where the shape does not give it.
    Affine {
        first: Value,
        step: Option<Value>,
    },
    Vectors(Parts),
}

/// A value in all lanes.
#[derive(Clone)]
pub(super) struct Wide {
    pub(super) shape: Shape,
    pub(super) lanewise: Lanewise,
    pub(super) constant: Option<i64>,
}

impl Wide {
    pub(super) fn uniform(first: Value) -> Wide {
        Wide { shape: Shape::Uniform, lanewise: Lanewise::Affine { first, step: None }, constant: None }
    }

    pub(super) fn varying(parts: Parts) -> Wide {
        Wide { shape: Shape::Varying, lanewise: Lanewise::Vectors(parts), constant: None }
    }

    /// Lane 0's value, where it is held as a scalar.
    pub(super) fn first(&self) -> Option<Value> {
        match self.lanewise {
            Lanewise::Affine { first, .. } => Some(first),
            Lanewise::Vectors(_) => None,
        }
    }
}

/// The operands of one register's load or store, up to the mask.
struct Located {
    access: Access,
    operands: Values,
    /// The lanes lie in memory from last to first.
    reversed: bool,
}

impl Widener<'_> {
    pub(super) fn expr(&mut self, expr: &Expr, role: Role) -> Wide {
        match expr {
            Expr::Var(var) => self.read(*var),
            // Each access to a private object goes by its distance from here.
            Expr::Base(object) if self.private.contains_key(object) => self.int(0),
            Expr::Const(_) | Expr::Base(_) | Expr::Function(_) => {
                Wide { constant: expr.as_int(), ..Wide::uniform(self.out.expr(expr)) }
            }
            Expr::Address(place) => self.expr(&address_arithmetic(place), Role::Address),
            Expr::Load(ty, place) => self.load(place, *ty),
            Expr::Op(Op::Paren, _, args) => self.expr(&args[0], Role::Value),
            Expr::Op(op, ty, args) => {
                let args: Vec<Wide> = args.iter().map(|arg| self.expr(arg, role.inside(*op))).collect();
                self.op(*op, *ty, &args, role)
            }
        }
    }

    fn int(&mut self, value: i64) -> Wide {
        Wide { constant: Some(value), ..Wide::uniform(self.out.int(value)) }
    }

    fn scalar_of(&self, value: &Wide) -> Scalar {
        match &value.lanewise {
            Lanewise::Affine { first, .. } => self.out.code.type_of(*first).scalar,
            Lanewise::Vectors(parts) => self.out.code.type_of(parts[0]).scalar,
        }
    }

    pub(super) fn op(&mut self, op: Op, ty: Scalar, args: &[Wide], role: Role) -> Wide {
        let operands: SmallVec<[_; 3]> = args.iter().map(|arg| (arg.shape, arg.constant)).collect();
        let shape = Shape::of_op(op, ty, self.scalar_of(&args[0]), &operands, role);
        if shape != Shape::Varying {
            let firsts: Values = args.iter().filter_map(Wide::first).collect();
            let step = shape.step().is_none().then(|| {
                let is_factor = |arg: &Wide| matches!(op, Op::Mul | Op::Shl) && arg.shape == Shape::Uniform;
                let steps =
                    args.iter().zip(&firsts).map(|(arg, &first)| if is_factor(arg) { first } else { self.step(arg) });
                let steps: Values = steps.collect();
                self.out.code.op(op, ty, &steps)
            });
            let first = self.out.code.op(op, ty, &firsts);
            return Wide { shape, lanewise: Lanewise::Affine { first, step }, constant: None };
        }
        let mut vectors: Vec<Parts> = args.iter().map(|arg| self.vectors(arg)).collect();
        // Inactive lanes must neither trap nor send a math function down its slow path.
        let guarded = match op {
            Op::Div | Op::Rem if ty.is_int() && args[1].constant.is_none_or(|by| by == 0 || by == -1) => {
                Some((1, Const::int(ty, 1)))
            }
            Op::Math(_) | Op::OwnMath(_) => Some((0, Const::float(ty, 1.0))),
            _ => None,
        };
        if let Some((mask, (position, one))) = self.mask.clone().zip(guarded) {
            let one = self.out.code.constant(one, self.lanes);
            for (operand, active) in vectors[position].iter_mut().zip(mask) {
                *operand = self.out.code.op(Op::Select, ty.by(self.lanes), &[active, *operand, one]);
            }
        }
        let part = |part: usize| {
            let args: Values = vectors.iter().map(|vector| vector[part]).collect();
            self.out.code.op(op, ty.by(self.lanes), &args)
        };
        Wide::varying((0..self.parts).map(part).collect())
    }

    /// The step of a uniform or linear value.
    pub(super) fn step(&mut self, value: &Wide) -> Value {
        match value.lanewise {
            Lanewise::Affine { step: Some(step), .. } => step,
            _ => self.out.code.constant(Const::int(self.scalar_of(value), value.shape.step().unwrap_or(0)), 1),
        }
    }

    /// The scalar in the first lane of register `part`.
    fn first_of_part(&mut self, value: &Wide, first: Value, part: usize) -> Value {
        if part == 0 || value.shape == Shape::Uniform {
            return first;
        }
        let lanes = Const::int(self.scalar_of(value), part as i64 * i64::from(self.lanes));
        let (step, lanes) = (self.step(value), self.out.code.constant(lanes, 1));
        let distance = self.out.binary(Op::Mul, step, lanes);
        self.out.binary(Op::Add, first, distance)
    }

    pub(super) fn vectors(&mut self, value: &Wide) -> Parts {
        let ty = self.scalar_of(value).by(self.lanes);
        let first = match &value.lanewise {
            Lanewise::Vectors(parts) => return parts.clone(),
            Lanewise::Affine { first, .. } => *first,
        };
        if value.shape == Shape::Uniform {
            return smallvec::smallvec![self.out.code.op(Op::Splat, ty, &[first]); self.parts];
        }
        let (step, iota) = (self.step(value), self.out.code.op(Op::Iota, ty, &[]));
        let step = self.out.code.op(Op::Splat, ty, &[step]);
        let ramp = self.out.binary(Op::Mul, iota, step);
        let parts = 0..self.parts;
        let part = |part| {
            let first = self.first_of_part(value, first, part);
            let first = self.out.code.op(Op::Splat, ty, &[first]);
            self.out.binary(Op::Add, first, ramp)
        };
        parts.map(part).collect()
    }

    fn load(&mut self, place: &Ref, ty: Scalar) -> Wide {
        if !self.private.contains_key(&place.object) && self.shapes.of_address(place) == Shape::Uniform {
            let address = self.expr(&address_arithmetic(place), Role::Address).first().into_iter();
            let load = InstKind::Load(Access::plain(place.object));
            return Wide::uniform(self.out.code.push(load, &address.collect::<Values>(), &[ty.into()])[0]);
        }
        let is_far =
            !self.shapes.is_scattered(place, ty) && self.inner_index.is_some_and(|index| moves_far(place, index));
        let may_be_a_run = self.may_be_a_run(place, ty);
        let (located, ty) = (self.locate(place, ty), ty.by(self.lanes));
        // The processor cannot guess that a later group of lanes will come this way too.
        for part in located.iter().filter(|_| is_far && !self.shapes.is_private(place.object)) {
            let ahead =
                self.out.int(GROUPS_AHEAD * self.group * ty.scalar.bytes() * if part.reversed { -1 } else { 1 });
            let address = self.out.binary(Op::Add, part.operands[0], ahead);
            self.out.code.push(InstKind::Prefetch, &[address], &[]);
        }
        let load = |Located { access, operands, reversed }: Located| {
            let run = may_be_a_run.then(|| self.load_run(access, &operands, ty)).flatten();
            let value = run.unwrap_or_else(|| self.out.code.push(InstKind::Load(access), &operands, &[ty])[0]);
            if reversed { self.out.code.op(Op::Reverse, ty, &[value]) } else { value }
        };
        Wide::varying(located.into_iter().map(load).collect())
    }

    pub(super) fn store(&mut self, place: &Ref, value: &Expr) {
        let (wide, ty) = (self.expr(value, Role::Value), value.ty());
        let values = self.vectors(&wide);
        for (Located { access, mut operands, reversed }, value) in self.locate(place, ty).into_iter().zip(values) {
            operands.push(if reversed { self.out.code.op(Op::Reverse, ty.by(self.lanes), &[value]) } else { value });
            self.out.code.push(InstKind::Store(access), &operands, &[]);
        }
    }

    fn locate(&mut self, place: &Ref, ty: Scalar) -> Vec<Located> {
        let (mut object, mut mask, size) = (place.object, self.mask.clone(), ty.bytes());
        let (address, index) = if let Some(private) = self.private.get(&place.object).copied() {
            object = private.object;
            // Lanes past the loop's end have a copy of their own to spoil.
            mask = mask.filter(|_| self.divergent || self.shapes.of_address(place) != Shape::Uniform);
            let args = [self.expr(&address_arithmetic(place), Role::Address), self.int(self.group)];
            let element = self.op(Op::Mul, Scalar::I64, &args, Role::Address);
            let shape = Shape::Linear { step: Some(size), wraps: false };
            let lane = Wide { shape, ..Wide::uniform(private.start) };
            (self.op(Op::Add, Scalar::I64, &[lane, element], Role::Address), None)
        } else {
            self.split_index(place)
        };
        let parts = 0..self.parts;
        let locate_part = |part: usize| {
            let (spread, operands, reversed): (_, Values, _) = match (&address.lanewise, &index) {
                (Lanewise::Vectors(addresses), _) => {
                    (Spread::Indexed { scale: 1 }, smallvec::smallvec![self.out.int(0), addresses[part]], false)
                }
                (&Lanewise::Affine { first, .. }, Some((indices, scale))) => {
                    (Spread::Indexed { scale: *scale }, smallvec::smallvec![first, indices[part]], false)
                }
                (&Lanewise::Affine { first, .. }, None) => {
                    let first = self.first_of_part(&address, first, part);
                    match address.shape.step() {
                        Some(step) if step == size => (Spread::Packed, smallvec::smallvec![first], false),
                        Some(step) if step == -size => {
                            let back = self.out.int(step * (i64::from(self.lanes) - 1));
                            (Spread::Packed, smallvec::smallvec![self.out.binary(Op::Add, first, back)], true)
                        }
                        _ => (Spread::Strided, smallvec::smallvec![first, self.step(&address)], false),
                    }
                }
            };
            let access = Access { spread, masked: mask.is_some(), ..Access::plain(object) };
            let mut located = Located { access, operands, reversed };
            if let Some(mask) = &mask {
                let ty = Scalar::Bool.by(self.lanes);
                located.operands.push(if reversed {
                    self.out.code.op(Op::Reverse, ty, &[mask[part]])
                } else {
                    mask[part]
                });
            }
            located
        };
        parts.map(locate_part).collect()
    }

    /// The address of `place`; or, where a single subscript varies, the rest of it and that subscript with its scale.
    fn split_index(&mut self, place: &Ref) -> (Wide, Option<(Parts, u8)>) {
        let varies = |expr: &Expr| self.shapes.of_expr(expr, Role::Address) == Shape::Varying;
        if let Some(at) = place.dims.iter().position(|dim| varies(&dim.index))
            && let Some(scale @ (4 | 8)) = place.dims[at].stride.as_int()
        {
            let mut rest = place.clone();
            let mut index = std::mem::replace(&mut rest.dims[at].index, 0.into());
            while let Expr::Op(op @ (Op::Add | Op::Sub), _, args) = &index
                && self.shapes.of_expr(&args[1], Role::Address) == Shape::Uniform
            {
                rest.dims[at].index = rest.dims[at].index.take().binary(*op, args[1].clone());
                index = args[0].clone();
            }
            if self.shapes.of_address(&rest) == Shape::Uniform {
                let index = match index {
                    Expr::Op(Op::Convert, _, mut args) if args[0].ty() == Scalar::I32 => args.swap_remove(0),
                    index => index,
                };
                let index = self.expr(&index, Role::Address);
                return (
                    self.expr(&address_arithmetic(&rest), Role::Address),
                    Some((self.vectors(&index), scale as u8)),
                );
            }
        }
        (self.expr(&address_arithmetic(place), Role::Address), None)
    }
}
