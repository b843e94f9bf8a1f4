//! Messages between ranks, the distributions of arrays, and advice on costly exchanges.

use super::place;
use crate::profile::{Distribution, Exchange, Pattern, Profile, Spot};
use crate::program::Program;
use crate::times::Times;
use itertools::Itertools;
use serde_json::{Value, json};

/// An exchange with less of the run's time earns no advice.
const COSTLY_SHARE: f64 = 0.02;
/// A shorter message costs mostly its latency.
const SHORT_MESSAGE_BYTES: u64 = 256;
const MANY_CALLS: u64 = 10_000;
/// The phases shown of one array.
const MOST_PHASES: usize = 8;

pub fn cluster(program: &Program, times: &Times) -> Option<Value> {
    let profile = Some(times.profile).filter(|profile| profile.ranks > 1)?;
    let locate = |spot: Spot| times.statement_at(spot).map(|id| place(program[id].span));
    let exchanges = profile.exchanges.iter().filter(|(_, exchange)| !exchange.sent.is_empty());
    let exchanges = exchanges.sorted_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds)).map(|(key, exchange)| {
        let (spot, arrays, pattern) = key;
        let sent = exchange.sent.iter().map(|((from, to), (messages, bytes))| json!([from, to, messages, bytes]));
        json!({
            "at": locate(*spot),
            "arrays": arrays,
            "pattern": pattern,
            "calls": exchange.calls,
            "seconds": exchange.seconds,
            "sent": sent.collect::<Value>(),
            "advice": advice(arrays, *pattern, exchange, profile),
        })
    });
    let by_array = profile.distributions.iter().into_group_map_by(|it| &it.array).into_iter().sorted_by_key(|it| it.0);
    let arrays = by_array.map(|(name, changes)| {
        let phase = |first: &&Distribution| {
            let visits = changes.iter().filter(|it| (it.spot, &it.layout) == (first.spot, &first.layout)).count();
            json!({ "at": locate(first.spot), "since": first.at, "layout": first.layout, "visits": visits })
        };
        let phases = changes.iter().unique_by(|it| (it.spot, &it.layout)).take(MOST_PHASES).map(phase);
        json!({ "name": name, "phases": phases.collect::<Value>() })
    });
    let (exchanges, arrays) = (exchanges.collect::<Value>(), arrays.collect::<Value>());
    Some(json!({ "ranks": profile.ranks, "exchanges": exchanges, "arrays": arrays }))
}

fn advice(arrays: &[String], pattern: Pattern, exchange: &Exchange, profile: &Profile) -> Option<String> {
    (exchange.seconds >= COSTLY_SHARE * profile.seconds).then_some(())?;
    let (ranks, pairs) = (profile.ranks, exchange.sent.keys().filter(|(from, to)| from != to).collect_vec());
    let (messages, bytes) =
        exchange.sent.values().fold((0, 0), |(all, total), (messages, bytes)| (all + messages, total + bytes));
    let offsets = pairs.iter().map(|(from, to)| (to + ranks - from) % ranks).unique().count();
    let mut axes = profile.distributions.iter().filter(|it| arrays.contains(&it.array)).flat_map(|it| &it.layout.axes);
    let is_cyclic = axes.any(|axis| !axis.runs.iter().map(|run| run.0).all_unique());
    let (array, is_general) = (arrays.join(" and "), pattern == Pattern::General && !arrays.is_empty());
    Some(match pattern {
        _ if pairs.is_empty() => return None,
        _ if is_general && ranks > 2 && pairs.iter().map(|(from, _)| from).all_equal() => format!(
            "One rank sends all of this. Copy the part of {array} that it holds into a replicated array, which takes one broadcast."
        ),
        _ if is_general && ranks > 3 && offsets <= 2 => format!(
            "Each rank sends only to its neighbours. Align {array} with the array that is assigned, and write its subscript as the loop index plus a constant, which takes one shift."
        ),
        Pattern::Shift | Pattern::General if is_cyclic => {
            format!("{array} is cyclic, so most neighbouring elements lie on other ranks. With BLOCK, only the edges of the blocks move.")
        }
        _ if exchange.calls > MANY_CALLS && bytes < SHORT_MESSAGE_BYTES * messages => {
            "The messages are short and many. Work on whole sections, so that one exchange ahead of the loop can carry them all.".to_owned()
        }
        Pattern::General if is_general => format!(
            "Each rank needs much of {array} from the others. Align it with the array that is assigned, so that a shift is enough; if a later loop needs the other layout, try to let that loop run along this one."
        ),
        Pattern::Gather if exchange.calls > 1 => format!(
            "All of {array} is collected each time. If an index array causes that, use subscripts of the form index plus constant; if it rarely changes, replicate it."
        ),
        Pattern::Remap if exchange.calls > 1 => format!(
            "Nearly all of {array} moves each time. Distribute a dimension that both phases can work along, or keep a copy in each layout if it is only read."
        ),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_follows_the_traffic() {
        let mut profile = Profile::default();
        (profile.ranks, profile.seconds) = (4, 1.0);
        let advise = |seconds, pairs: &[(usize, usize)]| {
            let exchange = Exchange { calls: 9, seconds, sent: pairs.iter().map(|&pair| (pair, (9, 9000))).collect() };
            advice(&["u".to_owned()], Pattern::General, &exchange, &profile).unwrap_or_default()
        };
        assert!(advise(0.5, &[(0, 1), (1, 2), (2, 3), (1, 0)]).contains("one shift"));
        assert!(advise(0.5, &[(2, 0), (2, 1), (2, 3)]).contains("one broadcast"));
        assert!(advise(0.5, &[(0, 1), (0, 2), (1, 0), (3, 1)]).contains("much of u"));
        assert_eq!(advise(0.001, &[(0, 1), (1, 2), (2, 3)]), "");
    }
}
