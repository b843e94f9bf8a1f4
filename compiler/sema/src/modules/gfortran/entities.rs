//! Makes types, variables and procedures from gfortran's records of them.

use super::record::{Id, Record};
use super::text::Node;
use super::{DAMAGED, Read, Reader};
use crate::declare::new_component;
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast;

const POLYMORPHIC: &str = "it needs CLASS, bindings or finalization, for which the two compilers' tables differ";
const PASSED_OTHERWISE: &str = "the two compilers pass its result or a VALUE argument differently";
const NO_KIND: &str = "it needs a kind that farro lacks";
/// Among the GCC attributes.
const NO_ARG_CHECK: u32 = 32;
/// Larger structures do not travel in registers.
const MOST_IN_REGISTERS: u64 = 16;

fn module_symbol(record: &Record) -> String {
    format!("__{}_MOD_{}", record.module, record.name.to_ascii_lowercase())
}

impl Reader<'_, '_> {
    pub(super) fn derived_type(&mut self, id: Id, record: &Record) -> Read<TypeId> {
        if record.bound.iter().any(|list| !list.items().is_empty()) {
            return Err(POLYMORPHIC);
        }
        let module = Some(record.module.to_owned());
        let ty = self.checker.program.types.push(DerivedType {
            name: record.name.to_ascii_lowercase(),
            link_name: module_symbol(record),
            module: module.clone(),
            is_abstract: record.has("ABSTRACT"),
            is_sequence: record.has("SEQUENCE"),
            is_bind_c: record.has("IS_BIND_C"),
            ..DerivedType::default()
        });
        self.pending.insert(id, Symbol::Type(ty));
        for component in record.components {
            let [_, name, type_spec, shape, _, _, attributes, access, value, rest @ ..] = component.items() else {
                return Err(DAMAGED);
            };
            if name.text().starts_with('_') {
                // A deferred length, which the layout adds again.
                continue;
            } else if rest.iter().any(|binding| binding.has("PASS")) {
                return Err(POLYMORPHIC);
            }
            let decl = match attributes.has("PROC_POINTER") {
                true => {
                    self.procedure_declaration(&Record { attributes, type_spec, shape, dummies: &[], ..*record })?
                }
                false => self.declaration(type_spec, shape, attributes)?,
            };
            let default = (!value.items().is_empty()).then(|| self.constant(value, &decl)).transpose()?;
            let component = new_component(&ast::Name { text: name.text().into(), span: Span::default() }, decl);
            let private_to = module.clone().filter(|_| access.text() == "PRIVATE");
            self.checker.program[ty].components.push(Component { default, private_to, ..component });
        }
        if record.attributes.word(6)? != "0" {
            let first = self.checker.program[ty].components.first();
            self.checker.program[ty].parent = first.and_then(|parent| parent.decl.ty.derived());
        }
        Ok(ty)
    }

    pub(super) fn data_type(&mut self, type_spec: &Node) -> Read<Type> {
        let kind = || type_spec.at(1)?.number().ok().filter(|kind| [1, 2, 4, 8, 16].contains(kind)).ok_or(NO_KIND);

        Ok(match type_spec.word(0)? {
            "INTEGER" => Type::Integer(kind()?),
            "REAL" => Type::Real(kind()?),
            "COMPLEX" => Type::Complex(kind()?),
            "LOGICAL" => Type::Logical(kind()?),
            "CHARACTER" => Type::Character(kind()?),
            "DERIVED" => self.type_id(type_spec.at(1)?.number()?)?,
            "ASSUMED" => Type::Assumed,
            "CLASS" => return Err(POLYMORPHIC),
            _ => return Err("it needs a type that farro lacks"),
        })
    }

    fn declaration(&mut self, type_spec: &Node, shape: &Node, attributes: &Node) -> Read<Declaration> {
        let ty = self.data_type(type_spec)?;
        // A caller has no use for a dummy's bounds and length.
        let may_guess = attributes.has("DUMMY") && !self.needs_exact_dummies;
        let length = match type_spec.at(6)?.items().first().filter(|length| !length.items().is_empty()) {
            _ if !ty.is_character() => None,
            _ if type_spec.has("DEFERRED_CL") => Some(Length::Deferred),
            None => Some(Length::Assumed),
            Some(length) => Some(match self.integer(length) {
                Ok(length) => length.as_int().map_or(Length::Computed(length.into()), |it| Length::Constant(it.max(0))),
                Err(_) if may_guess => Length::Assumed,
                Err(reason) => return Err(reason),
            }),
        };
        Ok(Declaration {
            ty,
            length,
            dims: self.dimensions(shape, may_guess)?,
            is_pointer: attributes.has("POINTER"),
            is_allocatable: attributes.has("ALLOCATABLE"),
            is_contiguous: attributes.has("CONTIGUOUS"),
        })
    }

