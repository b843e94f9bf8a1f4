//! Subscripts that stay in bounds, and expressions whose values stay exact.

/// SplitMix64, written out so that a seed means the same program for ever.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mix = |value: u64, shift: u32, factor: u64| (value ^ value >> shift).wrapping_mul(factor);
        let value = mix(mix(self.0, 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb);
        ((value ^ value >> 31) % limit as u64) as usize
    }

    pub fn between(&mut self, least: i64, most: i64) -> i64 {
        least + self.below((most - least + 1) as usize) as i64
    }

    pub fn one_in(&mut self, cases: usize) -> bool {
        self.below(cases) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '@'
}

/// Cuts `text` into words and single other characters.
pub fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at_checked(text.find(|c| !is_in_word(c)).unwrap_or(text.len()).max(1))?;
        Some(piece)
    })
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c))
}

/// What a statement may use. Each index lies between 1 and `n`, and each stored value between -1024 and 1024.
#[derive(Clone)]
pub struct Scope {
    /// Outermost first.
    pub indices: Vec<&'static str>,
    /// Arrays with bounds from -3 to `n + 4`.
    pub squares: Vec<&'static str>,
    /// Arrays with bounds from -3 to `2*n + 8`, and those that end at `n + 4`.
    pub lines: Vec<&'static str>,
    pub columns: Vec<&'static str>,
    /// One subscript in this many is other than a loop's own index.
    pub tameness: usize,
}

/// The names of the other types start with these letters.
fn is_double(reference: &str) -> bool {
    !reference.starts_with(['g', 'v', 'm', 'r']) && !reference.ends_with("%tag")
}

