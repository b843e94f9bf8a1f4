//! Loop nests whose iterations are handed out: by the team, or to the tasks of a TASKLOOP.

use super::word;
use crate::Lowerer;
use crate::array::{linear_index, product};
use crate::builder::non_negative;
use crate::control::{Destination, Range};
use farro_abi::openmp as abi;
use farro_ir::high::{self, Expr, LoopKind, Ref};
use farro_ir::{Cond, Op, Scalar};
use farro_sema::typed::{self, Nest, Share, StmtKind};

/// Keeps the stride of a team's chunks from overflowing.
const LONGEST_CHUNK: i64 = 1 << 48;

/// The loops of a nest, outermost first, each with its variable.
#[derive(Clone)]
pub struct Space {
    loops: Vec<(Ref, Range)>,
    counts: Vec<Expr>,
    /// How many of them are collapsed into the iterations that are handed out.
    shared: usize,
}

impl Space {
    pub fn size(&self) -> Expr {
        product(&self.counts[..self.shared])
    }
}

/// Whether an array statement has become some numbers and then one nest, which carries none of them along.
fn is_one_nest(block: &[high::Stmt]) -> bool {
    let [numbers @ .., high::Stmt { kind: high::StmtKind::Loop(nest), .. }] = block else { return false };
    let mut is_plain = numbers.iter().all(|stmt| matches!(stmt.kind, high::StmtKind::Assign(..)));
    high::walk(&nest.body, &mut |inner| {
        is_plain &= !numbers.iter().any(|stmt| stmt.assigned().iter().any(|var| inner.assigned().contains(var)))
    });
    is_plain
}

