//! Each pass, on a procedure that it must change and on a twin that it must refuse.

use super::*;
use crate::{Settings, Unit};
use farro_analysis::call_graph::Usage;
use farro_ir::high::{Module, verify};

/// What every case may use: an array, a scalar argument, a global, a local, a target, and heap memory.
const HEAD: &str = "proc export @f(a%0: i64, s%1: i64, n%2: i32, c%3: bool) {
    object a#0 = param 0
    object s#1 = param 1 readable 8
    object g#2 = static @g + 0 bytes 8
    object l#3 = local 16
    object t#4 = static @t + 0 bytes 8 target
    object p#5 = pointee
    object w#6 = owned #3 + 0
";

fn parse(text: &str) -> Proc {
    text.parse::<Module>().unwrap_or_else(|error| panic!("{error}\n{text}")).procs.remove(0)
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn body_text(proc: &Proc) -> String {
    verify(proc).unwrap();
    let text = proc.to_string();
    let lines: Vec<&str> = text.lines().skip(1 + proc.objects.len()).collect();
    words(&lines[..lines.len() - 1].join(" "))
}

fn apply(passes: &[&Pass<Proc>], body: &str) -> (bool, String) {
    let settings = Settings { verify: true, ..Settings::new(machine()) };
    let (mut proc, mut changed) = (parse(&format!("{HEAD}{body} }}")), false);
    for pass in passes {
        let mut facts = HighFacts::default();
        pass.needs.iter().for_each(|&analysis| proc.provide(analysis, &mut facts));
        changed |= (pass.run)(&mut proc, &facts, &mut Context::new(&settings));
    }
    (changed, body_text(&proc))
}

#[track_caller]
fn becomes(passes: &[&Pass<Proc>], body: &str, expected: &str) {
    assert_eq!(apply(passes, body), (true, words(expected)));
}

#[track_caller]
fn stays(pass: &Pass<Proc>, body: &str) {
    assert_eq!(apply(&[pass], body), (false, words(body)));
}

#[test]
fn a_backward_jump_becomes_a_repeat_unless_it_is_entered() {
    let cycle = "label 0 store g#2 = 1 label 1 store g#2 = 2 if (c%3) { goto 0 }";
    becomes(&[&REPEATS, &BRANCHES], cycle, "repeat { store g#2 = 1 store g#2 = 2 if (not(c%3)) { goto 3 } } label 3");
    stays(&REPEATS, &format!("goto 1 {cycle}"));
}

#[test]
fn forward_jumps_become_branches_unless_that_needs_copying() {
    becomes(
        &[&BRANCHES],
        "if (c%3) { goto 0 } store g#2 = 1 goto 1 label 0 store g#2 = 2 label 1",
        "if (not(c%3)) { store g#2 = 1 } else { store g#2 = 2 }",
    );
    stays(&BRANCHES, "label 2 if (c%3) { goto 0 } label 1 store g#2 = 1 label 0 if (c%3) { goto 1 } goto 2");
}

#[test]
fn a_repeat_is_counted_unless_its_step_may_be_skipped() {
    becomes(
        &[&COUNTED],
        "repeat { if (i%4 > n%2) { goto 0 } i%4: i32 = i%4 + 2i32 } label 0",
        "loop %5 < ((convert.i64(n%2) - convert.i64(i%4) + 2) / 2) { i%4: i32 = i%4 + 2i32 } goto 0 label 0",
    );
    stays(&COUNTED, "repeat { if (i%4 > n%2) { goto 0 } if (c%3) { goto 1 } i%4: i32 = i%4 + 2i32 label 1 } label 0");
}

#[test]
fn locals_become_variables_unless_indexed_punned_or_pointed_to() {
    becomes(
        &[&PROMOTE_LOCALS],
        "loop i%4 < (9) { store l#3.8 = l#3.8.f64 } call anything @h(mut &l#3) store g#2 = l#3[1 : 8].i64",
        "loop i%4 < (9) { l%5: f64 = l%5 } store l#3.8 = l%5 call anything @h(mut &l#3) l%5: f64 = l#3.8.f64
         store g#2 = bitcast.i64(l%5)",
    );
    stays(&PROMOTE_LOCALS, "store l#3 = 1 store g#2 = l#3[a%0 : 8].i64");
    stays(&PROMOTE_LOCALS, "store l#3 = 1 store g#2 = l#3.4.i32");
    stays(&PROMOTE_LOCALS, "store l#3 = 1 store g#2 = &l#3 store g#2 = l#3.i64");
}

#[test]
fn an_argument_is_written_back_only_if_it_changed() {
    becomes(
        &[&PROMOTE_SCALARS],
        "loop i%4 < (a%0) { if (c%3) { store s#1(s%1) = s#1(s%1).i64 + 1 } }",
        "s%5: i64 = s#1(s%1).i64 %6: i64 = s%5 loop i%4 < (a%0) { if (c%3) { s%5: i64 = s%5 + 1 } }
         if (s%5 != %6) { store s#1(s%1) = s%5 }",
    );
    stays(&PROMOTE_SCALARS, "loop i%4 < (9) { store g#2 = 1 call anything @h() }");
    stays(&PROMOTE_SCALARS, "loop i%4 < (9) { store t#4 = p#5(a%0).i64 }");
}

#[test]
fn an_element_is_promoted_only_if_the_loop_surely_and_solely_uses_it() {
    becomes(
        &[&PROMOTE_ELEMENTS],
        "loop i%4 < (s%1) { store a#0(a%0)[s%1 : 8] = a#0(a%0)[s%1 : 8].i64 + i%4 }",
        "if (s%1 > 0) { a%5: i64 = a#0(a%0)[s%1 : 8].i64 loop i%4 < (s%1) { a%5: i64 = a%5 + i%4 }
         store a#0(a%0)[s%1 : 8] = a%5 }",
    );
    stays(&PROMOTE_ELEMENTS, "loop i%4 < (9) { store a#0(a%0)[s%1 : 8] = a#0(a%0)[i%4 : 8].i64 }");
    stays(&PROMOTE_ELEMENTS, "loop i%4 < (9) { if (c%3) { store a#0(a%0)[s%1 : 8] = i%4 } }");
}

#[test]
fn subscripts_are_widened_and_other_arithmetic_is_not() {
    becomes(
        &[&PROPAGATE, &DEAD],
        "loop i%4 < (max(s%1, 0)) { j%5: i32 = narrow.i32(i%4 + 1) q%6: i64 = &a#0(a%0)[convert.i64(j%5 + n%2) - 1 : 8]
         store a#0(q%6) = convert.i64(n%2 + 1i32) }",
        "loop i%4 < (s%1) { store a#0(a%0)[convert.i64(n%2) + i%4 : 8] = convert.i64(n%2 + 1i32) }",
    );
}

#[test]
fn values_propagate_only_where_they_hold_on_every_path() {
    becomes(&[&PROPAGATE], "store g#2 = 1 store t#4 = g#2.i64", "store g#2 = 1 store t#4 = 1");
    stays(&PROPAGATE, "store t#4 = 1 store p#5(a%0) = 2 store g#2 = t#4.i64");
    stays(&PROPAGATE, "if (c%3) { goto 0 } x%4: i64 = 1 label 0 store g#2 = x%4");
    stays(&PROPAGATE, "x%4: i64 = 1 repeat { store g#2 = x%4 x%4: i64 = 2 }");
    stays(&PROPAGATE, "x%4: i64 = 1 label 0 store g#2 = x%4 x%4: i64 = 2 goto 0");
    stays(&PROPAGATE, "x%4: f64 = g#2.f64 y%5: f64 = x%4 * x%4 store g#2 = y%5 + x%4");
}

#[test]
fn a_copy_is_coalesced_unless_the_old_value_is_needed() {
    let update = |middle| format!("t%4: i64 = s%1 loop i%5 < (9) {{ t%4: i64 = t%4 + {middle} }} s%1: i64 = t%4");
    becomes(&[&COALESCE, &PROPAGATE], &update("i%5"), "loop i%5 < (9) { s%1: i64 = s%1 + i%5 }");
    stays(&COALESCE, &update("s%1"));
}

#[test]
fn only_unread_work_is_removed() {
    becomes(&[&DEAD], "loop i%4 < (9) { x%5: i64 = x%5 + 1 store l#3[i%4 : 1] = 0i8 }", "");
    stays(&DEAD, "label 0 store g#2 = x%4 x%4: i64 = 1 store l#3 = 1 call anything @h(&l#3) goto 0");
}

#[test]
fn an_induction_variable_gets_a_formula_unless_its_step_is_conditional() {
    becomes(
        &[&INDUCTION, &PROPAGATE, &DEAD],
        "loop i%4 < (s%1) { n%2: i32 = n%2 + 2i32 store a#0(a%0)[convert.i64(n%2) : 8] = 0 } store g#2 = n%2",
        "loop i%4 < (s%1) { store a#0(a%0)[convert.i64(n%2) + i%4 * 2 + 2 : 8] = 0 }
         n%2: i32 = n%2 + narrow.i32(max(s%1, 0)) * 2i32 store g#2 = n%2",
    );
    stays(&INDUCTION, "loop i%4 < (s%1) { if (c%3) { n%2: i32 = n%2 + 2i32 } }");
}

#[test]
fn loads_are_hoisted_only_where_they_cannot_trap_or_change() {
    becomes(
        &[&HOIST],
        "loop i%4 < (s%1) { store a#0(a%0)[i%4 : 8] = g#2.i64 + p#5(s%1).i64 }",
        "g%5: i64 = g#2.i64 if (s%1 > 0) { p%6: i64 = p#5(s%1).i64 }
         loop i%4 < (s%1) { store a#0(a%0)[i%4 : 8] = g%5 + p%6 }",
    );
    stays(&HOIST, "loop i%4 < (s%1) { if (c%3) { store g#2 = p#5(s%1).i64 } }");
    stays(&HOIST, "loop i%4 < (s%1) { store p#5(s%1)[i%4 : 8] = t#4.i64 }");
    becomes(
        &[&LOAD_ARGUMENTS],
        "if (c%3) { store g#2 = s#1(s%1).i64 }",
        "s%4: i64 = s#1(s%1).i64 if (c%3) { store g#2 = s%4 }",
    );
    stays(&LOAD_ARGUMENTS, "call anything @h(mut &s#1(s%1)) store g#2 = s#1(s%1).i64 + a#0(a%0).i64");
}

#[test]
fn only_tiny_loops_are_unrolled() {
    becomes(&[&UNROLL], "loop i%4 < (2) { store g#2 = i%4 }", "store g#2 = 0 store g#2 = 1");
    stays(&UNROLL, "loop i%4 < (8) { store g#2 = i%4 }");
}

#[test]
fn only_an_invariant_stride_is_versioned() {
    becomes(
        &[&UNIT_STRIDE],
        "loop i%4 < (9) { store a#0(a%0)[i%4 : s%1] = 0 }",
        "if (s%1 == 8) { loop i%5 < (9) { store a#0(a%0)[i%5 : 8] = 0 } }
         else { loop i%4 < (9) { store a#0(a%0)[i%4 : s%1] = 0 } }",
    );
    stays(&UNIT_STRIDE, "loop i%4 < (9) { s%1: i64 = g#2.i64 store a#0(a%0)[i%4 : s%1] = 0 }");
}

#[test]
fn a_test_is_known_until_its_operands_change() {
    let twice = |between| format!("if (s%1 == 0) {{ unreachable }} {between} if (s%1 != 0) {{ store g#2 = 1 }}");
    becomes(&[&PROPAGATE], &twice(""), "if (s%1 == 0) { unreachable } store g#2 = 1");
    stays(&PROPAGATE, &twice("s%1: i64 = g#2.i64"));
    stays(&PROPAGATE, "if (s%1 == 0) { goto 0 } label 0 if (s%1 != 0) { store g#2 = 1 }");
}

#[test]
fn a_loop_gets_a_quiet_version_unless_it_sets_the_flag() {
    let noisy = |work| format!("loop i%4 < (9) {{ store {work} = 1 if (g#2.i64 != 0) {{ call anything @h() }} }}");
    let expected = format!("if (g#2.i64 != 0) {{ {} }} else {{ loop i%5 < (9) {{ store t#4 = 1 }} }}", noisy("t#4"));
    becomes(&[&QUIET, &PROPAGATE], &noisy("t#4"), &expected);
    stays(&QUIET, &noisy("g#2"));
}

#[test]
fn heap_memory_becomes_local_unless_its_address_is_kept() {
    let life = |work| {
        format!(
            "loop i%4 < (9) {{ call writes @farro_allocate(s%1) -> (q%5: i64) if (q%5 == 0) {{ unreachable }}
             store {work} call writes @farro_free(mut &w#6(q%5)) }}"
        )
    };
    becomes(
        &[&WORK_SPACE, &PROPAGATE],
        &life("w#6(q%5) = 1"),
        "loop i%4 < (9) { reserve w#7, s%1 q%5: i64 = base(w#7) store w#7 = 1 release w#7 }",
    );
    stays(&WORK_SPACE, &life("l#3 = q%5"));
}

fn machine() -> &'static farro_targets::Machine {
    farro_targets::Machine::named("x86-64-v3").unwrap()
}

fn with_callee(body: &str) -> (Proc, Callees) {
    let callee = parse(
        "proc export @copy(x%0: i64, y%1: i64) {
            object x#0 = param 0
            object y#1 = param 1
            object g#2 = static @g + 0 bytes 8
            loop i%2 < (9) { store x#0(x%0)[i%2 : 1] = y#1(y%1)[i%2 : 1].i8 + g#2.i8 }
        }",
    );
    let callees = [(callee.name.clone(), Finished::new(callee, Usage::default(), |_| {}))].into_iter().collect();
    (parse(&format!("{HEAD}{body} }}")), callees)
}

#[test]
fn a_callee_is_inlined_unless_its_arguments_would_overlap() {
    let (mut proc, callees) = with_callee("call anything @copy(mut &l#3, mut &a#0(a%0))");
    assert!(inline_calls(&mut proc, Usage::default(), &callees));
    assert!(body_text(&proc).contains("store l#3(&l#3)[i%6 : 1] = a#0(&a#0(a%0))[i%6 : 1].i8 + g#2.i8"));

    let (mut proc, callees) = with_callee("call anything @copy(mut &l#3, mut &l#3.8)");
    assert!(!inline_calls(&mut proc, Usage::default(), &callees));
    apply_summaries(&mut proc, &callees, &machine().costs);
    let text = body_text(&proc);
    assert!(text.starts_with("call writes @copy(mut &l#3, &l#3.8) reaches(g#2) digest("), "{text}");
    assert!(text.ends_with("[arg 1 reads &l#3(&l#3.8) : 9, arg 0 fills &l#3(&l#3) : 9]"), "{text}");
}

#[test]
fn a_global_is_constant_only_if_nothing_can_write_it() {
    let folds = |linkage: &str, statement: &str| {
        let text = format!("global {linkage} @g bytes 8 align 8 \"07\" {HEAD} {statement} store t#4 = g#2.i64 }}");
        let mut module: Module = text.parse().unwrap();
        ConstantData::proven(&module.globals, &module.procs).fold_loads(&mut module.procs[0])
            && body_text(&module.procs[0]).ends_with("store t#4 = 7")
    };
    assert!(folds("internal", "call anything @h(&g#2)"));
    assert!(!folds("internal", "call anything @h(mut &g#2)") && !folds("export", ""));
}
