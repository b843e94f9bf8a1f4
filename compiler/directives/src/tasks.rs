//! Sections for neighbouring calls and serial loops that touch nothing in common.

use crate::loops::Clauses;
use crate::model::{Model, Subject};
use crate::phrases::Phrases;
use crate::sites::Kind;
use crate::{Region, callees};
use farro_analysis::effects::Effects;
use farro_ir::{ObjectId, Storage, Symbol};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

/// A serial loop takes longer than its operations would, since each waits for the one before.
const SLOWDOWN: f64 = 2.0;

struct Task {
    site: usize,
    effects: Effects,
    /// The scalars that it alone has a use for.
    private: BTreeSet<ObjectId>,
    tests: Vec<String>,
}

/// `loops` are the procedure's other regions, and `threaded` the procedures that lead to any.
pub fn regions(model: &Model, subject: &Subject, loops: &[Region], threaded: &FxHashSet<&Symbol>) -> Vec<Region> {
    let sites = &subject.routine.sites;
    let mut groups: Vec<Vec<Task>> = Vec::new();
    for (at, site) in sites.iter().enumerate().filter(|_| model.settings.threads) {
        let mut taken = loops.iter().map(|region| &sites[region.sites[0]]);
        let is_taken = taken.any(|other| other.holds(site) || site.holds(other))
            || callees(subject.statements(site, model)).iter().any(|(callee, _)| threaded.contains(callee));
        let Some(task) = (!is_taken).then(|| task(model, subject, at)).flatten() else { continue };
        let joins = |group: &&mut Vec<Task>| {
            group.last().map(|last| last.site) == site.follows
                && group.iter().all(|other| are_apart(&task, other, subject, model))
        };
        match groups.iter_mut().find(joins) {
            Some(group) => group.push(task),
            None => groups.push(vec![task]),
        }
    }
    let mut regions: Vec<Region> = Vec::new();
    for group in groups.iter().filter(|group| group.len() > 1) {
        if !regions.iter().flat_map(|region| &region.sites).any(|&outer| sites[outer].holds(&sites[group[0].site])) {
            regions.extend(sections(group, subject, model));
        }
    }
    regions
}

fn task(model: &Model, subject: &Subject, at: usize) -> Option<Task> {
    let (site, view) = (&subject.routine.sites[at], subject.views[1].as_ref()?);
    let ((stmt, values), statements) = (view.loops.get(&at)?, subject.statements(site, model));
    let effects = Effects::of_block(statements, &subject.written(model).objects);
    let is_fit = site.can_be_closed && !matches!(site.kind, Kind::Array(_)) && !effects.ordered && !effects.unknown;
    let alone = std::slice::from_ref(stmt);
    (is_fit && !view.irregular.any_in(alone)).then_some(())?;
    let region = farro_analysis::region::Region::of(alone, &view.proc.objects);
    let tests = Phrases(values).pays(
        stmt,
        &region,
        None,
        model.settings.machine.costs.parallel_region / SLOWDOWN,
        model.settings,
    )?;
    let scalars = subject.scalars(at, statements, model)?;
    let is_private = |id: &ObjectId| !scalars.exposed.contains(id) && !scalars.live_after.contains(id);
    let private: BTreeSet<_> = scalars.written.iter().copied().filter(is_private).collect();
    // OpenMP makes the index of each loop in a region private, whatever the clauses say.
    let is_listed = |index: &String| private.iter().any(|&id| subject.written(model).objects[id].name == *index);
    site.indices.iter().all(is_listed).then_some(Task { site: at, effects, private, tests })
}

fn are_apart(a: &Task, b: &Task, subject: &Subject, model: &Model) -> bool {
    let objects = &subject.written(model).objects;
    let disturbs = |a: &Task, b: &Task| {
        let is_shared = |id: &&ObjectId| {
            let is_temporary = objects[**id].name.is_empty() && matches!(objects[**id].storage, Storage::Local { .. });
            !(is_temporary || a.private.contains(id) && b.private.contains(id))
        };
        a.effects.writes.iter().filter(is_shared).any(|&id| b.effects.may_touch(id, objects))
    };
    !disturbs(a, b) && !disturbs(b, a)
}

fn sections(group: &[Task], subject: &Subject, model: &Model) -> Option<Region> {
    let (sites, mut clauses) = (&subject.routine.sites, Clauses::default());
    for task in group {
        for &object in &task.private {
            let (name, variable) = subject.variable(object, model)?;
            if !variable.block.is_some_and(|line| sites[task.site].lines().contains(&line)) {
                sites[task.site].can_copy(name, variable).then(|| clauses.add("private(", name))?;
            }
        }
        clauses.tests.extend(task.tests.iter().cloned());
    }
    let mut directives = vec![sites[group[0].site].before(format!("parallel sections{}", clauses.text()))];
    directives.extend(group.iter().map(|task| sites[task.site].before("section")));
    directives.push(sites[group.last()?.site].after("end parallel sections"));
    Some(Region { sites: group.iter().map(|task| task.site).collect(), directives })
}
