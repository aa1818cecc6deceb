"""usage: terminal.py COMMAND...

Types at an interactive bash on a pseudo-terminal: runs COMMAND, which must end in `cat`, then
Ctrl-Z, fg and Ctrl-C. Fails unless each has its usual effect."""

import os
import pty
import select
import shlex
import sys

pid, terminal = pty.fork()
if pid == 0:
    os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], {**os.environ, "PS1": "ready> "})
screen = b""


def step(keys, wanted, times=1):
    global screen
    screen = b""
    os.write(terminal, keys.encode())
    while screen.count(wanted.encode()) < times:
        if not select.select([terminal], [], [], 60)[0]:
            os.kill(pid, 9)
            sys.exit(f"after {keys!r}, no {wanted!r} in {screen!r}")
        screen += os.read(terminal, 4096)


step("", "ready> ")
step(shlex.join(sys.argv[1:]) + "\nfirst\n", "first", 2)
step("\x1a", "ready> ")
assert b"Stopped" in screen, screen
step("echo status $?\n", "status 148")
step("fg\nsecond\n", "second", 2)
step("\x03", "ready> ")
step("echo status $?\n", "status 130")
os.write(terminal, b"exit\n")
os.waitpid(pid, 0)
