//! Makes two results travel as a C struct of two fields would. The back ends give each result a register of its kind.

use super::Legalizer;
use farro_ir::low::{Inst, Value, Values};
use farro_ir::{Cond, Object, Op, Scalar, Storage, Type};
use farro_targets::Arch;

enum Passing {
    /// Side by side in one register of this type.
    Packed(Scalar),
    /// Each in an integer register, whatever its type.
    Integers,
    /// Through an address that the caller passes first.
    Memory,
}

/// Where the second field starts.
fn second_offset(first: Scalar, second: Scalar) -> i32 {
    first.bytes().max(second.bytes()) as i32
}

fn same_size_integer(scalar: Scalar) -> Scalar {
    Scalar::int_of_bytes(scalar.bytes()).unwrap_or(Scalar::I64)
}

impl Legalizer<'_> {
    /// `None` when each result simply has its own register.
    fn passing(&self, results: &[Type]) -> Option<Passing> {
        let &[Type { scalar: first, .. }, Type { scalar: second, .. }] = results else { return None };
        let (bytes, both_float) = (2 * second_offset(first, second), first.is_float() && second.is_float());
        match self.machine.arch {
            Arch::X86_64 if bytes > 16 => Some(Passing::Memory),
            Arch::X86_64 if bytes <= 8 => Some(Passing::Packed(if both_float { Scalar::F64 } else { Scalar::I64 })),
            Arch::X86_64 => None,
            Arch::Aarch64 if bytes > 16 || both_float && first == second => None,
            Arch::Aarch64 if bytes <= 8 => Some(Passing::Packed(Scalar::I64)),
            Arch::Aarch64 => Some(Passing::Integers),
        }
    }

    fn carriers(passing: &Passing) -> Vec<Type> {
        match passing {
            Passing::Packed(carrier) => vec![(*carrier).into()],
            Passing::Integers => vec![Scalar::I64.into(); 2],
            Passing::Memory => vec![Scalar::PTR.into()],
        }
    }

    /// Rewrites the function's own signature. Gives the parameter that says where to store the results, if any.
    pub(super) fn signature(&mut self) -> Option<Value> {
        let passing = self.passing(&self.function.results)?;
        self.function.results = Self::carriers(&passing);
        matches!(passing, Passing::Memory).then(|| {
            let (address, entry) = (self.function.values.push(Scalar::PTR.into()), self.function.entry());
            self.function.blocks[entry].params.insert(0, address);
            address
        })
    }

    pub(super) fn pack_results(&mut self, values: &mut Vec<Value>, result_address: Option<Value>) {
        let &[first, second] = &values[..] else { return };
        let Some(passing) = self.passing(&[self.ty(first), self.ty(second)]) else { return };
        let offset = second_offset(self.ty(first).scalar, self.ty(second).scalar);
        *values = match (passing, result_address) {
            (Passing::Packed(carrier), _) => {
                let (low, high) = (self.as_word(first), self.as_word(second));
                let high = self.with_bits(Op::Shl, high, (8 * offset).into());
                let both = self.binary(Op::Or, low, high);
                vec![self.cast(Op::Bitcast, carrier, both)]
            }
            (_, Some(address)) => {
                let object = self.function.objects.push(Object::new("", Storage::Pointee));
                self.plain_store(object, address, 0, first);
                self.plain_store(object, address, offset, second);
                vec![address]
            }
            (_, None) => vec![self.as_word(first), self.as_word(second)],
        };
    }

    pub(super) fn expand_call(&mut self, call: &Inst) -> Option<Values> {
        let &[first, second] = &call.results[..] else { return None };
        let (first, second) = (self.ty(first), self.ty(second));
        let passing = self.passing(&[first, second])?;
        let (offset, carriers) = (second_offset(first.scalar, second.scalar), Self::carriers(&passing));
        let words = match passing {
            Passing::Memory => {
                let slot = self.new_slot(2 * offset as u64);
                let (address, mut args) = (self.base(slot), call.args.clone());
                args.insert(0, address);
                self.push(call.kind.clone(), &args, &[]);
                let results =
                    [self.plain_load(slot, address, 0, first), self.plain_load(slot, address, offset, second)];
                return Some(results[..].into());
            }
            Passing::Integers => self.push(call.kind.clone(), &call.args, &carriers),
            Passing::Packed(_) => {
                let both = self.push(call.kind.clone(), &call.args, &carriers)[0];
                let low = self.cast(Op::Bitcast, Scalar::I64, both);
                [low, self.with_bits(Op::ShrLogical, low, (8 * offset).into())][..].into()
            }
        };
        Some([self.low_part(words[0], first.scalar), self.low_part(words[1], second.scalar)][..].into())
    }

    /// The bits of `value`, zero-extended to 64.
    fn as_word(&mut self, value: Value) -> Value {
        let scalar = self.ty(value).scalar;
        let bits = if scalar.is_float() { self.cast(Op::Bitcast, same_size_integer(scalar), value) } else { value };
        self.cast(Op::ZeroExtend, Scalar::I64, bits)
    }

    /// The low bits of `word`, as a `scalar`.
    fn low_part(&mut self, word: Value, scalar: Scalar) -> Value {
        let bits = self.cast(Op::Convert, same_size_integer(scalar), word);
        if scalar == Scalar::Bool { self.compare_with(Cond::Ne, bits, 0) } else { self.cast(Op::Bitcast, scalar, bits) }
    }
}
