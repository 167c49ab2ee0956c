//! Stops a model whose size can explode before it fills the disk.

use std::path::Path;

use bytesize::ByteSize;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::Workers;
use crate::storage::Location;
use crate::{Error, Result};

/// What text takes in a sort's spill file and in Parquet, at the least, as a share of its length.
const SPILLED_SHARE: f64 = 0.4;
const STORED_SHARE: f64 = 0.05;

/// `query` gives one row: the rows that the model's sort will see, and their bytes of text.
pub async fn check(
    workers: &dyn Workers,
    query: DataFrame,
    model: &str,
    dataset: &Location,
) -> Result<()> {
    let engine = workers.engine();
    let batches: Vec<_> = workers.execute(query).await?.try_collect().await?;
    let machines = workers.capacity().await?.machines as f64;
    let number = |column: usize| {
        let values = cast(
            batches
                .iter()
                .find(|batch| batch.num_rows() > 0)?
                .columns()
                .get(column)?,
            &DataType::Float64,
        )
        .ok()?;
        values.as_primitive::<Float64Type>().iter().next()?
    };
    let (rows, bytes) = (number(0).unwrap_or(0.0), number(1).unwrap_or(0.0));
    let size = |bytes: f64| ByteSize(bytes as u64).display().si();
    let estimate = format!(
        "up to {rows:.0} rows, and about {} of temporary space",
        size(bytes * SPILLED_SHARE)
    );
    let mut needs: Vec<(&Path, f64)> = vec![(&engine.temp_dir, SPILLED_SHARE / machines)];
    if let Location::Local(folder) = dataset {
        needs.push((folder, STORED_SHARE));
    }
    for (folder, share) in needs {
        let free = fs4::available_space(folder)
            .map_err(|error| Error::io(folder.display(), error))? as f64;
        if bytes * share > free {
            let advice = "use a larger disk (--temp-dir), merge dynamic URLs (build --urls no-dynamic), \
                or ask about one target (backlinks --hops 2)";
            return Err(Error::invalid(
                folder.display(),
                format!(
                    "{model} would take {estimate}, and {} is free; {advice}",
                    size(free)
                ),
            ));
        }
    }
    engine
        .services
        .progress
        .notice(&format!("{model} will take {estimate}"));
    Ok(())
}
