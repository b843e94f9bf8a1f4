//! Declarations that take several statements: derived types, interface blocks and enumerations.

use super::{Nester, Open, Result, fail, take_if};
use crate::ast::*;
use crate::grammar::{Closer, StatementForm as Form};

impl Nester<'_> {
    /// Takes a declaration, if one is next.
    pub(super) fn declaration(&mut self) -> Result<Option<Decl>> {
        let span = self.pending.last().map(|next| next.span).unwrap_or_default();
        let open = |closer| Open { closer, name: None, span };
        let kind = if let Some(kind) = take_if!(self, Form::Declaration(kind) => kind) {
            *kind
        } else if let Some((name, attributes)) = take_if!(self, Form::Type(name, attributes) => (name, attributes)) {
            let definition = self.type_definition(name, attributes)?;
            self.close(Open { name: Some(&definition.name), ..open(Closer::Type) })?;
            DeclKind::Type(definition)
        } else if let Some(kind) = take_if!(self, Form::Interface(kind) => kind) {
            let interface = self.interface(kind)?;
            self.close(open(Closer::Interface))?;
            DeclKind::Interface(interface)
        } else if take_if!(self, Form::Enum => ()).is_some() {
            let lists = std::iter::from_fn(|| take_if!(self, Form::Enumerators(list) => list));
            let enumerators = lists.flatten().collect();
            self.close(open(Closer::Enum))?;
            DeclKind::Enum(enumerators)
        } else {
            return Ok(None);
        };
        Ok(Some(Decl { kind, span }))
    }

    fn type_definition(&mut self, name: Name, attributes: Vec<Attribute>) -> Result<TypeDefinition> {
        let mut definition = TypeDefinition {
            name,
            attributes,
            sequence: false,
            private_components: false,
            components: Vec::new(),
            private_bindings: false,
            bindings: Vec::new(),
        };
        loop {
            match take_if!(self, Form::Declaration(kind) => *kind) {
                Some(kind) if is_private(&kind) => definition.private_components = true,
                Some(kind @ (DeclKind::Variables { .. } | DeclKind::Procedures { .. })) => {
                    definition.components.push(Decl { kind, span: self.last_span });
                }
                Some(DeclKind::Hpf(HpfDecl::Sequence { .. })) => {}
                Some(DeclKind::Hpf(_)) => {
                    return Err(Box::new(farro_source::Diagnostic::unsupported(
                        self.last_span,
                        "HPF directives for components",
                    )));
                }
                Some(_) => return fail(self.last_span, "expected a component or `END TYPE`"),
                None if take_if!(self, Form::Sequence => ()).is_some() => definition.sequence = true,
                None => break,
            }
        }
        if take_if!(self, Form::Contains => ()).is_some() {
            while self.binding_statement(&mut definition)? {}
        }
        Ok(definition)
    }

    /// Takes a statement of a type's procedure part, and says whether there was one.
    fn binding_statement(&mut self, definition: &mut TypeDefinition) -> Result<bool> {
        let bindings = &mut definition.bindings;
        if let Some(names) = take_if!(self, Form::Final(names) => names) {
            bindings.extend(names.into_iter().map(Binding::Final));
        } else if let Some((attributes, entities)) = take_if!(self, Form::Procedures(list, names) => (list, names)) {
            add_specifics(bindings, None, &attributes, entities)?;
        } else {
            match take_if!(self, Form::Declaration(kind) => *kind) {
                Some(kind) if is_private(&kind) => definition.private_bindings = true,
                Some(DeclKind::Generic(generic)) => bindings.push(Binding::Generic(generic)),
                Some(DeclKind::Procedures { interface: ProcedureInterface::Named(name), attributes, entities }) => {
                    add_specifics(bindings, Some(name), &attributes, entities)?;
                }
                Some(_) => return fail(self.last_span, "expected a type-bound procedure or `END TYPE`"),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    fn interface(&mut self, kind: InterfaceKind) -> Result<Interface> {
        let mut interface = Interface { kind, bodies: Vec::new(), procedures: Vec::new() };
        loop {
            if let Some(names) = take_if!(self, Form::ModuleProcedures(names) => names) {
                interface.procedures.extend(names);
            } else if let Some(entities) = take_if!(self, Form::Procedures(_, entities) => entities) {
                interface.procedures.extend(entities.into_iter().map(|entity| entity.name));
            } else if let Some(body) = self.procedure()? {
                interface.bodies.push(body);
            } else {
                return Ok(interface);
            }
        }
    }
}

fn is_private(kind: &DeclKind) -> bool {
    matches!(kind, DeclKind::Access { access: Access::Private, items } if items.is_empty())
}

fn add_specifics(
    bindings: &mut Vec<Binding>,
    interface: Option<Name>,
    attributes: &[Attribute],
    entities: Vec<Entity>,
) -> Result<()> {
    for Entity { name, shape, length, initializer } in entities {
        let procedure = match (shape, length, initializer) {
            (None, None, None) => None,
            (None, None, Some(Initializer::Pointer(Expr { kind: ExprKind::Name(procedure), .. }))) => Some(procedure),
            _ => return fail(name.span, "expected `binding` or `binding => procedure`"),
        };
        bindings.push(Binding::Specific {
            name,
            interface: interface.clone(),
            attributes: attributes.to_vec(),
            procedure,
        });
    }
    Ok(())
}
