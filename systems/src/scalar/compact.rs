//! Closes the gaps that removed values leave in the columns. After unrolling, as few as one row in ten is in use, and
//! every later pass would miss the cache on them and clear tables of their full length.
//!
//! Values keep their order, which is all that any pass sees of their numbers, so the output does not change.

use heddle_components::prelude::*;
use heddle_components::system;

pub static LEAST_GAPS: PassOption = PassOption::number(
    "compact.least-gaps",
    512,
    0,
    1 << 30,
    "The fewest gaps to close, where they are half of the rows; 0 closes any",
);

pub static PASS: Pass = Pass {
    name: "compact",
    summary: "Renumber the values without gaps, which speeds up later passes",
    needs: &[Analysis::Cfg],
    options: &[&LEAST_GAPS],
    wanted: |state, settings| state.gaps >= settings.number(&LEAST_GAPS),
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    install: system!(close_gaps),
    resolves_replacements: true,
    ..Pass::BASE
};

fn close_gaps(mut function: Function, mut ranges: Write<ValueRange>, mut numbers: Local<Renumbering>) {
    let mut f = function.open();
    let before = f.value_count();
    if f.state.gaps * 2 >= before || f.settings().number(&LEAST_GAPS) == 0 {
        f.compact(&mut ranges.open(), &mut numbers);
        f.count("compact.rows", before - f.value_count());
    }
}
