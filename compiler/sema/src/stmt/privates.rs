//! OpenMP's data environments. A private copy is a new variable, which stands in for the original within a construct.

use super::each_statement;
use crate::checker::{Checked, Checker, check_all};
use crate::expr::Actual;
use crate::fold;
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast::{self, BinaryOp as Operator, ClauseItem};
use rustc_hash::FxHashMap;

/// What becomes of a variable that no clause names.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Unnamed {
    #[default]
    Inherited,
    /// Shared, with a warning.
    Forbidden,
    Private,
    FirstPrivate,
    /// First private, unless the whole team shares it.
    InTask,
    /// First private if it is a scalar.
    InTarget,
}

#[derive(Default)]
pub(crate) struct Environment {
    /// The variables that the construct brings to life.
    pub variables: Vec<VarId>,
    pub(super) is_parallel: bool,
    unnamed: Unnamed,
    /// Variables from this one on were made within the construct.
    first_own: u32,
    /// The copy of each original, which is itself if shared.
    copies: FxHashMap<VarId, VarId>,
    /// The twin of each Cray pointee whose pointer is private.
    pointees: FxHashMap<VarId, VarId>,
    /// The copies that start undefined.
    pub(super) plain: Vec<Expr>,
    /// Whether some copy needs more than a loop with an accumulator can give it.
    pub(super) needs_threads: bool,
    pub(super) on_entry: Vec<Stmt>,
    /// As in `Nest`.
    pub(super) numbered: Option<(Expr, Vec<Stmt>)>,
    pub(super) after_last_iteration: Vec<Stmt>,
    /// The copies that `combine` adds to their originals.
    pub(super) partial: Vec<VarId>,
    pub(super) combine: Vec<Stmt>,
    /// Whether CANCEL PARALLEL stands in it.
    pub(super) is_cancellable: bool,
}

impl Environment {
    /// Whether `id` is a copy that may have a value on entry.
    pub(super) fn is_given_a_value(&self, id: VarId) -> bool {
        self.copies.values().any(|&copy| copy == id)
            && self.plain.iter().all(|plain| plain.kind != ExprKind::Variable(id))
    }
}

#[derive(Clone, Copy)]
enum Combiner {
    Operator(Operator),
    Function(Intrinsic),
}

/// Each reduction with the way to combine two values, and the array function whose value for no elements starts it.
const REDUCTIONS: [(&str, Combiner, Intrinsic); 12] = [
    ("+", Combiner::Operator(Operator::Add), Intrinsic::Sum),
    ("-", Combiner::Operator(Operator::Add), Intrinsic::Sum),
    ("*", Combiner::Operator(Operator::Multiply), Intrinsic::Product),
    (".and.", Combiner::Operator(Operator::And), Intrinsic::All),
    (".or.", Combiner::Operator(Operator::Or), Intrinsic::Any),
    (".eqv.", Combiner::Operator(Operator::Eqv), Intrinsic::All),
    (".neqv.", Combiner::Operator(Operator::Neqv), Intrinsic::Parity),
    ("max", Combiner::Function(Intrinsic::Max), Intrinsic::Maxval),
    ("min", Combiner::Function(Intrinsic::Min), Intrinsic::Minval),
    ("iand", Combiner::Function(Intrinsic::Iand), Intrinsic::Iall),
    ("ior", Combiner::Function(Intrinsic::Ior), Intrinsic::Iany),
    ("ieor", Combiner::Function(Intrinsic::Ieor), Intrinsic::Iparity),
];

pub(super) fn assign(target: Expr, value: Expr) -> Stmt {
    Stmt { span: target.span, kind: StmtKind::Assign { target, value, reallocate: false } }
}

fn implied_do_variables<'a>(items: &'a [ast::Expr], names: &mut Vec<&'a ast::Name>) {
    for item in items {
        if let ast::ExprKind::ImpliedDo(implied) = &item.kind {
            names.push(&implied.control.variable);
            implied_do_variables(&implied.items, names);
        }
    }
}

