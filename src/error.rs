//! The library's error. Each one reads as a single line: what failed, where, and what to try.

use std::fmt::Display;
use std::io;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;

use crate::storage::redact_urls;

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request could not be carried out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "a `location` is the file, URL or name at fault, and a `cause` says why"
)]
pub enum Error {
    /// The request makes no sense, whatever the data.
    #[error("{0}")]
    Usage(String),
    /// A file or object does not exist.
    #[error("{location}: {cause}")]
    NotFound { location: String, cause: String },
    /// A file or object could not be read or written.
    #[error("{location}: {cause}")]
    Storage { location: String, cause: String },
    /// An input is in no format that can be read.
    #[error("{location}: {cause}")]
    UnknownFormat { location: String, cause: String },
    /// An input or a dataset is readable, but cannot serve the request as it is.
    #[error("{location}: {cause}")]
    Invalid { location: String, cause: String },
    /// Something that has to be held whole does not fit the memory.
    #[error("{0}")]
    OutOfMemory(String),
    /// The results could not be delivered.
    #[error("cannot write the results: {0}")]
    Output(#[source] io::Error),
    /// A query could not be planned or run.
    #[error("{}", describe_query_error(.0))]
    Query(#[source] DataFusionError),
}

impl Error {
    /// An I/O error on the file at `location`.
    pub fn io(location: impl Display, error: io::Error) -> Self {
        let location = location.to_string();
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound {
                location,
                cause: "no such file or folder".into(),
            },
            _ => Self::Storage {
                location,
                cause: error.to_string(),
            },
        }
    }

    fn parts(&self) -> Option<(&String, &String)> {
        match self {
            Self::NotFound { location, cause }
            | Self::Storage { location, cause }
            | Self::UnknownFormat { location, cause }
            | Self::Invalid { location, cause } => Some((location, cause)),
            _ => None,
        }
    }

    pub(crate) fn location(&self) -> Option<&String> {
        self.parts().map(|(location, _)| location)
    }

    /// The message without its location.
    pub(crate) fn cause(&self) -> String {
        self.parts()
            .map_or_else(|| self.to_string(), |(_, cause)| cause.clone())
    }

    /// Blames a whole dataset for the failure of one of its own files, as when a key is refused.
    pub(crate) fn at(self, location: impl Display) -> Self {
        Self::Storage {
            location: location.to_string(),
            cause: self.cause(),
        }
    }

    pub(crate) fn invalid(location: impl Display, cause: impl Display) -> Self {
        Self::Invalid {
            location: location.to_string(),
            cause: cause.to_string(),
        }
    }
}

pub(crate) fn describe_query_error(error: &DataFusionError) -> String {
    let text = match error.find_root() {
        DataFusionError::External(inner) => inner.to_string(),
        DataFusionError::ResourcesExhausted(_) => "out of memory in a step that cannot spill to disk \
            (such as one group's list, a window, a cross join or NOT IN): raise --memory, or make that step smaller"
            .into(),
        DataFusionError::IoError(error) if error.kind() == io::ErrorKind::StorageFull => {
            format!("{error}; make room, or have queries spill elsewhere with --temp-dir")
        }
        DataFusionError::SQL(inner, _) => inner.to_string(),
        root => root.strip_backtrace(),
    };
    // DataFusion and object_store quote the URLs of external tables in full.
    redact_urls(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error {
            DataFusionError::External(inner) => match inner.downcast::<Self>() {
                Ok(ours) => *ours,
                Err(other) => Self::Query(DataFusionError::External(other)),
            },
            other => Self::Query(other),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Query(inner) => inner,
            other => Self::External(Box::new(other)),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Query(error.into())
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::Query(error.into())
    }
}
