//! Query results in formats other than the dataset's own.
//!
//! Arrow batches enter and bytes leave. Crawled text stays text: every format escapes whatever
//! its usual readers would otherwise interpret.

mod cells;
mod compression;
mod format;
mod graph_xml;
mod output;
mod query;
mod reverse_links;
mod rows;
mod table;
mod text;
mod text_file;
mod warc;
mod web_graph;

pub use cells::ColumnText;
pub use rows::{RowWriter, TextFormat};
pub(crate) use table::export;
pub use table::{Export, ExportSummary};
pub use text::{Escaping, printable, shell_word, shortened};
pub(crate) use warc::WarcFile;
