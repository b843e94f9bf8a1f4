//! The procedures of `omp_lib`. Fortran passes each argument by reference, and a logical as an integer.

use super::locks::{Lock, NestedLock};
use super::places::{self, PLACES, Seat};
use super::{Member, cancel, current};
use crate::threads::size::{MOST_THREADS, Size};
use crate::threads::team::WORKER_STACK;
use farro_abi::openmp::{AUTO, DYNAMIC, GUIDED, STATIC};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

const MOST_LEVELS: i32 = 255;
const SCHEDULES: [(&str, i32); 4] = [("static", STATIC), ("dynamic", DYNAMIC), ("guided", GUIDED), ("auto", AUTO)];

/// Read before any thread is bound.
static SIZE: LazyLock<Size> = LazyLock::new(Size::from_environment);
/// How many threads may be in all regions together.
pub static THREAD_LIMIT: LazyLock<i64> =
    LazyLock::new(|| number("OMP_THREAD_LIMIT").unwrap_or(i32::MAX).clamp(1, MOST_THREADS as i32).into());
/// The team size for each level of nesting, the outermost first.
static COUNTS: LazyLock<Vec<i64>> =
    LazyLock::new(|| setting("OMP_NUM_THREADS").split(',').map_while(|count| count.trim().parse().ok()).collect());

/// How long a waiting thread stays awake.
pub static PATIENCE: LazyLock<Duration> = LazyLock::new(|| {
    let milliseconds = parsed("OMP_WAIT_POLICY", "active or passive", |policy| match policy {
        "active" => Some(1000),
        "passive" => Some(0),
        _ => None,
    });
    Duration::from_millis(milliseconds.unwrap_or(1))
});
/// In bytes.
pub static STACK: LazyLock<usize> =
    LazyLock::new(|| parsed("OMP_STACKSIZE", "a size such as 512M", parse_size).unwrap_or(0).max(WORKER_STACK));

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_default().trim().to_ascii_lowercase()
}

/// `None` if the variable is not set, or after a warning.
pub fn parsed<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let written = Some(setting(name)).filter(|written| !written.is_empty())?;
    let value = parse(&written);
    if value.is_none() {
        eprintln!("warning: ignoring {name}={written}: expected {expected}");
    }
    value
}

fn number(name: &str) -> Option<i32> {
    parsed(name, "a whole number", |written| written.parse().ok().filter(|&number| number >= 0))
}

/// A number of kilobytes, unless a letter follows it.
fn parse_size(text: &str) -> Option<usize> {
    let unit = (0..).zip(['b', 'k', 'm', 'g']).find_map(|(power, letter)| Some((text.strip_suffix(letter)?, power)));
    let (count, power) = unit.unwrap_or((text, 1));
    count.trim().parse::<usize>().ok()?.checked_mul(1 << (10 * power))
}

/// What a region inherits from the thread that starts it.
#[derive(Clone, Copy)]
pub struct Settings {
    pub threads: i64,
    pub schedule: (i32, i64),
    pub most_active_levels: i32,
    pub seat: Option<Seat>,
    is_dynamic: bool,
    device: i32,
}

impl Settings {
    pub fn from_environment() -> Settings {
        let is_nested = setting("OMP_NESTED") == "true" || COUNTS.len() > 1 && setting("OMP_NESTED") != "false";
        let schedule = parsed("OMP_SCHEDULE", "static, dynamic, guided or auto, and a chunk", parse_schedule);
        Settings {
            seat: Seat::of_initial_thread(),
            threads: SIZE.threads as i64,
            schedule: schedule.unwrap_or((STATIC, 0)),
            most_active_levels: number("OMP_MAX_ACTIVE_LEVELS")
                .unwrap_or(if is_nested { MOST_LEVELS } else { 1 })
                .min(MOST_LEVELS),
            is_dynamic: setting("OMP_DYNAMIC") == "true",
            device: number("OMP_DEFAULT_DEVICE").unwrap_or(0),
        }
    }

