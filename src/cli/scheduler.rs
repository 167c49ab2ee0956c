//! `warcgraph scheduler`.

use warcgraph::{Options, Result, run_scheduler};

use super::report::Report;

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen. Whoever reaches it can run anything: keep it on a private network
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50050")]
    listen: String,
}

pub async fn run(args: &Args, options: Options, report: &Report) -> Result<!> {
    let on_ready = |address| {
        report.say(format!("Scheduler listening on {address}"));
        report.say(format!("Next: warcgraph executor --scheduler {address}"));
    };
    run_scheduler(options, &args.listen, on_ready).await
}
