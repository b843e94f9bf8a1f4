//! The units by number. A statement holds its unit from start to end, so threads never mix their records.

use std::cell::{Cell, UnsafeCell};
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use farro_abi::io::{ERROR_UNIT, INPUT_UNIT, OUTPUT_UNIT};

use super::Unit;
use super::buffer::{Buffer, Identity};
use crate::io::modes::Action;

/// NEWUNIT counts down from here.
const FIRST_NEW_UNIT: i32 = -10;

/// A unit number, connected or not. Slots are never freed, so a thread may remember one.
struct Slot {
    number: i32,
    gate: Mutex<()>,
    /// The thread that holds `gate`, or 0.
    owner: AtomicUsize,
    unit: UnsafeCell<Option<Unit>>,
}

// SAFETY: only the thread that holds `gate` touches `unit`.
unsafe impl Sync for Slot {}

static SLOTS: Mutex<BTreeMap<i32, &'static Slot>> = Mutex::new(BTreeMap::new());

/// The units that OPEN has connected, with their files.
static OPENED: Mutex<Vec<(i32, Identity)>> = Mutex::new(Vec::new());

thread_local! {
    static LAST_SLOT: Cell<Option<&'static Slot>> = const { Cell::new(None) };
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn this_thread() -> usize {
    LAST_SLOT.with(|cell| std::ptr::from_ref(cell).addr())
}

fn preconnected(number: i32) -> Option<Unit> {
    let (descriptor, name, action) = match number.into() {
        INPUT_UNIT => (libc::STDIN_FILENO, "stdin", Action::Read),
        OUTPUT_UNIT => (libc::STDOUT_FILENO, "stdout", Action::Write),
        ERROR_UNIT => (libc::STDERR_FILENO, "stderr", Action::Write),
        _ => return None,
    };
    Some(Unit::new(Buffer::standard(descriptor), name.into(), action))
}

fn slot(number: i32) -> &'static Slot {
    if let Some(slot) = LAST_SLOT.get().filter(|slot| slot.number == number) {
        return slot;
    }
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(crate::program::finish_at_exit);
    let slot = *lock(&SLOTS).entry(number).or_insert_with(|| {
        let unit = UnsafeCell::new(preconnected(number));
        Box::leak(Box::new(Slot { number, gate: Mutex::new(()), owner: AtomicUsize::new(0), unit }))
    });
    LAST_SLOT.set(Some(slot));
    slot
}

/// Access to a unit number's connection.
pub struct Held {
    slot: &'static Slot,
    /// `None` when a statement further out on this thread holds the unit.
    guard: Option<MutexGuard<'static, ()>>,
}

impl Held {
    /// Waits for other threads to finish with the unit.
    pub fn new(number: i32) -> Held {
        let slot = slot(number);
        Held::nested(slot).unwrap_or_else(|| Held::outermost(slot, lock(&slot.gate)))
    }

    fn nested(slot: &'static Slot) -> Option<Held> {
        (slot.owner.load(Ordering::Relaxed) == this_thread()).then(|| Held { slot, guard: None })
    }

    fn outermost(slot: &'static Slot, guard: MutexGuard<'static, ()>) -> Held {
        slot.owner.store(this_thread(), Ordering::Relaxed);
        Held { slot, guard: Some(guard) }
    }

    fn if_free(slot: &'static Slot) -> Option<Held> {
        Held::nested(slot).or_else(|| Some(Held::outermost(slot, slot.gate.try_lock().ok()?)))
    }

    /// The unit, unless another thread is using it.
    pub fn without_waiting(number: i32) -> Option<Held> {
        Held::if_free(slot(number))
    }

    /// An unconnected negative number.
    pub fn new_unit() -> Held {
        let mut candidates = (i32::MIN..=FIRST_NEW_UNIT).rev().filter_map(Held::without_waiting);
        candidates.find(|held| held.is_none() && !held.is_nested()).expect("descriptors run out before numbers do")
    }

    pub fn number(&self) -> i32 {
        self.slot.number
    }

    pub fn is_nested(&self) -> bool {
        self.guard.is_none()
    }

    pub fn connect(&mut self, unit: Unit, identity: Identity) -> &mut Unit {
        lock(&OPENED).push((self.number(), identity));
        self.insert(unit)
    }

    pub fn disconnect(&mut self) -> Option<Unit> {
        lock(&OPENED).retain(|(number, _)| *number != self.slot.number);
        self.take()
    }
}

impl Deref for Held {
    type Target = Option<Unit>;

    fn deref(&self) -> &Option<Unit> {
        // SAFETY: this thread holds the gate, and an outer statement borrows the unit only during its own calls.
        unsafe { &*self.slot.unit.get() }
    }
}

impl DerefMut for Held {
    fn deref_mut(&mut self) -> &mut Option<Unit> {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.slot.unit.get() }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(guard) = self.guard.take() {
            self.slot.owner.store(0, Ordering::Relaxed);
            drop(guard);
            crate::program::interrupt::end_if_asked();
        }
    }
}

/// Writes out the units that no statement is using, and returns whether none with output is left. Safe in a signal handler.
#[cold]
pub fn flush_idle() -> bool {
    let flush = |slot: &&&Slot| {
        let Ok(_gate) = slot.gate.try_lock() else { return i64::from(slot.number) == INPUT_UNIT };
        // SAFETY: this thread holds the gate.
        unsafe { &mut *slot.unit.get() }.iter_mut().for_each(|unit| unit.file.flush_quietly());
        true
    };
    SLOTS.try_lock().is_ok_and(|slots| slots.values().filter(flush).count() == slots.len())
}

/// The unit to which OPEN has connected a file.
pub fn unit_of(file: Identity) -> Option<i32> {
    lock(&OPENED).iter().find(|(_, identity)| *identity == file).map(|(number, _)| *number)
}

/// Every unit used so far. It skips one that another thread does not release soon, so that exit cannot hang.
pub fn all() -> impl Iterator<Item = Held> {
    const PATIENCE_MS: usize = 200;
    let slots: Vec<_> = lock(&SLOTS).values().copied().collect();
    slots.into_iter().filter_map(|slot| {
        (0..PATIENCE_MS).find_map(|_| {
            Held::if_free(slot).or_else(|| {
                std::thread::sleep(Duration::from_millis(1));
                None
            })
        })
    })
}