    /// Does what `OMP_DISPLAY_ENV` asks for.
    pub fn announce(self) {
        if !matches!(setting("OMP_DISPLAY_ENV").as_str(), "true" | "verbose") {
            return;
        }
        let schedule = SCHEDULES.iter().find(|(_, kind)| *kind == self.schedule.0).map_or("", |(name, _)| name);
        let places = PLACES.iter().map(|cpus| format!("{cpus:?}").replace('[', "{").replace(']', "}").replace(' ', ""));
        let values = [
            ("_OPENMP", "201511".to_owned()),
            ("OMP_DYNAMIC", self.is_dynamic.to_string()),
            ("OMP_NESTED", (self.most_active_levels > 1).to_string()),
            ("OMP_NUM_THREADS", self.threads.to_string()),
            ("OMP_SCHEDULE", format!("{schedule},{}", self.schedule.1).trim_end_matches(",0").to_owned()),
            ("OMP_PROC_BIND", format!("{:?}", places::policy(0))),
            ("OMP_PLACES", places.collect::<Vec<_>>().join(",")),
            ("OMP_STACKSIZE", format!("{}K", *STACK >> 10)),
            ("OMP_WAIT_POLICY", if PATIENCE.as_secs() > 0 { "active" } else { "passive" }.to_owned()),
            ("OMP_THREAD_LIMIT", THREAD_LIMIT.to_string()),
            ("OMP_MAX_ACTIVE_LEVELS", self.most_active_levels.to_string()),
            ("OMP_CANCELLATION", cancel::IS_ENABLED.to_string()),
            ("OMP_DEFAULT_DEVICE", self.device.to_string()),
            ("OMP_MAX_TASK_PRIORITY", omp_get_max_task_priority().to_string()),
        ];
        let lines = values.map(|(name, value)| format!("  {name} = '{}'\n", value.to_uppercase())).concat();
        eprintln!("OPENMP DISPLAY ENVIRONMENT BEGIN\n{lines}OPENMP DISPLAY ENVIRONMENT END");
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
    Some((SCHEDULES.iter().find(|(known, _)| *known == name.trim())?.1, chunk.trim().parse().ok()?))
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

fn cpus_of(place: i32) -> &'static [usize] {
    usize::try_from(place).ok().and_then(|place| PLACES.get(place)).map_or(&[], Vec::as_slice)
}

fn partition() -> std::ops::Range<usize> {
    current().settings.get().seat.map_or(0..0, |seat| seat.first..seat.first + seat.count)
}

/// # Safety
/// `to` must have room for all the numbers.
unsafe fn write_all(to: *mut i32, numbers: impl Iterator<Item = usize>) {
    // SAFETY: promised by the caller.
    numbers.enumerate().for_each(|(at, number)| unsafe { to.add(at).write(number as i32) });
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
    omp_get_num_procs() -> i32 { SIZE.cpus as i32 }
    omp_get_thread_limit() -> i32 { *THREAD_LIMIT as i32 }
    omp_in_parallel() -> i32 { (active_level() > 0).into() }
    omp_in_final() -> i32 { current().activation().is_final.into() }
    omp_get_cancellation() -> i32 { (*cancel::IS_ENABLED).into() }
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

    omp_get_proc_bind() -> i32 { places::policy(level() as usize) as i32 }
    omp_get_num_places() -> i32 { PLACES.len() as i32 }
    omp_get_place_num() -> i32 { current().settings.get().seat.map_or(-1, |seat| seat.place as i32) }
    omp_get_place_num_procs(place: &i32) -> i32 { cpus_of(*place).len() as i32 }
    omp_get_place_proc_ids(place: &i32, ids: *mut i32) {
        // SAFETY: the caller has room for as many as `omp_get_place_num_procs` says.
        unsafe { write_all(ids, cpus_of(*place).iter().copied()) }
    }
    omp_get_partition_num_places() -> i32 { partition().len() as i32 }
    omp_get_partition_place_nums(places: *mut i32) {
        // SAFETY: the caller has room for as many as `omp_get_partition_num_places` says.
        unsafe { write_all(places, partition()) }
    }

    // The standard's answers for a runtime with one team and no devices.
    omp_get_device_num() -> i32 { 0 }
    omp_get_num_devices() -> i32 { 0 }
    omp_get_initial_device() -> i32 { 0 }
    omp_is_initial_device() -> i32 { 1 }
    omp_get_num_teams() -> i32 { 1 }
    omp_get_team_num() -> i32 { 0 }
}

#[test]
fn reads_a_schedule() {
    let schedules = ["static", "dynamic", "monotonic:guided, 4", "often"].map(parse_schedule);
    assert_eq!(schedules, [Some((STATIC, 0)), Some((DYNAMIC, 0)), Some((GUIDED, 4)), None]);
}

#[test]
fn reads_a_size() {
    let sizes = ["100", "512 m", "1g", "64b", "m", "1t"].map(parse_size);
    assert_eq!(sizes, [Some(100 << 10), Some(512 << 20), Some(1 << 30), Some(64), None, None]);
}
