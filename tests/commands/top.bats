#!/usr/bin/env bats
# cua top, on traces and on logs.

load common
load store

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    build_store
    cua-lt -E list --args --save cua.trace ./store >log 2>&1 || [ $? = 3 ]
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

# The calls column and the name of each row, as in "3 store_put".
counts() {
    cua top "$@" | sed -nE 's/  \[[^]]*\]$//
        s/^ +~?[0-9.]+ .?s +(<?[0-9.]+% +[0-9.]+ .?s +)?([0-9,]+) .*  ([^ ].*)$/\2 \3/p' | paste -sd,
}

@test "every --sort ranks by its figure" {
    [ "$(cua top -n 2 | ranked 'Functions by total time')" = store_put,store_sync ]
    [ "$(cua top -n 1 --sort self | ranked 'Functions by self time')" = store_sync ]
    [ "$(counts --sort calls)" = '103 store_hash,100 store_get,3 store_put,3 store_sync' ]
    [ "$(cua top -n 2 --sort max | ranked 'Functions by longest call')" = store_put,store_sync ]
    [ "$(cua top -n 2 --sort p99 | ranked 'Functions by 99th')" = store_put,store_sync ]
}

@test "--by splits the calls" {
    [ "$(LC_ALL=C counts --by caller --sort calls -n 2)" = \
        '103 store_hash,100 store_get,3 store_put,100 store_get,100 read_all' ]
    [[ $(counts --by arg0 --sort calls) == *',3 store_put,2 20,1 30,3 store_sync,2 20,1 30' ]]
    [[ $(counts --by library --sort calls) == '209 libstore.so,103 store_hash,100 store_get,'* ]]
    [[ $(counts --by thread --sort calls) == '200 store, pid '*',9 store, pid '*',3 store_put,'* ]]
}

@test "--tree shows who called whom" {
    # shellcheck disable=SC2016 # the backticks draw the tree
    [ "$(LC_ALL=C counts --tree)" = \
        '3 store_put,3 |- store_sync,3 `- store_hash,100 store_get,100 `- store_hash' ]
}

@test "a filter that leaves nothing says so" {
    run -0 cua top --from 1h
    [[ $output == 'No calls were recorded: there is none in the processes, threads and times'* ]]
}

@test "a log gives the counts of its trace, from a file or a pipe" {
    wanted=$(counts --sort calls)
    [ "$(counts --sort calls log)" = "$wanted" ]
    [ "$(sed 's/$/\r/' log | counts --sort calls -)" = "$wanted" ]
    [ "$(counts --sort calls <(cat log))" = "$wanted" ]
    [ "$(counts --sort calls <(cat cua.trace))" = "$wanted" ]
    [ "$(counts --sort calls -n 1 log log)" = '206 store_hash' ]
    [ "$(counts --sort calls -n 2 --by caller log)" = \
        '103 store_hash,103 libstore.so,100 store_get,100 store' ]
}

@test "a log may start with JSON, and a trace may be JSON" {
    wanted=$(counts --sort calls)
    for line in '{"level":"info"}' '{"version":"1.2"}' '{"events":3}'; do
        { yes "$line" | head -n 9000 && cat log; } >late.log
        [ "$(counts --sort calls late.log)" = "$wanted" ]
    done
    cua export --format json -o cua.json
    [ "$(counts --sort calls cua.json)" = "$wanted" ]
    [ "$(jq -S . cua.json | counts --sort calls -)" = "$wanted" ]
}

@test "garbled lines of a log are left out, and named" {
    run -0 cua top - <<<$'[perf](a) (_Z1fv) 1500\n[perf](a) (f()) 500\n[perf](a) (f'
    [[ $output == *'2.00 ms '*' f()'*'1 garbled [perf] line, left out here; the first is line 3.' ]]
}

@test "names are shortened to the terminal, and only there" {
    name="outer::Table<$(printf 'std::vector<int>, %.0s' {1..20})long>::find(int) const"
    COLUMNS=80 cua top - <<<"[perf](a) ($name) 5" >narrow
    grep -F 'find(' narrow
    [ "$(wc -L <narrow)" -le 80 ]
    env -u COLUMNS cua top - <<<"[perf](a) ($name) 5" | grep -F "$name"
}

@test "what cannot be answered gets one line and status 2" {
    refused() {
        run -2 cua top "${@:2}"
        [[ ${#lines[@]} == 1 && $output == "cua top: "*"$1"* ]]
    }
    cua-lt -c -E list --save plain.trace ./store || [ $? = 3 ]
    refused 'record it with --args' --by arg0 plain.trace
    refused 'record with cua-lt --save' --tree log
    refused 'list is not a cua trace, and has no line like' list
    refused 'store is not a cua trace' store
    refused 'No such file' missing
    refused 'either logs or traces' log cua.trace
    refused 'total, self, calls, max, p99' --sort size
    refused 'give one' --tree --by caller
}
