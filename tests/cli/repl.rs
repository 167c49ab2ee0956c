//! The REPL, through the real binary on a pseudo-terminal.
//!
//! The editor echoes what is typed, so each test waits for text that only an answer can hold.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rexpect::process::WaitStatus;
use rexpect::session::{PtySession, spawn_command};
use tempfile::tempdir;

const TIMEOUT_MS: u64 = 60_000;
const UP_ARROW: &str = "\x1b[A";

struct Repl(PtySession);

impl Repl {
    fn start(state: &Path) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warcgraph"));
        command
            .arg("sql")
            .env("TERM", "xterm")
            .env("XDG_STATE_HOME", state);
        let mut repl = Self(spawn_command(command, Some(TIMEOUT_MS)).unwrap());
        repl.wait_for_prompt();
        repl
    }

    fn press(&mut self, keys: &str) {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
    }

    fn wait_for_prompt(&mut self) -> String {
        self.0.exp_string("warcgraph> ").unwrap()
    }

    /// Types `keys`, waits for `answer`, and returns all that came before the next prompt.
    fn ask(&mut self, keys: &str, answer: &str) -> String {
        self.press(keys);
        let before = self.0.exp_string(answer).unwrap();
        before + answer + &self.wait_for_prompt()
    }

    fn leave(mut self, keys: &str) {
        self.press(keys);
        self.0.exp_eof().unwrap();
        let status = self.0.process().wait().unwrap();
        std::assert_matches!(status, WaitStatus::Exited(_, 0));
    }
}

#[test]
fn a_statement_spans_lines_and_is_timed() {
    let state = tempdir().unwrap();
    let mut repl = Repl::start(state.path());
    let shown = repl.ask("select 6000 +\rlength('a;\rb')\r;\r", "6004");
    assert!(shown.contains("1 row in "), "{shown}");
    repl.leave(".quit\r");
}

#[test]
fn an_error_does_not_end_the_repl() {
    let state = tempdir().unwrap();
    let mut repl = Repl::start(state.path());
    repl.ask("select * from absent;\r", "error: ");
    repl.ask(".absent\r", ".help lists them");
    repl.ask("select 6000 + 1;\r", "6001");
    repl.leave("\x04");
}

#[test]
fn tab_completes_keywords_functions_and_a_new_table_with_its_columns() {
    let state = tempdir().unwrap();
    let mut repl = Repl::start(state.path());
    repl.ask(
        "create view harbours as select 6000 + 2 as berths;\r",
        "Done in ",
    );
    repl.ask("sele\t bert\t from harb\t;\r", "6002");
    repl.ask("select character_len\t(repeat('x', 6000 + 3));\r", "6003");
    let shown = repl.ask(".sch\t harb\t\r", "int64");
    assert!(shown.contains("harbours  berths"), "{shown}");
    repl.leave("\x04");
}

#[test]
fn history_is_private_and_outlives_the_process() {
    let state = tempdir().unwrap();
    let mut repl = Repl::start(state.path());
    repl.ask("select 6000\r+ 5;\r", "6005");
    repl.leave("\x04");

    let file = state.path().join("warcgraph/history");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let mut repl = Repl::start(state.path());
    repl.ask(&format!("{UP_ARROW}\r"), "6005");
    repl.leave("\x04");
}

#[test]
fn ctrl_c_cancels_only_the_query() {
    let state = tempdir().unwrap();
    let mut repl = Repl::start(state.path());
    // The first answer shows that the editor has handed the terminal back.
    repl.press("select 1; select sum(value % 7) from range(1000000000000000);\r");
    repl.0.exp_string("1 row in ").unwrap();
    repl.ask("\x03", "Cancelled.");
    repl.ask("select 6000 + 6;\r", "6006");
    repl.leave("\x04");
}

#[test]
fn ctrl_c_at_the_prompt_clears_the_entry() {
    let state = tempdir().unwrap();
    let mut repl = Repl::start(state.path());
    repl.ask("select 'unfinished\x03", "\n");
    repl.ask("select 6000 + 7;\r", "6007");
    repl.leave("\x04");
}

#[test]
fn a_huge_result_shows_its_first_rows() {
    let state = tempdir().unwrap();
    let mut repl = Repl::start(state.path());
    let shown = repl.ask("select * from range(1000000000000000);\r", "First 100 rows");
    assert!(shown.contains(".format csv"), "{shown}");
    repl.leave("\x04");
}

#[test]
fn no_format_lets_an_escape_sequence_through() {
    let state = tempdir().unwrap();
    let mut repl = Repl::start(state.path());
    for format in ["table", "csv", "tsv", "json"] {
        repl.ask(&format!(".format {format}\r"), "\n");
        repl.ask("select chr(27) || chr(155) as text;\r", r"\u001b\u009b");
    }
    repl.leave("\x04");
}
