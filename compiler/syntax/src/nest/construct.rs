//! Executable constructs, with DO loops that end at a label.

use super::{Nester, Open, Result, fail, take_if};
use crate::MAX_CHAIN;
use crate::ast::*;
use crate::grammar::{Closer, Opener, Statement, StatementForm as Form};
use farro_source::{Diagnostic, Span};

/// A statement that starts a part of a construct: what it tests, and the construct name that it repeats.
type Divider<T> = Option<(T, Option<Name>)>;

impl Nester<'_> {
    /// Takes a statement or construct into `block`, or DATA or NAMELIST into `decls`. Says whether there was one.
    pub(super) fn statement(&mut self, block: &mut Block, decls: &mut Vec<Decl>) -> Result<bool> {
        let is_executable = |next: &mut Statement| match &next.form {
            Form::OpenMp(directive) => directive.constructs != [Construct::Section],
            form => matches!(form, Form::Action(_) | Form::Open(_) | Form::Hpf(..)),
        };
        match self.pending.pop_if(is_executable) {
            Some(Statement { label, name, form: Form::Open(opener), span }) => {
                (self.last_label, self.last_span) = (label, span);
                let closer = closer_of(&opener);
                let open = Open { closer, name: name.as_ref(), span };
                let kind = self.nested(|nester| nester.construct(*opener, open, decls))?;
                block.push(Stmt { label, name, kind, span });
                if !matches!(closer, Closer::Do | Closer::Block | Closer::Associate) {
                    self.keep_label(block);
                }
            }
            Some(Statement { form: Form::OpenMp(directive), span, .. }) => {
                (self.last_label, self.last_span) = (None, span);
                let kind = self.nested(|nester| nester.openmp(directive, span, decls))?;
                block.push(Stmt { label: None, name: None, kind, span });
            }
            Some(Statement { form: Form::Hpf(directive, governs), span, .. }) => {
                (self.last_label, self.last_span) = (None, span);
                let kind = self.nested(|nester| nester.hpf(directive, governs, span, decls))?;
                block.push(Stmt { label: None, name: None, kind, span });
            }
            Some(Statement { label, name, form: Form::Action(kind), span }) => {
                (self.last_label, self.last_span) = (label, span);
                if let Some(name) = name {
                    self.error(name.span, "only a construct can have a name");
                }
                if matches!(kind, StmtKind::Format(_)) && label.is_none() {
                    self.error(span, "a FORMAT statement needs a label");
                }
                block.push(Stmt { label, name: None, kind, span });
            }
            _ => {
                let Some(decl) = self.declaration()? else { return Ok(false) };
                if !matches!(decl.kind, DeclKind::Data(_) | DeclKind::Namelist(_)) {
                    self.error(decl.span, "a declaration cannot come after an executable statement");
                }
                decls.push(decl);
            }
        }
        Ok(true)
    }

    pub(super) fn block(&mut self, decls: &mut Vec<Decl>) -> Result<Block> {
        let mut block = Vec::new();
        while self.statement(&mut block, decls)? {}
        Ok(block)
    }

    /// Takes the END of a construct whose END is inside it.
    fn close_inside(&mut self, open: Open, mut body: Block) -> Result<Block> {
        self.close(open)?;
        self.keep_label(&mut body);
        Ok(body)
    }

    fn construct(&mut self, opener: Opener, open: Open, decls: &mut Vec<Decl>) -> Result<StmtKind> {
        Ok(match opener {
            Opener::Do(terminal, kind) => {
                let body = self.loop_body(terminal, open, decls)?;
                StmtKind::Do(Box::new(Do { kind, body, end: self.last_span }))
            }
            Opener::If(condition) => {
                let divider = |nester: &mut Self| take_if!(nester, Form::Else(test, name) => (test, name));
                let (arms, otherwise) = self.arms(condition, open, decls, divider)?;
                StmtKind::If { arms, otherwise }
            }
            Opener::Where(mask) => {
                let divider = |nester: &mut Self| take_if!(nester, Form::ElseWhere(test, name) => (test, name));
                let (arms, otherwise) = self.arms(mask, open, decls, divider)?;
                StmtKind::Where { arms, otherwise }
            }
            Opener::SelectCase(selector) => {
                let divider = |nester: &mut Self| take_if!(nester, Form::Case(test, name) => (test, name));
                let cases = self.parts(open, decls, divider, |values, body, span| Case { values, body, span })?;
                StmtKind::SelectCase { selector, cases }
            }
            Opener::SelectType(selector) => {
                let divider = |nester: &mut Self| take_if!(nester, Form::TypeGuard(test, name) => (*test, name));
                let guards = self.parts(open, decls, divider, |test, body, span| TypeGuard { test, body, span })?;
                StmtKind::SelectType { selector, guards }
            }
            Opener::SelectRank(selector) => {
                let divider = |nester: &mut Self| take_if!(nester, Form::RankCase(test, name) => (test, name));
                let cases = self.parts(open, decls, divider, |test, body, span| RankCase { test, body, span })?;
                StmtKind::SelectRank { selector, cases }
            }
            Opener::Forall(header) => {
                let body = self.block(decls)?;
                self.close(open)?;
                StmtKind::Forall { header, body }
            }
            Opener::Associate(associations) => {
                let body = self.block(decls)?;
                StmtKind::Associate { associations, body: self.close_inside(open, body)? }
            }
            Opener::Block => {
                let (mut decls, body) = self.scope()?;
                super::reduction::expand(&mut decls, &mut self.combiners);
                StmtKind::Block { decls, body: self.close_inside(open, body)? }
            }
        })
    }

    fn loop_body(&mut self, terminal: Option<Label>, open: Open, decls: &mut Vec<Decl>) -> Result<Block> {
        let reached = |nester: &Self| terminal.zip(nester.last_label).is_some_and(|(a, b)| a.value == b.value);
        let mut body = Vec::new();
        while self.statement(&mut body, decls)? {
            if reached(self) {
                return Ok(body);
            }
        }
        match (self.close_inside(open, body), terminal) {
            (body, None) => body,
            (Ok(body), _) if reached(self) => Ok(body),
            (_, Some(Label { value, span })) => {
                let error = Diagnostic::error(span, format!("no statement labelled {value} ends this loop"));
                Err(Box::new(error.with_label(self.last_span, "the loop is still open after this")))
            }
        }
    }

    /// Takes each divider with its block, and then the END.
    fn parts<T, Part>(
        &mut self,
        open: Open,
        decls: &mut Vec<Decl>,
        divider: impl Fn(&mut Self) -> Divider<T>,
        part: fn(T, Block, Span) -> Part,
    ) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        while let Some((test, name)) = divider(self) {
            let span = self.last_span;
            self.check_name(open, name);
            parts.push(part(test, self.block(decls)?, span));
        }
        self.close(open)?;
        Ok(parts)
    }

    fn arms(
        &mut self,
        condition: Expr,
        open: Open,
        decls: &mut Vec<Decl>,
        divider: impl Fn(&mut Self) -> Divider<Option<Expr>>,
    ) -> Result<(Vec<Arm>, Option<Block>)> {
        let mut arms = vec![Arm { condition, body: self.block(decls)? }];
        let mut otherwise = None;
        for (condition, body, span) in self.parts(open, decls, divider, |test, body, span| (test, body, span))? {
            match condition {
                _ if otherwise.is_some() => return fail(span, "no branch can follow the one that has no condition"),
                Some(_) if arms.len() == MAX_CHAIN => {
                    return Err(Box::new(Diagnostic::unsupported(
                        span,
                        format!("a construct of over {MAX_CHAIN} branches"),
                    )));
                }
                Some(condition) => arms.push(Arm { condition, body }),
                None => otherwise = Some(body),
            }
        }
        Ok((arms, otherwise))
    }
}

fn closer_of(opener: &Opener) -> Closer {
    match opener {
        Opener::If(_) => Closer::If,
        Opener::Do(..) => Closer::Do,
        Opener::SelectCase(_) | Opener::SelectType(_) | Opener::SelectRank(_) => Closer::Select,
        Opener::Where(_) => Closer::Where,
        Opener::Forall(_) => Closer::Forall,
        Opener::Associate(_) => Closer::Associate,
        Opener::Block => Closer::Block,
    }
}
