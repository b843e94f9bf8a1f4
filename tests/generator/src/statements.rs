//! Statements in the shapes that the optimizer looks for, and in shapes that nearly are.

use crate::expressions::{Random, Scope};
use crate::program::Node;

const INDICES: [&str; 3] = ["j", "i", "k"];

pub struct Generator {
    pub random: Random,
    has_pointers: bool,
}

fn construct(head: String, body: Vec<Node>, tail: &str) -> Node {
    Node { head, body, tail: tail.to_owned() }
}

impl Generator {
    pub fn new(random: Random, has_pointers: bool) -> Generator {
        Generator { random, has_pointers }
    }

    /// A subroutine that changes its first argument, a column, and may read its second.
    pub fn procedure(&mut self, number: usize, locals: &str, start: &str) -> Node {
        let bounds = self.random.pick(&["-3:n + 4", "-3:", "-3:*"]);
        let work = self.random.pick(&["w", "own"]);
        let scope = Scope {
            indices: Vec::new(),
            squares: Vec::new(),
            lines: Vec::new(),
            columns: vec!["u", "u", work],
            tameness: 4,
        };
        let head = format!(
            "subroutine work{number}(u, from)\n  real(8) :: u({bounds}), from({bounds}), own(-3:n + 4)\n{locals}{start}\
             \x20 {work}(-3:n + 4) = from(-3:n + 4)"
        );
        construct(head, self.several(1, 2, |it| it.counted(&scope, 1)), "end subroutine")
    }

    pub fn main(&mut self) -> Vec<Node> {
        self.several(3, 6, |it| match it.random.below(4) {
            0 => {
                let head = format!("do step = 1, {}", it.random.pick(&["2", "7", "4 + shift"]));
                construct(head, it.several(1, 4, Generator::nest), "end do")
            }
            _ => it.nest(),
        })
    }

    fn several(&mut self, least: i64, most: i64, mut make: impl FnMut(&mut Self) -> Node) -> Vec<Node> {
        (0..self.random.between(least, most)).map(|_| make(self)).collect()
    }

    fn nest(&mut self) -> Node {
        let lines = if self.has_pointers { vec!["x", "y", "p", "q"] } else { vec!["x", "y", "v", "w"] };
        let tameness = self.random.pick(&[2, 5, 12]);
        let scope =
            Scope { indices: Vec::new(), squares: vec!["a", "b", "c", "g"], lines, columns: Vec::new(), tameness };
        match self.random.below(12) {
            0 | 1 => self.array_statement(),
            2 | 3 => self.stencil(),
            4 => self.product(),
            5 => self.counted(&scope, 1),
            _ => self.counted(&scope, 2),
        }
    }

    fn range(&mut self, outer: Option<&str>) -> String {
        let other = outer.unwrap_or("2");
        let odd = [
            "2, n - 1",
            "n, 1, -1",
            "1, n, 2",
            "n, 2, -3",
            "1, #",
            "#, n",
            "# + 1, n",
            "1, 3",
            "1, hops(#)",
            "1 + mod(#, 2), n, 2",
        ];
        if self.random.one_in(3) { self.random.pick(&odd).replace('#', other) } else { "1, n".to_owned() }
    }

    /// A loop with up to `depth - 1` more inside it.
    fn counted(&mut self, around: &Scope, depth: usize) -> Node {
        let (index, mut scope) = (INDICES[around.indices.len()], around.clone());
        scope.indices.push(index);
        let mut head = format!("do {index} = {}", self.range(around.indices.last().copied()));
        let mut body = self.several(1, 3, |it| match it.random.below(8) {
            0..=4 if depth > 1 => it.counted(&scope, depth - 1),
            5 if depth > 1 => it.work_on_column(&scope),
            _ => it.statement(&scope, true),
        });
        if depth == 1 && self.random.one_in(8) {
            // `next` counts at most once in each iteration.
            head = format!("next = 1\n{head}");
            let guard = if self.random.one_in(2) {
                format!("if ({}) ", scope.condition(&mut self.random))
            } else {
                String::new()
            };
            head += &format!("\n  {guard}next = next + 1");
        }
        if self.random.one_in(4) {
            body.insert(
                0,
                Node::line(Scope::assignment(self.random.pick(&["s", "t"]), &scope.value(1, &mut self.random))),
            );
        }
        construct(head, body, "end do")
    }

    fn statement(&mut self, scope: &Scope, may_branch: bool) -> Node {
        let random = &mut self.random;
        let (value, small, condition) = (scope.value(2, random), scope.value(0, random), scope.condition(random));
        let index = scope.indices.last().expect("it is in a loop");
        Node::line(match random.below(24) {
            0 | 1 => Scope::assignment(random.pick(&["s", "t", "m", "saved"]), &value),
            2 => format!("total = total + ({})", scope.value(1, random)),
            3 => format!("count = count + int({value}, 8)"),
            4 => random.pick(&[format!("top = max(top, {small})"), format!("if ({small} > top) top = {small}")]),
            5 => format!("if ({small} >= top) then\n  top = {small}\n  at = {index}\nend if"),
            6 => "bins(iand(int(#), 15)) = bins(iand(int(#), 15)) + 1".replace('#', &small),
            7 => format!("if ({condition}) cycle"),
            8 if random.one_in(2) => format!("if ({small} > {}) exit", random.pick(&["500", "1000", "2000"])),
            9 if random.one_in(4) => format!("if ({small} == 77) print *, {index}"),
            10..=12 if may_branch => {
                let arm = |it: &mut Self| it.several(1, 2, |it| it.statement(scope, false));
                let (mut body, tail) = (arm(self), "end if");
                if self.random.one_in(2) {
                    body.push(construct("else".to_owned(), arm(self), ""));
                }
                return construct(format!("if ({condition}) then"), body, tail);
            }
            13 | 14 => {
                let target = scope.element(random);
                Scope::assignment(&target, &format!("{target} + {value}"))
            }
            _ => Scope::assignment(&scope.element(random), &value),
        })
    }

