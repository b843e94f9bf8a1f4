//! Hands the optimizer what directives promise about a loop.

use crate::Lowerer;
use crate::builder::zero;
use crate::value::{Value, scalar_type};
use farro_ir::high::{Assertion, Block, LoopKind, StmtKind};
use farro_ir::{ObjectId, Symbol};
use farro_sema::typed::{self, Promise};

fn is_number(variable: &typed::Expr) -> bool {
    variable.rank() == 0 && (variable.ty.is_numeric() || variable.ty.is_logical())
}

fn assert_in_nest(block: &mut Block, depth: usize, assertions: &[Assertion]) {
    let found = block.iter_mut().rev().find_map(|stmt| match &mut stmt.kind {
        StmtKind::Loop(found) if found.kind == LoopKind::Counted && depth > 0 => Some(found),
        _ => None,
    });
    if let Some(found) = found {
        found.assertions = assertions.to_vec();
        assert_in_nest(&mut found.body, depth - 1, assertions);
    }
}

impl Lowerer<'_> {
    /// Marks the nest of `depth` loops that has just been emitted.
    pub fn promise(&mut self, promises: &[Promise], depth: usize) {
        let mut assertions: Vec<_> = promises.iter().filter_map(|promise| self.assertion(promise)).collect();
        if assertions.is_empty() {
            return;
        } else if self.options.check_assertions {
            let span = self.frame.span;
            let file = self.sources.file(span.file).path.display();
            assertions.push(Assertion::Checked(format!("{file}:{}:{}", span.start.line, span.start.column)));
        }
        assert_in_nest(&mut self.frame.block, depth, &assertions);
    }

    fn assertion(&mut self, promise: &Promise) -> Option<Assertion> {
        Some(match promise {
            Promise::Independent => Assertion::Independent,
            Promise::Forward => Assertion::Forward,
            Promise::Private(variable) if is_number(variable) => return None,
            Promise::Private(variable) => Assertion::Private(self.data_object(variable)),
            Promise::Apart(a, b) => Assertion::Apart(self.data_object(a), self.data_object(b)),
            &Promise::Range { ref array, least, most } => {
                Assertion::Range { object: self.data_object(array), least, most }
            }
            Promise::Pure(procedure) => Assertion::Pure(Symbol::new(&self.program[*procedure].link_name)),
        })
    }

    fn data_object(&mut self, variable: &typed::Expr) -> ObjectId {
        self.block(|l| l.section(variable).first.at.object).1
    }

    /// A private number starts each iteration as zero, which shows the optimizer that it carries nothing over.
    pub fn reset_private_numbers(&mut self, promises: &[Promise]) {
        for promise in promises {
            if let Promise::Private(variable) = promise
                && is_number(variable)
            {
                let (place, zero) = (self.place(variable), zero(scalar_type(variable.ty)));
                self.store(
                    place,
                    if variable.ty.is_complex() { Value::Complex(zero.clone(), zero) } else { zero.into() },
                );
            }
        }
    }
}