    fn dimensions(&mut self, shape: &Node, may_guess: bool) -> Read<Dimensions> {
        let [_, corank, form, limits @ ..] = shape.items() else { return Ok(Dimensions::Scalar) };
        if corank.text() != "0" {
            return Err("it needs a coarray");
        }
        let one = || Expr::integer(1, 4, Span::default());
        let mut limit = |node: &Node| match node.items() {
            [] => Ok(None),
            _ => self.integer(node).or_else(|reason| if may_guess { Ok(one()) } else { Err(reason) }).map(Some),
        };
        let mut bounds = Vec::new();
        for [lower, upper] in limits.as_chunks().0 {
            bounds.push(Bounds { lower: limit(lower)?.unwrap_or_else(one), upper: limit(upper)? });
        }
        Ok(match form.text() {
            "ASSUMED_RANK" => Dimensions::AssumedRank,
            "ASSUMED_SHAPE" => Dimensions::AssumedShape(bounds.into_iter().map(|bounds| bounds.lower).collect()),
            "DEFERRED" => Dimensions::Deferred(bounds.len()),
            _ => Dimensions::Explicit(bounds),
        })
    }

    fn declaration_of(&mut self, record: &Record) -> Read<Declaration> {
        self.declaration(record.type_spec, record.shape, record.attributes)
    }

    /// For a dummy procedure or a procedure pointer.
    fn procedure_declaration(&mut self, record: &Record) -> Read<Declaration> {
        let interface = match self.named_interface(record)? {
            Some(interface) => interface,
            None => {
                let interface = self.checker.add_procedure(record.name, Span::default(), ProcedureKind::Interface);
                self.describe(interface, record)?;
                interface
            }
        };
        Ok(Declaration { is_pointer: record.has("PROC_POINTER"), ..Declaration::scalar(Type::Procedure(interface)) })
    }

    /// What `PROCEDURE(name)` names.
    fn named_interface(&mut self, record: &Record) -> Read<Option<ProcId>> {
        let id @ 1.. = record.type_spec.at(2)?.number()? else { return Ok(None) };
        match self.symbol(id)? {
            Symbol::Procedure(interface) => Ok(Some(interface)),
            _ => Err("its interface is that of an intrinsic or a dummy procedure"),
        }
    }

    pub(super) fn variable(&mut self, id: Id, record: &Record) -> Read<VarId> {
        // Its declaration may lead back to it.
        let unknown = Declaration::scalar(Type::Integer(4));
        let variable = self.checker.add_variable(record.name, Span::default(), unknown, Storage::Dummy);
        self.pending.insert(id, Symbol::Variable(variable));
        let is_procedure = record.flavour() == "PROCEDURE";
        let decl = if is_procedure { self.procedure_declaration(record) } else { self.declaration_of(record) }?;
        let is_dummy = record.has("DUMMY");
        let storage = if is_dummy { Storage::Dummy } else { self.storage(id, record, &decl)? };
        let intents = [("IN", Intent::In), ("OUT", Intent::Out), ("INOUT", Intent::InOut)];
        self.checker.program[variable] = Variable {
            decl,
            storage,
            intent: intents.into_iter().find(|(word, _)| record.has(word)).map(|(_, intent)| intent),
            is_optional: record.has("OPTIONAL"),
            is_value: record.has("VALUE"),

            is_target: record.has("TARGET"),
            is_volatile: record.has("VOLATILE") || record.has("ASYNCHRONOUS"),
            is_saved: !is_dummy && record.value.is_none(),
            protected_in: record.has("PROTECTED").then(|| record.module.into()),
            is_unchecked: record.attributes.at(5)?.number::<u32>()? & NO_ARG_CHECK != 0,
            ..self.checker.program[variable].clone()
        };
        Ok(variable)
    }

    fn storage(&mut self, id: Id, record: &Record, decl: &Declaration) -> Read<Storage> {
        if let Some(value) = record.value {
            return self.constant(value, decl).map(Storage::Constant);
        } else if record.has("IN_COMMON") && !record.has("THREADPRIVATE") {
            return self.place_in_common(id);
        } else if ["IN_EQUIVALENCE", "THREADPRIVATE", "CRAY_POINTEE"].iter().any(|flag| record.has(flag)) {
            return Err("it is equivalenced, THREADPRIVATE or a Cray pointee");
        } else if decl.length == Some(Length::Deferred) {
            return Err("it is a module variable of deferred length");
        }
        let symbol = if record.label.is_empty() { module_symbol(record) } else { record.label.into() };
        Ok(Storage::Static { symbol, linkage: Linkage::Imported, image: None })
    }

