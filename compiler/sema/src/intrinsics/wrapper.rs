//! Makes a real procedure for a specific intrinsic that is passed as an argument or pointed at.

use super::{ENTRIES, empty_slots};
use crate::checker::{Checked, Checker};
use crate::expr::Actual;
use crate::typed::*;
use farro_source::Span;

impl Checker<'_> {
    pub fn intrinsic_wrapper(&mut self, name: &str, span: Span) -> Checked<ProcId> {
        if let Some(&id) = self.intrinsic_wrappers.get(name) {
            return Ok(id);
        }
        let Some((entry, argument)) = ENTRIES.get(name).and_then(|entry| Some((entry, entry.specific?))) else {
            return self.fail(span, format!("the intrinsic `{name}` is generic, so it can only be called"));
        };
        let signature = entry.signatures[0];
        let ty = self.plain_type(argument);
        let decl = Declaration { length: ty.is_character().then_some(Length::Assumed), ..Declaration::scalar(ty) };
        let required = empty_slots(signature).into_iter().filter(|slot| !slot.rules.contains('?'));
        let mut variables: Vec<VarId> =
            required.map(|slot| self.add_variable(slot.name, span, decl.clone(), Storage::Dummy)).collect();
        variables.iter().for_each(|&dummy| self.program[dummy].intent = Some(Intent::In));
        let actuals =
            variables.iter().map(|&dummy| Actual::positional(self.program.variable_expr(dummy, span))).collect();
        let value = self.intrinsic_function(name, actuals, span)?;

        let procedure = self.add_procedure(name, span, ProcedureKind::Internal);
        let wrapper = &mut self.program[procedure];
        (wrapper.is_explicit, wrapper.is_pure) = (true, true);
        wrapper.dummies = variables.iter().copied().map(Some).collect();
        variables.push(self.set_result(procedure, Declaration::scalar(value.ty)));
        let target = self.program.variable_expr(variables[variables.len() - 1], span);
        let stmts = vec![Stmt { kind: StmtKind::Assign { target, value, reallocate: false }, span }];
        let (entries, captured) = (Vec::new(), Vec::new());
        self.wrapper_bodies.push(Body {
            constants: Vec::new(),
            procedure,
            entries,
            host: None,
            variables,
            captured,
            escapes: true,
            uses_float_state: false,
            stmts,
            end: span,
        });
        self.intrinsic_wrappers.insert(name.into(), procedure);
        Ok(procedure)
    }
}