impl Lowerer<'_> {
    /// Evaluates the bounds of the outermost `depth` loops.
    pub(super) fn space(&mut self, nest: &Nest, depth: usize) -> Space {
        let (mut loops, mut counts) = (Vec::new(), Vec::new());
        for stmt in nest.work.nested_loops().take(depth) {
            let StmtKind::Do { control, .. } = &stmt.kind else { unreachable!("a nest has only loops") };
            let variable = self.place(&self.program.variable_expr(control.variable, self.frame.span)).at;
            let range = self.range(control);
            counts.push(self.pin(non_negative(range.count.clone())));
            loops.push((variable, range));
        }
        Space { loops, counts, shared: nest.collapsed }
    }

    pub(super) fn share(&mut self, share: &Share) {
        let space = self.space(&share.nest, share.nest.collapsed.max(share.doacross_depth));
        let size = self.pin(space.size());
        let chunk = share.chunk.as_ref().map_or(0.into(), |chunk| self.pinned_index(chunk));
        self.run(
            abi::omp_share::ENTRY,
            vec![size.clone(), word(share.schedule), chunk.clone(), word(share.is_ordered.into())],
        );
        if share.doacross_depth > 0 {
            self.run(abi::omp_begin_doacross::ENTRY, vec![size.clone(), product(&space.counts[space.shared..])]);
            self.frame.doacross = Some(space.clone());
        }
        let run = |l: &mut Self, start, end| l.iterations(&share.nest, &space, start, end);
        self.before(Destination::Cancel(abi::CANCEL_SHARE), |l| match share.schedule {
            abi::STATIC if share.chunk.is_some() && !share.is_ordered => l.for_each_dealt_chunk(size, chunk, run),
            _ => l.for_each_chunk(run),
        });
    }

    /// Like `for_each_chunk`, for chunks that go round the team. They may be too short to repay a call each.
    fn for_each_dealt_chunk(&mut self, size: Expr, chunk: Expr, body: impl FnOnce(&mut Self, Expr, Expr)) {
        let chunk = self.pin(chunk.binary(Op::Max, 1).binary(Op::Min, LONGEST_CHUNK));
        let [own, threads] = [abi::omp_own_number::ENTRY, abi::omp_team_size::ENTRY].map(|it| self.ask(it, Vec::new()));
        let (first, stride) = (self.pin(own * chunk.clone()), self.pin(threads * chunk.clone()));
        let count = (size.clone() - first.clone() + stride.clone() - 1) / stride.clone();
        self.counted(LoopKind::Generated, count, |l, round| {
            let start = l.pin(first + round * stride);
            let end = start.clone() + chunk.clone();
            let end = l.pin(if chunk.as_int() == Some(1) { end } else { end.binary(Op::Min, size) });
            body(l, start, end);
        });
    }

    /// Runs `body` on the start and end of each chunk that this thread gets of the loop being shared.
    fn for_each_chunk(&mut self, body: impl FnOnce(&mut Self, Expr, Expr)) {
        let limits = self.scratch(16.into());
        self.repeat(|l, done| {
            let has_more = l.ask(abi::omp_next_chunk::ENTRY, vec![limits.clone().address()]);
            l.jump_if(has_more.compare(Cond::Eq, word(0)), done);
            let [start, end] = [0, 8].map(|offset| l.pin(limits.clone().field(offset).load(Scalar::I64)));
            body(l, start, end);
        });
    }

    pub(super) fn workshare(&mut self, body: &[typed::Stmt]) {
        for (position, stmt) in body.iter().enumerate() {
            if position > 0 {
                self.run(abi::omp_barrier::ENTRY, Vec::new());
            }
            let mut stmt = stmt.clone();
            if let StmtKind::Assign { target, reallocate, .. } = &mut stmt.kind {
                // OpenMP forbids an array to change its shape here.
                *reallocate &= target.rank() == 0;
            }
            let (mut block, ()) = self.block(|l| l.statements(std::slice::from_ref(&stmt)));
            let is_divisible =
                matches!(stmt.kind, StmtKind::Assign { .. } | StmtKind::Where(_) | StmtKind::Forall { .. })
                    && is_one_nest(&block);
            let Some(high::StmtKind::Loop(mut nest)) = block.pop_if(|_| is_divisible).map(|last| last.kind) else {
                let is_master = self.is_thread(0.into());
                self.when(is_master, |l| l.frame.block.append(&mut block));
                continue;
            };
            self.frame.block.append(&mut block);
            self.run(abi::omp_share::ENTRY, vec![nest.count.take(), word(abi::STATIC), 0.into(), word(0)]);
            // The scalars must be read before any thread changes an element.
            self.run(abi::omp_barrier::ENTRY, Vec::new());
            self.frame.span = stmt.span;
            self.for_each_chunk(|l, start, end| {
                l.counted(nest.kind, end - start.clone(), |l, offset| {
                    l.set(nest.index, start + offset);
                    l.frame.block.append(&mut nest.body);
                })
            });
        }
    }

    /// Runs those from `start` to just before `end`, of which there is at least one. The innermost collapsed loop stays
    /// a plain loop, so that it can be vectorized.
    pub(super) fn iterations(&mut self, nest: &Nest, space: &Space, start: Expr, end: Expr) {
        let inner = space.shared - 1;
        let innermost = nest.work.nested_loops().nth(inner).expect("the nest is that deep");
        let StmtKind::Do { id, promises, body, .. } = &innermost.kind else { unreachable!("a nest has only loops") };
        // `origin` is the number of the first iteration in the row.
        let run = |l: &mut Self, origin: Expr, first: Expr, count: Expr| {
            let (variable, range) = &space.loops[inner];
            let (part, count) = (range.from(l, first.clone()), l.pin(count));
            l.at_span(innermost.span, |l| {
                l.counted(LoopKind::Counted, count, |l, index| {
                    l.write(variable.clone(), part.at(index.clone()));
                    l.reset_private_numbers(promises);
                    if let Some((number, each)) = &nest.numbered {
                        let number = l.place(number).at;
                        l.write(number, origin + first + index);
                        l.statements(each);
                    }
                    l.before(Destination::Cycle(*id), |l| l.statements(body));
                });
                l.promise(promises, 1);
            });
        };
        if inner == 0 {
            run(self, 0.into(), start.clone(), end.clone() - start);
        } else {
            let length = space.counts[inner].clone();
            let first_row = self.pin(start.clone() / length.clone());
            let rows = (end.clone() - 1) / length.clone() - first_row.clone() + 1;
            self.counted(LoopKind::Generated, rows, |l, offset| {
                let row = l.pin(first_row + offset);
                let mut rest = row.clone();
                for ((variable, range), count) in space.loops.iter().zip(&space.counts).take(inner).rev() {
                    let index = l.pin(rest.clone().binary(Op::Rem, count.clone()));
                    l.write(variable.clone(), range.at(index));
                    rest = l.pin(rest / count.clone());
                }
                let origin = l.pin(row * length.clone());
                let first = l.pin(non_negative(start - origin.clone()));
                run(l, origin.clone(), first.clone(), (end.clone() - origin).binary(Op::Min, length) - first);
            });
        }
        if !nest.last.is_empty() {
            self.when(end.compare(Cond::Eq, space.size()), |l| {
                space.loops[..=inner].iter().for_each(|(variable, range)| l.write(variable.clone(), range.last()));
                l.statements(&nest.last);
            });
        }
    }

    /// DEPEND (SINK) for the iteration with these values or, with none, DEPEND (SOURCE) for the current one.
    pub(super) fn doacross(&mut self, sink: &[typed::Expr]) {
        // In a loop that is not shared, earlier iterations are done already.
        let Some(space) = self.frame.doacross.clone() else { return };
        let (mut indices, mut exists) = (Vec::new(), Expr::from(true));
        for (level, (variable, range)) in space.loops.iter().enumerate() {
            let value = sink.get(level).map_or(range.value_in(variable.clone()), |value| self.index(value));
            let (index, is_exact) = range.iteration_of(self.pin(value));
            let index = self.pin(index);
            exists = exists & is_exact & index.clone().compare(Cond::Ult, space.counts[level].clone());
            indices.push(index);
        }
        let position = |levels: std::ops::Range<usize>| {
            let (indices, counts): (Vec<_>, Vec<_>) =
                levels.rev().map(|level| (indices[level].clone(), space.counts[level].clone())).unzip();
            linear_index(&indices, &counts)
        };
        let args = vec![position(0..space.shared), position(space.shared..indices.len())];
        match sink {
            [] => self.run(abi::omp_post::ENTRY, args),
            _ => self.when(exists, |l| l.run(abi::omp_await::ENTRY, args)),
        }
    }
}
