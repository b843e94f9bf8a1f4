//! Tells a profile what travels and why, and who owns what. Without `--profile` each of these returns at once.

use super::block::Block;
use super::grid::Deal;
use super::network::{Move, Network};
use super::plan::Fetch;
use super::set::length;
use super::tract::{Dimension, Tract};
use crate::profile::{self, Axis, Exchange, Pattern};
use std::rc::Rc;

/// Enough to show how a cyclic distribution starts.
const MOST_RUNS: usize = 32;
/// A rank that lacks less than this share of its part of an array lacks only edges.
const EDGE_SHARE: i64 = 4;

pub fn wish(moves: &[Rc<Move>], pattern: Pattern) {
    if profile::is_on() {
        moves.iter().for_each(|it| profile::wish(it.address, pattern));
    }
}

pub fn fetch(fetch: &Fetch) {
    if profile::is_on() {
        let mut wanted = fetch.copies.sections.iter().flatten().map(|section| section.span());
        let lacking: i64 = fetch.moves.iter().filter(|it| !it.is_outgoing).map(|it| it.section.bytes()).sum();
        let is_thin = lacking * EDGE_SHARE * (fetch.copies.sections.len() as i64) < length(&fetch.tract.span);
        let is_common = wanted.clone().count() > 1 && wanted.next().is_some_and(|first| wanted.all(|it| it == first));
        let pattern = match (is_common, is_thin) {
            (true, _) => Pattern::Broadcast,
            (_, true) => Pattern::Shift,
            _ => Pattern::General,
        };
        wish(&fetch.moves, pattern);
    }
}

/// Each of `messages` goes to or comes from one peer.
pub fn exchange(messages: &[&[Rc<Move>]]) -> Option<Exchange> {
    profile::is_on().then(|| {
        let incoming = messages.iter().filter(|message| !message[0].is_outgoing);
        let received = incoming.map(|moves| (moves[0].peer, moves.iter().map(|it| it.section.bytes() as usize).sum()));
        profile::exchange(
            Pattern::General,
            messages.iter().flat_map(|it| it.iter()).map(|it| it.address),
            received.collect(),
        )
    })
}

/// Counts a message from each sender, however MPI routes them. With no `root`, all ranks send.
pub fn collective(network: &Network, root: Option<usize>, bytes: usize) -> Option<Exchange> {
    profile::is_on().then(|| {
        let senders = root.map_or(0..network.ranks, |root| root..root + 1).filter(|&rank| rank != network.rank);
        let pattern = if root.is_some() { Pattern::Broadcast } else { Pattern::Reduction };
        profile::exchange(pattern, std::iter::empty(), senders.map(|rank| (rank, bytes)).collect())
    })
}

pub fn distribution(block: &Block, tract: &Tract) {
    let axis = |(Dimension { origin, unit, period }, deal): &(Dimension, Deal)| {
        let first = if period.is_some() { 0 } else { (tract.span.start - origin).div_euclid(*unit) };
        let extent = (period.unwrap_or(length(&tract.span)) + unit - 1) / unit;
        let (mut position, mut runs) = (first, Vec::new());
        while position < first + extent && runs.len() < MOST_RUNS.max(deal.shares.len()) {
            let mut own = deal.shares.iter().filter_map(|share| share.next_run(position));
            let Some(run) = own.find(|run| run.contains(&position)) else { break };
            runs.push([deal.rank_offset(position) as i64, run.end.min(first + extent) - position]);
            position = run.end;
        }
        Axis { unit: *unit, extent, runs }
    };
    if profile::is_on() {
        profile::distribution(
            block.address(),
            length(&tract.span),
            tract.owners.first_rank,
            tract.owners.deals.iter().map(axis),
        );
    }
}
