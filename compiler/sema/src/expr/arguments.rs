//! Pairs actual arguments with dummies, and checks that each fits.

use crate::checker::{Checked, Checker, check_all, suggest};
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, ArgumentValue};

#[derive(Clone)]
pub(crate) struct Actual {
    pub keyword: Option<String>,
    pub value: ActualValue,
    pub span: Span,
}

#[derive(Clone)]
pub(crate) enum ActualValue {
    /// As `Checker::reference` gives it.
    Expr(Expr),
    ByValue(Expr),
    ByReference(Expr),
    Label(Label),
}

impl Actual {
    pub fn positional(expr: Expr) -> Actual {
        Actual { keyword: None, span: expr.span, value: ActualValue::Expr(expr) }
    }

    pub fn expr(&self) -> Option<&Expr> {
        match &self.value {
            ActualValue::Expr(expr) | ActualValue::ByValue(expr) | ActualValue::ByReference(expr) => Some(expr),
            ActualValue::Label(_) => None,
        }
    }
}

/// How closely ranks must agree.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ranks {
    /// As generic resolution demands: exactly, but an array may go to a scalar dummy of an elemental procedure.
    Exact,
    /// Also, an array or an element may go to an explicit-shape or assumed-size dummy of any rank.
    Sequence,
}

impl Checker<'_> {
    pub fn actuals(&mut self, arguments: &[ast::Argument]) -> Checked<Vec<Actual>> {
        check_all(arguments, |argument| {
            let value = match &argument.value {
                ArgumentValue::Expr(expr) => ActualValue::Expr(self.reference(expr)?),
                ArgumentValue::ByValue(expr) => ActualValue::ByValue(self.expr(expr)?),
                ArgumentValue::ByReference(expr) => ActualValue::ByReference(self.reference(expr)?),
                ArgumentValue::AlternateReturn(label) => ActualValue::Label(self.jump_target(label)?),
                ArgumentValue::Range(_) | ArgumentValue::Star => {
                    return self.fail(argument.span, "expected an argument; only an array or a string takes a range");
                }
            };
            Ok(Actual { keyword: argument.keyword.as_ref().map(|name| name.text.clone()), value, span: argument.span })
        })
    }

    /// For each dummy of an explicit interface, the index of its actual argument.
    pub(super) fn pair_arguments(
        &self,
        id: ProcId,
        actuals: &[Actual],
        ranks: Ranks,
        span: Span,
    ) -> Result<Vec<Option<usize>>, Box<Diagnostic>> {
        let procedure = &self.program[id];
        let name = &procedure.name;
        let error = |span, message: String| {
            Box::new(Diagnostic::error(span, message).with_label(procedure.span, "defined here"))
        };
        let dummy_name = |dummy: &Option<VarId>| dummy.map_or("*", |id| &self.program[id].name);
        let mut pairs = vec![None; procedure.dummies.len()];
        for (index, actual) in actuals.iter().enumerate() {
            let position = match &actual.keyword {
                Some(keyword) => {
                    procedure.dummies.iter().position(|it| dummy_name(it) == keyword).ok_or_else(|| {
                        let unknown = error(actual.span, format!("`{name}` has no argument `{keyword}`"));
                        suggest(*unknown, keyword, procedure.dummies.iter().map(dummy_name))
                    })?
                }
                None if index > 0 && actuals[index - 1].keyword.is_some() => {
                    return Err(error(actual.span, "an argument after one with a keyword needs a keyword too".into()));
                }
                None if index < pairs.len() => index,
                None => return Err(error(actual.span, format!("too many arguments: `{name}` takes {}", pairs.len()))),
            };
            if pairs[position].replace(index).is_some() {
                return Err(error(
                    actual.span,
                    format!("`{}` is given twice", dummy_name(&procedure.dummies[position])),
                ));
            }
        }
        for (dummy, pair) in procedure.dummies.iter().zip(&pairs) {
            match (dummy.map(|id| &self.program[id]), pair.map(|index| &actuals[index])) {
                (Some(dummy), None) if dummy.is_optional => {}
                (_, None) => return Err(error(span, format!("`{name}` needs the argument `{}`", dummy_name(dummy)))),
                (None, Some(actual)) if actual.expr().is_none() => {}
                (Some(dummy), Some(Actual { value: ActualValue::Expr(actual), .. }))
                    if !self.fits(procedure, dummy, actual, ranks) =>
                {
                    let (wanted, found) =
                        (self.describe(dummy.decl.ty, dummy.decl.rank()), self.describe(actual.ty, actual.rank()));
                    let message = format!("`{name}` expects {wanted} as `{}`, found {found}", dummy.name);
                    return Err(Box::new(
                        Diagnostic::error(actual.span, message).with_label(dummy.span, "declared here"),
                    ));
                }
                (Some(_), Some(actual)) if actual.expr().is_some() => {}
                (_, Some(actual)) => {
                    return Err(error(actual.span, "a label goes with a `*` dummy, and only a label".into()));
                }
            }
        }
        Ok(pairs)
    }

    /// Whether `actual` suits the dummy in type, kind and rank.
    fn fits(&self, procedure: &Procedure, dummy: &Variable, actual: &Expr, ranks: Ranks) -> bool {
        let decl = &dummy.decl;
        match (decl.ty, actual.ty) {
            _ if dummy.is_unchecked => true,
            (_, Type::Typeless) if actual.kind == ExprKind::Null => decl.is_indirect() || dummy.is_optional,
            (_, Type::Typeless) => ranks == Ranks::Sequence,
            (Type::Procedure(wanted), Type::Procedure(given)) => {
                let [wanted, given] = [wanted, given].map(|id| &self.program[id]);
                match (wanted.result, given.result) {
                    _ if ranks == Ranks::Sequence => true,
                    (Some(a), Some(b)) => {
                        let (a, b) = (&self.program[a].decl, &self.program[b].decl);
                        self.is_type_compatible(a.ty, b.ty) && a.rank() == b.rank()
                    }
                    (Some(_), None) => !given.is_explicit,
                    (None, Some(_)) => !wanted.is_explicit,
                    (None, None) => true,
                }
            }
            // The dummy may yet turn out to be a function, when its procedure's body is checked.
            (_, Type::Procedure(_)) => ranks == Ranks::Sequence && decl.rank() == 0 && dummy.intent.is_none(),
            // Specifics may differ only in that one takes a pointer where the other takes an allocatable.
            _ if ranks == Ranks::Exact && decl.is_allocatable && self.is_pointer(actual) => false,
            _ if ranks == Ranks::Exact
                && decl.is_pointer
                && dummy.intent != Some(Intent::In)
                && self.is_allocatable(actual) =>
            {
                false
            }
            (wanted, given) => self.is_type_compatible(wanted, given) && self.rank_fits(procedure, decl, actual, ranks),
        }
    }

    fn rank_fits(&self, procedure: &Procedure, decl: &Declaration, actual: &Expr, ranks: Ranks) -> bool {
        let mut parts = std::iter::successors(Some(actual), |part| part.base());
        match decl.dims {
            Dimensions::AssumedRank => true,
            _ if self.is_assumed_rank(actual) => false,
            _ if decl.rank() == actual.rank() => true,
            Dimensions::Scalar => procedure.is_elemental,
            Dimensions::Explicit(_) if ranks == Ranks::Sequence => {
                actual.rank() > 0
                    || actual.ty.is_character()
                    || decl.ty == Type::Assumed
                    || parts.any(|part| matches!(part.kind, ExprKind::Index(..)))
            }
            _ => false,
        }
    }

    /// Checks what generic resolution ignores, and gives the argument its final form.
    pub(super) fn argument(&mut self, dummy: Option<VarId>, actual: Actual) -> Checked<Argument> {
        let mut expr = match actual.value {
            ActualValue::Expr(expr) => expr,
            ActualValue::ByValue(expr) => return Ok(Argument::ByValue(expr)),
            ActualValue::ByReference(expr) => return Ok(Argument::ByReference(self.default_typed(self.settle(expr))?)),
            ActualValue::Label(_) => return Ok(Argument::Absent),
        };
        if let Some(dummy) = dummy {
            let decl = &self.program[dummy].decl;
            if expr.kind == ExprKind::Null {
                let null =
                    if expr.ty == Type::Typeless { Expr { ty: decl.ty, shape: decl.shape(), ..expr } } else { expr };
                return Ok(if decl.is_indirect() { Argument::Normal(null) } else { Argument::Absent });
            }
            if expr.ty == Type::Typeless && decl.rank() == 0 {
                expr = self.cast(expr, if decl.ty.is_polymorphic() { self.default_integer() } else { decl.ty });
            }
            self.check_actual(dummy, &expr)?;
        }
        if let (Type::Typeless, Some(Constant::Character(text))) = (expr.ty, expr.as_constant()) {
            // The callee reads whole words, and expects blanks after the text.
            let mut text = text.to_vec();
            text.resize(text.len().next_multiple_of(8), b' ');
            return Ok(Argument::ByReference(crate::fold::string(&text, 1, expr.span)));
        }
        self.default_typed(self.settle(expr)).map(Argument::Normal)
    }
}
