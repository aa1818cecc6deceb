"""Wall time added by `cua run`, report included, beside `strace -f --seccomp-bpf -T`."""

import os
import shlex
from collections.abc import Iterator

from .harness import ROOT, Bench, Command, Race, build_program, quoted, report_of, shell
from .table import Row

PROCESSES = 1000
# A dozen of cua's own sources, through its own Makefile.
BUILD = (f"make -s -C {quoted(ROOT)} -j{len(os.sched_getaffinity(0))} BUILD={{0}} "
         + " ".join(f"{{0}}/obj/filters/{source.stem}.o"
                    for source in sorted((ROOT / "filters").glob("*.c"))[:12]))


def true_loop(processes: int) -> str:
    return "sh -c " + shlex.quote(f"for i in $(seq {processes}); do /bin/true; done")


def race_on(bench: Bench, rounds: int, line: str, before: str = "") -> Race:
    race = bench.race(rounds, plain=Command(line, before),
                      cua=Command(f"cua run -o trace {line}", before),
                      strace=Command(f"strace -f --seccomp-bpf -T -o /dev/null {line}", before,
                                     every=rounds // 3 + 1))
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

    race = race_on(bench, 21, true_loop(PROCESSES))
    each_ms = 1e3 / PROCESSES
    yield Row("each process of a loop of /bin/true", race.added_s("cua") * each_ms, "ms",
              ("strace", race.added_s("strace") * each_ms), race.doubt_s("cua") * each_ms,
              at_most=0.2)

    build_program("requests")
    yield share("a loop of requests on loopback", race_on(bench, 15, "./requests 40000"), 3)

    race = race_on(bench, 81, "cp -r /usr/include copy", before="rm -rf copy")
    yield share("copying /usr/include", race, 2)

    shell("seq 3500000 >numbers")
    yield share("CPU-bound work: gzip", race_on(bench, 41, "gzip -9 -c numbers"), 0.5)

    race = race_on(bench, 61, BUILD.format(os.path.abspath("objects")), before="rm -rf objects")
    yield share("a build, with make and gcc on every core", race, 1)
