# For the tests that use tests/workloads/core.
# shellcheck shell=bash

# build_core NAME [FLAG...]: leaves ./NAME, libapi.so and a list of its functions.
build_core() {
    cc -O2 -fexceptions -fPIC -shared -o libapi.so "$WORKLOADS/core/api.c"
    echo 'api_*' >list
    cc -O2 -pthread -I"$ROOT" -o "$1" "$WORKLOADS/core/$1".c* -L. -lapi -Wl,-rpath,"$PWD" "${@:2}"
}

# record [OPTION...] PROGRAM...: into ./trace.
record() {
    cua-lt -c -E list --save trace "$@"
}

# report_holds FILTER: the jq filter is true of the report of ./trace.
report_holds() {
    cua report --json trace >report.json
    jq -e "$1" report.json || {
        jq -c . report.json
        return 1
    }
}

# counted SYMBOL CALLS [UNFINISHED]: and no event was lost.
counted() {
    report_holds ".lost_events == 0 and ([.apis[] | select(.symbol == \"$1\") | [.calls, .unfinished]]
                  == [[$2, ${3:-0}]])"
}
