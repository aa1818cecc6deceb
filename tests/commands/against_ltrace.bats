#!/usr/bin/env bats
# Debian's ltrace and cua-lt, given the same options on the same programs, see the same calls.

load common
load store

setup() {
    common_setup
    command -v ltrace >/dev/null || skip "ltrace is not installed"
    export LC_ALL=C
    printf '%s\n' pear apple fig apple >fruit
}

# Each call's indentation and name, and whether others lay inside it. Only ltrace knows prototypes
# and signals, and it names the caller only for some options.
outline() {
    sed -E 's/^[0-9]+ //; s/^( *)[^ (]*->/\1/; /^(--- SIG|\+\+\+)/d' "$1" | sed -E '
        s/^( *[A-Za-z0-9_]+)(@[^ (]+)?\(.*(<unfinished \.\.\.>|<no return \.\.\.>)$/\1 \3/; t
        s/^( *[A-Za-z0-9_]+)(@[^ (]+)?\(.*/\1/; t
        s/( resumed>).*/\1/'
}

# Newer versions of ltrace list the last system call too.
counts() {
    awk 'NF == 5 && $4 ~ /^[0-9]+$/ && $5 != "exit_group" { print $5, $4 }' "$1" | sort
}

# compare VIEW OPTION... PROGRAM...
compare() {
    local view=$1
    shift
    ltrace -o theirs "$@" >their-output
    cua-lt -o ours "$@" >our-output 2>/dev/null || true
    diff -u their-output our-output
    diff -u <("$view" theirs) <("$view" ours)
    [ "$("$view" ours | wc -l)" -ge 2 ]
}

# compare_imports VIEW OPTION PROGRAM...: the same for all the imports that ltrace can see. It is
# blind to those that the program calls through the GOT, which here include malloc and free.
# Newer versions garble the lines of fortified printf calls.
compare_imports() {
    local blind
    blind=$(readelf -rW "$(command -v "$3")" | awk '/GLOB_DAT/ { sub(/@.*/, "", $5); printf "-%s", $5 }')
    compare "$1" "$2" -e "*@MAIN$blind-__*printf_chk" "${@:3}"
}

@test "the calls of real programs, in order and nested" {
    compare_imports outline -n2 wc fruit
    compare_imports outline -n2 uniq -c fruit
    compare_imports outline -n2 ls -l fruit
    compare_imports outline -n2 sed s/a/b/ fruit
}

@test "the counts of -c" {
    compare_imports counts -c sort fruit
    compare_imports counts -c grep -c apple fruit
    compare_imports counts -c tar cf /dev/null fruit
}

@test "the same patterns select the same calls" {
    compare outline -e 'memcpy@MAIN+fclose@MAIN' sed s/a/b/ fruit
    compare outline -e 'str*@MAIN-strlen-strcmp' ls -l fruit
    compare outline -e '/f\(open\|close\)/@MAIN' sed s/a/b/ fruit
    compare outline -l 'libpcre2*' grep -P 'a.p' fruit
}

@test "-l and -x on a library that calls itself" {
    build_store
    compare outline -f -n 1 -l libstore.so ./store 3
    compare outline -f -n 1 -L -x 'store_*@libstore.so' ./store 3
}

@test "with no selection, cua-lt sees all that ltrace does, at the same depth, and more" {
    ltrace -n 2 -o theirs sort fruit
    cua-lt -n 2 -o ours sort fruit
    [ "$(diff <(outline theirs) <(outline ours) | grep '^[<>]' | sort -u | xargs)" = '> free > malloc' ]
}
