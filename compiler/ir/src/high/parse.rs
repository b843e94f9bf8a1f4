//! Reads the text form of high IR.

use super::print::INFIX;
use super::*;
use crate::Op;
use crate::lexicon::*;
use chumsky::pratt::{infix, left};
use chumsky::prelude::*;
use farro_source::Position;
use rustc_hash::FxHashMap;

impl std::str::FromStr for Module {
    type Err = String;

    fn from_str(text: &str) -> Result<Module, String> {
        let module = global().repeated().collect().then(proc().repeated().collect());
        parse_all(module.map(|(globals, procs)| Module { globals, procs }).boxed(), text)
    }
}

/// Gives each use of a variable the type of its declaration, and each operation the type of its operands.
fn resolve(proc: &mut Proc, unassigned: &[Var]) {
    let mut types: FxHashMap<u32, Scalar> =
        proc.params.iter().chain(unassigned).map(|var| (var.index, var.ty)).collect();
    walk(&proc.body, &mut |stmt| {
        types.extend(stmt.assigned().iter().map(|var| (var.index, var.ty)));
        if let StmtKind::Label(label) = stmt.kind {
            proc.label_count = proc.label_count.max(label.0 + 1);
        }
    });
    walk_mut(&mut proc.body, &mut |stmt| {
        stmt.rename_vars(&mut |var| Var { ty: types.get(&var.index).copied().unwrap_or(var.ty), ..var });
        for expr in stmt.exprs_mut() {
            expr.walk_mut(&mut |expr| match expr {
                Expr::Op(Op::Convert | Op::Narrow | Op::ZeroExtend | Op::Bitcast | Op::Cmp(_), ..) => {}
                Expr::Op(_, ty, args) => *ty = args.last().map_or(*ty, Expr::ty),
                _ => {}
            });
        }
    });
}

fn var<'a>() -> Rule<'a, Var> {
    numbered('%').map(|(_, index)| Var { index, ty: Scalar::I64 }).boxed()
}

fn typed_var<'a>() -> Rule<'a, Var> {
    var().then_ignore(sign(":")).then(word()).map(|(var, ty)| Var { ty, ..var }).boxed()
}

fn bracketed<'a, T: 'a>(inner: Rule<'a, T>) -> Rule<'a, T> {
    inner.delimited_by(sign("("), sign(")")).boxed()
}

fn place<'a>(expr: Rule<'a, Expr>) -> Rule<'a, Ref> {
    let dim = expr.clone().then_ignore(sign(":")).then(expr.clone()).map(|(index, stride)| Dim { index, stride });
    let axes = just('^').ignore_then(integer());
    let offset = just('.').ignore_then(integer());
    group((object_id(), bracketed(expr).or_not(), list("[", dim.boxed(), "]").or_not(), axes.or_not(), offset.or_not()))
        .map(|(object, base, dims, axes, offset)| Ref {
            axes: axes.unwrap_or(0) as u32,
            dims: dims.unwrap_or_default(),
            offset: offset.unwrap_or(0),
            ..Ref::new(object, base.unwrap_or(Expr::Base(object)))
        })
        .boxed()
}

fn expr<'a>() -> Rule<'a, Expr> {
    recursive(|expr| {
        let expr = expr.boxed();
        let suffix = || just('.').ignore_then(word::<Scalar>());
        let atom = choice((
            var().map(Expr::Var).boxed(),
            place(expr.clone()).then(suffix()).map(|(place, ty)| place.load(ty)).boxed(),
            sign("&").ignore_then(place(expr.clone())).map(Ref::address).boxed(),
            keyword("base").ignore_then(bracketed(object_id())).map(Expr::Base).boxed(),
            symbol().map(Expr::Function).boxed(),
            group((word(), suffix().or_not(), list("(", expr.clone(), ")")))
                .map(|(op, ty, args)| Expr::Op(op, ty.unwrap_or(Scalar::Bool), args))
                .boxed(),
            constant().map(Expr::Const).boxed(),
            bracketed(expr),
        ));
        let operators = INFIX.map(|(op, text, power)| {
            infix(left(power), sign(text), move |left, _, right, _| Expr::Op(op, Scalar::Bool, vec![left, right]))
        });
        atom.pratt(Vec::from(operators))
    })
    .boxed()
}

