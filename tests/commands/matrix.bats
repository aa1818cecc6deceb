#!/usr/bin/env bats
# Awkward code, loader behaviour and machine state, over compilers, linkers and both recorders.

load common

setup() {
    common_setup
    echo 'api_*' >list
}

# expect_counts ARG...: under each recorder, the report has the calls that the program prints.
expect_counts() {
    local probe
    for probe in auto breakpoint; do
        echo "with --probe $probe: $*"
        expect_counts_with "$probe" "$@"
    done
}

expect_counts_with() {
    cua-lt -c --save run.trace --probe "$@" >expected
    cua report --json run.trace >report.json
    jq -r '.apis | group_by(.symbol)[] | "\(.[0].symbol) \(map(.calls) | add)"' report.json >actual
    diff -u <(sort expected) <(sort actual)
}

# build_shapes COMPILER FLAG...
build_shapes() {
    echo "built with $*"
    "$@" -fPIC -shared -o libshapes.so "$WORKLOADS/shapes/lib.c"
    "$@" -o prog "$WORKLOADS/shapes/main.c" -L. -lshapes -Wl,-rpath,"$PWD"
}

check_shapes() {
    build_shapes "$@"
    expect_counts -E list ./prog
    [ "$(jq -c '[.unprobed[].symbol]' report.json)" = '["api_table"]' ]
    expect_counts -e 'api_*@MAIN' ./prog imports
}

check_compiler() {
    local level flags
    for level in -O0 -O2 -Os; do
        for flags in -g -fno-plt -Wl,-z,now "-fcf-protection -Wl,-z,ibtplt"; do
            # shellcheck disable=SC2086  # several flags
            check_shapes "$1" "$level" $flags
        done
    done
}

check_loader() {
    local probe
    cc -O2 -o prog "$WORKLOADS/loader_moves.c"
    for probe in auto breakpoint; do
        cc -O2 -fPIC -shared -DNAME=api_one -o libone.so "$WORKLOADS/loader_plugin.c"
        cc -O2 -fPIC -shared -DNAME=api_two -o libtwo.so "$WORKLOADS/loader_plugin.c"
        echo "with --probe $probe"
        expect_counts_with "$probe" -E list ./prog "$1"
    done
}

@test "code from gcc is counted exactly and runs unchanged" {
    check_compiler gcc
}

@test "code from clang is counted exactly and runs unchanged" {
    check_compiler clang
}

@test "so is code linked by gold, lld and mold" {
    local linker
    for linker in gold lld mold; do
        check_shapes gcc -O2 -fuse-ld="$linker"
        check_shapes gcc -O2 -fuse-ld="$linker" -fcf-protection -Wl,-z,now
    done
}

@test "so is stripped code, code without unwind tables, and a program at a fixed address" {
    check_shapes gcc -O2 -s
    check_shapes gcc -Os -s -fno-asynchronous-unwind-tables
    check_shapes gcc -O2 -Wl,-z,noseparate-code
    build_shapes gcc -O2
    gcc -O2 -fno-pie -no-pie -o prog "$WORKLOADS/shapes/main.c" -L. -lshapes -Wl,-rpath,"$PWD"
    expect_counts -e 'api_*@MAIN' ./prog imports
}

@test "a library that takes the address of a closed one gets its own names" {
    check_loader turns
}

@test "libraries in other namespaces are counted" {
    check_loader namespaces
}

@test "a library that is deleted after loading keeps its names" {
    check_loader delete
}

@test "a library that is replaced on disk is read afresh" {
    check_loader replace
}

@test "--external counts the calls from outside, and no others" {
    local flags
    for flags in -g -fno-plt -Wl,-Bsymbolic "-fcf-protection -Wl,-z,ibtplt" -fuse-ld=mold; do
        # shellcheck disable=SC2086  # several flags
        build_shapes gcc -O2 $flags
        expect_counts --external -E list ./prog imports
    done
}

@test "of two IFUNCs that pick one function, the one listed first names it" {
    local names
    for names in "memcpy memmove" "memmove memcpy"; do
        tr ' ' '\n' <<<"$names" >list
        cua-lt -c -E list --save run.trace sort "$WORKLOADS/shapes/lib.c" >/dev/null
        [ "$(api_field run.trace "${names% *}" calls)" -gt 0 ]
        [ "$(api_field run.trace "${names#* }" calls)" = 0 ]
    done
}

@test "Go code is counted by breakpoints, and left alone by jumps" {
    command -v go >/dev/null || skip "go is not installed"
    echo main.descend >list
    # A goroutine that is preempted in a prologue starts the function again.
    export GODEBUG=asyncpreemptoff=1
    go build -buildmode=pie -o prog "$WORKLOADS/growing_stacks.go"
    expect_counts_with breakpoint -E list ./prog
    cua-lt -c -E list ./prog >actual
    diff -u expected actual
}
