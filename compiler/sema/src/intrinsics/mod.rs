//! Checks references to intrinsic procedures against their signatures.

mod composite;
mod hpf;
mod ieee;
mod mapping;
mod modules;
mod result;
mod rules;
mod standards;
mod table;
mod wrapper;

pub(crate) use modules::MODULES;

use crate::checker::{Checked, Checker, suggest};
use crate::expr::{Actual, ActualValue, common_type};
use crate::typed::{Expr, ExprKind, Intrinsic, StmtKind, Type};
use farro_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use table::{Op, Returns, Signature};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    Function,
    Subroutine,
}

#[derive(Default)]
struct Entry {
    signatures: Vec<&'static Signature>,
    /// The type of the arguments, if the name is specific.
    specific: Option<Returns>,
}

static ENTRIES: LazyLock<FxHashMap<&str, Entry>> = LazyLock::new(|| {
    let mut entries: FxHashMap<&str, Entry> = FxHashMap::default();
    for signature in [table::SIGNATURES, ieee::EXCEPTION_SIGNATURES, ieee::ARITHMETIC_SIGNATURES, hpf::SIGNATURES]
        .into_iter()
        .chain([mapping::GLOBAL_SIGNATURES, mapping::LOCAL_SIGNATURES])
        .flatten()
    {
        signature.0.split(' ').for_each(|name| entries.entry(name).or_default().signatures.push(signature));
    }
    for (argument, names) in table::SPECIFICS {
        for name in names.split(' ') {
            let (specific, generic) = name.split_once('=').unwrap_or((name, name));
            let signatures = entries[generic].signatures.clone();
            entries.insert(specific, Entry { signatures, specific: Some(*argument) });
        }
    }
    entries
});

pub(crate) fn exists(name: &str) -> bool {
    ENTRIES.contains_key(name)
}

fn signatures(name: &str, usage: Usage) -> impl Iterator<Item = &'static Signature> {
    let all = ENTRIES.get(name).into_iter().flat_map(|entry| entry.signatures.iter().copied());
    all.filter(move |signature| (signature.3 == Returns::Nothing) == (usage == Usage::Subroutine))
}

/// One dummy of a signature, with its actual argument.
struct Slot {
    name: &'static str,
    /// Type letters and marks.
    rules: &'static str,
    actual: Option<Expr>,
}

fn empty_slots(signature: &Signature) -> Vec<Slot> {
    let dummies = signature.1.split_whitespace().filter(|dummy| *dummy != "...");
    dummies
        .map(|dummy| dummy.split_once(':').unwrap_or(("_", "?")))
        .map(|(name, rules)| Slot { name, rules, actual: None })
        .collect()
}

/// A reference whose arguments have been checked and put in order.
struct Reference {
    op: Op,
    returns: Returns,
    arguments: Vec<Option<Expr>>,
    kind: Option<Expr>,
    span: Span,
}

