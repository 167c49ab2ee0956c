//! `warcgraph.Rows`: a result that other libraries take as an Arrow C stream, without a copy.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use maud::html;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::runtime::{Resources, runtime};
use crate::export::{ColumnText, printable};
use crate::{BacklinkQuery, Error, Result};

const ROWS_SHOWN: usize = 20;
const CHARS_SHOWN: usize = 120;

#[derive(Clone)]
pub enum Source {
    Sql(String),
    Backlinks(BacklinkQuery),
    Held(Vec<RecordBatch>),
}

/// Rows that are computed anew each time that they are taken, so none are held in between.
#[pyclass(frozen, module = "warcgraph")]
pub struct Rows {
    resources: Arc<Resources>,
    schema: SchemaRef,
    source: Source,
}

impl Rows {
    pub fn new(resources: &Arc<Resources>, schema: &Schema, source: Source) -> Self {
        // A plan and its execution can differ in what they prove to be free of NULL.
        let fields = schema
            .fields()
            .iter()
            .map(|field| field.as_ref().clone().with_nullable(true));
        Self {
            resources: Arc::clone(resources),
            schema: Arc::new(Schema::new(Vec::from_iter(fields))),
            source,
        }
    }

    /// No work starts until the first batch is asked for: some readers open a stream only for its schema.
    fn batches(&self) -> BoxStream<'static, Result<RecordBatch>> {
        let (resources, source, schema) = (
            Arc::clone(&self.resources),
            self.source.clone(),
            Arc::clone(&self.schema),
        );
        let start = async move {
            let session = &resources.session;
            let rows = match source {
                Source::Held(batches) => return Ok(stream::iter(batches).map(Ok).boxed()),
                Source::Sql(query) => session.sql(&query).await?,
                Source::Backlinks(query) => {
                    session.refresh().await?;
                    session.cached_reader().backlinks(&query)?
                }
            };
            // The reader has been promised a schema, and would take other columns for those.
            let kinds = |schema: &Schema| {
                Vec::from_iter(
                    schema
                        .fields()
                        .iter()
                        .map(|field| field.data_type().clone()),
                )
            };
            let (promised, found) = (kinds(&schema), kinds(&rows.schema()));
            if promised.len() != found.len()
                || !promised
                    .iter()
                    .zip(&found)
                    .all(|(one, other)| one.equals_datatype(other))
            {
                return Err(Error::Usage(
                    "the columns of this query have changed since it was made; make it again"
                        .into(),
                ));
            }
            // Views and table functions need the session for as long as they run.
            Result::<_>::Ok(rows.err_into().inspect(move |_| _ = &resources).boxed())
        };
        stream::once(start).try_flatten().boxed()
    }

    /// The first rows as text, and whether there are more.
    fn first_cells(&self, py: Python<'_>) -> PyResult<(Vec<Vec<String>>, bool)> {
        let mut cells = self.resources.notices.wait(py, || async {
            let (mut batches, mut cells) = (self.batches(), Vec::new());
            while cells.len() <= ROWS_SHOWN
                && let Some(batch) = batches.try_next().await?
            {
                let start = cells.len();
                cells.resize(start + batch.num_rows().min(ROWS_SHOWN + 1), Vec::new());
                for (field, column) in self.schema.fields().iter().zip(batch.columns()) {
                    let mut text = ColumnText::new(field, column).map_err(Error::Output)?;
                    for (row, own) in cells[start..].iter_mut().enumerate() {
                        let whole = text.get(row).map_err(Error::Output)?.unwrap_or_default();
                        own.push(
                            printable(&crate::export::shortened(whole, CHARS_SHOWN)).into_owned(),
                        );
                    }
                }
            }
            Ok(cells)
        })?;
        let has_more = cells.len() > ROWS_SHOWN;
        cells.truncate(ROWS_SHOWN);
        Ok((cells, has_more))
    }
}

