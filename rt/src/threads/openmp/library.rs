//! The procedures of `omp_lib`. Fortran passes each argument by reference, and a logical as an integer.

use super::locks::{Lock, NestedLock};
use super::{Member, current};
use crate::threads::size::{MOST_THREADS, Size};
use farro_abi::openmp::{AUTO, DYNAMIC, GUIDED, STATIC};
use std::sync::LazyLock;
use std::time::Instant;

const MOST_LEVELS: i32 = 255;

/// How many threads may be in all regions together.
pub static THREAD_LIMIT: LazyLock<i64> =
    LazyLock::new(|| number("OMP_THREAD_LIMIT").unwrap_or(i32::MAX).clamp(1, MOST_THREADS as i32).into());
/// The team size for each level of nesting, the outermost first.
static COUNTS: LazyLock<Vec<i64>> =
    LazyLock::new(|| setting("OMP_NUM_THREADS").split(',').map_while(|count| count.trim().parse().ok()).collect());

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_default().trim().to_ascii_lowercase()
}

fn number(name: &str) -> Option<i32> {
    let written = Some(setting(name)).filter(|written| !written.is_empty())?;
    let number = written.parse().ok().filter(|&number| number >= 0);
    if number.is_none() {
        eprintln!("warning: ignoring {name}={written}: expected a whole number");
    }
    number
}

/// What a region inherits from the thread that starts it.
#[derive(Clone, Copy)]
pub struct Settings {
    pub threads: i64,
    pub schedule: (i32, i64),
    pub most_active_levels: i32,
    is_dynamic: bool,
    device: i32,
}

impl Settings {
    pub fn from_environment() -> Settings {
        let is_nested = setting("OMP_NESTED") == "true" || COUNTS.len() > 1 && setting("OMP_NESTED") != "false";
        let written = setting("OMP_SCHEDULE");
        let schedule = parse_schedule(&written).unwrap_or_else(|| {
            eprintln!(
                "warning: ignoring OMP_SCHEDULE={written}: expected static, dynamic, guided or auto, and a chunk"
            );
            (STATIC, 0)
        });
        Settings {
            threads: Size::from_environment().threads as i64,
            schedule,
            most_active_levels: number("OMP_MAX_ACTIVE_LEVELS")
                .unwrap_or(if is_nested { MOST_LEVELS } else { 1 })
                .min(MOST_LEVELS),
            is_dynamic: setting("OMP_DYNAMIC") == "true",
            device: number("OMP_DEFAULT_DEVICE").unwrap_or(0),
        }
    }

    /// What the members of a region at `level`, from 1, start with.
    pub fn one_level_in(self, level: usize) -> Settings {
        Settings { threads: COUNTS.get(level).map_or(self.threads, |&count| count.max(1)), ..self }
    }
}

/// `[modifier:]kind[,chunk]`
fn parse_schedule(text: &str) -> Option<(i32, i64)> {
    let text = text.rsplit(':').next()?;
    let (name, chunk) = text.split_once(',').unwrap_or((text, "0"));
    let kinds = [("", STATIC), ("static", STATIC), ("dynamic", DYNAMIC), ("guided", GUIDED), ("auto", AUTO)];
    Some((kinds.iter().find(|(known, _)| *known == name.trim())?.1, chunk.trim().parse().ok()?))
}

fn change(edit: impl FnOnce(&mut Settings)) {
    let mut settings = current().settings.get();
    edit(&mut settings);
    current().settings.set(settings);
}

fn level() -> i32 {
    current().lineage().count() as i32 - 1
}

pub fn active_level() -> i32 {
    current().lineage().filter(|member| member.team.size > 1).count() as i32
}

/// -1 if there is no such level.
fn ask_ancestor(wanted: i32, question: fn(&Member) -> i64) -> i32 {
    let ancestor = usize::try_from(level() - wanted).ok().and_then(|distance| current().lineage().nth(distance));
    ancestor.map_or(-1, |member| question(member) as i32)
}

