#!/usr/bin/env bats
# cua report on real traces: its forms, its filters and its errors.

load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    printf '%s\n' '#!/bin/bash' 'for _ in 1 2 3; do sleep 0.1; done' 'flock data.lock sleep 0.4 &' \
        'until ! flock -n data.lock true; do :; done' 'flock data.lock true' 'exit 3' >job.sh
    chmod +x job.sh
    cua run -q ./job.sh $'caf\xe9 \e[2J' || [ $? = 3 ]
}

setup() {
    common_setup
    cp "$BATS_FILE_TMPDIR/cua.trace" .
}

validate() {
    /usr/bin/python3 -m jsonschema "$ROOT/docs/schemas/report.schema.json"
}

@test "the JSON keeps to its schema, with waits and with calls" {
    cua report --json | validate
    cua report --json --only lock --top 1 | validate
    cua-lt -c -e 'malloc+free' --save calls.trace ls / >/dev/null 2>&1
    cua report --json calls.trace | validate
    cua report --json | jq 'del(.hotspots[0].target)' | run ! validate
}

@test "the breakdowns sum to the times that they split" {
    cua report --json | jq -e '(.breakdown | add) == .wall_ns
        and ([.phases[][]] | add) == .wall_ns
        and all(.processes[]; (.breakdown | add // 0) == .end_ns - .start_ns)
        and .processes[0].exit_status == 3'
}

@test "a loop's processes are one row" {
    cua report --json |
        jq -e '.commands[] | select(.site | endswith("job.sh:2")) | .runs == 3 and .command == "sleep 0.1"'
}

@test "the text has every section, fits one screen and holds no escape" {
    COLUMNS=80 cua report >text
    for heading in Breakdown Phases 'Hot spots' Commands Processes; do grep "^$heading" text; done
    [ "$(wc -l <text)" -le 45 ]
    [ "$(wc -L <text)" -le 80 ]
    run ! grep $'\e' text
}

@test "--only keeps the hot spots of those categories" {
    cua report --json --only lock,dns |
        jq -e '(.hotspots | map(.category) | unique) == ["lock"] and (.verdict | test("data.lock"))'
    cua report --only dns | grep '^None of the .* went to DNS'
}

@test "--pid, --tid, --from and --to narrow the analysis" {
    pid=$(cua report --json | jq '[.processes[] | select(.argv == ["sleep", "0.1"])][0].pid')
    for option in --pid --tid; do
        cua report --json $option "$pid" | jq -e '.processes as [$p] | (.processes | length) == 1
            and .wall_ns == $p.end_ns - $p.start_ns and .breakdown.sleep > 90e6'
    done
    cua report --json --from 50ms --to 250ms | jq -e '.wall_ns == 200e6 and .from_ns == 50e6'
}

@test "what a filter cannot match is an error that says so" {
    run -2 cua report --only locks
    [[ $output == *"'locks' is not a category; choose from cpu, runqueue"* ]]
    run -2 cua report --pid 4999999
    [[ $output == *"no process 4999999"* ]]
    run -2 cua report --from 3600s
    [[ $output == *"choose a range within"* ]]
    run -2 cua report missing.trace
    [[ $output == *missing.trace* ]]
}

@test "among segments, the one with the spike is pointed out" {
    /usr/bin/python3 -c '
import fcntl, os, time
while True:
    time.sleep(0.02)
    with open("data.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)' 3>&- &
    service=$!
    wait_until test -e data.lock
    cua attach -q --duration 300ms -o 1.trace $service
    cua attach -q --duration 300ms -o 2.trace $service
    flock data.lock cua attach -q --duration 600ms -o 3.trace $service
    cua attach -q --duration 300ms -o 4.trace $service
    kill $service
    cua report --json ./?.trace >report.json
    validate <report.json
    jq -e '[.segments[] | select(.why | test("data.lock")).path] == ["./3.trace"]' report.json
    cua report ./?.trace | grep -A3 '^Segments' | grep 3.trace
    cua diff 2.trace 3.trace | head -1 | grep data.lock
}
