#!/usr/bin/env bats
# cua attach and cua-lt -p: what they record, and that the process never notices.
# shellcheck disable=SC2154  # attach.bash sets pid, target and tracer

load common
load core
load attach

setup() {
    common_setup
    need_ptrace
}

busy_ends_well() {
    kill "$target" || true
    wait "$target" || true
    cat out
    [ "$(tail -n 1 out)" = ok ]
}

has_calls() {
    [ "$(api_field trace api_step calls)" -gt 0 ]
}

has_strcspn_calls() {
    tell "call 1" 1
    [ "$(api_field trace strcspn calls)" -gt 0 ]
}

is_in_state() {
    [ "$(status_field "$target" State)" = "$1" ]
}

@test "sampling names a wait's target, follows old and new children, and never traces" {
    mkfifo gate other
    start_target bash -c 'cat other & echo ready; cat gate; cat gate'
    start_cua cua attach -q -o trace "$target"
    sleep 0.3
    [ "$(status_field "$target" TracerPid)" = 0 ]
    echo >gate
    sleep 0.5
    end_cua
    echo >gate
    echo >other
    report_holds '[.processes[].argv | join(" ")] | index("cat other") and
                  (map(select(. == "cat gate")) | length == 2)'
    report_holds '.hotspots + .background | any(.sampled and (.target | endswith("gate")))'
}

@test "--exact times each system call, names its target, and says what it costs" {
    build_attach obedient
    start_obedient
    start_cua cua attach --exact -o trace "$target"
    for _ in 1 2 3; do
        sleep 0.05
        tell "call 1" 1
    done
    end_cua
    grep 'stopped the threads twice for each of' err
    report_holds '.hotspots | any((.sampled | not) and .count >= 3 and (.target | endswith("orders")))'
}

@test "calls are counted in the process, in its children and in a library opened later" {
    build_attach obedient
    echo 'int plugin_work(int x) { return x + 1; }' | cc -fPIC -shared -x c -o plugin.so -
    echo plugin_work >>list
    start_obedient
    for command in "cua attach -q -E list -o trace" "cua-lt -c -E list --save trace -p"; do
        # shellcheck disable=SC2086
        start_cua $command "$target"
        tell "call 100" 1
        tell "fork 10" 1
        tell "open $PWD/plugin.so" 5
        end_cua
        counted api_version 110
        counted plugin_work 5
    done
}

@test "a process that is still loading its libraries has its IFUNCs probed all the same" {
    build_attach obedient
    # The loader waits in its open of the first library, which then turns out to be empty.
    mkfifo orders slow.so
    exec 7<>orders
    background env LD_PRELOAD="$PWD/slow.so" ./obedient <orders >out 2>/dev/null
    loading=$pid
    wait_until grep -q obedient "/proc/$loading/comm"
    background cua attach -q -x strcspn -o trace "$loading"
    recorder=$pid
    wait_until grep -q "^TracerPid:.$recorder" "/proc/$loading/status"
    : >slow.so
    wait_until grep -q ready out
    wait_until has_strcspn_calls
    kill "$recorder"
    wait "$recorder"
}

@test "cua-lt -p logs the program's own library calls by default" {
    build_attach obedient
    start_obedient
    start_cua cua-lt --save trace -o log -p "$target"
    tell "call 3" 1
    end_cua
    tell "call 3" 1
    [ "$(grep -c 'obedient->api_version(.* = 1$' log)" = 3 ]
}

@test "a library that was deleted or replaced on disk is probed as it was loaded" {
    build_attach obedient
    start_obedient
    echo 'int api_padding(int x) { return x * 7; }' >padding.c
    for change in "rm libapi.so" \
        "cc -O0 -DVERSION=2 -fPIC -shared -o libapi.so padding.c $WORKLOADS/attach/api.c"; do
        $change
        start_cua cua attach -q -E list -o trace "$target"
        tell "call 7" 1
        end_cua
        counted api_version 7
    done
}

@test "a process in other mount and pid namespaces has its own files resolved" {
    unshare -rmpf true || skip "namespaces are not allowed here"
    build_attach obedient
    mkdir inside
    cc -O0 -DVERSION=2 -fPIC -shared -o inside/libapi.so "$WORKLOADS/attach/api.c"
    start_obedient unshare -rmpf --kill-child sh -c 'mount --bind inside/libapi.so libapi.so; exec "$0"'
    read -r inner <"/proc/$target/task/$target/children" || true
    start_cua cua attach -q -E list -o trace "$inner"
    tell "call 7" 2
    tell "fork 2" 2
    end_cua
    counted api_version 9
    report_holds ".processes[0].pid == $inner"
}

@test "a process whose main thread has ended can be attached to" {
    build_attach obedient
    start_obedient
    tell leave 0
    wait_until is_in_state Z
    start_cua cua attach -q -E list -o trace "$target"
    tell "call 7" 1
    end_cua
    tell "call 1" 1
    counted api_version 7
}

@test "after every kind of end, the text is byte for byte what it was" {
    build_attach busy
    start_target ./busy
    text_of "$target" >before
    cua attach -q -E list -x 'str*' -o trace --duration 100ms "$target"
    text_of "$target" | diff before -
    for signal in INT TERM HUP; do
        start_cua cua attach -q -E list -o trace "$target"
        wait_until has_calls
        [ "$(text_of "$target")" != "$(cat before)" ]
        end_cua "$signal"
        text_of "$target" | diff before -
        report_holds '(.truncated | not) and (.apis | length > 0)'
    done
    busy_ends_well
}

