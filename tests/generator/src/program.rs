//! A generated program, and the ways to make it smaller.

use crate::expressions::Random;
use crate::statements::Generator;
use std::fmt;

/// A statement or construct. Any of them may be taken out.
#[derive(Clone)]
pub struct Node {
    pub head: String,
    pub body: Vec<Node>,
    pub tail: String,
}

impl Node {
    pub fn line(head: String) -> Node {
        Node { head, body: Vec::new(), tail: String::new() }
    }

    fn write(&self, depth: usize, f: &mut fmt::Formatter) -> fmt::Result {
        let lines = |text: &str, f: &mut fmt::Formatter| {
            text.lines().try_for_each(|it| writeln!(f, "{:1$}{it}", "", 2 * depth))
        };
        lines(&self.head, f)?;
        self.body.iter().try_for_each(|inner| inner.write(depth + 1, f))?;
        lines(&self.tail, f)
    }
}

#[derive(Clone)]
pub struct Program {
    /// All up to the statements of the procedures.
    prologue: String,
    /// The procedures, and then the main program. These nodes themselves stay.
    units: Vec<Node>,
}

const SHARED: &str = "  integer :: n, shift, order(size1), hops(size1)
  integer(8) :: count, bins(0:15)
  real(8) :: total, top, saved, w(-3:size1)
contains
  elemental real(8) function wrap(x)
    real(8), intent(in) :: x
    wrap = x - 1024 * aint(x / 1024)
  end function
  real(8) function digest(x, length)
    integer :: length, i
    real(8) :: x(length)
    digest = 0
    do i = 1, length
      digest = mod(digest * 31 + x(i), 1000003d0)
    end do
  end function
";

const LOCALS: &str = "  integer :: i, j, k, step, at, next, m
  real(8) :: s, t
";

const START: &str = "  m = 3; s = 1; t = 2; at = 1; next = 1\n";

const FIRST_VALUES: &str = "  shift = SHIFT + command_argument_count()
  count = 0; bins = 0; total = 0; top = -2000; saved = 5
  do j = -3, size0 + 4
    do i = -3, size0 + 4
      a(i, j) = mod(i * 37 + j * j * 11, 997) - 400
      b(i, j) = mod(i * i * 5 + j * 53, 991) - 500
      c(i, j) = mod(i * j + 7 * i, 983) - 300
      g(i, j) = mod(i * 13 + j * 29 + i * j, 977) - 450
    end do
  end do
  do i = -3, size1
    x(i) = mod(i * i, 499) - 200; y(i) = mod(i * 71, 503) - 250; w(i) = mod(i, 7); v(i) = mod(i * 19, 211) - 90
  end do
  do i = 1, size1
    order(i) = 1 + mod(i * 1009, n); hops(i) = 1 + mod(i * i, n)
  end do
";

const LAST_VALUES: &str = "  print *, int([digest(a, size(a)), digest(b, size(b)), digest(c, size(c))])
  print *, int([digest(x, size(x)), digest(y, size(y)), digest(dble(v), size(v)), digest(dble(g), size(g))])
  print '(18i16)', count, bins, int(total, 8)
";

impl Program {
    pub fn new(seed: u64) -> Program {
        let mut random = Random(seed);
        let (side, shift) = (random.pick(&[5, 17, 40, 63, 96, 131]), random.between(-3, 3));
        let (square, line) = ("(-3:size0 + 4, -3:size0 + 4)", "(-3:size1)");
        let is_allocated = random.one_in(2);
        let target = if random.one_in(3) { ", target" } else { "" };
        let mut declarations = match is_allocated {
            true => format!("  real(8), allocatable{target} :: a(:, :), b(:, :), c(:, :), x(:), y(:)\n"),
            false => format!("  real(8){target} :: a{square}, b{square}, c{square}, x{line}, y{line}\n"),
        };
        declarations += &format!("  integer :: g{square}, v{line}\n");
        if !target.is_empty() {
            declarations += "  real(8), pointer :: p(:), q(:)\n";
        }
        for name in ["a", "b", "c", "g"].into_iter().filter(|_| target.is_empty()) {
            let formats = ["(*, BLOCK)", "(BLOCK, *)", "(BLOCK, BLOCK)", "(*, CYCLIC)", "(CYCLIC(3), *)"];
            if random.one_in(3) {
                declarations += &format!(
                    "!HPF$ DISTRIBUTE {name}{}
",
                    random.pick(&formats)
                );
            }
        }
        let mut setup = format!("  n = size0{}\n", random.pick(&["", " - command_argument_count()"]));
        if is_allocated {
            setup += &format!("  allocate (a{square}, b{square}, c{square}, x{line}, y{line})\n");
        }
        if !target.is_empty() {
            setup += &format!("  p(-3:) => x; q(-3:) => {}\n", random.pick(&["x", "y", "x(size1:-3:-1)"]));
        }
        let mut generator = Generator::new(random, !target.is_empty());
        let mut units: Vec<Node> = (0..2).map(|number| generator.procedure(number, LOCALS, START)).collect();
        let values = FIRST_VALUES.replace("SHIFT", &shift.to_string());
        let scalars = generator.random.pick(&["", "  print *, int([s, t, top, saved, w(1), w(n)]), m, at\n"]);
        units.push(Node {
            head: format!(
                "end module\nprogram main\n  use shared\n  implicit none\n{declarations}{LOCALS}{setup}{START}{values}"
            ),
            body: generator.main(),
            tail: format!("{LAST_VALUES}{scalars}end program"),
        });
        let sizes = format!("  integer, parameter :: size0 = {side}, size1 = 2 * size0 + 8\n");
        Program { prologue: format!("! seed {seed}\nmodule shared\n  implicit none\n{sizes}{SHARED}"), units }
    }

    /// Takes out each statement whose loss leaves `still_fails` true, outer ones first.
    pub fn shrink(&mut self, mut still_fails: impl FnMut(&Program) -> bool) {
        let mut paths: Vec<Vec<usize>> = (0..self.units.len()).map(|unit| vec![unit]).collect();
        while let Some(path) = paths.pop() {
            for at in (0..self.body(&path).len()).rev() {
                let node = self.body(&path).remove(at);
                if !still_fails(self) {
                    self.body(&path).insert(at, node);
                }
            }
            paths.extend((0..self.body(&path).len()).map(|at| [&path[..], &[at]].concat()));
        }
    }

    fn body(&mut self, path: &[usize]) -> &mut Vec<Node> {
        path.iter().fold(&mut self.units, |nodes, &at| &mut nodes[at].body)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.prologue)?;
        self.units.iter().try_for_each(|unit| unit.write(0, f))
    }
}
