//! Keeps what was typed between runs, in a file that only its owner can read.
//!
//! Each entry is appended at once, so several REPLs share the file and a crash loses nothing.
//! A file that cannot be used costs one warning.

use std::fs::DirBuilder;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustyline::error::ReadlineError;

use super::{SqlEditor, tell};
use warcgraph::export::printable;

pub struct HistoryFile(Option<PathBuf>);

impl HistoryFile {
    pub fn load(editor: &mut SqlEditor) -> Self {
        let mut file = Self(state_folder().map(|folder| folder.join("warcgraph").join("history")));
        file.attempt(|path| match editor.load_history(path) {
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::NotFound => {
                path.parent().map_or(Ok(()), create_private_folder)
            }
            loaded => loaded,
        });
        file
    }

    pub fn add(&mut self, editor: &mut SqlEditor, entry: &str) {
        if editor.add_history_entry(entry).is_ok_and(|is_new| is_new) {
            // rustyline gives the file mode 0600.
            self.attempt(|path| editor.append_history(path));
        }
    }

    fn attempt(&mut self, action: impl FnOnce(&Path) -> rustyline::Result<()>) {
        if let Some(path) = &self.0
            && let Err(error) = action(path)
        {
            tell(&printable(&format!(
                "warning: history is not saved: {}: {error}",
                path.display()
            )));
            self.0 = None;
        }
    }
}

/// By the XDG Base Directory Specification, under which a relative path counts as unset.
fn state_folder() -> Option<PathBuf> {
    std::env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(".local").join("state")))
}

fn create_private_folder(folder: &Path) -> rustyline::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    Ok(builder.recursive(true).create(folder)?)
}
