//! The text of what both IRs share: operations, constants, objects and globals.

use crate::{Const, Effect, Global, Object, Op, Scalar, Storage, Type};
use itertools::Itertools;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

/// The operations that carry no data.
const OP_NAMES: [(Op, &str); 38] = [
    (Op::Add, "add"),
    (Op::Sub, "sub"),
    (Op::Mul, "mul"),
    (Op::Div, "div"),
    (Op::Rem, "rem"),
    (Op::MulHigh, "mul_high"),
    (Op::MulHighUnsigned, "mul_high_unsigned"),
    (Op::Neg, "neg"),
    (Op::Abs, "abs"),
    (Op::Min, "min"),
    (Op::Max, "max"),
    (Op::And, "and"),
    (Op::Or, "or"),
    (Op::Xor, "xor"),
    (Op::Not, "not"),
    (Op::Shl, "shl"),
    (Op::ShrLogical, "shr_logical"),
    (Op::ShrArithmetic, "shr_arithmetic"),
    (Op::PopCount, "pop_count"),
    (Op::LeadingZeros, "leading_zeros"),
    (Op::TrailingZeros, "trailing_zeros"),
    (Op::Fma, "fma"),
    (Op::Sqrt, "sqrt"),
    (Op::Floor, "floor"),
    (Op::Ceil, "ceil"),
    (Op::Trunc, "trunc"),
    (Op::RoundEven, "round_even"),
    (Op::CopySign, "copy_sign"),
    (Op::Select, "select"),
    (Op::Convert, "convert"),
    (Op::Narrow, "narrow"),
    (Op::ZeroExtend, "zero_extend"),
    (Op::Bitcast, "bitcast"),
    (Op::Paren, "paren"),
    (Op::Splat, "splat"),
    (Op::Iota, "iota"),
    (Op::Reverse, "reverse"),
    (Op::Any, "any"),
];

pub(crate) const EFFECTS: [(Effect, &str); 6] = [
    (Effect::None, "pure"),
    (Effect::ReadsArguments, "reads"),
    (Effect::WritesArguments, "writes"),
    (Effect::Ordered, "ordered"),
    (Effect::Exits, "exits"),
    (Effect::Anything, "anything"),
];

pub(crate) fn effect_name(effect: Effect) -> &'static str {
    EFFECTS.iter().find(|(named, _)| *named == effect).map_or("", |(_, name)| name)
}

pub(crate) fn identifier(name: Option<&String>) -> String {
    name.map_or("", String::as_str).replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

impl FromStr for Type {
    type Err = String;
    fn from_str(text: &str) -> Result<Type, String> {
        let (scalar, lanes) = text.split_once('x').unwrap_or((text, "1"));
        let parts = scalar.parse().ok().zip(lanes.parse().ok());
        parts.map(|(scalar, lanes)| Type { scalar, lanes }).ok_or_else(|| format!("`{text}` is not a type"))
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Op::Math(function) => function.fmt(f),
            Op::OwnMath(function) => write!(f, "own_{function}"),
            Op::Cmp(cond) => cond.fmt(f),
            Op::Extract(lane) => write!(f, "extract_{lane}"),
            Op::Insert(lane) => write!(f, "insert_{lane}"),
            _ => match OP_NAMES.iter().find(|(op, _)| op == self) {
                Some((_, name)) => f.write_str(name),
                None => write!(f, "{self:?}"),
            },
        }
    }
}

impl FromStr for Op {
    type Err = String;
    fn from_str(text: &str) -> Result<Op, String> {
        (OP_NAMES.iter().find(|(_, name)| *name == text).map(|&(op, _)| op))
            .or_else(|| text.parse().ok().map(Op::Math))
            .or_else(|| text.parse().ok().map(Op::Cmp))
            .or_else(|| text.strip_prefix("own_")?.parse().ok().map(Op::OwnMath))
            .or_else(|| text.strip_prefix("extract_")?.parse().ok().map(Op::Extract))
            .or_else(|| text.strip_prefix("insert_")?.parse().ok().map(Op::Insert))
            .ok_or_else(|| format!("`{text}` is not an operation"))
    }
}

/// `true`, `5` (an `i64`), `5i32`, `1.5f64`, or the bits of a float that decimals do not describe: `0x7f800000_f32`.
impl Display for Const {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.ty(), self.as_float().filter(|value| value.is_finite())) {
            (Scalar::Bool, _) => write!(f, "{}", self.bits() != 0),
            (Scalar::I64, _) => write!(f, "{}", self.signed()),
            (Scalar::F32, Some(value)) => write!(f, "{:?}f32", value as f32),
            (_, Some(value)) => write!(f, "{value:?}f64"),
            (ty, None) if ty.is_float() => write!(f, "{:#x}_{ty}", self.bits()),
            (ty, None) => write!(f, "{}{ty}", self.signed()),
        }
    }
}

