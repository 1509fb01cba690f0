"""The `ggufix` command, which is also `python -m ggufix`."""

import os
import signal
import sys

from ._native import run_command


def main() -> int:
    """Undoes what sets Python's process apart from that of the compiled binary, and runs the command."""
    # Python would only note a Ctrl-C, and act on it after the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # If a standard stream is closed, the next file that is opened gets its number, and messages would go into a model.
    for stream in range(3):
        try:
            os.fstat(stream)
        except OSError:
            os.open(os.devnull, os.O_RDWR)
    return run_command(["ggufix", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
