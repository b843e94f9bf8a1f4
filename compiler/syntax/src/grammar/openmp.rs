//! OpenMP directives.

use super::expression::{Expressions, name_expr};
use super::lookahead::outer_bytes;
use super::statement::Form;
use super::table::Table;
use super::token::*;
use crate::ast::{Construct::*, *};
use crate::prescan::OPENMP_PREFIX;
use chumsky::prelude::*;

/// Fixed form has no blanks, so in these lists a word comes before any other that it starts with.
#[rustfmt::skip]
const CONSTRUCTS: [(&str, Construct); 30] = [
    ("parallel", Parallel), ("do", Do), ("simd", Simd), ("sections", Sections), ("workshare", Workshare),
    ("teams", Teams), ("distribute", Distribute), ("taskloop", Taskloop), ("loop", Loop), ("master", Master),
    ("masked", Master), ("taskgroup", Taskgroup),
    // The rest only start a directive.
    ("section", Section), ("single", Single), ("critical", Critical),
    ("atomic", Atomic), ("ordered", Ordered), ("barrier", Barrier), ("flush", Flush),
    ("taskwait", Taskwait), ("taskyield", Idle), ("task", Task), ("target data", TargetData), ("target update", Idle),
    ("target enter data", Idle), ("target exit data", Idle), ("target", Target),
    ("cancellation point", CancellationPoint), ("cancel", Cancel), ("nothing", Idle),
];
const COMBINABLE: usize = 12;

const CLAUSES: &str = "private firstprivate lastprivate shared copyin copyprivate reduction if num_threads schedule \
    default collapse ordered order nowait depend final grainsize num_tasks filter bind in_reduction proc_bind";
/// Of these, only the names that they mention are kept.
const LOOSE_CLAUSES: &str = "defaultmap map aligned safelen simdlen priority untied \
    mergeable nogroup hint num_teams thread_limit dist_schedule device is_device_ptr use_device_ptr \
    to from threads simd seq_cst acq_rel acquire release relaxed read write update capture \
    use_device_addr has_device_addr nontemporal allocate affinity task_reduction";

fn keyword<'a>(words: &'static str) -> Rule<'a, Name> {
    one_of_keywords("a clause", words.split(' ').map(|word| (word, word)).collect())
        .map_with(|word, matched| Name { text: word.into(), span: span(matched) })
        .boxed()
}

/// Every name up to the closing parenthesis, but for components and those in subscripts.
fn mentioned_names<'a>() -> impl Piece<'a, Vec<ClauseItem>> {
    token(Expected::Unsaid, |state, start| {
        let (mut names, mut depth, mut at) = (Vec::new(), 0, start);
        loop {
            match *state.text.get(at)? {
                b')' if depth == 0 => return Some((names, at)),
                b')' => depth -= 1,
                b'(' => depth += 1,
                _ => {}
            }
            let (name, is_listed) = (scan_name(state, at), depth == 0 && state.text[at - 1] != b'%');
            at = name.as_ref().map_or(at + 1, |(_, end)| *end);
            names.extend(name.filter(|_| is_listed).map(|(name, _)| ClauseItem::Expr(name_expr(name))));
        }
    })
}

/// What comes before the colon in a clause.
pub fn modifier<'a>() -> impl Piece<'a, Name> {
    token(Expected::Unsaid, |state, at| {
        let (length, _) = outer_bytes(&state.text[at..]).find(|&(_, byte)| byte == b':')?;
        (length > 0).then(|| (state.name(at..at + length), at + length + 1))
    })
}

fn reduction<'a>(e: &Expressions<'a>) -> Rule<'a, Reduction> {
    let derived = name().map_with(|name, matched| TypeSpec { kind: TypeKind::Derived(name), span: span(matched) });
    let listed = super::types::declared_type(&e.expr).then_ignore(ahead(|text| matches!(text, [b',' | b':', ..])));
    let action = super::action::assignment(e).or(e.designator.clone().map(super::action::call)).boxed();
    let head = parenthesized(group((modifier(), list(listed.or(derived)), after(":", action.clone()))));
    head.then(optional_after("initializer", parenthesized(action)))
        .map(|((identifier, types, combiner), initializer)| Reduction { identifier, types, combiner, initializer })
        .boxed()
}

pub fn add_rules<'a>(table: &mut Table<'a, Form>, e: &Expressions<'a>) {
    let common = name().delimited_by(quiet("/"), lit("/")).map(ClauseItem::Common);
    let items = list(common.or(e.expr.clone().map(ClauseItem::Expr)));

    let arguments = parenthesized(modifier().or_not().then(items.clone())).or_not().map(Option::unwrap_or_default);
    let loose_arguments = parenthesized(mentioned_names()).or_not().map(|names| (None, names.unwrap_or_default()));
    let nameless =
        ahead(|text| text.starts_with(b"(")).map_with(|(), matched| Name { text: String::new(), span: span(matched) });
    let steps = parenthesized(items.clone().then(optional_after(":", e.expr.clone()))).map_with(
        |(mut items, step), matched| {
            let one = Expr { kind: ExprKind::Integer { digits: "1".into(), kind: None }, span: span(matched) };
            items.push(ClauseItem::Expr(step.unwrap_or(one)));
            (None, items)
        },
    );
    let clause = first_of([
        keyword("linear").then(steps).boxed(),
        keyword(LOOSE_CLAUSES).then(loose_arguments).boxed(),
        keyword(CLAUSES).or(nameless).then(arguments).boxed(),
    ]);
    let clauses = maybe(",").ignore_then(clause).map(|(name, (modifier, items))| Clause { name, modifier, items });

    let further = ahead(|text| !text.starts_with(b"simdlen"))
        .ignore_then(one_of_keywords("a clause", CONSTRUCTS[..COMBINABLE].to_vec()));
    let directive = group((
        one_of_keywords("an OpenMP directive", CONSTRUCTS.to_vec()),
        further.repeated().collect::<Vec<_>>(),
        clauses.repeated().collect(),
    ));
    let directive = directive.map(|(first, further, clauses)| {
        let constructs =
            if matches!(first, Idle | Ordered | Taskwait) { vec![first] } else { [vec![first], further].concat() };
        Box::new(OpenMp { constructs, clauses, body: Vec::new() })
    });
    let declaration = |items| Form::Declaration(Box::new(DeclKind::Threadprivate(items)));
    let rule = first_of([
        quiet("declare reduction")
            .ignore_then(reduction(e))
            .map(|it| Form::Declaration(Box::new(DeclKind::Reduction(Box::new(it)))))
            .boxed(),
        quiet("declare simd")
            .or(quiet("declare target"))
            .or(quiet("requires"))
            .then(any().repeated())
            .to(declaration(Vec::new()))
            .boxed(),
        quiet("threadprivate").ignore_then(parenthesized(items)).map(declaration).boxed(),
        token(Expected::Unsaid, |state, at| state.text[at..].starts_with(b"end").then_some(((), at + 3)))
            .ignore_then(directive.clone())
            .map(Form::EndOpenMp)
            .boxed(),
        directive.map(Form::OpenMp).boxed(),
    ]);
    table.add(OPENMP_PREFIX, rule);
}
