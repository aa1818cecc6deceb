"""Prints the executable mappings of process PID, each with a digest of what it holds."""

import hashlib
import sys


def main(pid: str) -> None:
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in maps:
            span, permissions = line.split()[:2]
            if "x" not in permissions or "[vsyscall]" in line:
                continue
            start, end = (int(word, 16) for word in span.split("-"))
            memory.seek(start)
            print(span, hashlib.sha256(memory.read(end - start)).hexdigest())


main(sys.argv[1])