    fn place_in_common(&mut self, id: Id) -> Read<Storage> {
        let file = self.file;
        for common in file.common_blocks {
            let next = |member: &Id| file.records.get(member).map(|record| record.next_in_common).filter(|&it| it != 0);
            let members = std::iter::successors(Some(common.at(1)?.number()?), next).take(file.records.len());
            if !members.clone().any(|member| member == id) {
                continue;
            }
            let (mut size, mut align, mut offset) = (0_u64, 1, 0);
            for member in members {
                let decl = self.declaration_of(&self.record(member)?)?;
                let program = &self.checker.program;
                let bytes = program.storage_size(&decl).filter(|&bytes| bytes > 0);
                align = align.max(program.storage_align(&decl));
                size = size.next_multiple_of(program.storage_align(&decl));
                offset = if member == id { size } else { offset };
                size += bytes.ok_or("its COMMON block holds something of unknown size")?;
            }
            let symbol = match (common.word(0)?, common.word(4)?) {
                (blank @ "__BLNK__", _) => blank.into(),
                (name, "") => self.checker.external_symbol(name),
                (_, label) => label.into(),
            };
            let block = self.checker.common_block(&symbol, Span::default());
            let merged = &mut self.checker.program[block];
            (merged.size, merged.align) = (merged.size.max(size), merged.align.max(align));
            return Ok(Storage::InBlock { block, offset });
        }
        Err("it is equivalenced to a member of a COMMON block")
    }

    pub(super) fn procedure(&mut self, id: Id, record: &Record) -> Read<ProcId> {
        let is_external = record.has("EXTERNAL") && !record.has("MODULE_PROCEDURE");
        let (kind, link_name) = match record.label {
            _ if record.has("ABSTRACT") => (ProcedureKind::Interface, String::new()),
            "" if is_external => (ProcedureKind::External, self.checker.external_symbol(record.name)),
            "" => (ProcedureKind::Module, module_symbol(record)),
            label => (ProcedureKind::External, label.into()),
        };
        let procedure = self.checker.add_procedure(record.name, Span::default(), kind);
        self.pending.insert(id, Symbol::Procedure(procedure));
        match self.named_interface(record)? {
            Some(interface) => self.checker.program[procedure] = self.checker.program[interface].clone(),
            None => self.describe(procedure, record)?,
        }
        let described = &mut self.checker.program[procedure];
        (described.name, described.kind, described.link_name) = (record.name.into(), kind, link_name);
        Ok(procedure)
    }

    /// Gives `procedure` the interface that `record` spells out.
    fn describe(&mut self, procedure: ProcId, record: &Record) -> Read<()> {
        let result = self.file.records.get(&record.result).unwrap_or(record);
        let is_function = record.has("FUNCTION") || !record.has("SUBROUTINE") && result.type_spec.word(0)? != "UNKNOWN";
        let is_sized = is_function && (result.has("DIMENSION") || result.type_spec.word(0)? == "CHARACTER");
        let outer = std::mem::replace(&mut self.needs_exact_dummies, is_sized);
        let dummies = record.dummies.iter().map(|dummy| match dummy.number()? {
            0 => Ok(None),
            id => self.variable_id(id).map(Some),
        });
        let dummies = dummies.collect::<Read<Vec<_>>>();
        let result = is_function.then(|| self.declaration_of(result)).transpose();
        self.needs_exact_dummies = outer;
        let (dummies, result, is_bind_c) = (dummies?, result?, record.has("IS_BIND_C"));
        if !is_bind_c {
            self.check_passing(&dummies, result.as_ref())?;
        }
        let result = result.map(|decl| self.checker.add_variable(record.name, Span::default(), decl, Storage::Result));
        self.checker.program[procedure] = Procedure {
            is_explicit: record.attributes.word(3)? != "UNKNOWN",
            dummies,
            result,
            is_pure: record.has("PURE"),
            is_elemental: record.has("ELEMENTAL"),
            is_recursive: record.has("RECURSIVE"),
            is_bind_c,
            ..self.checker.program[procedure].clone()
        };
        Ok(())
    }

    /// Refuses the few cases in which the calling conventions differ.
    fn check_passing(&mut self, dummies: &[Option<VarId>], result: Option<&Declaration>) -> Read<()> {
        let by_value = dummies.iter().flatten().map(|&id| &self.checker.program[id]).filter(|dummy| dummy.is_value);
        let by_value = Vec::from_iter(by_value.map(|dummy| dummy.decl.clone()));
        let result = result.filter(|decl| decl.rank() == 0 && !decl.is_indirect());
        for ty in by_value.iter().chain(result).filter_map(|decl| decl.ty.derived()) {
            self.lay_out(ty, &mut self.pending_types());
        }
        let program = &self.checker.program;
        let is_large = |decl: &Declaration| {
            program
                .element_size(decl)
                .is_none_or(|bytes| bytes > if decl.ty.is_character() { 1 } else { MOST_IN_REGISTERS })
        };
        let is_small_owner =
            |decl: &Declaration| decl.ty.derived().is_some_and(|ty| program[ty].has_allocatable) && !is_large(decl);
        if by_value.iter().any(is_large) || result.is_some_and(is_small_owner) { Err(PASSED_OTHERWISE) } else { Ok(()) }
    }
}