fn digest<'a>() -> Rule<'a, Box<Digest>> {
    let way = keyword("arg").ignore_then(integer()).map(Way::Arg);
    let way = way.or(keyword("reach").ignore_then(integer()).map(Way::Reach));
    let section = group((way, word(), expr(), sign(":"), expr()));
    let section = section.map(|(way, touch, start, _, bytes)| Section { way, touch, start, bytes });
    group((keyword("digest"), flag("serial"), bracketed(expr()), list("[", section.boxed(), "]")))
        .map(|(_, is_serial, work, sections)| Box::new(Digest { work, is_serial, sections }))
        .boxed()
}

fn call<'a>() -> Rule<'a, Call> {
    let callee = symbol().map(Callee::Direct).or(bracketed(expr()).map(Callee::Indirect));
    let arg = flag("mut").then(expr()).map(|(writable, value)| Arg { value, writable });
    let reach = group((flag("mut"), flag("deep"), object_id()));
    let reach = reach.map(|(writable, deep, object)| Reach { object, writable, deep });
    let reaches = keyword("reaches").ignore_then(list("(", reach.boxed(), ")")).or_not();
    let results = sign("->").ignore_then(list("(", typed_var(), ")")).or_not();
    group((keyword("call"), effect(), callee, list("(", arg.boxed(), ")"), reaches, digest().or_not(), results))
        .map(|(_, effect, callee, args, reaches, digest, results)| Call {
            digest,
            reaches: reaches.unwrap_or_default(),
            ..Call::new(callee, args, results.unwrap_or_default(), effect)
        })
        .boxed()
}

fn assertion<'a>() -> Rule<'a, Assertion> {
    let place = none_of('"').repeated().collect().delimited_by(just('"'), sign("\""));
    choice((
        keyword("independent").to(Assertion::Independent),
        keyword("forward").to(Assertion::Forward),
        keyword("private").ignore_then(object_id()).map(Assertion::Private),
        group((keyword("apart"), object_id(), object_id())).map(|(_, a, b)| Assertion::Apart(a, b)),
        group((keyword("range"), object_id(), integer(), sign(".."), integer()))
            .map(|(_, object, least, _, most)| Assertion::Range { object, least, most }),
        keyword("pure").ignore_then(symbol()).map(Assertion::Pure),
        keyword("checked").ignore_then(place).map(Assertion::Checked),
    ))
    .boxed()
}

fn lanes<'a>() -> Rule<'a, Box<Lanes>> {
    let reduction = group((keyword("reduce"), word(), var())).map(|(_, op, var)| Reduction { var, op });
    let order = keyword("by").ignore_then(word()).or_not();
    let pick = group((keyword("pick"), order, var(), var().repeated().collect()));
    let pick = pick.map(|(_, order, stamp, vars)| Pick { stamp, vars, order });
    let size = keyword("group").ignore_then(integer()).or_not();
    group((keyword("lanes"), size, reduction.repeated().collect(), pick.repeated().collect()))
        .map(|(_, group, reductions, picks)| Box::new(Lanes { group, partials: Partials { reductions, picks } }))
        .boxed()
}