macro_rules! procedures {
    ($($name:ident($($param:ident: $ty:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(export_name = concat!("farro_", stringify!($name)))]
        extern "C" fn $name($($param: $ty),*) $(-> $result)? $body
    )*};
}

procedures! {
    omp_get_thread_num() -> i32 { current().number as i32 }
    omp_get_num_threads() -> i32 { current().team.size as i32 }
    omp_get_max_threads() -> i32 { current().settings.get().threads as i32 }
    omp_set_num_threads(threads: &i32) { change(|it| it.threads = (*threads).clamp(1, MOST_THREADS as i32).into()) }
    omp_get_num_procs() -> i32 { Size::from_environment().cpus as i32 }
    omp_get_thread_limit() -> i32 { *THREAD_LIMIT as i32 }
    omp_in_parallel() -> i32 { (active_level() > 0).into() }
    omp_in_final() -> i32 { current().activation().is_final.into() }
    omp_get_level() -> i32 { level() }
    omp_get_active_level() -> i32 { active_level() }
    omp_get_ancestor_thread_num(level: &i32) -> i32 { ask_ancestor(*level, |member| member.number) }
    omp_get_team_size(level: &i32) -> i32 { ask_ancestor(*level, |member| member.team.size) }
    omp_get_dynamic() -> i32 { current().settings.get().is_dynamic.into() }
    omp_set_dynamic(is_dynamic: &i32) { change(|it| it.is_dynamic = *is_dynamic != 0) }
    omp_get_max_active_levels() -> i32 { current().settings.get().most_active_levels }
    omp_set_max_active_levels(levels: &i32) { change(|it| it.most_active_levels = (*levels).clamp(0, MOST_LEVELS)) }
    omp_get_supported_active_levels() -> i32 { MOST_LEVELS }
    omp_get_nested() -> i32 { (current().settings.get().most_active_levels > 1).into() }
    omp_set_nested(is_nested: &i32) { change(|it| it.most_active_levels = if *is_nested != 0 { MOST_LEVELS } else { 1 }) }
    omp_get_max_task_priority() -> i32 { number("OMP_MAX_TASK_PRIORITY").unwrap_or(0) }
    omp_set_schedule(kind: &i32, chunk: &i32) { change(|it| it.schedule = (kind & i32::MAX, (*chunk).max(0).into())) }
    omp_get_schedule(kind: &mut i32, chunk: &mut i32) {
        let schedule = current().settings.get().schedule;
        (*kind, *chunk) = (schedule.0, schedule.1 as i32);
    }
    omp_get_default_device() -> i32 { current().settings.get().device }
    omp_set_default_device(device: &i32) { change(|it| it.device = *device) }
    omp_get_wtime() -> f64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_secs_f64()
    }
    omp_get_wtick() -> f64 { 1e-9 }

    omp_init_lock(lock: &Lock) { lock.clear() }
    omp_init_lock_with_hint(lock: &Lock, _hint: &i32) { lock.clear() }
    omp_destroy_lock(lock: &Lock) { lock.clear() }
    omp_set_lock(lock: &Lock) { lock.take() }
    omp_unset_lock(lock: &Lock) { lock.release() }
    omp_test_lock(lock: &Lock) -> i32 { lock.try_take().into() }
    omp_init_nest_lock(lock: &NestedLock) { lock.clear() }
    omp_init_nest_lock_with_hint(lock: &NestedLock, _hint: &i32) { lock.clear() }
    omp_destroy_nest_lock(lock: &NestedLock) { lock.clear() }
    omp_set_nest_lock(lock: &NestedLock) { lock.take(true); }
    omp_unset_nest_lock(lock: &NestedLock) { lock.release() }
    omp_test_nest_lock(lock: &NestedLock) -> i32 { lock.take(false) as i32 }

    // The standard's answers for a runtime with one team, no devices and no bound threads.
    omp_get_cancellation() -> i32 { 0 }
    omp_get_proc_bind() -> i32 { 0 }
    omp_get_num_places() -> i32 { 0 }
    omp_get_place_num() -> i32 { -1 }
    omp_get_place_num_procs(_place: &i32) -> i32 { 0 }
    omp_get_place_proc_ids(_place: &i32, _ids: *mut i32) {}
    omp_get_partition_num_places() -> i32 { 0 }
    omp_get_partition_place_nums(_places: *mut i32) {}
    omp_get_device_num() -> i32 { 0 }
    omp_get_num_devices() -> i32 { 0 }
    omp_get_initial_device() -> i32 { 0 }
    omp_is_initial_device() -> i32 { 1 }
    omp_get_num_teams() -> i32 { 1 }
    omp_get_team_num() -> i32 { 0 }
}

#[test]
fn reads_a_schedule() {
    let schedules = ["", "dynamic", "monotonic:guided, 4", "often"].map(parse_schedule);
    assert_eq!(schedules, [Some((STATIC, 0)), Some((DYNAMIC, 0)), Some((GUIDED, 4)), None]);
}
