//! Intrinsic procedures. Elemental ones become operations, array ones become loops that fuse into their consumer
//! where they can, and the rest call the runtime.

mod arguments;
mod bits;
mod elemental;
mod fold;
mod hpf;
mod ieee;
mod inquiry;
mod locate;
mod mapping;
mod matmul;
mod numeric;
mod pointers;
mod random;
mod rearrange;
mod reduce;
mod shift;
mod strings;
mod system;
mod transcendental;

pub use ieee::borrow_state;
pub use numeric::Format;

use crate::Lowerer;
use crate::array::Array;
use arguments::Args;
use farro_sema::typed::{self, Intrinsic};

pub fn function(l: &mut Lowerer, intrinsic: Intrinsic, args: &[Option<typed::Expr>], expr: &typed::Expr) -> Array {
    use Intrinsic::*;
    let (args, ty) = (Args(args), expr.ty);
    let destination = l.destination_of(expr);
    let destination = destination.as_ref();
    match intrinsic {
        _ if intrinsic.is_elemental() => elemental::function(l, intrinsic, args, ty),
        Trim => strings::trim(l, args),
        Repeat => strings::repeat(l, args),
        Size | Shape | Lbound | Ubound => inquiry::bounds(l, intrinsic, args, ty),
        All | Any | Count | Parity | Sum | Product | Maxval | Minval | Iall | Iany | Iparity | Norm2 => {
            reduce::reduction(l, intrinsic, args, ty, destination)
        }
        Maxloc | Minloc | Findloc => locate::location(l, intrinsic, args, ty),
        DotProduct => matmul::dot_product(l, args),
        Matmul => matmul::matmul(l, args, destination),
        Transpose => rearrange::transposed(l.array(&args[0])),
        Reshape => rearrange::reshape(l, args, expr),
        Spread => rearrange::spread(l, args),
        Pack => rearrange::pack(l, args),
        Unpack => rearrange::unpack(l, args, destination),
        Transfer => rearrange::transfer(l, args, expr, destination),
        Cshift => shift::circular(l, args, destination),
        Eoshift => shift::end_off(l, args),
        Loc => pointers::address(l, &args[0], ty),
        Fdate | Ctime => system::date_text(l, intrinsic, args),
        Reduce => reduce::with_operation(l, args),
        Prefix => hpf::prefix(l, args),
        Scatter => hpf::scatter(l, args),
        Grade | Sort => hpf::order(l, intrinsic, args, ty),
        MappingInquiry => mapping::function(l, args, expr),
        NumberOfProcessors => {
            Array::single(arguments::as_type(l.ask(farro_abi::mapping::rank_count::ENTRY, Vec::new()), ty), ty)
        }
        _ => {
            let value = inquiry::scalar(l, intrinsic, args).unwrap_or_else(|| system::result(l, intrinsic, args));
            Array::single(arguments::as_type(value, ty), ty)
        }
    }
}

pub fn subroutine(l: &mut Lowerer, intrinsic: Intrinsic, args: &[Option<typed::Expr>]) {
    use Intrinsic::*;
    let args = Args(args);
    match intrinsic {
        _ if intrinsic.uses_float_state() => ieee::subroutine(l, intrinsic, args),
        Mvbits => bits::move_bits(l, args),
        MoveAlloc => {
            l.move_allocation(&args[0], &args[1]);
            args.put(l, 2, 0.into());
        }
        Finalize => l.finalize_variable(&args[0]),
        CFPointer | CFProcpointer => pointers::from_c(l, args),
        RandomNumber => random::number(l, &args[0]),
        MappingInquiry => mapping::subroutine(l, args),
        RandomSeed => random::seed(l, args),
        _ => system::subroutine(l, intrinsic, args),
    }
}
