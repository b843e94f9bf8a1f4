//! OpenMP. Its threads must all run at once and keep their numbers, which the automatic team does not promise, so
//! they are a crew of their own.

/// Defines entry points that `farro_abi::openmp` declares.
macro_rules! entries {
    ($(fn $name:ident($($param:ident: $ty:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        const _: farro_abi::openmp::$name::Signature = {
            #[unsafe(export_name = concat!("farro_", stringify!($name)))]
            unsafe extern "C" fn entry($($param: $ty),*) $(-> $result)? $body
            entry
        };
    )*};
}

mod cancel;
mod crew;
mod doacross;
mod library;
mod locks;
mod places;
mod sharing;
mod tasks;
mod threadprivate;

use super::bell::Bell;
use crossbeam::utils::CachePadded;
use farro_abi::openmp::Region;
use library::PATIENCE;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicI64, AtomicPtr, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Once, OnceLock};

/// What the threads of one region share. Each counter only grows, so that a thread may run ahead of the others.
#[derive(Default)]
struct Team {
    size: i64,
    bell: CachePadded<Bell>,
    /// Arrivals at barriers.
    arrivals: CachePadded<AtomicI64>,
    /// Iterations handed out, over all loops with a dynamic schedule.
    claimed: CachePadded<AtomicI64>,
    /// Iterations finished, over all ordered loops.
    finished: CachePadded<AtomicI64>,
    turns: CachePadded<AtomicI64>,
    broadcast: AtomicPtr<u8>,
    /// One for each member, once there is a task.
    queues: OnceLock<Box<[CachePadded<tasks::Queue>]>>,
    unfinished_tasks: CachePadded<AtomicI64>,
    /// How many barriers the maker of some task had passed. Tasks made after a barrier must not hold others at it.
    barriers_before_tasks: AtomicI64,
    doacross: Mutex<doacross::Pending>,
    cancelled: CachePadded<cancel::Cancelled>,
}

impl Team {
    /// Gives up if the region is cancelled, since the thread that it waits for may have left.
    fn wait(&self, counter: &AtomicI64, least: i64) {
        self.bell.wait_until(*PATIENCE, || counter.load(SeqCst) >= least || self.is_cancelled());
    }

    fn queues(&self) -> &[CachePadded<tasks::Queue>] {
        self.queues.get_or_init(|| (0..self.size).map(|_| CachePadded::default()).collect())
    }

    fn announce_tasks(&self, passed_barriers: i64) {
        if self.barriers_before_tasks.load(SeqCst) < passed_barriers {
            self.barriers_before_tasks.fetch_max(passed_barriers, SeqCst);
        }
    }

    fn advance(&self, counter: &AtomicI64, by: i64) {
        counter.fetch_add(by, SeqCst);
        self.bell.ring();
    }
}

/// One thread's part in a region.
struct Member<'a> {
    team: &'a Team,
    number: i64,
    /// The member that started the region.
    parent: Option<&'a Member<'a>>,
    settings: Cell<library::Settings>,
    passed_barriers: Cell<i64>,
    turns: Cell<i64>,
    share: Cell<sharing::Share>,
    /// How many doacross loops it has begun, and the progress of the last.
    doacross: RefCell<(i64, Option<Arc<doacross::Progress>>)>,
    implicit_task: tasks::Activation<'static>,
    /// Null in the implicit task.
    task: Cell<*const tasks::Activation<'static>>,
}

thread_local! {
    static CURRENT: Cell<*const Member<'static>> = const { Cell::new(std::ptr::null()) };
}

/// A thread outside every region is the only member of a team that lasts for ever.
fn current() -> &'static Member<'static> {
    if CURRENT.get().is_null() {
        let team = Box::leak(Box::new(Team { size: 1, ..Team::default() }));
        static ANNOUNCED: Once = Once::new();
        let settings = library::Settings::from_environment();
        ANNOUNCED.call_once(|| settings.announce());
        CURRENT.set(Box::leak(Box::new(Member::new(team, 0, None, settings))));
    }
    // SAFETY: `Member::run` keeps the member alive while it is current, and no caller keeps the reference.
    unsafe { &*CURRENT.get() }
}

