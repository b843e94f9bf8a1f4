//! Works out what each rank runs of a nest, and what must travel before and after it.

use super::adopt;
use super::block::Block;
use super::costs::Load;
use super::deferral::Thickness;
use super::grid::Grid;
use super::job::Job;
use super::network::Move;
use super::partition::Chooser;
use super::schedule::{self, Partition, Schedule};
use super::section::Section;
use super::set::{Range, length};
use super::tract::{Copies, Dimension, Tract};
use super::transpose::Transposition;
use super::view::{Iterations, Piece, View};
use farro_abi::dist::{ANY_RANK, EVERY_RANK, Nest, Subscript, Touch};
use std::rc::Rc;

pub type Touches<'a> = [(&'a Touch, &'a [Subscript])];

/// Copies that ranks need, and the moves that bring them unless they are there already.
pub struct Fetch {
    pub tract: Rc<Tract>,
    pub copies: Rc<Copies>,
    pub moves: Vec<Rc<Move>>,
    /// What the rank that lacks most gets.
    pub bytes: i64,
    /// Set if the tract is cut into slabs, so that the copies may be just the edges of those.
    pub edges: Option<Thickness>,
}

/// A tract that a nest uses.
pub struct Use {
    pub block: Rc<Block>,
    pub tract: Rc<Tract>,
    /// Every rank needs most of it.
    pub is_gathered: bool,
    /// What not every rank writes of it.
    pub written: Vec<Range>,
}

#[derive(PartialEq, Clone, Copy)]
pub enum Runners {
    All,
    One(usize),
    Several,
}

/// What the ranks do at one time.
#[derive(Default)]
pub struct Step {
    pub own: Option<Iterations>,
    pub uses: Vec<Use>,
    pub fetches: Vec<Fetch>,
    /// Take writes to their owners, or to everyone.
    pub returns: Vec<Rc<Move>>,
    pub transposition: Option<Transposition>,
}

pub struct Plan {
    pub runners: Runners,
    pub steps: Vec<Step>,
    /// By rank, in the first step. Empty where every rank runs it all.
    pub shares: Rc<[Option<Iterations>]>,
    /// Of all iterations, those that the busiest rank of each step runs.
    pub longest_share: f64,
    pub load: Load,
    /// How many it was made from.
    pub pieces: usize,
    /// Each tract, and whether it was whole.
    states: Vec<(Rc<Tract>, bool)>,
    /// Each block, and its version when planning began.
    versions: Vec<(Rc<Block>, u64)>,
}

impl Plan {
    /// For a nest that every rank runs, and has all it needs for.
    pub fn unshared(nest: &Nest) -> Plan {
        let step = Step { own: Some(schedule::all(nest)), ..Step::default() };
        Plan {
            runners: Runners::All,
            steps: vec![step],
            shares: Rc::new([]),
            longest_share: 1.0,
            load: Load::of(nest.work, &[]),
            pieces: 0,
            states: Vec::new(),
            versions: Vec::new(),
        }
    }

    /// Whether planning the same nest now would give this plan.
    pub fn still_holds(&self) -> bool {
        self.versions.iter().all(|(block, version)| block.version.get() == *version)
            && self.states.iter().all(|(tract, was_whole)| tract.is_whole.get() == *was_whole)
    }
}

fn cut(views: &[Rc<View>]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    views.iter().for_each(|view| view.cut_into(&mut pieces));
    pieces
}

