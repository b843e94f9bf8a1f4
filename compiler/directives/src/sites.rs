//! Finds the statements at which OpenMP's rules allow a directive, and the variables that a clause may name.

use crate::jumps::{Target, all_in, bodies, is_closed, targets};
use crate::layout::Directive;
use farro_sema::typed::{
    self, Body, Dimensions, Expr, ExprKind, LoopControl, Program, Stmt, StmtKind, Storage, Subscript, Type,
};
use farro_source::{FileId, SourceMap, Span};
use farro_syntax::{Form, ast};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::HashMap;
use std::ops::RangeInclusive;

/// Other compilers keep private copies on the stack of each thread.
const LARGEST_COPY: u64 = 1 << 18;

pub struct Routine {
    pub span: Span,
    /// Each before those inside it.
    pub sites: Vec<Site>,
    pub variables: FxHashMap<String, Variable>,
    /// Those of its text, in lower case, that no USE statement renames.
    words: FxHashSet<String>,
}

/// A statement that has its lines to itself, and that no jump enters or leaves.
pub struct Site {
    pub span: Span,
    pub last_line: u32,
    /// False for a loop that ends on the same statement as the one around it.
    pub can_be_closed: bool,
    /// Its last line holds nothing but END DO.
    pub ends_alone: bool,
    /// Of all the loops in it.
    pub indices: Vec<String>,
    /// The variables that an ASSOCIATE around it gives other names.
    associated: Vec<String>,
    /// The site that is the statement just before it.
    pub follows: Option<usize>,
    pub kind: Kind,
}

pub enum Kind {
    Loop(Box<Do>),
    Call,
    /// An assignment or WHERE that works element by element, with the size of its target: a number, or Fortran text.
    Array(Result<i64, String>),
}

pub struct Do {
    pub index: String,
    pub step: Option<i64>,
    /// Fortran text for about how often it runs, where it is harmless to evaluate that once more.
    pub count: Option<String>,
    /// The variables in its bounds.
    pub bounds: Vec<String>,
    /// Its body is one statement, and no jump goes to that one's end.
    pub is_tight: bool,
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub ty: Type,
    /// A number or logical that only its name leads to.
    pub is_plain: bool,
    /// A clause may name it, and its copies will fit.
    can_be_copied: bool,
    pub is_allocatable: bool,
    pub has_fixed_size: bool,
    /// An internal procedure uses it.
    pub is_captured: bool,
    /// It belongs to another scope, where it may have another name.
    pub is_foreign: bool,
    /// The line of the BLOCK that declares it, if it is made anew each time.
    pub block: Option<u32>,
}

impl Site {
    pub fn lines(&self) -> RangeInclusive<u32> {
        self.span.start.line..=self.last_line
    }

    pub fn holds(&self, other: &Site) -> bool {
        self.lines().contains(&other.span.start.line)
    }

    pub fn can_copy(&self, name: &str, variable: Variable) -> bool {
        variable.can_be_copied && !self.associated.iter().any(|other| other == name)
    }

    pub fn before(&self, text: impl Into<String>) -> Directive {
        let line = self.span.start.line;
        Directive { file: self.span.file, line, model: line, closes: false, text: text.into() }
    }

    pub fn after(&self, text: &str) -> Directive {
        Directive { line: self.last_line + 1, closes: true, ..self.before(text) }
    }
}

impl Routine {
    /// Whether a variable of another scope goes by its own name here.
    pub fn spells(&self, name: &str) -> bool {
        self.words.contains(name)
    }

    pub fn move_to(&mut self, file: FileId) {
        self.sites.iter_mut().map(|site| &mut site.span).chain([&mut self.span]).for_each(|span| span.file = file);
    }
}

pub fn routines(tree: &ast::File, program: &Program, sources: &SourceMap, form: Form) -> Vec<Routine> {
    let text = &sources.files()[0].text;
    let lines = farro_source::lines(text.as_bytes()).map(|line| &text[line]).collect();
    let (ends, in_namelists, renamed) = Default::default();
    let mut file = File { program, sources, form, lines, ends, in_namelists, renamed };
    tree.units.iter().for_each(|unit| file.note_unit(unit));
    let allows = |body: &&Body| {
        let procedure = &program[body.procedure];
        !procedure.is_pure && !procedure.is_elemental && body.entries.is_empty() && procedure.span.file == FileId(0)
    };
    program.bodies.iter().filter(allows).map(|body| file.routine(body)).filter(|it| !it.sites.is_empty()).collect()
}

