//! Each loop's verdict and time, and for a blocked one the statements that conflict.

use super::{extent, place, with};
use crate::explain::LoopReport;
use crate::program::{Program, StatementId};
use crate::times::Times;
use farro_source::{Position, Span};
use serde_json::{Value, json};
use std::collections::HashMap;

pub fn loops(reports: &[LoopReport], program: &Program, times: Option<&Times>) -> Value {
    let counted = times.into_iter().flat_map(|times| {
        let costs = times.profile.loops().into_iter().filter(|(_, cost)| cost.entries > 0);
        costs.filter_map(|(spot, cost)| Some((times.statement_at(spot)?, [cost.entries, cost.iterations])))
    });
    let counts: HashMap<_, _> = counted.collect();
    let describe = |report: &LoopReport| {
        let id = program.statement_of(report.span);
        let time = id.zip(times).and_then(|(id, times)| times.statements.get(&id));
        let details = json!({
            "procedure": id.map(|id| id.procedure),
            "verdicts": report.verdicts,
            "reason": report.reason,
            "advice": report.advice,
            "candidates": report.candidates,
            "seconds": report.seconds,
            "serial": time.map(|time| time.serial),
            "busy": time.map(|time| &time.busy),
            "trips": id.and_then(|id| counts.get(&id)),
            "conflict": report.conflict.iter().map(|&span| side(span, id, program)).collect::<Value>(),
        });
        with(place(id.map_or(report.span, |id| extent(id, program).to(report.span))), details)
    };
    reports.iter().map(describe).collect()
}

/// One of the references that block the loop `blocked`, with the way to it and what feeds it.
fn side(reference: Span, blocked: Option<StatementId>, program: &Program) -> Value {
    let id = program.statement_of(reference);
    let chain = id.zip(blocked).filter(|&(id, blocked)| !program.enclosing(id).any(|around| around == blocked));
    let chain = chain.and_then(|(id, blocked)| program.chain(program.within(blocked), id.procedure));
    let step = |&id: &StatementId| with(place(program[id].span), json!({ "procedure": id.procedure }));
    // The page counts in UTF-16 units.
    let column = |position: Position| {
        let file = program.sources.file(reference.file);
        file.text[file.offset(Position { column: 1, ..position })..file.offset(position)].encode_utf16().count()
    };
    let details = json!({
        "procedure": id.map(|id| id.procedure),
        "mark": [reference.start.line, column(reference.start), reference.end.line, column(reference.end)],
        "chain": chain.iter().flat_map(|(calls, _)| calls).map(step).collect::<Value>(),
        "slice": id.into_iter().flat_map(|id| program.slice(id, blocked)).map(|id| place(program[id].span)).collect::<Value>(),
    });
    with(place(id.map_or(reference, |id| program[id].span.to(reference))), details)
}
