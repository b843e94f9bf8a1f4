//! Where the run's time went: by activity, by line, and moment by moment on each thread.

use crate::explain::LoopReport;
use crate::profile::{Activity, Thread};
use crate::program::Program;
use crate::times::Times;
use itertools::Itertools;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

/// The stretches that the timeline may hold, of all threads together.
const MOST_STRETCHES: usize = 100_000;

pub fn run(reports: &[LoopReport], program: &Program, times: &Times) -> Value {
    let profile = times.profile;
    let loops: HashMap<_, _> =
        reports.iter().enumerate().filter_map(|(at, report)| Some((program.statement_of(report.span)?, at))).collect();
    // The loop that went to threads says more than those inside it.
    let loop_of = |stack: usize| {
        let around = times.paths[stack].statements.iter().filter_map(|id| loops.get(id).copied()).collect_vec();
        around.iter().copied().find(|&at| reports[at].verdicts.contains(&"threaded")).or(around.last().copied())
    };
    let loop_by_stack = (0..profile.stacks.len()).map(loop_of).collect_vec();
    let shortest = profile.seconds * profile.threads.len() as f64 / MOST_STRETCHES as f64;
    let lane = |thread: &Thread| {
        let (mut stretches, mut totals) = (Vec::<(Activity, Option<usize>, f64)>::new(), BTreeMap::<_, f64>::new());
        for &(stack, seconds) in &thread.samples {
            let (activity, in_loop) = (profile.activity(stack, thread), loop_by_stack[stack]);
            *totals.entry(activity).or_default() += seconds;
            match stretches.last_mut() {
                Some(last) if (last.0, last.1) == (activity, in_loop) || last.2 < shortest => last.2 += seconds,
                _ => stretches.push((activity, in_loop, seconds)),
            }
        }
        let stretches = stretches.iter().map(|(activity, at, seconds)| json!([activity, at, (seconds * 1e3).round()]));
        let Thread { rank, number, start, .. } = thread;
        json!({ "rank": rank, "number": number, "start": start, "totals": totals, "stretches": stretches.collect::<Value>() })
    };
    let lines = times.statements.iter().filter(|(_, time)| time.own > 0.0).sorted_by_key(|(id, _)| **id);
    let lines = lines.map(|(&id, time)| json!([program[id].span.file.0, program[id].span.start.line, time.own]));
    json!({
        "seconds": profile.seconds,
        "ranks": profile.ranks,
        "threads": profile.threads.iter().map(lane).collect::<Value>(),
        "lines": lines.collect::<Value>(),
    })
}