@test "a stopped process stays stopped, and goes on when continued" {
    build_attach obedient
    start_obedient
    kill -STOP "$target"
    wait_until is_in_state T
    echo "call 1" >&7
    for options in "" --exact "-E list"; do
        # shellcheck disable=SC2086
        cua attach -q $options -o trace --duration 50ms "$target"
        wait_until is_in_state T
    done
    [ "$(cat out)" = ready ]

    start_cua cua attach -q -E list -o trace "$target"
    kill -CONT "$target"
    wait_until has_more_lines_than 1
    kill -STOP "$target"
    sleep 0.1
    end_cua
    wait_until is_in_state T
    counted api_version 1
}

@test "hundreds of attach cycles go unnoticed by a busy program" {
    build_attach busy
    start_target ./busy
    text_of "$target" >before
    for cycle in $(seq "${CUA_ATTACH_CYCLES:-500}"); do
        if ((cycle % 5)); then
            cua attach -q -E list -o trace --duration 5ms "$target"
        else
            cua attach -q -E list --exact -o trace --duration 5ms "$target"
        fi 2>err
    done
    text_of "$target" | diff before -
    busy_ends_well
}

@test "a system call that comes back early by itself is not made again" {
    build_attach cut_short
    mkfifo orders
    exec 7<>orders
    for way in file-limit reset own-eintr broken-pipe; do
        : >out
        start_target ./cut_short "$way" <orders 7>&-
        start_cua cua attach -q --exact -o trace "$target"
        tell go ok
        wait "$tracer"
    done
}

@test "redis under load fails no request" {
    command -v redis-check-rdb || skip "there is no redis"
    ln -s "$(command -v redis-check-rdb)" redis-server # one program, which goes by its name
    port=$(/usr/bin/python3 -c \
        'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
    background ./redis-server --bind 127.0.0.1 --port "$port" --save '' >redis.log
    server=$pid
    wait_until grep -q 'Ready to accept' redis.log
    background redis-cli -p "$port" -r -1 incr counter >answers 2>&1
    client=$pid
    for options in "" --exact "-x processCommand" "-e @MAIN"; do
        for _ in 1 2 3; do
            redis-cli -p "$port" bgsave
            # shellcheck disable=SC2086
            cua attach -q $options -o trace --duration 100ms "$server"
        done
    done
    report_holds '.apis | any(.symbol == "epoll_wait" and .calls > 0)'
    kill "$client"
    # The client's last line may be cut off.
    head -n -1 answers | awk '$0 != NR { exit 1 } END { exit NR < 100 }'
    [ "$(redis-cli -p "$port" ping)" = PONG ]
}

@test "a terminal shows a live summary, and Ctrl-C prints the report" {
    background sleep 100
    run -0 /usr/bin/python3 "$WORKLOADS/attach/watch.py" cua attach -o trace "$pid"
    [[ $output == *"Ctrl-C ends"*"<erased>"*"Ctrl-C ends"* ]]
    [[ ${output##*<erased>} == *"sleep"* && ${output##*<erased>} != *"Ctrl-C ends"* ]]
}

@test "a process that ends midway is named, and what was recorded is kept" {
    build_attach obedient
    for options in "-E list" ""; do
        rm -f orders
        start_obedient
        # shellcheck disable=SC2086
        start_cua cua attach -q $options -o trace "$target"
        tell "call 4" 1
        echo "exit 3" >&7
        wait "$tracer"
        grep -E "Process $target (ended|exited with status 3) while cua was attached" err
        report_holds '.truncated | not'
        [ -z "$options" ] || counted api_version 4
    done
}

@test "no such process, and one that is traced already, each get their own message" {
    echo earlier >trace
    run -125 cua attach -o trace 4194304
    [[ $output == *"there is no process 4194304"* ]]
    [ "$(cat trace)" = earlier ]

    background sleep 100
    sleeper=$pid
    start_cua cua attach -q --exact -o trace "$sleeper"
    run -125 cua-lt -p "$sleeper"
    [[ $output == *"is already traced by process $tracer (cua)"* ]]
    cua attach -q -o sampled --duration 10ms "$sleeper"
    end_cua
}

@test "another user's process, and missing capabilities, each get their own message" {
    background sleep 100
    run as_ordinary_user cua attach "$pid"
    [[ $status == 125 && $output == *"belongs to another user (root)"*sudo* ]]

    background setpriv --reuid=65534 --regid=65534 --clear-groups sleep 100
    wait_until grep -q sleep "/proc/$pid/comm"
    run -125 setpriv --bounding-set=-sys_ptrace --inh-caps=-sys_ptrace cua attach --exact "$pid"
    [[ $output == *"--cap-add=SYS_PTRACE"* ]]
}

@test "a process with a seccomp filter is never killed for the sake of probes" {
    build_attach obedient
    start_obedient
    tell filter 0
    run setpriv --bounding-set=-sys_admin --inh-caps=-sys_admin true
    [ "$status" = 0 ] && weak=(setpriv --bounding-set=-sys_admin --inh-caps=-sys_admin) || weak=()
    run -125 "${weak[@]}" cua attach -q -E list --duration 10ms "$target"
    [[ $output == *"has a seccomp filter"* ]]
    tell "call 1" 1
    run cua attach -q -E list --duration 10ms "$target"
    tell "call 1" 1
}

@test "bad options are refused by name" {
    for usage in "|one process id" "abc|not a process id" "1 --keep 3|needs --rotate" \
        "1 --rotate 1ms|at least 50" "1 --rotate-calls main|handle_message:100" \
        "1 --rotate 1s --rotate-calls a:1|not both" "1 --rotate 1s --keep 0|number of segments" \
        "1 --rotate 1s -o missing/t|missing/t" "1 --duration 5|--duration"; do
        # shellcheck disable=SC2086
        run -125 cua attach ${usage%|*}
        [[ $output == *"${usage#*|}"* ]]
    done
}
