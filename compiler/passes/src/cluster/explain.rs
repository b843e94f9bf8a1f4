//! Says what the ranks do about each loop that uses distributed arrays.

use super::classes::Class;
use super::emit::Emitter;
use super::mappings::formats;
use super::needs::Needs;
use super::nests::Nest;
use super::touches::{Axis, Subscript, Touch};
use crate::loops::as_loop;
use farro_ir::ObjectId;
use farro_ir::high::Stmt;
use farro_source::{Remark, Verdict};
use itertools::Itertools;

fn name(object: ObjectId, emitter: Emitter) -> String {
    let name = &emitter.program.module.procs[emitter.at].objects[object].name;
    if name.is_empty() { "a temporary".to_owned() } else { name.clone() }
}

fn class_name(class: Class, emitter: Emitter) -> String {
    let objects = &emitter.program.module.procs[emitter.at].objects;
    let named = objects.iter().find(|(id, object)| emitter.class(*id) == Some(class) && !object.name.is_empty());
    named.map_or("what its callees read".to_owned(), |(_, object)| object.name.clone())
}

fn clause(start: &str, names: impl Iterator<Item = String>) -> Option<String> {
    let names = names.unique().join(", ");
    (!names.is_empty()).then(|| format!("{start} {names}"))
}

fn gathers(needs: &Needs, emitter: Emitter) -> Option<String> {
    let scattered = needs.gathers.iter().filter(|&&class| emitter.decisions.is_scattered(class));
    clause(
        "since its addresses are known only as it runs, every rank gets all of",
        scattered.map(|&it| class_name(it, emitter)),
    )
}

fn is_reported(stmt: &Stmt) -> bool {
    !stmt.span.is_generated() && as_loop(stmt).is_none_or(|lp| lp.kind.is_reported())
}

/// The last dimension of `touch` that the outermost axis steps through, counted from one.
pub fn swept(touch: &Touch) -> Option<(usize, &Subscript)> {
    touch.subscripts.iter().enumerate().rev().filter(|(_, it)| it.moves()).min_by_key(|(_, it)| it.axis)
}

pub fn shared(stmt: &Stmt, nest: &Nest, emitter: Emitter) -> Option<Remark> {
    let touches = || nest.needs.touches.iter().filter(|touch| emitter.decisions.is_scattered(touch.class));
    let home = touches().filter(|touch| swept(touch).is_some()).min_by_key(|touch| !touch.writes);
    let rule = match home.and_then(|home| Some((home, swept(home)?.0))) {
        Some((home, _)) if emitter.decisions.enrolled[&home.class].is_mapped => {
            format!("iterations go to the owners of {}, as its directives map it", name(home.object, emitter))
        }
        Some((home, _)) => format!("iterations go to the owners of {}", name(home.object, emitter)),
        None => "its iterations are shared among the ranks".to_owned(),
    };
    // An array that has no directive and is read at one offset gets aligned to suit.
    let is_shifted = |touch: &Touch, own: &Subscript| {
        own.low != own.high
            || emitter.decisions.enrolled[&touch.class].is_mapped
            || touches()
                .any(|other| other.class == touch.class && swept(other).is_some_and(|(_, it)| it.low != own.low))
    };
    let pattern = |touch: &Touch| match (swept(touch), home.and_then(swept)) {
        (None, _) => "every rank that computes gets the part in use of",
        (Some((_, own)), Some((_, guide))) if own.axis != guide.axis => "",
        (Some((own, _)), Some((guide, _)))
            if own != guide && Some(touch.subscripts.len()) == home.map(|it| it.subscripts.len()) =>
        {
            "the ranks transpose"
        }
        (Some((_, own)), Some((_, guide)))
            if (&own.low, &own.high) != (&guide.low, &guide.high) && is_shifted(touch, own) =>
        {
            "neighbours exchange the edges of"
        }
        _ => "",
    };
    // The other pieces of a subscript that wraps round say no more than its main one.
    let by_pattern = touches()
        .filter(|touch| !touch.writes && (touch.facts.is_empty() || pattern(touch).starts_with("neighbours")))
        .sorted_by_key(|touch| pattern(touch))
        .chunk_by(|touch| pattern(touch));
    let exchanges = by_pattern.into_iter().filter(|(start, _)| !start.is_empty());
    let exchanges = exchanges
        .filter_map(|(start, touches)| clause(start, touches.map(|it| name(it.object, emitter))))
        .collect_vec();
    let inspected = nest.inspectors.iter().filter(|it| emitter.decisions.is_scattered(it.class));
    let has_results = !nest.parallel.reductions.is_empty() || !nest.parallel.array_reductions.is_empty();
    let results = has_results.then(|| "partial results are combined in the order of the ranks".to_owned());
    let order = match nest.axes[..] {
        [Axis { is_ordered: true, .. }] => {
            Some("the ranks take turns, since iterations depend on earlier ones".to_owned())
        }
        [Axis { is_ordered: true, .. }, ..] => {
            Some("where the ranks depend on each other, they form a pipeline".to_owned())
        }
        _ => None,
    };
    let (formats, origin) =
        (formats(emitter.program, emitter.decisions), as_loop(stmt).map(|lp| (emitter.at, lp.index)));
    let mapped = touches().filter_map(|touch| {
        let (_, format) = formats.get(&touch.class).filter(|(first, _)| Some(*first) == origin)?;
        Some(name(touch.object, emitter) + &format.text(None))
    });
    let reason = [rule]
        .into_iter()
        .chain(clause("it distributes", mapped))
        .chain(order)
        .chain(exchanges)
        .chain(clause("a dry run shows what each rank needs of", inspected.map(|it| name(it.object, emitter))))
        .chain(gathers(&nest.needs, emitter))
        .chain(results)
        .join("; ");
    is_reported(stmt).then(|| Remark::new(stmt.span, Verdict::Distributed, reason))
}

pub fn tasks(nest: &Nest) -> impl Iterator<Item = Remark> {
    let lines = nest.tasks.iter().map(|span| span.start.line).join(", ");
    let reason = format!("the work on lines {lines} is dealt to the ranks, which hand on what they write");
    nest.tasks.iter().map(move |&span| Remark::new(span, Verdict::Distributed, reason.clone()))
}

pub fn replicated(stmt: &Stmt, needs: &Needs, emitter: Emitter) -> Option<Remark> {
    let read = needs.touches.iter().filter(|touch| !touch.writes && emitter.decisions.is_scattered(touch.class));
    let fetched = clause("every rank first gets the part in use of", read.map(|touch| name(touch.object, emitter)));
    let reason = fetched.into_iter().chain(gathers(needs, emitter)).join("; ");
    (is_reported(stmt) && !reason.is_empty()).then(|| Remark::new(stmt.span, Verdict::Replicated, reason))
}
