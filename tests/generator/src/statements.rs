//! Nests from the templates, and nests of random statements.

use crate::expressions::{Random, Scope, pieces, words};
use crate::kernel::{Kernel, SCALARS, START};
use crate::program::Node;
use crate::shapes::{NESTS, Shape};
use std::iter::Peekable;
use std::str::Lines;

const INDICES: [&str; 3] = ["j", "i", "k"];

pub struct Generator {
    random: Random,
    shapes: Vec<&'static Shape>,
    allows_cubic: bool,
    /// How many templates have been used.
    uses: usize,
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn index_of(line: &str) -> Option<&'static str> {
    INDICES.into_iter().find(|index| line.contains(&format!("do {index} = ")))
}

impl Generator {
    pub fn new(random: Random, focus: &str, allows_cubic: bool) -> Generator {
        let shapes = NESTS.iter().filter(|shape| shape.name.contains(focus)).collect();
        Generator { random, shapes, allows_cubic, uses: 0 }
    }

    pub fn procedure(&mut self, shape: &Shape) -> Node {
        let (squares, lines) = (Vec::new(), Vec::new());
        let scope = Scope { indices: Vec::new(), squares, lines, columns: vec!["u", "u", "own"], tameness: 4 };
        let text = shape.choose(scope.tameness, &mut self.random);
        self.nodes(&mut text.lines().peekable(), 0, &scope, true).remove(0)
    }

    pub fn kernel(&mut self, number: usize) -> Kernel {
        let mut kernel = Kernel::new(number, &mut self.random);
        let mut lines = if kernel.alias.is_some() { vec!["x", "y", "p", "q"] } else { vec!["x", "y", "x", "w"] };
        let mut squares = vec!["a", "b", "c"];
        lines.push(self.random.pick(&["v", "v", "vl", "vs", "vb", "ra", "dots"]));
        squares.push(self.random.pick(&["a", "g", "r"]));
        let scope = Scope { indices: Vec::new(), squares, lines, columns: Vec::new(), tameness: 0 };
        kernel.body = self.several(1, 3, |it| match it.random.below(7) {
            0 if it.allows_cubic => {
                let head = format!("do step = 1, {}", it.random.pick(&["2", "3", "4 + shift"]));
                Node::construct(head, it.several(1, 3, |it| it.nest(&scope, true)), "end do")
            }
            _ => it.nest(&scope, false),
        });
        kernel
    }

    fn several(&mut self, least: i64, most: i64, mut make: impl FnMut(&mut Self) -> Node) -> Vec<Node> {
        (0..self.random.between(least, most)).map(|_| make(self)).collect()
    }

    fn nest(&mut self, scope: &Scope, is_repeated: bool) -> Node {
        let scope = Scope { tameness: self.random.pick(&[2, 5, 12]), ..scope.clone() };
        let shape = self.random.pick(&self.shapes);
        match self.random.below(8) {
            0 => self.counted(&scope, 1),
            1 => self.counted(&scope, 2),
            _ if shape.is_cubic && (is_repeated || !self.allows_cubic) => self.nest(&scope, is_repeated),
            _ => self.instance(shape, &scope),
        }
    }

    /// `shape`, with its choices made and its arrays exchanged. Two of them may become one, unless it is sealed.
    fn instance(&mut self, shape: &Shape, scope: &Scope) -> Node {
        let (mut squares, mut lines) = (["a", "b", "c"], ["x", "y"]);
        squares.rotate_left(self.random.below(3));
        lines.rotate_left(self.random.below(2));
        if !shape.is_sealed && self.random.one_in(scope.tameness) {
            squares[self.random.below(3)] = self.random.pick(&squares);
            lines[self.random.below(2)] = self.random.pick(&scope.lines[..4]);
        }
        let rename = |word| match word {
            "a" | "b" | "c" => squares[usize::from(word.as_bytes()[0] - b'a')],
            "x" | "y" => lines[usize::from(word == "y")],
            _ => word,
        };
        self.uses += 1;
        let text = shape.choose(scope.tameness, &mut self.random).replace('#', &self.uses.to_string());
        let text: String = pieces(&text).map(rename).collect();
        let mut body = self.nodes(&mut text.lines().peekable(), 0, scope, shape.is_sealed);
        let temporaries: Vec<_> = words(&text).filter(|word| ["t1", "t2", "t3", "i1", "i2"].contains(word)).collect();
        if !temporaries.is_empty() {
            self.meddle(&mut body, &temporaries, scope.tameness, "1");
        }
        Node::construct(format!("! {}", shape.name), body, "")
    }

    /// Now and then reads one of a template's `temporaries`, or sets a real one, at any place in its loops.
    fn meddle(&mut self, nodes: &mut [Node], temporaries: &[&str], tameness: usize, index: &str) {
        for node in nodes {
            let own = index_of(&node.head);
            let index = own.unwrap_or(index);
            self.meddle(&mut node.body, temporaries, tameness, index);
            if (own.is_some() || node.head.starts_with("do l ")) && self.random.one_in(tameness) {
                let line = match self.random.pick(temporaries) {
                    real if real.starts_with('t') && self.random.one_in(2) => format!("{real} = w({index})"),
                    any => format!("w({index}) = wrap(dble({any}))"),
                };
                node.body.insert(self.random.below(node.body.len() + 1), Node::line(line));
            }
        }
    }

