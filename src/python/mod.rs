//! The Python module: [`Session`] behind a few functions and two classes. `warcgraph.pyi` describes it.

mod dataset;
mod rows;
mod runtime;

use pyo3::prelude::*;
use pyo3::types::PyString;
use serde::de::DeserializeOwned;

use crate::{Build, PageViews};
use dataset::Dataset;
use runtime::{Error, Resources};

#[pymodule]
fn warcgraph(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<Dataset>()?;
    module.add_class::<rows::Rows>()?;
    module.add_function(wrap_pyfunction!(open, module)?)?;
    module.add_function(wrap_pyfunction!(build, module)?)?;
    module.add_function(wrap_pyfunction!(trends, module)?)?;
    module.add_function(wrap_pyfunction!(sql, module)?)
}

/// Opens the dataset in a folder or at an s3:// prefix.
#[pyfunction]
#[pyo3(signature = (dataset, *, memory=None, threads=None, anonymous=false))]
fn open(
    py: Python<'_>,
    dataset: &Bound<'_, PyAny>,
    memory: Option<&Bound<'_, PyAny>>,
    threads: Option<usize>,
    anonymous: bool,
) -> PyResult<Dataset> {
    Dataset::open(
        py,
        Resources::new(memory, threads, anonymous, None)?,
        Some(place(dataset)?),
        None,
    )
}

/// Runs SQL without a dataset, as on read_pages('...').
#[pyfunction]
fn sql(py: Python<'_>, query: String) -> PyResult<rows::Rows> {
    Dataset::open(py, Resources::new(None, None, false, None)?, None, None)?.sql(py, query)
}

/// Reads the archives that a dataset lacks, and opens it. The options are those of `warcgraph build`.
#[pyfunction]
#[pyo3(signature = (
    inputs, dataset, *, crawl=None, r#where=None, max_files=None, urls=None, links=None, with_=None, forget=None,
    refresh=false, base=None, memory=None, threads=None, anonymous=false,
))]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
fn build(
    inputs: &Bound<'_, PyAny>,
    dataset: &Bound<'_, PyAny>,
    crawl: Option<String>,
    r#where: Option<String>,
    max_files: Option<usize>,
    urls: Option<&str>,
    links: Option<&str>,
    with_: Option<&Bound<'_, PyAny>>,
    forget: Option<&Bound<'_, PyAny>>,
    refresh: bool,
    base: Option<String>,
    memory: Option<&Bound<'_, PyAny>>,
    threads: Option<usize>,
    anonymous: bool,
) -> PyResult<Dataset> {
    let request = Build {
        refresh,
        inputs: places(Some(inputs))?,
        dataset: place(dataset)?,
        crawl,
        filter: r#where,
        max_files,
        forget: places(forget)?,
        urls: urls.map(choice).transpose()?,
        links: links.map(choice).transpose()?,
        with: places(with_)?
            .iter()
            .flat_map(|names| names.split(','))
            .map(choice)
            .collect::<PyResult<_>>()?,
        ..Build::default()
    };
    Dataset::open(
        inputs.py(),
        Resources::new(memory, threads, anonymous, base)?,
        Some(request.dataset.clone()),
        Some(request),
    )
}

/// Reads the logs or tables of page views that a dataset lacks, and opens it. The options are those of `warcgraph trends`.
#[pyfunction]
#[pyo3(signature = (inputs, dataset, *, redirects=None, project=None, memory=None, threads=None, anonymous=false))]
fn trends(
    inputs: &Bound<'_, PyAny>,
    dataset: &Bound<'_, PyAny>,
    redirects: Option<&Bound<'_, PyAny>>,
    project: Option<String>,
    memory: Option<&Bound<'_, PyAny>>,
    threads: Option<usize>,
    anonymous: bool,
) -> PyResult<Dataset> {
    let page_views = Some(PageViews {
        project,
        redirects: places(redirects)?,
    });
    let request = Build {
        inputs: places(Some(inputs))?,
        dataset: place(dataset)?,
        page_views,
        ..Build::default()
    };
    Dataset::open(
        inputs.py(),
        Resources::new(memory, threads, anonymous, None)?,
        Some(request.dataset.clone()),
        Some(request),
    )
}

/// From a string or a path.
fn place(given: &Bound<'_, PyAny>) -> PyResult<String> {
    given
        .py()
        .import("os")?
        .call_method1("fspath", (given,))?
        .extract()
}

/// From one place, or any number.
fn places(given: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<String>> {
    match given {
        None => Ok(Vec::new()),
        Some(one) if one.is_instance_of::<PyString>() || one.hasattr("__fspath__")? => {
            Ok(vec![place(one)?])
        }
        Some(many) => many.try_iter()?.map(|each| place(&each?)).collect(),
    }
}

/// A setting by the name that the command line has for it.
fn choice<T: DeserializeOwned>(name: &str) -> PyResult<T> {
    let parsed = serde_json::from_value(name.trim().to_ascii_lowercase().into());
    parsed.map_err(|error| pyo3::exceptions::PyValueError::new_err(error.to_string()))
}
