//! The sections of a gfortran module file, and the fields that it has for each symbol.

use super::text::Node;
use super::{DAMAGED, Read};
use rustc_hash::FxHashMap;

pub type Id = u32;

/// The operators that the first section gives specifics for, in its order. Each comparison has two spellings.
const OPERATORS: &str = "+ - + - * / ** // .and. .or. .eqv. .neqv. == /= > >= < <= == /= > >= < <= .not.";

#[derive(Clone, Copy)]
pub struct Record<'t> {
    /// That of a derived type starts with a capital.
    pub name: &'t str,
    pub module: &'t str,
    /// The binding label.
    pub label: &'t str,
    /// The flavour, intent, kind of procedure, source of the interface, saving, GCC attributes, level of extension,
    /// and then flags.
    pub attributes: &'t Node<'t>,
    pub components: &'t [Node<'t>],
    pub type_spec: &'t Node<'t>,
    pub next_in_common: Id,
    pub dummies: &'t [Node<'t>],
    pub value: Option<&'t Node<'t>>,
    pub shape: &'t Node<'t>,
    pub result: Id,
    /// Lists of final subroutines and of each kind of binding.
    pub bound: &'t [Node<'t>],
}

pub struct Sections<'t> {
    pub records: FxHashMap<Id, Record<'t>>,
    /// Each generic name, operator or assignment, with its specifics.
    pub generics: Vec<(String, &'t [Node<'t>])>,
    /// For each block: its name, first member, saving, flags and binding label.
    pub common_blocks: &'t [Node<'t>],
    pub public: Vec<(&'t str, Id)>,
}

impl<'t> Record<'t> {
    fn new(name: &Node<'t>, module: &Node<'t>, label: &Node<'t>, body: &'t Node<'t>) -> Read<Record<'t>> {
        let (attributes, components) = (body.at(0)?, body.at(1)?.items());
        // The default access of the components follows them.
        let start = if components.is_empty() { 2 } else { 3 };
        let value = (attributes.word(0)? == "PARAMETER").then(|| body.at(start + 4)).transpose()?;
        let shape = start + 4 + usize::from(value.is_some());
        Ok(Record {
            name: name.text(),
            module: module.text(),
            label: label.text(),
            attributes,
            components,
            type_spec: body.at(start)?,
            next_in_common: body.at(start + 2)?.number()?,
            dummies: body.at(start + 3)?.items(),
            value,
            shape: body.at(shape)?,
            result: body.at(shape + 1)?.number()?,
            bound: body.at(shape + 2)?.items(),
        })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.attributes.has(flag)
    }

    pub fn flavour(&self) -> &'t str {
        self.attributes.word(0).unwrap_or_default()
    }
}

impl<'t> Sections<'t> {
    pub fn of(file: &'t [Node<'t>]) -> Read<Sections<'t>> {
        let [operators, defined_operators, names, common_blocks, .., symbols, public] = file else {
            return Err(DAMAGED);
        };
        let mut records = FxHashMap::default();
        for [id, name, module, label, _, body] in symbols.items().as_chunks().0 {
            records.insert(id.number()?, Record::new(name, module, label, body)?);
        }
        let keys = OPERATORS.split(' ').map(|op| format!("operator({op})")).chain(["assignment(=)".into()]);
        let mut generics: Vec<_> = keys.zip(operators.items().iter().map(Node::items)).collect();
        for (section, is_operator) in [(defined_operators, true), (names, false)] {
            for generic in section.items() {
                let [name, _, specifics @ ..] = generic.items() else { return Err(DAMAGED) };
                let key = if is_operator { format!("operator(.{}.)", name.text()) } else { name.text().into() };
                generics.push((key, specifics));
            }
        }
        let public = public.items().as_chunks().0.iter().map(|[name, _, id]| Ok((name.text(), id.number()?)));
        Ok(Sections { records, generics, common_blocks: common_blocks.items(), public: public.collect::<Read<_>>()? })
    }
}
