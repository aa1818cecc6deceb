#!/usr/bin/env bats
# What cua-lt prints: [perf] lines, ltrace's call log and table, and the closing rankings.
# shellcheck disable=SC2154 # bats sets $stderr

load common
load store

setup() {
    common_setup
    build_store
}

@test "the two commands of the manual work as typed" {
    build_case calls/headerless-demo
    nm -D libapi.so | grep -w T | awk '{print $3}' | grep -e "api" >cfg.txt
    cua-lt -T -o /dev/null -E cfg.txt ./demo 2>&1 | tee prof.log

    c='api_0 api_1 api_2'
    cxx='_Z9api_cxx_0iiPc5paramPS0_ _Z9api_cxx_1iiPc5param _Z9api_cxx_2iiPcP5param'
    [ "$(sed -nE 's/^\[perf\]\(demo\) \((.*)\) [0-9]+$/\1/p' prof.log | xargs)" = "$c $c $cxx $cxx $cxx" ]
    [ "$(awk '$2 == "(api_2)" && $3 >= 10000' prof.log | wc -l)" = 2 ]
    [ "$(awk '$2 == "(_Z9api_cxx_2iiPcP5param)" && $3 >= 20000' prof.log | wc -l)" = 3 ]
    for heading in 'Functions by total time' 'Functions by call count' 'Slowest calls'; do
        ranked "$heading" <prof.log | grep -F 'api_cxx_2(int, int, char*, param*)'
    done
}

@test "-C demangles the lines and the table" {
    build_case calls/headerless-demo
    cua-lt -C -E list --perf perf -o log ./demo
    grep -E '^\[perf\]\(demo\) \(api_cxx_1\(int, int, char\*, param\)\) [0-9]+$' perf
    grep -F 'demo->api_cxx_1(int, int, char*, param)(1, 2, 0x' log
    cua-lt -C -c -E list -o table ./demo
    grep -E ' 3 api_cxx_1\(int, int, char\*, param\)$' table
}

@test "each output goes where its option says" {
    run -3 --separate-stderr cua-lt -E list --perf perf -o log ./store
    [ "$output" = "sum 153550" ]
    [[ $stderr != *'[perf]'* && $stderr != *'->'* && $stderr == *'Slowest calls'* ]]
    [ "$(grep -c '^\[perf\](store) (store_get) ' perf)" = 100 ]
    [ "$(grep -c '^\[perf\](libstore.so) (store_hash) ' perf)" = 103 ]
    [ "$(grep -c -- '->store_' log)" = 209 ]

    run -3 --separate-stderr cua-lt -e store_put ./store
    [ "$(grep -c '^store->store_put(' <<<"$stderr")" = 3 ]
    [[ $stderr != *'[perf]'* && $stderr != *'Slowest calls'* ]]
}

@test "two outputs can share a file, with each other and with the program" {
    cua-lt -E list --perf /dev/stdout -o /dev/stdout ./store >both || [ $? = 3 ]
    [ "$(grep -c '^\[perf\]' both)" = 209 ]
    [ "$(grep -c -- '->store_' both)" = 209 ]
    grep -x 'sum 153550' both
}

@test "the call log nests, with arguments, results and durations" {
    run -3 cua-lt -E list -T -n 2 -o log ./store 2
    grep -E '^store->store_get\(1(, [-0-9a-fx]+){5} <unfinished \.\.\.>$' log
    grep -E '^  libstore\.so->store_hash\(1(, [-0-9a-fx]+){5}\) += 31 <0\.[0-9]{6}>$' log
    grep -E '^<\.\.\. store_get resumed> \) {24}= 32 <0\.[0-9]{6}>$' log
    [ "$(tail -1 log)" = '+++ exited (status 3) +++' ]

    run -3 cua-lt -e exit -o log ./store
    grep -E '^store->exit\(3, .* <no return \.\.\.>$' log
}

@test "-f, -t, -tt, -ttt and -r start each line" {
    expect() {
        run -3 cua-lt "$1" -e 'store_get+store_put' -o log ./store 1
        [ "$(grep -cE "^$2 (store->|\+\+\+)" log)" = 5 ]
    }
    expect -t '[0-9]{2}:[0-9]{2}:[0-9]{2}'
    expect -tt '[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}'
    expect -r ' *[0-9]+\.[0-9]{6}'
    before=$(date +%s)
    expect -ttt '[0-9]+\.[0-9]{6}'
    (($(head -1 log | cut -d. -f1) >= before && $(head -1 log | cut -d. -f1) <= $(date +%s)))
    expect -f '[0-9]+'
    [ "$(cut -d' ' -f1 log | sort -u | wc -l)" = 2 ]
    run -3 cua-lt -f -e store_get ./store 1
    [[ $output =~ \[pid\ [0-9]+\]\ store-\>store_get ]]
}

