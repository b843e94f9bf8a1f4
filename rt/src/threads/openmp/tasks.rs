//! Tasks. Each member queues those that it makes, takes the newest back, and steals the oldest of the others.
//! A member whose queue is full runs a new task at once, which is what keeps fine-grained recursion cheap.

use super::{Member, PATIENCE, current};
use farro_abi::openmp::{Region, TASK_FINAL, TASK_OWNS_MEMORY, TASK_UNDEFERRED};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How many tasks a member queues for each thread of its team.
const QUEUED_PER_THREAD: i64 = 4;
/// Tasks that wait for each other cannot run at once. Beyond this many, their maker helps with them.
const MOST_CHILDREN: i64 = 1 << 14;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A task's place among its relatives, which may outlive it.
#[derive(Default)]
struct Family {
    parent: Option<Arc<Family>>,
    unfinished_children: AtomicI64,
}

#[derive(Default)]
struct TaskGroup {
    unfinished: AtomicI64,
    is_cancelled: AtomicBool,
    /// The group around it, where cancellation is on.
    outer: Option<Group>,
}

type Group = Arc<TaskGroup>;

struct Task {
    code: Region,
    frame: Box<[u128]>,
    is_final: bool,
    owns_memory: bool,
    parent: Arc<Family>,
    group: Option<Group>,
    /// The unfinished tasks that it depends on, and one more while it is being made.
    blockers: AtomicI64,
    /// `None` once it has finished.
    successors: Mutex<Option<Vec<Arc<Task>>>>,
}

impl Task {
    fn is_finished(&self) -> bool {
        lock(&self.successors).is_none()
    }

    fn descends_from(&self, ancestor: &Arc<Family>) -> bool {
        std::iter::successors(Some(&self.parent), |family| family.parent.as_ref()).any(|it| Arc::ptr_eq(it, ancestor))
    }
}

#[derive(Default)]
pub struct Queue {
    /// Lets idle members look without locking.
    length: AtomicI64,
    tasks: Mutex<VecDeque<Arc<Task>>>,
}

/// The children that last used one address.
#[derive(Default)]
struct Users {
    writer: Option<Arc<Task>>,
    readers: Vec<Arc<Task>>,
}

/// What only a task that defers others, or starts a group, has to keep.
#[derive(Default)]
struct Ledger {
    groups: Vec<Group>,
    users: HashMap<usize, Users>,
}

/// A task while it runs. A member's implicit task has one too.
#[derive(Default)]
pub struct Activation<'a> {
    /// The task that made this one, if that is waiting for it on the same stack.
    maker: Option<&'a Activation<'a>>,
    family: OnceCell<Arc<Family>>,
    group: Option<&'a Group>,
    ledger: OnceCell<Box<RefCell<Ledger>>>,
    pub is_final: bool,
}

impl Activation<'_> {
    fn family(&self) -> &Arc<Family> {
        self.family.get_or_init(|| {
            Arc::new(Family { parent: self.maker.map(|maker| maker.family().clone()), ..Family::default() })
        })
    }

    fn ledger(&self) -> &RefCell<Ledger> {
        self.ledger.get_or_init(Box::default)
    }

    fn innermost_group(&self) -> Option<Group> {
        let own = self.ledger.get().and_then(|ledger| ledger.borrow().groups.last().cloned());
        own.or_else(|| self.maker.map_or(self.group.cloned(), Activation::innermost_group))
    }

    /// The children that a new one must wait for, given each address that it uses and whether it writes there.
    fn predecessors(&self, uses: &[[i64; 2]]) -> Vec<Arc<Task>> {
        let (ledger, mut found) = (self.ledger().borrow(), Vec::new());
        for &[address, writes] in uses {
            if let Some(Users { writer, readers }) = ledger.users.get(&(address as usize)) {
                found.extend(writer.iter().chain(readers.iter().filter(|_| writes != 0)).cloned());
            }
        }
        found
    }

    fn record(&self, task: &Arc<Task>, uses: &[[i64; 2]]) {
        for &[address, writes] in uses {
            let mut ledger = self.ledger().borrow_mut();
            let users = ledger.users.entry(address as usize).or_default();
            if writes != 0 {
                *users = Users { writer: Some(task.clone()), readers: Vec::new() };
                continue;
            } else if users.readers.len() == users.readers.capacity() {
                users.readers.retain(|reader| !reader.is_finished());
                users.readers.reserve(users.readers.len());
            }
            users.readers.push(task.clone());
        }
    }
}

