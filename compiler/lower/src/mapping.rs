//! Tells the runtime how HPF directives map each array: when it comes into being, and when it is remapped.

use crate::Lowerer;
use crate::descriptor::Holder;
use crate::section::Section;
use crate::value::Element;
use crate::variable::Binding;
use farro_abi::mapping as abi;
use farro_ir::high::{Expr, Ref};
use farro_ir::{Cond, Scalar, Symbol};
use farro_sema::typed::{
    self, AlignedAxis, Body, Bounds, FormatKind, Model, Placement, ProcedureKind, Role, Storage, VarId,
};

fn code(value: impl Into<i64>) -> Expr {
    Expr::int(Scalar::I32, value.into())
}

impl Lowerer<'_> {
    /// Follows the binding of the variables of `body`.
    pub fn map_on_entry(&mut self, body: &Body) {
        let program = self.program;
        let procedure = &program[body.procedure];
        self.frame.obeys_mappings = self.options.cluster && procedure.model == Model::Global && !procedure.is_pure;
        // Only the main program and external procedures can lead into a module from code that does not know it.
        let has_main = || program.bodies.iter().any(|body| program[body.procedure].kind == ProcedureKind::Main);
        if procedure.kind == ProcedureKind::Main || procedure.kind == ProcedureKind::External && !has_main() {
            let in_modules = program.mappings.iter().filter(|(_, mapping)| mapping.is_in_module);
            self.map_variables(&Vec::from_iter(in_modules.map(|(&id, _)| id)));
        }
        self.map_variables(&body.variables);
    }

    /// Maps those of `variables` that already have memory, each after what it is placed on.
    pub fn map_variables(&mut self, variables: &[VarId]) {
        if !self.frame.obeys_mappings {
            return;
        }
        let program = self.program;
        let mut mapped: Vec<VarId> = variables.iter().copied().filter(|id| program.mappings.contains_key(id)).collect();
        mapped.sort_by_key(|&id| std::iter::successors(Some(id), |id| program.mappings.get(id)?.base()).count());
        for id in mapped.into_iter().filter(|&id| !program[id].decl.is_indirect()) {
            let (variable, mapping) = (&program[id], &program.mappings[&id]);
            let span = if variable.span.is_generated() { self.frame.span } else { variable.span };
            let present = self.variable(id).present;
            let placement = mapping.placement.as_ref().filter(|_| !mapping.is_inherited && !mapping.is_descriptive);
            self.at_span(span, |l| {
                let is_due = l.is_first_mapping(id) & present.clone();
                l.when(is_due, |l| {
                    l.fix_arrangement(id);
                    placement.into_iter().for_each(|placement| l.place_variable(id, placement));
                });
            });
            if self.is_borrowed(id) && variable.decl.rank() > 0 && (placement.is_some() || mapping.is_dynamic) {
                self.defer(move |l| {
                    l.when(present.clone(), |l| {
                        let start = l.whole(id).start().address();
                        l.run(abi::map_leave::ENTRY, vec![start]);
                    })
                });
            }
        }
    }

    /// What outlives the procedure keeps the mapping that it got first, or was remapped to.
    fn is_first_mapping(&mut self, id: VarId) -> Expr {
        let (variable, mapping) = (&self.program[id], &self.program.mappings[&id]);
        let is_kept = match variable.storage {
            Storage::InBlock { .. } => true,
            _ => mapping.is_in_module || variable.is_saved && mapping.role.is_data(),
        };
        let is_main = self.frame.proc.name == Symbol::new("MAIN__");
        let linkage = match variable.storage {
            _ if !is_kept => return true.into(),
            Storage::Static { linkage: typed::Linkage::Private, .. } if is_main => return true.into(),
            Storage::Static { linkage: typed::Linkage::Private, .. } => typed::Linkage::Private,
            _ => typed::Linkage::Common,
        };
        let (symbol, offset) = self.static_location(id).expect("what is kept is static");
        let flag = self.zeroed_global(Symbol::new(format!("{symbol}.{offset}.mapped")), linkage, 8);
        let is_first = self.pin(flag.clone().load(Scalar::I64).compare(Cond::Eq, 0));
        self.when(is_first.clone(), |l| l.write(flag, Expr::from(1)));
        is_first
    }

    fn is_borrowed(&self, id: VarId) -> bool {
        matches!(self.program[id].storage, Storage::Dummy) && !self.program[id].decl.is_indirect()
    }

    fn whole(&mut self, id: VarId) -> Section {
        match self.variable(id).binding {
            Binding::Held(holder) => self.target(&holder, &self.program[id].name),
            _ => self.section(&self.program.variable_expr(id, self.frame.span)),
        }
    }

    /// Where a template or processors keep the lower bound and the extent of a dimension.
    fn stored_bounds(&mut self, id: VarId, dim: usize) -> [Ref; 2] {
        let section = self.whole(id);
        [0, 1].map(|part| section.at(self, &[(2 * dim as i64 + part).into()]).at)
    }

    /// Evaluates the bounds of a template or of processors.
    fn fix_arrangement(&mut self, id: VarId) {
        let role = &self.program.mappings[&id].role;
        let (Role::Template(declared) | Role::Processors(declared)) = role else { return };
        let bounds = self.explicit_bounds(declared);
        for (dim, (lower, extent)) in
            bounds.iter().enumerate().filter(|(dim, _)| declared[*dim].constant_extent().is_none())
        {
            let [first, second] = self.stored_bounds(id, dim);
            self.write(first, lower.clone());
            self.write(second, extent.clone());
        }
        if matches!(role, Role::Processors(_)) && !bounds.is_empty() && !self.program.mappings[&id].is_subset {
            let count = bounds.into_iter().fold(Expr::from(1), |count, (_, extent)| count * extent);
            let args = vec![self.source_place(), self.c_string(&self.program[id].name), count];
            self.run(abi::check_processors::ENTRY, args);
        }
    }

    /// Each lower bound and extent of a template or of processors.
    fn arrangement(&mut self, id: VarId) -> Option<Vec<(Expr, Expr)>> {
        let (Role::Template(declared) | Role::Processors(declared)) = &self.program.mappings.get(&id)?.role else {
            return None;
        };
        let read = |(dim, bounds): (usize, &Bounds)| match bounds.lower.as_int().zip(bounds.constant_extent()) {
            Some((lower, extent)) => (lower.into(), extent.into()),
            None => self.stored_bounds(id, dim).map(|at| at.load(Scalar::I64)).into(),
        };
        Some(declared.iter().enumerate().map(read).collect())
    }

    /// Maps the pointer or allocatable that `holder` is, if it is a whole variable, once it has new memory.
    pub fn map_allocation(&mut self, holder: &Holder) {
        let program = self.program;
        let is_it = |id: &VarId| {
            let binding = self.frame.variables.get(id).map(|bound| &bound.binding);
            matches!(binding, Some(Binding::Held(own)) if own.at.object == holder.at.object)
        };
        if let Some((&id, mapping)) = program.mappings.iter().find(|(id, _)| is_it(id))
            && let Some(placement) = &mapping.placement
        {
            self.place_variable(id, placement);
        }
    }

    pub fn place_variable(&mut self, id: VarId, placement: &Placement) {
        let rank_of = |id| match self.program.mappings.get(&id).map(|mapping| &mapping.role) {
            Some(Role::Template(bounds)) => bounds.len(),
            _ => self.program[id].decl.rank(),
        };
        // Every rank has every scalar.
        let is_scalar =
            rank_of(id) == 0 || matches!(placement, Placement::Aligned { target, .. } if rank_of(*target) == 0);
        if !self.frame.obeys_mappings || is_scalar {
            return;
        }
        let section = self.whole(id);
        let (element_bytes, dimensions): (_, Vec<_>) = match self.arrangement(id) {
            Some(bounds) => {
                (0.into(), bounds.into_iter().map(|(lower, extent)| vec![lower, extent, 0.into()]).collect())
            }
            None => {
                let bounds = section.bounds().into_iter().enumerate();
                let dimensions =
                    bounds.map(|(axis, (lower, extent))| vec![lower, extent, section.stride(axis)]).collect();
                (self.element_bytes(section.element()), dimensions)
            }
        };
        // The arguments are evaluated first, as they may call functions that map arrays of their own.
        let (each, parts, finish, last) = match placement {
            Placement::Distributed { formats, onto } => {
                (abi::map_format::ENTRY, self.format_arguments(formats, *onto), abi::map_distribute::ENTRY, Vec::new())
            }
            Placement::Aligned { target, axes } => {
                let axes = axes.iter().map(|axis| self.axis_arguments(axis, &section)).collect();
                (abi::map_axis::ENTRY, axes, abi::map_align::ENTRY, vec![self.whole(*target).start().address()])
            }
        };
        let [is_dummy, is_dynamic] = [self.is_borrowed(id), self.program.mappings[&id].is_dynamic].map(code);
        self.run(abi::map_array::ENTRY, vec![section.start().address(), element_bytes, is_dummy, is_dynamic]);
        dimensions.into_iter().for_each(|args| self.run(abi::map_dimension::ENTRY, args));
        parts.into_iter().for_each(|args| self.run(each, args));
        self.run(finish, last);
    }

    /// The lower bound, extent and stride of each dimension of `array`, and room for `more` words.
    pub fn dimension_words(&mut self, array: &Section, more: Expr) -> Section {
        let words = self.temporary_array(Element::of(typed::Type::Integer(8)), &[more + 3 * array.rank() as i64]);
        let dimensions = array.bounds().into_iter().enumerate();
        for (at, word) in
            (0_i64..).zip(dimensions.flat_map(|(axis, (lower, extent))| [lower, extent, array.stride(axis)]))
        {
            let to = words.at(self, &[at.into()]);
            self.store(to, word.into());
        }
        words
    }

    fn format_arguments(&mut self, formats: &[typed::Format], onto: Option<VarId>) -> Vec<Vec<Expr>> {
        let onto = onto.filter(|id| !self.program.mappings[id].is_subset);
        let mut extents = onto.and_then(|id| self.arrangement(id)).into_iter().flatten().map(|(_, extent)| extent);
        let arguments = |format: &typed::Format| {
            let kind = match format.kind {
                FormatKind::Whole => abi::Format::Collapsed,
                FormatKind::Block => abi::Format::Block,
                FormatKind::Cyclic => abi::Format::Cyclic,
                FormatKind::GenBlock => abi::Format::GenBlock,
                FormatKind::Indirect => abi::Format::Indirect,
            };
            let processors = if format.kind == FormatKind::Whole { None } else { extents.next() };
            let (size, table, table_kind) = match &format.argument {
                None => (i64::from(format.kind == FormatKind::Cyclic).into(), 0.into(), 0),
                Some(size) if size.rank() == 0 => {
                    let size = self.pinned_index(size);
                    self.fail_with(
                        size.clone().compare(Cond::Lt, 1),
                        "the block size of a distribution is {}",
                        &[&size],
                    );
                    (size, 0.into(), 0)
                }
                Some(table) => {
                    let array = self.array(table);
                    let packed = self.in_packed_memory(array);
                    (packed.size(), packed.start().address(), table.ty.kind().unwrap_or(0))
                }
            };
            vec![code(kind as i32), size, processors.unwrap_or(0.into()), table, code(table_kind)]
        };
        formats.iter().map(arguments).collect()
    }

    fn axis_arguments(&mut self, axis: &AlignedAxis, array: &Section) -> Vec<Expr> {
        match axis {
            AlignedAxis::Replicated => vec![abi::REPLICATED.into(), 0.into(), 0.into()],
            AlignedAxis::At(position) => vec![abi::FIXED.into(), 0.into(), self.pinned_index(position)],
            AlignedAxis::Along { dim, first, stride } => {
                let stride = self.pinned_index(stride);
                let offset = self.pinned_index(first) - stride.clone() * array.axes[*dim].lower.clone();
                vec![(*dim as i64).into(), stride, offset]
            }
        }
    }
}
