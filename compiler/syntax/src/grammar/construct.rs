//! The statements that open, divide and close constructs (clause 11), and the one-line IF, WHERE and FORALL.

use super::expression::{Expressions, loop_control, name_expr};
use super::statement::{Closer, Form, Opener};
use super::table::Table;
use super::token::*;
use super::{entity, types};
use crate::ast::*;
use chumsky::prelude::*;
use strum::IntoEnumIterator;

const REDUCTIONS: [&str; 9] = [".and.", ".or.", ".eqv.", ".neqv.", "max", "min", "iand", "ior", "ieor"];

fn open(opener: Opener) -> Form {
    Form::Open(Box::new(opener))
}

pub fn add_rules<'a>(table: &mut Table<'a, Form>, e: &Expressions<'a>, action: Rule<'a, StmtKind>) {
    let condition = parenthesized(e.expr.clone());
    let header = concurrent_header(e);
    let one = |kind: Rule<'a, StmtKind>| {
        kind.map_with(|kind, matched| vec![Stmt { label: None, name: None, kind, span: span(matched) }]).boxed()
    };
    let assignment = one(super::action::assignment(e));
    let where_statement = condition.clone().then(assignment.clone());
    let where_statement = where_statement
        .map(|(condition, body)| StmtKind::Where { arms: vec![Arm { condition, body }], otherwise: None });
    let where_statement = after("where", where_statement);
    let forall_statement =
        after("forall", header.clone().then(assignment).map(|(header, body)| StmtKind::Forall { header, body }));

    let then = lit("then").then(ahead(<[u8]>::is_empty)).to(None);
    let guarded = ahead(|text| text.starts_with(b"where(") || text.starts_with(b"forall("))
        .ignore_then(where_statement.clone().or(forall_statement.clone()))
        .or(action);
    let if_statement = condition.clone().then(then.or(one(guarded.boxed()).map(Some)));
    let if_statement = if_statement.map(|(condition, body)| match body {
        Some(body) => Form::Action(StmtKind::If { arms: vec![Arm { condition, body }], otherwise: None }),
        None => open(Opener::If(condition)),
    });
    table.add("if", if_statement);
    let else_if = condition.clone().then(after("then", name().or_not()));
    table.add("else if", else_if.map(|(condition, name)| Form::Else(Some(condition), name)));
    table.add(
        "else where",
        condition.clone().or_not().then(name().or_not()).map(|(mask, name)| Form::ElseWhere(mask, name)),
    );
    table.add("else", name().or_not().map(|name| Form::Else(None, name)));

    table.add_whole("where", where_statement.map(Form::Action).boxed());
    table.add("where", condition.map(|mask| open(Opener::Where(mask))));
    table.add_whole("forall", forall_statement.map(Form::Action).boxed());
    table.add("forall", header.clone().map(|header| open(Opener::Forall(header))));

    let association = name().then(after("=>", e.expr.clone())).map(|(name, selector)| Association { name, selector });
    let association = association.boxed();
    table.add("associate", parenthesized(list(association.clone())).map(|list| open(Opener::Associate(list))));
    table.add("block", empty().to(open(Opener::Block)));
    add_loops(table, e, header);
    add_selections(table, e, association);

    table.add("end interface", entity::generic_spec().or_not().to(Form::End(Closer::Interface, None)));
    for closer in Closer::iter().filter(|&closer| closer != Closer::Unit) {
        table.add(closer.spelling(), name().or_not().map(move |name| Form::End(closer, name)));
    }
    table.add("end", empty().to(Form::End(Closer::Unit, None)));
}

fn concurrent_header<'a>(e: &Expressions<'a>) -> Rule<'a, Box<ConcurrentHeader>> {
    let typed = |text: &[u8]| !super::lookahead::is_keyword_argument(text);
    let type_spec = ahead(typed).ignore_then(e.type_prefix.clone()).or_not().map(Option::flatten);
    parenthesized(group((type_spec, list(loop_control(&e.expr, ":")), optional_after(",", e.expr.clone()))))
        .map(|(type_spec, controls, mask)| Box::new(ConcurrentHeader { type_spec, controls, mask }))
        .boxed()
}

fn add_loops<'a>(table: &mut Table<'a, Form>, e: &Expressions<'a>, header: Rule<'a, Box<ConcurrentHeader>>) {
    let names = parenthesized(list(name()));
    let operation = first_of([
        lit("+").boxed(),
        lit("*").boxed(),
        one_of_keywords("an operator", REDUCTIONS.map(|word| (word, ())).to_vec()),
    ]);
    let locality = first_of([
        after("reduce", parenthesized(operation.ignore_then(after(":", list(name())))).map(Locality::Reduce)),
        after("local_init", names.clone().map(Locality::LocalInit)),
        after("local", names.clone().map(Locality::Local)),
        after("shared", names.map(Locality::Shared)),
        after("default", parenthesized(lit("none")).to(Locality::DefaultNone)),
    ]);
    let concurrent = header.then(locality.repeated().collect());
    let kind = first_of([
        loop_control(&e.expr, ",").map(|control| DoKind::Counted(Box::new(control))).boxed(),
        after("while", parenthesized(e.expr.clone()).map(DoKind::While)),
        after("concurrent", concurrent.map(|(header, locality)| DoKind::Concurrent { header, locality })),
        empty().to(DoKind::Forever).boxed(),
    ]);
    table.add(
        "do",
        label().or_not().then_ignore(maybe(",")).then(kind).map(|(label, kind)| open(Opener::Do(label, kind))),
    );
}

fn add_selections<'a>(table: &mut Table<'a, Form>, e: &Expressions<'a>, association: Rule<'a, Association>) {
    let same_name = name().map(|name| Association { selector: name_expr(name.clone()), name });
    let selector = parenthesized(association.or(same_name));
    table.add("select case", parenthesized(e.expr.clone()).map(|selector| open(Opener::SelectCase(selector))));
    table.add("select type", selector.clone().map(|selector| open(Opener::SelectType(selector))));
    table.add("select rank", selector.map(|selector| open(Opener::SelectRank(selector))));

    let bound = e.expr.clone().or_not();
    let range = bound.clone().then(after(":", bound)).map(|(low, high)| CaseValue::Range(low, high));
    let values = parenthesized(list(range.or(e.expr.clone().map(CaseValue::Single)))).or(lit("default").to(Vec::new()));
    table.add("case", values.then(name().or_not()).map(|(values, name)| Form::Case(values, name)));

    let guards = [
        ("type is", after("(", types::bare_type(&e.expr, ")").map(TypeTest::TypeIs))),
        ("class is", parenthesized(types::derived_name().map(TypeTest::ClassIs))),
        ("class default", empty().to(TypeTest::Default).boxed()),
    ];
    for (keyword, test) in guards {
        table.add(keyword, test.then(name().or_not()).map(|(test, name)| Form::TypeGuard(Box::new(test), name)));
    }

    let rank = parenthesized(e.expr.clone().map(RankTest::Rank).or(lit("*").to(RankTest::AssumedSize)));
    let rank = rank.or(lit("default").to(RankTest::Default));
    table.add("rank", rank.then(name().or_not()).map(|(test, name)| Form::RankCase(test, name)));
}
