//! Finds the messages that bring each rank a section from its owners. All distributed data moves through here.

use super::grid::Grid;
use super::job::Job;
use super::network::Move;
use super::section::Section;
use std::rc::Rc;

impl Job {
    /// This rank's part in it. `sections` has one for each rank.
    pub fn moves(&self, address: i64, owners: &Grid<usize>, sections: &[Option<Section>]) -> Vec<Rc<Move>> {
        let between = |peer: usize, is_outgoing: bool| {
            let (from, to) = if is_outgoing { (self.rank, peer) } else { (peer, self.rank) };
            let section = owners.part(sections[to].as_ref()?, from)?;
            Some(Rc::new(Move { peer, is_outgoing, is_late: false, address, section }))
        };
        self.with_each_peer(between)
    }

    /// Has each rank send its one of `sections` to all the others.
    pub fn moves_to_all(&self, address: i64, sections: &[Option<Section>]) -> Vec<Rc<Move>> {
        let between = |peer: usize, is_outgoing: bool| {
            let section = sections[if is_outgoing { self.rank } else { peer }].clone()?;
            Some(Rc::new(Move { peer, is_outgoing, is_late: false, address, section }))
        };
        self.with_each_peer(between)
    }

    fn with_each_peer(&self, between: impl Fn(usize, bool) -> Option<Rc<Move>>) -> Vec<Rc<Move>> {
        let peers = (0..self.ranks).filter(|&peer| peer != self.rank);
        peers.flat_map(|peer| [between(peer, true), between(peer, false)]).flatten().collect()
    }

    /// Like `moves`, for owners in two dimensions. A corner goes by way of the neighbour that fetches it anyway, so a
    /// stencil takes four messages and not eight.
    pub fn relayed_moves(&self, address: i64, owners: &Grid<usize>, sections: &[Option<Section>]) -> Vec<Rc<Move>> {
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
            let from = if is_late { relay } else { owner };
            if [from, to].contains(&self.rank) {
                let is_outgoing = from == self.rank;
                moves.push(Rc::new(Move {
                    peer: if is_outgoing { to } else { from },
                    is_outgoing,
                    is_late,
                    address,
                    section,
                }));
            }
        }
        moves
    }
}
