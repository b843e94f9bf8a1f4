//! ALLOCATE, DEALLOCATE and MOVE_ALLOC.

use crate::Lowerer;
use crate::array::Array;
use crate::builder::is_null;
use crate::descriptor::{HeldLength, Holder};
use crate::value::{Element, Place, scalar_type};
use farro_abi::{memory, program};
use farro_ir::high::{Expr, Label, Ref, StmtKind};
use farro_ir::{Cond, Const, Op, Scalar};
use farro_sema::typed::{self, Allocate, Constant, Length, Type};

/// gfortran's STAT= values.
const STAT_ALLOCATION: i64 = 5014;
const STAT_NO_MEMORY: i64 = 5020;
const STAT_NOT_ALLOCATED: i64 = 1;

/// Where a statement with STAT= reports a failure, and where it goes on.
struct Status<'s> {
    stat: &'s typed::Expr,
    message: Option<&'s typed::Expr>,
    done: Label,
    depth: usize,
}

impl Lowerer<'_> {
    /// Runs `body` with the way to report failures, if the statement has STAT=.
    fn with_status(
        &mut self,
        stat: Option<&typed::Expr>,
        message: Option<&typed::Expr>,
        body: impl FnOnce(&mut Self, Option<&Status>),
    ) {
        let Some(stat) = stat else { return body(self, None) };
        let status = Status { stat, message, done: self.frame.proc.new_label(), depth: self.depth() };
        self.scoped(|l| body(l, Some(&status)));
        self.set_stat(stat, 0);
        self.emit(StmtKind::Label(status.done));
    }

    fn set_stat(&mut self, stat: &typed::Expr, code: i64) {
        self.scoped(|l| {
            let place = l.place(stat);
            l.write(place.at, Expr::int(scalar_type(stat.ty), code));
        });
    }

    fn report_if(&mut self, condition: Expr, status: Option<&Status>, code: i64, message: &str) {
        let Some(status) = status else { return self.fail_if(condition, message) };
        self.when(condition, |l| {
            l.set_stat(status.stat, code);
            if let Some(variable) = status.message {
                l.scoped(|l| {
                    let text = l.scalar_constant(&Constant::Character(message.as_bytes().into()), Type::Character(1));
                    let place = l.place(variable);
                    l.store(place, text);
                });
            }
            l.unwind_to(status.depth);
            l.emit(StmtKind::Goto(status.done));
        });
    }

    pub fn allocate_statement(&mut self, stmt: &Allocate) {
        self.with_status(stmt.stat.as_ref(), stmt.errmsg.as_ref(), |l, status| {
            let source = stmt.source.as_ref().map(|source| {
                let array = l.array(source);
                let is_reused = stmt.objects.len() > 1 && array.section().is_none() && !stmt.is_mold;
                if is_reused { l.copy_to_temporary(&array).into() } else { l.hoist(array) }
            });
            for (object, bounds) in &stmt.objects {
                l.scoped(|l| l.allocate_object(stmt, object, bounds, source.as_ref(), status));
            }
        });
    }

    fn allocate_object(
        &mut self,
        stmt: &Allocate,
        object: &typed::Expr,
        bounds: &[typed::Bounds],
        source: Option<&Array>,
        status: Option<&Status>,
    ) {
        let (holder, name) = (self.pinned_holder(object), self.name_of(object));
        let bounds = match source.filter(|source| bounds.is_empty() && source.rank() > 0) {
            Some(source) => source.bounds(),
            None => self.explicit_bounds(bounds),
        };
        if let Some(source) = source.filter(|source| source.rank() > 0) {
            self.check_shape(&source.extents, &bounds.iter().map(|(_, extent)| extent.clone()).collect::<Vec<_>>());
        }
        let wanted = match (&stmt.type_spec, source) {
            (Some(spec), _) if spec.length == Some(Length::Assumed) => holder.element(),
            (Some(spec), _) => Element::text(spec.ty, self.declared_length(spec.length.as_ref(), None)),
            (None, Some(source)) => source.element.clone(),
            (None, None) => Element::of(holder.ty.derived().map_or(holder.ty, Type::Derived)),
        };
        let element = self.element_for(&holder, &wanted);
        if source.is_some() && holder.ty.is_character() {
            self.check_lengths(&element.length, &wanted.length, "ALLOCATE");
        }
        // The source may be what the pointer leads to now.
        let source = source.filter(|_| !stmt.is_mold).map(|source| match source.section() {
            Some(section) if holder.is_pointer => self.pin_section(section.clone()).into(),
            None if holder.is_pointer && source.rank() > 0 => self.copy_to_temporary(source).into(),
            _ => source.clone(),
        });
        if !holder.is_pointer {
            let message = match status {
                Some(_) => "Attempt to allocate an allocated object".into(),
                None => format!("Attempting to allocate already allocated variable '{name}'"),
            };
            self.report_if(holder.is_set(), status, STAT_ALLOCATION, &message);
        }
        self.allocate(&holder, element, bounds, &name, status);
        let section = self.target(&holder, &name);
        match source {
            Some(source) => self.initialize_array(&section, &source),
            None => self.default_initialize(&section),
        }
    }

    /// The type and length that `holder` gets when it is to hold something like `wanted`, pinned.
    pub fn element_for(&mut self, holder: &Holder, wanted: &Element) -> Element {
        let length = match &holder.length {
            HeldLength::Fixed(length) if holder.ty != Type::ClassAny => length.clone(),
            _ => wanted.length.clone(),
        };
        let element = match wanted.table {
            _ if !holder.ty.is_polymorphic() => Element::text(holder.ty, length),
            Some(_) => Element { length, table: Some(self.table_of(wanted)), ..wanted.clone() },
            None => Element::text(wanted.ty, length),
        };
        self.pin_element(element)
    }

    /// Gives `holder` undefined memory, or ends the program.
    pub fn allocate_or_stop(&mut self, holder: &Holder, element: Element, bounds: Vec<(Expr, Expr)>, name: &str) {
        self.allocate(holder, element, bounds, name, None);
    }

    fn allocate(
        &mut self,
        holder: &Holder,
        element: Element,
        bounds: Vec<(Expr, Expr)>,
        name: &str,
        status: Option<&Status>,
    ) {
        let bounds: Vec<_> = bounds.into_iter().map(|(lower, extent)| (self.pin(lower), self.pin(extent))).collect();
        let element_bytes = self.element_bytes(&element);
        let factors: Vec<_> =
            bounds.iter().map(|(_, extent)| extent.clone()).chain([self.pin(element_bytes)]).collect();
        let bytes = self.pin(saturating_product(&factors));
        let data = self.ask(memory::allocate::ENTRY, vec![bytes.clone()]);
        if status.is_some() {
            self.report_if(is_null(data.clone()), status, STAT_NO_MEMORY, "Insufficient virtual memory");
        } else {
            self.when(is_null(data.clone()), |l| {
                let args = vec![l.source_place(), l.c_string(name), bytes];
                l.run(program::allocation_error::ENTRY, args);
            });
        }
        let at = Ref::new(self.held_object(holder, name), data.clone());
        let section = self.packed(Place { at, element }, bounds);
        self.describe(holder, data, &section);
        self.map_allocation(holder);
    }

    pub fn deallocate_statement(
        &mut self,
        objects: &[typed::Expr],
        stat: Option<&typed::Expr>,
        message: Option<&typed::Expr>,
    ) {
        self.with_status(stat, message, |l, status| {
            for object in objects {
                let holder = l.pinned_holder(object);
                let message = match status {
                    Some(_) => "Attempt to deallocate an unallocated object".into(),
                    None => format!("Attempt to DEALLOCATE unallocated '{}'", l.name_of(object)),
                };
                l.report_if(!holder.is_set(), status, STAT_NOT_ALLOCATED, &message);
                l.held_object(&holder, &l.name_of(object));
                l.deallocate(&holder);
            }
        });
    }

    fn deallocate(&mut self, holder: &Holder) {
        if self.needs_destruction(holder.ty) {
            let section = if holder.rank.is_some() { self.target(holder, "") } else { self.flattened(holder) };
            let section = self.pin_section(section);
            self.destroy(&section);
        }
        let data = Ref::new(self.held_object(holder, ""), holder.data());
        self.run(memory::free::ENTRY, vec![data.address()]);
        self.nullify(holder);
    }

    pub fn deallocate_if_set(&mut self, holder: &Holder) {
        self.when(holder.is_set(), |l| l.deallocate(holder));
    }

    /// MOVE_ALLOC. The optimizer must not see the address change hands, since it takes owners to be distinct.
    pub fn move_allocation(&mut self, from: &typed::Expr, to: &typed::Expr) {
        let [from, to] = [from, to].map(|side| self.pinned_holder(side));
        // `from` may lie inside what `to` holds, so it is emptied first.
        let element = self.pin_element(from.element());
        let moved = self.temporary_holder(to.ty, to.rank, Some(element.length.clone()));
        let bytes = Expr::from(crate::descriptor::holder_bytes(Type::Assumed, from.rank));
        self.move_bytes(moved.at.clone(), from.at.clone(), bytes.clone());
        self.nullify(&from);
        self.deallocate_if_set(&to);
        self.move_bytes(to.at.clone(), moved.at, bytes);
        self.describe_element(&to, &element);
        if to.ty.is_polymorphic() {
            self.when(!to.is_set(), |l| l.nullify(&to));
        }
    }
}

/// The product of sizes, or more than can be allocated if it overflows.
fn saturating_product(factors: &[Expr]) -> Expr {
    let exact = crate::array::product(factors);
    let (constants, others): (Vec<_>, Vec<_>) = factors.iter().partition(|factor| factor.as_int().is_some());
    let scale = constants.iter().try_fold(1_i64, |scale, factor| scale.checked_mul(factor.as_int()?));
    match (scale, &others[..]) {
        (Some(_), []) | (Some(0..=1), [_]) => return exact,
        (Some(scale @ 2..), [count]) => return (*count).clone().binary(Op::Min, i64::MAX / scale) * scale,
        _ => {}
    }
    let rough = factors.iter().map(|factor| factor.clone().convert(Scalar::F64)).reduce(|a, b| a * b);
    let fits =
        rough.map_or(Expr::from(true), |rough| rough.compare(Cond::Lt, Const::float(Scalar::F64, (1u64 << 62) as f64)));
    fits.select(exact, i64::MAX.into())
}