#[pymethods]
impl Rows {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer keep to its own types.
        drop(requested_schema);
        let reader = Reader {
            resources: Arc::clone(&self.resources),
            schema: Arc::clone(&self.schema),
            batches: Some(self.batches()),
            caller: thread::current().id(),
        };
        PyCapsule::new_with_value(
            py,
            FFI_ArrowArrayStream::new(Box::new(reader)),
            c"arrow_array_stream",
        )
    }

    /// The names of the columns.
    #[getter]
    fn columns(&self) -> Vec<String> {
        self.schema
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .collect()
    }

    /// All rows as a pyarrow.Table.
    fn to_arrow<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        // `pyarrow.table` would import pandas, which takes longer than most queries.
        py.import("pyarrow")?
            .getattr("RecordBatchReader")?
            .call_method1("from_stream", (self.taken(py)?,))?
            .call_method0("read_all")
    }

    /// All rows as a pandas.DataFrame.
    fn to_pandas<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.to_arrow(py)?.call_method0("to_pandas")
    }

    /// All rows as a polars.DataFrame.
    fn to_polars<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("polars")?
            .call_method1("DataFrame", (self.taken(py)?,))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (mut cells, has_more) = self.first_cells(py)?;
        cells.insert(
            0,
            self.columns()
                .iter()
                .map(|name| printable(name).into())
                .collect(),
        );
        let width = |column: usize| {
            cells
                .iter()
                .map(|row| console::measure_text_width(&row[column]))
                .max()
                .unwrap_or(0)
        };
        let widths = Vec::from_iter((0..cells[0].len()).map(width));
        let line = |row: &Vec<String>| {
            let padded = row.iter().zip(&widths).map(|(cell, &width)| {
                console::pad_str(cell, width, console::Alignment::Left, None)
            });
            Vec::from_iter(padded).join("  ").trim_end().to_owned()
        };
        Ok(Vec::from_iter(cells.iter().map(line).chain(has_more.then(|| "…".into()))).join("\n"))
    }

    fn _repr_html_(&self, py: Python<'_>) -> PyResult<String> {
        let (cells, has_more) = self.first_cells(py)?;
        // Without these classes, Jupyter would read text between dollar signs as TeX.
        let table = html! {
            table.tex2jax_ignore.mathjax_ignore {
                thead { tr { @for name in self.columns() { th { (name) } } } }
                tbody { @for row in &cells { tr { @for cell in row { td { (cell) } } } } }
            }
            @if has_more { p { "The first " (ROWS_SHOWN) " rows; to_pandas() gives all." } }
        };
        Ok(table.into_string())
    }
}

impl Rows {
    /// Computed here, where errors and Ctrl-C keep their types.
    fn taken(&self, py: Python<'_>) -> PyResult<Self> {
        let batches = self
            .resources
            .notices
            .wait(py, || self.batches().try_collect())?;
        Ok(Self::new(
            &self.resources,
            &self.schema,
            Source::Held(batches),
        ))
    }
}

struct Reader {
    resources: Arc<Resources>,
    schema: SchemaRef,
    batches: Option<BoxStream<'static, Result<RecordBatch>>>,
    /// Any other thread may be one that the holder of Python's lock is waiting for.
    caller: ThreadId,
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batches = self.batches.as_mut()?;
        let next = match thread::current().id() == self.caller {
            false => runtime()
                .and_then(|runtime| runtime.block_on(batches.try_next()))
                .map_err(|error| error.to_string()),
            true => with_lock(|py| {
                let next = py
                    .check_signals()
                    .and_then(|()| self.resources.notices.wait(py, || batches.try_next()));
                next.map_err(|error| {
                    let message = error.to_string();
                    // Only a message gets through to the reader, so the signal is raised again for when that returns.
                    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                        _ = py
                            .import("_thread")
                            .and_then(|module| module.call_method0("interrupt_main"));
                    }
                    message
                })
            }),
        };
        // The message becomes a C string.
        next.map_err(|message| ArrowError::ExternalError(printable(&message).into()))
            .transpose()
    }
}

/// `Python::attach` alone would do nothing when a call of ours is further up the stack, although the
/// reader in between has let go of the lock.
fn with_lock<T>(work: impl FnOnce(Python<'_>) -> T) -> T {
    // SAFETY: this thread came from the running interpreter, and the call may be nested.
    let state = unsafe { pyo3::ffi::PyGILState_Ensure() };
    let outcome = Python::attach(work);
    // SAFETY: it undoes the call above, on the same thread.
    unsafe { pyo3::ffi::PyGILState_Release(state) };
    outcome
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _inside = runtime().map(tokio::runtime::Runtime::enter);
        self.batches = None;
    }
}
