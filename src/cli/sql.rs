//! `warcgraph sql`: statements from `-c`, a file, a pipe or the REPL.
//!
//! A script runs one command at a time as it is read, and its first error stops it.

pub(super) mod dot;
pub(super) mod script;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::ops::ControlFlow;
use std::path::PathBuf;

use warcgraph::{Error, Result, Session};

use self::script::{Command, Splitter};
use super::output::{self, Format};
use super::repl;

#[derive(clap::Args)]
pub struct Args {
    /// A folder or s3://bucket/prefix made by `build`. Without one, query archives directly with
    /// read_edges('…'), read_pages('…') and read_records('…')
    pub dataset: Option<String>,

    /// Run these statements, separated by semicolons, and exit
    #[arg(
        short,
        long,
        value_name = "SQL",
        conflicts_with = "file",
        allow_hyphen_values = true
    )]
    pub command: Option<String>,

    /// Run the statements in this file (- for standard input) and exit
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,

    #[command(flatten)]
    pub placement: super::options::Placement,
}

/// Whether [`run`] starts the REPL, which handles Ctrl-C itself.
pub fn is_interactive(args: &Args) -> bool {
    args.command.is_none() && args.file.is_none() && io::stdin().is_terminal()
}

pub async fn run(args: &Args, session: &Session, format: Format) -> Result<()> {
    if is_interactive(args) {
        repl::run(session, format).await
    } else if let Some(text) = &args.command {
        run_inline_script(text, session, format).await
    } else if let Some(path) = args.file.as_ref().filter(|path| path.as_os_str() != "-") {
        let file = File::open(path).map_err(|error| Error::io(path.display(), error))?;
        run_script(BufReader::new(file), path.display(), session, format).await
    } else {
        run_script(
            BufReader::new(io::stdin()),
            "standard input",
            session,
            format,
        )
        .await
    }
}

/// The dataset has just been attached, so a script of one statement needs no second manifest read.
async fn run_inline_script(text: &str, session: &Session, format: Format) -> Result<()> {
    match script::whole_commands(&format!("{text}\n;")).as_deref() {
        Some([Command::Sql(statement)]) => {
            let rows = session.cached_reader().sql(statement).await?;
            output::print(rows, format).await.map(drop)
        }
        _ => run_script(text.as_bytes(), "-c", session, format).await,
    }
}

async fn run_script(
    script: impl BufRead,
    name: impl Display,
    session: &Session,
    mut format: Format,
) -> Result<()> {
    let mut splitter = Splitter::default();
    for line in script.lines() {
        let line = line.map_err(|error| Error::io(&name, error))?;
        for command in splitter.push_line(&line) {
            if execute(command, session, &mut format).await?.is_break() {
                return Ok(());
            }
        }
    }
    match splitter.finish() {
        Some(last) => execute(last, session, &mut format).await.map(drop),
        None => Ok(()),
    }
}

async fn execute(
    command: Command,
    session: &Session,
    format: &mut Format,
) -> Result<ControlFlow<()>> {
    match command {
        Command::Dot(line) => dot::run(&line, session, format).await,
        Command::Sql(statement) => {
            output::print(session.sql(&statement).await?, *format).await?;
            Ok(ControlFlow::Continue(()))
        }
    }
}
