#!/bin/bash
# usage: tests/run.sh TEST...
#
# Runs cmocka programs and bats files, and ends with the line "N passed, N failed, N skipped".
set -uo pipefail

# Prints TAP. A test program that dies between two tests would otherwise leave no failure in it.
run_one() {
    local command=(env CMOCKA_MESSAGE_OUTPUT=TAP "$1")
    [[ $1 != *.bats ]] || command=(bats --tap --timing --print-output-on-failure "$1")
    echo "# $1"
    # Whoever started us in the background left SIGINT ignored, and tests send it.
    env --default-signal "${command[@]}" </dev/null 2>&1 || echo "# $1 ended with status $?"
}

tally() {
    local line failed_here=0 passed=0 skipped=0 failures=()
    while IFS= read -r line; do
        printf '%s\n' "$line"
        case $line in
        "ok "*"# skip"* | "ok "*"# SKIP"* | "not ok "*"# SKIP"*) ((++skipped)) ;;
        "ok "*) ((++passed)) ;;
        "not ok "*) failures+=("$line") failed_here=1 ;;
        "# "*" ended with status "*)
            ((failed_here)) || failures+=("${line#\# }")
            failed_here=0
            ;;
        esac
    done
    echo
    ((${#failures[@]} == 0)) || printf 'FAILED: %s\n' "${failures[@]}"
    echo "$passed passed, ${#failures[@]} failed, $skipped skipped"
    ((passed > 0 && ${#failures[@]} == 0))
}

# Tests that run make must not join the job server, or take the variables, of the one that runs us.
unset MAKEFLAGS MFLAGS MAKELEVEL BUILD ONLY
for test in "$@"; do
    run_one "$test"
done | tally
