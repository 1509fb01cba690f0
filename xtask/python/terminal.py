"""Runs a command in a terminal, presses Enter at its prompt, and prints what it showed.

Usage: terminal.py PROMPT COMMAND...
"""

import os
import pty
import re
import sys
import termios
import time

CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
MOVE_RIGHT = re.compile(r"\x1b\[[0-9]*C")


def text_of(shown: bytes) -> str:
    return CONTROL.sub("", MOVE_RIGHT.sub(" ", shown.decode(errors="replace")))


def read(terminal: int) -> bytes:
    """The next bytes that the command shows, or none once it has ended."""
    try:
        return os.read(terminal, 4096)
    except OSError:
        return b""


def main(prompt: str, *command: str) -> None:
    child, terminal = pty.fork()
    if child == 0:
        termios.tcsetwinsize(0, (50, 200))
        os.execvp(command[0], command)
    shown = b""
    while prompt not in text_of(shown) and (more := read(terminal)):
        shown += more
    print(text_of(shown))
    time.sleep(1)
    if prompt not in text_of(shown) or os.waitpid(child, os.WNOHANG)[0] != 0:
        sys.exit("it did not wait")
    os.write(terminal, b"\r")
    print("waited for Enter, and exited with", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    main(*sys.argv[1:])