struct File<'a> {
    program: &'a Program,
    sources: &'a SourceMap,
    form: Form,
    lines: Vec<&'a str>,
    /// The last statement of each DO loop, and whether it is the loop's alone.
    ends: FxHashMap<Span, (Span, bool)>,
    in_namelists: FxHashSet<&'a str>,
    renamed: FxHashSet<&'a str>,
}

impl<'a> File<'a> {
    fn note_unit(&mut self, unit: &'a ast::Unit) {
        for decl in &unit.decls {
            match &decl.kind {
                ast::DeclKind::Namelist(groups) => {
                    self.in_namelists
                        .extend(groups.iter().flat_map(|group| &group.members).map(|name| name.text.as_str()));
                }
                ast::DeclKind::Use(used) => {
                    for item in used.items.iter().filter(|item| item.local.is_some()) {
                        for spec in item.local.iter().chain([&item.remote]) {
                            if let ast::GenericKind::Name(name) = &spec.kind {
                                self.renamed.insert(name);
                            }
                        }
                    }
                }
                _ => {}
            }
        }
        self.note_ends(&unit.body, None);
        unit.contains.iter().for_each(|inner| self.note_unit(inner));
    }

    fn note_ends(&mut self, block: &[ast::Stmt], around: Option<Span>) {
        for stmt in block {
            match &stmt.kind {
                ast::StmtKind::Do(lp) => {
                    self.ends.insert(stmt.span, (lp.end, around != Some(lp.end)));
                    self.note_ends(&lp.body, Some(lp.end));
                }
                ast::StmtKind::If { arms, otherwise } => {
                    arms.iter().map(|arm| &arm.body).chain(otherwise).for_each(|body| self.note_ends(body, None));
                }
                ast::StmtKind::SelectCase { cases, .. } => {
                    cases.iter().for_each(|case| self.note_ends(&case.body, None))
                }
                ast::StmtKind::Associate { body, .. } | ast::StmtKind::Block { body, .. } => self.note_ends(body, None),
                _ => {}
            }
        }
    }

    fn routine(&self, body: &Body) -> Routine {
        let span = self.program[body.procedure].span;
        let text = self.sources.text(span.to(body.end)).to_lowercase();
        let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let words = words.filter(|word| !self.renamed.contains(word)).map(str::to_owned).collect();
        let mut routine = Routine { span, sites: Vec::new(), variables: self.variables(body), words };
        let jumps = all_in(&body.stmts).into_iter().flat_map(targets).counts();
        self.find_sites(&body.stmts, &jumps, &mut routine);
        routine
    }

    fn variables(&self, body: &Body) -> FxHashMap<String, Variable> {
        let program = self.program;
        let internals = program.bodies.iter().filter(|inner| inner.host == Some(body.procedure));
        let captured: FxHashSet<_> = internals.flat_map(|inner| &inner.captured).collect();
        let describe =
            |id: &typed::VarId| (program[*id].name.clone(), self.variable(&program[*id], captured.contains(id)));
        let statics = program.variables.keys().filter(|&id| matches!(program[id].storage, Storage::Static { .. }));
        let statics = statics.into_group_map_by(|&id| &program[id].name).into_values().filter(|ids| ids.len() == 1);
        let foreign =
            statics.map(|ids| describe(&ids[0])).map(|(name, it)| (name, Variable { is_foreign: true, ..it }));
        // The indices of FORALL come last, and lose to a variable of the same name.
        let mut variables: FxHashMap<_, _> = foreign.chain(body.variables.iter().rev().map(describe)).collect();
        let mut unclear = Vec::new();
        for stmt in all_in(&body.stmts) {
            match &stmt.kind {
                StmtKind::Block { variables: declared, .. } => {
                    for (id, (name, variable)) in declared.iter().map(|id| (id, describe(id))) {
                        let block = matches!(program[*id].storage, Storage::Local).then_some(stmt.span.start.line);
                        let is_known = variables.insert(name, Variable { block, ..variable }).is_some();
                        unclear.extend((is_known || block.is_none()).then_some(*id));
                    }
                }
                StmtKind::Associate { names, .. } => unclear.extend(names.iter().map(|(name, _)| *name)),
                _ => {}
            }
        }
        unclear.into_iter().for_each(|id| _ = variables.remove(&program[id].name));
        variables
    }

