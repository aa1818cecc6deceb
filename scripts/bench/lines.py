"""Lines a second into a file, over the whole run of a loop of calls."""

from collections.abc import Iterator

from .harness import Bench, Command, build_loop, expect, shell
from .table import Row

CALLS = 5_000_000
LTRACE_CALLS = 10_000


def rows(bench: Bench) -> Iterator[Row]:
    build_loop()
    race = bench.race(
        3, perf=Command(f"cua-lt -E list --perf perf.log ./loop {CALLS} 1", "rm -f perf.log"),
        log=Command(f"cua-lt -T -e api_one -o calls.log ./loop {CALLS} 1", "rm -f calls.log"),
        ltrace=Command(f"ltrace -T -e api_one -o /dev/null ./loop {LTRACE_CALLS} 1", every=3))
    for log in ("perf.log", "calls.log"):
        expect(f"lines are in {log}", int(shell(f"grep -c api_one {log}")), CALLS)
    yield Row("[perf] lines", CALLS / race.time_s("perf") / 1e6, "M/s", at_least=5)
    yield Row("the call log, with -T", CALLS / race.time_s("log") / 1e6, "M/s",
              ("ltrace", LTRACE_CALLS / race.time_s("ltrace") / 1e6), at_least=5)
