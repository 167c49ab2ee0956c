//! The command line: a file for each command. Only this folder prints or picks an exit status.

mod allocator;
mod backlinks;
mod build;
mod executor;
mod export;
mod get;
mod options;
mod output;
mod repl;
mod report;
mod run;
mod scheduler;
mod search;
mod serve;
mod sql;
mod status;
mod subset;
mod trends;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use warcgraph::{Error, Options, Result, Session};

use options::Shared;
use output::Format;
use report::Report;

/// Turns web archives into link tables in Parquet, and answers "who links to this?" in SQL.
#[derive(Parser)]
#[command(version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Command {
    /// Read archives into a dataset, or add to one
    #[command(after_help = "Example:\n  warcgraph build 'crawl/*.warc.gz' -o links")]
    Build(build::Args),
    /// List the pages that link to a URL, host or domain
    #[command(after_help = "Example:\n  warcgraph backlinks links example.org/about --external")]
    Backlinks(backlinks::Args),
    /// Run SQL on a dataset, or straight on archives
    #[command(
        after_help = "Example:\n  warcgraph sql links -c 'select kind, count(*) from links group by kind'"
    )]
    Sql(sql::Args),
    /// Compute models, built in or your own, and store their tables
    #[command(after_help = "Example:\n  warcgraph run links domains two_hop my_query.sql")]
    Run(run::Args),
    /// Write a table as CSV, TSV, JSON lines, Parquet or a graph file
    #[command(after_help = "Example:\n  warcgraph export links host_graph -o hosts.gexf")]
    Export(export::Args),
    /// Find the pages that hold some words, or are called so by their links
    #[command(after_help = "Example:\n  warcgraph search links tide tables --links-to example.org")]
    Search(search::Args),
    /// Print the archived payload of a URL
    #[command(
        after_help = "Example:\n  warcgraph get links example.org/about --at 2025-07-01 > about.html"
    )]
    Get(get::Args),
    /// Copy some captures, or a sample, to a WARC file or a new dataset
    #[command(
        after_help = "Example:\n  warcgraph subset links --where \"lang = 'fr'\" --sample 10 --by domain -o french.warc.gz"
    )]
    Subset(subset::Args),
    /// Add Wikimedia's page views to a dataset, and print the top trends
    #[command(
        after_help = "Example:\n  warcgraph trends links 'logs/pageviews-*.gz' --redirects redirects.csv"
    )]
    Trends(trends::Args),
    /// Show what a dataset holds and lacks, and check its files
    #[command(after_help = "Example:\n  warcgraph status links --verify")]
    Status(status::Args),
    /// Explore a dataset in the browser
    #[command(after_help = "Example:\n  warcgraph serve links --listen 127.0.0.1:8080")]
    Serve(serve::Args),
    /// Print the script with which a shell completes commands and options
    #[command(
        after_help = "Example:\n  warcgraph completions bash > ~/.local/share/bash-completion/completions/warcgraph"
    )]
    Completions { shell: clap_complete::Shell },
    /// Hand out the work of build, run and sql among a cluster's executors
    #[command(after_help = "Example:\n  warcgraph scheduler --listen 10.0.0.5:50050")]
    Scheduler(scheduler::Args),
    /// Work for a cluster's scheduler
    #[command(
        after_help = "Example:\n  warcgraph executor --scheduler 10.0.0.5:50050 --listen 10.0.0.6"
    )]
    Executor(executor::Args),
}

impl Command {
    fn cluster(&self) -> Option<String> {
        match self {
            Self::Build(args) => args.placement.cluster.clone(),
            Self::Run(args) => args.placement.cluster.clone(),
            Self::Sql(args) => args.placement.cluster.clone(),
            _ => None,
        }
    }
}

/// Like `Error::exit`, which would quote a misplaced URL with its password.
fn exit_with_usage_error(error: &clap::Error) -> ! {
    let message = error.to_string();
    let redacted = warcgraph::redact_urls(&message);
    if redacted == message {
        error.exit();
    }
    eprint!("{redacted}");
    std::process::exit(error.exit_code())
}

pub fn main() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| exit_with_usage_error(&error));
    let report = Report::new(arguments.shared.quiet);
    match start(&arguments, &report) {
        Ok(status) => status,
        // Whoever was reading has all that they wanted.
        Err(Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            report.error(&error);
            ExitCode::from(if matches!(error, Error::Usage(_)) {
                2
            } else {
                1
            })
        }
    }
}

fn start(arguments: &Arguments, report: &Report) -> Result<ExitCode> {
    let mut options = arguments.shared.options(report.progress());
    options.cluster = arguments.command.cluster();
    let memory_bytes = options.usable_memory_bytes();
    options.memory_bytes = Some(memory_bytes);
    let threads = options.usable_threads()?;
    let no_threads = |error| Error::io("starting threads", error);
    if !matches!(arguments.command, Command::Backlinks(_)) {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_global();
        pool.map_err(|error| no_threads(std::io::Error::other(error)))?;
    }
    allocator::keep_within(memory_bytes).map_err(no_threads)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()
        .map_err(no_threads)?;
    let outcome = runtime.block_on(async {
        let work = dispatch(arguments, options, report);
        if matches!(&arguments.command, Command::Sql(args) if sql::is_interactive(args)) {
            return work.await;
        }
        // Dropping the work, unlike dying of the signal, removes its temporary files.
        let mut interrupt = signal(SignalKind::interrupt()).map_err(no_threads)?;
        let mut terminate = signal(SignalKind::terminate()).map_err(no_threads)?;
        tokio::select! {
            outcome = work => outcome,
            _ = interrupt.recv() => Ok(ExitCode::from(130)),
            _ = terminate.recv() => Ok(ExitCode::from(143)),
        }
    });
    runtime.shutdown_timeout(Duration::from_secs(2));
    outcome
}

async fn dispatch(arguments: &Arguments, options: Options, report: &Report) -> Result<ExitCode> {
    let session = || Session::new(options.clone());
    let format = Format::or_default(arguments.shared.format);
    if format == Format::Dot && !matches!(arguments.command, Command::Backlinks(_)) {
        return Err(Error::Usage(
            "--format dot is only for backlinks; choose table, csv, tsv or json".into(),
        ));
    }
    match &arguments.command {
        Command::Build(args) => {
            return build::run(args, &arguments.shared, &session()?, report).await;
        }
        Command::Search(args) => search::run(args, &mut session()?, format, report).await?,
        Command::Backlinks(args) => backlinks::run(args, &mut session()?, format, report).await?,
        Command::Get(args) => get::run(args, &mut session()?, report).await?,
        Command::Subset(args) => return subset::run(args, &mut session()?, report).await,
        Command::Trends(args) => return trends::run(args, &mut session()?, format, report).await,
        Command::Serve(args) => match serve::run(args, session()?, report).await? {},
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "warcgraph", &mut script);
            std::io::stdout()
                .write_all(&script)
                .map_err(Error::Output)?;
        }
        Command::Run(args) => run::run(args, &session()?, report).await?,
        Command::Export(args) => export::run(args, &mut session()?, report).await?,
        Command::Status(args) => return status::run(args, &session()?, format, report).await,
        Command::Scheduler(args) => match scheduler::run(args, options, report).await? {},
        Command::Executor(args) => match executor::run(args, options, report).await? {},
        Command::Sql(args) => {
            let mut session = session()?;
            if let Some(dataset) = &args.dataset {
                session.attach(dataset).await?;
            }
            sql::run(args, &session, format).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
