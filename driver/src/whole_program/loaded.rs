//! The objects that a link loaded, found from the linker's own trace, so that farro need not imitate its search.

use super::stored::SECTION;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, ReadCache, ReadRef};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

pub struct Loaded {
    /// Nothing for a member of an archive.
    pub path: Option<PathBuf>,
    /// Its stored IR, or nothing.
    pub section: Vec<u8>,
    pub defined: BTreeSet<String>,
    pub undefined: Vec<String>,
    /// It comes from an archive that the program leaves mostly unused.
    pub is_from_library: bool,
}

/// An archive is a library if it has this many members for each that is loaded.
const MEMBERS_FOR_EACH_USED: usize = 4;

/// What a trace from GNU ld, gold or lld names.
#[derive(Default)]
pub struct Trace<'a> {
    files: BTreeSet<&'a str>,
    members: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Trace<'a> {
    pub fn parse(text: &'a str) -> Trace<'a> {
        let mut trace = Trace::default();
        for line in text.lines() {
            let member = match line.strip_prefix('(') {
                Some(rest) => rest.rsplit_once(')'),
                None => line.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')),
            };
            match member.filter(|_| !Path::new(line).is_file()) {
                Some((archive, member)) => _ = trace.members.entry(archive).or_default().insert(member),
                None => _ = trace.files.insert(line),
            }
        }
        trace
    }

    /// The objects that were named themselves. Nothing if one cannot be read.
    pub fn objects(&self) -> Option<Vec<Loaded>> {
        let mut loaded = Vec::new();
        for path in &self.files {
            let file = ReadCache::new(File::open(path).ok()?);
            // The rest are archives, shared libraries and linker scripts.
            if let Ok(object) = object::File::parse(&file)
                && object.kind() == ObjectKind::Relocatable
            {
                loaded.push(describe(&object, Some(path.into()))?);
            }
        }
        Some(loaded)
    }

    /// The members of archives. Nothing if one cannot be read.
    pub fn members(&self) -> Option<Vec<Loaded>> {
        let mut loaded = Vec::new();
        for (path, names) in &self.members {
            let file = ReadCache::new(File::open(path).ok()?);
            let mut by_name: BTreeMap<&str, Vec<Loaded>> = BTreeMap::new();
            let archive = ArchiveFile::parse(&file).ok()?;
            let is_from_library = archive.members().count() >= MEMBERS_FOR_EACH_USED * names.len();
            for member in archive.members() {
                let member = member.ok()?;
                if let Some(name) = str::from_utf8(member.name()).ok().and_then(|name| names.get(name)) {
                    let (offset, size) = member.file_range();
                    let object = object::File::parse(file.range(offset, size)).ok()?;
                    by_name.entry(name).or_default().push(Loaded { is_from_library, ..describe(&object, None)? });
                }
            }
            if by_name.len() < names.len() {
                return None;
            }
            for mut namesakes in by_name.into_values() {
                // The trace does not say which of them was loaded.
                if namesakes.len() > 1 {
                    namesakes.iter_mut().for_each(|member| member.section.clear());
                }
                loaded.extend(namesakes);
            }
        }
        Some(loaded)
    }
}

fn describe<'a, R: ReadRef<'a>>(object: &object::File<'a, R>, path: Option<PathBuf>) -> Option<Loaded> {
    let section = object.section_by_name(SECTION).and_then(|section| section.data().ok()).unwrap_or_default().to_vec();
    let mut loaded = Loaded { path, section, defined: BTreeSet::new(), undefined: Vec::new(), is_from_library: false };
    for symbol in object.symbols().filter(|symbol| symbol.is_global()) {
        let name = String::from_utf8_lossy(symbol.name_bytes().ok()?).into_owned();
        if symbol.is_undefined() { loaded.undefined.push(name) } else { _ = loaded.defined.insert(name) }
    }
    Some(loaded)
}

/// The symbols that a linked program offers to shared libraries.
pub fn dynamic_exports(program: &Path) -> Option<Vec<String>> {
    let file = ReadCache::new(File::open(program).ok()?);
    let program = object::File::parse(&file).ok()?;
    let exported = program.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
    exported.map(|symbol| Some(String::from_utf8_lossy(symbol.name_bytes().ok()?).into_owned())).collect()
}