impl Job {
    pub fn plan(&mut self, nest: &Nest, touches: &Touches) -> Plan {
        // An empty inner loop is planned as one iteration, which may write nothing.
        let (all, has_empty_loop, is_empty) =
            (schedule::all(nest), nest.counts.iter().any(|&it| it <= 0), nest.counts[0] <= 0);
        let nest = &Nest { counts: nest.counts.map(|count| count.max(1)), ..*nest };
        let view = |&(touch, subscripts): &(&Touch, &[Subscript])| {
            let mut view = View::new(touch, subscripts, &nest.counts, &self.blocks)?;
            view.is_bounded &= view.block.is_some() || !has_empty_loop;
            view.fills &= !has_empty_loop;
            Some(Rc::new(view))
        };
        let mut views: Vec<Rc<View>> = touches.iter().filter_map(view).collect();
        let versions =
            views.iter().filter_map(|view| view.block.clone()).map(|it| (it.clone(), it.version.get())).collect();

        let may_share = !is_empty && views.iter().all(|it| it.is_bounded || !it.writes);
        views.retain(|view| view.is_bounded);

        let load = Load::of(nest.work, &views);
        let is_shared = if nest.runners == ANY_RANK { may_share } else { nest.runners != EVERY_RANK };
        let mut pieces = cut(&views);
        while let Some(misfit) = pieces.iter().find(|piece| is_shared && piece.view.writes && piece.is_blurred) {
            self.dissolve(misfit.view.block.as_ref().expect("it is in a tract"), misfit.tract.as_ref().expect("it is"));
            pieces = cut(&views);
        }
        let partition = match nest.runners {
            _ if !is_shared => None,
            ANY_RANK => Chooser { nest, pieces: &pieces, costs: &self.costs, load }.choose(),
            _ => Some(Grid::on_rank(0)),
        };
        while self.adopt_one(&pieces, &partition, nest) {
            pieces = cut(&views);
        }
        let states =
            pieces.iter().filter_map(|piece| piece.tract.clone()).map(|it| (it.clone(), it.is_whole.get())).collect();
        if let Some(step) =
            partition.as_ref().filter(|_| !has_empty_loop).and_then(|_| self.transposing_step(nest, &pieces))
        {
            let (steps, longest_share) = (vec![step], 1.0 / self.ranks as f64);
            return Plan {
                runners: Runners::Several,
                steps,
                shares: Rc::new([]),
                longest_share,
                load,
                pieces: 2,
                states,
                versions,
            };
        }
        let schedule = |partition: &Partition| {
            let schedule = Schedule::of(partition, nest, &self.costs)?;
            Some((0..schedule.steps).map(|step| schedule.at(step)).collect::<Vec<_>>())
        };
        let is_safe =
            |steps: &Vec<Vec<_>>| partition.is_some() && steps.iter().all(|shares| writes_are_apart(&pieces, shares));
        let shared = schedule(&partition).filter(is_safe);
        let busy = |steps: &[Vec<Option<_>>]| -> Vec<usize> {
            (0..self.ranks).filter(|&rank| steps.iter().any(|shares| shares[rank].is_some())).collect()
        };
        let runners = match shared.as_deref().map(busy).as_deref() {
            None => Runners::All,
            Some(&[only]) => Runners::One(only),
            Some(_) => Runners::Several,
        };
        pieces.retain(|piece| runners != Runners::All || !piece.view.writes);
        let step = |shares: Vec<Option<Iterations>>| {
            let own = if runners == Runners::All { Some(&all) } else { shares[self.rank].as_ref() };
            let own = own.map(|own| std::array::from_fn(|axis| own[axis].meet(&all[axis])));
            let mut step = Step { own, ..Step::default() };
            pieces.iter().for_each(|piece| self.provide(piece, &shares, runners, &mut step));
            step
        };
        let shares = shared.as_ref().map_or(&[][..], |steps| &steps[0]).into();
        let busiest = |shares: &Vec<Option<Iterations>>| {
            shares.iter().flatten().map(|own| schedule::share_of(own, nest)).fold(0.0, f64::max)
        };
        let longest_share = shared.as_ref().map_or(1.0, |steps| steps.iter().map(busiest).sum());
        let steps = shared.or_else(|| schedule(&None)).into_iter().flatten().map(step).collect();
        Plan { runners, steps, shares, longest_share, load, pieces: pieces.len(), states, versions }
    }

    fn transposing_step(&self, nest: &Nest, pieces: &[Piece]) -> Option<Step> {
        let ((transposition, own), to) =
            (self.plan_transposition(nest, pieces)?, pieces.iter().find(|it| it.view.writes)?);
        let (block, tract) = to.view.block.clone().zip(to.tract.clone())?;
        let uses = vec![Use { block, tract, is_gathered: false, written: vec![to.hull.span()] }];
        Some(Step { own, uses, transposition: Some(transposition), ..Step::default() })
    }

