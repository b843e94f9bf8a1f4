//! Input/output statements: their units, formats, specifiers and items.

use crate::checker::{Checked, Checker, check_all, suggest};
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, IoValue, IoVerb};

/// The kind of a statement and the keywords that it takes besides UNIT, ERR, IOSTAT and IOMSG.
fn keywords(verb: IoVerb) -> (IoKind, &'static str) {
    match verb {
        IoVerb::Read => (IoKind::Read, "fmt nml end eor advance asynchronous blank decimal id pad pos rec round size"),
        IoVerb::Write => (IoKind::Write, "fmt nml advance asynchronous decimal delim id pos rec round sign"),
        IoVerb::Open => (
            IoKind::Open,
            "access action asynchronous blank convert decimal delim encoding file form newunit pad position recl round sign status",
        ),
        IoVerb::Close => (IoKind::Close, "status"),
        IoVerb::Inquire => (
            IoKind::Inquire,
            "access action asynchronous blank convert decimal delim direct encoding exist file form formatted id iolength name \
             named nextrec number opened pad pending pos position read readwrite recl round sequential sign size stream \
             unformatted write",
        ),
        IoVerb::Backspace => (IoKind::Backspace, ""),
        IoVerb::Endfile => (IoKind::Endfile, ""),
        IoVerb::Rewind => (IoKind::Rewind, ""),
        IoVerb::Flush => (IoKind::Flush, ""),
        IoVerb::Wait => (IoKind::Wait, "end eor id"),
    }
}

