"""Two ways to take turns that are shorter than a job, so that a host whose speed drifts slows all
commands alike."""

import os
import select
import shlex
import signal
import subprocess
import time
from collections import deque
from contextlib import ExitStack

from .harness import Bench, BenchError, Command, Race, one_by_one, prepare, reap, spawn

# The tracer wakes after each stop. This is about how often it would anyway, during a build.
SLICE_S = 0.19


def ends_within(pid: int, duration_s: float) -> bool:
    with open(os.pidfd_open(pid), "rb") as process:
        return bool(select.select([process], [], [], duration_s)[0])


def in_slices(due: dict[str, Command]) -> dict[str, float]:
    """Each command in turn has the machine for a slice, while the others are stopped. Its wall time
    is the sum of its slices. A slow peer, which sits out some rounds, runs alone."""
    commands = {name: command for name, command in due.items() if command.every == 1}
    times_s = dict.fromkeys(commands, 0.0)
    pids: dict[str, int] = {}
    queue = deque(commands)
    for command in commands.values():
        prepare(command)
    try:
        while queue:
            name = queue.popleft()
            start_s = time.perf_counter()
            if name in pids:
                os.killpg(pids[name], signal.SIGCONT)
            else:
                pids[name] = spawn(commands[name], own_session=True)
            if ends_within(pids[name], SLICE_S):
                reap(commands[name], pids.pop(name))
            else:
                os.killpg(pids[name], signal.SIGSTOP)
                queue.append(name)
            times_s[name] += time.perf_counter() - start_s
    finally:
        for pid in pids.values():
            os.killpg(pid, signal.SIGKILL)
    return times_s | one_by_one({name: due[name] for name in due if name not in commands})


class Shell:
    """A shell under a tracer, which is given one line at a time."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.process, self.input, self.output = process, process.stdin, process.stdout

    def run_s(self, line: str) -> float:
        start_s = time.perf_counter()
        self.input.write(f"{line} </dev/null >/dev/null; echo $?\n".encode())
        if self.output.readline() != b"0\n":
            raise BenchError(f"{line} failed under {self.process.args!r}")
        return time.perf_counter() - start_s

    def end_s(self) -> float:
        start_s = time.perf_counter()
        self.input.close()
        if self.process.wait():
            raise BenchError(f"status {self.process.returncode} from {self.process.args!r}")
        return time.perf_counter() - start_s


def race_in_pieces(bench: Bench, rounds: int, piece: str, before: str,
                   tracers: dict[str, Command]) -> Race:
    """Each tracer's job is one shell that runs `piece` once a round. The job's start and end, with
    its report, are shared out among its pieces."""
    shells: dict[str, Shell] = {}
    outside_s: dict[str, float] = {}

    def run_piece_s(name: str) -> float:
        prepare(Command(piece, before))
        return shells[name].run_s(piece)

    with ExitStack() as stack:
        for name, tracer in tracers.items():
            start_s = time.perf_counter()
            shells[name] = Shell(stack.enter_context(subprocess.Popen(
                shlex.split(f"{tracer.line} sh"), bufsize=0, stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)))
            shells[name].run_s(":")
            outside_s[name] = time.perf_counter() - start_s
        race = bench.race(rounds, lambda due: {name: run_piece_s(name) for name in due}, **tracers)
        for name, times_s in race.times_s.items():
            share_s = (outside_s[name] + shells[name].end_s()) / len(times_s)
            race.times_s[name] = {turn: time_s + share_s for turn, time_s in times_s.items()}
    return race
