//! The procedures of `omp_lib`. Fortran passes each argument by reference, and a logical as an integer.

use super::locks::{Lock, NestedLock};
use super::{Member, current};
use crate::threads::size::{MOST_THREADS, Size};
use farro_abi::openmp::{AUTO, DYNAMIC, GUIDED, STATIC};
use std::sync::LazyLock;
use std::time::Instant;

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
        let setting = |name| std::env::var(name).unwrap_or_default().trim().to_ascii_lowercase();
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
            most_active_levels: (setting("OMP_MAX_ACTIVE_LEVELS") != "0").into(),
            is_dynamic: setting("OMP_DYNAMIC") == "true",
            device: 0,
        }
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

fn active_level() -> i32 {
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
    omp_get_thread_limit() -> i32 { MOST_THREADS as i32 }
    omp_in_parallel() -> i32 { (active_level() > 0).into() }
    omp_in_final() -> i32 { current().activation().is_final.into() }
    omp_get_level() -> i32 { level() }
    omp_get_active_level() -> i32 { active_level() }
    omp_get_ancestor_thread_num(level: &i32) -> i32 { ask_ancestor(*level, |member| member.number) }
    omp_get_team_size(level: &i32) -> i32 { ask_ancestor(*level, |member| member.team.size) }
    omp_get_dynamic() -> i32 { current().settings.get().is_dynamic.into() }
    omp_set_dynamic(is_dynamic: &i32) { change(|it| it.is_dynamic = *is_dynamic != 0) }
    omp_get_max_active_levels() -> i32 { current().settings.get().most_active_levels }
    omp_set_max_active_levels(levels: &i32) { change(|it| it.most_active_levels = (*levels).clamp(0, 1)) }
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
    omp_destroy_lock(lock: &Lock) { lock.clear() }
    omp_set_lock(lock: &Lock) { lock.take() }
    omp_unset_lock(lock: &Lock) { lock.release() }
    omp_test_lock(lock: &Lock) -> i32 { lock.try_take().into() }
    omp_init_nest_lock(lock: &NestedLock) { lock.clear() }
    omp_destroy_nest_lock(lock: &NestedLock) { lock.clear() }
    omp_set_nest_lock(lock: &NestedLock) { lock.take(true); }
    omp_unset_nest_lock(lock: &NestedLock) { lock.release() }
    omp_test_nest_lock(lock: &NestedLock) -> i32 { lock.take(false) as i32 }

    // The standard's answers for a runtime with one active level, one team, no devices and no bound threads.
    omp_get_nested() -> i32 { 0 }
    omp_set_nested(_is_nested: &i32) {}
    omp_get_supported_active_levels() -> i32 { 1 }
    omp_get_cancellation() -> i32 { 0 }
    omp_get_proc_bind() -> i32 { 0 }
    omp_get_num_places() -> i32 { 0 }
    omp_get_max_task_priority() -> i32 { 0 }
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
