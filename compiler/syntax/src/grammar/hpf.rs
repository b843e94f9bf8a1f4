//! The directives and the EXTRINSIC prefix of High Performance Fortran 2.0, with its approved extensions.

use super::entity::Entities;
use super::expression::Expressions;
use super::lookahead::outer_bytes;
use super::statement::{Form, Governs};
use super::table::Table;
use super::token::*;
use crate::ast::*;
use crate::prescan::HPF_PREFIX;
use chumsky::prelude::*;

const FORMATS: [(&str, FormatKind); 4] = [
    ("block", FormatKind::Block),
    ("cyclic", FormatKind::Cyclic),
    ("gen_block", FormatKind::GenBlock),
    ("indirect", FormatKind::Indirect),
];

const FLAGS: [(&str, HpfAttribute); 5] = [
    ("processors", HpfAttribute::Processors),
    ("subset", HpfAttribute::Subset),
    ("template", HpfAttribute::Template),
    ("dynamic", HpfAttribute::Dynamic),
    ("inherit", HpfAttribute::Inherit),
];

/// The directives that END can close.
const BLOCKS: [&str; 3] = ["on", "resident", "task_region"];

/// The rules that the specification directives share with REDISTRIBUTE and REALIGN.
struct Mappings<'a> {
    distribution: Rule<'a, Distribution>,
    /// `(sources) WITH target`
    alignment: Rule<'a, Alignment>,
    /// `name (sources), ... WITH target`
    alignees: Rule<'a, Vec<(Name, Alignment)>>,
}

pub fn add_rules<'a>(table: &mut Table<'a, Form>, e: &Expressions<'a>, parts: &Entities<'a>) {
    let mappings = Mappings::new(e);
    let declaration = specification(e, parts, &mappings).map(|decl| Form::Declaration(Box::new(DeclKind::Hpf(decl))));
    let executable = executable(e, &mappings)
        .map(|(action, governs)| Form::Hpf(Box::new(HpfStmt { action, body: Vec::new() }), governs));
    let closed = one_of_keywords("`ON`, `RESIDENT` or `TASK_REGION`", BLOCKS.map(|word| (word, word)).to_vec());
    let end = token(Expected::Unsaid, |state, at| state.text[at..].starts_with(b"end").then_some(((), at + 3)));
    let unknown = token(Expected::Thing("an HPF directive"), |_, _| None);
    let rules =
        [declaration.boxed(), executable.boxed(), end.ignore_then(closed).map(Form::EndHpf).boxed(), unknown.boxed()];
    table.add(HPF_PREFIX, first_of(rules));
}

fn format_kind<'a>() -> Rule<'a, FormatKind> {
    quiet("*").to(FormatKind::Whole).or(one_of_keywords("a distribution format", FORMATS.to_vec())).boxed()
}

/// `inner`, `* inner` or `*`.
fn stated<'a, T: Clone + 'a>(inner: Rule<'a, T>) -> Rule<'a, Stated<T>> {
    let starred = quiet("*").ignore_then(inner.clone().or_not());
    starred
        .map(|given| given.map_or(Stated::Transcriptive, Stated::Descriptive))
        .or(inner.map(Stated::Prescriptive))
        .boxed()
}

fn has_double_colon(text: &[u8]) -> bool {
    outer_bytes(text).any(|(at, _)| text[at..].starts_with(b"::"))
}

/// `combined` if the directive has `::`, and otherwise `single`.
fn either_form<'a, T: 'a>(combined: impl Piece<'a, T>, single: impl Piece<'a, T>) -> Rule<'a, T> {
    let single = ahead(|text| !has_double_colon(text)).ignore_then(single.boxed());
    ahead(has_double_colon).ignore_then(combined.boxed()).or(single).boxed()
}

