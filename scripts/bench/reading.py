"""Reading and exporting a trace of one loop of calls. Exports go to /dev/null."""

from collections.abc import Iterator

from .calls import CALLS, RECORD, UFTRACE
from .harness import Bench, Command, build_loop, peak_mb, shell
from .table import Row

EXPORTED_CALLS = 4_000_000
STREAMED_CALLS = 50_000_000


def record_with_both(calls: int) -> None:
    shell(f"rm -rf uftrace.data; {RECORD} ./loop {calls} 1; {UFTRACE} ./loop {calls} 1")


def rows(bench: Bench) -> Iterator[Row]:
    build_loop()
    record_with_both(CALLS)
    race = bench.race(3, top="cua top trace", report="cua report trace",
                      uftrace=Command("uftrace report", every=2))
    for command in ("top", "report"):
        work = f"cua {command} on 20 million calls"
        yield Row(work, race.time_s(command), "s", ("uftrace report", race.time_s("uftrace")),
                  ratio_at_most=1 / 3)
        yield Row(f"{work}: peak memory", peak_mb(f"cua {command} trace"), "MB", at_most=64)

    record_with_both(EXPORTED_CALLS)
    race = bench.race(3, cua="cua export --format chrome trace",
                      uftrace=Command("uftrace dump --chrome", every=2))
    yield Row("the Chrome export of 4 million calls", race.time_s("cua"), "s",
              ("uftrace dump", race.time_s("uftrace")), ratio_at_most=1 / 2)

    shell(f"{RECORD} ./loop {STREAMED_CALLS} 1")
    for form in ("json", "perfetto", "chrome", "folded", "csv", "otlp"):
        yield Row(f"the {form} export of 50 million calls: peak memory",
                  peak_mb(f"cua export --format {form} trace"), "MB", at_most=100)
