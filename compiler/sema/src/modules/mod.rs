//! Finds the modules that a file uses, and makes the module files for those it defines.

mod contents;
mod file;
mod gfortran;
mod relink;
pub(crate) mod stand_in;

pub use file::write_module_files;

use crate::checker::{Checked, Checker};
use crate::scope::{ScopeId, ScopeKind, Symbol};
use crate::typed::{Linkage, ModuleFile, ProcId, Storage};
use contents::Identities;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, ModuleNature};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The names that a module offers, sorted so that its file is the same every time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Exports {
    pub symbols: BTreeMap<String, Symbol>,
    pub generics: BTreeMap<String, Vec<ProcId>>,
    /// The module could not find one that it uses, so names may be missing.
    pub is_incomplete: bool,
}

impl Exports {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.symbols.keys().chain(self.generics.keys()).map(String::as_str)
    }
}

#[derive(Default)]
pub(crate) struct Modules {
    /// By file name; an intrinsic module by its bare name.
    known: FxHashMap<String, Rc<Exports>>,
    identities: Identities,
}

impl Checker<'_> {
    pub fn find_module(&mut self, name: &ast::Name, nature: Option<ModuleNature>) -> Checked<Rc<Exports>> {
        let text = &name.text;
        let is_intrinsic = crate::intrinsics::MODULES.contains(&text.as_str());
        // Another compiler's file for an intrinsic module may lie on the search path.
        let is_defined_here = self.modules.known.contains_key(&format!("{text}.mod"));
        match nature {
            _ if text == "omp_lib" || text == "omp_lib_kinds" => {
                self.module_file("omp_lib.mod", &ast::Name { text: "omp_lib".into(), span: name.span })
            }
            Some(ModuleNature::Intrinsic) if !is_intrinsic => {
                self.fail(name.span, format!("there is no intrinsic module `{text}`"))
            }
            Some(ModuleNature::Intrinsic) => self.intrinsic_module(text, name.span),
            None if is_intrinsic && !is_defined_here => self.intrinsic_module(text, name.span),
            _ => self.module_file(&format!("{text}.mod"), name),
        }
    }

    pub fn intrinsic_module(&mut self, name: &str, span: Span) -> Checked<Rc<Exports>> {
        if let Some(exports) = self.modules.known.get(name) {
            return Ok(exports.clone());
        }
        let exports = Rc::new(self.build_intrinsic_module(name, span)?);
        self.pack(name, &exports);
        self.modules.identities.set_fingerprint(name, file::Fingerprint::default());
        self.modules.known.insert(name.into(), exports.clone());
        Ok(exports)
    }

    fn module_file(&mut self, file_name: &str, module: &ast::Name) -> Checked<Rc<Exports>> {
        if let Some(exports) = self.modules.known.get(file_name) {
            return Ok(exports.clone());
        }
        let path = self.options.module_dirs.iter().map(|dir| dir.join(file_name)).find(|path| path.is_file());
        let bytes = path.as_ref().map_or(Ok(Vec::new()), std::fs::read).map_err(|error| error.to_string());
        let own = bytes.as_deref().map_err(String::clone).and_then(file::decode);
        let exports =
            match (own.or_else(|problem| stand_in::from_header(&module.text, self.options).ok_or(problem)), bytes) {
                (Ok((contents, fingerprint)), _) => Ok(self.unpack(file_name, contents, fingerprint, module.span)?),
                (_, Ok(bytes)) if gfortran::is_compressed(&bytes) && file_name.ends_with(".mod") => {
                    self.read_gfortran_module(&bytes).map_err(String::from)
                }
                (Err(problem), _) => Err(problem),
            };
        let exports = Rc::new(exports.map_err(|problem| {
            self.report(match &path {
                Some(path) => Diagnostic::error(module.span, format!("cannot use {}: {problem}", path.display()))
                    .with_help("compile the module's source again with this farro"),
                None => Diagnostic::error(module.span, format!("cannot find the module `{}`", module.text))
                    .with_help(format!("compile its source first, and name the folder that holds {file_name} with -I")),
            })
        })?);
        self.program.modules_read.extend(path);
        self.modules.known.insert(file_name.into(), exports.clone());
        Ok(exports)
    }

    /// A scope with all the names of a submodule's parent.
    pub fn submodule_host(&mut self, ancestor: &ast::Name, parent: Option<&ast::Name>) -> ScopeId {
        let file_name = match parent {
            Some(parent) => format!("{}@{}.smod", ancestor.text, parent.text),
            None => format!("{}.smod", ancestor.text),
        };
        let host = self.new_scope(ScopeKind::Module, &ancestor.text);
        self.within(host, |this| match this.module_file(&file_name, parent.unwrap_or(ancestor)) {
            Ok(exports) => exports.names().for_each(|name| _ = this.import(&exports, name, name)),
            Err(_) => this.current_mut().lacks_module = true,
        });
        host
    }

    /// Publishes the current scope, which is that of the module or submodule `unit`.
    pub fn export_module(&mut self, unit: &ast::Unit, file_stem: &str) {
        let is_submodule = matches!(unit.kind, ast::UnitKind::Submodule { .. });
        if !is_submodule {
            let scope = self.current();
            let is_public = |name: &str| {
                crate::scope::is_reduction(name)
                    || scope.access.get(name).map_or(!scope.is_private_by_default, |&it| it == ast::Access::Public)
            };
            let exports = self.exports_of(&[self.scope], is_public);
            self.publish(format!("{file_stem}.mod"), exports, unit.span);
        }
        let declares_separate = |decl: &ast::Decl| matches!(&decl.kind, ast::DeclKind::Interface(it) if it.bodies.iter().any(crate::declare::is_separate));
        if is_submodule || unit.decls.iter().any(declares_separate) {
            let exports = self.exports_of(&self.enclosing().collect::<Vec<_>>(), |_| true);
            self.publish(format!("{file_stem}.smod"), exports, unit.span);
        }
    }

    /// Hides the current module's variables that no module file mentions, so that their every use is in sight.
    pub fn hide_private_variables(&mut self) {
        for id in self.current().variables.clone() {
            if let Storage::Static { symbol, linkage, .. } = &mut self.program.variables[id].storage
                && symbol.contains("_MOD_")
                && !self.modules.identities.is_published(id)
            {
                *linkage = Linkage::Private;
            }
        }
    }

    /// `scopes` go from the inside out.
    fn exports_of(&self, scopes: &[ScopeId], keep: impl Fn(&str) -> bool) -> Exports {
        let mut exports = Exports::default();
        for scope in scopes.iter().rev().map(|&id| &self.scopes[id]) {
            let symbols = scope.symbols.iter().filter(|(name, _)| keep(name) && !crate::scope::is_reduction(name));
            exports.symbols.extend(symbols.map(|(name, symbol)| (name.clone(), symbol.clone())));
            for (name, specifics) in scope.generics.iter().filter(|(name, _)| keep(name)) {
                exports.generics.entry(name.clone()).or_default().extend(specifics);
            }
            exports.is_incomplete |= scope.lacks_module;
        }
        exports
    }

    fn publish(&mut self, name: String, exports: Exports, span: Span) {
        if self.program.module_files.iter().any(|file| file.name == name) {
            self.error(span, "this file already defines a module of this name");
        } else if self.modules.known.contains_key(&name) {
            self.error(span, "this module is used before its definition; move it up in the file");
        }
        if !self.has_errors() {
            let (bytes, fingerprint) = file::encode(&self.pack(&name, &exports));
            self.modules.identities.set_fingerprint(&name, fingerprint);
            self.program.module_files.push(ModuleFile { name: name.clone(), bytes });
        }
        self.modules.known.insert(name, Rc::new(exports));
    }
}