impl Checker<'_> {
    pub fn intrinsic_function(&mut self, name: &str, actuals: Vec<Actual>, span: Span) -> Checked<Expr> {
        let reference = self.intrinsic_reference(name, Usage::Function, actuals, span)?;
        let result = self.intrinsic_result(name, reference)?;
        Ok(match table::CONVERTING_SPECIFICS.iter().find(|(specific, _)| *specific == name) {
            Some((_, returns)) => self.cast(result, self.plain_type(*returns)),
            None => result,
        })
    }

    pub fn intrinsic_subroutine(&mut self, name: &str, actuals: Vec<Actual>, span: Span) -> Checked<StmtKind> {
        match self.intrinsic_reference(name, Usage::Subroutine, actuals, span)? {
            Reference { op: Op::Run(intrinsic), arguments, .. } => {
                self.flow.effect_count += 1;
                let unit = self.unit_scope();
                self.scopes[unit].float_state_uses.extend(intrinsic.uses_float_state().then_some(intrinsic));
                Ok(StmtKind::Intrinsic(intrinsic, arguments))
            }
            Reference { op: Op::Mapping(inquiry), arguments, .. } => {
                Ok(StmtKind::Intrinsic(Intrinsic::MappingInquiry, inquiry.arguments(arguments, span)))
            }
            _ => self.fail(span, format!("`{name}` is not a subroutine")),
        }
    }

    fn intrinsic_reference(
        &mut self,
        name: &str,
        usage: Usage,
        actuals: Vec<Actual>,
        span: Span,
    ) -> Checked<Reference> {
        let shown = name.trim_start_matches('%');
        let has_room = |signature: &&Signature| signature.1.split_whitespace().count() >= actuals.len();
        let Some(signature) = signatures(name, usage).find(has_room).or_else(|| signatures(name, usage).last()) else {
            let wanted = if usage == Usage::Function { "function" } else { "subroutine" };
            return self.fail(span, format!("the intrinsic `{shown}` is not a {wanted}"));
        };
        let &(_, _, op, returns) = signature;
        let mut slots = self.fill_slots(shown, signature, actuals)?;
        let kind = slots
            .iter()
            .position(|slot| slot.name == "kind")
            .and_then(|at| slots.remove(at).actual)
            .map(|kind| self.settle(kind));
        let keeps_typeless = matches!(op, Op::Convert | Op::MakeComplex) && !name.ends_with("float");
        for slot in &mut slots {
            slot.actual = match slot.actual.take() {
                Some(actual) => Some(self.check_slot(shown, slot, actual, op)?),
                None if slot.rules.contains('?') => None,
                None => return self.fail(span, format!("`{shown}` needs the argument `{}`", slot.name)),
            };
        }
        self.unify_slots(shown, &mut slots)?;
        let typed = |actual: Expr| if keeps_typeless { Ok(actual) } else { self.default_typed(actual) };
        let mut arguments =
            slots.into_iter().map(|slot| slot.actual.map(typed).transpose()).collect::<Checked<Vec<_>>>()?;
        if let Op::Run(intrinsic) = op {
            self.check_argument_ranges(intrinsic, &arguments)?;
            self.apply_rules(intrinsic, &mut arguments, span)?;
        }
        if !matches!(op, Op::Reduce | Op::Hpf | Op::Mapping(_))
            && !matches!(op, Op::Run(intrinsic) if !intrinsic.is_elemental())
        {
            self.conform(arguments.iter().flatten())?;
        }
        Ok(Reference { op, returns, arguments, kind, span })
    }

    fn fill_slots(&self, name: &str, signature: &Signature, actuals: Vec<Actual>) -> Checked<Vec<Slot>> {
        let mut slots = empty_slots(signature);
        let is_variadic = signature.1.ends_with("...");
        let mut next = slots.iter().take_while(|slot| slot.name == "_").count();
        for Actual { keyword, value, span } in actuals {
            let ActualValue::Expr(actual) = value else { return self.fail(span, "expected a value") };
            // `SUM(a, mask)` leaves out DIM.
            if keyword.is_none() && actual.ty.is_logical() && slots.get(next).is_some_and(|slot| slot.name == "dim") {
                next += usize::from(slots.get(next + 1).is_some_and(|slot| slot.name == "mask"));
            }
            // A scatter's MASK follows however many indices it has.
            if keyword.is_none()
                && actual.ty.is_logical()
                && slots.get(next).is_some_and(|slot| slot.name.starts_with("indx"))
            {
                next = slots.len() - 1;
            }
            let keyword = keyword
                .as_deref()
                .map(|keyword| if (name, keyword) == ("allocated", "scalar") { "array" } else { keyword });
            let position = match keyword {
                Some(keyword) => slots.iter().position(|slot| slot.name == keyword),
                None => Some(next).filter(|&at| slots.get(at).is_some_and(|slot| slot.name != "_")),
            };
            next += 1;
            match (position, keyword) {
                (Some(at), _) if slots[at].actual.is_some() => {
                    return self.fail(span, format!("`{}` is given twice", slots[at].name));
                }
                (Some(at), _) => slots[at].actual = Some(actual),
                (None, _) if is_variadic => {
                    slots.push(Slot { name: "a3", rules: slots[0].rules, actual: Some(actual) })
                }
                (None, Some(keyword)) => {
                    let error = Diagnostic::error(span, format!("`{name}` has no argument `{keyword}`"));
                    return Err(self.report(suggest(error, keyword, slots.iter().map(|slot| slot.name))));
                }
                (None, None) => return self.fail(span, format!("too many arguments for `{name}`")),
            }
        }
        Ok(slots)
    }

    fn check_slot(&self, name: &str, slot: &Slot, actual: Expr, op: Op) -> Checked<Expr> {
        let has = |mark| slot.rules.contains(mark);
        if has('!') {
            self.require_definable(&actual, false)?;
        }
        let actual = match op {
            Op::Run(Intrinsic::Lbound | Intrinsic::Ubound | Intrinsic::Loc) if has('@') => actual,
            _ if has('@') => self.settle(actual),
            _ => self.as_value(actual)?,
        };
        let type_fits = match actual.ty {
            Type::Procedure(_) => has('P'),
            Type::Typeless => actual.kind != ExprKind::Null || has('@'),
            _ if has('*') => true,
            Type::Integer(_) => has('I'),
            Type::Real(_) => has('R'),
            Type::Complex(_) => has('Z'),
            Type::Logical(_) => has('L'),
            Type::Character(_) => has('C'),
            _ => has('D'),
        };
        let rank = ['0', '1', '2'].into_iter().position(has);
        let rank_fits = rank.is_none_or(|rank| rank == actual.rank())
            && (!has('+') || actual.rank() > 0 || self.is_assumed_rank(&actual));
        if type_fits && rank_fits {
            return Ok(actual);
        }
        let letters = [
            ('I', "INTEGER"),
            ('R', "REAL"),
            ('Z', "COMPLEX"),
            ('L', "LOGICAL"),
            ('C', "CHARACTER"),
            ('D', "a derived type"),
            ('*', "data"),
            ('P', "a procedure"),
        ];
        let types = itertools::join(letters.iter().filter(|(letter, _)| has(*letter)).map(|(_, name)| name), " or ");
        let shape = match rank {
            Some(0) => "scalar ".into(),
            Some(rank) => format!("a rank-{rank} array of "),
            None if has('+') => "an array of ".into(),
            None => String::new(),
        };
        self.expected(format!("{shape}{types} as `{}` of `{name}`", slot.name), &actual)
    }

    /// Converts the arguments marked `=` to one type.
    fn unify_slots(&self, name: &str, slots: &mut [Slot]) -> Checked<()> {
        let mut alike: Vec<&mut Expr> =
            slots.iter_mut().filter(|slot| slot.rules.contains('=')).filter_map(|slot| slot.actual.as_mut()).collect();
        let Some(mut common) = alike.first().map(|first| first.ty) else { return Ok(()) };
        for actual in &alike {
            common = match common_type(common, actual.ty) {
                Some(ty) => ty,
                None if self.is_type_compatible(common, actual.ty) => common,
                None => {
                    return self
                        .expected(format!("{}, like the other argument of `{name}`", self.type_name(common)), actual);
                }
            };
        }
        for actual in alike.iter_mut().filter(|actual| actual.ty != common) {
            **actual = self.cast(actual.clone(), common);
        }
        Ok(())
    }
}
