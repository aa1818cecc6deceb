#!/usr/bin/env bats
# The project's own scripts: installing packages, counting tests, and the folder rules.

load common

setup() {
    common_setup
}

# mock NAME BODY: a program at the front of PATH.
mock() {
    mkdir -p mocks
    printf '#!/bin/sh\n%s\n' "$2" >"mocks/$1"
    chmod +x "mocks/$1"
}

# need ID VERSION UID GROUP...: on a mock system that has every package but the few named here.
need() {
    printf 'ID=%s\nVERSION_ID="%s"\n' "$1" "$2" >os-release
    mock id "echo $3"
    mock dpkg-query 'case $4 in libzydis-dev | bats | nodejs | libunwind-19) exit 1 ;; *) echo installed ;; esac'
    mock apt-get 'echo "apt-get $*" >>ran'
    mock sudo 'echo sudo >>ran; "$@"'
    mock node true
    PATH=$PWD/mocks:$PATH OS_RELEASE=os-release run -0 "$ROOT/scripts/need-packages.sh" "${@:4}"
}

@test "Debian 12 gets the missing packages of the groups asked for, after an update" {
    need debian 12 0 build demo
    [ "$output" = "Installing: libzydis-dev" ]
    [[ $(<ran) == "apt-get "*" update"*"apt-get "*" install "*" libzydis-dev" ]]
}

@test "an ordinary user installs through sudo, and a toolchain on PATH is not replaced" {
    need debian 12 1000 test
    [ "$output" = "Installing: bats" ]
    [ "$(grep -c '^sudo$' ran)" = 2 ]
}

@test "a package whose name differs between releases is taken for its own release only" {
    need debian 13 0 test
    [ "$output" = "Installing: bats libunwind-19" ]
}

@test "nothing is said or run when nothing is missing" {
    need debian 12 0 demo
    [ -z "$output" ]
    [ ! -e ran ]
}

@test "another distribution only gets the names" {
    need fedora 41 0 build
    [[ $output == *": libzydis-dev" ]]
    [ ! -e ran ]
}

@test "the last line counts cmocka's and bats's results, and a crash as a failure" {
    mock unit 'printf "ok 1 - a\nnot ok 2 # SKIP b\nnot ok 3 - c\n"; exit 1'
    mock crash 'echo "ok 1 - d"; kill -KILL $$'
    mock bats 'printf "ok 1 e\nok 2 f # skip why\n"'
    PATH=$PWD/mocks:$PATH run -1 "$ROOT/tests/run.sh" mocks/unit mocks/crash some.bats
    [ "${lines[-1]}" = "3 passed, 2 failed, 2 skipped" ]
    PATH=$PWD/mocks:$PATH run -0 "$ROOT/tests/run.sh" some.bats
    [ "${lines[-1]}" = "1 passed, 0 failed, 1 skipped" ]
}

@test "the folder rules catch includes, assembly and registers, and pass over comments" {
    mkdir -p analyzer format preload tracer/x86_64
    echo '#include "tracer/maps.h"' >analyzer/a.c
    echo '#include <glib.h>' >format/event.h
    echo '#include "format/event.h"' >preload/a.c
    printf '/* Zydis and ->rip */\n__asm__ volatile("" ::: "memory");\n' >tracer/fine.c
    printf '__asm__("int3");\nlong pc = regs->rip;\nZydisDecoder d;\n' | tee tracer/a.c >tracer/x86_64/a.c
    run -1 "$ROOT/scripts/check_folders.py"
    [ "$(cut -d' ' -f1 <<<"$output" | xargs)" = \
        "analyzer/a.c:1: preload/a.c:1: tracer/a.c:1: tracer/a.c:2: tracer/a.c:3:" ]
}

@test "a type may be declared anywhere, but defined only once" {
    mkdir analyzer tracer
    printf '%s\n' 'typedef struct CuaA CuaA;' 'typedef struct {' '} CuaB;' 'typedef enum { X } CuaC;' \
        'typedef void (*CuaD)(CuaA *a);' 'typedef int CuaE;' 'struct CuaF {' '};' |
        tee analyzer/a.h >tracer/a.h
    run -1 "$ROOT/scripts/check_folders.py"
    [ "$(cut -d' ' -f2 <<<"$output" | xargs)" = "CuaB CuaC CuaD CuaE CuaF" ]
    [ "${lines[0]}" = "tracer/a.h:3: CuaB is defined in analyzer/a.h too" ]
}
