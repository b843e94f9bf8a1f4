//! WHERE, FORALL and DO CONCURRENT.
//!
//! A construct is one loop nest if no iteration can see another's writes. Otherwise its masks are saved and each
//! statement runs over the whole index space before the next, through a temporary where its own sides overlap.

use crate::Lowerer;
use crate::array::{Array, common_extents, product};
use crate::builder::non_negative;
use crate::control::Range;
use crate::overlap::Calls;
use crate::section::Section;
use crate::tape::Tape;
use crate::value::{Element, Place};
use farro_ir::high::{Expr, LoopKind, Ref};
use farro_ir::{Cond, Scalar};
use farro_sema::typed::{self, Concurrent, Stmt, StmtKind, Type, VarId};
use farro_source::Span;

type Arms = [(Option<typed::Expr>, Vec<Stmt>)];

/// A statement of a WHERE construct with its scalar parts evaluated.
enum Step {
    Assign(Box<Section>, Box<Array>, Span),
    Where(Vec<(Option<Array>, Vec<Step>)>),
}

/// One FORALL of those around a statement.
#[derive(Clone)]
struct Level<'s> {
    header: &'s Concurrent,
    /// The outermost bounds are evaluated once.
    ranges: Option<Vec<Range>>,
    saved_mask: Option<Tape>,
}

/// The elements that a WHERE has given to one of its arms.
#[derive(Clone)]
struct Chosen {
    states: Tape,
    state: i64,
}

/// The state of an element that an enclosing WHERE leaves out. Arms count from `UNDECIDED + 1`.
const EXCLUDED: i64 = 0;
const UNDECIDED: i64 = 1;

/// A deferred write starts with its address and size.
const RECORD_HEADER_BYTES: i64 = 16;

fn state(number: i64) -> Expr {
    Expr::int(Scalar::I32, number)
}