/// `stuff :: names` as a pair for each name.
fn for_each_name<'a, T: Clone + 'a>(stuff: Rule<'a, T>) -> impl Piece<'a, Vec<(Name, T)>> {
    let names = after("::", list(name()));
    stuff.then(names).map(|(stuff, names)| names.into_iter().map(|name| (name, stuff.clone())).collect())
}

impl<'a> Mappings<'a> {
    fn new(e: &Expressions<'a>) -> Self {
        let subscripts = list(e.argument.clone()).delimited_by(quiet("("), lit(")")).or_not();
        let subscripted = name().then(subscripts).map(|(name, subscripts)| Subscripted { name, subscripts }).boxed();

        let argument = e.expr.clone().delimited_by(quiet("("), lit(")")).or_not();
        let format = format_kind().then(argument).try_map_with(|(kind, argument), matched| match (kind, &argument) {
            (FormatKind::Whole, Some(_)) => Err(reject(matched, "the format `*` takes no argument")),
            (FormatKind::GenBlock | FormatKind::Indirect, None) => Err(reject(matched, "this format needs an array")),
            _ => Ok(DistributionFormat { kind, argument, span: span(matched) }),
        });
        let onto = after("onto", stated(subscripted.clone()));
        let formats_first = stated(parenthesized(list(format))).then(onto.clone().or(empty().to(Stated::Omitted)));
        let distribution = formats_first
            .or(onto.map(|onto| (Stated::Omitted, onto)))
            .map_with(|(formats, onto), matched| Distribution { formats, onto, span: span(matched) })
            .boxed();

        let source =
            choice((lit(":").to(AlignSource::Colon), lit("*").to(AlignSource::Star), name().map(AlignSource::Dummy)));
        let sources = parenthesized(list(source)).or_not().boxed();
        let with = after("with", maybe("*").then(subscripted));
        let join = |sources, (is_descriptive, target)| Alignment { sources, is_descriptive, target };
        let alignment = sources.clone().then(with.clone()).map(move |(sources, with)| join(sources, with)).boxed();
        let alignees = list(name().then(sources)).then(with).map(move |(alignees, with)| {
            alignees.into_iter().map(|(name, sources)| (name, join(sources, with.clone()))).collect()
        });
        Mappings { distribution, alignment, alignees: alignees.boxed() }
    }
}

fn specification<'a>(e: &Expressions<'a>, parts: &Entities<'a>, mappings: &Mappings<'a>) -> Rule<'a, HpfDecl> {
    let width = e.expr.clone().then(optional_after(":", e.expr.clone()));
    let widths = parenthesized(list(width.map(|(low, high)| (low.clone(), high.unwrap_or(low)))));
    let allowed = quiet("all").to(None).or(format_kind().then_ignore(maybe("()")).map(Some));
    let ranges = list(parenthesized(list(allowed)));
    let ranges = ranges.clone().or(parenthesized(ranges));
    let with_arguments = [
        ("distribute", mappings.distribution.clone().map(HpfAttribute::Distribute).boxed()),
        ("shadow", widths.map(HpfAttribute::Shadow).boxed()),
        ("range", ranges.map(HpfAttribute::Range).boxed()),
    ];
    let flag = one_of_keywords("an HPF directive", FLAGS.to_vec());
    let entities = list(parts.shaped.clone());
    let share = |(attributes, entities): (Vec<HpfAttribute>, Vec<Entity>)| {
        let each = |Entity { name, shape, .. }| HpfEntity { name, shape, attributes: attributes.clone() };
        entities.into_iter().map(each).collect::<Vec<_>>()
    };
    let alone = |name, attribute| HpfEntity { name, shape: None, attributes: vec![attribute] };

    let attributes = with_arguments.clone().map(|(keyword, rest)| quiet(keyword).ignore_then(rest).boxed());
    let attribute = first_of(attributes.into_iter().chain([
        quiet("align").ignore_then(mappings.alignment.clone()).map(HpfAttribute::Align).boxed(),
        quiet("dimension").ignore_then(parts.shape.clone()).map(HpfAttribute::Dimension).boxed(),
        flag.clone(),
    ]));
    let combined = list(attribute).then(after("::", entities.clone())).map(share);

    let statements = with_arguments.map(|(keyword, rest)| {
        quiet(keyword).ignore_then(list(name().then(rest).map(move |(name, attribute)| alone(name, attribute)))).boxed()
    });
    let aligned = mappings.alignees.clone().map(move |alignees| {
        alignees.into_iter().map(|(name, alignment)| alone(name, HpfAttribute::Align(alignment))).collect()
    });
    let single = first_of(statements.into_iter().chain([
        quiet("align").ignore_then(aligned).boxed(),
        flag.map(|flag| vec![flag]).then(entities).map(share).boxed(),
    ]));

    let common = name().or_not().delimited_by(quiet("/"), lit("/")).map_with(|name, matched| {
        ClauseItem::Common(name.unwrap_or(Name { text: String::new(), span: span(matched) }))
    });
    let item = common.or(name().map(|name| ClauseItem::Expr(super::expression::name_expr(name))));
    let sequence = one_of_keywords("an HPF directive", vec![("sequence", true), ("no sequence", false)])
        .then(maybe("::").ignore_then(optional_list(item)))
        .map(|(is_sequential, items)| HpfDecl::Sequence { is_sequential, items });
    sequence.or(either_form(combined, single).map(HpfDecl::Entities)).boxed()
}

