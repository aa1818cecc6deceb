# Shared by every bats file: `load common`, then call `common_setup` from setup().
# shellcheck shell=bash

bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
CUA_BUILD=${CUA_BUILD:-$ROOT/build}
export ROOT CUA_BUILD
export WORKLOADS=$ROOT/tests/workloads CASES=$ROOT/tests/cases
export PATH=$CUA_BUILD/bin:$PATH

common_setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# build_case KIND/NAME: leaves the case's ./prog in the current folder.
build_case() {
    local status=0
    "$CASES/$1/build" "$CASES/$1" || status=$?
    [ "$status" != 77 ] || skip "this machine cannot build $1"
    return "$status"
}

# api_field TRACE SYMBOL FIELD: a figure of the report, summed over the libraries that define SYMBOL.
api_field() {
    cua report --json "$1" |
        jq --arg symbol "$2" --arg field "$3" '[.apis[] | select(.symbol == $symbol)[$field]] | add // 0'
}
