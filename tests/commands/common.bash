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

# as_ordinary_user COMMAND...: runs it as nobody, in a copy of the current folder, of the programs
# and of tests/cases (as ./cases), all of which may lie where nobody cannot read. Skips unless root.
as_ordinary_user() {
    [ "$(id -u)" = 0 ] || skip "the other tests already run as an ordinary user"
    local stage status=0
    stage=$(mktemp -d /tmp/cua-user.XXXXXX)
    mkdir "$stage/cua"
    cp -r "$CUA_BUILD/bin" "$CUA_BUILD/lib" "$stage/cua"
    cp -r . "$stage/home"
    cp -r "$CASES" "$stage/home/cases"
    chown -R 65534:65534 "$stage"
    setpriv --reuid=65534 --regid=65534 --clear-groups env -C "$stage/home" -u TMPDIR \
        HOME="$stage/home" PATH="$stage/cua/bin:/usr/bin:/bin:/usr/sbin:/sbin" "$@" || status=$?
    rm -rf "$stage"
    return "$status"
}

# wait_until COMMAND...: polls for up to 30 s.
wait_until() {
    for _ in $(seq 1500); do
        "$@" && return
        sleep 0.02
    done
    echo "never came true: $*" >&2
    return 1
}
