//! Directives for DO loops and array statements.

use crate::layout::Directive;
use crate::model::{Model, Subject, View};
use crate::phrases::Phrases;
use crate::sites::{Do, Kind, Site};
use farro_analysis::dependence::Meeting;
use farro_analysis::effects::{Effects, addressed};
use farro_analysis::parallel::{self, LOOP, Obstacle, Parallel, Surroundings};
use farro_analysis::readers::may_read_outside;
use farro_analysis::reductions;
use farro_analysis::region::Region;
use farro_ir::high::{Assertion, Expr, Loop, LoopKind, Stmt, StmtKind, Var, walk};
use farro_ir::{Cond, Effect, ObjectId, Op, Storage};
use farro_passes::loops::{as_loop, has_inner_loop};
use farro_passes::normalize::tree::{any_stmt, is_call, rewrite_upwards, walk_exprs};
use farro_sema::typed::Type;
use itertools::Itertools;
use std::collections::BTreeMap;

/// Work is counted in scalar cycles, but the other compiler will vectorize the loop.
const VECTOR_GAIN: f64 = 2.5;
/// Threads that wait for each other on every row need this many regions' worth of work.
const WAVEFRONT_REGIONS: f64 = 16.0;
const CYCLES_AN_ELEMENT: f64 = 2.0;
/// A loop with fewer iterations leaves the threads to those inside it.
const FEWEST_ITERATIONS: i64 = 4;

pub fn regions(model: &Model, subject: &Subject) -> Vec<crate::Region> {
    let (sites, mut regions) = (&subject.routine.sites, Vec::<crate::Region>::new());
    for (at, site) in sites.iter().enumerate().filter(|_| model.settings.threads) {
        if regions.iter().any(|region| sites[region.sites[0]].holds(site)) {
            continue;
        }
        regions.extend(match &site.kind {
            Kind::Loop(_) => Proof::new(model, subject, at).and_then(Proof::region),
            Kind::Array(size) => workshare(at, site, size, (least_work(model) / CYCLES_AN_ELEMENT) as i64),
            Kind::Call => None,
        });
    }
    regions
}

fn least_work(model: &Model) -> f64 {
    VECTOR_GAIN * model.settings.machine.costs.parallel_region
}

fn workshare(at: usize, site: &Site, size: &Result<i64, String>, least: i64) -> Option<crate::Region> {
    let test = match size {
        Ok(size) => (*size >= least).then(String::new)?,
        Err(size) => format!(" if({size} > {least})"),
    };
    let directives = vec![site.before(format!("parallel workshare{test}")), site.after("end parallel workshare")];
    Some(crate::Region { sites: vec![at], directives })
}

/// For an innermost loop that sums reals, which other compilers leave off their vectors unless told.
pub fn simd(model: &Model, subject: &Subject, at: usize) -> Option<Directive> {
    let mut proof = Proof::new(model, subject, at).filter(Proof::wants_simd)?;
    proof.share_arrays()?;
    proof.suits_simd().then(|| proof.site.before(format!("simd{}", proof.clauses.text())))
}

/// HPF's INDEPENDENT, where it needs no test and no copy of an array.
pub fn independent(model: &Model, subject: &Subject, at: usize) -> Option<Directive> {
    let mut proof = Proof::new(model, subject, at)?;
    proof.share_arrays()?;
    let Clauses { lists, tests } = &proof.clauses;
    (!proof.copies_arrays && tests.is_empty() && !lists.contains_key("lastprivate(")).then_some(())?;
    let clause = |(title, opening): (&str, &str)| {
        let names = lists.iter().filter(|(own, _)| own.starts_with(opening)).flat_map(|(_, names)| names).join(", ");
        if names.is_empty() { names } else { format!(",\n{title}({names})") }
    };
    Some(
        proof
            .site
            .before(format!("INDEPENDENT{}", [("NEW", "private"), ("REDUCTION", "reduction")].map(clause).concat())),
    )
}

