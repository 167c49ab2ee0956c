//! `warcgraph status`.

use std::process::ExitCode;

use warcgraph::export::shell_word;
use warcgraph::{Result, Session};

use super::output::{self, Format};
use super::report::{Report, counted};

#[derive(clap::Args)]
pub struct Args {
    /// A folder or s3://bucket/prefix
    dataset: String,
    /// Read every committed file, and name those that are missing or corrupt
    #[arg(long)]
    verify: bool,
}

pub async fn run(
    args: &Args,
    session: &Session,
    format: Format,
    report: &Report,
) -> Result<ExitCode> {
    let status = report
        .watch(session.status(&args.dataset, args.verify))
        .await?;
    output::print_batch(status.rows(), format).await?;
    if status.damaged_files > 0 {
        let files = counted(status.damaged_files as u64, "file");
        report.error(format!(
            "{files} missing or corrupt; to repair: warcgraph build -o {}",
            shell_word(&warcgraph::redact_location(&args.dataset))
        ));
        return Ok(ExitCode::FAILURE);
    }
    if args.verify {
        report.say("Every committed file is whole.");
    }
    Ok(ExitCode::SUCCESS)
}
