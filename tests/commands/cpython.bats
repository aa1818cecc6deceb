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
    "$@" --junit-xml "$results" -j4 >>log 2>&1 </dev/null 3>&- || true
    /usr/bin/python3 -c 'import sys, xml.etree.ElementTree as xml
for case in xml.parse(sys.argv[1]).iter("testcase"):
    if not {part.tag for part in case} & {"failure", "error", "skipped"}:
        print(case.get("name"))' "$results" | sort -u
}

# same_tests_pass PYTHON LEAST SUITE...: of which at least LEAST pass without cua.
same_tests_pass() {
    local runner=("$1" -m test "${@:3}") library
    for library in "$1" $(ldd "$1" | awk '/libpython/ { print $3 }') libc.so.6 libm.so.6 libffi.so.8 \
        libsqlite3.so.0; do
        cua symbols "$library"
    done >list
    local probed=(cua-lt -c -E list --min-duration 1s --save trace "${runner[@]}")
    passing "${runner[@]}" >expected 3>&- &
    passing "${probed[@]}" >actual
    wait $!
    [ "$(wc -l <expected)" -ge "$2" ]
    cua report --json trace | jq -e '.lost_events == 0 and (.apis | length) > 1000'

    # Some race the clock, and fail now and then on a busy machine with or without cua.
    for _ in 1 2 3; do
        comm -23 expected actual >missing
        [ -s missing ] || return 0
        passing "${probed[@]}" --matchfile missing | sort -u -o actual - actual
    done
    diff expected <(comm -12 expected actual)
}

@test "the tests of threads, signals, subprocess and ctypes pass as without cua" {
    same_tests_pass /usr/bin/python3 800 test_threading test_signal test_subprocess test_ctypes
}

@test "the tests of sqlite3 pass as without cua" {
    python3 -c 'import test.test_sqlite3' || skip "this python3 lacks them, as Debian's does"
    same_tests_pass "$(python3 -c 'import sys; print(sys.executable)')" 400 test_sqlite3
}
