//! Loads through a table of neighbours, as in `u(east(i), j)`. Away from the edges such indices come in unbroken runs,
//! and a plain load is several times quicker than a gather.

use super::widen::Widener;
use farro_analysis::shapes::{Role, Shape};
use farro_ir::high::{Expr, Ref};
use farro_ir::low::{Access, InstKind, Spread, Value};
use farro_ir::{Cond, Op, Scalar, Type};
use itertools::Itertools;

impl Widener<'_> {
    /// Whether `expr` is an entry of a table that the lanes walk along, give or take a uniform amount.
    pub(super) fn is_listed(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Load(ty, table) => {
                ty.is_int() && table.dims.len() == 1 && self.shapes.of_address(table).step() == Some(ty.bytes())
            }
            Expr::Var(var) => self.listed.contains(var),
            Expr::Op(Op::Convert | Op::Narrow | Op::Add | Op::Sub, _, args) => {
                let moving = args.iter().filter(|arg| self.shapes.of_expr(arg, Role::Address) != Shape::Uniform);
                moving.exactly_one().is_ok_and(|only| self.is_listed(only))
            }
            _ => false,
        }
    }

    /// Whether `place` lies in one row of a grid, at a position that a table gives.
    pub(super) fn may_be_a_run(&self, place: &Ref, ty: Scalar) -> bool {
        matches!(&place.dims[..], [along, _, ..] if along.stride.as_int() == Some(ty.bytes()) && self.is_listed(&along.index))
    }

    /// Makes the gather `access`, or a plain load where its indices turn out to be consecutive.
    pub(super) fn load_run(&mut self, access: Access, operands: &[Value], ty: Type) -> Option<Value> {
        let (&[base, indices], Spread::Indexed { scale }) = (operands, access.spread) else { return None };
        (i64::from(scale) == ty.scalar.bytes()).then_some(())?;
        let (index_ty, code) = (self.out.code.type_of(indices), &mut self.out.code);
        let first = code.op(Op::Extract(0), index_ty.scalar, &[indices]);
        let (start, iota) = (code.op(Op::Splat, index_ty, &[first]), code.op(Op::Iota, index_ty, &[]));
        let run = self.out.binary(Op::Add, start, iota);
        let strays = self.out.binary(Op::Cmp(Cond::Ne), indices, run);
        let is_broken = self.out.code.op(Op::Any, Scalar::Bool, &[strays]);
        let (result, [gather, plain, join]) = (self.out.code.declare(ty), [(); 3].map(|()| self.out.code.new_block()));
        self.out.code.branch(is_broken, gather, plain);
        for block in [plain, gather] {
            self.out.code.switch_to(block);
            let value = if block == gather {
                self.out.code.push(InstKind::Load(access), operands, &[ty])[0]
            } else {
                let wide = if index_ty.scalar == Scalar::I64 {
                    first
                } else {
                    self.out.code.op(Op::Convert, Scalar::I64, &[first])
                };
                let size = self.out.int(scale.into());
                let offset = self.out.binary(Op::Mul, wide, size);
                let address = self.out.binary(Op::Add, base, offset);
                self.out.code.push(InstKind::Load(Access { spread: Spread::Packed, ..access }), &[address], &[ty])[0]
            };
            self.out.code.set(result, value);
            self.out.code.jump(join);
        }
        self.out.code.switch_to(join);
        Some(self.out.code.get(result))
    }
}
