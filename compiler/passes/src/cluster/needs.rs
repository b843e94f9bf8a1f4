//! Collects all that a run of statements reads and writes, for the ranks to exchange.

use super::classes::Class;
use super::program::{Program, for_each_call};
use super::roles::Role;
use super::touches::{Axis, Describer, Touch};
use farro_analysis::effects::{Unlisted, addressed, visit_call};
use farro_analysis::region::{Access, Agent, Region};
use farro_ir::Objects;
use farro_ir::high::{Call, Stmt, Way};
use std::collections::BTreeSet;

#[derive(Clone, Default)]
pub struct Needs {
    pub touches: Vec<Touch>,
    /// The classes that may be read anywhere.
    pub gathers: BTreeSet<Class>,
    /// Set when something that outlives the statements is written in a place that is not described.
    pub has_stray_write: bool,
}

impl Needs {
    pub fn classes(&self) -> impl Iterator<Item = Class> {
        self.touches.iter().map(|touch| touch.class).chain(self.gathers.iter().copied())
    }

    pub fn written(&self) -> impl Iterator<Item = Class> {
        self.touches.iter().filter(|touch| touch.writes).map(|touch| touch.class)
    }
}

impl Program<'_> {
    /// What the `wanted` accesses of `region`, which consists of `block` in the procedure `proc`, need.
    pub fn needs(
        &self,
        block: &[Stmt],
        region: &Region,
        axes: &[Axis],
        proc: usize,
        wanted: impl Fn(&Access) -> bool,
    ) -> Needs {
        let (mut needs, classes) = (Needs::default(), &self.classes);
        let describer = Describer { region, axes, classes, proc };
        let mut read_by_callees = BTreeSet::new();
        for_each_call(block, |call, _| read_by_callees.extend(self.read_by(call, proc)));
        let outlives = |access: &&Access| !region.reserved.contains_key(&access.object);
        for access in region.accesses.iter().filter(outlives).filter(|access| wanted(access)) {
            match describer.access(access) {
                Some(touches) => touches.into_iter().for_each(|touch| touch.add_to(&mut needs.touches)),
                None => {
                    let class = classes.of_object(proc, access.object);
                    let may_read = if access.agent == Agent::Statement {
                        !access.writes
                    } else {
                        read_by_callees.contains(&class)
                    };
                    needs.gathers.extend(may_read.then_some(class));
                    needs.has_stray_write |= access.writes && !region.is_temporary(access.object);
                }
            }
        }
        for_each_call(block, |call, _| needs.gathers.extend(self.unlisted_reads(call, region.objects, proc)));
        needs
    }

    /// What a callee may read that the caller has no object for: all that it finds by following addresses.
    fn unlisted_reads(&self, call: &Call, objects: &Objects, proc: usize) -> Vec<Class> {
        let read = self.read_by(call, proc);
        match self.roles.of(call) {
            Role::Own(_) if visit_call(call, objects, &mut |_| {}).0 != Unlisted::Nothing => return read,
            Role::Own(_) | Role::Everywhere | Role::Copies => {}
            _ => return Vec::new(),
        }
        let is_described =
            |way| call.digest.iter().flat_map(|digest| &digest.sections).any(|section| section.way == way);
        let beyond = |object| {
            let last = std::iter::successors(Some(object), |&id| Some(objects[id].lends?.0)).take(objects.len()).last();
            self.classes.pointee(self.classes.of_object(proc, last?))
        };
        let args = (0..).zip(&call.args).filter(|(at, _)| !is_described(Way::Arg(*at)));
        let passed = args.filter_map(|(_, arg)| {
            addressed(&arg.value).map_or_else(|| self.classes.of_value(proc, &arg.value), beyond)
        });
        let reaches = (0..).zip(&call.reaches).filter(|(at, reach)| reach.deep && !is_described(Way::Reach(*at)));
        let found = passed
            .chain(reaches.filter_map(|(_, reach)| beyond(reach.object)))
            .flat_map(|class| self.classes.reach(class));
        found.filter(|class| read.contains(class)).collect()
    }
}
