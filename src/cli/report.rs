//! Everything that goes to standard error: the progress bar, summaries, hints and errors.

use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use warcgraph::{Progress, Stage};

use warcgraph::export::printable;

pub struct Report {
    bar: ProgressBar,
    progress: Arc<Progress>,
    is_quiet: bool,
}

impl Report {
    pub fn new(is_quiet: bool) -> Self {
        let bar = ProgressBar::hidden();
        let notices = bar.clone();
        // A notice tells of something skipped or unexpected, so --quiet does not hide it.
        let progress = Arc::new(Progress::new(move |line| {
            print_line(&notices, &format!("warcgraph: {line}"))
        }));
        Self {
            bar,
            progress,
            is_quiet,
        }
    }

    pub fn progress(&self) -> Arc<Progress> {
        Arc::clone(&self.progress)
    }

    pub fn say(&self, line: impl Display) {
        if !self.is_quiet {
            print_line(&self.bar, &line.to_string());
        }
    }

    pub fn error(&self, error: impl Display) {
        self.bar.finish_and_clear();
        print_line(&self.bar, &format!("warcgraph: {error}"));
    }

    pub fn errors(&self, errors: &[warcgraph::Error]) {
        errors.iter().for_each(|error| self.error(error));
    }

    /// Shows the progress of `work`, if standard error is a terminal.
    pub async fn watch<T>(&self, work: impl Future<Output = T>) -> T {
        if !self.is_quiet {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        let draw = async {
            let mut shown = None;
            loop {
                tokio::time::sleep(Duration::from_millis(100)).await;
                let (stage, done, total) = self.progress.current();
                if shown.as_ref() != Some(&stage) {
                    self.bar.set_style(style_of(&stage));
                    self.bar.reset();
                    shown = Some(stage);
                }
                self.bar.set_length(total);
                self.bar.set_position(done);
                self.bar.tick();
            }
        };
        let outcome = tokio::select! { outcome = work => outcome, never = draw => never };
        self.bar.finish_and_clear();
        outcome
    }
}

fn style_of(stage: &Stage) -> ProgressStyle {
    let template = match stage {
        Stage::Idle => "{spinner} working".into(),
        Stage::Reading => "reading {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left".into(),
        Stage::Storing(table) => format!("{{spinner}} computing {table}: {{human_pos}} rows, {{elapsed}}"),
    };
    ProgressStyle::with_template(&template).expect("table names hold no braces")
}

fn print_line(bar: &ProgressBar, line: &str) {
    // With standard error closed there is nobody left to tell.
    bar.suspend(|| _ = writeln!(std::io::stderr(), "{}", printable(line)));
}

/// "1 page", "2,000 pages".
pub fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        HumanCount(count),
        if count == 1 { "" } else { "s" }
    )
}