#[derive(Default)]
pub struct Clauses {
    /// The names in each, by the text that opens it.
    lists: BTreeMap<String, Vec<String>>,
    pub tests: Vec<String>,
}

impl Clauses {
    pub fn add(&mut self, opening: &str, name: &str) {
        self.lists.entry(opening.to_owned()).or_default().push(name.to_owned());
    }

    pub fn text(&self) -> String {
        let list =
            |(opening, names): (&String, &Vec<String>)| format!("\n{opening}{})", names.iter().unique().join(", "));
        let test = (!self.tests.is_empty()).then(|| format!("\nif({})", self.tests.iter().unique().join(" .and. ")));
        self.lists.iter().map(list).chain(test).collect()
    }
}

/// A loop whose plain scalars all have their clauses.
struct Proof<'a> {
    model: &'a Model<'a>,
    subject: &'a Subject<'a>,
    view: &'a View,
    at: usize,
    site: &'a Site,
    source: &'a Do,
    /// The body as lowered.
    body: &'a [Stmt],
    /// The loop in the view.
    stmt: Stmt,
    phrases: Phrases<'a>,
    clauses: Clauses,
    sums_reals: bool,
    copies_arrays: bool,
}

impl Surroundings for Proof<'_> {
    fn reads_variable(&self, _: Var) -> bool {
        false
    }

    fn may_read_object(&self, object: ObjectId) -> bool {
        may_read_outside(&self.view.proc, self.lp().index, object, &self.view.irregular)
    }

    fn allows_regrouping(&self) -> bool {
        !self.model.settings.strict_arithmetic
    }
}

