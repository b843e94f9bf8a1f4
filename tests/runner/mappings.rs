//! Writes random programs over arrays with random mappings, or none. All values are integers, so output must match exactly.

use fastrand::Rng;
use std::fmt::Write;

const MATRICES: [&str; 3] = ["a", "b", "c"];
const VECTORS: [&str; 2] = ["u", "v"];
const STATEMENTS: usize = 24;
/// Matrices with a longer side outgrow the caches, so that time loops are tiled.
const LONG_SIDE: i64 = 900;

const PROCEDURES: &str = "module tools
contains
  subroutine smooth(x, y)
    integer :: x(:, :), y(:, :), i, j
    do j = 2, size(x, 2) - 1
      do i = 2, size(x, 1) - 1
        x(i, j) = mod(y(i - 1, j) + 2*y(i, j + 1) + 3*y(i + 1, j - 1), 1009)
      end do
    end do
  end subroutine
  subroutine reverse(x, n)
    integer :: n, x(n)
!HPF$ DISTRIBUTE x(CYCLIC(3))
    x = x(n:1:-1) + 1
  end subroutine
end module
subroutine flat(x, y, n)
  integer :: n, x(n), y(n), i
  do i = 1, n
    x(i) = mod(x(i) + 3*y(i), 1009)
  end do
end subroutine
subroutine scan(x, n)
  integer :: n, x(n), w(n), i
  w(1) = x(1)
  do i = 2, n
    w(i) = mod(w(i - 1) + x(i), 1009)
  end do
  x = w(n:1:-1)
end subroutine
";

