//! Runs the library's futures for Python: without its lock, and for only as long as no signal comes.

use std::ffi::CString;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use bytesize::ByteSize;
use pyo3::exceptions::{PyException, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use tokio::runtime::Runtime;

use crate::{Options, Progress, S3Access, Session};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// With the process that has its threads.
static RUNTIME: LazyLock<(Runtime, u32)> = LazyLock::new(|| {
    (
        Runtime::new().expect("threads can be started"),
        std::process::id(),
    )
});

pub fn runtime() -> crate::Result<&'static Runtime> {
    let advice =
        "warcgraph's threads do not survive a fork; use multiprocessing's start method 'spawn'";
    (RUNTIME.1 == std::process::id())
        .then_some(&RUNTIME.0)
        .ok_or_else(|| crate::Error::Usage(advice.into()))
}

pyo3::create_exception!(
    warcgraph,
    Error,
    PyException,
    "Something that was asked for could not be done."
);

impl From<crate::Error> for PyErr {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::Usage(message) => PyValueError::new_err(message),
            other => Error::new_err(other.to_string()),
        }
    }
}

/// A session, with the notices that it has yet to show. Its own threads never wait for Python's lock.
pub struct Resources {
    pub session: Session,
    pub notices: Notices,
}

#[derive(Clone, Default)]
pub struct Notices(Arc<Mutex<Vec<String>>>);

impl Resources {
    pub fn new(
        memory: Option<&Bound<'_, PyAny>>,
        threads: Option<usize>,
        anonymous: bool,
        base: Option<String>,
    ) -> PyResult<Self> {
        let size = |given: &Bound<'_, PyAny>| {
            let size = given.str()?.to_cow()?.parse::<ByteSize>();
            size.map(|size| size.as_u64()).map_err(|_| {
                PyValueError::new_err("memory is a number of bytes, or a size such as '2GB'")
            })
        };
        let notices = Notices::default();
        let queue = notices.clone();
        let options = Options {
            memory_bytes: memory.map(size).transpose()?,
            threads,
            base,
            s3_access: if anonymous {
                S3Access::Anonymous
            } else {
                S3Access::Configured
            },
            progress: Arc::new(Progress::new(move |line| queue.add(line.into()))),
            ..Options::default()
        };
        let _inside = runtime()?.enter();
        Ok(Self {
            session: Session::new(options)?,
            notices,
        })
    }
}

impl Notices {
    pub fn add(&self, line: String) {
        self.0.lock().expect("never poisoned").push(line);
    }

    /// As warnings, whose text may come from a crawl.
    fn show(&self, py: Python<'_>) -> PyResult<()> {
        let lines = std::mem::take(&mut *self.0.lock().expect("never poisoned"));
        lines.iter().try_for_each(|line| {
            let text = CString::new(crate::export::printable(line).into_owned())?;
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &text, 1)
        })
    }

    /// Drops the work if a signal's handler raises, as that of Ctrl-C does.
    pub fn wait<T: Send, Work: Future<Output = crate::Result<T>>>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> Work + Send,
    ) -> PyResult<T> {
        let interruption = || async {
            loop {
                tokio::time::sleep(SIGNAL_INTERVAL).await;
                if let Err(error) = Python::attach(|py| py.check_signals()) {
                    return error;
                }
            }
        };
        let outcome = py.detach(|| {
            runtime()?.block_on(async {
                tokio::select! {
                    outcome = work() => Ok(outcome?),
                    error = interruption() => Err(error),
                }
            })
        });
        self.show(py)?;
        outcome
    }
}
