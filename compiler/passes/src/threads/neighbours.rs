//! Lets neighbouring parallel loops share one region, where each iteration needs only iterations near it in the loops
//! before, or none.

use super::doall::Cut;
use crate::loops::{Writer, as_loop};
use crate::normalize::tree::any_stmt;
use farro_abi::threads::{MOST_NEIGHBOURS, Neighbour, team_run_neighbours};
use farro_analysis::dependence::Meeting;
use farro_analysis::region::{Access, Region};
use farro_ir::high::{Expr, Ref, Stmt, StmtKind, Var};
use farro_ir::{Cond, Objects, Symbol};
use itertools::Itertools;

const LONGEST_REACH: i64 = 8;
/// The pairs of references that two loops may cost.
const MOST_PAIRS: usize = 4000;

/// How one loop depends on those before it.
#[derive(Clone, Copy, Default)]
pub struct Link {
    /// Its place among the statements.
    pub position: usize,
    pub needs: u64,
    pub reach: i64,
}

/// The loops that can share a region with the one that `block` starts with. `may_share` accepts a parallel loop that
/// needs no test, no turns and no copies. Only assignments lie between them, and those can run before the region.
pub fn find(block: &[Stmt], objects: &Objects, may_share: impl Fn(&Stmt) -> bool) -> Vec<Link> {
    let is_set_up = |stmt: &Stmt| {
        !any_stmt(std::slice::from_ref(stmt), &|it| !matches!(it.kind, StmtKind::Assign(..) | StmtKind::If { .. }))
    };
    let near = block.iter().take_while(|stmt| may_share(stmt) || is_set_up(stmt));
    let loops = near.positions(&may_share).take(MOST_NEIGHBOURS).collect_vec();
    let [0, .., last] = loops[..] else { return Vec::new() };
    let whole = Region::of(&block[..=last], objects);
    let (mut links, mut results, mut written) = (Vec::<Link>::new(), Vec::<Var>::new(), Vec::new());
    for (position, stmt) in block[..=last].iter().enumerate() {
        let own = Region::of(std::slice::from_ref(stmt), objects);
        // The region delivers the loops' variables only at its end.
        if results.iter().any(|var| own.inputs.contains(var) || own.assigned.contains_key(var)) {
            break;
        }
        let is_early = |access: &&Access| access.scope == 0 || !loops.contains(&position);
        let mut early = own.accesses.iter().filter(is_early);
        if early.any(|read| written.iter().any(|&it| objects.may_overlap(it, read.object))) {
            break;
        }
        if loops.contains(&position) {
            let Some(link) = link(position, &links, block, &whole) else { break };
            links.push(link);
            results.extend(own.exposed.keys());
            written.extend(own.effects.writes.iter().copied());
        }
    }
    if links.len() > 1 { links } else { Vec::new() }
}

fn link(position: usize, earlier: &[Link], block: &[Stmt], whole: &Region) -> Option<Link> {
    let scope = |at: usize| whole.scope_of(as_loop(&block[at])?.index);
    let accesses = |at: usize| {
        let own =
            whole.accesses.iter().filter(|it| it.statement == at && it.scope != 0 && !whole.is_temporary(it.object));
        own.unique_by(|it| (it.object, it.writes, &it.place, whole.loop_of(it.scope))).collect_vec()
    };
    let (mut link, ours) = (Link { position, ..Link::default() }, accesses(position));
    for (bit, other) in earlier.iter().enumerate() {
        let theirs = accesses(other.position);
        for (at, (a, b)) in theirs.iter().cartesian_product(&ours).filter(|(a, b)| whole.may_conflict(a, b)).enumerate()
        {
            match whole.meeting(a, scope(other.position)?, b, scope(position)?) {
                _ if at >= MOST_PAIRS => return None,
                Meeting::Never => {}
                Meeting::Apart(distance) => {
                    link.reach =
                        link.reach.max(distance.as_constant()?.checked_abs().filter(|&it| it <= LONGEST_REACH)?);
                    link.needs |= 1 << bit;
                }
                Meeting::Anytime => return None,
            }
        }
    }
    Some(link)
}

/// Appends the region, once each loop has been cut.
pub fn run(links: &[Link], cuts: Vec<Cut>, writer: &mut Writer) {
    let table = Ref::start(writer.proc.new_local(Some((cuts.len() * size_of::<Neighbour>()) as u64)));
    let on_team = writer.nested(|writer| {
        let words = links.iter().zip(&cuts).flat_map(|(link, Cut { task, pieces, size, .. })| {
            let code = Expr::Function(task.name.clone());
            [code, task.context(), (*pieces).into(), (*size).into(), (link.needs as i64).into(), link.reach.into()]
        });
        (0..).zip(words).for_each(|(at, word)| writer.push(StmtKind::Store(table.clone().field(8 * at), word)));
        let args = vec![table.clone().address(), (cuts.len() as i64).into()];
        let tasks = cuts.iter().map(|cut| &cut.task);
        writer.push(crate::outline::call_of_all(tasks, Symbol::new(team_run_neighbours::ENTRY.symbol), args));
    });
    let call = |Cut { task, .. }: &Cut| task.call(task.name.clone(), vec![task.context(), 0.into()]).at(writer.span);
    let directly = cuts.iter().map(call).collect();
    let has_pieces = cuts.iter().fold(false.into(), |any: Expr, cut| any | Expr::from(cut.pieces).compare(Cond::Gt, 1));
    writer.branch(has_pieces, on_team, directly);
    writer.block.extend(cuts.into_iter().rev().flat_map(|cut| cut.finish));
}

const _: () = assert!(size_of::<Neighbour>() == 6 * 8);
