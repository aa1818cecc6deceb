#!/usr/bin/env bats
# Starting and ending: statuses, messages, signals and what the command inherits.
# shellcheck disable=SC2016,SC2154

load common
load core

setup() {
    common_setup
    echo getpid >list
}

# Every way to wrap a command, one a line.
wrappers() {
    printf '%s\n' "cua-lt -c -E list" "cua-lt -c -E list --probe breakpoint" "cua run -q" \
        "cua run -q -E list"
}

# refused STATUS TEXT COMMAND...: with one line, and before ./ran was made.
refused() {
    run "-$1" --separate-stderr "${@:3}"
    [ "${#stderr_lines[@]}" = 1 ]
    [[ $stderr == *"$2"* ]]
    [ ! -e ran ]
}

@test "a bad list, option or output path is refused before the program starts" {
    refused 125 missing.txt cua-lt -E missing.txt touch ran
    refused 125 no/trace cua-lt -E list --save no/trace touch ran
    refused 125 no/log cua-lt -o no/log touch ran
    refused 125 no/perf cua-lt -E list --perf no/perf touch ran
    refused 125 no/trace cua run -o no/trace touch ran
    refused 125 "100us, 1ms or 2s" cua run --threshold 5 touch ran
    refused 125 "auto, breakpoint" cua-lt --probe jump touch ran
    refused 125 "option -S" cua-lt -S touch ran
    refused 125 "option -S" cua-lt --demangle -Sf touch ran
    refused 125 "option --nothing" cua-lt -f --nothing touch ran
    refused 125 "no program" cua-lt -c
}

@test "a command that cannot run gives 126 or 127, and an earlier trace stays" {
    echo earlier >cua.trace
    touch plain
    printf '#!/no/such/shell\n' >orphan
    chmod +x orphan
    while read -ra wrapper; do
        refused 127 "not found" "${wrapper[@]}" no-such-command
        refused 127 ./absent "${wrapper[@]}" ./absent
        refused 126 "Permission denied" "${wrapper[@]}" ./plain
        refused 126 "Is a directory" "${wrapper[@]}" /tmp
        refused 127 interpreter "${wrapper[@]}" ./orphan
    done < <(wrappers)
    [ "$(cat cua.trace)" = earlier ]
    cua run -q true
    [ "$(cat cua.trace.old)" = earlier ]
    [ "$(stat -c %a cua.trace)" = 600 ]
}

@test "cua ends as the command does, by the same signal if there was one" {
    while read -ra wrapper; do
        run -42 "${wrapper[@]}" sh -c 'exit 42'
        run -0 /usr/bin/python3 -c 'import subprocess, sys
print(subprocess.call(sys.argv[1:], stderr=subprocess.DEVNULL))' "${wrapper[@]}" sh -c 'kill -USR1 $$'
        [ "$output" = -10 ]
    done < <(wrappers)
}

@test "a signal sent to cua reaches the command" {
    while read -ra wrapper; do
        rm -f started
        "${wrapper[@]}" sh -c 'trap "exit 7" TERM; touch started; while :; do sleep 0.01; done' 3>&- &
        wait_until test -e started
        kill -TERM $!
        wait $! && false || [ $? = 7 ]
    done < <(wrappers)
}

@test "a signal sent to the whole group reaches the command once" {
    cc -o count "$WORKLOADS/core/count_signals.c"
    while read -ra wrapper; do
        for group in stay leave; do
            rm -f started
            setsid "${wrapper[@]}" ./count "$group" >counted 3>&- &
            wait_until test -e started
            wait_until pgrep -P $! -x signal-witness
            for target in "-$!" "$!" "-$!" "-$!" "$!"; do
                kill -s RTMIN -- "$target"
            done
            kill -s RTMAX $!
            wait $!
            [ "$(cat counted)" = 5 ]
        done
    done < <(wrappers)
}

@test "the environment, descriptors, signal state and limits are those without cua" {
    cat >show <<'END'
#!/bin/sh
env -u _ | sort
env -i env
ls /proc/self/fd
grep -E '^Sig(Blk|Ign)' /proc/self/status
ulimit -n
END
    chmod +x show
    for preload in "--unset=LD_PRELOAD" "LD_PRELOAD=libm.so.6"; do
        (ulimit -Sn 500 && env --ignore-signal=HUP --block-signal=USR2 "$preload" ./show) >expected
        while read -ra wrapper; do
            (ulimit -Sn 500 && env --ignore-signal=HUP --block-signal=USR2 "$preload" \
                "${wrapper[@]}" ./show) >actual </dev/null
            diff expected actual
        done <<<"$(wrappers)"
    done
}

@test "a script without a first line runs under the shell" {
    echo 'echo "ran with $1"' >bare
    chmod +x bare
    run -0 --separate-stderr cua-lt -c -E list ./bare this
    [ "$output" = "ran with this" ]
}

@test "children are followed through a large environment" {
    build_core steps
    # shellcheck disable=SC2046
    record env $(seq -f 'V%g=1' 5000) /usr/bin/python3 -c 'import os; os.system("./steps 10")'
    counted api_step 10
}

@test "Ctrl-Z, fg and Ctrl-C act as without cua, and the trace is whole" {
    echo read >list
    /usr/bin/python3 "$WORKLOADS/core/terminal.py" cat
    for wrapper in "cua-lt -c --save" "cua-lt -c --probe breakpoint --save" "cua run -q -o"; do
        # shellcheck disable=SC2086
        /usr/bin/python3 "$WORKLOADS/core/terminal.py" $wrapper trace -E list cat
        # Ctrl-C may come before cat has begun its third read.
        report_holds '(.truncated | not) and .apis[0].calls - .apis[0].unfinished == 2'
    done
}

@test "a command that stops itself and is continued by another does not hold cua up" {
    while read -ra wrapper; do
        run -0 --separate-stderr setsid -w "${wrapper[@]}" sh -c \
            '(while kill -CONT $$; do sleep 0.05; done) >/dev/null 2>&1 3>&- & kill -STOP $$; echo on'
        [ "$output" = on ]
    done < <(wrappers)
}

@test "a descendant that lives on is released" {
    build_core steps
    record sh -c './steps 300000 1 gate >out & until [ -e gate.reached ]; do sleep 0.01; done' 3>&-
    counted api_apply 1 1
    touch gate
    wait_until grep -q "all right" out
}

@test "--list says how each function would be probed, and runs nothing" {
    build_core steps
    printf 'api_step\napi_stpe\nstrlen\n' >list
    run -0 cua-lt --list -E list ./steps 1
    [[ $output != *"all right"* ]]
    grep -E '^jump +libapi.so +api_step$' <<<"$output"
    grep -E '^indirect +libc.so.6 +strlen' <<<"$output"
    grep -E '^unprobed .* api_stpe .*did you mean api_step' <<<"$output"
    cua-lt --list --probe breakpoint -E list ./steps | grep -E '^breakpoint +libapi.so +api_step$'
}

@test "cua works from a folder whose name LD_PRELOAD cannot hold" {
    build_core steps
    mkdir "my tools"
    cp -r "$CUA_BUILD/bin" "$CUA_BUILD/lib" "my tools"
    "my tools/bin/cua-lt" -c -E list --save trace sh -c './steps 5; ./steps 6' 2>err
    counted api_step 11
    run ! grep ld.so err
}
