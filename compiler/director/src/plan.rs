//! Holds the director to the user's plan: the order of the passes, and the transformations that it forces or forbids.

use crate::LOOP_PASSES;
use farro_ir::high::Proc;
use farro_passes::Pass;
use farro_source::{Remark, Verdict};

pub use farro_analysis::observed::{Observed, Seen, Site, site};
pub use farro_passes::plan::{Plan, Wishes};

/// The names of the loop passes in their usual order.
pub fn usual_order() -> Vec<&'static str> {
    LOOP_PASSES.iter().map(|pass| pass.name).collect()
}

/// The loop passes in the order of `names`, or why that is impossible.
pub fn order(names: &[String]) -> Result<Vec<&'static Pass<Proc>>, String> {
    let usual = usual_order();
    let mut table = Vec::new();
    for (position, name) in names.iter().enumerate() {
        let pass = LOOP_PASSES.iter().find(|pass| pass.name == name);
        let pass = pass.ok_or_else(|| format!("`{name}` is not a loop pass; they are {}", usual.join(", ")))?;
        let earlier = &names[..position];
        if let Some(missing) = pass.after.iter().find(|needed| !earlier.iter().any(|name| name == *needed)) {
            return Err(format!("`{name}` must come after `{missing}`, since it works on what that pass leaves"));
        }
        let most = usual.iter().filter(|usual| *usual == name).count();
        if earlier.iter().filter(|earlier| *earlier == name).count() == most {
            return Err(format!("`{name}` is listed more than the {most} times that it can run"));
        }
        table.push(*pass);
    }
    let ends = [
        (names.first(), usual[0], "first, since directives speak of the loops as they are written"),
        (names.last(), usual[usual.len() - 1], "last, since no other pass knows about threads and lanes"),
    ];
    match ends.into_iter().find(|(found, needed, _)| found.is_none_or(|found| found != needed)) {
        Some((_, needed, place)) => Err(format!("`{needed}` must come {place}")),
        None => Ok(table),
    }
}

pub(crate) fn loop_passes(plan: &Plan) -> Vec<&'static Pass<Proc>> {
    plan.passes.as_ref().map_or(LOOP_PASSES.to_vec(), |names| order(names).expect("the driver has checked the order"))
}

/// A demand of the plan that was not met.
pub struct Broken {
    pub site: Site,
    pub verdict: Verdict,
    pub is_forced: bool,
    /// The remarks that say why. There may be none.
    pub reasons: Vec<Remark>,
}

/// Takes the refusals out of `remarks`. A loop that has several copies meets a demand if one copy does.
pub fn check(plan: &Plan, remarks: &mut Vec<Remark>) -> Vec<Broken> {
    let refusals: Vec<Remark> = remarks.extract_if(.., |remark| remark.is_refusal).collect();
    let judge = |(&(at, verdict), &is_forced): (&(Site, Verdict), &bool)| {
        let among = |remarks: &[Remark], verdict| -> Vec<Remark> {
            remarks.iter().filter(|it| site(it.span) == at && it.verdict == verdict).cloned().collect()
        };
        let done = among(remarks, verdict);
        (done.is_empty() == is_forced).then(|| {
            let reasons = [done, among(&refusals, verdict), among(remarks, Verdict::Removed)];
            Broken {
                site: at,
                verdict,
                is_forced,
                reasons: reasons.into_iter().find(|it| !it.is_empty()).unwrap_or_default(),
            }
        })
    };
    plan.demands.iter().filter_map(judge).collect()
}
