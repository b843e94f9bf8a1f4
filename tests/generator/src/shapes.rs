//! Reads the templates in `shapes/`: the nests that passes look for, each with choices that make it a near miss.
//!
//! | in a template | stands for |
//! | --- | --- |
//! | `== name` | the start of a template; `sealed` after it keeps random statements and aliases out, `cubic` marks a slow one |
//! | `{a\|b\|c}` | mostly `a`, and sometimes another |
//! | `{=a\|b\|c}` | any of them |
//! | `{K:a\|b}`, `{K:=a\|b}` | the same position in each choice that has the letter `K` |
//! | `@value` and others | random text; see `Generator::fill` |
//! | `#` | digits that make a label or name unique |
//!
//! Indentation gives the nesting. Unless a template is sealed, its loops keep `i`, `j` and `k` between 1 and `n`.

use crate::expressions::Random;
use std::collections::HashMap;
use std::sync::LazyLock;

pub struct Shape {
    pub name: &'static str,
    pub is_sealed: bool,
    pub is_cubic: bool,
    text: &'static str,
}

pub static NESTS: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    let files = [
        include_str!("../shapes/arrays.txt"),
        include_str!("../shapes/control.txt"),
        include_str!("../shapes/dense.txt"),
        include_str!("../shapes/grids.txt"),
        include_str!("../shapes/sharing.txt"),
        include_str!("../shapes/state.txt"),
    ];
    files.into_iter().flat_map(read).collect()
});

pub static PROCEDURES: LazyLock<Vec<Shape>> =
    LazyLock::new(|| read(include_str!("../shapes/procedures.txt")).collect());

/// Checks that `part` is in the name of some template.
pub fn focus(part: &str) -> Result<String, &'static str> {
    NESTS.iter().any(|shape| shape.name.contains(part)).then(|| part.to_owned()).ok_or("no template has such a name")
}

fn read(file: &'static str) -> impl Iterator<Item = Shape> {
    file.split("\n== ").skip(1).map(|section| {
        let (heading, text) = section.split_once('\n').expect("a template has a body");
        let name = heading.split(' ').next().unwrap_or_default();
        Shape { name, is_sealed: heading.contains(" sealed"), is_cubic: heading.contains(" cubic"), text }
    })
}

impl Shape {
    /// Makes every choice. One in `tameness` is a near miss.
    pub fn choose(&self, tameness: usize, random: &mut Random) -> String {
        let (mut text, mut chosen) = (self.text.to_owned(), HashMap::new());
        while let Some(end) = text.find('}') {
            let start = text[..end].rfind('{').expect("braces are balanced");
            let choice = &text[start + 1..end];
            let (letter, choice) = match choice.as_bytes() {
                [letter @ b'A'..=b'Z', b':', ..] => (Some(*letter), &choice[2..]),
                _ => (None, choice),
            };
            let ways: Vec<_> = choice.strip_prefix('=').unwrap_or(choice).split('|').collect();
            let fresh = if choice.starts_with('=') || random.one_in(tameness) { random.below(ways.len()) } else { 0 };
            let way = ways[letter.map_or(fresh, |letter| *chosen.entry(letter).or_insert(fresh))].to_owned();
            text.replace_range(start..=end, &way);
        }
        text
    }
}