/// A loop, which alone among statements keeps its line.
fn cycle<'a>(block: Rule<'a, Block>) -> Rule<'a, Stmt> {
    let line = keyword("line").ignore_then(integer()).or_not().map(|line| {
        let start = Position { line: line.unwrap_or(0), column: 0 };
        Span { start, end: start, ..Span::default() }
    });
    let kinds = [
        ("array", LoopKind::Array),
        ("generated", LoopKind::Generated),
        ("independent", LoopKind::Independent),
        ("jammed", LoopKind::Jammed),
    ];
    let kind = choice(kinds.map(|(word, kind)| keyword(word).to(kind))).or_not();
    let head = group((keyword("loop"), kind, var(), sign("<"), bracketed(expr())));
    let counted = group((head, line.clone(), assertion().repeated().collect(), lanes().or_not(), block.clone()));
    let counted = counted.map(|((_, kind, index, _, count), span, assertions, lanes, body)| {
        StmtKind::Loop(Loop { index, count, body, kind: kind.unwrap_or(LoopKind::Counted), lanes, assertions }).at(span)
    });
    counted.or(group((keyword("repeat"), line, block)).map(|(_, span, body)| StmtKind::Repeat(body).at(span))).boxed()
}

fn statements<'a>() -> Rule<'a, Block> {
    recursive(|statements| {
        let block: Rule<Block> = statements.delimited_by(sign("{"), sign("}")).boxed();
        let target = |word| keyword(word).ignore_then(place(expr())).then_ignore(sign("="));
        let size = || sign(",").ignore_then(expr());
        let otherwise = keyword("else").ignore_then(block.clone()).or_not().map(Option::unwrap_or_default).boxed();
        let ranges = integer().then_ignore(sign("..")).then(integer()).separated_by(sign(",")).collect();
        let case = group((keyword("case"), ranges, block.clone())).map(|(_, ranges, body)| Case { ranges, body });
        let plain = choice((
            group((typed_var(), sign("="), expr())).map(|(var, _, value)| StmtKind::Assign(var, value)).boxed(),
            target("store").then(expr()).map(|(place, value)| StmtKind::Store(place, value)).boxed(),
            group((target("copy"), place(expr()), size()))
                .map(|(to, from, bytes)| StmtKind::Copy { to, from, bytes })
                .boxed(),
            group((target("fill"), expr(), size())).map(|(to, byte, bytes)| StmtKind::Fill { to, byte, bytes }).boxed(),
            call().map(StmtKind::Call).boxed(),
            group((keyword("reserve"), object_id(), size()))
                .map(|(_, object, bytes)| StmtKind::Reserve { object, bytes })
                .boxed(),
            keyword("release").ignore_then(object_id()).map(StmtKind::Release).boxed(),
            group((keyword("if"), bracketed(expr()), block.clone(), otherwise.clone()))
                .map(|(_, condition, then, otherwise)| StmtKind::If { condition, then, otherwise })
                .boxed(),
            group((keyword("switch"), bracketed(expr()), case.repeated().collect(), otherwise))
                .map(|(_, value, cases, default)| StmtKind::Switch { value, cases, default })
                .boxed(),
            keyword("label").ignore_then(integer()).map(|label| StmtKind::Label(Label(label))).boxed(),
            keyword("goto").ignore_then(integer()).map(|label| StmtKind::Goto(Label(label))).boxed(),
            keyword("return").ignore_then(list("(", expr(), ")")).map(StmtKind::Return).boxed(),
            keyword("unreachable").to(StmtKind::Unreachable).boxed(),
        ));
        plain.map(|kind| kind.at(Span::default())).or(cycle(block)).repeated().collect()
    })
    .boxed()
}

fn proc<'a>() -> Rule<'a, Proc> {
    let results = sign("->").ignore_then(word().separated_by(sign(",")).collect()).or_not();
    let narrower = keyword("else").ignore_then(symbol()).or_not();
    let head =
        group((keyword("proc"), word(), symbol(), list("(", typed_var(), ")"), results, word().or_not(), narrower));
    let objects = object().repeated().collect::<Vec<_>>();
    let unassigned = keyword("var").ignore_then(typed_var()).repeated().collect::<Vec<_>>();
    (head.then(group((objects, unassigned, statements())).delimited_by(sign("{"), sign("}"))))
        .map_with(|((_, linkage, name, params, results, isa, narrower), (objects, unassigned, body)), extra| {
            let (results, isa) = (results.unwrap_or_default(), isa.unwrap_or_default());
            let var_names = var_names(extra.slice());
            let mut proc =
                Proc { params, results, isa, narrower, var_names, body, ..Proc::new(name, linkage, Span::default()) };
            objects.into_iter().for_each(|object| _ = proc.objects.push(object));
            resolve(&mut proc, &unassigned);
            proc
        })
        .boxed()
}

