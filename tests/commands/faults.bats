#!/usr/bin/env bats
# When the program, cua or the machine fails.

load common
load core

setup() {
    common_setup
    build_core steps
}

@test "a program that is killed leaves all its calls, and the one in flight as unfinished" {
    for mode in auto breakpoint; do
        rm -f gate.reached
        record --probe "$mode" ./steps 5000 1 gate 3>&- &
        wait_until test -s gate.reached
        sleep 0.1
        kill -KILL "$(cat gate.reached)"
        wait $! && false || [ $? = 137 ]
        counted api_step 5000
        counted api_apply 1 1
        report_holds '.apis[] | select(.symbol == "api_apply") | .total_ns > 90e6'
    done
}

@test "when cua is killed the program runs to its end, and no shared memory stays" {
    cua-lt -c -E list --save trace ./steps 3000000 2 gate >out 3>&- &
    tracer=$!
    wait_until test -s gate.reached
    segments() { awk -v pid="$tracer" '$5 == pid' /proc/sysvipc/shm | wc -l; }
    [ "$(segments)" = 1 ]
    kill -KILL "$tracer"
    touch gate
    wait_until grep -q "all right" out
    none_left() { [ "$(segments)" = 0 ]; }
    wait_until none_left
    report_holds '.truncated and .apis[0].calls > 0'
}

@test "a stopped cua holds the program up, and loses nothing" {
    cua-lt -c -E list --save trace ./steps 500000 1 gate 3>&- &
    wait_until test -s gate.reached
    kill -STOP $!
    touch gate
    sleep 0.3
    kill -CONT $!
    wait $!
    counted api_step 1000000
}

@test "when the disk fills the program carries on, and cua says what was lost" {
    run -0 bash -c 'ulimit -f 1024; exec cua-lt -c -E list --save trace ./steps 5000000'
    [[ $output == *"all right"*"5,000,000"*trace* ]]
    report_holds '.truncated and .apis[0].calls > 0'
    run -0 cua-lt -E list --perf /dev/full ./steps 1000
    [[ $output == *"all right"*"No space left"* ]]
}

@test "when the pipe of the [perf] lines closes, the program and the trace carry on" {
    cua-lt -E list --save trace ./steps 1000000 2>&1 >out | head -1 >first
    [ "${PIPESTATUS[0]}" = 0 ]
    grep -F '[perf](steps) (api_step)' first
    grep "all right" out
    counted api_step 1000000
}

@test "a program that writes over its ring cannot crash cua or spoil the trace file" {
    build_core scribbler
    for seed in $(seq 30); do
        run -0 record ./scribbler "$seed"
        report_holds '.truncated | not'
    done
}

@test "the tracer's memory does not grow with the calls" {
    [ -z "${CUA_SANITIZED:-}" ] || skip "the sanitizers have their own memory"
    cua-lt -c -E list --save /dev/null ./steps 10000000 3 gate 3>&- &
    wait_until test -s gate.reached
    peak_kb=$(awk '/^VmHWM/ {print $2}' "/proc/$!/status")
    touch gate
    wait $!
    [ "$peak_kb" -lt 65536 ]
}
