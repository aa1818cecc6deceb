"""Three jobs through the sqlite3 module. Prints each one's thread id and time as JSON.

A job is one statement, so its time is the library's and not Python's, and has a thread of its own,
so that a trace tells the jobs apart. The inserts make the most calls; the scans take longest.
"""

import json
import sqlite3
import threading
import time

COUNT_TO = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"
JOBS = {
    "inserts": COUNT_TO.format(24000) + " INSERT INTO item SELECT i, printf('item %d', i) FROM n",
    "look-ups": COUNT_TO.format(8000) + " SELECT max(name) FROM n JOIN item ON id = i * 7 % 24000",
    "scans": COUNT_TO.format(12) + " SELECT count(*) FROM n CROSS JOIN page WHERE instr(text, i)",
}

database = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
database.execute("CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT)")
database.execute("CREATE TABLE page(text TEXT)")
database.execute(COUNT_TO.format(1000) + " INSERT INTO page SELECT hex(zeroblob(1500)) FROM n")
figures: dict[str, dict[str, int]] = {}


def run(job: str) -> None:
    start_ns = time.perf_counter_ns()
    database.execute(JOBS[job]).fetchall()
    figures[job] = {"ns": time.perf_counter_ns() - start_ns, "tid": threading.get_native_id()}


for name in JOBS:
    thread = threading.Thread(target=run, args=(name,))
    thread.start()
    thread.join()
print(json.dumps(figures))