    fn variable(&self, variable: &typed::Variable, is_captured: bool) -> Variable {
        let (decl, bytes) = (&variable.decl, self.program.storage_size(&variable.decl));
        let is_alone = !(variable.is_target || variable.is_volatile || variable.is_optional || decl.is_pointer)
            && match variable.storage {
                Storage::InBlock { block, .. } => self.program[block].linkage.is_some(),
                Storage::Local | Storage::Dummy | Storage::Result | Storage::Static { .. } => true,
                _ => false,
            };
        let fits = match &decl.dims {
            Dimensions::Scalar => !decl.is_allocatable,
            // Old code declares a dummy of any length as `w(1)`.
            Dimensions::Explicit(_)
                if matches!(variable.storage, Storage::Dummy) && decl.shape().contains(&Some(1)) =>
            {
                false
            }
            Dimensions::Explicit(_) => {
                bytes.map_or(decl.rank() == 1 && !decl.is_assumed_size(), |it| it <= LARGEST_COPY)
            }
            _ => decl.is_allocatable,
        };
        let is_number = decl.ty.is_numeric() || decl.ty.is_logical();
        Variable {
            ty: decl.ty,
            is_plain: is_alone && is_number && decl.dims == Dimensions::Scalar && fits,
            can_be_copied: is_alone && is_number && fits && !self.in_namelists.contains(variable.name.as_str()),
            is_allocatable: decl.is_allocatable,
            has_fixed_size: bytes.is_some(),
            is_captured,
            is_foreign: false,
            block: None,
        }
    }

    fn find_sites(&self, block: &[Stmt], jumps: &HashMap<Target, usize>, routine: &mut Routine) {
        let mut follows = None;
        for stmt in block {
            let site = self.site(stmt, follows, routine).filter(|_| is_closed(stmt, jumps));
            follows = site.is_some().then_some(routine.sites.len());
            routine.sites.extend(site);
            use StmtKind::{Associate, Block, Do, If, Named, SelectCase, While};
            if matches!(
                stmt.kind,
                Do { .. }
                    | While { .. }
                    | If { .. }
                    | SelectCase { .. }
                    | Named { .. }
                    | Block { .. }
                    | Associate { .. }
            ) {
                let first = routine.sites.len();
                bodies(stmt).into_iter().for_each(|body| self.find_sites(body, jumps, routine));
                if let Associate { names, .. } = &stmt.kind {
                    let roots = names.iter().filter_map(|(_, it)| Some(self.program[it.root_variable()?].name.clone()));
                    routine.sites[first..].iter_mut().for_each(|site| site.associated.extend(roots.clone()));
                }
            }
        }
    }

