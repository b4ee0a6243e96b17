//! What the commands that ask questions share.

use std::io::{self, IsTerminal};

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};

/// Puts the terminal back if a question is interrupted while it has turned off the echo or the cursor.
pub(super) struct Saved(Termios);

pub(super) fn save() -> Option<Saved> {
    tcgetattr(io::stdin()).ok().filter(|_| interactive()).map(Saved)
}

impl Drop for Saved {
    fn drop(&mut self) {
        _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &self.0);
        _ = dialoguer::console::Term::stderr().show_cursor();
    }
}

pub(super) fn interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}