impl FromStr for Const {
    type Err = String;
    fn from_str(text: &str) -> Result<Const, String> {
        let parse = || {
            if let Ok(value) = text.parse() {
                return Some(Const::bool(value));
            }
            if let Some((bits, ty)) = text.strip_prefix("0x").and_then(|rest| rest.split_once('_')) {
                return Some(Const::from_bits(ty.parse().ok()?, u128::from_str_radix(bits, 16).ok()?));
            }
            let (digits, ty) = match text.find(['i', 'f']) {
                Some(at) => (&text[..at], text[at..].parse().ok()?),
                None => (text, Scalar::I64),
            };
            Some(match ty {
                Scalar::F32 => Const::float(ty, digits.parse::<f32>().ok()?.into()),
                Scalar::F64 | Scalar::F128 => Const::float(ty, digits.parse().ok()?),
                _ => Const::from_bits(ty, digits.parse::<i128>().ok()? as u128),
            })
        };
        parse().ok_or_else(|| format!("`{text}` is not a constant"))
    }
}

/// Everything but the name: `param 0 target readable 8`.
impl Display for Object {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.storage {
            Storage::Static { symbol, offset, bytes } => write!(f, "static @{symbol} + {offset} bytes {bytes}"),
            Storage::Local { bytes: Some(bytes) } => write!(f, "local {bytes}"),
            Storage::Local { bytes: None } => write!(f, "local"),
            Storage::Param(position) => write!(f, "param {position}"),
            Storage::Owned { owner, field: Some(field) } => write!(f, "owned #{} + {field}", owner.as_u32()),
            Storage::Owned { owner, field: None } => write!(f, "owned #{}", owner.as_u32()),
            Storage::Pointee => write!(f, "pointee"),
        }?;
        let flags = [(self.target, "target"), (self.volatile, "volatile"), (self.read_only, "read_only")];
        flags.iter().filter(|(set, _)| *set).try_for_each(|(_, name)| write!(f, " {name}"))?;
        if self.readable_bytes > 0 {
            write!(f, " readable {}", self.readable_bytes)?;
        }
        self.lends.map_or(Ok(()), |(object, offset)| write!(f, " lends #{} + {offset}", object.as_u32()))
    }
}

/// `global export @name bytes 16 align 8 read_only "01ff" address 8 = @other + 0`.
impl Display for Global {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "global {} @{} bytes {} align {}", self.linkage, self.name, self.bytes, self.align)?;
        if self.read_only {
            write!(f, " read_only")?;
        }
        if !self.image.bytes.is_empty() {
            write!(f, " \"{:02x}\"", self.image.bytes.iter().format(""))?;
        }
        let mut addresses = self.image.addresses.iter();
        addresses.try_for_each(|(offset, symbol, addend)| write!(f, " address {offset} = @{symbol} + {addend}"))
    }
}

impl Op {
    /// Whether the operation makes a `result` from scalar `operands` of these types.
    pub fn check_types(self, result: Scalar, operands: &[Scalar]) -> bool {
        use Op::*;
        let (Some(&first), true) = (operands.first(), operands.len() == self.arity()) else { return false };
        let uniform = operands.iter().all(|&ty| ty == result);
        match self {
            Add | Sub | Mul | Div | Neg | Abs | Min | Max => uniform && result != Scalar::Bool,
            Rem | MulHigh | MulHighUnsigned | Shl | ShrLogical | ShrArithmetic | PopCount | LeadingZeros
            | TrailingZeros => uniform && result.is_int(),
            And | Or | Xor | Not => uniform && !result.is_float(),
            Fma | Sqrt | Floor | Ceil | Trunc | RoundEven | CopySign | Math(_) | OwnMath(_) => {
                uniform && result.is_float()
            }
            Paren => uniform,
            Cmp(_) => result == Scalar::Bool && first == operands[1],
            Select => operands == [Scalar::Bool, result, result],
            Convert => first != Scalar::Bool && result != Scalar::Bool,
            Narrow => first.is_int() && result.is_int() && result.bits() < first.bits(),
            ZeroExtend => !first.is_float() && result.is_int() && result.bits() > first.bits(),
            Bitcast => first.is_float() != result.is_float() && first.bits() == result.bits(),
            Splat | Iota | Extract(_) | Insert(_) | Reverse | Any => false,
        }
    }
}
