//! The intrinsic modules ISO_FORTRAN_ENV and ISO_C_BINDING.

use crate::checker::{Checked, Checker};
use crate::declare::new_component;
use crate::modules::Exports;
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast;

pub(crate) const MODULES: [&str; 7] = [
    "iso_fortran_env",
    "iso_c_binding",
    "ieee_arithmetic",
    "ieee_exceptions",
    "ieee_features",
    "hpf_library",
    "hpf_local_library",
];

#[rustfmt::skip]
const FORTRAN_ENV: &[(&str, i128)] = &[
    ("input_unit", 5), ("output_unit", 6), ("error_unit", 0),
    ("iostat_end", -1), ("iostat_eor", -2), ("iostat_inquire_internal_unit", 5018),
    ("character_storage_size", 8), ("file_storage_size", 8),
    ("int8", 1), ("int16", 2), ("int32", 4), ("int64", 8),
    ("logical8", 1), ("logical16", 2), ("logical32", 4), ("logical64", 8),
    ("real16", -2), ("real32", 4), ("real64", 8), ("real128", 16),
    ("atomic_int_kind", 4), ("atomic_logical_kind", 4),
    ("stat_locked", 1), ("stat_locked_other_image", 2), ("stat_unlocked", 0),
    ("stat_stopped_image", 6000), ("stat_failed_image", 6001),
];

const KIND_LISTS: [(&str, &[i128]); 4] = [
    ("integer_kinds", &[1, 2, 4, 8, 16]),
    ("logical_kinds", &[1, 2, 4, 8, 16]),
    ("real_kinds", &[4, 8, 16]),
    ("character_kinds", &[1, 4]),
];

/// The names of each kind, without `c_`. A negative kind means that farro has no such type.
const C_KINDS: [(i128, &str); 6] = [
    (1, "signed_char int8_t int_least8_t int_fast8_t bool char"),
    (2, "short int16_t int_least16_t"),
    (4, "int int32_t int_least32_t float float_complex"),
    (
        8,
        "long long_long size_t int64_t int_least64_t int_fast16_t int_fast32_t int_fast64_t intmax_t intptr_t ptrdiff_t double double_complex",
    ),
    (16, "int128_t int_least128_t int_fast128_t float128 float128_complex"),
    (-4, "long_double long_double_complex"),
];

#[rustfmt::skip]
const C_CHARACTERS: [(&str, u8); 8] = [
    ("c_null_char", 0), ("c_alert", 7), ("c_backspace", 8), ("c_horizontal_tab", 9),
    ("c_new_line", 10), ("c_vertical_tab", 11), ("c_form_feed", 12), ("c_carriage_return", 13),
];

impl Checker<'_> {
    pub fn build_intrinsic_module(&mut self, name: &str, span: Span) -> Checked<Exports> {
        let mut exports = Exports::default();
        let procedures = match name {
            "iso_fortran_env" => {
                self.add_fortran_env(&mut exports);
                "%compiler_version %compiler_options"
            }
            "iso_c_binding" => {
                self.add_c_binding(&mut exports);
                "%c_associated %c_f_pointer %c_f_procpointer %c_loc %c_funloc %c_sizeof %f_c_string"
            }
            "hpf_library" => return Ok(super::hpf::library()),
            "hpf_local_library" => return Ok(super::mapping::local_library()),
            _ => return self.ieee_module(name, span),
        };
        exports.add_intrinsics(procedures.split(' '));
        Ok(exports)
    }

    pub(super) fn add_scalar(&mut self, exports: &mut Exports, name: &str, ty: Type, value: Constant) {
        self.add_constant(exports, name, Declaration::scalar(ty), value);
    }

    pub(super) fn add_vector(&mut self, exports: &mut Exports, name: &str, ty: Type, values: Vec<Constant>) {
        let [lower, upper] = [1, values.len() as i64].map(|bound| Expr::integer(bound, 4, Span::default()));
        let dims = Dimensions::Explicit(vec![Bounds { lower, upper: Some(upper) }]);
        self.add_constant(
            exports,
            name,
            Declaration { dims, ..Declaration::scalar(ty) },
            Constant::Array(values.into()),
        );
    }

    /// A type with one private `INTEGER(8)`.
    pub(super) fn add_opaque_type(&mut self, exports: &mut Exports, module: &str, name: &str) -> Type {
        let (link_name, module) = (format!("__{module}_MOD_{name}"), Some(module.to_owned()));
        let value = new_component(
            &ast::Name { text: "value".into(), span: Span::default() },
            Declaration::scalar(Type::Integer(8)),
        );
        let components = vec![Component { private_to: module.clone(), ..value }];
        let id = self.program.types.push(DerivedType {
            name: name.into(),
            link_name,
            module,
            components,
            is_bind_c: true,
            ..DerivedType::default()
        });
        self.lay_out_type(id);
        exports.symbols.insert(name.into(), Symbol::Type(id));
        Type::Derived(id)
    }

    fn add_constant(&mut self, exports: &mut Exports, name: &str, decl: Declaration, value: Constant) {
        let id = self.add_variable(name, Span::default(), decl, Storage::Constant(value));
        exports.symbols.insert(name.into(), Symbol::Variable(id));
    }

    fn add_integer(&mut self, exports: &mut Exports, name: &str, value: i128) {
        self.add_scalar(exports, name, self.default_integer(), Constant::Integer(value));
    }

    fn add_fortran_env(&mut self, exports: &mut Exports) {
        for &(name, value) in FORTRAN_ENV {
            self.add_integer(exports, name, value);
        }
        self.add_integer(exports, "numeric_storage_size", 8 * i128::from(self.integer_kind()));
        for (name, kinds) in KIND_LISTS {
            self.add_vector(
                exports,
                name,
                self.default_integer(),
                kinds.iter().copied().map(Constant::Integer).collect(),
            );
        }
    }

    fn add_c_binding(&mut self, exports: &mut Exports) {
        for (kind, names) in C_KINDS {
            // C's `long double` is the quadruple format on AArch64.
            let kind = if kind < 0 && self.options.aarch64 { 16 } else { kind };
            names.split(' ').for_each(|name| self.add_integer(exports, &format!("c_{name}"), kind));
        }
        for (name, code) in C_CHARACTERS {
            let decl = Declaration { length: Some(Length::Constant(1)), ..Declaration::scalar(Type::Character(1)) };
            self.add_constant(exports, name, decl, Constant::Character([code].into()));
        }
        for (name, null) in [("c_ptr", "c_null_ptr"), ("c_funptr", "c_null_funptr")] {
            let ty = self.add_opaque_type(exports, "iso_c_binding", name);
            self.add_scalar(exports, null, ty, Constant::Structure([Constant::Integer(0)].into()));
        }
    }
}

impl Exports {
    /// `names` are as in the table of signatures.
    pub(super) fn add_intrinsics<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        self.symbols
            .extend(names.map(|name| (name.trim_start_matches('%').to_owned(), Symbol::Intrinsic(name.into()))));
    }
}
