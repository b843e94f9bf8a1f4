//! Plans a graph of tasks whose times are known, by critical path and earliest start, with the time that data take to move
//! between threads.

use farro_abi::threads::{MOST_TASKS, TaskNode};

/// From one core's cache to another's. No more than a cache holds has to move.
const BYTES_A_NANOSECOND: i64 = 8;
const MOST_BYTES: i64 = 1 << 20;
/// What it takes to see that a task has ended on another thread.
const SIGNAL_NANOSECONDS: u64 = 100;

#[derive(Clone, Copy)]
pub struct Schedule {
    /// The tasks, those with the longest path to the end of the graph first.
    pub order: [u8; MOST_TASKS],
    /// By task: the member that should run it, and what another would lose in fetching its inputs.
    pub members: [u8; MOST_TASKS],
    pub detours: [u32; MOST_TASKS],
}

fn transfer(node: &TaskNode) -> u64 {
    SIGNAL_NANOSECONDS + (node.bytes.clamp(0, MOST_BYTES) / BYTES_A_NANOSECOND) as u64
}

impl Schedule {
    pub fn of(nodes: &[TaskNode], nanoseconds: &[u32], members: usize) -> Schedule {
        let (count, needs) = (nodes.len(), |late: usize, early: usize| nodes[late].needs >> early & 1 == 1);
        let mut paths = [0u64; MOST_TASKS];
        for task in (0..count).rev() {
            let later = (task + 1..count).filter(|&later| needs(later, task));
            paths[task] = u64::from(nanoseconds[task]) + 1 + later.map(|later| paths[later]).max().unwrap_or(0);
        }
        let mut schedule = Schedule {
            order: std::array::from_fn(|task| task as u8),
            members: [0; MOST_TASKS],
            detours: [0; MOST_TASKS],
        };
        schedule.order[..count].sort_by_key(|&task| std::cmp::Reverse(paths[usize::from(task)]));
        // A task's path is longer than that of any which needs it, so it is placed first.
        let (mut free, mut ends) = ([0u64; MOST_TASKS], [0u64; MOST_TASKS]);
        for task in schedule.order.into_iter().take(count).map(usize::from) {
            let inputs = || (0..task).filter(|&early| needs(task, early));
            let fetch = |early: usize, member: usize| {
                if usize::from(schedule.members[early]) == member { 0 } else { transfer(&nodes[early]) }
            };
            let start = |member: usize| {
                let ready = inputs().map(|early| ends[early]).fold(free[member], u64::max);
                ready + inputs().map(|early| fetch(early, member)).sum::<u64>()
            };
            let member = (0..members.clamp(1, count)).min_by_key(|&member| start(member)).unwrap_or(0);
            let near = inputs().filter(|&early| fetch(early, member) == 0).map(|early| transfer(&nodes[early]));
            schedule.detours[task] = near.sum::<u64>() as u32;
            ends[task] = start(member) + u64::from(nanoseconds[task]);
            (free[member], schedule.members[task]) = (ends[task], member as u8);
        }
        schedule
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(needs: &[u64], bytes: i64, nanoseconds: &[u32]) -> Schedule {
        let node = |&needs| TaskNode { needs, work: 0, bytes, guard: std::ptr::null(), deciders: 0 };
        Schedule::of(&needs.iter().map(node).collect::<Vec<_>>(), nanoseconds, 2)
    }

    #[test]
    fn a_brief_task_is_urgent_if_a_long_one_needs_it() {
        assert_eq!(plan(&[0, 0, 0b10, 0], 0, &[5, 1, 9, 7]).order[..4], [1, 2, 3, 0]);
    }

    #[test]
    fn a_task_stays_with_its_data_unless_moving_them_is_quicker_than_waiting() {
        assert_eq!(plan(&[0, 1, 1], 800, &[9000, 9000, 8000]).members[..3], [0, 0, 1]);
        assert_eq!(plan(&[0, 1, 1], 800_000, &[9000, 9000, 8000]).members[..3], [0, 0, 0]);
    }
}
