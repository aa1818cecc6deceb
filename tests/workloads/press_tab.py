"""usage: press_tab.py bash|zsh SHARE LINE

Types LINE and a Tab into an interactive shell on a pseudo-terminal, and prints the line that
results. The shell finds cua's completions under SHARE as it would find installed ones.
"""

import os
import pty
import re
import select
import sys

shell, share, line = sys.argv[1:]
START = {"bash": ["bash", "--norc", "-i"], "zsh": ["zsh", "-f", "-i"]}
# Each binds Ctrl-T to print the line being edited.
SET_UP = {
    "bash": """. /usr/share/bash-completion/bash_completion
               bind -x '"\\C-t": printf "<%s%s>" "line:" "$READLINE_LINE"'""",
    "zsh": """fpath=("$XDG_DATA_DIRS/zsh/site-functions" $fpath); autoload compinit; compinit -u
              show() { printf "<%s%s>" "line:" "$BUFFER" }; zle -N show; bindkey -e '^T' show""",
}


def read_until(pattern):
    seen = ""
    while not (match := re.search(pattern, seen)):
        if not select.select([terminal], [], [], 60)[0]:
            sys.exit(f"{shell} never showed {pattern}: {seen!r}")
        seen += os.read(terminal, 4096).decode(errors="replace")
    return match


pid, terminal = pty.fork()
if pid == 0:
    os.execvpe(shell, START[shell], {"PATH": os.environ["PATH"], "HOME": os.getcwd(),
                                     "TERM": "xterm", "XDG_DATA_DIRS": share})
os.write(terminal, f"{SET_UP[shell]}; PS1=rea'dy> '\n".encode())
read_until("ready> ")
os.write(terminal, f"{line}\t\x14".encode())
print(read_until("<line:(.*?)>")[1].rstrip())
os.kill(pid, 9)
