//! Action statements (R515), other than input/output, IF, WHERE and FORALL.

use super::expression::Expressions;
use super::table::Table;
use super::token::*;
use crate::ast::*;
use chumsky::prelude::*;

pub fn assignment<'a>(e: &Expressions<'a>) -> Rule<'a, StmtKind> {
    let points = quiet("=>").to(true).or(lit("=").to(false));
    group((e.designator.clone(), points, e.expr.clone()))
        .map(|(left, points, right)| match points {
            true => StmtKind::PointerAssign { pointer: left, target: right },
            false => StmtKind::Assign { target: left, value: right },
        })
        .boxed()
}

pub fn add_rules<'a>(table: &mut Table<'a, StmtKind>, e: &Expressions<'a>) {
    let optional_expr = e.expr.clone().or_not().boxed();
    table.add("call", e.designator.clone().map(call));
    table.add("continue", empty().to(StmtKind::Continue));
    table.add("cycle", name().or_not().map(StmtKind::Cycle));
    table.add("exit", name().or_not().map(StmtKind::Exit));
    table.add("return", optional_expr.clone().map(StmtKind::Return));
    table.add("pause", optional_expr.clone().map(StmtKind::Pause));
    for (keyword, error) in [("stop", false), ("error stop", true)] {
        let operands = optional_expr.clone().then(optional_after(",", after("quiet=", e.expr.clone())));
        table.add(keyword, operands.map(move |(code, quiet)| StmtKind::Stop { error, code, quiet }));
    }
    add_branches(table, e);

    let objects = list(ahead(|text| !super::lookahead::is_keyword_argument(text)).ignore_then(e.designator.clone()));
    let options = after(",", name().then(after("=", e.expr.clone()))).repeated().collect::<Vec<_>>().boxed();
    let allocation = parenthesized(group((e.type_prefix.clone(), objects.clone(), options.clone())));
    table.add(
        "allocate",
        allocation.map(|(type_spec, objects, options)| StmtKind::Allocate { type_spec, objects, options }),
    );
    let deallocation = parenthesized(objects.clone().then(options));
    table.add("deallocate", deallocation.map(|(objects, options)| StmtKind::Deallocate { objects, options }));
    table.add("nullify", parenthesized(objects).map(StmtKind::Nullify));

    let image_control = ["sync all", "sync images", "sync memory", "sync team", "critical", "end critical", "lock"];
    table.refuse(&image_control, "coarrays");
    table.refuse(
        &["unlock", "event post", "event wait", "form team", "change team", "end team", "fail image"],
        "coarrays",
    );
}

fn add_branches<'a>(table: &mut Table<'a, StmtKind>, e: &Expressions<'a>) {
    let targets = parenthesized(list(label()));
    let computed = targets.clone().then(maybe(",").ignore_then(e.expr.clone()));
    let assigned = name().then(maybe(",").ignore_then(targets).or_not());
    table.add("go to", label().map(StmtKind::Goto));
    table.add("go to", computed.map(|(targets, selector)| StmtKind::ComputedGoto { targets, selector }));
    table.add(
        "go to",
        assigned.map(|(variable, targets)| StmtKind::AssignedGoto { variable, targets: targets.unwrap_or_default() }),
    );
    table.add(
        "assign",
        label().then(after("to", name())).map(|(label, variable)| StmtKind::AssignLabel { label, variable }),
    );
    let branches = group((parenthesized(e.expr.clone()), label(), after(",", label()), after(",", label())));
    table.add(
        "if",
        branches.map(|(value, negative, zero, positive)| StmtKind::ArithmeticIf { value, negative, zero, positive }),
    );
}

pub fn call(designator: Expr) -> StmtKind {
    match designator.kind {
        ExprKind::Apply(procedure, arguments) => StmtKind::Call { procedure: *procedure, arguments },
        _ => StmtKind::Call { procedure: designator, arguments: Vec::new() },
    }
}