impl Member<'_> {
    pub(super) fn activation(&self) -> &Activation<'_> {
        // SAFETY: `activate` keeps the activation alive while it is the member's, and no caller keeps the reference.
        unsafe { self.task.get().as_ref() }.unwrap_or(&self.implicit_task)
    }

    /// # Safety
    /// `frame` must be what `code` expects.
    unsafe fn activate(&self, activation: &Activation, code: Region, frame: *mut u8) {
        let outer = self.task.replace(std::ptr::from_ref(activation).cast());
        // SAFETY: promised by the caller.
        unsafe { code(frame) };
        self.task.set(outer);
    }

    /// Whether the tasks of a group need not run. `group` is asked only once something has been cancelled.
    fn has_cancelled(&self, group: impl FnOnce() -> Option<Group>) -> bool {
        self.team.cancelled.has_tasks.load(SeqCst)
            && (self.team.is_cancelled()
                || std::iter::successors(group(), |it| it.outer.clone()).any(|it| it.is_cancelled.load(SeqCst)))
    }

    /// Returns whether the current task has been cancelled, now or before.
    pub(super) fn cancel_group(&self, is_requested: bool) -> bool {
        let group = || self.activation().innermost_group();
        if is_requested && let Some(group) = group() {
            group.is_cancelled.store(true, SeqCst);
        }
        is_requested || self.has_cancelled(group)
    }

    fn queue(&self) -> &Queue {
        &self.team.queues()[self.number as usize]
    }

    fn unblock(&self, task: Arc<Task>) {
        if task.blockers.fetch_sub(1, SeqCst) == 1 {
            lock(&self.queue().tasks).push_back(task);
            self.team.advance(&self.queue().length, 1);
        }
    }

    /// A member that waits within a task may only run its descendants, which cannot need a lock that it holds.
    fn take(&self, ancestor: Option<&Arc<Family>>) -> Option<Arc<Task>> {
        let (before, after) = self.team.queues.get()?.split_at(self.number as usize);
        let fits = |task: &Arc<Task>| ancestor.is_none_or(|ancestor| task.descends_from(ancestor));
        let queues = after.iter().chain(before).enumerate();
        queues.filter(|(_, queue)| queue.length.load(SeqCst) > 0).find_map(|(distance, queue)| {
            let mut tasks = lock(&queue.tasks);
            let position = if distance == 0 { tasks.iter().rposition(fits) } else { tasks.iter().position(fits) }?;
            queue.length.fetch_sub(1, SeqCst);
            tasks.remove(position)
        })
    }

    fn execute(&self, task: &Task) {
        let family = Arc::new(Family { parent: Some(task.parent.clone()), ..Family::default() }).into();
        let activation =
            Activation { family, group: task.group.as_ref(), is_final: task.is_final, ..Activation::default() };
        if task.owns_memory || !self.has_cancelled(|| task.group.clone()) {
            // SAFETY: the frame is a copy of the one that came with the code, which only reads it.
            unsafe { self.activate(&activation, task.code, task.frame.as_ptr().cast_mut().cast()) };
        }
        let successors = lock(&task.successors).take();
        successors.into_iter().flatten().for_each(|successor| self.unblock(successor));
        for counter in task.group.iter().map(|group| &group.unfinished).chain([&task.parent.unfinished_children]) {
            counter.fetch_sub(1, SeqCst);
        }
        self.team.advance(&self.team.unfinished_tasks, -1);
    }

    fn help(&self, ancestor: Option<&Arc<Family>>, is_done: impl Fn() -> bool) {
        loop {
            // Once either has happened, the bell may ask again.
            let (found, has_ended) = (Cell::new(None), Cell::new(false));
            self.team.bell.wait_until(*PATIENCE, || {
                if !has_ended.get() && !is_done() {
                    let Some(task) = self.take(ancestor) else { return false };
                    found.set(Some(task));
                }
                has_ended.set(true);
                true
            });
            let Some(task) = found.take() else { return };
            self.execute(&task);
        }
    }

    /// Runs any of the team's tasks until `is_done`.
    pub(super) fn help_team(&self, is_done: impl Fn() -> bool) {
        self.help(None, is_done);
    }

    fn help_descendants(&self, is_done: impl Fn() -> bool) {
        self.help(Some(self.activation().family()), is_done);
    }

    fn defer(&self, code: Region, frame: Box<[u128]>, is_final: bool, owns_memory: bool, uses: &[[i64; 2]]) {
        let maker = self.activation();
        let (parent, group) = (maker.family().clone(), maker.innermost_group());
        self.team.announce_tasks(self.passed_barriers.get());
        for counter in group
            .iter()
            .map(|group| &group.unfinished)
            .chain([&parent.unfinished_children, &self.team.unfinished_tasks])
        {
            counter.fetch_add(1, SeqCst);
        }
        let (blockers, successors) = (AtomicI64::new(1), Mutex::new(Some(Vec::new())));
        let task = Arc::new(Task { code, frame, is_final, owns_memory, parent, group, blockers, successors });
        if !uses.is_empty() {
            for predecessor in maker.predecessors(uses) {
                if let Some(successors) = &mut *lock(&predecessor.successors) {
                    task.blockers.fetch_add(1, SeqCst);
                    successors.push(task.clone());
                }
            }
            maker.record(&task, uses);
        }
        self.unblock(task);
        let children = &maker.family().unfinished_children;
        if children.load(SeqCst) > MOST_CHILDREN {
            self.help_descendants(|| children.load(SeqCst) < MOST_CHILDREN / 2);
        }
    }
}

