"""Wall time added by `cua run`, report included, beside `strace -f --seccomp-bpf -T`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from .harness import ROOT, Bench, Command, Race, build_program, quoted, report_of, shell
from .table import Row

PROCESSES = 1000


def true_loop(processes: int) -> str:
    return "sh -c " + shlex.quote(f"for i in $(seq {processes}); do /bin/true; done")


def race_on(bench: Bench, rounds: int, line: str, sliced: bool = False) -> Race:
    """@OUT@ in `line` becomes a path of each command's own, which is removed before it runs."""
    def command(name: str, prefix: str, every: int = 1) -> Command:
        out = quoted(Path(name).absolute())
        return Command(f"{prefix} {line.replace('@OUT@', out)}",
                       f"rm -rf {out}" if "@OUT@" in line else "", every)

    strace = command("by-strace", "strace -f --seccomp-bpf -T -o /dev/null",
                     every=rounds if sliced else rounds // 3 + 1)
    race = Race(bench.rounds(rounds), {"plain": command("by-plain", ""),
                                       "cua": command("by-cua", "cua run -o trace"),
                                       "strace": strace}, sliced)
    report_of("trace")
    return race


def share(work: str, race: Race, at_most: float) -> Row:
    percent = 100 / race.time_s("plain")
    return Row(f"{work} ({race.time_s('plain'):.1f} s)", race.added_s("cua") * percent, "%",
               ("strace", race.added_s("strace") * percent), race.doubt_s("cua") * percent,
               at_most=at_most)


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
    yield share("a loop of requests on loopback", race_on(bench, 41, "./requests 40000"), 3)

    yield share("copying /usr/include", race_on(bench, 201, "cp -r /usr/include @OUT@"), 2)

    shell("seq 14000000 >numbers")
    yield share("CPU-bound work: gzip", race_on(bench, 15, "gzip -9 -c numbers", sliced=True), 0.5)

    build = f"make -s -C {quoted(ROOT)} -j{len(os.sched_getaffinity(0))} BUILD=@OUT@"
    yield share("building cua, on every core", race_on(bench, 7, build, sliced=True), 1)
