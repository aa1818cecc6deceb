#!/usr/bin/env bats
# cua diff and cua run --baseline on real traces.

load common

# record TRACE PAUSE: a job with a temporary name in it, whose second pause is PAUSE seconds.
record() {
    PAUSE=$2 cua run -q -o "$1" bash "$BATS_FILE_TMPDIR/job.sh"
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >job.sh <<'END'
file=$(mktemp)
sleep 0.2
sleep "$PAUSE"
rm "$file"
END
    record base.trace 0.3
    record slow.trace 1.0
}

setup() {
    common_setup
    cp "$BATS_FILE_TMPDIR"/*.trace .
}

@test "a regression fails the gate and is led by its cause" {
    run -1 cua diff base.trace slow.trace
    [[ ${lines[0]} == *" slower; "*" of that is sleeping, \"sleep 1.0\", started from job.sh:3." ]]
    [[ ${lines[-1]} == Regression* ]]
}

@test "the same run, a faster one and one within the tolerance pass" {
    run -0 cua diff base.trace base.trace
    [[ ${lines[0]} == "No change"* ]]
    run -0 cua diff --tolerance 5000% slow.trace base.trace
    [[ ${lines[0]} == *" faster; "* ]]
    run -0 cua diff --tolerance 5000% base.trace slow.trace
}

@test "a run that was suspended for a while is no regression" {
    cua export --format json slow.trace | jq '
        first(.events[] | select(.type == "wait" and .category == "sleep" and .duration_ns > 7e8)) as $pause |
        first(.events[] | select(.type == "thread_start" and .id == $pause.thread)) as $sleeper |
        .events |= map(if . == $sleeper then ., {type: "stop", process, start_ns: $pause.start_ns,
            duration_ns: 8e8} else . end)' >suspended.json
    run -0 cua diff --tolerance 50% base.trace suspended.json
    run -1 cua diff --tolerance 50% base.trace slow.trace
}

@test "pids and temporary names do not break a match" {
    run -1 cua diff --json base.trace slow.trace
    jq -e '.regressed and .wall.delta_ns > 500e6 and all(.commands[]; .base_count == .new_count)
        and any(.commands[]; .name | startswith("rm "))' <<<"$output"
}

@test "a folder's spread is the noise" {
    mkdir repeats
    cp base.trace slow.trace repeats
    echo "not a trace" >repeats/README
    : >repeats/1.log
    run -0 cua diff --json repeats slow.trace
    jq -e '.base.runs == 2 and .wall.noise_ns > 500e6' <<<"$output"
    : >repeats/3.trace
    run -2 cua diff repeats slow.trace
}

@test "a slower function fails the gate and is named" {
    cua run -q -o base.trace -e nanosleep sleep 0.1
    cua run -q -o slow.trace -e nanosleep sleep 0.6
    run -1 cua diff --json base.trace slow.trace
    jq -e '.apis[0].regressed and (.verdict | test("nanosleep"))' <<<"$output"
}

@test "Markdown links to the report, and a command stays text" {
    cua run -q -o slow.trace sh -c 'sleep 1.2 # `|` <b> @all'
    run -1 cua diff --markdown --report-url 'https://ci.example/a b).html' base.trace slow.trace
    [ "${lines[0]}" = "### cua: regression" ]
    [ "${lines[-1]}" = "[Open the HTML report](https://ci.example/a%20b%29.html)" ]
    [ "$(grep '^|' <<<"$output" | tr -cd '|\n' | sort -u)" = "|||||||" ]
}

@test "run --baseline adds the diff and leaves the status alone" {
    run -0 env PAUSE=1.0 cua run --baseline base.trace bash "$BATS_FILE_TMPDIR/job.sh"
    [[ $output == *"went to sleeping"*" slower; "* ]]
}

@test "bad operands and options are errors, not regressions" {
    mkdir empty
    run -2 cua diff base.trace
    run -2 cua diff base.trace missing.trace
    run -2 cua diff empty base.trace
    [[ $output == *"holds no trace"* ]]
    run -2 cua diff --tolerance 0.2 base.trace slow.trace
    [[ $output == *"like 20%"* ]]
    run -2 sh -c 'cua diff base.trace slow.trace >/dev/full'
}

@test "a file's name in an error cannot steer the terminal" {
    mkdir repeats
    echo damaged >repeats/$'\e[2J'.trace
    run -2 cua diff repeats base.trace
    [[ $output == *'repeats/\x1b[2J.trace'* ]]
}
