//! `OMP_PLACES` and `OMP_PROC_BIND`: which CPUs the threads of a region run on.

use super::library::{parsed, setting};
use farro_abi::openmp::{BIND_CLOSE, BIND_MASTER, BIND_SPREAD};
use std::cell::Cell;
use std::sync::LazyLock;

/// The numbers of its CPUs.
type Place = Vec<usize>;

/// The values of `omp_proc_bind_kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    False,
    True,
    Master = BIND_MASTER as isize,
    Close = BIND_CLOSE as isize,
    Spread = BIND_SPREAD as isize,
}

impl Policy {
    pub fn of_clause(binding: i32) -> Option<Policy> {
        [Policy::Master, Policy::Close, Policy::Spread].into_iter().find(|&policy| policy as i32 == binding)
    }
}

const CPUS: usize = libc::CPU_SETSIZE as usize;

/// One for each level of nesting; the last holds from there on.
static POLICIES: LazyLock<Vec<Policy>> = LazyLock::new(|| {
    let policy = |word: &str| match word.trim() {
        "false" => Some(Policy::False),
        "true" => Some(Policy::True),
        "master" | "primary" => Some(Policy::Master),
        "close" => Some(Policy::Close),
        "spread" => Some(Policy::Spread),
        _ => None,
    };
    parsed("OMP_PROC_BIND", "true, false, master, close or spread", |text| text.split(',').map(policy).collect())
        .unwrap_or(vec![if setting("OMP_PLACES").is_empty() { Policy::False } else { Policy::True }])
});

/// Empty when threads are not bound.
pub static PLACES: LazyLock<Vec<Place>> = LazyLock::new(|| {
    let allowed = if POLICIES[0] == Policy::False { Vec::new() } else { own_cpus() };
    let read = |text: &str| {
        let mut places = named(text, &allowed).or_else(|| listed(text))?;
        places.iter_mut().for_each(|place| place.retain(|cpu| allowed.contains(cpu)));
        places.retain(|place| !place.is_empty());
        (!places.is_empty() || allowed.is_empty()).then_some(places)
    };
    parsed("OMP_PLACES", "threads, cores, sockets or a list of the CPUs that the program may use", read)
        .unwrap_or_else(|| allowed.iter().map(|&cpu| vec![cpu]).collect())
});

/// For the regions that are started at `level`, from 0.
pub fn policy(level: usize) -> Policy {
    POLICIES[level.min(POLICIES.len() - 1)]
}

/// `cores` or `cores(4)`, and the like.
fn named(text: &str, allowed: &[usize]) -> Option<Vec<Place>> {
    let (name, most) = match text.split_once('(') {
        Some((name, count)) => (name, count.strip_suffix(')')?.trim().parse().ok()?),
        None => (text, usize::MAX),
    };
    let siblings = match name.trim() {
        "threads" => None,
        "cores" => Some("thread_siblings_list"),
        "sockets" => Some("core_siblings_list"),
        _ => return None,
    };
    let mut places: Vec<(Option<String>, Place)> = Vec::new();
    for &cpu in allowed {
        let path = siblings.map(|file| format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}"));
        let group = path.and_then(|path| std::fs::read_to_string(path).ok());
        match places.iter_mut().find(|(other, _)| group.is_some() && *other == group) {
            Some((_, place)) => place.push(cpu),
            None => places.push((group, vec![cpu])),
        }
    }
    Some(places.into_iter().map(|(_, place)| place).take(most).collect())
}

/// Such as `{0,1},{2:2}` or `{0:4}:4:4`.
fn listed(text: &str) -> Option<Vec<Place>> {
    let place = |text: &str| match text.strip_prefix('{') {
        Some(cpus) => Some(series(cpus.strip_suffix('}')?, &|cpu| Some(vec![cpu.parse().ok()?]))?.concat()),
        None => Some(vec![text.parse().ok()?]),
    };
    series(&text.replace(' ', ""), &place)
}

/// A list of `first[:count[:stride]]` and of exclusions, `!first`. Places and their CPUs are both written so.
fn series(text: &str, read: &dyn Fn(&str) -> Option<Place>) -> Option<Vec<Place>> {
    let (mut all, mut excluded) = (Vec::new(), Vec::new());
    for item in split_outside_braces(text, ',') {
        if let Some(item) = item.strip_prefix('!') {
            excluded.push(read(item)?);
            continue;
        }
        let parts = split_outside_braces(item, ':');
        let number = |at: usize| parts.get(at).map_or(Some(1), |part| part.parse::<i16>().ok().map(isize::from));
        let (first, count, stride) = (read(parts[0])?, number(1)?, number(2)?);
        (parts.len() <= 3 && (1..=CPUS as isize).contains(&count)).then_some(())?;
        for step in 0..count {
            all.push(first.iter().map(|cpu| cpu.checked_add_signed(step * stride)).collect::<Option<_>>()?);
        }
    }
    all.retain(|place| !excluded.contains(place));
    Some(all)
}

