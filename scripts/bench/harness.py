"""Runs and times commands. Each area works in a scratch folder, which is the current one."""

import json
import math
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = Path(__file__).resolve().parent / "workloads"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
LLVM = LIBRARIES / "libLLVM-14.so.1"

METHOD = """Times are whole-process wall times. The commands of a row take turns, in an order that
changes each round. A time is the median over the rounds, and an added time is the median of each
round's difference from the plain run. "±" is half of that median's 95% confidence interval."""


class BenchError(Exception):
    """A command failed, or recorded something other than what its row claims."""


@dataclass
class Command:
    line: str  # words as a shell would split them; no shell runs
    before: str = ""  # a shell command that runs first, untimed
    every: int = 1  # a slow peer sits out the other rounds
    status: int = 0


@dataclass
class Sample:
    wall_s: float
    cpu_s: float  # of the command and of the descendants that it waited for


def shell(line: str) -> str:
    """What `line` prints."""
    done = subprocess.run(["bash", "-o", "pipefail", "-c", line], stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise BenchError(f"status {done.returncode} from {line}: {done.stderr[-500:]}")
    return done.stdout


def quoted(path: Path) -> str:
    return shlex.quote(str(path))


def prepare(command: Command) -> None:
    if command.before:
        shell(command.before)


def spawn(command: Command, own_session: bool = False) -> int:
    words = shlex.split(command.line)
    files = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
             (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
             (os.POSIX_SPAWN_OPEN, 2, "stderr", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)]
    return os.posix_spawnp(words[0], words, os.environ, file_actions=files, setsid=own_session)


def reap(command: Command, pid: int) -> float:
    """Returns its CPU time."""
    _, status, usage = os.wait4(pid, 0)
    status = os.waitstatus_to_exitcode(status)
    if status != command.status:
        raise BenchError(f"status {status} from {command.line}: {shell('tail -c 500 stderr')}")
    return float(usage.ru_utime + usage.ru_stime)


def measure(command: Command) -> Sample:
    prepare(command)
    start_s = time.perf_counter()
    cpu_s = reap(command, spawn(command))
    return Sample(time.perf_counter() - start_s, cpu_s)


def peak_mb(line: str) -> float:
    """The largest resident set in the command's tree. wait4() here would count Python's too."""
    measure(Command(f"time --format %M --output peak {line}"))
    return int(Path("peak").read_text()) / 1024


Round = Callable[[dict[str, Command]], dict[str, float]]


def one_by_one(commands: dict[str, Command]) -> dict[str, float]:
    return {name: measure(command).wall_s for name, command in commands.items()}


class Race:
    """The wall times of commands that took turns, by name and round."""

    def __init__(self, rounds: int, commands: dict[str, Command], run_round: Round) -> None:
        self.times_s: dict[str, dict[int, float]] = {name: {} for name in commands}
        for turn in range(rounds):
            due = {name: commands[name] for name in (reversed(commands) if turn % 2 else commands)
                   if turn % commands[name].every == 0}
            for name, time_s in run_round(due).items():
                self.times_s[name][turn] = time_s

    def time_s(self, name: str) -> float:
        return statistics.median(self.times_s[name].values())

    def differences_s(self, name: str) -> list[float]:
        return sorted(time_s - self.times_s["plain"][turn]
                      for turn, time_s in self.times_s[name].items())

    def added_s(self, name: str) -> float:
        return statistics.median(self.differences_s(name))

    def doubt_s(self, name: str) -> float:
        """Half the confidence interval of added_s(), from the order statistics of a sign test."""
        differences = self.differences_s(name)
        count = len(differences)
        outside = max(0, round(count / 2 - 0.98 * math.sqrt(count)) - 1)
        return (differences[-1 - outside] - differences[outside]) / 2


@dataclass
class Bench:
    build: Path
    rounds_cap: int | None

    def rounds(self, wanted: int) -> int:
        return min(wanted, self.rounds_cap or wanted)

    def race(self, rounds: int, run_round: Round = one_by_one, /,
             **commands: Command | str) -> Race:
        """Added times are measured against the command named `plain`."""
        return Race(self.rounds(rounds), {name: Command(each) if isinstance(each, str) else each
                                          for name, each in commands.items()}, run_round)


def build_program(name: str, flags: str = "") -> None:
    source = quoted(WORKLOADS / f"{name}.c")
    shell(f"cc -O2 -pthread -o {name} {source} {flags}")


def build_loop(many: bool = False) -> None:
    """Leaves ./loop, its library, and ./list with the library's one or 5,000 functions."""
    define = "-DMANY" if many else ""
    shell(f"cc -O2 {define} -fPIC -shared -o libapi.so {quoted(WORKLOADS / 'api.c')}")
    build_program("loop", f"{define} -L. -lapi -Wl,-rpath,'$ORIGIN'")
    list_exports(Path("libapi.so"), "list")


def list_exports(library: Path, into: str) -> int:
    """Writes a list for -E, and returns its length."""
    shell(f"nm -D {quoted(library)} | grep -w T | awk '{{print $3}}' >{into}")
    return len(Path(into).read_text().splitlines())


def report_of(trace: str, options: str = "") -> Any:
    report = json.loads(shell(f"cua report --json {options} {trace}"))
    if report["lost_events"]:
        raise BenchError(f"{report['lost_events']} events were lost")
    return report


def calls_in(trace: str) -> int:
    return sum(api["calls"] for api in report_of(trace)["apis"])


def expect(what: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise BenchError(f"{found} {what}, where {wanted} were expected")
