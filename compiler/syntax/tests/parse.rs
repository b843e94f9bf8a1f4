//! Source text in; a tree, preprocessed text or errors out.

use farro_source::{Diagnostic, SourceMap};
use farro_syntax::ast::*;
use farro_syntax::{MacroOption, Options, parse_file, parse_text, preprocess};
use std::path::Path;

fn parse(name: &str, text: impl AsRef<[u8]>) -> (File, Vec<Diagnostic>) {
    parse_text(Path::new(name), text.as_ref(), &Options::default(), &mut SourceMap::default())
}

fn unit(name: &str, text: impl AsRef<[u8]>) -> Unit {
    let (mut file, diagnostics) = parse(name, text);
    assert_eq!(diagnostics, []);
    file.units.remove(0)
}

/// `expr` with a bracket round every operation.
fn show(expr: &Expr) -> String {
    match &expr.kind {
        ExprKind::Name(name) => name.text.clone(),
        ExprKind::Integer { digits: text, .. } | ExprKind::Real { text, .. } => text.clone(),
        ExprKind::String { codes, .. } => {
            format!("<{}>", Vec::from_iter(codes.iter().map(|&code| code as u8)).escape_ascii())
        }
        ExprKind::Hollerith(bytes) => format!("h<{}>", bytes.escape_ascii()),
        ExprKind::Boz { radix, digits } => format!("{radix}#{digits}"),
        ExprKind::Unary(op, operand) => format!("({op:?} {})", show(operand)),
        ExprKind::Binary(op, left, right) => format!("({} {op:?} {})", show(left), show(right)),
        ExprKind::DefinedBinary(op, left, right) => format!("({} {} {})", show(left), op.text, show(right)),
        ExprKind::Array { items, .. } => format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(" ")),
        ExprKind::ImpliedDo(implied) => format!("{} for {}", show(&implied.items[0]), implied.control.variable.text),
        other => format!("{other:?}"),
    }
}

/// The assignments of the first unit.
fn assignments(name: &str, text: impl AsRef<[u8]>) -> Vec<String> {
    let shown = unit(name, text).body.into_iter().map(|stmt| match stmt.kind {
        StmtKind::Assign { target, value } => format!("{} = {}", show(&target), show(&value)),
        other => panic!("{other:?} is not an assignment"),
    });
    shown.collect()
}

fn errors(name: &str, text: &str) -> Vec<String> {
    let diagnostics = parse(name, text).1.into_iter();
    diagnostics
        .map(|error| format!("{}:{} {}", error.span.start.line, error.span.start.column, error.message))
        .collect()
}

#[test]
fn operators_group_as_the_standard_says() {
    for (source, tree) in [
        ("-a**b**c*d+e", "((Minus ((a Power (b Power c)) Multiply d)) Add e)"),
        ("a/-b*c", "((a Divide (Minus b)) Multiply c)"),
        ("a**-b*c", "((a Power (Minus b)) Multiply c)"),
        (".not.a<b.and.c.or.d", "(((Not (a Lt b)) And c) Or d)"),
        ("1.eq.2.e0.cross.1.d-3", "((1 Eq 2.e0) cross 1.e-3)"),
        ("(/a/b,(i,i=1,3)/)", "[(a Divide b) i for i]"),
        ("[integer::z'Ff','17'o]", "[16#ff 8#17]"),
    ] {
        assert_eq!(assignments("t.f90", format!("x = {source}\nend")), [format!("x = {tree}")]);
    }
}

#[test]
fn fixed_form_ignores_blanks_and_late_columns() {
    let source =
        format!("      DO 10 I = 1.5\n{:72}IGNORED\n\tJ = 1\n\t1 2 ! tab form\n      E N D\n", "      X Y = 3H A!");
    assert_eq!(assignments("t.f", source), ["do10i = 1.5", "xy = h< A!>", "j = 12"]);
    let padded = format!("s = <a{}b>", " ".repeat(60));
    assert_eq!(assignments("t.f", "      s = 'a\nC note\n     !b'\n      end"), [padded]);
}

#[test]
fn a_size_is_not_a_hollerith_count() {
    let unit = unit("t.f", "      REAL*8 H\n   10 FORMAT(1X2H'A, 'b''' 'c')\n      END");
    assert!(matches!(&unit.decls[0].kind, DeclKind::Variables { entities, .. } if entities[0].name.text == "h"));
    assert_eq!(unit.body[0].kind, StmtKind::Format(b"(1X2H'A,'b''' 'c')".to_vec()));
}

#[test]
fn free_form_continues_words_and_strings() {
    let source = "lo&\n  &ng = 'it''s &\n! note\n  &here' ; y = & ! why\n 2\n!$ z = 3\nend";
    assert_eq!(assignments("t.f90", source), ["long = <it\\'s here>", "y = 2"]);
}

#[test]
fn files_are_read_as_editors_save_them() {
    assert_eq!(assignments("t.f90", b"\xef\xbb\xbf! caf\xe9\r\ns = '\xe9'\r\nend\r\n"), ["s = <\\xe9>"]);
    assert_eq!(assignments("t.f90", b"! old Macintosh\rs = 'a'\rend\r"), ["s = <a>"]);
}

