//! `reverse_links` as lines of `target<TAB>source|source|…`.
//!
//! The pairs of `backlinks` enter. Targets and sources leave in the byte order of what is written,
//! each once. A line is never held whole, so it can have any length.

use std::borrow::Cow;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::prelude::{DataFrame, col};

use super::output::Output;
use super::query::{Batches, respelled};
use crate::Result;
use crate::lanes::contains_any;
use crate::progress::Progress;

/// Gives the number of lines.
pub async fn write(backlinks: DataFrame, output: &mut Output, progress: &Progress) -> Result<u64> {
    let columns = ["target", "source"];
    let pairs = backlinks
        .select(columns.map(|name| respelled(name, without_separators).alias(name)))?
        .sort_by(columns.map(col).into())?;
    let mut batches = Batches::of(pairs, progress).await?;
    let mut lines = Lines::default();
    while let Some(batch) = batches.next().await? {
        lines.extend(&batch);
        output.write(&mut lines.text).await?;
    }
    if lines.count > 0 {
        lines.text.push(b'\n');
    }
    output.write(&mut lines.text).await?;
    Ok(lines.count)
}

/// No URL holds a tab or a line end, but a name from an edge list may.
fn without_separators(url: &str) -> Cow<'_, str> {
    if !contains_any(url, b"|\t\n\r") {
        return url.into();
    }
    let url = url.replace('|', "%7C").replace('\t', "%09");
    url.replace('\n', "%0A").replace('\r', "%0D").into()
}

#[derive(Default)]
struct Lines {
    text: Vec<u8>,
    count: u64,
    /// The target and source with which the previous batch ended.
    last: Option<(String, String)>,
}

impl Lines {
    fn extend(&mut self, pairs: &RecordBatch) {
        let [targets, sources] = [0, 1].map(|index| pairs.column(index).as_string_view());
        let mut last = (self.last.as_ref()).map(|(target, source)| (&**target, &**source));
        for pair in targets.iter().zip(sources) {
            let (Some(target), Some(source)) = pair else {
                continue;
            };
            match last.filter(|(last_target, _)| *last_target == target) {
                Some((_, last_source)) if last_source == source => continue,
                Some(_) => self.text.push(b'|'),
                None => {
                    self.text.extend(last.map(|_| b'\n'));
                    self.text.extend_from_slice(target.as_bytes());
                    self.text.push(b'\t');
                    self.count += 1;
                }
            }
            self.text.extend_from_slice(source.as_bytes());
            last = Some((target, source));
        }
        self.last = last.map(|(target, source)| (target.into(), source.into()));
    }
}