impl<'a> Proof<'a> {
    fn new(model: &'a Model, subject: &'a Subject, at: usize) -> Option<Proof<'a>> {
        let (site, view) = (subject.routine.sites.get(at)?, subject.views[0].as_ref()?);
        let (Kind::Loop(source), (stmt, values)) = (&site.kind, view.loops.get(&at)?) else { return None };
        let mut loops = subject.statements(site, model).iter().filter_map(as_loop);
        let body = &loops.find(|lp| lp.kind == LoopKind::Counted)?.body;
        (!view.irregular.any_in(std::slice::from_ref(stmt))).then_some(())?;
        let (stmt, phrases, clauses) = (stmt.clone(), Phrases(values), Clauses::default());
        let mut proof = Proof {
            model,
            subject,
            view,
            at,
            site,
            source,
            body,
            stmt,
            phrases,
            clauses,
            sums_reals: false,
            copies_arrays: false,
        };
        proof.share_scalars().map(|()| proof)
    }

    fn lp(&self) -> &Loop {
        as_loop(&self.stmt).expect("a probe lies in a loop")
    }

    fn share_scalars(&mut self) -> Option<()> {
        let scalars = self.subject.scalars(self.at, self.body, self.model)?;
        let mut private = Vec::new();
        for &object in &scalars.written {
            let (name, variable) = self.subject.variable(object, self.model)?;
            let is_index = name == self.source.index;
            if scalars.exposed.contains(&object) {
                self.reduce(object, scalar_reduction(self.body, object)?)?;
                continue;
            }
            private.push(name);
            match scalars.live_after.contains(&object) {
                _ if variable.block.is_some_and(|line| self.site.lines().contains(&line)) => {}
                // OpenMP does not say what the index holds after no iterations.
                true if scalars.unset.contains(&object)
                    || is_index && self.lp().count.as_int().is_none_or(|it| it < 1) =>
                {
                    return None;
                }
                // After no iterations, gfortran hands back a copy that it has not filled.
                true if self.lp().count.as_int().is_none_or(|it| it < 1) => {
                    ["firstprivate(", "lastprivate("].into_iter().try_for_each(|clause| self.copy(clause, object))?
                }
                true => self.copy("lastprivate(", object)?,
                false if is_index => (self.site.can_copy(name, variable)
                    && !self.source.bounds.contains(&self.source.index))
                .then_some(())?,
                false => self.copy("private(", object)?,
            }
        }
        // One that is passed to a procedure is still in memory in the view.
        let is_private = |object: &farro_ir::Object| {
            matches!(object.storage, Storage::Local { .. }) && private.contains(&object.name.as_str())
        };
        let in_memory = self.view.proc.objects.iter().filter(|(_, object)| is_private(object));
        if let StmtKind::Loop(lp) = &mut self.stmt.kind {
            lp.assertions.extend(in_memory.map(|(id, _)| Assertion::Private(id)));
        }
        // OpenMP makes every index private, whatever the clauses say.
        self.site.indices.iter().all(|index| private.contains(&index.as_str())).then_some(())
    }

    /// Names `object` in a clause, if each thread can have a copy that all accesses in the loop go to.
    fn copy(&mut self, opening: &str, object: ObjectId) -> Option<()> {
        let (name, variable) = self.subject.variable(object, self.model)?;
        let objects = &self.subject.written(self.model).objects;
        let is_static = matches!(objects[object].storage, Storage::Static { .. });
        let reaches_original = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Call(call) => {
                call.reaches.iter().any(|reach| objects.may_overlap(objects.root(reach.object), object))
                    || is_static && call.effect == Effect::Anything
                    || variable.is_captured
            }
            _ => false,
        };
        let effects = Effects::of_block(self.body, objects);
        let has_alias =
            effects.reads.iter().chain(&effects.writes).any(|&it| it != object && objects.may_overlap(it, object));
        let is_named = !variable.is_foreign || is_static && self.subject.routine.spells(name);
        let is_fit =
            self.site.can_copy(name, variable) && is_named && !self.source.bounds.iter().contains(&name.to_owned());
        (is_fit && !has_alias && !any_stmt(self.body, &reaches_original)).then(|| self.clauses.add(opening, name))
    }

    fn reduce(&mut self, object: ObjectId, op: Op) -> Option<()> {
        let (_, variable) = self.subject.variable(object, self.model)?;
        let operator = match (op, variable.ty) {
            (Op::Add, Type::Integer(_) | Type::Real(_) | Type::Complex(_)) => "+",
            (Op::Mul, Type::Integer(_) | Type::Real(_)) => "*",
            (Op::Min, Type::Integer(_) | Type::Real(_)) => "min",
            (Op::Max, Type::Integer(_) | Type::Real(_)) => "max",
            (Op::And, Type::Integer(_)) => "iand",
            (Op::Or, Type::Integer(_)) => "ior",
            (Op::Xor, Type::Integer(_)) => "ieor",
            _ => return None,
        };
        let is_allowed = (variable.ty.is_integer() || self.allows_regrouping())
            && (variable.has_fixed_size || variable.is_allocatable);
        (is_allowed && !self.subject.routine.variables.contains_key(operator)).then_some(())?;
        self.sums_reals |= op == Op::Add && variable.ty.is_real();
        self.copy(&format!("reduction({operator}:"), object)
    }

    fn analyze(&self) -> Result<Parallel, Obstacle> {
        parallel::analyze(&Region::of(std::slice::from_ref(&self.stmt), &self.view.proc.objects), self.lp(), self)
    }

    /// The variable that `object` of the view is all of. With `Some(None)` it needs no clause.
    fn variable_of(&self, object: ObjectId) -> Option<Option<ObjectId>> {
        let (objects, root) = (&self.view.proc.objects, self.view.proc.objects.root(object));
        if objects[root].name.is_empty() && matches!(objects[root].storage, Storage::Local { .. }) {
            return Some(None);
        }
        let own = self.subject.own_object(root, self.view, self.model)?;
        let (_, variable) = self.subject.variable(own, self.model)?;
        let is_made_inside = variable.block.is_some_and(|line| self.site.lines().contains(&line));
        (objects.chain(object).count() == 1 + usize::from(variable.is_allocatable))
            .then_some((!self.subject.plain.contains(&own) && !is_made_inside).then_some(own))
    }

    fn share_arrays(&mut self) -> Option<()> {
        let parallel = self.analyze().ok().filter(|it| it.lockstep.is_none() && it.doubtful.is_empty())?;
        let mut condition = parallel.independence.to_expr();
        for scratch in &parallel.scratch {
            let Some(object) = self.variable_of(scratch.object)? else { continue };
            self.copies_arrays = true;
            if scratch.is_always_covered && !scratch.is_copied_in && scratch.last_iteration_wins.is_none() {
                self.copy("private(", object)?;
                continue;
            }
            // Where the test fails, one thread runs on a copy that must do all that the array would.
            self.copy("firstprivate(", object)?;
            condition = condition & scratch.condition.to_expr();
            if let Some(wins) = &scratch.last_iteration_wins {
                self.copy("lastprivate(", object)?;
                condition = condition & wins.to_expr();
            }
        }
        for reduction in &parallel.array_reductions {
            self.copies_arrays = true;
            self.variable_of(reduction.object)?.map_or(Some(()), |object| self.reduce(object, reduction.op))?;
        }
        self.clauses.tests.extend(self.phrases.condition(&condition)?);
        Some(())
    }

    fn wants_simd(&self) -> bool {
        self.sums_reals
            && !has_inner_loop(self.lp())
            && !any_stmt(self.body, &|stmt| is_call(stmt) || !stmt.blocks().is_empty())
    }

    fn suits_simd(&self) -> bool {
        let region = Region::of(std::slice::from_ref(&self.stmt), &self.view.proc.objects);
        let mut places = region.accesses.iter().filter_map(|access| access.place.as_ref());
        let is_short = self.lp().count.as_int().is_some_and(|count| count < 4 * FEWEST_ITERATIONS);
        !(self.copies_arrays || is_short || places.any(|it| region.has_unknown(&it.address)))
            && self.clauses.tests.is_empty()
    }

    fn region(mut self) -> Option<crate::Region> {
        let region = Region::of(std::slice::from_ref(&self.stmt), &self.view.proc.objects);
        let (count, settings) = (self.source.count.as_ref(), self.model.settings);
        let pays = |regions| self.phrases.pays(&self.stmt, &region, count, regions * least_work(self.model), settings);
        let (pays, wavefront_pays) = (pays(1.0)?, pays(WAVEFRONT_REGIONS));
        if self.lp().count.as_int().is_some_and(|count| count < FEWEST_ITERATIONS) {
            return None;
        }
        if matches!(self.analyze(), Err(Obstacle::Memory { .. })) {
            self.clauses.tests = wavefront_pays?;
            return self.wavefront(&region);
        }
        self.share_arrays()?;
        let simd = if self.wants_simd() && self.suits_simd() { " simd" } else { "" };
        self.clauses.tests.extend(pays);
        let index = self.lp().index;
        let is_uneven =
            region.scopes.iter().filter_map(|scope| scope.counted()).any(|(_, count)| count.mentions(index));
        let schedule = if is_uneven { "\nschedule(static, 4)" } else { "" };
        // Without its prefix, a test would turn the vectors off too.
        let clauses = self.clauses.text().replace("\nif(", if simd.is_empty() { "\nif(" } else { "\nif(parallel: " });
        let directives = vec![self.site.before(format!("parallel do{simd}{clauses}{schedule}"))];
        Some(crate::Region { sites: vec![self.at], directives })
    }

    /// Two tightly nested loops whose dependences all point forward along both, around a third that makes waiting cheap.
    fn wavefront(self, region: &Region) -> Option<crate::Region> {
        let inner = Proof::new(self.model, self.subject, self.at + 1).filter(|_| self.source.is_tight)?;
        let (rows, is_next) =
            (region.scope_of(inner.lp().index)?, self.site.holds(inner.site) && inner.site.can_be_closed);
        let is_rectangle =
            !inner.source.bounds.contains(&self.source.index) && region.is_invariant(region.scopes[rows].counted()?.1);
        let has_only_privates =
            self.clauses.lists.keys().chain(inner.clauses.lists.keys()).all(|opening| opening == "private(");
        let uses_no_copy = !inner.source.bounds.iter().any(|name| self.clauses.lists.values().flatten().contains(name));
        (is_next && is_rectangle && has_only_privates && uses_no_copy && inner.site.ends_alone).then_some(())?;
        // Threads do better on a loop inside that needs no waiting.
        (has_inner_loop(inner.lp()) && inner.analyze().is_err() && region.ordered.is_none() && region.exit.is_none())
            .then_some(())?;
        parallel::classify_variables(region, self.lp(), &self).ok()?;
        let accesses = parallel::distinct_accesses(region).into_values().flatten().map(|it| it.access).collect_vec();
        let points_forward = |(a, b): (&&_, &&_)| match [LOOP, rows].map(|lp| region.meeting(a, lp, b, lp)) {
            _ if !region.may_conflict(a, b) => true,
            _ if a.object != b.object || !region.is_within(a.scope, rows) || !region.is_within(b.scope, rows) => false,
            [Meeting::Never, _] | [_, Meeting::Never] => true,
            [Meeting::Apart(down), Meeting::Apart(across)] => down
                .as_constant()
                .zip(across.as_constant())
                .is_some_and(|(down, across)| down.signum() * across.signum() >= 0),
            _ => false,
        };
        accesses.iter().cartesian_product(&accesses).all(points_forward).then_some(())?;
        let previous =
            |source: &Do| Some(format!("{}{:+}", source.index, -source.step.filter(|step| step.abs() == 1)?));
        let (outer_index, inner_index) = (&self.source.index, &inner.source.index);
        let waits = format!(
            "ordered depend(sink: {}, {inner_index}) depend(sink: {outer_index}, {})",
            previous(self.source)?,
            previous(inner.source)?
        );
        let directives = vec![
            self.site.before(format!("parallel do ordered(2){}\nschedule(static, 1)", self.clauses.text())),
            Directive { line: inner.site.span.end.line + 1, closes: true, ..inner.site.before(waits) },
            Directive { line: inner.site.last_line, ..inner.site.before("ordered depend(source)") },
        ];
        Some(crate::Region { sites: vec![self.at, inner.at], directives })
    }
}

