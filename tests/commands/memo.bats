#!/usr/bin/env bats
# What the processes of a tree share, so that only the first pays for it, is true of the others too.
# The pauses let the tracer hear of a first process before the next one starts.

load common

setup() {
    common_setup
}

record() {
    cua run -q -o run.trace "$@"
    cua report --json run.trace >report.json
    jq -e '.lost_events == 0' report.json
}

@test "each process has its own environment, whether or not another had it before" {
    # shellcheck disable=SC2016
    record sh -c 'for round in 1 2; do
        for zone in $(seq 300); do TZ=zone$zone /bin/true "$zone"; done; sleep 0.5; done'
    jq -e '[.processes[] | select(.argv[0] == "/bin/true")] | length == 600 and
        all("TZ=zone\(.argv[1])" as $own | .environment | index($own))' report.json
}

@test "a program that is replaced under its name is looked at again" {
    echo 'int main(void) { return 0; }' >empty.c
    cc -o dynamic empty.c
    cc -static -o static empty.c
    record sh -c 'cat dynamic >program; chmod +x program; ./program; ./program
        cat static >program; ./program; true'
    jq -e '[.processes[] | select(.argv[0] == "./program") | .libraries != []] == [true, true, false]' report.json
    jq -e '.notes | tostring | test("linked statically")' report.json
}

@test "a stripped program's wait for a child has one site each time, and its twin keeps its line" {
    printf '%s\n' '#include <stdlib.h>' 'int main(void) { return system("sleep 0.3"); }' >parent.c
    mkdir stripped whole
    cc -g -o whole/parent parent.c
    strip -o stripped/parent whole/parent
    record sh -c 'stripped/parent; stripped/parent; stripped/parent; whole/parent; true'
    cua export --format json run.trace >trace.json
    jq -e '[.events[] | select(.type == "wait" and .call == "system") | .site] | unique |
        length == 2 and (.[0] | startswith("parent+0x")) and .[1] == "parent.c:2"' trace.json
}