struct Writer {
    rng: Rng,
    side: i64,
    length: i64,
    is_mapped: bool,
}

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn format(&mut self) -> String {
        match self.rng.u8(..6) {
            0 => "CYCLIC".into(),
            1 => format!("CYCLIC({})", self.rng.u8(2..9)),
            _ => "BLOCK".into(),
        }
    }

    fn formats(&mut self) -> String {
        match self.rng.u8(..4) {
            0 => format!("({}, *)", self.format()),
            1 => format!("({}, {})", self.format(), self.format()),
            _ => format!("(*, {})", self.format()),
        }
    }

    /// A triplet of `count` subscripts between 1 and `extent`.
    fn triplet(&mut self, count: i64, extent: i64) -> String {
        let step = self.rng.i64(1..=((extent - 1) / (count - 1)).min(3));
        let first = self.rng.i64(1..=extent - (count - 1) * step);
        let last = first + (count - 1) * step;
        if self.rng.u8(..4) == 0 { format!("{last}:{first}:-{step}") } else { format!("{first}:{last}:{step}") }
    }

    fn block(&mut self, rows: i64, columns: i64) -> String {
        format!("{}({}, {})", self.pick(&MATRICES), self.triplet(rows, self.side), self.triplet(columns, self.side))
    }

    fn line(&mut self, count: i64) -> String {
        let (matrix, fixed) = (self.pick(&MATRICES), self.rng.i64(1..=self.side));
        match self.rng.u8(..3) {
            0 => format!("{matrix}({}, {fixed})", self.triplet(count, self.side)),
            1 => format!("{matrix}({fixed}, {})", self.triplet(count, self.side)),
            _ => format!("{}({})", self.pick(&VECTORS), self.triplet(count, self.length)),
        }
    }

    /// A subscript that stays between 1 and `n` while `index` runs from 3 to `n - 2`.
    fn subscript(&mut self, index: &str) -> String {
        let shift = self.rng.i64(-2..=2);
        match self.rng.u8(..14) {
            0 => format!("n + 1 - {index}"),
            1 => format!("mod({index} + {}, n) + 1", self.rng.u8(..9)),
            2 => format!("modulo({index} - 7, n) + 1"),
            3 => format!("min({index} + 5, n)"),
            4 => format!("max(2*{index} - n, 1)"),
            5 => format!("({index} + 1)/2"),
            6 => format!("p({index})"),
            7 => self.rng.i64(1..=self.side).to_string(),
            _ => format!("{index} + ({shift})"),
        }
    }

    fn element(&mut self, matrix: &str) -> String {
        let (i, j) = (self.subscript("i"), self.subscript("j"));
        if self.rng.u8(..5) == 0 { format!("{matrix}({j}, {i})") } else { format!("{matrix}({i}, {j})") }
    }

    fn nest(&mut self, body: &str) -> String {
        let loops = match self.rng.u8(..6) {
            0 => "do i = 3, n - 2\ndo j = 3, n - 2",
            1 => "do j = 3, n - 2\ndo i = j, n - 2",
            2 => "do j = n - 2, 3, -2\ndo i = 3, n - 2, 3",
            _ => "do j = 3, n - 2\ndo i = 3, n - 2",
        };
        format!("{loops}\n{body}\nend do\nend do")
    }

    fn statement(&mut self) -> String {
        let mut names = MATRICES;
        self.rng.shuffle(&mut names);
        let ([x, y, z], w) = (names, self.pick(&VECTORS));
        let (rows, columns) = (self.rng.i64(2..=self.side), self.rng.i64(2..=self.side));
        let (shift, dim, at) = (self.rng.i64(-9..=9), self.rng.u8(1..=2), self.rng.i64(1..=self.side));
        let (from_y, from_z, from_x) = (self.element(y), self.element(z), self.element(x));
        match self.rng.u8(..35) {
            0..=2 => format!(
                "{} = mod({} + 2*{}, 1009)",
                self.block(rows, columns),
                self.block(rows, columns),
                self.block(rows, columns)
            ),
            3 | 4 => format!("{} = mod({} + {}, 1009)", self.line(rows), self.line(rows), self.line(rows)),
            5 => {
                let count = self.rng.i64(2..=self.length);
                format!(
                    "u({}) = mod(v({}) + 1, 1009)",
                    self.triplet(count, self.length),
                    self.triplet(count, self.length)
                )
            }
            6 => format!(
                "{x} = mod(cshift({y}, {shift}, {dim}) + eoshift({x}, k - 2, 5, 3 - {dim}), 1009)\nv = cshift(u, {shift})"
            ),
            7 => format!("{x} = transpose({})", self.pick(&MATRICES)),
            8 => format!("where (mod({y}, 3) == 0)\n{x} = {z}\nelsewhere\n{z} = {z}/2 + 5\nend where"),
            9 => format!("{w}(:n) = mod(sum({x}, {dim}), 1009)"),
            10 => format!(
                "print *, maxloc({}), minval({x}), count({y} > {z}), minloc({})",
                self.block(rows, columns),
                self.line(rows)
            ),
            11..=13 => self.nest(&format!("{x}(i, j) = mod({from_y} + 3*{from_z}, 1009)")),
            14 => self.nest(&format!("if (mod({from_z}, 2) == 0) {from_x} = {from_y}")),
            15 => self.nest(&format!("{x}(i, j) = mod({from_x} + {from_y}, 1009)\n{z}(j, i) = {x}(i, j)")),
            16 => {
                let before = self.pick(&["i - 1, j", "i, j - 1", "i - 1, j - 1", "i + 1, j - 2"]);
                self.nest(&format!("{x}(i, j) = mod({x}({before}) + {from_y}, 1009)"))
            }
            17 => self.nest(&format!("t = {from_y}\ns = s + mod(t, 7)\nif (t > 990) last = i + 100*j")),
            18 => self.nest(&format!("{w}({from_y} + 1) = {w}({from_y} + 1) + 1")) + &format!("\n{w} = mod({w}, 1009)"),
            19 => format!("{x}({at}, {rows}) = {y}({columns}, {at}) + 1\nif ({z}({rows}, {at}) > 500) s = s + 1"),
            20 => format!(
                "call smooth({x}({}, :), {y}({}, :))",
                self.triplet(rows, self.side),
                self.triplet(rows, self.side)
            ),
            21 => format!("call flat({x}({at}, 2), {y}(1, 3), n*(n - {}))", self.rng.u8(3..20)),
            22 => format!("do j = 1, n\ncall scan({x}(1, j), n)\nend do"),
            23 => format!("call reverse({}, {rows})\ncall reverse({x}(:, {at}), n)", self.line(rows)),
            24 => format!("do j = 1, n\nwork = {y}(:, j)\n{x}(:, j) = work(n:1:-1)\nend do\ns = s + work({at})"),
            25 => format!(
                "rewind 10\nwrite (10) {}\nrewind 10\nread (10) {}",
                self.block(rows, columns),
                self.block(columns, rows)
            ),
            26 => format!("print *, {}", self.line(4)),
            27 => format!(
                "do step = 1, 3\n{}\n{}\nend do",
                self.statement_without_steps(),
                self.statement_without_steps()
            ),
            30 => format!(
                "do step = 1, 3\ndo i = 1, m\nu(i) = mod(u(i) + v(q(i)), 1009)\nend do\nv = mod(u + step, 1009)\nend do\nq = cshift(q, {at})"
            ),
            32 | 33 => format!("{} = transpose({})", self.block(rows, columns), self.block(columns, rows)),
            34 => format!(
                "do i = 1, m\nt = mod(7*s + u(i), 1009)\ns = t/3 + mod(t, 7)\nend do\n\
                 do i = 2, m\nv(i) = mod(v(i - 1)/3 + mod(v(i), 11) + {y}({at}, 2), 1009)\nend do"
            ),
            28 => format!("{x} = mod(matmul(mod({y}, 10), mod({z}, 10)), 1009)"),
            _ if self.is_mapped => format!("!HPF$ REDISTRIBUTE a{}", self.formats()),
            _ => format!("{x}(p, {at}) = {y}({rows}, p)"),
        }
    }

    fn sweep(&mut self) -> String {
        let mut names = MATRICES;
        self.rng.shuffle(&mut names);
        let ([x, y, z], [near, far]) = (names, [(); 2].map(|()| self.rng.i64(-2..=2)));
        match self.rng.u8(..9) {
            8 => format!("{x}(5, n/2 + ({far})) = {x}(5, n/2 + ({far})) + mod({y}(n - step, 40*step), 2)"),
            0 => format!("{x}(:, 1) = {x}(:, n - 1)\n{x}(n, :) = {x}(2, :)"),
            1 => format!("s = mod(s + {x}(1 + mod(s, n), 1 + mod(97*step, n)), 1009)"),
            2 => format!("{x} = iand(cshift({y}, {near}, 2) + {z} + step, 511)"),
            3 => self.statement_without_steps(),
            _ => format!(
                "{x}(3:n - 2, 3:n - 2) = iand({y}(2:n - 3, 3 + ({near}):n - 2 + ({near})) + {z}(3:n - 2, 3 + ({far}):n - 2 + ({far})), 511)"
            ),
        }
    }

    fn time_loop(&mut self) -> String {
        let sweeps: Vec<String> = (0..self.rng.u8(2..6)).map(|_| self.sweep()).collect();
        format!("do step = 1, {}\n{}\nend do", self.rng.u8(3..20), sweeps.join("\n"))
    }

    fn statement_without_steps(&mut self) -> String {
        std::iter::repeat_with(|| self.statement())
            .find(|it| !it.contains("step") && !it.contains("matmul"))
            .expect("the search is endless")
    }

    fn directives(&mut self) -> String {
        let b = self.pick(&["a(i, j)", "a(j, i)", "a(*, j)", "t2(2*i, j + 3)", "t2(i, 2000 - j)", "t2(5, i)"]);
        let alignee = if b.contains('i') { if b.contains('j') { "b(i, j)" } else { "b(i, *)" } } else { "b(*, j)" };
        let [a, t, c] = [(); 3].map(|()| self.formats());
        let lines = [
            "TEMPLATE t2(2000, 2000)".to_owned(),
            "DYNAMIC a".to_owned(),
            format!("DISTRIBUTE a{a}"),
            format!("DISTRIBUTE t2{t}"),
            format!("ALIGN {alignee} WITH {b}"),
            format!("DISTRIBUTE u({})", self.format()),
        ];
        let optional = self.rng.bool().then(|| format!("DISTRIBUTE c{c}"));
        lines.into_iter().chain(optional).map(|line| format!("!HPF$ {line}\n")).collect()
    }
}

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let is_large = seed % 5 == 4;
    let (side, length, is_mapped) =
        (rng.i64(65..100) + i64::from(is_large) * LONG_SIDE, rng.i64(4100..6000), !seed.is_multiple_of(3));
    let mut writer = Writer { rng, side, length, is_mapped };
    let mut text =
        format!("{PROCEDURES}program random\nuse tools\nimplicit none\ninteger :: i, j, k, s, t, last, step\n");
    let shapes = "a(n, n), b(n, n), c(n, n), u(m), v(m), q(m), p(n), work(n)";
    let (declarations, allocation) = match writer.rng.bool() {
        true => (format!("integer, parameter :: n = {side}, m = {length}\ninteger :: {shapes}"), String::new()),
        false => (
            format!(
                "integer :: n, m\ninteger, allocatable :: {}",
                shapes.replace("(n, n)", "(:, :)").replace("(m)", "(:)").replace("(n)", "(:)")
            ),
            format!("n = {side} + k\nm = {length} + k\nallocate ({shapes})"),
        ),
    };
    let directives = if is_mapped { writer.directives() } else { String::new() };
    let start = "open (10, status='scratch', form='unformatted')\ns = 0\nlast = 0
forall (i = 1:n, j = 1:n) a(i, j) = mod(i*i + 7*j, 1009)\nb = mod(3*a + 1, 1009)\nc = mod(a*b, 1009)
forall (i = 1:m) u(i) = mod(i*13, 1009)\nv = 1008 - u\nforall (i = 1:m) q(i) = mod(i + mod(i, 7)*90, m) + 1\nforall (i = 1:n) p(i) = mod(i + 9, n) + 1";
    _ = writeln!(text, "{declarations}\n{directives}k = command_argument_count()\n{allocation}\n{start}");
    let weighed = |name| format!("sum({name}*reshape([(mod(i, 89), i = 1, n*n)], [n, n]))");
    for number in (1..=STATEMENTS).filter(|number| !is_large || number % 8 == 0) {
        _ = writeln!(text, "{}", if is_large { writer.time_loop() } else { writer.statement() });
        if number % 8 == 0 {
            _ = writeln!(text, "print *, s, last, sum(u*v/100)\nprint *, {}", MATRICES.map(weighed).join(", &\n"));
        }
    }
    text + "end program\n"
}
