//! The table of what the simulator executed.

use heddle::run::Counts;

/// A column for each titled run, and a row for each figure that is not zero in all.
pub fn table(device: &str, runs: &[(&str, Counts)]) -> String {
    let mut heading = format!("{:<22}", format!("Ran on the {device}"));
    for (title, _) in runs {
        heading += &format!("{title:>14}");
    }
    let mut table = format!("{}\n", heading.trim_end());

    let columns: Vec<_> = runs.iter().map(|&(_, counts)| figures(counts)).collect();
    for (row, Figure { name, .. }) in figures(Counts::default()).iter().enumerate() {
        if columns.iter().any(|column| column[row].count != 0) {
            let cells: String = columns.iter().map(|column| format!("{:>14}", column[row].count)).collect();
            table += &format!("  {name:<20}{cells}\n");
        }
    }
    table
}

struct Figure {
    name: String,
    count: u64,
}

fn figures(counts: Counts) -> Vec<Figure> {
    let Counts { instructions, global, shared, local, constant, .. } = counts;
    let mut figures = vec![Figure { name: "instructions".to_owned(), count: instructions }];
    for (space, accesses) in [("global", global), ("shared", shared), ("local", local), ("constant", constant)] {
        let mut add = |kind: &str, count: u64| figures.push(Figure { name: format!("{space} {kind}"), count });
        add("loads", accesses.loads);
        add("stores", accesses.stores);
        add("atomics", accesses.atomics);
        add("bytes", accesses.bytes);
    }
    figures
}
