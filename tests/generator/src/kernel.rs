//! One independent part of a program: its arrays, how they are stored, and the statements that work on them.

use crate::expressions::{Random, words};
use crate::program::Node;
use std::collections::HashSet;
use std::fmt;

const SQUARE: &[&str] = &["-3:size0 + 4", "-3:size0 + 4"];
const LINE: &[&str] = &["-3:size1"];
const CUBE: &[&str] = &["-1:size3 + 2", "-1:size3 + 2", "-1:size3 + 2"];

/// Names, type and bounds.
const ARRAYS: &[(&[&str], &str, &[&str])] = &[
    (&["a", "b", "c"], "real(8)", SQUARE),
    (&["g"], "integer", SQUARE),
    (&["r"], "real", SQUARE),
    (&["za", "zb"], "complex(8)", SQUARE),
    (&["x", "y"], "real(8)", LINE),
    (&["v"], "integer", LINE),
    (&["vl"], "integer(8)", LINE),
    (&["vs"], "integer(2)", LINE),
    (&["vb"], "integer(1)", LINE),
    (&["ra"], "real", LINE),
    (&["flag"], "logical", LINE),
    (&["dots"], "type(dot)", LINE),
    (&["e", "f"], "real(8)", &["-3:size0 * size0 + 8"]),
    (&["pos", "vel"], "real(8)", &["1:3", "-3:size1"]),
    (&["ca", "cb"], "real(8)", CUBE),
];

pub const SCALARS: &str = "integer :: i, j, k, l, step, at, next, m, i1, i2, i3
real(8) :: s, t, t1, t2, t3
logical :: found";
pub const START: &str = "i = 1; j = 1; k = 1; m = 3; s = 1; t = 2; at = 1; next = 1; found = .false.
  t1 = 4; t2 = 5; t3 = 6; i1 = 1; i2 = 1";

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Fixed,
    Automatic,
    Allocatable,
    Pointer,
    Common,
    /// As parts of one structure, under associate names.
    Component,
}

/// How the statements get the arrays.
#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Own,
    Explicit,
    Assumed,
    /// Assumed shape, with the first dimension running backward.
    Reversed,
    /// Assumed shape, with the elements of all arrays of one type and shape alternating in memory.
    Interleaved,
}

#[derive(Clone)]
pub struct Kernel {
    number: usize,
    storage: Storage,
    passing: Passing,
    /// What `q` points at, if `p` and `q` are in use.
    pub alias: Option<&'static str>,
    /// An HPF format for each of the first square arrays, or none.
    mappings: [&'static str; 4],
    /// The scalars whose last values matter.
    shown: Vec<&'static str>,
    pub body: Vec<Node>,
}

struct Array {
    name: &'static str,
    ty: &'static str,
    bounds: &'static [&'static str],
    /// It and the others of its type and shape.
    group: &'static [&'static str],
}

impl Array {
    /// Its part of the array that holds all of its group.
    fn strand(&self) -> String {
        let position = self.group.iter().take_while(|name| **name != self.name).count() + 1;
        format!("all_{}({position}, {})", self.group[0], self.shape(|_| ":".into()))
    }

    fn shape(&self, dimension: impl Fn(&str) -> String) -> String {
        self.bounds.iter().map(|bounds| dimension(bounds)).collect::<Vec<_>>().join(", ")
    }

    /// Calls the procedure `verb_TYPE` on each part.
    fn call(&self, verb: &str, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, ty) = (self.name, self.ty.replace(['(', ')'], ""));
        let parts: &[_] =
            if name == "dots" { &[("%mass", "real8"), ("%tag", "integer")] } else { &[("", ty.as_str())] };
        parts.iter().try_for_each(|(part, ty)| writeln!(f, "  call {verb}_{ty}({name}{part}, size({name}))"))
    }
}

impl Kernel {
    pub fn new(number: usize, random: &mut Random) -> Kernel {
        use {Passing::*, Storage::*};
        let storage = random.pick(&[Fixed, Fixed, Automatic, Allocatable, Allocatable, Pointer, Common, Component]);
        let passing = random.pick(&[Own, Own, Own, Explicit, Explicit, Assumed, Reversed, Interleaved]);
        let alias = random.one_in(4).then(|| random.pick(&["x", "y", "x(size1:-3:-1)"]));
        let formats = ["(*, BLOCK)", "(BLOCK, *)", "(BLOCK, BLOCK)", "(*, CYCLIC)", "(CYCLIC(3), *)"];
        let may_map = passing == Own && matches!(storage, Fixed | Allocatable);
        let mappings = [(); 4].map(|()| if may_map && random.one_in(3) { random.pick(&formats) } else { "" });
        let scalars = ["int(s)", "int(t)", "m", "at", "next", "i", "j", "k", "found", "int(saved)", "int(w(1))"];
        let shown = scalars.into_iter().filter(|_| random.one_in(3)).collect();
        Kernel { number, storage, passing, alias, mappings, shown, body: Vec::new() }
    }

    pub fn name(&self) -> String {
        format!("kernel{}", self.number)
    }

