//! Gives each OpenMP directive the statements that it governs.

use super::{Nester, Result, fail, take_if};
use crate::ast::*;
use crate::grammar::StatementForm as Form;
use farro_source::{Diagnostic, Span};

/// Writes PARALLEL MASTER TASKLOOP and its parts as one construct inside another.
fn split_at_master(mut directive: OpenMp, span: Span) -> OpenMp {
    if directive.constructs.len() == 1 || !directive.constructs.contains(&Construct::Master) {
        return directive;
    }
    let (outer, has_loop) = (directive.constructs.remove(0), directive.constructs.contains(&Construct::Taskloop));
    let is_outer = |clause: &mut Clause| match &*clause.name.text {
        "filter" => outer == Construct::Master,
        name => outer != Construct::Master && (!has_loop || ["num_threads", "copyin", "if"].contains(&name)),
    };
    let clauses = directive.clauses.extract_if(.., is_outer).collect();
    around(outer, clauses, split_at_master(directive, span), span)
}

/// Takes TARGET off a combined construct, so that its copies of scalars are made once and not by each thread.
fn split_at_target(mut directive: OpenMp, span: Span) -> OpenMp {
    let [Construct::Target, _, ..] = directive.constructs[..] else { return directive };
    let is_outer = |clause: &mut Clause| ["map", "defaultmap", "depend"].contains(&&*clause.name.text);
    let mut clauses: Vec<_> = directive.clauses.extract_if(.., is_outer).collect();
    // What the inner constructs give back comes back from the target too.
    let results =
        directive.clauses.iter().filter(|it| ["reduction", "lastprivate", "linear"].contains(&&*it.name.text));
    clauses.extend(results.map(|it| Clause { name: Name { text: "map".into(), span }, ..it.clone() }));
    around(directive.constructs.remove(0), clauses, directive, span)
}

fn around(outer: Construct, clauses: Vec<Clause>, inner: OpenMp, span: Span) -> OpenMp {
    let kind = StmtKind::OpenMp(inner.into());
    OpenMp { constructs: vec![outer], clauses, body: vec![Stmt { label: None, name: None, kind, span }] }
}

impl Nester<'_> {
    pub(super) fn openmp(&mut self, mut directive: Box<OpenMp>, span: Span, decls: &mut Vec<Decl>) -> Result<StmtKind> {
        let innermost = directive.constructs[directive.constructs.len() - 1];
        let needs_end = match innermost {
            _ if matches!(directive.constructs[0], Construct::Cancel | Construct::CancellationPoint) => {
                return Ok(StmtKind::OpenMp(directive));
            }
            Construct::Barrier | Construct::Flush | Construct::Taskwait | Construct::Idle => {
                return Ok(StmtKind::OpenMp(directive));
            }
            Construct::Ordered if directive.clause("depend").is_some() => return Ok(StmtKind::OpenMp(directive)),
            Construct::Sections => {
                directive.body = self.sections(span, decls)?;
                true
            }
            Construct::Atomic if directive.clause("capture").is_none() => {
                self.statement(&mut directive.body, decls)?;
                if !matches!(directive.body[..], [Stmt { kind: StmtKind::Assign { .. }, .. }]) {
                    return fail(span, "an assignment must follow this directive");
                }
                false
            }
            _ if innermost.takes_loop() => {
                self.statement(&mut directive.body, decls)?;
                if !matches!(&directive.body[..], [Stmt { kind: StmtKind::Do(it), .. }] if matches!(it.kind, DoKind::Counted(_)))
                {
                    return fail(span, "a counted DO loop must follow this directive");
                }
                false
            }
            _ => {
                directive.body = self.block(decls)?;
                true
            }
        };
        if matches!(self.peek(), Some(Form::EndOpenMp(end)) if end.constructs == directive.constructs) {
            directive.clauses.extend(take_if!(self, Form::EndOpenMp(end) => end.clauses).unwrap_or_default());
        } else if needs_end {
            let found = self.pending.last().map_or(span, |next| next.span);
            let error = Diagnostic::error(found, "expected the END of an OpenMP construct before this");
            return Err(Box::new(error.with_label(span, "this is still open")));
        }
        Ok(StmtKind::OpenMp(split_at_target(split_at_master(*directive, span), span).into()))
    }

    fn sections(&mut self, span: Span, decls: &mut Vec<Decl>) -> Result<Block> {
        let mut sections = Vec::new();
        loop {
            let section =
                OpenMp { constructs: vec![Construct::Section], clauses: Vec::new(), body: self.block(decls)? };
            if !section.body.is_empty() {
                sections.push(Stmt { label: None, name: None, kind: StmtKind::OpenMp(Box::new(section)), span });
            }
            // Any other directive would have joined the block.
            if take_if!(self, Form::OpenMp(_) => ()).is_none() {
                return Ok(sections);
            }
        }
    }
}