/// The variables of the loops in `block`, outermost first.
pub(super) fn loop_variables(block: &[ast::Stmt]) -> Vec<&ast::Name> {
    let (mut names, mut declared, mut handed_back) = (Vec::new(), Vec::new(), Vec::new());
    each_statement(block, &mut |stmt| match &stmt.kind {
        ast::StmtKind::Do(it) if let ast::DoKind::Counted(control) = &it.kind => names.push(&control.variable),
        ast::StmtKind::Io(io) => implied_do_variables(&io.items, &mut names),
        ast::StmtKind::Block { decls, .. } => declared.extend(decls),
        ast::StmtKind::OpenMp(directive)
            if matches!(directive.constructs[0], ast::Construct::Do | ast::Construct::Sections) =>
        {
            let clauses = directive.clauses.iter().filter(|it| it.name.text == "lastprivate");
            handed_back.extend(clauses.flat_map(|clause| &clause.items));
        }
        _ => {}
    });
    let declares = |decl: &&ast::Decl, name: &ast::Name| matches!(&decl.kind, ast::DeclKind::Variables { entities, .. } if entities.iter().any(|it| it.name.text == name.text));
    // What a construct hands back to the team must be shared.
    let is_name = |item: &&ClauseItem, name: &ast::Name| matches!(item, ClauseItem::Expr(ast::Expr { kind: ast::ExprKind::Name(it), .. }) if it.text == name.text);
    names.retain(|name| !handed_back.iter().any(|item| is_name(item, name)));
    names.retain(|name| !declared.iter().any(|decl| declares(decl, name)));
    names
}