    fn declare(&self, array: &Array, target: &str, f: &mut fmt::Formatter) -> fmt::Result {
        let (Array { name, ty, .. }, deferred) = (array, array.shape(|_| ":".into()));
        match self.storage {
            Storage::Allocatable => writeln!(f, "  {ty}, allocatable{target} :: {name}({deferred})"),
            Storage::Pointer => writeln!(f, "  {ty}, pointer :: {name}({deferred})"),
            Storage::Automatic => {
                writeln!(f, "  {ty}{target} :: {name}({})", array.shape(|bounds| bounds.replace("size0", "n")))
            }
            Storage::Component => writeln!(f, "    {ty} :: {name}({})", array.shape(str::to_owned)),
            Storage::Fixed | Storage::Common => writeln!(f, "  {ty}{target} :: {name}({})", array.shape(str::to_owned)),
        }?;
        if self.storage == Storage::Common {
            writeln!(f, "  common /block{}_{name}/ {name}", self.number)?;
        }
        match ["a", "b", "c", "g"].into_iter().zip(self.mappings).find(|(mapped, _)| mapped == name) {
            Some((_, format)) if !format.is_empty() => writeln!(f, "!HPF$ DISTRIBUTE {name}{format}"),
            _ => Ok(()),
        }
    }
}

/// Declares only the arrays that the statements mention.
impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut work: String = self.body.iter().map(Node::to_string).collect();
        let alias = self.alias.filter(|_| words(&work).any(|word| word == "p" || word == "q"));
        let mut locals: String = SCALARS.lines().map(|line| format!("  {line}\n")).collect();
        if let Some(alias) = alias {
            locals += "  real(8), pointer :: p(:), q(:)\n";
            work = format!("  p(-3:) => x; q(-3:) => {alias}\n{work}");
        }
        let mentioned: HashSet<_> = words(&work).collect();
        let arrays = ARRAYS
            .iter()
            .flat_map(|&(names, ty, bounds)| names.iter().map(move |name| Array { name, ty, bounds, group: names }));
        let arrays: Vec<_> = arrays.filter(|array| mentioned.contains(array.name)).collect();
        let target = |array: &Array| if alias.is_some() && ["x", "y"].contains(&array.name) { ", target" } else { "" };
        let work =
            format!("  {START}\n{work}  print *, '{}'{}\n", self.name(), [&[""], &self.shown[..]].concat().join(", "));

        writeln!(f, "subroutine {}", self.name())?;
        let is_held = self.storage == Storage::Component && !arrays.is_empty();
        f.write_str(if is_held { "  type holder\n" } else { "" })?;
        arrays.iter().try_for_each(|array| self.declare(array, target(array), f))?;
        f.write_str(if is_held { "  end type\n  type(holder), save, target :: whole\n" } else { "" })?;
        f.write_str(if self.passing == Passing::Own { &locals } else { "" })?;
        let strands = if self.passing == Passing::Interleaved { &arrays[..] } else { &[] };
        for members in strands.chunk_by(|a, b| a.group == b.group) {
            let (Array { ty, group, .. }, shape) = (&members[0], members[0].shape(str::to_owned));
            writeln!(f, "  {ty}, save :: all_{}({}, {shape})", group[0], group.len())?;
        }
        let list = |item: &dyn Fn(&Array) -> String| arrays.iter().map(item).collect::<Vec<_>>().join(", ");
        if is_held {
            writeln!(f, "  associate ({})", list(&|Array { name, .. }| format!("{name} => whole%{name}")))?;
        }
        for array in &arrays {
            if matches!(self.storage, Storage::Allocatable | Storage::Pointer) {
                writeln!(f, "  allocate ({}({}))", array.name, array.shape(str::to_owned))?;
            }
            array.call("fill", f)?;
        }
        let actual = |array @ Array { name, bounds, .. }: &Array| match self.passing {
            Passing::Interleaved => array.strand(),
            Passing::Reversed => {
                format!("{name}(ubound({name}, 1):lbound({name}, 1):-1{})", ", :".repeat(bounds.len() - 1))
            }
            _ => name.to_string(),
        };
        strands.iter().try_for_each(|array| writeln!(f, "  {} = {}", array.strand(), array.name))?;
        match self.passing {
            Passing::Own => f.write_str(&work),
            _ => writeln!(f, "  call {}_body({})", self.name(), list(&actual)),
        }?;
        strands.iter().try_for_each(|array| writeln!(f, "  {} = {}", array.name, array.strand()))?;
        arrays.iter().try_for_each(|array| array.call("show", f))?;
        writeln!(f, "{}end subroutine", if is_held { "  end associate\n" } else { "" })?;
        if self.passing == Passing::Own {
            return Ok(());
        }
        writeln!(f, "subroutine {}_body({})", self.name(), list(&|array| array.name.to_owned()))?;
        for array in &arrays {
            let shape = array.shape(|bounds| match self.passing {
                Passing::Explicit => bounds.replace("size0", "n"),
                _ => bounds.split_inclusive(':').take(1).collect(),
            });
            writeln!(f, "  {}{} :: {}({shape})", array.ty, target(array), array.name)?;
        }
        writeln!(f, "{locals}{work}end subroutine")
    }
}
