//! The statements of a specification part (R504).

use super::entity::{Entities, SIMPLE_ATTRIBUTES, access, generic_spec};
use super::expression::Expressions;
use super::statement::Form;
use super::table::Table;
use super::token::*;
use super::types;
use crate::ast::*;
use chumsky::prelude::*;
use itertools::{Either, Itertools};

const TYPE_KEYWORDS: [&str; 10] = [
    "integer",
    "real",
    "double precision",
    "double complex",
    "complex",
    "logical",
    "character",
    "byte",
    "type",
    "class",
];

pub fn add_rules<'a>(table: &mut Table<'a, Form>, e: &Expressions<'a>, parts: &Entities<'a>) {
    let mut declarations = Table::default();
    // Fortran 77 allows a comma after `CHARACTER*8`.
    let attributes = parts.attributes.clone().then_ignore(maybe(","));
    let variables = group((parts.type_spec.clone(), attributes, list(parts.entity.clone())));
    let variables =
        variables.map(|(type_spec, attributes, entities)| DeclKind::Variables { type_spec, attributes, entities });
    let variables = variables.boxed();
    TYPE_KEYWORDS.iter().for_each(|keyword| declarations.add_whole(keyword, variables.clone()));
    add_attribute_statements(&mut declarations, e, parts);
    add_storage_statements(&mut declarations, e, parts);
    add_scope_statements(&mut declarations, parts);

    let interface = first_of([
        parts.type_spec.clone().then_ignore(quiet(")")).map(ProcedureInterface::Typed).boxed(),
        name().then_ignore(lit(")")).map(ProcedureInterface::Named).boxed(),
        lit(")").to(ProcedureInterface::Implicit).boxed(),
    ]);
    let procedures = group((after("(", interface), parts.attributes.clone(), list(parts.entity.clone())));
    declarations.add(
        "procedure",
        procedures.map(|(interface, attributes, entities)| DeclKind::Procedures { interface, attributes, entities }),
    );
    let generic = group((optional_after(",", access()), after("::", generic_spec()), after("=>", list(name()))));
    declarations.add(
        "generic",
        generic.map(|(access, spec, specifics)| DeclKind::Generic(Generic { access, spec, specifics })),
    );
    table.extend(declarations, |kind| Form::Declaration(Box::new(kind)));
    add_definition_statements(table, e, parts);
}

fn add_attribute_statements<'a>(table: &mut Table<'a, DeclKind>, e: &Expressions<'a>, parts: &Entities<'a>) {
    let cray_pointer = parenthesized(name().then(after(",", parts.shaped.clone())));
    table.add("pointer", list(cray_pointer).map(DeclKind::CrayPointers));

    let common_block = name().delimited_by(quiet("/"), lit("/"));
    let objects = list(parts.shaped.clone().map(Either::Left).or(common_block.map(Either::Right)));
    let statement = |objects: Rule<'a, Vec<Either<Entity, Name>>>| {
        let whole = parts.attribute.clone().then_ignore(maybe("::")).then(objects).map(|(attribute, objects)| {
            let (entities, common_blocks) = objects.into_iter().partition_map(|object| object);
            DeclKind::Attribute { attribute, entities, common_blocks }
        });
        whole.boxed()
    };
    let listed = statement(objects);
    for keyword in SIMPLE_ATTRIBUTES.map(|(keyword, _)| keyword).into_iter().chain(["intent", "bind"]) {
        table.add_whole(keyword, listed.clone());
    }
    table.add_whole("save", statement(empty().to(Vec::new()).boxed()));

    let array = parts.shaped.clone().try_map_with(|entity, matched| match entity.shape {
        Some(_) => Ok(entity),
        None => Err(reject(matched, format!("DIMENSION needs the bounds of `{}`", entity.name.text))),
    });
    table.add("dimension", maybe("::").ignore_then(list(array)).map(DeclKind::Dimension));
    for (keyword, access) in [("public", Access::Public), ("private", Access::Private)] {
        let items = maybe("::").ignore_then(optional_list(generic_spec()));
        table.add(keyword, items.map(move |items| DeclKind::Access { access, items }));
    }
    let definitions = list(name().then(after("=", e.expr.clone())));
    table.add("parameter", parenthesized(definitions.clone()).or(definitions).map(DeclKind::Parameter));
    table.refuse(&["codimension"], "coarrays");
    table.refuse(&["unsigned"], "the UNSIGNED type");
    table.refuse(&["structure", "record", "union", "map"], "DEC structures");
    table.refuse(&["end structure", "end union", "end map"], "DEC structures");
}