impl Checker<'_> {
    /// The variables that a list names, each with its place in the list.
    pub(super) fn listed_variables(&mut self, items: &[ClauseItem]) -> Checked<Vec<(VarId, Span)>> {
        let lists = check_all(items, |item| match item {
            ClauseItem::Expr(ast::Expr { kind: ast::ExprKind::Name(name), span }) => {
                Ok(vec![(self.variable_named(name)?, *span)])
            }
            ClauseItem::Expr(other) => self.fail(other.span, "expected the name of a variable"),
            ClauseItem::Common(name) => {
                match self.enclosing().find_map(|id| self.scopes[id].common_blocks.get(&name.text)) {
                    Some(members) => Ok(members.iter().map(|&id| (id, name.span)).collect()),
                    None => self.fail(name.span, format!("cannot find the COMMON block `{}`", name.text)),
                }
            }
        })?;
        Ok(lists.concat())
    }

    pub fn make_threadprivate(&mut self, items: &[ClauseItem]) -> Checked<()> {
        for (id, _) in self.listed_variables(items)? {
            let block_of = |this: &Self, id: VarId| {
                if let Storage::InBlock { block, .. } = this.program[id].storage { Some(block) } else { None }
            };
            if !self.has_static_storage(id) {
                self.make_static(id, None)?;
            }
            let block = block_of(self, id);
            for other in self.current().variables.clone() {
                self.program[other].is_threadprivate |=
                    other == id || block.is_some() && block_of(self, other) == block;
            }
        }
        Ok(())
    }

    /// The variable that stands for `id` in the current statement.
    pub fn visible_copy(&mut self, id: VarId, span: Span) -> VarId {
        self.flow.effect_count += u32::from(self.program[id].is_threadprivate);
        if let Storage::Pointee(pointer) = self.program[id].storage {
            let private = self.visible_copy(pointer, span);
            return if private == pointer { id } else { self.pointee_of_copy(id, private) };
        }
        self.copy_within(self.flow.environments.len(), id, span)
    }

    /// The twin of the Cray pointee `id` that follows a private copy of its pointer.
    fn pointee_of_copy(&mut self, id: VarId, pointer: VarId) -> VarId {
        let environment = self.flow.environments.last_mut().expect("the copy belongs to a construct");
        let twin = Variable { storage: Storage::Pointee(pointer), ..self.program[id].clone() };
        *environment.pointees.entry(id).or_insert_with(|| self.program.variables.push(twin))
    }

    /// The same inside the outermost `depth` environments only.
    fn copy_within(&mut self, depth: usize, id: VarId, span: Span) -> VarId {
        let Some(level) = depth.checked_sub(1) else { return id };
        let environment = &self.flow.environments[level];
        if let Some(&copy) = environment.copies.get(&id) {
            return copy;
        }
        let (unnamed, variable) = (environment.unnamed, &self.program[id]);
        let is_shared_anyway = variable.is_threadprivate
            || variable.decl.is_assumed_size()
            || variable.decl.ty.is_procedure() && !variable.decl.is_pointer
            || matches!(variable.storage, Storage::Constant(_) | Storage::Associate | Storage::Pointee(_));
        let is_scalar = variable.decl.rank() == 0
            && (variable.decl.ty.is_numeric() || variable.decl.ty.is_logical())
            && !variable.decl.is_indirect();
        let outer = self.copy_within(level, id, span);
        let is_copied = match unnamed {
            _ if is_shared_anyway || self.is_made_within(level, id) => false,
            Unnamed::Inherited => false,
            Unnamed::Forbidden => {
                self.warn(
                    span,
                    format!("`{}` is in no clause, despite DEFAULT(NONE); it is shared", self.program[id].name),
                );
                self.share(level, id, span);
                false
            }
            Unnamed::InTarget => is_scalar,
            Unnamed::InTask => match self.flow.environments[..level].iter().rposition(|it| it.is_parallel) {
                Some(team) => self.is_made_within(team, outer),
                None => !self.has_static_storage(outer),
            },
            Unnamed::Private | Unnamed::FirstPrivate => true,
        };
        let copied = is_copied.then(|| self.add_copy(level, id, unnamed != Unnamed::Private, span).ok()).flatten();
        copied.and_then(|(copy, _)| copy.root_variable()).unwrap_or(outer)
    }

    /// A variable that is first mentioned in a construct, and has an implicit type, still belongs to the procedure.
    fn is_made_within(&self, level: usize, id: VarId) -> bool {
        id.as_u32() >= self.flow.environments[level].first_own
            && !self.scopes[self.unit_scope()].variables.contains(&id)
            && !self.has_static_storage(id)
    }

    /// The copy of `id` in an environment, made if need be, and its original.
    fn add_copy(&mut self, level: usize, id: VarId, takes_value: bool, span: Span) -> Checked<(Expr, Expr)> {
        let outer = self.copy_within(level, id, span);
        self.note_variable(outer);
        let original = self.program.variable_expr(outer, span);
        let known = self.flow.environments[level].copies.get(&id).copied();
        let copy = match known {
            Some(copy) => copy,
            None if self.program[id].is_threadprivate => return self.fail(span, "this variable is THREADPRIVATE"),
            None => {
                let (name, decl) = (self.program[id].name.clone(), self.declaration_like(&original)?);
                decl.clone().for_each_expr_mut(&mut |expr| {
                    expr.for_each_operand(&mut |it| {
                        it.root_variable().into_iter().for_each(|id| self.note_variable(id))
                    })
                });
                let copy = self.add_variable(&name, span, decl, Storage::Local);
                self.program[copy].is_target = self.program[id].is_target;
                self.flow.environments[level].variables.push(copy);
                self.flow.environments[level].copies.insert(id, copy);
                copy
            }
        };
        let copy = self.program.variable_expr(copy, span);
        let first = match takes_value {
            true => Some(self.copy_value(copy.clone(), original.clone())),
            false if known.is_none() && self.is_allocatable(&copy) => {
                let allocate = Allocate {
                    objects: vec![(copy.clone(), Vec::new())],
                    type_spec: None,
                    source: Some(original.clone()),
                    is_mold: true,
                    stat: None,
                    errmsg: None,
                };
                Some(self.if_exists(&original, StmtKind::Allocate(Box::new(allocate))))
            }
            false => None,
        };
        let is_elaborate = first.is_some() || self.is_pointer(&copy) || copy.ty.kind().is_none();
        let environment = &mut self.flow.environments[level];
        environment.needs_threads |= is_elaborate;
        environment.plain.extend(first.is_none().then(|| copy.clone()));
        environment.on_entry.extend(first);
        Ok((copy, original))
    }

    /// Runs a statement only if `variable` is present and allocated.
    fn if_exists(&self, variable: &Expr, kind: StmtKind) -> Stmt {
        let span = variable.span;
        let is_optional = variable.root_variable().is_some_and(|id| self.program[id].is_optional);
        let tests = [(Intrinsic::Allocated, self.is_allocatable(variable)), (Intrinsic::Present, is_optional)];
        tests.into_iter().filter(|(_, applies)| *applies).fold(Stmt { kind, span }, |stmt, (test, _)| {
            let condition = self.intrinsic_call(test, [Some(variable.clone())], self.default_logical(), span);
            Stmt { kind: StmtKind::If { arms: vec![(condition, vec![stmt])], otherwise: Vec::new() }, span }
        })
    }

    fn copy_value(&self, to: Expr, from: Expr) -> Stmt {
        let kind = match self.is_pointer(&to) {
            true => StmtKind::PointerAssign { pointer: to, bounds: Vec::new(), target: from.clone() },
            false => StmtKind::Assign { reallocate: self.is_allocatable(&to), target: to, value: from.clone() },
        };
        self.if_exists(&from, kind)
    }

    /// Runs `check` in a new environment, which obeys the data clauses among `clauses`.
    pub(super) fn within_environment<T>(
        &mut self,
        clauses: &[&ast::Clause],
        is_parallel: bool,
        unnamed: Unnamed,
        counters: &[&ast::Name],
        check: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<(Environment, T)> {
        let (level, first_own) = (self.flow.environments.len(), self.program.variables.len() as u32);
        self.flow.environments.push(Environment { is_parallel, unnamed, first_own, ..Environment::default() });
        let obeyed = check_all(clauses, |clause| match &*clause.name.text {
            "linear" => self.add_linear(level, clause, counters),
            _ => self.data_clause(level, clause),
        });
        let counted = check_all(counters, |name| {
            let id = self.variable_named(name)?;
            if !self.flow.environments[level].copies.contains_key(&id) && !self.program[id].is_threadprivate {
                self.add_copy(level, id, false, name.span)?;
            }
            Ok(())
        });
        let result = check(self);
        let environment = self.flow.environments.pop().unwrap_or_default();
        obeyed.and(counted).and(result).map(|result| (environment, result))
    }

    fn data_clause(&mut self, level: usize, clause: &ast::Clause) -> Checked<()> {
        let name = clause.name.text.as_str();
        let words = clause.items.iter().filter_map(|item| match item {
            ClauseItem::Expr(ast::Expr { kind: ast::ExprKind::Name(word), .. }) => Some(word),
            _ => None,
        });
        match name {
            "private" | "firstprivate" | "lastprivate" | "shared" | "reduction" | "in_reduction" => {}
            "default" => {
                self.flow.environments[level].unnamed = match words.clone().next().map(|word| word.text.as_str()) {
                    Some("shared") => Unnamed::Inherited,
                    Some("none") => Unnamed::Forbidden,
                    Some("private") => Unnamed::Private,
                    Some("firstprivate") => Unnamed::FirstPrivate,
                    _ => return self.fail(clause.name.span, "DEFAULT takes SHARED, PRIVATE, FIRSTPRIVATE or NONE"),
                };
                return Ok(());
            }

            "map" => {
                for word in words {
                    if let Ok(Some(Symbol::Variable(id))) = self.lookup(word) {
                        self.share(level, id, word.span);
                    }
                }
                return Ok(());
            }
            _ => return Ok(()),
        }
        if let Some(modifier) = clause.modifier.as_ref().filter(|_| name == "lastprivate") {
            return self.unsupported(modifier.span, "a conditional LASTPRIVATE");
        }
        let is_reduction = name.ends_with("reduction");
        for (id, span) in self.listed_variables(&clause.items)? {
            if name == "shared" {
                self.share(level, id, span);
                continue;
            }
            let (copy, original) = self.add_copy(level, id, name == "firstprivate", span)?;
            if name == "lastprivate" {
                let last = self.copy_value(original, copy.clone());
                self.flow.environments[level].after_last_iteration.push(last);
            } else if is_reduction {
                self.add_reduction(level, clause, copy.clone(), original)?;
                self.flow.environments[level].partial.extend(copy.root_variable());
            }
            let environment = &mut self.flow.environments[level];
            environment.plain.retain(|plain| name == "private" || plain.kind != copy.kind);
            environment.needs_threads |= name == "lastprivate" || is_reduction && copy.rank() > 0;
        }
        Ok(())
    }

    /// Each iteration starts with the original's value and as many steps as there were iterations before it.
    fn add_linear(&mut self, level: usize, clause: &ast::Clause, counters: &[&ast::Name]) -> Checked<()> {
        let [items @ .., ClauseItem::Expr(step)] = &clause.items[..] else { unreachable!("the last item is the step") };
        let step = self.scalar_integer(step)?;
        for (id, span) in self.listed_variables(items)? {
            let (copy, original) = self.add_copy(level, id, false, span)?;
            if !copy.ty.is_integer() || copy.rank() > 0 {
                return self.expected("a scalar INTEGER", &copy);
            }
            self.flow.environments[level].after_last_iteration.push(assign(original.clone(), copy.clone()));
            if counters.first().is_some_and(|counter| counter.text == self.program[id].name) {
                continue;
            }
            let mut own = |ty| {
                let id = self.add_temporary("linear", span, Declaration::scalar(ty));
                self.program.variable_expr(id, span)
            };
            let (first, stride, number) = (own(copy.ty), own(step.ty), own(Type::Integer(8)));
            let (number, mut each) = self.flow.environments[level].numbered.take().unwrap_or((number, Vec::new()));
            let distance = self.binary(Operator::Multiply, number.clone(), stride.clone(), span)?;
            let value = self.binary(Operator::Add, first.clone(), distance, span)?;
            each.push(assign(copy.clone(), self.cast(value, copy.ty)));
            let environment = &mut self.flow.environments[level];
            environment.numbered = Some((number, each));
            environment.plain.retain(|plain| plain.kind != copy.kind);
            environment.on_entry.extend([assign(first, original), assign(stride, step.clone())]);
        }
        Ok(())
    }

    fn share(&mut self, level: usize, id: VarId, span: Span) {
        let outer = self.copy_within(level, id, span);
        self.flow.environments[level].copies.entry(id).or_insert(outer);
    }

    /// A call of the combiner or the initializer of a user-defined reduction, if it has one for this type.
    fn reduction_call(
        &mut self,
        role: &str,
        identifier: &ast::Name,
        first: &Expr,
        second: &Expr,
    ) -> Checked<Option<Stmt>> {
        let (actuals, span) = (vec![Actual::positional(first.clone()), Actual::positional(second.clone())], first.span);
        let Some(target) = self.resolve_operator(&format!("{role}{}", identifier.text), &actuals)? else {
            return Ok(None);
        };
        Ok(Some(Stmt { kind: self.subroutine_call(target, actuals, span)?, span }))
    }

    fn add_reduction(&mut self, level: usize, clause: &ast::Clause, copy: Expr, original: Expr) -> Checked<()> {
        let (ty, span) = (copy.ty, copy.span);
        let operator = clause.modifier.as_ref().unwrap_or(&clause.name);
        if let Some(combine) = self.reduction_call(ast::COMBINER, operator, &original, &copy)? {
            let start = match self.reduction_call(ast::INITIALIZER, operator, &copy, &original)? {
                None => self.zero(ty, span).map(|zero| assign(copy, zero)),
                call => call,
            };
            let environment = &mut self.flow.environments[level];
            environment.needs_threads = true;
            environment.on_entry.extend(start);
            environment.combine.push(combine);
            return Ok(());
        }
        // A USE statement may have renamed the intrinsic.
        let name =
            if let Some(Symbol::Intrinsic(name)) = self.lookup(operator)? { name } else { operator.text.clone() };
        let Some(&(_, combiner, whole)) = REDUCTIONS.iter().find(|(spelling, ..)| *spelling == name) else {
            return self.fail(
                operator.span,
                format!(
                    "expected one of {}, or a reduction declared for this type, and then `:`",
                    itertools::join(REDUCTIONS.map(|it| it.0), " ")
                ),
            );
        };
        let is_suitable = match whole {
            Intrinsic::Sum | Intrinsic::Product => ty.is_numeric(),
            Intrinsic::All | Intrinsic::Any | Intrinsic::Parity => ty.is_logical(),
            Intrinsic::Maxval | Intrinsic::Minval => ty.is_integer() || ty.is_real(),
            _ => ty.is_integer(),
        };
        if !is_suitable || self.is_pointer(&copy) {
            return self.expected(format!("a variable that `{}` can reduce", operator.text), &copy);
        }
        let nothing = fold::constant(Constant::Array([].into()), ty, vec![Some(0)], span);
        let start = self.intrinsic_call(whole, [Some(nothing), None, None], ty, span);
        let combined = match combiner {
            Combiner::Operator(op) => self.binary(op, original.clone(), copy.clone(), span)?,
            Combiner::Function(function) => {
                self.intrinsic_call(function, [Some(original.clone()), Some(copy.clone())], ty, span)
            }
        };
        let environment = &mut self.flow.environments[level];
        environment.on_entry.push(assign(copy, start));
        environment.combine.push(assign(original, combined));
        Ok(())
    }
}
