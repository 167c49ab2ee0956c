//! `warcgraph.Dataset`.

use std::num::NonZeroU32;
use std::sync::Arc;

use futures::TryStreamExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use super::rows::{Rows, Source};
use super::runtime::{Error, Resources};
use crate::{BacklinkQuery, Build, Get, Run, Search, Subject};

/// The tables of a dataset. Each query reads its latest state.
#[pyclass(frozen, module = "warcgraph")]
pub struct Dataset {
    resources: Arc<Resources>,
    place: String,
}

impl Dataset {
    pub fn open(
        py: Python<'_>,
        mut resources: Resources,
        place: Option<String>,
        build: Option<Build>,
    ) -> PyResult<Self> {
        let Resources { session, notices } = &mut resources;
        if let Some(request) = &build {
            let summary = notices.wait(py, || session.build(request))?;
            if !summary.failures.is_empty() {
                let failures =
                    Vec::from_iter(summary.failures.iter().map(|failure| {
                        crate::export::printable(&failure.to_string()).into_owned()
                    }));
                return Err(Error::new_err(failures.join("\n")));
            }
            if let Some(totals) = summary.totals.filter(|totals| totals.problems > 0) {
                notices.add(format!(
                    "the table problems lists {} thing(s) that were skipped, cut or unresolved",
                    totals.problems
                ));
            }
            if let Some(first) = summary.passed_over.first() {
                notices.add(format!(
                    "{} file(s) in no known format were passed over, such as {first}",
                    summary.passed_over.len()
                ));
            }
        }
        // Resolved, since the working directory may change.
        let attach = |place: String| async move {
            session.attach(&place).await?;
            Ok(session
                .attached()?
                .cached_snapshot()
                .root()
                .location
                .address())
        };
        let place = place
            .map(|place| notices.wait(py, move || attach(place)))
            .transpose()?;
        Ok(Self {
            resources: Arc::new(resources),
            place: place.unwrap_or_default(),
        })
    }
}

#[pymethods]
impl Dataset {
    /// A query runs whenever its rows are taken. Any other statement runs at once.
    pub fn sql(&self, py: Python<'_>, query: String) -> PyResult<Rows> {
        let Resources { session, notices } = &*self.resources;
        let (schema, source) = notices.wait(py, || async {
            if let Some(schema) = session.describe(&query).await? {
                return Ok((schema, Source::Sql(query.clone())));
            }
            let rows = session.cached_reader().sql(&query).await?;
            Ok((rows.schema(), Source::Held(rows.try_collect().await?)))
        })?;
        Ok(Rows::new(&self.resources, &schema, source))
    }

    /// The pages that link to a URL, host or domain, as `warcgraph backlinks` gives them.
    #[pyo3(signature = (url=None, *, host=None, domain=None, hops=None, external=false, follow_redirects=false))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn backlinks(
        &self,
        py: Python<'_>,
        url: Option<String>,
        host: Option<String>,
        domain: Option<String>,
        hops: Option<NonZeroU32>,
        external: bool,
        follow_redirects: bool,
    ) -> PyResult<Rows> {
        let subject = match (url, host, domain) {
            (Some(url), None, None) => Subject::Url(url),
            (None, Some(host), None) => Subject::Host(host),
            (None, None, Some(domain)) => Subject::Domain(domain),
            _ => return Err(PyValueError::new_err("give one of url, host and domain")),
        };
        let (Resources { session, notices }, query) = (
            &*self.resources,
            BacklinkQuery {
                subject,
                external,
                hops,
                follow_redirects,
            },
        );
        let schema = notices.wait(py, || async { Ok(session.backlinks(&query)?.schema()) })?;
        Ok(Rows::new(
            &self.resources,
            &schema,
            Source::Backlinks(query),
        ))
    }

    /// The pages that hold all the words, the best first.
    #[pyo3(signature = (words, *, limit=20))]
    fn search(&self, py: Python<'_>, words: String, limit: usize) -> PyResult<Rows> {
        let (Resources { session, notices }, search) = (
            &*self.resources,
            Search {
                text: words,
                links_to: None,
                limit,
            },
        );
        let found = notices.wait(py, || session.search(&search))?;
        Ok(Rows::new(
            &self.resources,
            &found.schema(),
            Source::Held(vec![found]),
        ))
    }

    /// The payload of the latest capture, or of the one nearest to `at`.
    #[pyo3(signature = (url, *, at=None))]
    fn get<'py>(
        &self,
        py: Python<'py>,
        url: String,
        at: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let (Resources { session, notices }, request) = (
            &*self.resources,
            Get {
                url,
                at: at.map(ToString::to_string),
            },
        );
        let fetched = notices.wait(py, || async {
            let fetched = session.get(&request).await?;
            if fetched.is_truncated {
                notices.add("the archive has only the first part of this payload".into());
            }
            Ok(fetched)
        })?;
        Ok(PyBytes::new(py, &fetched.payload))
    }

    /// Stores models, by their names or as .sql files.
    #[pyo3(signature = (*models, force=false))]
    fn run(&self, py: Python<'_>, models: &Bound<'_, PyTuple>, force: bool) -> PyResult<()> {
        let request = Run {
            dataset: self.place.clone(),
            models: super::places(Some(models.as_any()))?,
            force,
            categories: None,
        };
        self.resources
            .notices
            .wait(py, || self.resources.session.run(&request))
            .map(drop)
    }

    /// The names of its tables and views.
    #[getter]
    fn tables(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let Resources { session, notices } = &*self.resources;
        notices.wait(py, || session.refresh())?;
        Ok(session.table_names())
    }

    fn __repr__(&self) -> String {
        format!("warcgraph.open({:?})", self.place)
    }
}
