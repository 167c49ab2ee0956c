//! Table functions for what SQL cannot say about a graph: a table with the columns `source` and `target`.

pub mod chains;
pub mod ranks;
mod spool;

use super::calls::Input;

const TAKES: &[&str] = &["source and target"];

/// A subquery for the graph's rows, as text and without NULL.
fn arcs(input: &Input) -> String {
    format!(
        "(select arrow_cast(source, 'Utf8View') as source, arrow_cast(target, 'Utf8View') as target \
         from {} where source is not null and target is not null)",
        input.table(0)
    )
}
