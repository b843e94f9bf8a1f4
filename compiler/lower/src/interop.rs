//! C descriptors. They exist only at the boundary of a BIND(C) procedure, where the runtime converts them.
//!
//! The optimizer cannot follow an address through the conversion, so what a C descriptor leads to is a target.

use crate::Lowerer;
use crate::descriptor::{HeldLength, Holder};

use crate::signature::{Dummy, Passing};
use crate::value::scalar_type;
use crate::variable::Binding;
use farro_abi::interop as abi;
use farro_ir::high::{Expr, Ref};
use farro_ir::{Object, Scalar, Storage};
use farro_sema::typed::{Dimensions, Length, Type, Variable};
use std::mem::offset_of;

fn attribute(dummy: &Dummy) -> Expr {
    let attribute = match dummy.passing {
        Passing::Holder if dummy.is_pointer => abi::ATTRIBUTE_POINTER,
        Passing::Holder => abi::ATTRIBUTE_ALLOCATABLE,
        _ => abi::ATTRIBUTE_OTHER,
    };
    Expr::int(Scalar::I32, attribute.into())
}

fn length_in(descriptor: &Ref, ty: Type) -> Expr {
    let bytes = descriptor.clone().field(offset_of!(abi::CDescriptor, element_bytes) as i64).load(Scalar::I64);
    bytes / scalar_type(ty).bytes()
}

impl Lowerer<'_> {
    /// Zero if only the descriptor knows.
    pub fn c_type(&self, ty: Type) -> i16 {
        let class = match ty {
            Type::Integer(_) => abi::TYPE_INTEGER,
            Type::Logical(_) => abi::TYPE_LOGICAL,
            Type::Real(_) => abi::TYPE_REAL,
            Type::Complex(_) => abi::TYPE_COMPLEX,
            Type::Character(_) => abi::TYPE_CHARACTER,
            Type::Derived(id) => match (self.program[id].module.as_deref(), self.program[id].name.as_str()) {
                (Some(module), "c_ptr") if module.contains("iso_c_binding") => abi::TYPE_C_PTR,
                (Some(module), "c_funptr") if module.contains("iso_c_binding") => abi::TYPE_C_FUNPTR,
                _ => abi::TYPE_STRUCT,
            },
            _ => 0,
        };
        class + (i16::from(ty.kind().unwrap_or(0)) << abi::KIND_SHIFT)
    }

    fn export_descriptor(&mut self, to: &Ref, from: &Holder, ty: Type, dummy: &Dummy) {
        let (bytes, ty) = (self.element_bytes(&from.element()), Expr::int(Scalar::I32, self.c_type(ty).into()));
        let args =
            vec![to.clone().address(), from.at.clone().address(), from.run_time_rank(), bytes, ty, attribute(dummy)];
        self.run(abi::to_c_descriptor::ENTRY, args);
    }

    fn import_descriptor(&mut self, to: &Holder, from: &Ref, dummy: &Dummy) {
        self.run(
            abi::from_c_descriptor::ENTRY,
            vec![to.at.clone().address(), from.clone().address(), attribute(dummy)],
        );
        if let HeldLength::Stored(at) = &to.length {
            self.write(at.clone(), length_in(from, to.ty));
        }
    }

    /// A C descriptor of `holder`, whose elements have the type `ty`. The callee's changes reach the holder at the end
    /// of the scope.
    pub fn c_descriptor(&mut self, holder: Holder, ty: Type, dummy: &Dummy, present: Expr) -> Ref {
        let (descriptor, data) = (self.scratch(abi::C_DESCRIPTOR_BYTES.into()), self.held_object(&holder, ""));
        self.frame.proc.objects[data].target = true;
        self.frame.proc.objects[descriptor.object].lends = Some((data, 0));
        self.when(present.clone(), |l| l.export_descriptor(&descriptor, &holder, ty, dummy));
        if dummy.passing == Passing::Holder && dummy.is_writable() {
            let (descriptor, dummy) = (descriptor.clone(), dummy.clone());
            self.defer(move |l| l.when(present.clone(), |l| l.import_descriptor(&holder, &descriptor, &dummy)));
        }
        descriptor
    }

    /// Binds a dummy that arrives as the C descriptor at `descriptor`.
    pub fn bind_c_descriptor(&mut self, variable: &Variable, dummy: &Dummy, descriptor: Ref, present: Expr) -> Binding {
        let decl = &variable.decl;
        let length = (decl.length != Some(Length::Deferred)).then(|| {
            let assumed =
                self.guarded(present.clone() & decl.ty.is_character(), |l| l.pin(length_in(&descriptor, decl.ty)));
            self.declared_length(decl.length.as_ref(), Some(assumed))
        });
        let is_packed =
            dummy.passing != Passing::Holder && (dummy.is_contiguous || matches!(decl.dims, Dimensions::Explicit(_)));
        let descriptor = if is_packed { self.gathered(descriptor, dummy, present.clone()) } else { descriptor };
        let room = self.temporary_holder(decl.ty, None, length);
        let holder = Holder {
            rank: dummy.rank,
            is_pointer: decl.is_pointer,
            is_contiguous: decl.is_allocatable || is_packed,
            ..room
        };
        let data = self.frame.proc.objects.push(Object::new(&variable.name, Storage::Pointee));
        self.frame.proc.objects[holder.at.object].lends = Some((data, 0));
        self.frame.proc.objects[descriptor.object].lends = Some((data, 0));
        self.when(present.clone(), |l| l.import_descriptor(&holder, &descriptor, dummy));
        if dummy.passing == Passing::Holder {
            if dummy.is_writable() {
                let (holder, dummy) = (holder.clone(), dummy.clone());
                self.defer(move |l| {
                    l.when(present.clone(), |l| l.export_descriptor(&descriptor, &holder, holder.ty, &dummy))
                });
            }
            return Binding::Held(holder);
        }
        self.bind_described(variable, holder, present)
    }

    /// C callers do not make an argument contiguous, so the callee does.
    fn gathered(&mut self, original: Ref, dummy: &Dummy, present: Expr) -> Ref {
        let packed = self.scratch(abi::C_DESCRIPTOR_BYTES.into());
        let mut args = vec![packed.clone().address(), original.address()];
        self.when(present.clone(), |l| l.run(abi::pack_c_descriptor::ENTRY, args.clone()));
        args.push(Expr::int(Scalar::I32, dummy.is_writable().into()));
        self.defer(move |l| l.when(present.clone(), |l| l.run(abi::unpack_c_descriptor::ENTRY, args.clone())));
        packed
    }
}
