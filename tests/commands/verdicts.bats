#!/usr/bin/env bats
# The verdict on real programs in several languages. Each spends 600 ms in one known way.

load common

SLOW=$WORKLOADS/verdicts
WAITS=sleep,file,pipe,socket,dns,lock,child,terminal,other

setup_file() {
    /usr/bin/python3 "$SLOW/server.py" >"$BATS_FILE_TMPDIR/port" 3>&- &
    echo $! >"$BATS_FILE_TMPDIR/server"
    wait_until test -s "$BATS_FILE_TMPDIR/port"
}

teardown_file() {
    kill "$(cat "$BATS_FILE_TMPDIR/server")"
}

setup() {
    common_setup
    PORT=$(cat "$BATS_FILE_TMPDIR/port")
}

need() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

# judge WAY CATEGORY TEXT: runs "${program[@]}" WAY. On a busy machine a runtime's start can take
# longer than the 600 ms, and overlap them, so a verdict on a wait is taken among the waits
# alone.
judge() {
    cua run -q -- "${program[@]}" "$1" "$PORT" >/dev/null
    local only=$WAITS sum=".breakdown.$2"
    if [ "$2" = cpu ]; then
        only=cpu,runqueue,$WAITS sum=".breakdown.cpu + .breakdown.runqueue"
    fi
    cua report --json --only "$only" >report.json
    echo "$1: $(jq -c '.verdict, .breakdown' report.json)"
    jq -e "$sum > 200e6 and (.breakdown | add) == .wall_ns" report.json
    jq -e --arg text "$3" '.verdict | split(". ")[0] | test($text)' report.json
}

judge_common_ways() {
    judge sleep sleep 'went to sleeping'
    judge cpu cpu 'went to running on the CPU'
    judge worker cpu 'went to running on the CPU'
    judge socket socket "socket.*127.0.0.1:$PORT"
    judge child sleep 'sleeping.*"sleep 0.6"'
}

judge_shell() {
    program=("$1" "$SLOW/slow.sh")
    judge sleep sleep '3 runs of "sleep 0.2", .*started from slow.sh:4'
    judge child sleep '"sleep 0.6", .*started from slow.sh:5'
    judge pipeline sleep '"sleep 0.6"'
    judge background sleep '"sleep 0.6"'
    judge polled sleep '"sleep 1.4"'
}

@test "Python" {
    program=(/usr/bin/python3 "$SLOW/slow.py")
    judge_common_ways
    judge async socket "127.0.0.1:$PORT"
    judge pool socket "127.0.0.1:$PORT"
    judge patient socket "127.0.0.1:$PORT"
    judge lock lock 'lock.*data.lock'
    judge polled sleep '"sleep 0.6"'
}

@test "Node" {
    need node
    program=(node "$SLOW/slow.js")
    judge_common_ways
    judge ticks socket "127.0.0.1:$PORT"
    judge polled sleep '"sleep 0.6"'
    # On a busy machine the loop's own delays on waking may outweigh the pool's work.
    judge jobs cpu ''
    jq -e '.breakdown.cpu + .breakdown.runqueue > 0.6 * .processes[0].user_ns' report.json
}

@test "Java" {
    need javac
    javac -d . "$SLOW/Slow.java"
    program=(java -cp . Slow)
    judge_common_ways
    judge pool socket "127.0.0.1:$PORT"
}

@test "Go" {
    need go
    CGO_ENABLED=0 go build -o slow "$SLOW/slow.go"
    program=(./slow)
    judge_common_ways
    judge pool socket "127.0.0.1:$PORT"
}

@test "Rust" {
    need rustc
    rustc -g -O -o slow "$SLOW/slow.rs"
    program=(./slow)
    judge_common_ways
    judge pool socket "127.0.0.1:$PORT"
    judge lock lock 'went to waiting for a lock'
}

@test "bash" {
    judge_shell bash
}

@test "dash" {
    judge_shell dash
}

@test "make follows the chain that set the wall time" {
    printf '%s\n' 'all: second a b c' 'first: ; sleep 0.1' 'second: first ; sleep 0.8' \
        'a b c: ; sleep 0.4' "$PORT:" '.PHONY: all' >Makefile
    program=(make -s -j8)
    judge all sleep '"sleep 0.8"'
}

@test "a recursive make's wait for a job token leads to the jobs that held it" {
    # shellcheck disable=SC2016
    printf '%s\n' 'all: a b c' 'a b c: ; $(MAKE) -f sub.mk' "$PORT:" '.PHONY: all' >Makefile
    printf '%s\n' 'all: 1 2 3' '1 2 3: ; sleep 0.3' >sub.mk
    program=(make -s -j4)
    judge all sleep '"sleep 0.3"'
    jq -e '(.breakdown.pipe // 0) < 150e6' report.json

    printf '%s\n' 'all: long short' 'long: ; sleep 1.5' 'short: ; sleep 0.2' >sub.mk
    # shellcheck disable=SC2016
    printf '%s\n' 'all: a b' 'a: ; $(MAKE) -f sub.mk' 'b: ; sleep 0.5' "$PORT:" '.PHONY: all' >Makefile
    program=(make -s -j2)
    judge all sleep '"sleep 1.5"'
    jq -e '.hotspots[0].total_ns > 1.4e9' report.json
}

@test "a script's wait for a lock is not blamed on its background job that holds it" {
    printf '%s\n' 'flock data.lock sh -c "touch held; sleep 1" &' \
        'until [ -e held ]; do sleep 0.01; done' '(flock data.lock true; true)' wait >locks.sh
    for shell in bash dash; do
        rm -f held
        program=("$shell" locks.sh)
        judge lock lock 'data.lock.*locks.sh:3'
    done
}

@test "dash and make have sites in a file that the script sources or includes" {
    mkdir lib
    printf '%s\n' 'nap() {' 'sleep 0.4' '}' >lib/nap.sh
    # shellcheck disable=SC2016
    printf '%s\n' '. "$(dirname "$0")/lib/nap.sh"' nap true >main.sh
    program=(dash main.sh)
    judge sleep sleep 'nap.sh:2'

    printf '%s\n' 'nap:' '	sleep 0.4' >lib/nap.mk
    printf '%s\n' 'include lib/nap.mk' "$PORT:" >Makefile
    program=(make -s)
    judge nap sleep 'nap.mk:2'
}

@test "the path goes on in the threads that a main thread has left" {
    cc -g -pthread -o leave "$SLOW/leave.c"
    program=(./leave)
    judge sleep sleep 'usleep at leave.c'
}

# judge_lookup TEXT COMMAND...: in a private network whose resolver never answers.
judge_lookup() {
    unshare -rmn true || skip "user namespaces are not allowed"
    sh "$BATS_TEST_DIRNAME/../cases/waits/slow-dns/wrap" cua run -q -- "${@:2}" || true
    cua report --json --only "$WAITS" |
        jq -e --arg text "$1" '.breakdown.dns > 600e6 and (.verdict | contains($text))'
}

@test "curl's polling for its resolver thread is DNS" {
    need curl
    judge_lookup config.example curl -s --noproxy '*' http://config.example/
}

@test "Go's own resolver is DNS" {
    need go
    CGO_ENABLED=0 go build -o slow "$SLOW/slow.go"
    judge_lookup 127.0.0.1:53 ./slow dns
}