    fn two_squares(&mut self) -> (&'static str, &'static str) {
        self.random.pick(&[("a", "b"), ("b", "a"), ("c", "a"), ("b", "c"), ("a", "c")])
    }

    /// In a loop over `j`: a call, or a work array that is filled more or less before it is read.
    fn work_on_column(&mut self, scope: &Scope) -> Node {
        let ((to, from), offset) = (self.two_squares(), self.random.pick(&["", "", "", " - 1", " + shift"]));
        let part = |random: &mut Random, index: &str| {
            format!("({})", random.pick(&[":, #", ":, #", "#, :"]).replace('#', index))
        };
        if self.random.one_in(2) {
            let (first, second) = (part(&mut self.random, "j"), part(&mut self.random, &format!("j{offset}")));
            return Node::line(format!("call work{}({to}{first}, {from}{second})", self.random.below(2)));
        }
        let inner = Scope { indices: vec!["j", "i"], ..scope.clone() };
        let fill = Node::line(Scope::assignment("w(i)", &inner.value(1, &mut self.random)));
        let read = self.random.pick(&["w(i)", "w(n + 1 - i)", "w(i - 1) + w(i)", "w(order(i))"]);
        let ranges = [self.range(Some("j")), self.range(Some("j"))];
        let loops = ranges.into_iter().zip([fill, Node::line(format!("{to}(i, j{offset}) = wrap({read})"))]);
        construct(
            String::new(),
            loops.map(|(range, body)| construct(format!("do i = {range}"), vec![body], "end do")).collect(),
            "",
        )
    }

    fn stencil(&mut self) -> Node {
        let (to, from) = self.two_squares();
        let from = if self.random.one_in(3) { to } else { from };
        let point = |it: &mut Self| format!("{from}(i{:+}, j{:+})", it.random.between(-1, 1), it.random.between(-2, 2));
        let sum: Vec<_> = (0..self.random.between(2, 5)).map(|_| point(self)).collect();
        let [outer, inner] = self.random.pick(&[["j", "i"], ["j", "i"], ["i", "j"]]);
        let store = Node::line(format!("{to}(i, j) = wrap({})", sum.join(" + ")));
        let mut body = vec![construct(format!("do {inner} = {}", self.range(Some(outer))), vec![store], "end do")];
        if self.random.one_in(4) {
            body.push(Node::line(format!("{to}(0, {outer}) = {to}(n, {outer})")));
        }
        construct(format!("do {outer} = {}", self.range(None)), body, "end do")
    }

    /// Sums grow past the bound here, so the whole array is brought back afterwards.
    fn product(&mut self) -> Node {
        let mut order = INDICES;
        order.rotate_left(self.random.below(3));
        order.swap(0, self.random.below(2));
        let terms = self.random.pick(&[
            "a(i, k) * b(k, j)",
            "a(k, i) * b(k, j)",
            "a(i, k) * a(j, k)",
            "x(k) * a(i, k + 1) * b(j, k)",
        ]);
        let mut node = Node::line(format!("c(i, j) = c(i, j) {} {terms}", self.random.pick(&["+", "-"])));
        for depth in (0..3).rev() {
            let range = self.range(order[..depth].last().copied());
            node = construct(format!("do {} = {range}", order[depth]), vec![node], "end do");
        }
        construct(String::new(), vec![node], "c = wrap(c)")
    }

    fn array_statement(&mut self) -> Node {
        let ((to, from), random) = (self.two_squares(), &mut self.random);
        let side = |random: &mut Random| {
            random.pick(&["1:n", "1:n", "1:n", "0:n - 1", "2:n + 1", "n:1:-1", "1 + shift:n + shift"])
        };
        let section = |name: &str, random: &mut Random| format!("{name}({}, {})", side(random), side(random));
        let (target, same, other) = (section(to, random), section(to, random), section(from, random));
        let dim = random.between(1, 2);
        Node::line(match random.below(11) {
            0 | 1 => format!("{target} = wrap({same} * 3 + {other})"),
            2 => format!("{to} = wrap({to} + cshift({from}, {}, {dim}))", random.pick(&["1", "-2", "shift"])),
            3 => format!("{target} = wrap(eoshift({same}, 1, dim={dim}) - transpose({other}))"),
            4 => format!(
                "where ({other} > {same})\n  {target} = {other}\nelsewhere\n  {target} = wrap({same} + 9)\nend where"
            ),
            5 => {
                format!("forall (i = 1:n, j = 1:n, {from}(i, j) > 0) {to}(i, j) = wrap({to}(j, i) + {from}(i - 1, j))")
            }
            6 => format!("x({}) = wrap({}({other}, {dim}))", side(random), random.pick(&["sum", "maxval"])),
            7 => format!("total = total + sum({other}, mask={same} > 0)\nat = maxloc(y(1:n), 1)"),
            // gfortran's MATMUL can crash on a section that runs backward.
            8 => format!("{target} = wrap(matmul({other}, {same}))").replace("n:1:-1", "1:n"),
            9 => format!("{target} = wrap({other} + spread(y(1:n), {dim}, n))"),
            _ => format!("y(order(1:n)) = wrap(y({}) + x(hops(1:n)))", side(random)),
        })
    }
}
