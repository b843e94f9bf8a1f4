//! Lays out COMMON blocks and EQUIVALENCE groups as byte offsets.

use crate::checker::{Checked, Checker};
use crate::scope::{ScopeKind, Symbol};
use crate::typed::{BlockId, Linkage, Storage, StorageBlock, VarId};
use farro_source::Span;
use farro_syntax::ast::{self, AttributeKind, DeclKind};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// Variables whose places are fixed relative to each other.
#[derive(Default)]
struct Group {
    members: Vec<VarId>,
    /// The symbol of the COMMON block that they are in.
    common: Option<String>,
    span: Span,
}

#[derive(Default)]
struct Layout {
    groups: Vec<Group>,
    /// Each variable's group and offset.
    places: FxHashMap<VarId, (usize, i64)>,
}

impl Layout {
    fn place(&mut self, id: VarId, span: Span) -> (usize, i64) {
        *self.places.entry(id).or_insert_with(|| {
            self.groups.push(Group { members: vec![id], common: None, span });
            (self.groups.len() - 1, 0)
        })
    }

    /// Makes two places coincide.
    fn join(&mut self, mut kept: (usize, i64), mut moved: (usize, i64)) -> Result<(), &'static str> {
        let weight = |group: &Group| (group.common.is_some(), group.members.len());
        if kept.0 == moved.0 {
            return if kept.1 == moved.1 { Ok(()) } else { Err("this EQUIVALENCE contradicts the layout so far") };
        } else if weight(&self.groups[kept.0]) < weight(&self.groups[moved.0]) {
            std::mem::swap(&mut kept, &mut moved);
        }
        if self.groups[moved.0].common.is_some() {
            return Err("EQUIVALENCE cannot join two COMMON blocks");
        }
        for id in std::mem::take(&mut self.groups[moved.0].members) {
            self.places.entry(id).and_modify(|place| *place = (kept.0, place.1 + kept.1 - moved.1));
            self.groups[kept.0].members.push(id);
        }
        Ok(())
    }
}

