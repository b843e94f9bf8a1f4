//! Finds the messages that bring each rank a section from its owners. All distributed data moves through here.

use super::grid::Grid;
use super::job::Job;
use super::network::Move;
use super::section::Section;
use std::rc::Rc;

/// With fewer ranks to serve, the owner sends to each itself.
const FEWEST_FOR_TREE: usize = 5;

impl Job {
    /// This rank's part in it. `sections` has one for each rank.
    pub fn moves(&self, address: i64, owners: &Grid<usize>, sections: &[Option<Section>]) -> Vec<Rc<Move>> {
        let between = |peer: usize, is_outgoing: bool| {
            let (from, to) = if is_outgoing { (self.rank, peer) } else { (peer, self.rank) };
            let section = owners.part(sections[to].as_ref()?, from)?;
            Some(Rc::new(Move { peer, is_outgoing, round: 0, address, section }))
        };
        self.with_each_peer(between)
    }

    /// Has each rank send its one of `sections` to all the others.
    pub fn moves_to_all(&self, address: i64, sections: &[Option<Section>]) -> Vec<Rc<Move>> {
        let between = |peer: usize, is_outgoing: bool| {
            let section = sections[if is_outgoing { self.rank } else { peer }].clone()?;
            Some(Rc::new(Move { peer, is_outgoing, round: 0, address, section }))
        };
        self.with_each_peer(between)
    }

    fn with_each_peer(&self, between: impl Fn(usize, bool) -> Option<Rc<Move>>) -> Vec<Rc<Move>> {
        let peers = (0..self.ranks).filter(|&peer| peer != self.rank);
        peers.flat_map(|peer| [between(peer, true), between(peer, false)]).flatten().collect()
    }

    /// Like `moves`, for data that is only read, so that ranks may pass it on.
    pub fn reading_moves(&self, address: i64, owners: &Grid<usize>, sections: &[Option<Section>]) -> Vec<Rc<Move>> {
        self.broadcast_moves(address, owners, sections).unwrap_or_else(|| match owners.deals.len() {
            2 => self.relayed_moves(address, owners, sections),
            _ => self.moves(address, owners, sections),
        })
    }

    /// Where many ranks want the same from a few, each that has it sends it to one more in every round.
    fn broadcast_moves(
        &self,
        address: i64,
        owners: &Grid<usize>,
        sections: &[Option<Section>],
    ) -> Option<Vec<Rc<Move>>> {
        let wanted = sections.iter().flatten().next()?;
        let takers: Vec<usize> = (0..self.ranks).filter(|&rank| sections[rank].is_some()).collect();
        (takers.len() >= FEWEST_FOR_TREE && sections.iter().flatten().all(|it| it == wanted)).then_some(())?;
        let parts: Vec<_> = (0..self.ranks).filter_map(|rank| Some((rank, owners.part(wanted, rank)?))).collect();
        (parts.len() <= takers.len().ilog2() as usize).then_some(())?;
        let mut moves = Vec::new();
        for (owner, section) in parts {
            // Those after the owner come first, since the next broadcast is often theirs.
            let (before, after) = takers.split_at(takers.partition_point(|&rank| rank < owner));
            let others = after.iter().chain(before).copied().filter(|&rank| rank != owner);
            let order: Vec<usize> = [owner].into_iter().chain(others).collect();
            for (at, &to) in order.iter().enumerate().skip(1) {
                let round = at.ilog2();
                moves.extend(self.between(order[at - (1 << round)], to, round, address, &section));
            }
        }
        Some(moves)
    }

    /// If this rank is one of the two.
    fn between(&self, from: usize, to: usize, round: u32, address: i64, section: &Section) -> Option<Rc<Move>> {
        let (is_outgoing, peer) = (from == self.rank, if from == self.rank { to } else { from });
        (is_outgoing || to == self.rank)
            .then(|| Rc::new(Move { peer, is_outgoing, round, address, section: section.clone() }))
    }

    /// For owners in two dimensions. A corner goes by way of the neighbour that fetches it anyway, so a
    /// stencil takes four messages and not eight.
    fn relayed_moves(&self, address: i64, owners: &Grid<usize>, sections: &[Option<Section>]) -> Vec<Rc<Move>> {
        let (_, deal) = &owners.deals[0];
        let along = |rank: usize| rank / deal.rank_stride % deal.shares.len() * deal.rank_stride;
        let mut moves = Vec::new();
        for (to, owner) in (0..self.ranks).flat_map(|to| (0..self.ranks).map(move |owner| (to, owner))) {
            let relay = owner - along(owner) + along(to);
            let is_involved = to != owner && [to, owner, relay].contains(&self.rank);
            let Some(section) = sections[to].as_ref().filter(|_| is_involved).and_then(|it| owners.part(it, owner))
            else {
                continue;
            };
            let is_late =
                relay == owner || relay != to && sections[relay].as_ref().is_some_and(|it| it.covers(&section));
            moves.extend(self.between(if is_late { relay } else { owner }, to, is_late.into(), address, &section));
        }
        moves
    }
}