/// The operation with which `body`, as lowered, accumulates into the scalar `object`, if it has no other use for it.
fn scalar_reduction(body: &[Stmt], object: ObjectId) -> Option<Op> {
    let mut read = Vec::new();
    walk_exprs(body, &mut |expr| read.extend(if let Expr::Var(var) = expr { Some(*var) } else { None }));
    let (mut body, mut is_passed, uses) = (body.to_vec(), false, read.into_iter().counts());
    walk(&body, &mut |stmt| {
        is_passed |= stmt.exprs().iter().any(|expr| is_call(stmt) && addressed(expr) == Some(object))
    });
    rewrite_upwards(&mut body, &mut |stmt, out| match &stmt.kind {
        // Both parts of a complex number are worked out before either is stored.
        StmtKind::Store(to, Expr::Var(var)) if to.object == object => {
            let mut own = out.iter_mut().rev().take_while(|earlier| earlier.span == stmt.span);
            match own.find(|earlier| earlier.assigned() == [*var]).map(|earlier| &mut earlier.kind) {
                Some(StmtKind::Assign(_, value)) if uses[var] == 1 => {
                    let value = value.take();
                    out.push(StmtKind::Store(to.clone(), value).at(stmt.span));
                }
                _ => out.push(stmt),
            }
        }
        // `if (x > m) m = x` is a selection.
        StmtKind::If {
            condition: condition @ Expr::Op(Op::Cmp(Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge), ..),
            then,
            otherwise,
        } if let ([Stmt { kind: StmtKind::Store(to, value), .. }], []) = (&then[..], &otherwise[..])
            && to.object == object
            && condition.any(|node| *node == to.clone().load(value.ty())) =>
        {
            let selected = condition.clone().select(value.clone(), to.clone().load(value.ty()));
            out.push(StmtKind::Store(to.clone(), selected).at(stmt.span));
        }
        _ => out.push(stmt),
    });
    reductions::of_array(&body, object).filter(|_| !is_passed).map(|(op, _)| op)
}
