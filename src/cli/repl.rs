//! The interactive SQL prompt.
//!
//! Results go to standard output; row counts, timings and errors go to standard error. Neither an
//! error nor Ctrl-C ends the REPL.

mod completion;
mod history;

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::time::Instant;

use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use futures::StreamExt;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};
use warcgraph::{Error, Result, Session};

use self::completion::Vocabulary;
use self::history::HistoryFile;
use super::output::{self, Format};
use super::sql::dot;
use super::sql::script::{Command, whole_commands};
use warcgraph::export::printable;

const PROMPT: &str = "warcgraph> ";
const MAX_TABLE_ROWS: u64 = 100;
const MAX_HISTORY_ENTRIES: usize = 10_000;

type SqlEditor = Editor<Vocabulary, FileHistory>;

pub async fn run(session: &Session, mut format: Format) -> Result<()> {
    let mut editor = new_editor(session).map_err(terminal_error)?;
    let mut history = HistoryFile::load(&mut editor);
    tell("End a statement with a semicolon. Try .tables, .schema or .help; Ctrl-D leaves.");
    loop {
        if let Some(vocabulary) = editor.helper_mut() {
            vocabulary.learn_tables(session).await;
        }
        let entry = match tokio::task::block_in_place(|| editor.readline(PROMPT)) {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(terminal_error(error)),
        };
        history.add(&mut editor, &entry);
        tokio::select! {
            // Polled first, so that the handler is in place before the query starts.
            biased;
            Ok(()) = tokio::signal::ctrl_c() => tell("\nCancelled."),
            outcome = run_entry(&entry, session, &mut format) => match outcome {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => return Ok(()),
                Err(error @ Error::Output(_)) => return Err(error),
                Err(error) => tell(&format!("error: {}", printable(&error.to_string()))),
            },
        }
    }
}

fn new_editor(session: &Session) -> rustyline::Result<SqlEditor> {
    let config = Config::builder()
        .behavior(Behavior::PreferTerm)
        .completion_type(CompletionType::List)
        .history_ignore_space(true)
        .max_history_size(MAX_HISTORY_ENTRIES)?
        .build();
    let mut editor = SqlEditor::with_config(config)?;
    editor.set_helper(Some(Vocabulary::new(session)));
    Ok(editor)
}

fn terminal_error(error: ReadlineError) -> Error {
    Error::io("the terminal", io::Error::other(error))
}

/// A remark that cannot be shown is no reason to stop.
fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}

async fn run_entry(entry: &str, session: &Session, format: &mut Format) -> Result<ControlFlow<()>> {
    for command in whole_commands(entry).unwrap_or_default() {
        match command {
            Command::Sql(statement) => run_statement(&statement, session, *format).await?,
            Command::Dot(line) => {
                if dot::run(&line, session, format).await?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
    }
    Ok(ControlFlow::Continue(()))
}

async fn run_statement(statement: &str, session: &Session, format: Format) -> Result<()> {
    let start = Instant::now();
    let rows = session.sql(statement).await?;
    let has_columns = !rows.schema().fields().is_empty();
    let max_rows = if format == Format::Table {
        MAX_TABLE_ROWS
    } else {
        u64::MAX
    };
    let printed = output::print_first(in_background(rows), format, max_rows).await?;
    let seconds = start.elapsed().as_secs_f64();
    tell(&match printed.rows {
        _ if !has_columns => format!("Done in {seconds:.3} s"),
        rows if printed.has_more => format!(
            "First {rows} rows in {seconds:.3} s. For all of them: .format csv, or COPY (…) TO 'rows.csv'"
        ),
        1 => format!("1 row in {seconds:.3} s"),
        rows => format!("{rows} rows in {seconds:.3} s"),
    });
    Ok(())
}

/// Moves the query to a task that ends when the result is dropped. An operator can compute for
/// long without yielding, and this thread has to stay free to notice Ctrl-C.
fn in_background(mut rows: SendableRecordBatchStream) -> SendableRecordBatchStream {
    let mut builder = RecordBatchReceiverStreamBuilder::new(rows.schema(), 1);
    let sender = builder.tx();
    builder.spawn(async move {
        while let Some(batch) = rows.next().await {
            let has_failed = batch.is_err();
            if sender.send(batch).await.is_err() || has_failed {
                break;
            }
        }
        Ok(())
    });
    builder.build()
}
