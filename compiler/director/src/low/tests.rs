//! Runs the files in `tests/low`. Each holds procedures in high IR, which is the shorter to write.
//!
//! `; passes: a b` names the passes to run after flattening. In a procedure, `; has: load=1` counts the lines of the
//! result that hold a word, and `; loops have: load=0` counts only in loops. Behaviour must stay the same, under these
//! passes and under all of them.

use super::*;
use farro_analysis::natural_loops::Loops;
use farro_ir::high;
use farro_ir::low::Cfg;

const OPTIONS: fn() -> Options =
    || Options { threads: false, verify: true, ..Options::new(farro_targets::Machine::for_level(3)) };

fn pass_named(name: &str) -> &'static Pass<Function> {
    let tables = [TIDY, LOCALS, UNROLL, LOOPS, EXPAND, BUNDLES, SCHEDULE].into_iter().chain(BRANCHES);
    tables.flatten().find(|pass| pass.name == name).unwrap_or_else(|| panic!("no pass is named {name}"))
}

fn directives<'a>(text: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.trim().strip_prefix(label)).flat_map(str::split_whitespace)
}

fn check_counts(function: &Function, source: &str) {
    let mut looping = function.clone();
    let loops = Loops::new(function, &Cfg::new(function));
    looping.layout.retain(|&block| loops.innermost(block).is_some());
    for (label, text) in [("; has:", function.to_string()), ("; loops have:", looping.to_string())] {
        for (word, count) in directives(source, label).map(|directive| directive.split_once('=').unwrap()) {
            let found = text.lines().filter(|line| line.split([' ', '(', ':']).any(|part| part == word)).count();
            assert_eq!(found.to_string(), count, "{label} {word} in\n{function}");
        }
    }
}

fn check_behaviour(before: &Function, after: &Function, inputs: &[[i64; 3]]) {
    for numbers in inputs {
        assert_eq!(interpreter::run(before, numbers), interpreter::run(after, numbers), "on {numbers:?} in\n{after}");
    }
}

fn flattened(source: &str) -> Function {
    let mut module: high::Module = source.parse().unwrap_or_else(|error| panic!("{error} in\n{source}"));
    farro_passes::flatten(module.procs.remove(0))
}

#[test]
fn passes_do_what_their_files_say() {
    let inputs = [[0, 0, 0], [1, 2, 3], [7, 1, 1], [5, 5, 2], [-3, 4, 0], [12, -2, 9], [2, 0, -1]];
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/low")).unwrap() {
        let text = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        let passes: Vec<_> = directives(&text, "; passes:").map(pass_named).collect();
        for source in text.split("\nproc ").skip(1).map(|rest| format!("proc {rest}")) {
            let before = flattened(&source);
            let (mut after, mut optimized) = (before.clone(), before.clone());
            run_table(&[&[&clean::PASS], TIDY, &passes].concat(), &mut after, &mut Context::new(&OPTIONS()));
            optimize(&mut optimized, &OPTIONS());
            check_counts(&after, &source);
            check_behaviour(&before, &after, &inputs);
            check_behaviour(&before, &optimized, &inputs);
        }
    }
}

#[test]
fn division_by_a_constant_is_exact() {
    for (ty, most) in [("i8", i8::MAX.into()), ("i32", i32::MAX.into()), ("i64", i64::MAX)] {
        let divisors = [2, 3, 4, 5, 6, 7, 10, 64, 127, 641, 1_000_000_007, 2_147_483_647, most / 2 + 2, most - 1, most];
        for divisor in divisors.into_iter().filter(|&it| it <= most).flat_map(|it| [it, -it]) {
            let near = [0, divisor, most / divisor * divisor, most].into_iter().flat_map(|it| [it, -it]);
            let inputs: Vec<_> = near.flat_map(|it| [-1, 0, 1].map(|step| [it.wrapping_add(step); 3])).collect();
            for x in ["%0".to_owned(), format!("and(%0, {most}{ty})"), format!("shr_arithmetic(%0, 3{ty})")] {
                let body = format!("return({x} / {divisor}{ty}, rem({x}, {divisor}{ty}))");
                let before = flattened(&format!("proc export @f(%0: {ty}) -> {ty}, {ty} {{ {body} }}"));
                let mut after = before.clone();
                optimize(&mut after, &OPTIONS());
                check_counts(&after, "; has: div=0 rem=0");
                check_behaviour(&before, &after, &inputs);
            }
        }
    }
}
