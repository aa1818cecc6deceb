"""Runs a command on a terminal until it has redrawn twice, types Ctrl-C, and prints its output."""

import os
import pty
import signal
import sys

ERASE = b"\x1b[J"


def read(terminal: int) -> bytes:
    try:
        return os.read(terminal, 4096)
    except OSError:
        return b""


def main(command: list[str]) -> int:
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe(command[0], command, {**os.environ, "TERM": "xterm", "NO_COLOR": "1"})
    signal.alarm(60)
    seen = b""
    while seen.count(ERASE) < 2 and (more := read(terminal)):
        seen += more
    os.write(terminal, b"\x03")
    while more := read(terminal):
        seen += more
    sys.stdout.buffer.write(seen.replace(ERASE, b"\n<erased>\n"))
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


sys.exit(main(sys.argv[1:]))
