# The workload that the tests of rankings and of ltrace's output share.
# shellcheck shell=bash

# build_store: leaves store, libstore.so and its list in the current folder.
build_store() {
    cc -O0 -g -fPIC -shared -o libstore.so "$WORKLOADS/store/lib.c"
    cc -O0 -g -pthread -o store "$WORKLOADS/store/main.c" -L. -lstore -Wl,-rpath,"$PWD"
    echo 'store_*' >list
}

# ranked HEADING: the names, in order, of the table on stdin whose heading starts so.
ranked() {
    sed -n "/^$1/,/^\$/p" | sed '1,2d; /^$/d; s/  \[[^]]*\]$//; s/.*  //' | paste -sd,
}

# calls_of TRACE: "SYMBOL CALLS" for each function, by name.
calls_of() {
    cua report --json "$1" | jq -r '[.apis[] | "\(.symbol) \(.calls)"] | sort | join(",")'
}