#[test]
fn loops_share_a_terminal_statement() {
    let body = unit("t.f", "      DO 1 I=1,2\n      DO 1 J=1,2\n    1 X=0\n      Y=0\n      END").body;
    let StmtKind::Do(outer) = &body[0].kind else { panic!("{body:?}") };
    let StmtKind::Do(inner) = &outer.body[0].kind else { panic!("{body:?}") };
    assert_eq!((body.len(), outer.body.len(), inner.body[0].label.map(|label| label.value)), (2, 1, Some(1)));
}

#[test]
fn only_its_place_makes_a_function_statement() {
    let unit = unit("t.f", "      REAL FUNCTION F(N)\n      REAL FUNCTION G(N)\n      END");
    assert!(matches!(unit.kind, UnitKind::Function(_)));
    assert!(
        matches!(&unit.decls[0].kind, DeclKind::Variables { entities, .. } if entities[0].name.text == "functiong")
    );
}

#[test]
fn directives_are_kept_aside() {
    let (file, _) = parse("t.f90", "!$OMP parallel do\n!hpf$ independent\n! other\nend");
    let found: Vec<_> = file.directives.iter().map(|line| (line.sentinel, line.text.trim())).collect();
    assert_eq!(found, [(Sentinel::OpenMp, "parallel do"), (Sentinel::Hpf, "independent")]);
}

#[test]
fn every_bad_statement_is_reported() {
    let source = "x = 1 +\ncall f(a b)\nintger i\ny = (1\nreal :: c[*]\ntype t(k)\nend";
    let expected = [
        "1:7 expected an expression, found the end of the statement",
        "2:10 expected `,` or `)`, found `b`",
        "3:1 this is not the start of any statement",
        "4:5 this `(` is never closed",
        "5:10 not supported yet: coarrays",
        "6:7 not supported yet: parameterized derived types",
    ];
    assert_eq!(errors("t.f90", source), expected);
    assert_eq!(parse("t.f90", source).1[2].help.as_deref(), Some("did you mean `INTEGER`?"));
}

#[test]
fn constructs_must_nest() {
    assert_eq!(errors("t.f90", "do\nif (a) then\nend do\nend"), ["3:1 expected `END IF` before this statement"]);
    assert_eq!(errors("t.f90", "a: do\nend do b\nend"), ["2:8 expected the name `a`"]);
    assert_eq!(errors("t.f90", "do 5 i=1,2\nend"), ["1:4 no statement labelled 5 ends this loop"]);
    assert_eq!(errors("t.f90", "x = 1\nreal y\nend"), ["2:1 a declaration cannot come after an executable statement"]);
}

#[test]
fn endless_nesting_is_an_error() {
    // An unoptimized build needs more than a test thread's stack to reach the limit.
    std::thread::Builder::new().stack_size(64 << 20).spawn(check_endless_nesting).unwrap().join().unwrap();
}

fn check_endless_nesting() {
    for piece in ["(", "-", "a**", "a**-", ".not.", ".not.a.eq.", "f("] {
        let source = format!("x = {}1\nend", piece.repeat(10_000));
        assert_eq!(errors("t.f90", &source), ["1:1 not supported yet: expressions nested over 250 deep"], "{piece}");
    }
    assert_eq!(errors("t.f90", &format!("x = {}1\nend", "-a*b**2+c".repeat(1000))), [""; 0]);
    assert_eq!(errors("t.F90", "#define f(x) f(x)\nf(1)"), ["2:1 macro `f` expands without end"]);
}

#[test]
fn macros_expand_in_the_traditional_way() {
    let source = "#define CAT(a,b) a/**/b\n#define STR(a) \"a\"\n#define TWICE(x) 2*x\n#define N 3\n\
        #if defined(N) && N > 2 || 1/0\nCAT(x,y) = TWICE(TWICE(\nN))\n#elif 1\nbad\n#else\nbad\n#endif\n\
        s = STR(hi) // 'N' /* note */\nl = \\\n__LINE__\nend";
    let expected = ["xy = ((2 Multiply 2) Multiply 3)", "s = (<hi> Concat <N>)", "l = 14"];
    assert_eq!(assignments("t.F90", source), expected);
    assert_eq!(errors("t.F90", "#define LONGER 1\nx = LONGER 2\nend")[0][..4], *"2:12");
}

#[test]
fn errors_name_the_included_file_even_after_preprocessing() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &[u8]| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let header = write("a.h", b"\nx = VALUE +\n");
    let include = write("b.inc", b"y = *\n");
    let main = write("main.F90", b"#include \"a.h\"\ninclude 'b.inc'\nend\n");
    let options = Options { macros: vec![MacroOption::Define("VALUE=4".into())], ..Options::default() };
    let (text, _) = preprocess(&main, &options, &mut SourceMap::default());
    assert!(text.windows(7).any(|part| part == b"x = 4 +"));
    for path in [main, write("expanded.f90", &text)] {
        let mut sources = SourceMap::default();
        let errors = parse_file(&path, &options, &mut sources).1;
        let places: Vec<_> =
            errors.iter().map(|error| (&sources.file(error.span.file).path, error.span.start.line)).collect();
        assert_eq!(places, [(&header, 2), (&include, 1)]);
    }
    let looping = write("loop.f90", b"include 'loop.f90'\ninclude 'loop.f90'\n");
    assert_eq!(parse_file(&looping, &options, &mut SourceMap::default()).1[0].message, "`loop.f90` includes itself");
}
