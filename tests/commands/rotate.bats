#!/usr/bin/env bats
# cua attach as a flight recorder.
# shellcheck disable=SC2154,SC2034  # pid, target and tracer are shared with attach.bash

load common
load attach

setup() {
    common_setup
    need_ptrace
    cc -O2 -g -o service "$WORKLOADS/attach/service.c"
    background ./service config >port
    wait_until test -s port
    start_target ./service "$(cat port)" 2000
}

# start_recorder OPTION...: into svc.NNNNNN.trace.
start_recorder() {
    background cua attach -o svc.trace "$@" "$target" 2>err
    tracer=$pid
}

has_segment() {
    [ -e "$(printf 'svc.%06d.trace' "$1")" ]
}

has_segment_after() {
    local all=(svc.*.trace)
    [[ ${all[-1]} > $1 ]]
}

# Lets one request time out, and ends the recording three segments later.
stall_and_end() {
    touch stall
    wait_until grep -q "timed out" out
    local so_far=(svc.*.trace)
    wait_until has_segment $((${#so_far[@]} + 3))
    end_cua
}

@test "the story of the manual: the segment in which the configuration server timed out is found" {
    start_recorder -x fetch_config --rotate-calls handle_message:10 --keep 50
    wait_until has_segment 4
    stall_and_end

    for segment in svc.*.trace; do
        [ "$(api_field "$segment" fetch_config max_ns)" -lt 1900000000 ] || spike=$segment
    done
    [ "$(api_field "$spike" handle_message calls)" = 10 ]
    cua report "$spike" | tee report
    head -n 3 report | tr '\n' ' ' | grep "127.0.0.1:$(cat port)" | grep fetch_config

    cua report svc.*.trace | tee report
    grep -F "$spike" report
    grep -F "$spike" err
    run -1 cua diff svc.000002.trace "$spike"
    [[ $output == *"127.0.0.1:$(cat port)"* ]]
}

@test "segments are whole traces, and together they are the recording" {
    start_recorder -q -x handle_message --rotate 200ms
    wait_until has_segment 2
    touch stall
    wait_until grep -q "timed out" out
    so_far=(svc.*.trace)
    wait_until has_segment $((${#so_far[@]} + 3))
    end_cua TERM

    in_socket=0
    for segment in svc.*.trace; do
        cua report --json "$segment" >one.json
        jq -e '(.truncated | not) and .processes[0].argv[0] == "./service"' one.json
        in_socket=$((in_socket + $(jq '.breakdown.socket // 0' one.json)))
    done
    [ "$in_socket" -gt 1500000000 ]
    cua report --json svc.*.trace >all.json
    jq -c '.apis, .breakdown' all.json
    jq -e '(.processes | length == 1) and .apis[0].unfinished <= 1 and .apis[0].max_ns > 1.9e9' all.json
}

@test "--min-duration takes nothing from a call that crosses a cut" {
    start_recorder -q -x handle_message --rotate 200ms --min-duration 1s
    wait_until has_segment 2
    stall_and_end
    cua report --json svc.*.trace >all.json
    jq -c '.apis, .slowest_calls' all.json
    jq -e '.apis[0] | .unfinished <= 1 and .max_ns > 1.9e9 and .self_ns > 1.9e9' all.json
}

@test "--rotate-calls is exact with --min-duration" {
    start_recorder -q --rotate-calls handle_message:3 --min-duration 1h
    wait_until has_segment 4
    end_cua
    for segment in svc.00000[123].trace; do
        [ "$(api_field "$segment" handle_message calls)" = 3 ]
        cua top "$segment" | grep 'only counted and summed'
    done
}

@test "--keep bounds the disk, and spares the files of an earlier recording" {
    cua attach -q -o svc.trace --rotate 1s --duration 10ms "$target"
    start_recorder -q --rotate 50ms --keep 3
    wait_until has_segment_after svc.000010.trace
    end_cua HUP
    segments=(svc.*.trace)
    [ "${#segments[@]}" = 4 ]
    [ "${segments[0]}" = svc.000001.trace ]
    [[ ${segments[1]} > svc.000007.trace ]]
    cua report "${segments[@]}"
}

@test "segments can be JSON" {
    cua attach -q -o svc.json -x handle_message --rotate 100ms --duration 250ms "$target"
    jq -e . svc.000001.json >/dev/null
    cua report --json svc.*.json | jq -e '.apis[0].calls > 0'
}