impl Checker<'_> {
    /// Moves the current scope's COMMON and equivalenced variables, with their initial values, into blocks.
    pub fn lay_out_blocks(&mut self, decls: &[ast::Decl]) {
        let mut commons: IndexMap<&str, Vec<&ast::Name>> = IndexMap::new();
        for decl in decls {
            let DeclKind::Common(groups) = &decl.kind else { continue };
            for group in groups {
                let members = commons.entry(group.name.as_ref().map_or("", |name| &name.text)).or_default();
                members.extend(group.members.iter().map(|member| &member.name));
            }
        }
        let mut layout = Layout::default();
        for (name, members) in commons {
            let _ = self.place_common(&mut layout, name, &members, decls);
        }
        for decl in decls {
            let DeclKind::Equivalence(sets) = &decl.kind else { continue };
            for set in sets {
                let _ = self.place_equivalence(&mut layout, set);
            }
        }
        for group in layout.groups.iter().filter(|group| !group.members.is_empty()) {
            let _ = self.make_block(group, &layout.places);
        }
    }

    fn block_member_size(&self, id: VarId, span: Span) -> Checked<u64> {
        let variable = &self.program[id];
        let size = self.program.storage_size(&variable.decl);
        match (size, &variable.storage) {
            (Some(size), Storage::Local | Storage::Static { .. }) if !variable.decl.is_allocatable => Ok(size),
            _ => self
                .fail(span, format!("`{}` must be a local variable of constant size to share storage", variable.name)),
        }
    }

    fn place_common(
        &mut self,
        layout: &mut Layout,
        name: &str,
        members: &[&ast::Name],
        decls: &[ast::Decl],
    ) -> Checked<()> {
        let bind = decls.iter().find_map(|decl| match &decl.kind {
            DeclKind::Attribute {
                attribute: ast::Attribute { kind: AttributeKind::Bind(bind), .. },
                common_blocks,
                ..
            } => common_blocks.iter().any(|block| block.text == name).then_some(bind),
            _ => None,
        });
        let label = bind.map(|bind| self.binding_label(bind, name)).transpose()?.flatten();
        let symbol =
            label.unwrap_or_else(|| if name.is_empty() { "__BLNK__".into() } else { self.external_symbol(name) });
        let span = members.first().map_or_else(Span::default, |member| member.span);
        let index = layout.groups.len();
        layout.groups.push(Group { members: Vec::new(), common: Some(symbol), span });
        let mut end = 0u64;
        for member in members {
            let Some(Symbol::Variable(id)) = self.lookup(member)? else {
                return self.fail(member.span, format!("`{}` is not a variable", member.text));
            };
            let offset = end.next_multiple_of(self.program.storage_align(&self.program[id].decl));
            end = offset + self.block_member_size(id, member.span)?;
            layout.places.insert(id, (index, offset as i64));
            layout.groups[index].members.push(id);
            self.current_mut().common_blocks.entry(name.into()).or_default().push(id);
        }
        Ok(())
    }

    fn place_equivalence(&mut self, layout: &mut Layout, set: &[ast::Expr]) -> Checked<()> {
        let mut first = None;
        for object in set {
            let expr = self.reference(object)?;
            let Some((id, offset)) = expr.root_variable().zip(self.first_offset(&expr)) else {
                return self.fail(expr.span, "expected a variable with constant subscripts that are within its bounds");
            };
            self.block_member_size(id, expr.span)?;
            let (first_id, first_offset) = *first.get_or_insert((id, offset));
            let [a, b] = [(first_id, first_offset), (id, offset)].map(|(id, offset)| {
                let (group, start) = layout.place(id, expr.span);
                (group, start + offset as i64)
            });
            layout.join(a, b).map_err(|message| self.error(expr.span, message))?;
        }
        Ok(())
    }

    fn make_block(&mut self, group: &Group, places: &FxHashMap<VarId, (usize, i64)>) -> Checked<()> {
        let align_of = |id: VarId| self.program.storage_align(&self.program[id].decl);
        let align = group.members.iter().map(|&id| align_of(id)).max().unwrap_or(1);
        let lowest = group.members.iter().map(|id| places[id].1).min().unwrap_or(0);
        let (block, shift) = match &group.common {
            Some(_) if lowest < 0 => {
                return self.fail(group.span, "EQUIVALENCE extends this COMMON block before its start");
            }
            Some(symbol) => (self.common_block(symbol, group.span), 0),
            None => {
                let aligns_all =
                    |shift: &i64| group.members.iter().all(|&id| (places[&id].1 + shift) % align_of(id) as i64 == 0);
                let shift = (-lowest..-lowest + align as i64).find(aligns_all).unwrap_or(-lowest);
                (self.equivalence_block(group), shift)
            }
        };
        for &id in &group.members {
            let offset = (places[&id].1 + shift) as u64;
            let size = self.program.storage_size(&self.program[id].decl).unwrap_or(0);
            let old = std::mem::replace(&mut self.program[id].storage, Storage::InBlock { block, offset });
            let block = &mut self.program[block];
            block.align = block.align.max(align);
            block.size = block.size.max((offset + size).next_multiple_of(align));
            if let Storage::Static { image: Some(image), .. } = old {
                block.image.get_or_insert_default().append(image, offset);
                if group.common.is_some() {
                    block.linkage = Some(Linkage::Exported);
                }
            }
        }
        Ok(())
    }

    /// The one block that the whole file has for this symbol.
    pub fn common_block(&mut self, symbol: &str, span: Span) -> BlockId {
        *self.common_blocks.entry(symbol.into()).or_insert_with(|| {
            let linkage = Some(Linkage::Common);
            self.program.blocks.push(StorageBlock {
                symbol: symbol.into(),
                span,
                linkage,
                size: 0,
                align: 1,
                image: None,
            })
        })
    }

    fn equivalence_block(&mut self, group: &Group) -> BlockId {
        let unit = &self.scopes[self.unit_scope()];
        let is_static = group.members.iter().any(|&id| self.has_static_storage(id));
        let (symbol, linkage) = match unit.kind {
            ScopeKind::Module => {
                (format!("{}.eq.{}", unit.name, self.program[group.members[0]].name), Some(Linkage::Exported))
            }
            _ => (format!("{}.eq.{}", unit.name, self.program.blocks.len()), is_static.then_some(Linkage::Private)),
        };
        self.program.blocks.push(StorageBlock { symbol, span: group.span, linkage, size: 0, align: 1, image: None })
    }
}
