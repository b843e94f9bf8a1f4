//! Prints results as Markdown tables, which read well in a terminal and paste into the docs.

/// The first row is the heading. The first column is aligned left, and the others right.
pub fn print(title: &str, rows: &[Vec<String>]) {
    let widths: Vec<usize> = (0..rows[0].len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).fold(3, usize::max))
        .collect();
    let line = |cell: &dyn Fn(usize, usize) -> String| {
        let cells: Vec<_> = widths.iter().enumerate().map(|(column, &width)| cell(column, width)).collect();
        println!("| {} |", cells.join(" | "));
    };
    println!("\n{title}\n");
    for (index, row) in rows.iter().enumerate() {
        line(&|column, width| {
            if column == 0 { format!("{:<width$}", row[0]) } else { format!("{:>width$}", row[column]) }
        });
        if index == 0 {
            line(&|column, width| if column == 0 { "-".repeat(width) } else { format!("{:->width$}", ":") });
        }
    }
}

pub fn row(first: &str, rest: impl IntoIterator<Item = String>) -> Vec<String> {
    std::iter::once(first.to_owned()).chain(rest).collect()
}
