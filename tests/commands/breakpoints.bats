#!/usr/bin/env bats
# The breakpoint recorder, beyond the cases that both recorders share.

load common
load core

setup() {
    common_setup
    echo 'api_*' >list
}

# build NAME [COMPILER [FLAG...]]
build() {
    "${2:-cc}" -O2 -g -pthread -o "$1" "$WORKLOADS/breakpoints/$1".c* "${@:3}"
}

# survives HAZARD [OPTION...]: the program's own checks hold, and its calls are all counted.
survives() {
    timeout 120 cua-lt -c -E list --save trace "${@:2}" ./hazards "$1" >steps
    counted api_step "$(cat steps)"
}

@test "SIGTRAP stays blocked, pending, handled or ignored as the program left it" {
    build hazards
    for hazard in pending-trap ignored-trap trap-among-threads; do
        survives "$hazard" --probe breakpoint
    done
}

@test "static programs are recorded" {
    build hazards cc -static
    survives pending-trap
    survives trap-among-threads
    build hazards cc -static-pie
    survives pending-trap
}

@test "musl programs are recorded, dynamic and static" {
    command -v musl-gcc || skip "there is no musl-gcc"
    build hazards musl-gcc
    survives pending-trap
    build hazards musl-gcc -static
    survives pending-trap
    survives faults
}

@test "a library that a musl program opens is probed" {
    command -v musl-gcc || skip "there is no musl-gcc"
    echo 'int api_plugin(int x) { return x + 1; }' | musl-gcc -O2 -fPIC -shared -x c -o plugin.so -
    echo '#include <dlfcn.h>
          int main(void) {
              int (*work)(int) = (int (*)(int))dlsym(dlopen("./plugin.so", RTLD_NOW), "api_plugin");
              return work(work(work(0))) != 3;
          }' | musl-gcc -x c -o opener -
    record ./opener
    counted api_plugin 3
}

@test "an IFUNC of a static program is followed to its pick" {
    echo '#include <string.h>
          int main(int argc, char **argv) {
              size_t (*volatile span)(const char *, const char *) = strspn;
              return span(argv[argc - 1], "a") + span("aab", "a") != 5;
          }' | cc -O2 -static -x c -o spans -
    echo strspn >list
    record ./spans aaa
    counted strspn 2
}

@test "a fault in a displaced instruction shows at its own address, and longjmp loses no call" {
    build hazards
    survives faults --probe breakpoint
    counted api_load 20 20
}

@test "bytes that only look like the start of a system call get no breakpoint" {
    build hazards
    survives lookalike --probe breakpoint
    strip --keep-symbol=api_step hazards
    survives lookalike --probe breakpoint
}

@test "a loop that begins at a return address does not trap in every round" {
    build hazards
    survives loop-at-return --probe breakpoint
}

@test "ignored signals neither fail a wait nor keep it from timing out" {
    build hazards
    survives ignored-signals --probe breakpoint
}

@test "calls that an exception ends count as returned" {
    build thrower c++
    record --probe breakpoint ./thrower
    counted api_outer 100
    counted api_inner 100
}

@test "a daemon that outlives the command is released in mid-call, and carries on" {
    build daemon
    for _ in 1 2 3 4 5; do
        rm -f go
        record --probe breakpoint ./daemon >out 3>&-
        touch go
        wait_until test -s out
        [ "$(cat out)" = "all right" ]
        counted api_linger 1 1
    done
}

@test "a script's static child is adopted from the jump recorder" {
    build hazards cc -static
    record sh -c './hazards pending-trap >steps; ./hazards pending-trap'
    counted api_step "$((2 * $(cat steps)))"
}

@test "a process with jump probes that needs one breakpoint is not disturbed by ptrace" {
    build held cc -DPLUGIN -fPIC -shared
    mv held plugin.so
    build held
    cua-lt --list -E list ./plugin.so | grep breakpoint
    record ./held 100
    counted api_tiny 200
}

@test "a program with LeakSanitizer linked in comes to its end" {
    echo 'int api_one(void) { return 1; } int main(void) { return api_one() - 1; }' |
        cc -fsanitize=address -static-libasan -x c -o checked - || skip "there is no ASan"
    # It cannot look for leaks under ptrace, and says so.
    run timeout -s KILL 60 cua-lt -c -E list --save trace --probe breakpoint ./checked
    [[ $output == *"does not work under ptrace"* ]]
    counted api_one 1
}

@test "the cost of a trap is measured and taken off" {
    build hazards
    survives trap-among-threads --probe breakpoint
    report_holds '.overhead_ns > 3000 * 500'
}

@test "arguments, results and stacks are recorded" {
    build hazards
    cua-lt -L -x api_step -w 2 -o log ./hazards ignored-signals
    cat log
    grep -E 'api_step\(0, .* = 1$' log
    grep 'hazards.c:' log
}

@test "a 32-bit child is let go, and named" {
    echo 'int main(void) { return 7; }' | cc -m32 -x c -o narrow - || skip "no 32-bit compiler"
    run -7 cua-lt -c -E list --probe breakpoint sh -c ./narrow
    [[ $output == *"narrow is a 32-bit program"* ]]
}

@test "a setuid child keeps its privileges, and is named" {
    [ "$(id -u)" = 0 ] || skip "only root can make a setuid program"
    place=$(mktemp -d /tmp/cua-setuid.XXXXXX)
    cp "$(command -v id)" "$place/id"
    chown 1:65534 "$place/id" "$place"
    chmod 4755 "$place/id"
    chmod 750 "$place"
    run as_ordinary_user sh -c "$place/id -u; cua-lt -c -E list --probe breakpoint $place/id -u"
    rm -r "$place"
    [ "${lines[0]}" = 1 ] || skip "/tmp does not allow setuid programs"
    [ "${lines[1]}" = 1 ]
    [[ $output == *"runs with privileges"* ]]
}