fn executable<'a>(e: &Expressions<'a>, mappings: &Mappings<'a>) -> Rule<'a, (HpfAction, Governs)> {
    let names = list(name());
    let new = after("new", parenthesized(names.clone())).map(HpfClause::New).boxed();
    let reduction = after("reduction", parenthesized(super::openmp::modifier().or_not().ignore_then(names)));
    let home = quiet("on home").or(quiet("on")).ignore_then(parenthesized(e.designator.clone())).map(HpfClause::Home);
    let objects = parenthesized(list(e.designator.clone())).or_not().map(Option::unwrap_or_default);
    let resident = quiet("resident").ignore_then(objects).map(HpfClause::Resident).boxed();
    let clauses = |clause: Rule<'a, HpfClause>| maybe(",").ignore_then(clause).repeated().collect::<Vec<_>>();
    let extent =
        |word| maybe("begin").map(move |begins| if begins { Governs::Block(word) } else { Governs::Statement });

    // ON as a clause of INDEPENDENT comes from the compilers that had it before the specification did.
    let loop_clause = first_of([new.clone(), reduction.map(HpfClause::Reduction).boxed(), home.clone().boxed()]);
    let indices = list(name()).delimited_by(quiet("("), lit(")")).or_not().map(Option::unwrap_or_default);
    let independent = quiet("independent")
        .ignore_then(indices)
        .then(clauses(loop_clause))
        .map(|(indices, clauses)| HpfAction::Independent(indices, clauses));
    let on = home.then(clauses(resident.clone().or(new).boxed())).map(|(home, rest)| [vec![home], rest].concat());
    let distribution = mappings.distribution.clone();
    let redistribute = either_form(for_each_name(distribution.clone()), list(name().then(distribution)));
    let realign = either_form(for_each_name(mappings.alignment.clone()), mappings.alignees.clone());
    first_of([
        independent.map(|action| (action, Governs::Loop)).boxed(),
        quiet("redistribute")
            .ignore_then(redistribute)
            .map(|it| (HpfAction::Redistribute(it), Governs::Nothing))
            .boxed(),
        quiet("realign").ignore_then(realign).map(|it| (HpfAction::Realign(it), Governs::Nothing)).boxed(),
        on.map(HpfAction::Advice).then(extent("on")).boxed(),
        resident.map(|clause| HpfAction::Advice(vec![clause])).then(extent("resident")).boxed(),
        quiet("task_region").to((HpfAction::Advice(Vec::new()), Governs::Block("task_region"))).boxed(),
    ])
}

/// `EXTRINSIC (HPF_LOCAL)`, or `EXTRINSIC (LANGUAGE='HPF', MODEL='LOCAL')` (H606).
pub fn extrinsic<'a>(e: &Expressions<'a>) -> Rule<'a, Model> {
    let specifiers = quiet("extrinsic").ignore_then(parenthesized(list(e.argument.clone())));
    let model = specifiers.try_map_with(|specifiers, matched| {
        model_of(&specifiers).ok_or_else(|| {
            reject(
                matched,
                "expected HPF or Fortran, with the model GLOBAL, LOCAL or SERIAL, as in `EXTRINSIC (HPF_LOCAL)`",
            )
        })
    });
    model.boxed()
}

fn model_of(specifiers: &[Argument]) -> Option<Model> {
    let (mut language, mut model) = ("hpf".to_owned(), None);
    for (specifier, position) in specifiers.iter().zip(["language", "model", "", ""]) {
        let ArgumentValue::Expr(value) = &specifier.value else { return None };
        match (specifier.keyword.as_ref().map_or(position, |keyword| &keyword.text), &value.kind) {
            ("language", ExprKind::Name(Name { text, .. })) => {
                let (first, second) = text.split_once('_').unzip();
                (language, model) = (first.unwrap_or(text).into(), second.map(str::to_owned));
            }
            (keyword @ ("language" | "model"), ExprKind::String { codes, .. }) => {
                let text =
                    String::from_iter(codes.iter().filter_map(|&code| char::from_u32(code))).trim().to_lowercase();
                if keyword == "model" { model = Some(text) } else { language = text }
            }
            _ => return None,
        }
    }
    match (language.as_str(), model.as_deref()) {
        ("hpf", None | Some("global")) => Some(Model::Global),
        ("hpf" | "fortran" | "f77" | "f90", Some("local")) => Some(Model::Local),
        ("hpf" | "fortran" | "f77" | "f90", None | Some("serial")) => Some(Model::Serial),
        _ => None,
    }
}