impl<'a> Member<'a> {
    fn new(team: &'a Team, number: i64, parent: Option<&'a Member<'a>>, settings: library::Settings) -> Self {
        Member {
            team,
            number,
            parent,
            settings: Cell::new(settings),
            passed_barriers: Cell::new(0),
            doacross: RefCell::default(),
            implicit_task: Default::default(),
            task: Cell::new(std::ptr::null()),
            turns: Cell::new(0),
            share: Cell::default(),
        }
    }

    fn run(&self, work: impl FnOnce()) {
        let outer = CURRENT.replace(std::ptr::from_ref(self).cast());
        work();
        // Others may yet make tasks.
        self.barrier();
        CURRENT.set(outer);
    }

    /// Runs `region` on a team of `threads`, or of the default size for 0.
    fn start_region(&'a self, threads: i64, binding: Option<places::Policy>, region: &dyn Fn()) {
        let (settings, level, active_level) = (self.settings.get(), self.lineage().count(), library::active_level());
        let wanted = if threads > 0 { threads } else { settings.threads };
        let run_on = |threads: i64| {
            let crew = crew::Crew::hire(threads, active_level > 0);
            let team = Team { size: crew.size(), ..Team::default() };
            let work = |number: i64| {
                let mut own = settings.one_level_in(level);
                if let Some(seat) = own.seat.as_mut().filter(|_| team.size > 1) {
                    *seat = seat.of_member(
                        number as usize,
                        team.size as usize,
                        binding.unwrap_or(places::policy(level - 1)),
                    );
                    seat.take();
                }
                Member::new(&team, number, Some(self), own).run(region);
            };
            // SAFETY: the members only read the parent's constant fields.
            unsafe { crew.run(&work) };
        };
        if wanted <= 1 || active_level >= settings.most_active_levels {
            run_on(1);
        } else if active_level > 0 {
            run_on(wanted);
        } else {
            places::keeping_own_cpus(|| super::TEAM.exclusively(|is_free| run_on(if is_free { wanted } else { 1 })));
        }
    }

    /// This member and those that started the regions around it.
    fn lineage(&self) -> impl Iterator<Item = &Member<'a>> {
        std::iter::successors(Some(self), |member| member.parent)
    }

    fn barrier(&self) {
        let (team, number) = (self.team, self.passed_barriers.get() + 1);
        team.advance(&team.arrivals, 1);
        self.help_team(|| {
            if team.is_cancelled() {
                return team.unfinished_tasks.load(SeqCst) == 0;
            }
            team.arrivals.load(SeqCst) >= number * team.size
                && (team.unfinished_tasks.load(SeqCst) == 0 || team.barriers_before_tasks.load(SeqCst) >= number)
        });
        self.passed_barriers.set(number);
    }
}

entries! {
    fn omp_parallel(region: *const u8, frame: *mut u8, threads: i64, binding: i32) {
        // SAFETY: compiled code passes a region.
        let region = unsafe { std::mem::transmute::<*const u8, Region>(region) };
        // SAFETY: the frame is the region's own.
        current().start_region(threads, places::Policy::of_clause(binding), &|| unsafe { region(frame) });
    }

    fn omp_barrier() {
        current().barrier();
    }

    fn omp_flush() {
        std::sync::atomic::fence(SeqCst);
    }

    fn omp_own_number() -> i64 {
        current().number
    }

    fn omp_team_size() -> i64 {
        current().team.size
    }

    fn omp_take_turn() {
        let Member { team, number, turns, .. } = current();
        team.wait(&team.turns, turns.replace(turns.get() + 1) * team.size + number);
        team.cancelled.combining.take();
    }

    fn omp_pass_turn() {
        let team = current().team;
        team.cancelled.combining.release();
        team.advance(&team.turns, 1);
    }

    fn omp_broadcast(address: *mut u8, is_source: i32) -> *mut u8 {
        let member = current();
        if is_source != 0 {
            member.team.broadcast.store(address, SeqCst);
        }
        member.barrier();
        if member.team.is_cancelled() { address } else { member.team.broadcast.load(SeqCst) }
    }
}