@test "the lines of different threads are in the order of time" {
    run -3 cua-lt -e 'store_*+pthread_create+exit' -o log ./store 1
    [ "$(grep -oE 'store_get|store_put|exit\(' log | uniq | xargs)" = 'store_get store_put exit(' ]
}

@test "-w shows that many frames, with file and line" {
    run -3 cua-lt -w 2 -e store_get -o log ./store 1
    line=$(grep -n 'sum += store_get' "$WORKLOADS/store/main.c" | cut -d: -f1)
    [[ $(sed -n 2p log) == " > store(read_all) [0x"*"main.c:$line" ]]
    [[ $(sed -n 3p log) == " > store(main) [0x"* ]]
    [ "$(grep -c '^ > ' log)" = 2 ]
}

@test "-c prints ltrace's table and the rankings, and no line per call" {
    run -3 --separate-stderr cua-lt -c --top 2 -E list -o table ./store
    [ "$(head -1 table)" = '% time     seconds  usecs/call     calls      function' ]
    grep -E '^ *[0-9]+\.[0-9]{2} +[0-9]+\.[0-9]{6} +[0-9]+ +103 store_hash$' table
    grep -E '^100\.00 +[0-9]+\.[0-9]{6} +209 total$' table
    [[ $stderr != *'[perf]'* ]]
    [ "$(ranked 'Functions by total time' <<<"$stderr")" = store_put,store_sync ]
    [ "$(ranked 'Functions by call count' <<<"$stderr")" = store_hash,store_get ]
    [ "$(ranked Libraries <<<"$stderr")" = libstore.so ]
}

@test "an empty result says why, and names what was never found" {
    echo store_gte >list
    run -3 cua-lt -E list ./store
    [[ $output == *'No calls were recorded'*'store_gte (did you mean store_get?)'* ]]
    run -3 cua-lt -e no_such_function ./store
    [[ $output == *'No calls were recorded'* ]]
}

@test "an output that cannot be opened stops the program from starting" {
    for option in -o --perf; do
        run -125 cua-lt -E list "$option" missing/file ./store
        [ "$output" = 'cua-lt: cannot write missing/file: No such file or directory' ]
    done
}

@test "a full disk or a closed pipe costs lines, which are counted, and nothing else" {
    run -3 cua-lt -E list --perf /dev/full ./store
    [[ $output == *'sum 153550'*'No space left on device; the last 209 lines were lost' ]]
    run -3 cua-lt -E list --perf >(head -1 >/dev/null) ./store 100000
    [[ $output == *'sum 154998550000'*'200,009 calls'*'Broken pipe; the last '* ]]
}

@test "lines stay whole in a pipe that the program writes to as well" {
    echo write >list
    cua-lt -E list sh -c 'seq 20000 | while read -r n; do echo own; done' 2>&1 | cat >mixed
    [ "$(grep -cx own mixed)" = 20000 ]
    [ "$(grep -cxE '\[perf\]\([^)]*\) \(write\) [0-9]+' mixed)" -ge 20000 ]
}

@test "--min-duration takes away lines and events, but no call from the counts" {
    run -3 cua-lt -E list --min-duration 15ms --perf perf --save short.trace ./store 100000
    [ "$(grep -c 'store_put\|store_sync' perf)" = 6 ]
    [ "$(awk '$3 < 15000' perf)" = '' ]
    [ "$(calls_of short.trace)" = 'store_get 100000,store_hash 100003,store_put 3,store_sync 3' ]
    [ "$(stat -c %s short.trace)" -lt 30000 ]
}

@test "past --max-size calls are still counted, and the report says so" {
    run -3 cua-lt -c -E list --max-size 20K --save small.trace ./store 3000000
    [[ $output == *'reached --max-size'* ]]
    [ "$(calls_of small.trace)" = 'store_get 3000000,store_hash 3000003,store_put 3,store_sync 3' ]
    [ "$(api_field small.trace store_put total_ns)" -ge 70000000 ]
    [ "$(stat -c %s small.trace)" -lt 1000000 ]
    cua top small.trace | grep 'reached --max-size'
}

@test "--external keeps the calls that enter the library" {
    run -3 cua-lt -c -E list --external --save outer.trace ./store
    [ "$(calls_of outer.trace)" = 'store_get 100,store_put 3' ]
}
