#!/usr/bin/env bats
# The guest under signals, unwinders, sandboxes and many threads.

load common
load core

setup() {
    common_setup
}

needs_user_namespaces() {
    unshare -U true || skip "user namespaces are not allowed"
}

@test "no call is lost when many threads outrun the tracer" {
    build_core steps
    record ./steps 200000 40
    counted api_step 8000000
    record ./steps 20 2000
    counted api_step 40000
}

@test "handlers that fill the ring or jump out of a probe leave the counts right" {
    build_core interrupted
    for keep in "" --args; do
        read -r least most < <(record $keep ./interrupted)
        wait $!
        report_holds ".lost_events == 0 and (.apis[0].calls | . >= $least and . <= $most)"
    done
}

@test "a coroutine that changes threads inside every call finishes each" {
    build_core handover
    for mode in auto breakpoint; do
        record --probe "$mode" ./handover
        counted api_apply 1999
    done
}

@test "exceptions end calls with every unwinder" {
    llvm=$(echo /usr/lib/*/libunwind.so.1 /usr/lib/llvm-*/lib/libunwind.so.1 | tr ' ' '\n' | grep -v '\*' | head -1)
    [ -n "$llvm" ]
    for runtime in -lstdc++ "-static-libgcc -l:libstdc++.a" "-Wl,--no-as-needed $llvm -lstdc++" \
        "-Wl,--no-as-needed -l:libunwind.so.8 -lstdc++"; do
        # shellcheck disable=SC2086
        build_core thrower $runtime
        [ "$(record ./thrower)" = "caught 100" ]
        counted api_apply 150
    done
}

@test "gdb sees through a thunk" {
    build_core steps
    record ./steps 1 1 gate 3>&- &
    wait_until test -s gate.reached
    run gdb -batch -p "$(cat gate.reached)" -ex backtrace
    touch gate
    wait $!
    [[ $output != *"Operation not permitted"* ]] || skip "ptrace is restricted"
    [[ $output == *api_apply*work*main* ]]
}

@test "calls are counted in strict seccomp mode, behind an unseen filter and without the counter" {
    build_core sandbox
    for how in strict filter no-counter; do
        [ "$(record ./sandbox "$how")" = "all right" ]
        counted api_step 201000
    done
}

@test "the child of a raw clone is a process of its own" {
    build_core sandbox
    [ "$(record ./sandbox raw-clone)" = "all right" ]
    counted api_step 201000
    report_holds '.processes | length == 2'
}

@test "calls are counted in new pid and IPC namespaces, also after exec" {
    needs_user_namespaces
    build_core steps
    build_core sandbox
    for how in pids ipc; do
        record ./sandbox "$how" /bin/sh -c './steps 10 3; ./steps 5' 2>err
        counted api_step 201035
        run ! grep ld.so err
    done
}

@test "a program in a root without the guest is followed by breakpoints" {
    needs_user_namespaces
    build_core sandbox
    cc -O2 -static -pthread -o alone "$WORKLOADS/core/steps.c" "$WORKLOADS/core/api.c"
    [ "$(record ./sandbox chroot /alone 7)" = "all right" ]
    report_holds '[.apis[].calls] | add == 201007'
}

@test "after dropping root, the program and what it execs are unharmed and counted" {
    [ "$(id -u)" = 0 ] || skip "needs root"
    build_core sandbox
    printf 'api_step\nsetlocale\n' >list
    [ "$(record ./sandbox nobody /bin/sh -c '/bin/echo fine 2>&1')" = fine ]
    counted api_step 201000
    report_holds 'any(.apis[]; .symbol == "setlocale")'
}

@test "a setuid child keeps its privileges, and is named" {
    [ -u /usr/bin/passwd ] || skip "passwd is not setuid"
    echo getpid >list
    # shellcheck disable=SC2016
    run -0 as_ordinary_user sh -c 'cua-lt -c -E list sh -c "passwd -S" 2>err >out
        [ "$(passwd -S)" = "$(cat out)" ] && cat err'
    [[ $output == *"passwd runs with other privileges"* ]]
}