    fn site(&self, stmt: &Stmt, follows: Option<usize>, routine: &Routine) -> Option<Site> {
        (stmt.span.file == FileId(0) && !stmt.span.is_generated()).then_some(())?;
        let (kind, (end, can_be_closed)) = match &stmt.kind {
            StmtKind::Do { id, control, body, .. } => {
                let is_tight = body.len() == 1
                    && matches!(&body[0].kind, StmtKind::Do { id: inner, body, .. }
                    if !all_in(body).into_iter().flat_map(targets).any(|to| [*id, *inner].map(Target::Construct).contains(&to)));
                (Kind::Loop(Box::new(self.counted(control, is_tight)?)), *self.ends.get(&stmt.span)?)
            }
            StmtKind::Call { .. } => (Kind::Call, (stmt.span, true)),
            StmtKind::Assign { .. } | StmtKind::Where(_) if !routine.variables.contains_key("size") => {
                (Kind::Array(self.array_size(stmt)?), (self.end_of(stmt)?, true))
            }
            _ => return None,
        };
        let (first, last) = (stmt.span.start, end.end);
        let lines = self.lines.get(first.line as usize - 1..last.line as usize).filter(|_| end.file == FileId(0))?;
        let before = lines.first()?.get(..first.column as usize - 1)?;
        let after = lines.last()?.get(last.column as usize - 1..).unwrap_or_default();
        let is_alone = before.trim().is_empty() && !after.split('!').next()?.contains(';');
        // Other settings of the preprocessor would give other code.
        let is_settled = !lines.iter().any(|line| line.starts_with('#'));
        let ends_alone = lines.last()?.replace([' ', '\t'], "").to_lowercase().starts_with("enddo");
        let indices = all_in(std::slice::from_ref(stmt)).into_iter().filter_map(|stmt| match &stmt.kind {
            StmtKind::Do { control, .. } => Some(self.program[control.variable].name.clone()),
            _ => None,
        });
        let (span, last_line, indices) = (stmt.span, last.line, indices.collect());
        (is_alone && is_settled).then_some(Site {
            span,
            last_line,
            can_be_closed,
            ends_alone,
            indices,
            associated: Vec::new(),
            follows,
            kind,
        })
    }

    fn counted(&self, control: &LoopControl, is_tight: bool) -> Option<Do> {
        let index = &self.program[control.variable];
        let parts = [&control.start, &control.end, &control.step];
        let calls = |part: &&Expr| part.contains(&|it| matches!(it.kind, ExprKind::Call(_)));
        (index.decl.ty.is_integer() && !parts.iter().any(calls)).then_some(())?;
        let mut bounds = Vec::new();
        parts.iter().for_each(|part| self.collect_names(part, &mut bounds));
        let step = control.step.as_int();
        let (low, high) = if step.is_none_or(|step| step > 0) {
            (&control.start, &control.end)
        } else {
            (&control.end, &control.start)
        };
        let count = match low.as_int() {
            _ if !matches!(step, Some(1 | -1)) => None,
            Some(-9..=9) => self.text(high),
            _ => self.text(high).zip(self.text(low)).map(|(high, low)| format!("{high} - ({low})")),
        };
        Some(Do { index: index.name.clone(), step, count, bounds, is_tight })
    }

    fn collect_names(&self, expr: &Expr, names: &mut Vec<String>) {
        if let ExprKind::Variable(id) = expr.kind {
            names.push(self.program[id].name.clone());
        }
        expr.for_each_operand(&mut |operand| self.collect_names(operand, names));
    }

    /// Source text that means the same in a directive.
    fn text(&self, expr: &Expr) -> Option<String> {
        let text: String = self.sources.text(expr.span).chars().filter(|&it| it != ' ').collect();
        let is_simple = text.chars().all(|it| it.is_ascii_alphanumeric() || "_%(),:+-*/=".contains(it));
        let is_balanced = text.matches('(').count() == text.matches(')').count();
        let mut names = Vec::new();
        self.collect_names(expr, &mut names);
        // A macro or a renaming hides a name.
        let is_spelled_out = names.iter().all(|name| text.to_lowercase().contains(name));
        expr.as_int().map(|it| it.to_string()).or((is_simple && is_balanced && is_spelled_out).then_some(text))
    }

    fn end_of(&self, stmt: &Stmt) -> Option<Span> {
        let last = bodies(stmt).into_iter().flatten().next_back().map_or(stmt.span, |last| last.span);
        if last.end <= stmt.span.end {
            return Some(stmt.span);
        }
        let is_comment = |line: &str| {
            line.trim().is_empty()
                || line.trim_start().starts_with('!')
                || self.form == Form::Fixed && line.starts_with(['c', 'C', '*'])
        };
        let (line, text) = (1..).zip(&self.lines).skip(last.end.line as usize).find(|(_, line)| !is_comment(line))?;
        let is_end = text.replace([' ', '\t'], "").to_lowercase().starts_with("endwhere") && !text.contains('&');
        is_end.then_some(Span { end: farro_source::Position { line, column: 1 }, ..last })
    }