/// The name of each variable that `text` mentions, by number.
fn var_names(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"_%".contains(c)) {
        if let Some((name, Ok(index))) = word.split_once('%').map(|(name, index)| (name, index.parse::<usize>())) {
            names.resize(names.len().max(index + 1), String::new());
            names[index] = name.into();
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERYTHING: &str = r#"global internal @table bytes 16 align 8 read_only "01ff" address 8 = @f + 4

proc export @f(a%0: i64, n%1: i32) -> f64 avx2 {
  object a#0 = param 0 target readable 8
  object t#1 = static @table + 0 bytes 16 read_only
  object #2 = local 64 lends #0 + 8
  object #3 = owned #0 + 0
  var s%4: f32
  reserve #2, 64
  loop array i%2 < (convert.i64(n%1 - (n%1 - -1i32))) line 7 forward apart a#0 t#1 range t#1 -1..4 lanes group 8 reduce add x%3 pick by gt i%2 s%4 {
    x%3: f64 = (x%3 + a#0(a%0)[i%2 : 8, 2 : 80].8.f64) * exp(1e-7f64)
    if (s%4 <= 0x7f800000_f32) {
      goto 0
    } else {
      store #3(&a#0(a%0)[1 : 8])[i%2 : 4] = select(true, s%4, 1.5f32)
    }
  }
  label 0
  repeat {
    switch (n%1) case 1..2, -5..-4 {
      copy #2.8 = t#1, 4
      fill #2 = 32i8, 4
    } else {
      call writes @g(mut base(#2), @f) reaches(mut deep t#1) digest serial(90)[arg 0 fills &#2 : 8] -> (n%1: i32)
      call anything (a%0)()
      unreachable
    }
    release #2
    return(x%3)
  }
}
"#;

    #[test]
    fn text_survives_a_round_trip() {
        let module: Module = EVERYTHING.parse().unwrap();
        assert_eq!(verify(&module.procs[0]), Ok(()));
        assert_eq!(module.to_string(), EVERYTHING);
    }

    #[test]
    fn a_duplicate_has_its_own_labels_and_indices() {
        let mut proc = EVERYTHING.parse::<Module>().unwrap().procs.remove(0);
        let body = proc.body.clone();
        let copy = proc.duplicate(&body);
        proc.body.extend(copy);
        assert_eq!(verify(&proc), Ok(()));
        proc.body.extend(body);
        assert!(verify(&proc).unwrap_err().contains("defined twice"));
    }

    #[test]
    fn the_verifier_names_the_broken_rule() {
        for (body, complaint) in [
            ("x%0: f32 = 1", "not f32"),
            ("x%0: i64 = 1 + 1i32", "`add` cannot make"),
            ("loop i%0 < (3) { } x%1: i64 = i%0", "outside its loop"),
            ("loop i%0 < (3) { i%0: i64 = 0 }", "index is assigned"),
            ("goto 1", "no label"),
            ("store #0 = 1", "not declared"),
            ("switch (1) case 1..3 { } case 3..4 { }", "overlap"),
            ("return(1)", "wrong results"),
        ] {
            let module: Module = format!("proc export @f() {{ {body} }}").parse().unwrap();
            let found = verify(&module.procs[0]).unwrap_err();
            assert!(found.contains(complaint), "{body}: {found}");
        }
    }
}
