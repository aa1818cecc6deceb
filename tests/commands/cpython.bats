#!/usr/bin/env bats
# CPython's own tests, with every function of the interpreter and its main libraries probed.

load common

setup() {
    common_setup
}

# outcomes [WRAPPER...]: each test's name and what became of it. Tests that race the clock are left
# out, since they fail on a busy machine with or without cua.
outcomes() {
    "$@" /usr/bin/python3 -m test --junit-xml results.xml -i '*timeout*' -i '*stress*' -i '*itimer*' \
        test_threading test_signal test_subprocess test_ctypes test_sqlite3 \
        >log 2>&1 </dev/null 3>&- || true
    /usr/bin/python3 -c 'import xml.etree.ElementTree as xml
for case in xml.parse("results.xml").iter("testcase"):
    print(case.get("name"), *sorted({part.tag for part in case} & {"failure", "error", "skipped"}))' | sort
}

@test "the same tests of threads, signals, subprocess, ctypes and sqlite3 pass as without cua" {
    for library in /usr/bin/python3 libc.so.6 libm.so.6 libffi.so.8 libsqlite3.so.0; do
        cua symbols "$library"
    done >list
    outcomes >expected
    outcomes cua-lt -c -E list --min-duration 1s --save trace >actual
    [ "$(wc -l <expected)" -gt 1000 ]
    diff expected actual
    cua report --json trace | jq -e '.lost_events == 0 and (.apis | length) > 1000'
}