    /// Only statements that need no temporary array and no allocation: compilers share out no others.
    fn array_size(&self, stmt: &Stmt) -> Option<Result<i64, String>> {
        let (masks, assignments) = match &stmt.kind {
            StmtKind::Where(arms) => {
                (arms.iter().flat_map(|arm| &arm.0).collect(), bodies(stmt).into_iter().flatten().collect())
            }
            _ => (Vec::new(), vec![stmt]),
        };
        let sides = assignments.into_iter().map(|stmt| match &stmt.kind {
            StmtKind::Assign { target, value, reallocate } if target.rank() > 0 && target.ty.is_numeric() => {
                let keeps_shape = !reallocate || value.rank() == 0 || value.contains(&|it| it.kind == target.kind);
                keeps_shape.then_some([target, value])
            }
            _ => None,
        });
        let sides: Vec<_> = sides.collect::<Option<_>>()?;
        let written: Vec<_> = sides
            .iter()
            .map(|[target, _]| Some((target.root_variable()?, self.text(target)?)))
            .collect::<Option<_>>()?;
        sides.iter().flatten().chain(&masks).all(|expr| self.is_elementwise(expr, &written)).then_some(())?;
        let size = sides.first()?[0].constant_extents().map(|extents| extents.iter().product());
        Some(size.ok_or_else(|| format!("size({})", written[0].1)))
    }

    fn is_elementwise(&self, expr: &Expr, written: &[(typed::VarId, String)]) -> bool {
        let mut are_operands = true;
        if let Some(id) = expr.root_variable() {
            let variable = &self.program[id];
            let is_same = written.iter().all(|(other, text)| *other != id || self.text(expr).as_ref() == Some(text));
            let is_apart =
                matches!(
                    variable.storage,
                    Storage::Local | Storage::Dummy | Storage::Result | Storage::Static { .. } | Storage::Constant(_)
                ) && !(variable.decl.is_pointer || variable.is_target || variable.decl.ty.derived().is_some());
            let ExprKind::Index(_, subscripts) = &expr.kind else {
                return is_same && is_apart && expr.base().is_none();
            };
            let mut position = 0;
            expr.for_each_operand(&mut |operand| {
                are_operands &= position == 0 || self.is_elementwise(operand, written);
                position += 1;
            });
            return is_same
                && is_apart
                && are_operands
                && !subscripts.iter().any(|it| matches!(it, Subscript::Vector(_)));
        }
        expr.for_each_operand(&mut |operand| are_operands &= self.is_elementwise(operand, written));
        are_operands
            && match &expr.kind {
                ExprKind::Constant(_) => expr.rank() == 0,
                ExprKind::Parentheses(_)
                | ExprKind::Unary(..)
                | ExprKind::Binary(..)
                | ExprKind::Compare(..)
                | ExprKind::Convert(_) => true,
                ExprKind::Intrinsic(intrinsic, _) => intrinsic.is_elemental(),
                ExprKind::Call(call) => self.is_self_contained(call.interface),
                _ => false,
            }
    }

    /// Whether it is an elemental function of this file that only computes from its arguments.
    fn is_self_contained(&self, function: typed::ProcId) -> bool {
        let (program, procedure) = (self.program, &self.program[function]);
        let is_own = |body: &Body, expr: &Expr| match expr.kind {
            ExprKind::Variable(id) => {
                body.variables.contains(&id)
                    && matches!(program[id].storage, Storage::Local | Storage::Dummy | Storage::Result)
            }
            ExprKind::Call(_) => false,
            _ => true,
        };
        let is_plain = |body: &Body, stmt: &Stmt| match &stmt.kind {
            StmtKind::Assign { target, value, .. } => {
                ![target, value].iter().any(|side| side.contains(&|it| !is_own(body, it)))
            }
            StmtKind::If { arms, .. } => !arms.iter().any(|(condition, _)| condition.contains(&|it| !is_own(body, it))),
            _ => false,
        };
        let body = program.bodies.iter().find(|body| body.procedure == function);
        procedure.is_elemental
            && procedure.is_pure
            && body.is_some_and(|body| all_in(&body.stmts).iter().all(|stmt| is_plain(body, stmt)))
    }
}