    /// Takes the lines that are indented by `depth` or more.
    fn nodes(&mut self, lines: &mut Peekable<Lines>, depth: usize, scope: &Scope, is_sealed: bool) -> Vec<Node> {
        let mut nodes = Vec::new();
        while let Some(line) = lines.next_if(|line| line.trim().is_empty() || indentation(line) >= depth) {
            let (own, mut inner) = (indentation(line), scope.clone());
            let index = index_of(line);
            inner.indices.extend(index);
            let mut node = Node::line(self.fill(line.trim(), scope));
            node.is_needed = !line.contains('@') || index.is_some();
            if !node.head.is_empty() {
                node.body = self.nodes(lines, own + 1, &inner, is_sealed);
                let tail = lines.next_if(|line| indentation(line) == own && line.trim().starts_with("end "));
                node.tail = tail.unwrap_or_default().trim().to_owned();
                node.is_needed |= !node.body.is_empty();
            }
            if index.is_some() && !is_sealed && self.random.one_in(2 * scope.tameness) {
                let stray = self.statement(&inner, true);
                node.body.insert(self.random.pick(&[0, node.body.len()]), stray);
            }
            nodes.push(node);
        }
        nodes
    }

    /// Replaces each `@word` by random text.
    fn fill(&mut self, line: &str, scope: &Scope) -> String {
        let sides = ["1:n", "1:n", "1:n", "0:n - 1", "2:n + 1", "n:1:-1", "1 + shift:n + shift"];
        let fill = |piece: &str| match piece {
            "@value" => scope.value(2, &mut self.random),
            "@term" => scope.value(1, &mut self.random),
            "@small" => scope.value(0, &mut self.random),
            "@integer" => scope.integer(2, &mut self.random),
            "@condition" => scope.condition(&mut self.random),
            "@range" => self.range(scope.indices.last().copied()),
            "@side" => self.random.pick(&sides).to_owned(),
            "@statement" => self.statement(scope, false).head,
            "@loop" => self.counted(scope, 1).to_string(),
            "@scalars" => SCALARS.to_owned(),
            "@start" => START.to_owned(),
            _ => piece.to_owned(),
        };
        pieces(line).map(fill).collect()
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
            "1, shift",
            "1, n, abs(shift) + 1",
            "1, hops(#)",
            "1 + mod(#, 2), n, 2",
        ];
        if self.random.one_in(3) { self.random.pick(&odd).replace('#', other) } else { "1, n".to_owned() }
    }

    /// A loop with up to `depth - 1` more inside it.
    fn counted(&mut self, around: &Scope, depth: usize) -> Node {
        let index = INDICES.into_iter().find(|index| !around.indices.contains(index)).expect("nests are shallow");
        let mut scope = around.clone();
        scope.indices.push(index);
        let mut head = format!("do {index} = {}", self.range(around.indices.last().copied()));
        let mut body = self.several(1, 3, |it| match it.random.below(8) {
            0..=5 if depth > 1 => it.counted(&scope, depth - 1),
            _ => it.statement(&scope, true),
        });
        if depth == 1 && self.random.one_in(8) {
            // `next` counts at most once in each iteration.
            let guard = format!("if ({}) ", scope.condition(&mut self.random));
            head = format!("next = 1\n{head}\n  {}next = next + 1", self.random.pick(&["", &guard]));
        }
        if self.random.one_in(4) {
            let assignment = Scope::assignment(self.random.pick(&["s", "t"]), &scope.value(1, &mut self.random));
            body.insert(0, Node::line(assignment));
        }
        Node::construct(head, body, "end do")
    }

    fn statement(&mut self, scope: &Scope, may_branch: bool) -> Node {
        let random = &mut self.random;
        let (value, small, condition) = (scope.value(2, random), scope.value(0, random), scope.condition(random));
        let index = scope.indices.last().expect("it is in a loop");
        Node::line(match random.below(28) {
            0 | 1 => Scope::assignment(random.pick(&["s", "t", "m", "saved"]), &value),
            2 => format!("total = total + ({})", scope.value(1, random)),
            3 => format!("count = count + int({}, 8)", scope.value(1, random)),
            4 => random.pick(&[format!("top = max(top, {small})"), format!("if ({small} > top) top = {small}")]),
            5 => format!("if ({small} >= top) then\n  top = {small}\n  at = {index}\nend if"),
            6 => "bins(iand(int(#), 15)) = bins(iand(int(#), 15)) + 1".replace('#', &small),
            7 => format!("if ({condition}) cycle"),
            8 if random.one_in(2) => format!("if ({small} > {}) exit", random.pick(&["500", "990", "2000"])),
            9 if random.one_in(4) => format!("if ({small} == 77) print *, {index}"),
            10..=12 if may_branch => {
                let arm = |it: &mut Self| it.several(1, 2, |it| it.statement(scope, false));
                let mut body = arm(self);
                if self.random.one_in(2) {
                    body.push(Node::construct("else".to_owned(), arm(self), ""));
                }
                return Node::construct(format!("if ({condition}) then"), body, "end if");
            }
            13 | 14 => {
                let target = scope.element(random);
                Scope::assignment(&target, &format!("{target} + {value}"))
            }
            15..=17 => Scope::copy(&scope.element(random), &small),
            18 | 19 => Scope::copy(&scope.element(random), &format!("mod({}, 1000)", scope.integer(2, random))),
            _ => Scope::assignment(&scope.element(random), &value),
        })
    }
}
