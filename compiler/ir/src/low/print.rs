//! Prints low IR in the text form that `parse` reads back.

use super::{Access, BlockId, Edge, Function, Inst, InstKind, Module, Spread, Terminator, Value};
use crate::text::{effect_name, identifier};
use crate::{Isa, ObjectId};
use itertools::Itertools;
use std::fmt::{self, Display, Formatter};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.globals.iter().try_for_each(|global| writeln!(f, "{global}"))?;
        self.functions.iter().try_for_each(|function| write!(f, "\n{function}"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "function {} @{}", self.linkage, self.name)?;
        if !self.results.is_empty() {
            write!(f, " -> {}", self.results.iter().format(", "))?;
        }
        if self.isa != Isa::Base {
            write!(f, " {}", self.isa)?;
        }
        if let Some(narrower) = &self.narrower {
            write!(f, " else @{narrower}")?;
        }
        writeln!(f, " {{")?;
        for (id, object) in self.objects.iter() {
            writeln!(f, "  object {} = {object}", self.object_text(id))?;
        }
        self.layout.iter().try_for_each(|&block| self.write_block(f, block))?;
        writeln!(f, "}}")
    }
}

impl Function {
    fn object_text(&self, id: ObjectId) -> String {
        format!("{}#{}", identifier(self.objects.get(id).map(|object| &object.name)), id.as_u32())
    }

    fn typed(&self, values: &[Value]) -> String {
        values.iter().map(|&value| format!("{value}: {}", self.values[value])).join(", ")
    }

    fn write_block(&self, f: &mut Formatter, id: BlockId) -> fmt::Result {
        let block = &self.blocks[id];
        write!(f, "{id}")?;
        if !block.params.is_empty() {
            write!(f, "({})", self.typed(&block.params))?;
        }
        writeln!(f, "{}:", if block.cold { " cold" } else { "" })?;
        block.insts.iter().try_for_each(|inst| writeln!(f, "  {}", self.inst_text(inst)))?;
        writeln!(f, "  {}", block.terminator)
    }

    pub(super) fn inst_text(&self, inst: &Inst) -> String {
        let args = inst.args.iter().join(", ");
        let text = match &inst.kind {
            InstKind::Const(constant) => format!("const {constant}"),
            InstKind::Op(op) => format!("{op}({args})"),
            InstKind::Base(object) => format!("base {}", self.object_text(*object)),
            InstKind::Function(symbol) => format!("address @{symbol}"),
            InstKind::Load(access) => format!("load {} ({args})", self.access_text(*access)),
            InstKind::Store(access) => format!("store {} ({args})", self.access_text(*access)),
            InstKind::Call { callee: Some(callee), effect } => {
                format!("call {} @{callee}({args})", effect_name(*effect))
            }
            InstKind::Call { callee: None, effect } => format!("call {} ({args})", effect_name(*effect)),
            InstKind::Prefetch => format!("prefetch({args})"),
            InstKind::Shuffle(order) => format!("shuffle {order:?} ({args})"),
        };
        if inst.results.is_empty() { text } else { format!("{} = {text}", self.typed(&inst.results)) }
    }

    fn access_text(&self, access: Access) -> String {
        let spread = match access.spread {
            Spread::Packed => None,
            Spread::Strided => Some("strided".to_owned()),
            Spread::Indexed { scale } => Some(format!("indexed {scale}")),
        };
        let offset = (access.offset != 0).then(|| format!("+ {}", access.offset));
        let flags = [access.masked.then(|| "masked".to_owned()), access.safe.then(|| "safe".to_owned())];
        [Some(self.object_text(access.object)), offset, spread].into_iter().chain(flags).flatten().join(" ")
    }
}

impl Display for Edge {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.args.is_empty() { self.to.fmt(f) } else { write!(f, "{}({})", self.to, self.args.iter().format(", ")) }
    }
}

impl Display for Terminator {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Terminator::Jump(edge) => write!(f, "jump {edge}"),
            Terminator::Branch { condition, then, otherwise } => write!(f, "branch {condition}, {then}, {otherwise}"),
            Terminator::Table { index, cases, default } => {
                write!(f, "table {index}, [{}], {default}", cases.iter().format(", "))
            }
            Terminator::Return(values) => write!(f, "return({})", values.iter().format(", ")),
            Terminator::Unreachable => write!(f, "unreachable"),
        }
    }
}
