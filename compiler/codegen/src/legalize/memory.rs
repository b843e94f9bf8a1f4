//! Splits a vector access into one for each lane, where the machine has no instruction for it or only a slower one.
//!
//! A lane whose mask is clear is sent to a slot on the stack, so no branch is needed.

use super::{Legalizer, is_small_vector};
use farro_ir::low::{Access, InstKind, Spread, Value};
use farro_ir::{Isa, Op, Scalar, Type};

/// The address operands of a load or store.
#[derive(Clone, Copy)]
struct Lanes {
    access: Access,
    ty: Type,
    address: Value,
    /// The stride or the indices. For a packed access, nothing reads it.
    spread: Value,
    mask: Option<Value>,
}

impl Lanes {
    fn new(access: Access, ty: Type, args: &[Value]) -> Lanes {
        let spread = usize::from(access.spread != Spread::Packed);
        Lanes { access, ty, address: args[0], spread: args[spread], mask: access.masked.then(|| args[spread + 1]) }
    }
}

impl Legalizer<'_> {
    pub(super) fn expand_load(&mut self, access: Access, ty: Type, args: &[Value]) -> Option<Value> {
        let lanes = Lanes::new(access, ty, args);
        // A gather beats scalar loads only when it also saves the handling of a mask.
        let is_indexed = matches!(access.spread, Spread::Indexed { .. }) && self.function.isa != Isa::Base;
        let is_whole =
            if is_indexed { access.masked && ty.is_vector() && !is_small_vector(ty) } else { self.is_legal(lanes) };
        if is_whole {
            return None;
        }
        if let Some((access, args)) = self.strides_as_indices(lanes) {
            return Some(self.push(InstKind::Load(access), &args, &[ty])[0]);
        }
        let places = self.lane_places(lanes).into_iter();
        let values: Vec<Value> =
            places.map(|(address, offset)| self.plain_load(access.object, address, offset, ty.scalar.into())).collect();
        let loaded = if ty.is_vector() { self.assemble(ty, &values) } else { values[0] };
        Some(lanes.mask.map_or(loaded, |mask| self.select_or_zero(mask, loaded)))
    }

    pub(super) fn expand_store(&mut self, access: Access, args: &[Value]) -> Option<()> {
        let &value = args.last()?;
        let lanes = Lanes::new(access, self.ty(value), args);
        if self.is_legal(lanes) {
            return None;
        }
        if let Some((access, [address, indices, mask])) = self.strides_as_indices(lanes) {
            self.push(InstKind::Store(access), &[address, indices, mask, value], &[]);
            return Some(());
        }
        for (lane, (address, offset)) in (0..).zip(self.lane_places(lanes)) {
            let scalar = self.lane_or_scalar(value, lane);
            self.plain_store(access.object, address, offset, scalar);
        }
        Some(())
    }

    fn is_legal(&self, Lanes { access, ty, .. }: Lanes) -> bool {
        match (self.function.isa, access.spread) {
            (Isa::Avx2, Spread::Packed) if is_small_vector(ty) => !access.masked,
            (isa, spread) if is_small_vector(ty) => isa == Isa::Avx512 && spread == Spread::Packed,
            _ if access.is_dense() => true,
            _ if !ty.is_vector() => false,
            (Isa::Avx2 | Isa::Avx512, Spread::Packed) | (Isa::Avx512, Spread::Indexed { .. }) => true,
            _ => false,
        }
    }

    /// The access, address, indices and mask of an AVX-512 gather or scatter that does a masked strided access.
    fn strides_as_indices(&mut self, lanes: Lanes) -> Option<(Access, [Value; 3])> {
        let mask = lanes
            .mask
            .filter(|_| self.function.isa == Isa::Avx512 && lanes.ty.is_vector() && !is_small_vector(lanes.ty))?;
        let (scalar, stride) = match self.definitions.int(lanes.spread) {
            Some(stride) if stride.unsigned_abs() < 1 << 26 => {
                (Scalar::I32, self.constant(farro_ir::Const::int(Scalar::I32, stride), 1))
            }
            _ if self.has_long_lanes(lanes.ty) => (Scalar::I64, lanes.spread),
            _ => return None,
        };
        let ty = lanes.ty.with_scalar(scalar);
        let (numbers, strides) = (self.op(Op::Iota, ty, &[]), self.op(Op::Splat, ty, &[stride]));
        let indices = self.binary(Op::Mul, numbers, strides);
        Some((Access { spread: Spread::Indexed { scale: 1 }, ..lanes.access }, [lanes.address, indices, mask]))
    }

    fn lane_or_scalar(&mut self, value: Value, lane: u8) -> Value {
        if self.ty(value).is_vector() { self.lane(value, lane) } else { value }
    }

    /// Each lane's address and offset.
    fn lane_places(&mut self, lanes: Lanes) -> Vec<(Value, i32)> {
        let offset = lanes.access.offset;
        let addresses = self.lane_addresses(lanes);
        let Some(mask) = lanes.mask else { return addresses.into_iter().map(|address| (address, offset)).collect() };
        let slot = self.idle_lane_slot.unwrap_or_else(|| self.new_slot(16));
        self.idle_lane_slot = Some(slot);
        let idle = self.base(slot);
        let idle = self.with_bits(Op::Add, idle, -i128::from(offset));
        let place = |(lane, address)| {
            let active = self.lane_or_scalar(mask, lane);
            (self.select(active, address, idle), offset)
        };
        (0..).zip(addresses).map(place).collect()
    }

    fn lane_addresses(&mut self, Lanes { access, ty, address, spread, .. }: Lanes) -> Vec<Value> {
        let stride = match access.spread {
            Spread::Packed => Some(ty.scalar.bytes()),
            Spread::Strided => self.definitions.int(spread),
            Spread::Indexed { scale } => {
                let indexed = |lane| {
                    let index = self.lane_or_scalar(spread, lane);
                    let index = self.cast(Op::Convert, Scalar::I64, index);
                    let bytes = self.with_bits(Op::Shl, index, scale.ilog2().into());
                    self.binary(Op::Add, address, bytes)
                };
                return (0..ty.lanes).map(indexed).collect();
            }
        };
        let mut addresses = vec![address];
        for lane in 1..usize::from(ty.lanes) {
            addresses.push(match stride {
                Some(stride) => self.with_bits(Op::Add, address, i128::from(stride) * lane as i128),
                None => {
                    // Steps of 1, 2, 4 or 8 strides fit in an address, so only some lanes need a register.
                    let step = self.with_bits(Op::Shl, spread, lane.ilog2().into());
                    self.binary(Op::Add, addresses[lane - (1 << lane.ilog2())], step)
                }
            });
        }
        addresses
    }
}
