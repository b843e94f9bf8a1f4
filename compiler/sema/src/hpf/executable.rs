//! The executable directives. INDEPENDENT becomes promises about its loop; ON and RESIDENT are only checked.

use crate::checker::{Checked, Checker, check_all};
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::Diagnostic;
use farro_syntax::ast::{self, HpfAction, HpfClause};

impl<'a> Checker<'a> {
    /// The directive, and the statements that it governs.
    pub fn hpf_statement(&mut self, directive: &'a ast::HpfStmt, span: farro_source::Span) -> Vec<Stmt> {
        let mut body = self.block(&directive.body);
        let remapped = match &directive.action {
            HpfAction::Independent(indices, clauses) => {
                // After the body, which may be what declares a name.
                if let Some(found) = body.iter_mut().find(|stmt| !matches!(stmt.kind, StmtKind::Label(_))) {
                    let _ = match indices.is_empty() {
                        true => self.independent(clauses, &mut found.kind),
                        false => check_all(indices, |index| match self.counted_by(index, &mut found.kind) {
                            Some(governed) => self.independent(clauses, governed),
                            None => {
                                self.fail(index.span, format!("no DO loop of this nest counts with `{}`", index.text))
                            }
                        })
                        .map(drop),
                    };
                }
                return body;
            }
            HpfAction::Advice(clauses) => {
                let _ = check_all(clauses, |clause| self.advice(clause));
                return body;
            }
            HpfAction::Redistribute(items) => check_all(items, |(name, written)| self.redistribute(name, written)),
            HpfAction::Realign(items) => check_all(items, |(name, written)| self.realign(name, written)),
        };
        self.flow.effect_count += 1;
        remapped.into_iter().flatten().map(|kind| Stmt { kind, span }).collect()
    }