fn split_outside_braces(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let separates = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        character == separator && depth == 0
    };
    text.split(separates).collect()
}

/// A thread's place, and the run of places that the teams which it starts may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub place: usize,
    pub first: usize,
    pub count: usize,
}

thread_local! {
    static BOUND_TO: Cell<Option<usize>> = const { Cell::new(None) };
}

impl Seat {
    /// `None` when threads are not bound.
    pub fn of_initial_thread() -> Option<Seat> {
        (!PLACES.is_empty()).then(|| Seat { place: 0, first: 0, count: PLACES.len() })
    }

    /// In a team of `size` that the thread in this seat starts.
    pub fn of_member(self, number: usize, size: usize, policy: Policy) -> Seat {
        let Seat { place, first, count } = self;
        let further = |steps: usize| first + (place - first + steps) % count;
        match policy {
            Policy::False | Policy::Master => self,
            Policy::Spread if size <= count => {
                let own_part = ((place - first + 1) * size - 1) / count;
                let [start, end] = [0, 1].map(|past| first + ((own_part + number) % size + past) * count / size);
                Seat { place: if number == 0 { place } else { start }, first: start, count: end - start }
            }
            Policy::Spread => {
                let place = further(number * count / size);
                Seat { place, first: place, count: 1 }
            }
            Policy::True | Policy::Close => Seat { place: further(number * count.min(size) / size), ..self },
        }
    }

    pub fn take(self) {
        if BOUND_TO.replace(Some(self.place)) != Some(self.place) {
            run_on(&PLACES[self.place]);
        }
    }
}

/// A thread that starts an outermost region gets all its CPUs back, since the threads and programs that it starts later
/// inherit them.
pub fn keeping_own_cpus(region: impl FnOnce()) {
    let own = (!PLACES.is_empty() && BOUND_TO.get().is_none()).then(own_cpus);
    region();
    if let Some(cpus) = own.filter(|_| BOUND_TO.take().is_some()) {
        run_on(&cpus);
    }
}

fn own_cpus() -> Place {
    // SAFETY: an empty set is valid, the call writes no more than its size, and each number lies in it.
    unsafe {
        let mut mask: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&mask), &mut mask);
        (0..CPUS).filter(|&cpu| libc::CPU_ISSET(cpu, &mask)).collect()
    }
}

/// A thread that the system will not bind runs where it did.
fn run_on(cpus: &[usize]) {
    // SAFETY: an empty set is valid, and each number came from such a set.
    unsafe {
        let mut mask: libc::cpu_set_t = std::mem::zeroed();
        cpus.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut mask));
        libc::sched_setaffinity(0, size_of_val(&mask), &mask);
    }
}

#[test]
fn reads_lists_of_places() {
    for text in ["{0,1},{2,3}", "{0:2}:2:2", "{0:2}, {2:3,!4}, {5}, !{5}"] {
        assert_eq!(listed(text), Some(vec![vec![0, 1], vec![2, 3]]), "{text}");
    }
    assert_eq!(listed("3:2:-2"), Some(vec![vec![3], vec![1]]));
    assert_eq!(["{0", "{0:0}", "0:2:-1", "{0}:1:1:1", "nodes"].map(listed), [const { None }; 5]);
    assert_eq!(named("threads(2)", &[1, 4, 5]), Some(vec![vec![1], vec![4]]));
}

#[test]
fn seats_a_team() {
    let starter = Seat { place: 2, first: 0, count: 8 };
    let places = |size, policy| Vec::from_iter((0..size).map(|number| starter.of_member(number, size, policy).place));
    assert_eq!(places(3, Policy::Master), [2, 2, 2]);
    assert_eq!(places(3, Policy::Close), [2, 3, 4]);
    assert_eq!(places(4, Policy::Spread), [2, 4, 6, 0]);
    assert_eq!(places(16, Policy::Close)[..5], [2, 2, 3, 3, 4]);
    assert_eq!(starter.of_member(1, 2, Policy::Spread), Seat { place: 4, first: 4, count: 4 });
}
