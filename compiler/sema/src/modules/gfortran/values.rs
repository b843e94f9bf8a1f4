//! The constants in a gfortran module file, and the expressions that declare bounds and lengths.
//!
//! An expression is a list of its form, its type, its rank, and then what the form needs.

use super::text::Node;
use super::{DAMAGED, Read, Reader};
use crate::fold::real::Real;
use crate::typed::*;
use farro_source::Span;
use rustc_apfloat::{Float, ieee::Quad};

const INTRICATE: &str = "one of its bounds or lengths is too intricate an expression";

/// The text has hexadecimal digits, `@`, and a power of 16.
fn real(node: &Node, kind: Kind) -> Read<u128> {
    let magnitude = match node.text().trim_start_matches('-').split_once('@').ok_or(DAMAGED)? {
        (_, special) if special.starts_with("NaN") => return Ok(Real(Quad::NAN).to_bits(kind)),

        (_, special) if special.starts_with("Inf") => Quad::INFINITY,
        (digits, power) => {
            let power = i64::from(power.parse::<i32>().map_err(|_| DAMAGED)?);
            format!("0x{digits}p{}", 4 * power).parse().map_err(|_| DAMAGED)?
        }
    };
    Ok(Real(if node.text().split('@').next().is_some_and(|digits| digits.contains('-')) {
        -magnitude
    } else {
        magnitude
    })
    .to_bits(kind))
}

impl Reader<'_, '_> {
    /// The value of an object that is declared by `decl`.
    pub(super) fn constant(&mut self, node: &Node, decl: &Declaration) -> Read<Constant> {
        if node.items().is_empty() || node.word(0)? == "NULL" {
            return Ok(Constant::Null);
        } else if decl.is_indirect() {
            return Err("it has an initial target");
        } else if decl.rank() == 0 {
            return self.element(node, decl);
        }
        let size = decl.constant_extents().ok_or(DAMAGED)?.iter().product::<i64>() as usize;
        let elements = match node.word(0)? {
            "ARRAY" => node.at(3)?.items().iter().map(|item| self.element(item.at(0)?, decl)).collect::<Read<_>>()?,
            _ => vec![self.element(node, decl)?; size],
        };
        if elements.len() == size { Ok(Constant::Array(elements.into())) } else { Err(INTRICATE) }
    }

    fn element(&mut self, node: &Node, decl: &Declaration) -> Read<Constant> {
        Ok(match (node.word(0)?, decl.ty) {
            ("CONSTANT", Type::Integer(_)) => Constant::Integer(node.at(3)?.number()?),
            ("CONSTANT", Type::Logical(_)) => Constant::Logical(node.word(3)? != "0"),
            ("CONSTANT", Type::Real(kind)) => Constant::Real(real(node.at(3)?, kind)?),
            ("CONSTANT", Type::Complex(kind)) => Constant::Complex(real(node.at(3)?, kind)?, real(node.at(4)?, kind)?),
            ("CONSTANT", Type::Character(kind)) => {
                let mut codes = node.at(4)?.characters()?;
                codes.resize(decl.constant_length().ok_or(DAMAGED)? as usize, b' '.into());
                Constant::Character(
                    codes.iter().flat_map(|it| it.to_le_bytes().into_iter().take(kind.into())).collect(),
                )
            }
            ("STRUCTURE", Type::Derived(ty)) => {
                let (components, values) = (self.checker.program[ty].components.clone(), node.at(3)?);
                let part = |(position, component): (usize, &Component)| {
                    self.constant(values.at(position)?.at(0)?, &component.decl)
                };
                Constant::Structure(components.iter().enumerate().map(part).collect::<Read<_>>()?)
            }
            _ => return Err("its value is in a form that farro does not read"),
        })
    }

    /// A bound or a length.
    pub(super) fn integer(&mut self, node: &Node) -> Read<Expr> {
        let (ty @ Type::Integer(kind), span) = (self.data_type(node.at(1)?)?, Span::default()) else {
            return Err(INTRICATE);
        };
        let operation = match (node.word(0)?, node.word(3)?) {
            ("CONSTANT", _) => return Ok(Expr::integer(node.at(3)?.number()?, kind, span)),
            ("VARIABLE", _) => return self.whole_variable(node),
            ("FUNCTION", _) => return self.function(node, ty),
            ("OP", "PARENTHESES") => return self.integer(node.at(4)?),
            ("OP", "UMINUS") => ExprKind::Unary(UnaryOp::Negate, self.integer(node.at(4)?)?.into()),
            ("OP", name) => {
                let op = match name {
                    "PLUS" => BinaryOp::Add,
                    "MINUS" => BinaryOp::Subtract,
                    "TIMES" => BinaryOp::Multiply,
                    "DIVIDE" => BinaryOp::Divide,
                    _ => return Err(INTRICATE),
                };
                ExprKind::Binary(op, self.integer_as(node.at(4)?, ty)?.into(), self.integer_as(node.at(5)?, ty)?.into())
            }
            _ => return Err(INTRICATE),
        };
        Ok(self.checker.build(operation, ty, span))
    }

    fn integer_as(&mut self, node: &Node, ty: Type) -> Read<Expr> {
        self.integer(node).map(|value| self.checker.cast(value, ty))
    }

    fn whole_variable(&mut self, node: &Node) -> Read<Expr> {
        let is_whole = |part: &Node| part.at(1).is_ok_and(|subscripts| subscripts.has("FULL"));
        if node.word(0)? != "VARIABLE" || !node.at(4)?.items().iter().all(is_whole) {
            return Err(INTRICATE);
        }
        let id = self.variable_id(node.at(3)?.number()?)?;
        Ok(self.checker.program.variable_expr(id, Span::default()))
    }

    fn function(&mut self, node: &Node, ty: Type) -> Read<Expr> {
        let function = self.record(node.at(3)?.number()?)?;
        let given = node.at(4)?.items().iter().filter_map(|argument| argument.items().get(1));
        let given = Vec::from_iter(given.filter(|argument| !argument.items().is_empty()));
        let (intrinsic, arguments) = match (function.name, &given[..]) {
            (name, [value]) if name.starts_with("__convert") => return self.integer_as(value, ty),
            _ if !function.has("INTRINSIC") && !function.has("INTRINSIC-PROC") => return Err(INTRICATE),
            ("len", [text]) => (Intrinsic::Len, vec![Some(self.whole_variable(text)?)]),
            ("len_trim", [text]) => (Intrinsic::LenTrim, vec![Some(self.whole_variable(text)?)]),
            ("size", [array, ..]) => {
                let dim = Some(node.at(4)?.at(1)?.at(1)?).filter(|dim| !dim.items().is_empty());
                (Intrinsic::Size, vec![Some(self.whole_variable(array)?), dim.map(|it| self.integer(it)).transpose()?])
            }
            (name @ ("max" | "min"), [_, _, ..]) => {
                let values = given.iter().map(|value| self.integer_as(value, ty).map(Some)).collect::<Read<_>>()?;
                (if name == "max" { Intrinsic::Max } else { Intrinsic::Min }, values)
            }
            _ => return Err(INTRICATE),
        };
        Ok(self.checker.build(ExprKind::Intrinsic(intrinsic, arguments), ty, Span::default()))
    }
}