    fn counted_by<'s>(&self, index: &ast::Name, nest: &'s mut StmtKind) -> Option<&'s mut StmtKind> {
        match nest {
            StmtKind::Do { control, .. } if self.program[control.variable].name == index.text => Some(nest),
            StmtKind::Do { body, .. } => body.iter_mut().find_map(|stmt| self.counted_by(index, &mut stmt.kind)),
            _ => None,
        }
    }

    fn independent(&mut self, clauses: &[HpfClause], governed: &mut StmtKind) -> Checked<()> {
        let (indices, promises): (Vec<VarId>, _) = match governed {
            StmtKind::Do { control, promises, .. } => (vec![control.variable], promises),
            StmtKind::DoConcurrent { promises, .. } => (Vec::new(), promises),
            _ => {
                let mut named = clauses.iter().filter_map(|clause| match clause {
                    HpfClause::New(names) | HpfClause::Reduction(names) => names.first(),
                    _ => None,
                });
                return named
                    .next()
                    .map_or(Ok(()), |name| self.fail(name.span, "a FORALL can have no NEW or REDUCTION variable"));
            }
        };
        let (mut seen, mut reduces_array) = (Vec::<(&ast::Name, bool)>::new(), false);
        for clause in clauses {
            let (HpfClause::New(names) | HpfClause::Reduction(names)) = clause else {
                self.advice(clause)?;
                continue;
            };
            let is_new = matches!(clause, HpfClause::New(_));
            for name in names {
                if let Some((first, _)) =
                    seen.iter().find(|(other, was_new)| other.text == name.text && *was_new != is_new)
                {
                    let error = Diagnostic::error(
                        name.span,
                        format!("`{}` cannot be both NEW and a REDUCTION variable", name.text),
                    );
                    return Err(self.report(error.with_label(first.span, "first named here")));
                }
                seen.push((name, is_new));
                let variable = self.changed_in_loop(name)?;
                let is_index = indices.iter().any(|&id| variable.kind == ExprKind::Variable(id));
                match is_new {
                    // The optimizer finds private scalars itself, and programs name some that the loop only reads.
                    true if variable.rank() == 0 => {}
                    true => promises.push(Promise::Private(variable)),
                    false if is_index => {
                        return self.fail(name.span, "the loop's own variable cannot be a REDUCTION variable");
                    }
                    false if !variable.ty.is_numeric() && !variable.ty.is_logical() => {
                        return self.expected("a number or a LOGICAL as a REDUCTION variable", &variable);
                    }
                    false => reduces_array |= variable.rank() > 0,
                }
            }
        }
        // Iterations share the elements of an array that they reduce into, which the promise would deny.
        promises.extend((!reduces_array).then_some(Promise::Independent));
        Ok(())
    }

    fn changed_in_loop(&mut self, name: &ast::Name) -> Checked<Expr> {
        self.variable_named(name)?;
        self.variable_to_define(&ast::Expr { kind: ast::ExprKind::Name(name.clone()), span: name.span })
    }

    fn advice(&mut self, clause: &HpfClause) -> Checked<()> {
        match clause {
            HpfClause::New(names) | HpfClause::Reduction(names) => {
                check_all(names, |name| self.changed_in_loop(name).map(drop))
            }
            HpfClause::Home(home) => self.home(home).map(|()| Vec::new()),
            HpfClause::Resident(objects) => check_all(objects, |object| self.home(object)),
        }
        .map(drop)
    }

    /// All or part of a variable, a template or processors.
    fn home(&mut self, home: &ast::Expr) -> Checked<()> {
        let name = crate::declare::leading_name(home).expect("a designator starts with a name");
        let id = self.mappable(name)?;
        match (self.lookup(name)?, &home.kind) {
            (Some(Symbol::Arrangement(_)), ast::ExprKind::Name(_)) => Ok(()),
            (Some(Symbol::Arrangement(_)), ast::ExprKind::Apply(_, subscripts)) => {
                self.section_rank(id, subscripts, home.span).map(drop)
            }
            _ => self.reference(home).map(drop),
        }
    }

    /// What REDISTRIBUTE or REALIGN names. `keeps_kind` says whether its first placement is of the directive's kind.
    fn dynamic(&mut self, name: &ast::Name, keeps_kind: fn(&Placement) -> bool) -> Checked<VarId> {
        let id = self.mappable(name)?;
        let problem = match self.program.mappings.get(&id).filter(|mapping| mapping.is_dynamic) {
            None => "is not DYNAMIC, so its mapping cannot change",
            Some(Mapping { placement: Some(first), .. }) if !keeps_kind(first) => match first {
                Placement::Aligned { .. } => "is aligned, so it can be realigned but not redistributed",
                Placement::Distributed { .. } => "is distributed, so it can be redistributed but not realigned",
            },
            _ if self.scopes[self.unit_scope()].procedure.is_some_and(|id| self.program[id].is_pure) => {
                "cannot change its mapping in a pure procedure"
            }
            _ => return Ok(id),
        };
        self.fail(name.span, format!("`{}` {problem}", name.text))
    }

    fn redistribute(&mut self, name: &ast::Name, written: &ast::Distribution) -> Checked<StmtKind> {
        let id = self.dynamic(name, |first| matches!(first, Placement::Distributed { .. }))?;
        let is_prescriptive = !written.formats.has_star() && !written.onto.has_star();
        let Some(placement) = self.distribution(id, written)?.filter(|_| is_prescriptive) else {
            return self.fail(written.span, "REDISTRIBUTE cannot have a `*` before or in place of a clause");
        };
        self.require_within_range(id, &placement, written.span)?;
        Ok(StmtKind::Remap(id, placement))
    }

    fn realign(&mut self, name: &ast::Name, written: &ast::Alignment) -> Checked<StmtKind> {
        let id = self.dynamic(name, |first| matches!(first, Placement::Aligned { .. }))?;
        match self.alignment(id, name.span, written)? {
            _ if written.is_descriptive => self.fail(name.span, "REALIGN cannot have a `*` after WITH"),
            Placement::Aligned { target, .. } if target == id => {
                self.fail(name.span, "an array cannot be aligned with itself")
            }
            placement => Ok(StmtKind::Remap(id, placement)),
        }
    }
}