impl Scope {
    /// `depth` counts outward from the innermost loop.
    fn index(&self, depth: usize) -> &'static str {
        self.indices.iter().rev().nth(depth).or(self.indices.first()).unwrap_or(&"1")
    }

    fn subscript(&self, depth: usize, is_long: bool, random: &mut Random) -> String {
        let (own, other) = (self.index(depth), self.index(random.below(3)));
        if !random.one_in(self.tameness) {
            return own.to_owned();
        }
        match random.below(if is_long { 15 } else { 12 }) {
            0..=4 => format!("{own}{:+}", random.pick(&[-1, 1, -1, 1, -2, 2, -4, 4])),
            5 => format!("{own} + shift"),
            6 => format!("n + 1 - {own}"),
            7 => other.to_owned(),
            8 => random.pick(&["1", "n", "0", "at"]).to_owned(),
            9 => format!("order({own})"),
            10 => format!("hops({own})"),
            11 => {
                random.pick(&[format!("mod({own}, n) + 1"), format!("({own} + 1) / 2"), format!("max({own} - 1, 1)")])
            }
            12 => format!("2 * {own}{:+}", random.between(-2, 1)),
            13 => format!("{own} + {other}"),
            _ => random.pick(&[format!("{own} + n"), "next".to_owned()]),
        }
    }

    pub fn element(&self, random: &mut Random) -> String {
        if self.squares.is_empty() || random.one_in(if self.indices.len() > 1 { 5 } else { 2 }) {
            let name = random.pick(&[&self.lines[..], &self.columns].concat());
            let part = if name == "dots" { random.pick(&["%mass", "%tag"]) } else { "" };
            return format!("{name}({}){part}", self.subscript(0, self.lines.contains(&name), random));
        }
        let turn = usize::from(random.one_in(2 * self.tameness));
        let (first, second) = (self.subscript(turn, false, random), self.subscript(1 - turn, false, random));
        format!("{}({first}, {second})", random.pick(&self.squares))
    }

    /// A `REAL(8)`. With a `depth` of 2 at most, it is below 2^33, so that a million of them sum exactly.
    pub fn value(&self, depth: usize, random: &mut Random) -> String {
        let operand = |random: &mut Random| self.value(depth.saturating_sub(1), random);
        match random.below(if depth == 0 { 4 } else { 14 }) {
            0 if random.one_in(2) => random.pick(&["s", "t", "saved", "dble(m)", "3d0", "(-7d0)"]).to_owned(),
            0 => format!("dble({})", self.index(random.below(3))),
            1..=3 => match self.element(random) {
                double if is_double(&double) => double,
                other => format!("dble({other})"),
            },
            4..=6 => format!("{} + {}", operand(random), operand(random)),
            7 => format!("{} - ({})", operand(random), operand(random)),
            8 | 9 => format!("({}) * ({})", operand(random), self.value(0, random)),
            10 => format!("{}({}, {})", random.pick(&["max", "min"]), operand(random), operand(random)),
            11 => format!("abs({})", operand(random)),
            12 => format!("merge({}, {}, {})", operand(random), operand(random), self.condition(random)),
            13 if random.one_in(3) => {
                // The odd offset keeps the last bits of a function's result from deciding the whole number.
                let form =
                    ["99 * sin(#)", "99 * cos(#)", "exp(# / 200)", "99 * log(abs(#) + 1)", "sqrt(abs(#))", "# / 7"];
                let inexact = random.pick(&form).replace('#', &self.value(0, random));
                format!("dble(floor({inexact} + 0.3183099d0))")
            }
            _ => format!("dble(mod({}, 1000))", self.integer(depth, random)),
        }
    }

    /// A default integer. With a `depth` of 2 at most, it is below 2^30.
    pub fn integer(&self, depth: usize, random: &mut Random) -> String {
        if depth == 0 {
            let element = format!("int({})", self.element(random));
            return random.pick(&[&element, &element, &element, self.index(0), self.index(1), "m"]).to_owned();
        }
        let forms = [
            "(# + $)",
            "(# - $)",
            "(# * mod($, 500))",
            "(# / 3)",
            "(# / (-7))",
            "(# / 16)",
            "(# / (abs($) + 1))",
            "mod(#, 8)",
            "mod(#, abs($) + 2)",
            "modulo(#, 37)",
            "modulo(#, -16)",
            "iand(#, $)",
            "ior(#, not($))",
            "ieor(#, 77)",
            "ishft(iand(#, 63), mod($, 9))",
            "shifta(#, 3)",
            "ibits(#, 2, 7)",
            "ishftc(iand(#, 1023), 3, 10)",
            "(popcnt(#) + leadz($))",
            "trailz(#)",
            "sign(#, $)",
            "dim(#, $)",
            "max(#, -$)",
            "merge(#, 5, btest($, 1))",
            "int(int(#, 8) * 2654435761_8 / 4294967311_8)",
            "int(int(mod(#, 128), 1) / 3_1)",
            "nint(real(mod(#, 999)) / 4)",
            "ceiling(dble(#) / 8)",
        ];
        random.pick(&forms).replace('#', &self.integer(depth - 1, random)).replace('$', &self.integer(0, random))
    }

    pub fn condition(&self, random: &mut Random) -> String {
        match random.below(7) {
            6 => {
                let (first, second) = (self.condition(random), self.condition(random));
                format!("({first} {} {second})", random.pick(&[".and.", ".or.", ".neqv.", ".and. .not."]))
            }
            0 => format!("mod({} + {}, {}) == 0", self.index(0), self.index(1), random.between(2, 4)),
            1 => format!(
                "{} {} {}",
                self.index(0),
                random.pick(&["==", ">", "/="]),
                random.pick(&["1", "n", "n / 2", self.index(1)])
            ),
            2 => "shift > 0".to_owned(),
            _ => format!("{} {} {}", self.value(0, random), random.pick(&[">", "<=", "<"]), self.value(0, random)),
        }
    }

    /// Stores `value` in `target`, brought back within bounds.
    pub fn assignment(target: &str, value: &str) -> String {
        Scope::copy(target, &format!("wrap({value})"))
    }

    /// Stores a value that is within bounds already.
    pub fn copy(target: &str, value: &str) -> String {
        if target.starts_with("vb") { format!("{target} = int({value}) / 9") } else { format!("{target} = {value}") }
    }
}
