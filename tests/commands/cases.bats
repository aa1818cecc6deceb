#!/usr/bin/env bats
# The acceptance cases of tests/cases.

load common

setup() {
    common_setup
}

@test "the cases about calls pass with both recorders" {
    "$CASES/run_cases.py" "$CASES/calls"
}

@test "the cases about calls pass as an ordinary user" {
    as_ordinary_user cases/run_cases.py cases/calls
}

@test "the cases about calls are unharmed under cua run, and counted there with -E" {
    "$CASES/run_cases.py" --under-run "$CASES/calls"
}

@test "the cases about waits pass" {
    "$CASES/run_cases.py" "$CASES/waits"
}

@test "the cases about waits pass as an ordinary user" {
    as_ordinary_user cases/run_cases.py cases/waits
}