fn add_storage_statements<'a>(table: &mut Table<'a, DeclKind>, e: &Expressions<'a>, parts: &Entities<'a>) {
    let block_name = name().or_not().delimited_by(lit("/"), lit("/")).or_not().map(Option::flatten);
    let common = block_name.then(list(parts.shaped.clone())).map(|(name, members)| CommonGroup { name, members });
    table.add("common", loose_list(common).map(DeclKind::Common));

    let namelist = name().delimited_by(lit("/"), lit("/")).then(list(name()));
    table.add(
        "namelist",
        loose_list(namelist.map(|(name, members)| NamelistGroup { name, members })).map(DeclKind::Namelist),
    );
    table.add("equivalence", list(parenthesized(list(e.designator.clone()))).map(DeclKind::Equivalence));

    let data = list(e.implied_do.clone().or(e.designator.clone())).then(parts.data_values.clone());
    table.add("data", loose_list(data.map(|(objects, values)| DataSet { objects, values })).map(DeclKind::Data));
}

/// USE, IMPORT and IMPLICIT.
fn add_scope_statements<'a>(table: &mut Table<'a, DeclKind>, parts: &Entities<'a>) {
    let natures = vec![("intrinsic", ModuleNature::Intrinsic), ("non_intrinsic", ModuleNature::NonIntrinsic)];
    let nature =
        optional_after(",", one_of_keywords("`INTRINSIC` or `NON_INTRINSIC`", natures)).then_ignore(maybe("::"));
    let item = generic_spec().then(optional_after("=>", generic_spec())).map(|(first, second)| match second {
        Some(remote) => UseItem { local: Some(first), remote },
        None => UseItem { local: None, remote: first },
    });
    let items = after(",", maybe("only:").then(optional_list(item))).or_not().map(Option::unwrap_or_default);
    let statement = group((nature, name(), items)).try_map_with(|(nature, module, (only, items)), matched| {
        match only || items.iter().all(|item: &UseItem| item.local.is_some()) {
            true => Ok(DeclKind::Use(Use { module, nature, only, items })),
            false => Err(reject(matched, "without `ONLY:`, each item must be a renaming, `local => name`")),
        }
    });
    table.add("use", statement);

    let import = first_of([
        quiet(",none").to(Import::None).boxed(),
        maybe(",only:").then(maybe("::")).ignore_then(list(name())).map(Import::Names).boxed(),
        maybe(",all").to(Import::All).boxed(),
    ]);
    table.add("import", import.map(DeclKind::Import));

    let forbids_types = one_of_keywords("`TYPE` or `EXTERNAL`", vec![("type", true), ("external", false)]);
    let none = parenthesized(optional_list(forbids_types)).or_not().map(Option::unwrap_or_default).map(|listed| {
        DeclKind::ImplicitNone {
            types: listed.is_empty() || listed.contains(&true),
            externals: listed.contains(&false),
        }
    });
    table.add("implicit", after("none", none));
    let letter = token(Expected::Thing("a letter"), |state, at| {
        state.text.get(at).filter(|byte| byte.is_ascii_lowercase()).map(|&letter| (letter, at + 1))
    });
    let range = letter.clone().then(optional_after("-", letter)).map(|(first, last)| (first, last.unwrap_or(first)));
    let letters = parenthesized(list(range));
    let rule = parts.type_spec.clone().then(letters.clone()).or(types::plain_type().then(letters));
    table.add(
        "implicit",
        list(rule.map(|(type_spec, letters)| ImplicitRule { type_spec, letters })).map(DeclKind::Implicit),
    );
}

/// The statements that only occur in type definitions, interface blocks and enumerations.
fn add_definition_statements<'a>(table: &mut Table<'a, Form>, e: &Expressions<'a>, parts: &Entities<'a>) {
    let names = maybe("::").ignore_then(list(name())).boxed();
    let type_statement = parts.attributes.clone().then(types::derived_name());
    table.add("type", type_statement.map(|(attributes, name)| Form::Type(name, attributes)));
    table.add("sequence", empty().to(Form::Sequence));
    table.add("final", names.clone().map(Form::Final));
    let procedures = parts.attributes.clone().then(list(parts.entity.clone()));
    table.add("procedure", procedures.map(|(attributes, entities)| Form::Procedures(attributes, entities)));

    let kind = generic_spec().map(InterfaceKind::Generic).or(empty().to(InterfaceKind::Specific));
    table.add("interface", kind.map(Form::Interface));
    table.add("abstract interface", empty().to(Form::Interface(InterfaceKind::Abstract)));
    table.add("module procedure", names.map(Form::ModuleProcedures));

    table.add("enum", after(",", parts.bind.clone()).to(Form::Enum));
    let enumerators = maybe("::").ignore_then(list(name().then(optional_after("=", e.expr.clone()))));
    table.add("enumerator", enumerators.map(Form::Enumerators));
}