impl Checker<'_> {
    pub(super) fn io_statement(&mut self, io: &ast::Io, span: Span) -> Checked<IoStmt> {
        self.flow.effect_count += 1;
        let (kind, allowed) = keywords(io.verb);
        let allowed = || allowed.split(' ').chain(["unit", "err", "iostat", "iomsg"]);
        let (unit, format) = (IoUnit::Default, IoFormat::Unformatted);
        let mut stmt = IoStmt {
            kind,
            unit,
            format,
            specifiers: Vec::new(),
            items: Vec::new(),
            err: None,
            end: None,
            eor: None,
            is_strict: false,
        };
        let controls = check_all(io.controls.iter().enumerate(), |(position, control)| {
            let ast::Name { text, span } = &control.keyword;
            if !allowed().any(|keyword| keyword == text) {
                let error = Diagnostic::error(*span, format!("{kind} has no specifier `{text}`"));
                return Err(self.report(suggest(error, text, allowed())));
            } else if io.controls[..position].iter().any(|earlier| earlier.keyword.text == *text) {
                return self.fail(*span, format!("`{text}` is given twice"));
            }
            self.io_control(&mut stmt, &control.keyword, &control.value)
        });
        if let IoFormat::Text(format) = &stmt.format {
            self.check_format(format);
        }
        stmt.is_strict = match &stmt.format {
            IoFormat::Text(format) => format.as_constant().is_none() && !self.options.is_legacy,
            IoFormat::Namelist(..) => self.options.standard.is_some(),
            _ => false,
        };
        let defined_key = match (kind, &stmt.format) {
            (IoKind::Read, IoFormat::Unformatted) => "read(unformatted)",
            (IoKind::Read, _) => "read(formatted)",
            (IoKind::Write, IoFormat::Unformatted) => "write(unformatted)",
            _ => "write(formatted)",
        };
        stmt.items = check_all(&io.items, |item| self.io_item(item, kind, defined_key))?;
        controls?;
        if let IoFormat::Namelist(_, members, procedures) = &mut stmt.format {
            for &mut (_, id) in members {
                self.find_defined_io(defined_key, self.program.variable_expr(id, span), procedures)?;
            }
        }
        let has = |keyword: &str| io.controls.iter().any(|control| control.keyword.text == keyword);
        let problem = match (&stmt.unit, &stmt.format) {
            _ if ["unit", "newunit", "iolength"].into_iter().filter(|it| has(it)).count()
                + usize::from(kind == IoKind::Inquire && has("file"))
                != 1 =>
            {
                "this statement needs exactly one way to name its unit"
            }
            (_, IoFormat::Namelist(..)) if !io.items.is_empty() => "a namelist takes the place of the list of items",
            (IoUnit::Internal(_), IoFormat::Unformatted) => "an internal file needs a format",
            (_, IoFormat::Unformatted) if has("advance") => "ADVANCE needs a format",
            (IoUnit::Internal(_), _) => return Ok(stmt),
            _ => return self.require_impure(span, || "use an external file".into()).map(|()| stmt),
        };
        self.fail(span, problem)
    }

    fn io_control(&mut self, stmt: &mut IoStmt, keyword: &ast::Name, value: &IoValue) -> Checked<()> {
        let transfers = matches!(stmt.kind, IoKind::Read | IoKind::Write);
        match (keyword.text.as_str(), value) {
            ("unit", IoValue::Star) if transfers => {}
            ("unit", IoValue::Expr(unit)) => {
                let unit = self.expr(unit)?;
                stmt.unit = match unit.ty {
                    Type::Integer(_) if unit.rank() == 0 => IoUnit::External(unit),
                    Type::Character(_) if stmt.kind == IoKind::Read => IoUnit::Internal(unit),
                    Type::Character(_) if transfers => {
                        self.require_definable(&unit, false).map(|()| IoUnit::Internal(unit))?
                    }
                    _ => return self.expected("a unit number", &unit),
                };
            }
            ("fmt", IoValue::Star) => stmt.format = IoFormat::ListDirected,
            ("fmt", IoValue::Label(label)) => {
                let target = self.labelled_statement(label)?;
                let Some(text) = self.format_text(label.value) else {
                    let error = Diagnostic::error(
                        label.span,
                        format!("the statement with the label {} is not a FORMAT", label.value),
                    );
                    return Err(self.report(error.with_label(target.span, "the statement")));
                };
                stmt.format = IoFormat::Text(crate::fold::string(text, 1, target.span));
            }
            ("fmt" | "nml", IoValue::Expr(format)) => stmt.format = self.io_format(format, keyword.text == "nml")?,
            ("err", IoValue::Label(label)) => stmt.err = Some(self.jump_target(label)?),
            ("end", IoValue::Label(label)) => stmt.end = Some(self.jump_target(label)?),
            ("eor", IoValue::Label(label)) => stmt.eor = Some(self.jump_target(label)?),
            (text, IoValue::Expr(value)) if let Ok(specifier) = text.parse() => {
                let value = self.specifier_value(specifier, stmt.kind, value)?;
                self.check_specifier_value(specifier, stmt.kind, &value);
                stmt.specifiers.push((specifier, value));
            }
            (text, _) => return self.fail(keyword.span, format!("`{text}` cannot take this value")),
        }
        Ok(())
    }

    fn specifier_value(&mut self, specifier: Specifier, kind: IoKind, value: &ast::Expr) -> Checked<Expr> {
        use Specifier::*;
        let (test, wanted): (fn(Type) -> bool, _) = match specifier {
            Id | Iolength | Iostat | Newunit | Nextrec | Number | Pos | Rec | Recl | Size => {
                (Type::is_integer, "INTEGER")
            }
            Exist | Named | Opened | Pending => (Type::is_logical, "LOGICAL"),
            _ => (|ty| ty == Type::Character(1), "CHARACTER"),
        };
        let is_output = match specifier {
            Iostat | Iomsg | Newunit | Size => true,
            Id => matches!(kind, IoKind::Read | IoKind::Write),
            _ => kind == IoKind::Inquire && specifier != File,
        };
        if is_output { self.scalar_variable(value, test, wanted) } else { self.scalar(value, test, wanted) }
    }

    /// Only a warning, since the statement may never run, or may catch the error.
    fn check_format(&self, format: &Expr) {
        if let (ExprKind::Constant(Constant::Character(text)), Type::Character(1)) = (&format.kind, format.ty)
            && let Err(problem) = farro_abi::format::parse(text)
        {
            let read = String::from_utf8_lossy(&text[..problem.position]);
            let warning = Diagnostic::warning(format.span, format!("this will fail when it runs: {}", problem.message));
            self.report(if read.trim().is_empty() {
                warning
            } else {
                warning.with_help(format!("the fault is at the end of `{read}`"))
            });
        }
    }

    fn io_format(&mut self, format: &ast::Expr, must_be_namelist: bool) -> Checked<IoFormat> {
        if let ast::ExprKind::Name(name) = &format.kind
            && let Some(Symbol::Namelist(group, members)) = self.lookup(name)?
        {
            let visible = |(name, id)| (name, self.use_variable(id, format.span).root_variable().unwrap_or(id));
            let members = members.into_iter().map(visible).collect();
            return Ok(IoFormat::Namelist(group, members, Vec::new()));
        } else if must_be_namelist {
            return self.fail(format.span, "expected the name of a namelist group");
        }
        let format = self.expr(format)?;
        match format.ty {
            Type::Integer(_) if format.rank() == 0 && matches!(format.kind, ExprKind::Variable(_)) => {
                let formats = self
                    .flow
                    .assigned
                    .iter()
                    .filter_map(|&label| Some((Label(label), self.format_text(label)?.into())));
                Ok(IoFormat::Assigned(format, formats.collect()))
            }
            Type::Character(4) => Ok(IoFormat::Text(self.cast(format, Type::Character(1)))),
            ty if ty.is_character()
                || ty.kind().is_some() && (format.rank() > 0 || self.is_element_of_whole_array(&format)) =>
            {
                Ok(IoFormat::Text(format))
            }
            _ => self.expected("a format: a string, a label or `*`", &format),
        }
    }

    fn is_element_of_whole_array(&self, expr: &Expr) -> bool {
        matches!(&expr.kind, ExprKind::Index(array, _) if array.constant_extents().is_some())
    }

    /// Adds the defined input/output procedure of a namelist object, or else those of its parts.
    fn find_defined_io(&mut self, key: &str, object: Expr, found: &mut Vec<Call>) -> Checked<()> {
        if let Some(call) = self.defined_io(key, &object)? {
            let is_known = found.iter().any(|other| other.arguments[0].expr().is_some_and(|it| it.ty == object.ty));
            found.extend((!is_known).then_some(call));
            return Ok(());
        }
        let components = match object.ty {
            Type::Derived(id) => self.program[id].components.clone(),
            _ => Vec::new(),
        };
        if object.ty.is_polymorphic() || components.iter().any(|component| component.decl.is_indirect()) {
            return self.fail(
                object.span,
                format!("{} needs defined input/output to be in a namelist", self.type_name(object.ty)),
            );
        }
        components.iter().enumerate().try_for_each(|(index, component)| {
            let part = ExprKind::Component(Box::new(object.clone()), index);
            self.find_defined_io(key, Expr::scalar(part, component.decl.ty, object.span), found)
        })
    }

    fn io_item(&mut self, item: &ast::Expr, kind: IoKind, defined_key: &str) -> Checked<IoItem> {
        if let ast::ExprKind::ImpliedDo(implied) = &item.kind {
            let control = self.counted_control(&implied.control)?;
            return Ok(IoItem::Loop(
                Box::new(control),
                check_all(&implied.items, |item| self.io_item(item, kind, defined_key))?,
            ));
        }
        let value = if kind == IoKind::Read { self.variable_to_define(item)? } else { self.expr(item)? };
        if kind != IoKind::Inquire
            && let Some(call) = self.defined_io(defined_key, &value)?
        {
            return Ok(IoItem::Defined(Box::new(call)));
        } else if !self.is_transferable(value.ty) {
            let error = Diagnostic::error(
                value.span,
                format!("{} cannot be read or written as a whole", self.type_name(value.ty)),
            );
            return Err(self.report(
                error.with_help("it is polymorphic or has a pointer or allocatable component; list its parts"),
            ));
        }
        Ok(IoItem::Value(value))
    }

    fn is_transferable(&self, ty: Type) -> bool {
        match ty {
            Type::Derived(id) => {
                self.program[id].components.iter().all(|it| !it.decl.is_indirect() && self.is_transferable(it.decl.ty))
            }
            _ => ty.kind().is_some(),
        }
    }
}