impl Lowerer<'_> {
    pub fn where_construct(&mut self, arms: &Arms) {
        self.frame.is_masked = true;
        if !self.emit_fused_where(arms) {
            self.where_by_statement(&[], None, arms);
        }
        self.frame.is_masked = false;
    }

    fn emit_fused_where(&mut self, arms: &Arms) -> bool {
        let (mut block, is_sound) = self.block(|l| {
            let mut first_assignment_end = None;
            let Some(step) = l.where_step(arms, &mut first_assignment_end) else { return false };
            let mut shapes = Vec::new();
            collect_shapes(&step, &mut shapes);
            let (extents, nest_start) = (l.conform(shapes.iter().map(|shape| &shape[..])), l.frame.block.len());
            l.for_each_index(&extents, |l, indices| l.run_step(&step, indices));
            let (prelude, nest) = l.frame.block.split_at(nest_start);
            l.is_independent(nest, Calls::Elemental)
                && !l.may_see_writes(&prelude[first_assignment_end.unwrap_or(nest_start)..], nest)
        });
        if is_sound {
            self.frame.block.append(&mut block);
        }
        is_sound
    }

    /// Fails on a defined assignment.
    fn where_step(&mut self, arms: &Arms, first_assignment_end: &mut Option<usize>) -> Option<Step> {
        let mut evaluated = Vec::new();
        for (mask, body) in arms {
            let mask = mask.as_ref().map(|mask| self.array(mask));
            let mut steps = Vec::new();
            for stmt in body {
                steps.push(match &stmt.kind {
                    StmtKind::Assign { target, value, .. } => {
                        let from = self.array(value);
                        let step = Step::Assign(Box::new(self.section(target)), Box::new(self.hoist(from)), stmt.span);
                        first_assignment_end.get_or_insert(self.frame.block.len());
                        step
                    }
                    StmtKind::Where(arms) => self.where_step(arms, first_assignment_end)?,
                    _ => return None,
                });
            }
            evaluated.push((mask, steps));
        }
        Some(Step::Where(evaluated))
    }

    fn run_step(&mut self, step: &Step, indices: &[Expr]) {
        match step {
            Step::Assign(to, from, span) => self.at_span(*span, |l| l.scoped(|l| l.assign_element(to, from, indices))),
            Step::Where(arms) => self.run_arms(arms, indices),
        }
    }

    fn run_arms(&mut self, arms: &[(Option<Array>, Vec<Step>)], indices: &[Expr]) {
        let Some(((mask, steps), rest)) = arms.split_first() else { return };
        let holds = mask.as_ref().map_or(true.into(), |mask| self.settled(|l| mask.at(l, indices).truth()));
        self.branch(holds, |l| steps.iter().for_each(|step| l.run_step(step, indices)), |l| l.run_arms(rest, indices));
    }

    fn where_by_statement(&mut self, levels: &[Level], outer: Option<&Chosen>, arms: &Arms) {
        let states = Tape::new(self);
        for (position, (mask, body)) in arms.iter().enumerate() {
            let own = if mask.is_some() { UNDECIDED + 1 + position as i64 } else { UNDECIDED };
            if let Some(mask) = mask {
                self.sweep(levels, outer.map(|outer| &outer.states).into_iter().chain([&states]), &mut |l| {
                    let mask = l.array(mask);
                    let all = l.claim_states(&states, &mask.extents);
                    let outer = outer.filter(|_| position == 0).map(|outer| l.chosen_mask(outer, &mask.extents));
                    l.for_each_index(&mask.extents, |l, indices| {
                        let at = all.at(l, indices).at;
                        if position == 0 {
                            let is_open = outer.map_or(true.into(), |outer| outer.at(l, indices).truth());
                            l.write(at.clone(), is_open.select(state(UNDECIDED), state(EXCLUDED)));
                        }
                        l.when(at.clone().load(Scalar::I32).compare(Cond::Eq, state(UNDECIDED)), |l| {
                            let holds = mask.at(l, indices).truth();
                            l.write(at, holds.select(state(own), state(UNDECIDED)));
                        });
                    });
                });
            }
            let chosen = Chosen { states: states.clone(), state: own };
            body.iter().for_each(|stmt| self.masked_statement(levels, Some(&chosen), stmt));
        }
    }

    fn claim_states(&mut self, states: &Tape, extents: &[Expr]) -> Section {
        let at = states.claim(self, product(extents) * Scalar::I32.bytes());
        self.packed(Place::new(at, Type::Integer(4)), extents.iter().map(|extent| (1.into(), extent.clone())).collect())
    }

    fn chosen_mask(&mut self, chosen: &Chosen, extents: &[Expr]) -> Array {
        let (states, wanted) = (self.claim_states(&chosen.states, extents), chosen.state);
        self.elementwise(vec![states.into()], Element::of(Type::Logical(4)), move |_, mut values| {
            values.remove(0).scalar().compare(Cond::Eq, state(wanted)).into()
        })
    }

    pub fn do_concurrent(&mut self, header: &Concurrent, body: impl Fn(&mut Self)) {
        let ranges = self.ranges(header);
        self.for_each_combination(header, &ranges, LoopKind::Counted, &mut |l, _| {
            let holds = header.mask.as_ref().map_or(true.into(), |mask| l.condition(mask));
            l.when(holds, &body);
        });
    }

    fn ranges(&mut self, header: &Concurrent) -> Vec<Range> {
        header.controls.iter().map(|control| self.range(control)).collect()
    }

    /// Loops over the index variables, the first innermost, and gives `body` their iteration numbers.
    fn for_each_combination(
        &mut self,
        header: &Concurrent,
        ranges: &[Range],
        kind: LoopKind,
        body: &mut dyn FnMut(&mut Self, &[Expr]),
    ) {
        fn nest<'a>(
            l: &mut Lowerer<'a>,
            loops: &[(VarId, &Range)],
            kind: LoopKind,
            outer: &[Expr],
            body: &mut dyn FnMut(&mut Lowerer<'a>, &[Expr]),
        ) {
            let Some((&(variable, range), inner)) = loops.split_last() else { return body(l, outer) };
            l.counted(kind, range.count.clone(), |l, index| {
                let value = l.pin(range.at(index.clone())).into();
                l.with_value(variable, value, |l| nest(l, inner, kind, &[&[index], outer].concat(), body));
            });
        }
        let loops: Vec<_> = header.controls.iter().map(|control| control.variable).zip(ranges).collect();
        nest(self, &loops, kind, &[], body);
    }

    pub fn forall(&mut self, header: &Concurrent, body: &[Stmt]) {
        let level = Level { header, ranges: Some(self.ranges(header)), saved_mask: None };
        let is_simple = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Assign { .. } | StmtKind::PointerAssign { .. });
        let fused = |l: &mut Self| {
            l.sweep(std::slice::from_ref(&level), [], &mut |l| {
                body.iter().for_each(|stmt| l.statement_in_forall(stmt))
            });
        };
        if !(body.iter().all(is_simple) && self.emit_if_independent(fused, Calls::Pure)) {
            self.forall_by_statement(&[], level, body);
        }
    }

    fn statement_in_forall(&mut self, stmt: &Stmt) {
        self.at_span(stmt.span, |l| l.scoped(|l| l.statement(&stmt.kind)));
    }

    fn forall_by_statement<'s>(&mut self, outer: &[Level<'s>], level: Level<'s>, body: &'s [Stmt]) {
        let mut levels = [outer, &[level]].concat();
        if let Some(mask) = &levels[outer.len()].header.mask {
            let tape = Tape::new(self);
            let inner = levels[outer.len()].clone();
            self.sweep(outer, [&tape], &mut |l| {
                l.run_level(
                    &inner,
                    &mut |l, saved| {
                        let holds = l.condition(mask);
                        l.store(saved.expect("the level has a tape"), holds.into());
                    },
                    Some(&tape),
                );
            });
            levels[outer.len()].saved_mask = Some(tape);
        }
        body.iter().for_each(|stmt| self.masked_statement(&levels, None, stmt));
    }

    /// Runs `body` for every combination of one level's indices, with its place on `tape` if there is one.
    fn run_level(&mut self, level: &Level, body: &mut dyn FnMut(&mut Self, Option<Place>), tape: Option<&Tape>) {
        let ranges = level.ranges.clone().unwrap_or_else(|| self.ranges(level.header));
        let saved = tape.map(|tape| {
            let extents = index_space(&ranges);
            self.claim_states(tape, &extents)
        });
        self.for_each_combination(level.header, &ranges, LoopKind::Array, &mut |l, indices| {
            let place = saved.as_ref().map(|saved| saved.at(l, indices));
            body(l, place);
        });
    }

    /// Rewinds `tapes`, then runs `body` for each active combination of the indices of `levels`.
    fn sweep<'t>(
        &mut self,
        levels: &[Level],
        tapes: impl IntoIterator<Item = &'t Tape>,
        body: &mut dyn FnMut(&mut Self),
    ) {
        fn descend<'a>(l: &mut Lowerer<'a>, levels: &[Level], body: &mut dyn FnMut(&mut Lowerer<'a>)) {
            let Some((level, inner)) = levels.split_first() else { return l.scoped(body) };
            let mut visit = |l: &mut Lowerer<'a>, saved: Option<Place>| {
                let holds = match (saved, &level.header.mask) {
                    (Some(saved), _) => saved.load().truth(),
                    (None, mask) => mask.as_ref().map_or(true.into(), |mask| l.condition(mask)),
                };
                l.when(holds, |l| descend(l, inner, body));
            };
            l.run_level(level, &mut visit, level.saved_mask.as_ref());
        }
        tapes.into_iter().for_each(|tape| tape.rewind(self));
        levels.iter().filter_map(|level| level.saved_mask.as_ref()).for_each(|tape| tape.rewind(self));
        descend(self, levels, body);
    }

    /// One statement of a WHERE or FORALL, for all the indices and elements that are active.
    fn masked_statement<'s>(&mut self, levels: &[Level<'s>], chosen: Option<&Chosen>, stmt: &'s Stmt) {
        let tapes = chosen.map(|chosen| &chosen.states);
        self.at_span(stmt.span, |l| {
            l.scoped(|l| match &stmt.kind {
                StmtKind::Forall { header, body } => {
                    l.forall_by_statement(levels, Level { header, ranges: None, saved_mask: None }, body);
                }
                StmtKind::Where(arms) => l.where_by_statement(levels, chosen, arms),
                StmtKind::Assign { target, value, .. } => l.masked_assignment(levels, chosen, target, value),
                StmtKind::PointerAssign { pointer, bounds, target } => {
                    l.deferred_writes(levels, tapes, false, |l, log| {
                        let pointer = l.holder(pointer).expect("the left side is a pointer");
                        let at = l.log_write(log, &pointer.at, pointer.bytes().into());
                        l.point(&crate::descriptor::Holder { at, ..pointer.clone() }, bounds, target);
                        Place::new(pointer.at, Type::Assumed)
                    })
                }
                StmtKind::Call { call, .. } => l.sweep(levels, tapes, &mut |l| match chosen {
                    Some(chosen) => l.masked_call(call, |l, extents| l.chosen_mask(chosen, extents)),
                    None => l.call_statement(call, &[]),
                }),
                _ => l.unsupported("this statement in a WHERE or FORALL"),
            });
        });
    }

    fn masked_assignment(
        &mut self,
        levels: &[Level],
        chosen: Option<&Chosen>,
        target: &typed::Expr,
        value: &typed::Expr,
    ) {
        let tapes = chosen.map(|chosen| &chosen.states);
        let operands = |l: &mut Self| {
            let (from, to) = (l.array(value), l.section(target));
            let mask = chosen.map(|chosen| l.chosen_mask(chosen, &to.extents()));
            (to, l.hoist(from), mask)
        };
        let direct = |l: &mut Self| {
            l.sweep(levels, tapes, &mut |l| {
                let (to, from, mask) = operands(l);
                l.assign_array(&to, from, mask.as_ref());
            });
        };
        if levels.is_empty() {
            return direct(self);
        }
        if self.emit_if_independent(direct, Calls::Pure) || self.emit_through_array(levels, chosen, target, value) {
            return;
        }
        self.deferred_writes(levels, tapes, true, |l, log| {
            let (to, from, mask) = operands(l);
            l.for_each_masked(&to.extents(), mask.as_ref(), |l, indices| {
                let (value, place) = (from.at(l, indices), to.at(l, indices));
                let bytes = l.element_bytes(&place.element);
                let at = l.log_write(log, &place.at, bytes);
                l.initialize(Place { at, ..place }, value);
            });
            to.first
        });
    }

    /// The common case of one FORALL that assigns numbers: all values go to an array, then to their places.
    fn emit_through_array(
        &mut self,
        levels: &[Level],
        chosen: Option<&Chosen>,
        target: &typed::Expr,
        value: &typed::Expr,
    ) -> bool {
        let ([Level { header, ranges: Some(ranges), saved_mask }], None) = (levels, chosen) else { return false };
        if target.rank() > 0 || !(target.ty.is_numeric() || target.ty.is_logical()) {
            return false;
        }
        let (mut block, is_sound) = self.block(|l| {
            let values = l.temporary_array(Element::of(target.ty), &index_space(ranges));
            let mask = saved_mask.as_ref().map(|tape| {
                tape.rewind(l);
                l.claim_states(tape, &index_space(ranges))
            });
            let for_each_active = |l: &mut Self, body: &dyn Fn(&mut Self, Place)| {
                l.for_each_combination(header, ranges, LoopKind::Array, &mut |l, indices| {
                    let is_active = mask.as_ref().map_or(true.into(), |mask| mask.at(l, indices).load().truth());
                    let saved = values.at(l, indices);
                    l.when(is_active, |l| l.scoped(|l| body(l, saved)));
                });
            };
            for_each_active(l, &|l, saved| {
                let value = l.value(value);
                l.store(saved, value);
            });
            let second = |l: &mut Self| {
                for_each_active(l, &|l, saved| {
                    let place = l.place(target);
                    l.store(place, saved.load());
                });
            };
            l.emit_if_independent(second, Calls::Pure)
        });
        if is_sound {
            self.frame.block.append(&mut block);
        }
        is_sound
    }

    /// Notes a write of `bytes` to `to`, and returns where they wait.
    fn log_write(&mut self, log: &Tape, to: &Ref, bytes: Expr) -> Ref {
        let bytes = self.pin(bytes);
        let header = log.claim(self, RECORD_HEADER_BYTES.into());
        self.write(header.clone(), Ref { offset: 0, ..to.clone() }.address());
        self.write(header.field(8), bytes.clone());
        log.claim(self, bytes)
    }

    /// Sweeps with `record`, which logs writes to places like the one that it returns, and then makes the writes.
    fn deferred_writes(
        &mut self,
        levels: &[Level],
        tapes: Option<&Tape>,
        replaces_values: bool,
        record: impl Fn(&mut Self, &Tape) -> Place,
    ) {
        let (log, mut pattern) = (Tape::new(self), None);
        self.sweep(levels, tapes, &mut |l| pattern = Some(record(l, &log)));
        let Some(Place { at: pattern, element }) = pattern else { return };
        let end = self.var_with(log.cursor);
        log.rewind(self);
        self.repeat(|l, done| {
            l.jump_if(Expr::from(log.cursor).compare(Cond::Ge, end), done);
            let header = log.claim(l, RECORD_HEADER_BYTES.into());
            let [address, bytes] = [0, 8].map(|offset| l.pin(header.clone().field(offset).load(Scalar::I64)));
            let (to, from) = (Ref { base: address, dims: Vec::new(), ..pattern }, log.claim(l, bytes.clone()));
            if replaces_values && l.needs_destruction(element.ty) {
                l.destroy(&Place::new(to.clone(), element.ty).into());
                l.move_bytes(to, from, bytes);
            } else {
                l.copy_bytes(to, from, bytes);
            }
        });
    }
}

fn index_space(ranges: &[Range]) -> Vec<Expr> {
    ranges.iter().map(|range| non_negative(range.count.clone())).collect()
}

fn collect_shapes(step: &Step, shapes: &mut Vec<Vec<Expr>>) {
    match step {
        Step::Assign(to, from, _) => shapes.push(common_extents([&to.extents()[..], &from.extents])),
        Step::Where(arms) => {
            for (mask, steps) in arms {
                steps.iter().for_each(|step| collect_shapes(step, shapes));
                shapes.extend(mask.iter().map(|mask| mask.extents.clone()));
            }
        }
    }
}
