//! Constructs that bring names into scope: BLOCK, ASSOCIATE, SELECT TYPE and SELECT RANK.

use crate::Lowerer;
use crate::descriptor::Holder;
use crate::section::{Section, UNKNOWN_EXTENT};
use crate::value::{Element, Place};
use crate::variable::{Binding, Bound, Life};
use farro_ir::Cond;
use farro_ir::high::{Expr, StmtKind};
use farro_sema::typed::{self, Guard, RankTest, Stmt, Type, TypeTest, VarId};

impl Lowerer<'_> {
    pub fn block_construct(&mut self, variables: &[VarId], body: &[Stmt]) {
        for &id in variables {
            if matches!(self.program[id].storage, typed::Storage::Local) {
                self.declare(id, Life::Scoped);
            }
        }
        self.map_variables(variables);
        self.region(body);
    }

    /// What a selector stands for, fixed now.
    fn selected(&mut self, selector: &typed::Expr) -> Section {
        let array = self.array(selector);
        // gfortran lets a program change the value of a structure constructor.
        let is_constructor = selector.as_constant().is_some() && selector.ty.derived().is_some();
        let section = if is_constructor { self.copy_to_temporary(&array) } else { self.in_memory(array) };
        self.pin_section(section)
    }

    fn bind(&mut self, name: VarId, binding: Binding) {
        self.frame.variables.insert(name, Bound::always(binding));
    }

    pub fn associate(&mut self, names: &[(VarId, typed::Expr)], body: &[Stmt]) {
        for (name, selector) in names {
            let section = self.selected(selector);
            self.bind(*name, Binding::Direct(section));
        }
        self.region(body);
    }

    /// Runs the body of the first guard whose test holds. `enter` gives the test and what the guard's name stands for.
    fn first_guard<Test>(
        &mut self,
        guards: &[Guard<Test>],
        mut enter: impl FnMut(&mut Self, &Guard<Test>) -> (Expr, Binding),
    ) {
        let done = self.frame.proc.new_label();
        for guard in guards {
            let (holds, binding) = enter(self, guard);
            self.when(holds, |l| {
                l.bind(guard.variable, binding);
                l.region(&guard.body);
                l.emit(StmtKind::Goto(done));
            });
        }
        self.emit(StmtKind::Label(done));
    }

    pub fn select_type(&mut self, selector: &typed::Expr, guards: &[Guard<TypeTest>]) {
        let whole = match self.is_assumed_rank(selector).then(|| self.holder(selector)).flatten() {
            Some(holder) => Binding::Held(holder),
            None => Binding::Direct(self.selected(selector)),
        };
        let element = match &whole {
            Binding::Direct(section) => section.element().clone(),
            Binding::Held(holder) => self.pin_element(holder.element()),
            Binding::Value(_) => unreachable!("a selector is in memory"),
        };
        let table = self.table_of(&element);
        self.first_guard(guards, |l, guard| {
            let holds = match guard.test {
                TypeTest::Is(ty) => l.is_type(table.clone(), ty),
                TypeTest::Extends(id) => l.is_extension_of(table.clone(), Type::Derived(id)),
                TypeTest::Default => true.into(),
            };
            let ty = l.program[guard.variable].decl.ty;
            let length = if ty.is_character() || ty == Type::ClassAny { element.length.clone() } else { 1.into() };
            let mut binding = whole.clone();
            match &mut binding {
                Binding::Direct(section) => {
                    section.first.element =
                        Element { ty, length, codes: None, table: ty.is_polymorphic().then(|| table.clone()) };
                }
                Binding::Held(holder) => {
                    (holder.ty, holder.length) = (ty, crate::descriptor::HeldLength::Fixed(length))
                }
                Binding::Value(_) => {}
            }
            (holds, binding)
        });
    }

    pub fn select_rank(&mut self, selector: &typed::Expr, guards: &[Guard<RankTest>]) {
        let holder = self.holder(selector).expect("the selector has assumed rank");
        let is_indirect = self.program.declaration_of(selector).is_some_and(|decl| decl.is_indirect());
        let rank = self.pin(holder.run_time_rank());
        let is_assumed_size = self.guarded(rank.clone().compare(Cond::Gt, 0) & !is_indirect, |l| {
            l.pin(holder.raw_extent(rank.clone() - 1).compare(Cond::Eq, UNKNOWN_EXTENT))
        });
        self.first_guard(guards, |l, guard| match guard.test {
            RankTest::Default => (true.into(), Binding::Held(holder.clone())),
            RankTest::AssumedSize => {
                let first = l.target(&holder.with_rank(0), "").first;
                let section =
                    l.guarded(is_assumed_size.clone(), |l| l.packed(first, vec![(1.into(), UNKNOWN_EXTENT.into())]));
                (is_assumed_size.clone(), Binding::Direct(section))
            }
            RankTest::Is(wanted) => {
                let holds = l.pin(rank.clone().compare(Cond::Eq, wanted as i64) & !is_assumed_size.clone());
                let ranked = holder.with_rank(wanted);
                if is_indirect {
                    return (holds, Binding::Held(ranked));
                }
                let section = l.guarded(holds.clone(), |l| {
                    let section = l.target(&ranked, "").rebased();
                    l.pin_section(section)
                });
                (holds, Binding::Direct(section))
            }
        });
    }

    /// All the elements of a contiguous object of assumed rank, in one dimension.
    pub fn flattened(&mut self, holder: &Holder) -> Section {
        let count = self.var_with(1);
        self.counted(farro_ir::high::LoopKind::Generated, holder.run_time_rank(), |l, dimension| {
            l.set(count, Expr::from(count) * crate::builder::non_negative(holder.raw_extent(dimension)));
        });
        let Place { at, element } = self.target(&holder.with_rank(0), "").first;
        self.packed(Place { at, element }, vec![(1.into(), count.into())])
    }
}
