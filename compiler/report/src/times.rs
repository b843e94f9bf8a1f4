//! Lays a profile over a program: the time of each statement, construct and procedure, on each thread.

use crate::profile::{Activity, Profile, ProfileError, Spot};
use crate::program::{Chain, Program, StatementId};
use farro_source::FileId;
use farro_source::outline::{Handover, Role};
use itertools::Itertools;
use std::collections::HashMap;

pub struct Times<'a> {
    pub(crate) profile: &'a Profile,
    program: &'a Program,
    files: Vec<Option<FileId>>,
    /// By stack: the statements under way, outermost first.
    pub(crate) paths: Vec<Path>,
    pub(crate) statements: HashMap<StatementId, Time>,
    pub(crate) procedures: HashMap<usize, Time>,
}

#[derive(Default)]
pub(crate) struct Path {
    pub statements: Vec<StatementId>,
    procedures: Vec<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Time {
    /// By thread: the seconds inside it, and those of them in which the thread was not waiting.
    inside: Vec<f64>,
    pub busy: Vec<f64>,
    /// The seconds of all threads in which it was the innermost.
    pub own: f64,
    /// The seconds of all threads in which it computed outside any parallel region.
    pub serial: f64,
    /// How many others lie around it on some stack.
    pub depth: usize,
}

impl Time {
    /// By the clock.
    pub fn seconds(&self) -> f64 {
        self.inside.iter().copied().fold(0.0, f64::max)
    }

    fn add(&mut self, thread: usize, threads: usize, activity: Activity, seconds: f64, is_innermost: bool) {
        [&mut self.inside, &mut self.busy].into_iter().for_each(|all| all.resize(threads, 0.0));
        let when = |condition: bool| if condition { seconds } else { 0.0 };
        self.inside[thread] += seconds;
        self.busy[thread] += when(activity != Activity::Waiting);
        self.own += when(is_innermost && activity != Activity::Waiting);
        self.serial += when(activity == Activity::Serial);
    }
}

impl<'a> Times<'a> {
    pub fn new(profile: &'a Profile, program: &'a Program) -> Result<Times<'a>, ProfileError> {
        let files = profile.find_files(&program.sources)?;
        let mut times = Times {
            profile,
            program,
            files,
            paths: Vec::new(),
            statements: HashMap::new(),
            procedures: HashMap::new(),
        };
        let mut chains = HashMap::new();
        times.paths = profile.stacks.iter().map(|stack| times.path(&stack.sites, &mut chains)).collect();
        for (at, thread) in profile.threads.iter().enumerate() {
            for (stack, seconds) in thread.samples.iter().copied().into_grouping_map().sum() {
                let (path, activity) = (&times.paths[stack], profile.activity(stack, thread));
                let add = |time: &mut Time, is_last| time.add(at, profile.threads.len(), activity, seconds, is_last);
                for (depth, id) in path.statements.iter().unique().enumerate() {
                    let time = times.statements.entry(*id).or_default();
                    time.depth = time.depth.max(depth);
                    add(time, path.statements.last() == Some(id));
                }
                for id in path.procedures.iter().unique() {
                    add(times.procedures.entry(*id).or_default(), path.procedures.last() == Some(id));
                }
            }
        }
        Ok(times)
    }

    pub(crate) fn statement_at(&self, spot: Spot) -> Option<StatementId> {
        self.program.statement_at(self.files[spot.file]?, spot.line, spot.column)
    }

    /// Inlining leaves no frame for a call, so those are found in the call graph. Where several calls could be the
    /// one, none of them gets the time.
    fn path(&self, sites: &[usize], chains: &mut HashMap<(StatementId, usize), Option<Chain>>) -> Path {
        let (program, mut path) = (self.program, Path::default());
        // A region of several tasks or sweeps starts at the place of one of them, but may be running any.
        let spots = sites.iter().enumerate().flat_map(|(at, &site)| {
            let site = &self.profile.sites[site];
            let is_passing = site.role == Role::Call(Handover::Team) && at + 1 < sites.len();
            site.loops.iter().chain((!is_passing).then_some(&site.at))
        });
        // A worker's stack starts with its piece, so it is followed back to the main program too.
        let mut previous = program.main().and_then(|main| program.statements(main).next());
        for id in spots.filter_map(|&spot| self.statement_at(spot)) {
            let caller = previous.filter(|previous| previous.procedure != id.procedure);
            let chain = caller.and_then(|caller| {
                let known = chains.entry((caller, id.procedure));
                // Fusion may have moved the call in from another loop.
                let elsewhere = || program.chain(program.statements(caller.procedure), id.procedure);
                known.or_insert_with(|| program.chain(program.within(caller), id.procedure).or_else(elsewhere)).as_ref()
            });
            let (calls, is_only) = chain.map_or((&[][..], false), |(calls, is_only)| (&calls[..], *is_only));
            path.procedures
                .extend(calls.iter().take(if is_only { usize::MAX } else { 1 }).chain([&id]).map(|id| id.procedure));
            for &step in calls.iter().filter(|_| is_only).chain([&id]) {
                path.statements.extend(program.enclosing(step).collect_vec().into_iter().rev());
            }
            previous = Some(id);
        }
        path
    }
}