@test "without the counter as clock source, the kernel's clock serves" {
    needs_user_namespaces
    build_core steps
    echo kvm-clock >source
    (sleep 0.2 && touch gate) 3>&- &
    unshare -rm sh -c 'mount --bind source /sys/devices/system/clocksource/clocksource0/current_clocksource &&
        exec cua-lt -c -E list --save trace ./steps 1000 1 gate'
    counted api_step 2000
    report_holds '.wall_ns as $wall | .apis[] | select(.symbol == "api_apply") | .total_ns | . > 0 and . < $wall'
}

@test "cua runs inside cua" {
    build_core steps
    cua run -q -o outer cua-lt -c -E list --save trace ./steps 9
    counted api_step 9
}

@test "under a small limit of address space, breakpoints stand in for the guest" {
    [ -z "${CUA_SANITIZED:-}" ] || skip "the sanitizers need more address space"
    build_core steps
    record sh -c 'ulimit -v 100000; ./steps 7'
    counted api_step 7
    (ulimit -v 200000 && record ./steps 8)
    counted api_step 8
}

@test "a limit on memory that a program sets for itself is all its own, and its children's" {
    [ -z "${CUA_SANITIZED:-}" ] || skip "the sanitizers need more address space"
    cat >limits.sh <<'EOF'
ulimit "$1" "$2"
text=$(seq 200000)
echo "${#text} $(ulimit -S "$1") $(ulimit -H "$1")"
grep -E 'address space|data size' /proc/self/limits
ulimit "$1" $(($2 + 4)) 2>/dev/null || echo refused
EOF
    cat >limits.py <<'EOF'
import resource as r
print(r.prlimit(0, r.RLIMIT_AS, (200 << 20, 300 << 20)), r.prlimit(0, r.RLIMIT_AS))
print(len(bytearray(100 << 20)))
try:
    bytearray(200 << 20)
except MemoryError:
    print("too much")
EOF
    build_core limited
    for line in "bash limits.sh -"{"v 100000","d 20000"} "/usr/bin/python3 limits.py" ./limited; do
        $line >plain
        for tracer in "cua run -q -o trace" record; do
            # shellcheck disable=SC2086
            $tracer $line >traced
            diff plain traced
        done
    done
}

@test "flags that assembly takes and returns pass through a probe" {
    build_core flags
    record ./flags
    counted api_flip 20000
}

@test "gates are switched under running threads, there and back, and no call changes" {
    build_core crowd -std=c++17 -lstdc++
    echo '*member*' >>list
    calls=$(record ./crowd)
    report_holds ".lost_events == 0 and ([.apis[].calls] | add) == $calls
                  and ([.apis[].unfinished] | add) == 0"
}

@test "every bit of the arguments and the result reaches the call log" {
    build_core registers
    cua-lt -x api_mix -o log ./registers >expected
    sed -n 's/^registers->//p' log | diff -q expected -
}

@test "mlockall locks the program's memory and not cua's, also under a limit" {
    cc -o locker "$WORKLOADS/core/locker.c"
    ./locker >expected
    cua run -q ./locker | diff expected -
    echo mlockall >list
    record ./locker | diff expected -
    counted mlockall 4
    for limit_kb in 0 64 "$(ulimit -l)"; do
        as_ordinary_user bash -c "ulimit -l $limit_kb && diff <(./locker) <(cua run -q ./locker)"
    done
}

@test "fexecve, execveat and syscall take the guest along, and are counted themselves" {
    build_core execs
    printf '%s\n' fexecve execveat syscall >>list
    record ./execs
    counted api_step 5
    counted fexecve 2 1
    counted execveat 2 1
    counted syscall 4 2
    report_holds '.processes | length == 1'
}

@test "an IFUNC resolver may call wrapped functions before the guest is relocated" {
    cc -O2 -fPIC -shared -Wl,-z,now -o libapi.so "$WORKLOADS/core/resolver.c"
    echo 'int api_chosen(void); int main(void) { return api_chosen(); }' >main.c
    cc -o main main.c -L. -lapi -Wl,-rpath,"$PWD"
    echo api_chosen >list
    cua run -q -o trace ./main
    record ./main
    counted api_chosen 1
}

@test "wild pointers give EFAULT, and select may be told of more descriptors than its sets hold" {
    build_core pointers
    echo 'int main(void) { return 1; }' | cc -static -o static -x c -
    ./pointers ./static
    cua run -q -o trace --threshold 1us ./pointers ./static
    record ./pointers ./static
}