entries! {
    fn omp_task(code: *const u8, frame: *mut u8, frame_bytes: i64, flags: i32, uses: *const i64, use_count: i64) {
        // SAFETY: compiled code passes a region, and that many pairs.
        let (code, uses) = unsafe {
            let uses = if use_count == 0 { &[] } else { std::slice::from_raw_parts(uses.cast::<[i64; 2]>(), use_count as usize) };
            (std::mem::transmute::<*const u8, Region>(code), uses)
        };
        let (member, maker) = (current(), current().activation());
        let is_final = maker.is_final || flags & TASK_FINAL != 0;
        let owns_memory = flags & TASK_OWNS_MEMORY != 0;
        if !owns_memory && member.has_cancelled(|| maker.innermost_group()) {
            return;
        } else if member.team.size > 1 && !maker.is_final && flags & TASK_UNDEFERRED == 0 {
            if !uses.is_empty() || member.queue().length.load(SeqCst) < QUEUED_PER_THREAD * member.team.size {
                // SAFETY: the frame has that many bytes, in slots of 16.
                let slots = (0..frame_bytes as usize / 16).map(|slot| unsafe { frame.cast::<u128>().add(slot).read_unaligned() });
                return member.defer(code, slots.collect(), is_final, owns_memory, uses);
            }
        } else if !uses.is_empty() && member.team.size > 1 {
            for predecessor in maker.predecessors(uses) {
                member.help_descendants(|| predecessor.is_finished());
            }
        }
        // SAFETY: the frame is the task's own.
        unsafe { member.activate(&Activation { maker: Some(maker), is_final, ..Activation::default() }, code, frame) };
    }

    fn omp_wait_for_children() {
        let (member, own) = (current(), current().activation());
        if let Some(family) = own.family.get() {
            member.help_descendants(|| family.unfinished_children.load(SeqCst) == 0);
            if let Some(ledger) = own.ledger.get() {
                ledger.borrow_mut().users.clear();
            }
        }
    }

    fn omp_begin_group() {
        let own = current().activation();
        let outer = if *super::cancel::IS_ENABLED { own.innermost_group() } else { None };
        own.ledger().borrow_mut().groups.push(Arc::new(TaskGroup { outer, ..TaskGroup::default() }));
    }

    fn omp_end_group() {
        let group = current().activation().ledger().borrow_mut().groups.pop().unwrap_or_default();
        current().help_descendants(|| group.unfinished.load(SeqCst) == 0);
    }

    fn omp_default_task_count() -> i64 {
        let size = current().team.size;
        if size == 1 { 1 } else { QUEUED_PER_THREAD * size }
    }
}
