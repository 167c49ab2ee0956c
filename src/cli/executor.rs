//! `warcgraph executor`.

use warcgraph::{Options, Result, run_executor};

use super::report::{Report, counted};

#[derive(clap::Args)]
pub struct Args {
    /// The scheduler to work for, as HOST:PORT or a URL
    #[arg(long, value_name = "ADDR")]
    scheduler: String,
    /// Where to listen: on two free ports, or on the given one and the next. Keep it on a private network
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1")]
    listen: String,
}

pub async fn run(args: &Args, options: Options, report: &Report) -> Result<!> {
    let threads = counted(options.usable_threads()? as u64, "thread");
    let on_ready = |address| report.say(format!("Executor with {threads} listening on {address}"));
    run_executor(options, &args.scheduler, &args.listen, on_ready).await
}