    fn adopt_one(&mut self, pieces: &[Piece], partition: &Partition, nest: &Nest) -> bool {
        let mut orphans: Vec<&Piece> = pieces.iter().filter(|piece| adopt::may_adopt(piece, partition)).collect();
        orphans.sort_by_key(|piece| -piece.hull.bytes());
        let found = orphans.into_iter().find_map(|piece| {
            Some((piece.view.block.as_ref()?, adopt::tract_for(piece, partition.as_ref()?, &nest.counts)?))
        });
        found.map(|(block, tract)| self.blocks.add_tract(block, tract, self.rank)).is_some()
    }

    /// Adds the moves that `piece` needs. Where a write need not happen, the old value is fetched too.
    fn provide(&self, piece: &Piece, shares: &[Option<Iterations>], runners: Runners, step: &mut Step) {
        let sections: Vec<Option<Section>> = shares.iter().map(|own| piece.section(own.as_ref())).collect();
        let address = piece.view.address;
        let (Some(block), Some(tract), Some(owners)) = (&piece.view.block, &piece.tract, &piece.owners) else {
            return step.returns.extend(self.moves_to_all(address, &sections));
        };
        let at = step.uses.iter().position(|it| Rc::ptr_eq(&it.tract, tract)).unwrap_or_else(|| {
            let (block, tract) = (block.clone(), tract.clone());
            step.uses.push(Use { block, tract, is_gathered: false, written: Vec::new() });
            step.uses.len() - 1
        });
        let most = length(&tract.span) / 8 * if runners == Runners::All { 4 } else { 7 };
        step.uses[at].is_gathered |=
            !piece.view.fills && sections.iter().all(|it| it.as_ref().is_some_and(|it| it.bytes() > most));
        step.uses[at].written.extend(piece.view.writes.then(|| piece.hull.span()));
        let lacks = |(rank, it): (usize, &Option<Section>)| Some(piece.foreign_bytes(it.as_ref()?, rank));
        let bytes = sections.iter().enumerate().filter_map(lacks).max().unwrap_or(0);
        if bytes == 0 {
            return;
        }
        let moves = match piece.view.writes {
            true => self.moves(address, owners, &sections),
            false => self.reading_moves(address, owners, &sections),
        };
        if piece.view.writes {
            step.returns.extend(moves.iter().map(|it| it.reversed()));
        }
        if piece.view.fills {
            return;
        }
        let span = piece.hull.span();
        let is_compact = piece.hull.bytes() >= length(&span) / 4 || length(&span) <= length(&tract.span) / 16;
        let is_sliced = matches!(tract.owners.deals[..], [(Dimension { period: None, .. }, _)]);
        let share = (bytes * self.ranks as i64) as f64 / length(&tract.span) as f64;
        let (copies, edges) =
            (Rc::new(Copies { sections, span, is_compact }), is_sliced.then_some(Thickness { bytes, share }));
        step.fetches.push(Fetch { tract: tract.clone(), copies, moves, bytes, edges });
    }
}

/// Whether no rank would hand on bytes that another may have written.
fn writes_are_apart(pieces: &[Piece], shares: &[Option<Iterations>]) -> bool {
    let mut writes = Vec::new();
    for piece in pieces.iter().filter(|piece| piece.view.writes) {
        let sections = shares.iter().enumerate().filter_map(|(rank, own)| Some((rank, piece.section(own.as_ref())?)));
        writes.extend(sections.map(|(rank, section)| (piece, rank, piece.foreign_bytes(&section, rank) > 0, section)));
    }
    writes.iter().filter(|(_, _, travels, _)| *travels).all(|(piece, rank, _, section)| {
        let mut rivals = writes.iter().filter(|(other, by, ..)| by != rank && other.view.address == piece.view.address);
        rivals.all(|(.., other)| section.is_apart_from(other))
    })
}
