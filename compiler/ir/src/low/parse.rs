//! Reads the text form of low IR. The result still has to pass the verifier.

use super::{Access, Block, BlockId, Edge, Function, Inst, InstKind, Module, Spread, Terminator, Value};
use crate::lexicon::*;
use crate::{Scalar, Type};
use chumsky::prelude::*;
use farro_source::Span;

impl std::str::FromStr for Module {
    type Err = String;

    fn from_str(text: &str) -> Result<Module, String> {
        let module = global().repeated().collect().then(function().repeated().collect());
        parse_all(module.map(|(globals, functions)| Module { globals, functions }).boxed(), text)
    }
}

impl std::str::FromStr for Function {
    type Err = String;

    fn from_str(text: &str) -> Result<Function, String> {
        parse_all(function(), text)
    }
}

type Typed = (Value, Type);

fn value<'a>() -> Rule<'a, Value> {
    just('v').ignore_then(integer()).map(Value::from_u32).boxed()
}

fn values<'a>() -> Rule<'a, Vec<Value>> {
    list("(", value(), ")")
}

fn typed_value<'a>() -> Rule<'a, Typed> {
    value().then_ignore(sign(":")).then(word()).boxed()
}

fn block_id<'a>() -> Rule<'a, BlockId> {
    just("block").ignore_then(integer()).map(BlockId::from_u32).boxed()
}

fn access<'a>() -> Rule<'a, Access> {
    let indexed = keyword("indexed").ignore_then(integer()).map(|scale| Spread::Indexed { scale });
    let spread = keyword("strided").to(Spread::Strided).or(indexed).or(empty().to(Spread::Packed));
    group((object_id(), sign("+").ignore_then(integer()).or_not(), spread, flag("masked"), flag("safe")))
        .map(|(object, offset, spread, masked, safe)| Access {
            object,
            offset: offset.unwrap_or(0),
            spread,
            masked,
            safe,
        })
        .boxed()
}

/// An instruction, and the types of its results.
fn inst<'a>() -> Rule<'a, (Inst, Vec<Typed>)> {
    let results = typed_value().separated_by(sign(",")).at_least(1).collect::<Vec<_>>().then_ignore(sign("="));
    let call = group((keyword("call"), effect(), symbol().or_not()));
    let lanes = integer().separated_by(sign(",")).collect_exactly();
    let order = lanes.delimited_by(sign("["), sign("]"));
    let kind = choice((
        keyword("const").ignore_then(constant()).map(InstKind::Const).boxed(),
        keyword("base").ignore_then(object_id()).map(InstKind::Base).boxed(),
        keyword("address").ignore_then(symbol()).map(InstKind::Function).boxed(),
        keyword("load").ignore_then(access()).map(InstKind::Load).boxed(),
        keyword("store").ignore_then(access()).map(InstKind::Store).boxed(),
        call.map(|(_, effect, callee)| InstKind::Call { callee, effect }).boxed(),
        keyword("prefetch").to(InstKind::Prefetch).boxed(),
        keyword("shuffle").ignore_then(order).map(InstKind::Shuffle).boxed(),
        word().map(InstKind::Op).boxed(),
    ));
    group((results.or_not().map(Option::unwrap_or_default), kind, values().or_not()))
        .map(|(typed, kind, args)| {
            let results = typed.iter().map(|&(value, _)| value).collect();
            (Inst { kind, args: args.unwrap_or_default().into(), results, span: Span::default() }, typed)
        })
        .boxed()
}

fn terminator<'a>() -> Rule<'a, Terminator> {
    let edge = block_id().then(values().or_not()).map(|(to, args)| Edge { to, args: args.unwrap_or_default() }).boxed();
    let next = sign(",").ignore_then(edge.clone());
    let cases = sign(",").ignore_then(list("[", edge.clone(), "]"));
    choice((
        keyword("jump").ignore_then(edge).map(Terminator::Jump),
        group((keyword("branch"), value(), next.clone(), next.clone()))
            .map(|(_, condition, then, otherwise)| Terminator::Branch { condition, then, otherwise }),
        group((keyword("table"), value(), cases, next)).map(|(_, index, cases, default)| Terminator::Table {
            index,
            cases,
            default,
        }),
        keyword("return").ignore_then(values()).map(Terminator::Return),
        keyword("unreachable").to(Terminator::Unreachable),
    ))
    .boxed()
}

/// A block, and the types of the values that it defines.
fn block<'a>() -> Rule<'a, (BlockId, Block, Vec<Typed>)> {
    let params = list("(", typed_value(), ")").or_not().map(Option::unwrap_or_default);
    group((block_id(), params, flag("cold"), sign(":"), inst().repeated().collect::<Vec<_>>(), terminator()))
        .map(|(id, mut types, cold, _, insts, terminator)| {
            let params = types.iter().map(|&(value, _)| value).collect();
            let (insts, results): (Vec<Inst>, Vec<_>) = insts.into_iter().unzip();
            types.extend(results.into_iter().flatten());
            (id, Block { params, insts, terminator, cold }, types)
        })
        .boxed()
}

fn function<'a>() -> Rule<'a, Function> {
    let results = sign("->").ignore_then(word().separated_by(sign(",")).collect()).or_not();
    let narrower = keyword("else").ignore_then(symbol()).or_not();
    let head = group((keyword("function"), word(), symbol(), results, word().or_not(), narrower)).boxed();
    let body = object().repeated().collect::<Vec<_>>().then(block().repeated().at_least(1).collect::<Vec<_>>());
    head.then(body.delimited_by(sign("{"), sign("}")))
        .map(|((_, linkage, name, results, isa, narrower), (objects, blocks))| {
            let (results, isa) = (results.unwrap_or_default(), isa.unwrap_or_default());
            let mut function = Function { linkage, results, isa, narrower, ..Function::new(name) };
            objects.into_iter().for_each(|object| _ = function.objects.push(object));
            for (id, block, types) in blocks {
                for (value, ty) in types {
                    while !function.values.is_valid(value) {
                        function.values.push(Scalar::I64.into());
                    }
                    function.values[value] = ty;
                }
                while !function.blocks.is_valid(id) {
                    function.blocks.push(Block::default());
                }
                function.blocks[id] = block;
                function.layout.push(id);
            }
            function
        })
        .boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_survives_a_round_trip() {
        let text = "global export @g bytes 8 align 8

function internal @f -> f64 avx2 {
  object a#0 = param 0
  object t#1 = local 64
block0(v0: i64, v1: i32):
  v2: f64x4 = const 1.5f64
  v3: i64 = base t#1
  v4: boolx4 = lt(v2, v2)
  v5: i32x4 = iota()
  v6: f64x4 = load a#0 + -8 indexed 8 masked safe (v0, v5, v4)
  store t#1 strided (v3, v0, v6)
  v7: i64 = address @f
  v8: f64, v9: f64 = call anything (v0, v7)
  prefetch(v0)
  v10: bool = any(v4)
  branch v10, block3(v8), block1
block1:
  table v1, [block2, block3(v9)], block2
block2 cold:
  call exits @stop()
  unreachable
block3(v11: f64):
  return(v11)
}
";
        let module: Module = text.parse().unwrap();
        assert_eq!(crate::low::verify(&module.functions[0]), Ok(()));
        assert_eq!(module.to_string(), text);
    }
}
