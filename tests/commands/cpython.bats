#!/usr/bin/env bats
# CPython's own tests, with every function of the interpreter and its main libraries probed.

load common

setup() {
    common_setup
}

# passing COMMAND...: the names of the tests that pass when COMMAND runs the test runner.
passing() {
    local results
    results=$(mktemp -p .)
    "$@" --junit-xml "$results" -j5 test_threading test_signal test_subprocess test_ctypes test_sqlite3 \
        >>log 2>&1 </dev/null 3>&- || true
    /usr/bin/python3 -c 'import sys, xml.etree.ElementTree as xml
for case in xml.parse(sys.argv[1]).iter("testcase"):
    if not {part.tag for part in case} & {"failure", "error", "skipped"}:
        print(case.get("name"))' "$results" | sort -u
}

@test "the tests of threads, signals, subprocess, ctypes and sqlite3 pass as without cua" {
    for library in /usr/bin/python3 libc.so.6 libm.so.6 libffi.so.8 libsqlite3.so.0; do
        cua symbols "$library"
    done >list
    probed=(cua-lt -c -E list --min-duration 1s --save trace /usr/bin/python3 -m test)
    passing /usr/bin/python3 -m test >expected 3>&- &
    passing "${probed[@]}" >actual
    wait $!
    [ "$(wc -l <expected)" -gt 1000 ]
    cua report --json trace | jq -e '.lost_events == 0 and (.apis | length) > 1000'

    # Some race the clock, and fail now and then on a busy machine with or without cua.
    for _ in 1 2 3; do
        comm -23 expected actual >missing
        [ -s missing ] || return 0
        passing "${probed[@]}" --matchfile missing | sort -u -o actual - actual
    done
    diff expected <(comm -12 expected actual)
}
