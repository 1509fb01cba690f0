//! The window that Windows opens when `ggufix.exe` is double-clicked, or a model is dropped on it.

use std::io::{self, IsTerminal, Write};

/// Waits for the Enter key if the window would otherwise close before anybody could read it.
pub fn keep_open() {
    if !closes_with_us() || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return;
    }
    let text = "\nDrop a model on ggufix.exe to check it. To repair one, run ggufix in a terminal.\n\
        Press Enter to close this window.";
    // If either fails, there is nobody to wait for.
    let _ = writeln!(io::stdout(), "{text}").and_then(|()| io::stdin().read_line(&mut String::new()));
}

/// Whether no other process, such as a shell, uses our console.
#[cfg(windows)]
#[allow(unsafe_code)]
fn closes_with_us() -> bool {
    let mut processes = [0; 2];
    // SAFETY: the system writes at most as many ids as we say that the array holds.
    unsafe { windows_sys::Win32::System::Console::GetConsoleProcessList(processes.as_mut_ptr(), 2) == 1 }
}

#[cfg(not(windows))]
fn closes_with_us() -> bool {
    false
}
