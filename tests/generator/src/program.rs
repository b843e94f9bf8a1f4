//! A generated program, and the ways to make it smaller.

use crate::expressions::{Random, words};
use crate::kernel::Kernel;
use crate::shapes::PROCEDURES;
use crate::statements::Generator;
use std::fmt;

/// A statement or construct.
#[derive(Clone)]
pub struct Node {
    pub head: String,
    pub body: Vec<Node>,
    pub tail: String,
    /// The program may be invalid without it, unless the construct around it goes too.
    pub is_needed: bool,
}

impl Node {
    pub fn line(head: String) -> Node {
        Node::construct(head, Vec::new(), "")
    }

    pub fn construct(head: String, body: Vec<Node>, tail: &str) -> Node {
        Node { head, body, tail: tail.to_owned(), is_needed: false }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let body: String = self.body.iter().map(Node::to_string).collect();
        let lines = self.head.lines().chain(body.lines()).chain(self.tail.lines());
        lines.into_iter().try_for_each(|line| writeln!(f, "  {line}"))
    }
}

#[derive(Clone)]
pub struct Program {
    /// The module's declarations.
    prologue: String,
    /// What the main program does first.
    setup: String,
    /// By name. Only those that a kernel mentions are written.
    procedures: Vec<(String, Node)>,
    kernels: Vec<Kernel>,
}

/// Starting a compiler and linking cost as much as a few kernels do.
const KERNELS: usize = 5;
/// Above this side, which is for tiling across time steps, nests of three loops take too long.
const LARGEST_CUBIC_SIDE: i64 = 200;

const SHARED: &str = "  type dot
    sequence
    real(8) :: mass
    integer :: tag
  end type
  type grid
    real(8) :: weight, fixed(2)
    real(8), allocatable :: near(:), far(:)
  end type
  integer :: shift, order(size1), hops(size1), starts(size1)
  integer(8) :: count = 0, bins(0:15) = 0, state = 1
  real(8) :: total = 0, top = -2000, saved = 5, w(-3:size1) = 3
contains
  elemental real(8) function wrap(x)
    real(8), intent(in) :: x
    wrap = x - 1024 * aint(x / 1024)
  end function
";

const TABLES: &str = "  do i = 1, size1
    order(i) = 1 + mod(i * 1009, n); hops(i) = 1 + mod(i * i, n); starts(i) = 1 + (i - 1) * n / 5 + mod(i * i, 2)
  end do
";

/// Each type, how to make one of `k`, and how to make a number of `x(i)`.
const TYPES: [(&str, &str, &str); 8] = [
    ("real(8)", "k", "x(i)"),
    ("real", "k", "x(i)"),
    ("complex(8)", "cmplx(k, mod(k * k, 301), 8)", "x(i)%re + 3 * x(i)%im"),
    ("integer", "k", "x(i)"),
    ("integer(8)", "k", "x(i)"),
    ("integer(2)", "k", "x(i)"),
    ("integer(1)", "mod(k, 128)", "x(i)"),
    ("logical", "k > 100", "merge(1, 0, x(i))"),
];

/// The procedures that give arrays their first values, and print digests of their last.
fn fill_and_show((ty, from_number, to_number): (&str, &str, &str)) -> [(String, Node); 2] {
    let fill = format!(
        "do i = 1, length\n    state = mod(state * 48271, 2147483647_8); k = mod(state, 1999_8) - 999; \
         x(i) = {from_number}\n  end do"
    );
    let show = format!(
        "k = 0\n  do i = 1, length\n    k = mod(k * 31 + int({to_number}, 8), 1000003_8)\n  end do\n  print *, k"
    );
    [("fill", fill), ("show", show)].map(|(verb, body)| {
        let name = format!("{verb}_{}", ty.replace(['(', ')'], ""));
        let declarations = format!("  integer :: length, i\n  integer(8) :: k\n  {ty} :: x(length)");
        let text = format!("subroutine {name}(x, length)\n{declarations}\n  {body}\nend subroutine");
        (name, Node::line(text))
    })
}

impl Program {
    /// Uses only the templates whose names contain `focus`.
    pub fn new(seed: u64, focus: &str) -> Program {
        let mut random = Random(seed);
        let side =
            if random.one_in(16) { random.pick(&[170, 610]) } else { random.pick(&[4, 5, 17, 32, 40, 63, 96, 131]) };
        let mut prologue = format!("! seed {seed}\nmodule shared\n  implicit none\n");
        prologue +=
            &format!("  integer, parameter :: size0 = {side}, size1 = 2 * size0 + 10, size3 = min(size0, 21)\n");
        let mut setup = format!("  shift = {} + command_argument_count()\n", random.between(-3, 3));
        if random.one_in(3) {
            prologue += "  integer, parameter :: n = size0, n3 = size3\n";
        } else {
            prologue += "  integer :: n, n3\n";
            setup += "  n = size0 - command_argument_count(); n3 = min(n, size3)\n";
        }
        let mut generator = Generator::new(random, focus, side <= LARGEST_CUBIC_SIDE);
        let procedures = PROCEDURES.iter().map(|shape| (shape.name.to_owned(), generator.procedure(shape)));
        let procedures = procedures.chain(TYPES.into_iter().flat_map(fill_and_show)).collect();
        let kernels = (0..KERNELS).map(|number| generator.kernel(number)).collect();
        Program { prologue, setup, procedures, kernels }
    }

    /// Takes out each kernel and statement whose loss leaves `still_fails` true, outer ones first.
    pub fn shrink(&mut self, mut still_fails: impl FnMut(&Program) -> bool) {
        for at in (0..self.kernels.len()).rev() {
            let kernel = self.kernels.remove(at);
            if !still_fails(self) {
                self.kernels.insert(at, kernel);
            }
        }
        let mut paths: Vec<Vec<usize>> = (0..self.kernels.len()).map(|kernel| vec![kernel]).collect();
        while let Some(path) = paths.pop() {
            for at in (0..self.body(&path).len()).rev() {
                let node = self.body(&path).remove(at);
                if node.is_needed || !still_fails(self) {
                    self.body(&path).insert(at, node);
                }
            }
            paths.extend((0..self.body(&path).len()).map(|at| [&path[..], &[at]].concat()));
        }
    }

    fn body(&mut self, path: &[usize]) -> &mut Vec<Node> {
        path[1..].iter().fold(&mut self.kernels[path[0]].body, |nodes, &at| &mut nodes[at].body)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kernels: String = self.kernels.iter().map(Kernel::to_string).collect();
        write!(f, "{}{SHARED}", self.prologue)?;
        let mut procedures = self.procedures.iter().filter(|(name, _)| words(&kernels).any(|word| word == name));
        procedures.try_for_each(|(_, procedure)| procedure.fmt(f))?;
        write!(f, "{kernels}end module\nprogram main\n  use shared\n  integer :: i\n{}{TABLES}", self.setup)?;
        self.kernels.iter().try_for_each(|kernel| writeln!(f, "  call {}", kernel.name()))?;
        writeln!(f, "  print '(19i18)', count, bins, int([total, top], 8)\nend program")
    }
}
