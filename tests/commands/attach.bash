# For the tests that attach to the programs of tests/workloads/attach.
# shellcheck shell=bash disable=SC2034  # the tests read target

started=()

# build_attach NAME: leaves ./NAME, libapi.so and a list of its functions.
build_attach() {
    cc -O2 -fPIC -shared -o libapi.so "$WORKLOADS/attach/api.c"
    echo 'api_*' >list
    cc -O2 -g -pthread -o "$1" "$WORKLOADS/attach/$1.c" -L. -lapi -Wl,-rpath,"$PWD"
}

# background COMMAND...: sets $pid. What still runs is killed when the test ends.
background() {
    "$@" <&0 3>&- &
    pid=$!
    started+=("$pid")
}

teardown() {
    tail -n 3 out err 2>/dev/null || true
    local one
    for one in "${started[@]}"; do
        if jobs -p | grep -qx "$one"; then
            kill -KILL "$one"
            wait "$one" || true
        fi
    done 2>/dev/null
}

# start_target COMMAND...: sets $target, once the program has written "ready" to ./out.
start_target() {
    background "$@" >out
    target=$pid
    wait_until grep -q ready out
}

# start_obedient [WRAPPER...]: see obedient.c, and `tell`.
start_obedient() {
    mkfifo orders
    exec 7<>orders
    start_target "$@" ./obedient <orders 7>&-
}

has_more_lines_than() {
    [ "$(wc -l <out)" -gt "$1" ]
}

# tell ORDER ANSWER
tell() {
    local before
    before=$(wc -l <out)
    echo "$1" >&7
    wait_until has_more_lines_than "$before"
    [ "$(tail -n 1 out)" = "$2" ]
}

# start_cua COMMAND...: sets $tracer, once it has begun to write ./trace and so has stopped the target.
start_cua() {
    rm -f trace
    background "$@" 2>err 7>&-
    tracer=$pid
    wait_until test -s trace
}

# end_cua [SIGNAL]
end_cua() {
    kill -"${1:-INT}" "$tracer"
    wait "$tracer"
}

text_of() {
    /usr/bin/python3 "$WORKLOADS/attach/text.py" "$1"
}

status_field() {
    awk -v name="$2:" '$1 == name { print $2 }' "/proc/$1/status"
}

# A test is no ancestor of cua's target in the way that Yama wants.
need_ptrace() {
    local scope
    scope=$(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null || echo 0)
    [ "$scope" = 0 ] || { [ "$(id -u)" = 0 ] && [ "$scope" != 3 ]; } || skip "Yama forbids attaching"
}
