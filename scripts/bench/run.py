"""Wall time added by `cua run`, report included, beside `strace -f --seccomp-bpf -T`.

Requests, copying and gzip are each one shell's job, and the shells take turns piece by piece. The
builds take turns in slices of 190 ms, each while the other is stopped."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from .harness import (ROOT, Bench, Command, Race, Round, build_program, one_by_one, quoted,
                      report_of, shell)
from .table import Row
from .turns import in_slices, race_in_pieces

PROCESSES = 1000
HEADERS = "/usr/include/linux /usr/include/c++ /usr/include/x86_64-linux-gnu"
GOOGLETEST = "/usr/src/googletest"


def true_loop(processes: int) -> str:
    return "sh -c " + shlex.quote(f"for i in $(seq {processes}); do /bin/true; done")


def tracers(strace_every: int) -> dict[str, Command]:
    return {"plain": Command(""), "cua": Command("cua run -o trace"),
            "strace": Command("strace -f --seccomp-bpf -T -o /dev/null", every=strace_every)}


def race_on(bench: Bench, rounds: int, line: str, run_round: Round = one_by_one) -> Race:
    """@OUT@ in `line` becomes a path of each command's own, which is removed before it runs."""
    commands = tracers(rounds // 3 + 1 if run_round is one_by_one else rounds)
    for name, command in commands.items():
        out = quoted(Path(f"by-{name}").absolute())
        command.line += " " + line.replace("@OUT@", out)
        command.before = f"rm -rf {out}" if "@OUT@" in line else ""
    race = bench.race(rounds, run_round, **commands)
    report_of("trace")
    return race


def pieces_of(bench: Bench, rounds: int, piece: str, before: str = "") -> Race:
    race = race_in_pieces(bench, rounds, piece, before, tracers(rounds // 10))
    report_of("trace")
    return race


def share(work: str, race: Race, at_most: float) -> Row:
    percent = 100 / race.time_s("plain")
    return Row(f"{work} ({len(race.times_s['plain'])} × {race.time_s('plain'):.2g} s)",
               race.added_s("cua") * percent, "%", ("strace", race.added_s("strace") * percent),
               race.doubt_s("cua") * percent, at_most=at_most)


def rows(bench: Bench) -> Iterator[Row]:
    race = race_on(bench, 101, "true")
    yield Row("cua run true, in all", race.time_s("cua") * 1e3, "ms",
              ("strace", race.time_s("strace") * 1e3), at_most=10)

    race = race_on(bench, 61, true_loop(PROCESSES))
    each_ms = 1e3 / PROCESSES
    yield Row("each process of a loop of /bin/true", race.added_s("cua") * each_ms, "ms",
              ("strace", race.added_s("strace") * each_ms), race.doubt_s("cua") * each_ms,
              at_most=0.2)

    build_program("requests")
    yield share("a loop of requests on loopback", pieces_of(bench, 301, "./requests 4000"), 3)

    race = pieces_of(bench, 401, f"cp -r {HEADERS} copy", "rm -rf copy; mkdir copy")
    yield share("copying 2,000 headers", race, 2)

    shell("seq 400000 >numbers")
    yield share("CPU-bound work: gzip", pieces_of(bench, 501, "gzip -9 -c numbers"), 0.5)

    make = f"make -s -j{len(os.sched_getaffinity(0))}"
    build = f"{make} -C {quoted(ROOT)} BUILD=@OUT@"
    yield share("building cua, on every core", race_on(bench, 15, build, in_slices), 1)

    steps = f'cmake -DCMAKE_BUILD_TYPE=Release -S {GOOGLETEST} -B "$0" && {make} -C "$0"'
    race = race_on(bench, 15, f"sh -c {shlex.quote(steps)} @OUT@", in_slices)
    yield share("configuring and building GoogleTest", race, 1)
