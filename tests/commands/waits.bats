#!/usr/bin/env bats
# What cua run records of waits, loading and the life of processes.

load common

setup_file() {
    local source=$WORKLOADS/waits
    cd "$BATS_FILE_TMPDIR" || return
    cc -O0 -g -pthread -o plain "$source/waits.c"
    cc -O2 -g -pthread -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64 -o fortified "$source/waits.c"
    cc -O2 -g -pthread -static -o static "$source/waits.c" 2>/dev/null
    cc -shared -fPIC -o libslow.so "$source/slow.c"
}

setup() {
    common_setup
    ln -s "$BATS_FILE_TMPDIR"/* .
}

# record ARGUMENT...: leaves the command's output in ./site, and the trace as JSON in ./trace.json.
record() {
    cua run -q -o run.trace "$@" >site
    read_trace
}

read_trace() {
    cua export --format json -o trace.json run.trace
    cua report --json run.trace >report.json
    holds '.lost_events == 0'
}

# holds FILTER: of the report. On failure bats shows the verdict and the hot spots.
holds() {
    jq -c '.verdict, .hotspots[:3][]' report.json
    jq -e --arg site "$(head -1 site)" "$1" report.json >/dev/null
}

# events TYPE FILTER: the filter holds of the array of those records.
events() {
    jq -e --arg type "$1" "[.events[] | select(.type == \$type)] | $2" trace.json >/dev/null
}

# waited CATEGORY TARGET-PATTERN: for most of the workload's 300 ms, at the line that it printed.
waited() {
    holds "any(.hotspots[]; .category == \"$1\" and .total_ns > 1.5e8 and .site == \$site and
        (.target // \"\" | test(\"$2\")))"
}

@test "plain, fortified, stdio, syscall() and static reads name the peer and the line" {
    for run in plain:read fortified:read plain:stdio fortified:syscall static:read static:stdio; do
        record "./${run%:*}" "${run#*:}"
        waited socket '^127.0.0.1:[0-9]+$'
    done
}

@test "only what no wrapper sees is marked as sampled" {
    record ./plain read
    events wait 'map(select(.category == "socket")) | length == 1 and .[0].flags % 2 == 0'
    record ./plain stdio
    events wait 'map(select(.category == "socket")) | length >= 1 and all(.flags % 2 == 1)'
}

@test "a poll takes the category of what woke it" {
    for run in fortified:poll fortified:select fortified:epoll static:epoll; do
        record "./${run%:*}" "${run#*:}"
        waited socket '^127.0.0.1:'
    done
}

@test "a poll that times out is a socket wait only if it watched a connection" {
    for program in fortified static; do
        record "./$program" epoll_timeout
        waited socket '^127.0.0.1:'
        record "./$program" idle_poll
        waited sleep ''
    done
}

@test "a connection is found behind an io_uring, and in an epoll set inside another" {
    for way in unseen nested; do
        record ./fortified "$way"
        waited socket '^127.0.0.1:'
    done
}

@test "a site is not in a compiler's header, wherever that is installed" {
    mkdir -p sysroot/usr/include
    echo 'static inline void nap(void) { usleep(300000); }' >sysroot/usr/include/nap.h
    printf '%s\n' '#include <unistd.h>' '#include <nap.h>' 'int main(void) { nap(); }' >napper.c
    cc -g -I"$PWD/sysroot/usr/include" -o napper napper.c
    record ./napper
    holds 'any(.hotspots[]; .category == "sleep" and .site == "napper.c:3")'
}

@test "open64 of a FIFO, a file lock and a terminal are named" {
    record ./fortified open
    events wait 'any(.category == "pipe" and .call == "open" and (.target | endswith("/jobs.fifo")))'
    record ./fortified fcntl
    waited lock 'data.lock$'
    record ./fortified terminal
    waited terminal '^/dev/pts/'
}

@test "mutexes and futexes are named by their variables, and threads by their names" {
    for program in fortified static; do
        record "./$program" mutex
        waited lock '^table_lock$'
        holds '.processes[0].threads | map(.name) | index("holder")'
    done
    record ./fortified futex
    waited lock '^futex_word$'
}

@test "a join leads into the thread, also on the smallest stack" {
    record ./fortified join
    holds '.breakdown.sleep > 1.5e8'
}

@test "children are followed through system, popen, posix_spawn, fork and vfork" {
    for way in system popen spawn fork vfork; do
        record ./plain "$way"
        holds '.breakdown.sleep > 1.5e8 and .processes[1].exit_status == 3'
        holds 'any(.commands[]; (.command | startswith("sleep")) and .site == $site)'
    done
}

@test "a vfork child that finds no program is a process too" {
    cat >missing.c <<'END'
#include <sys/wait.h>
#include <unistd.h>
int main(void) { if (!vfork()) _exit(execl("./nothing", "nothing", NULL) + 8); wait(NULL); }
END
    cc -o missing missing.c
    record ./missing
    holds '[.processes[].exit_status] == [0, 7]'
}

@test "a program that cannot start another by itself is followed through a module that libc opens" {
    cat >convert.c <<'END'
#include <iconv.h>
int main(void) { iconv_open("ODD", "UTF-8"); }
END
    cat >odd.c <<'END'
#include <stdlib.h>
__attribute__((constructor)) static void start(void) { system("exit 5"); }
void gconv(void) {}
END
    echo 'module INTERNAL ODD// odd 1' >gconv-modules
    cc -o convert convert.c
    cc -shared -fPIC -o odd.so odd.c
    GCONV_PATH=$PWD record ./convert
    holds '.processes[1] | .argv[-1] == "exit 5" and (.libraries | length) > 0'
}

@test "a young process of a long, calm run still has its unwrapped wait named" {
    record sh -c 'sleep 1.3; ./plain stdio; true'
    waited socket '^127.0.0.1:'
}

@test "many short waits on a FIFO that was opened by its path count as pipe" {
    cat >sip.c <<'END'
#include <fcntl.h>
#include <unistd.h>
int main(void) {
    int child = !fork(), fifo = open("fifo", child ? O_WRONLY : O_RDONLY);
    char byte = 0;
    for (int i = 0; i < 500; i++)
        if (child ? usleep(200) || write(fifo, &byte, 1) != 1 : read(fifo, &byte, 1) != 1)
            return 1;
}
END
    cc -o sip sip.c
    mkfifo fifo
    record --threshold 1s ./sip
    holds '.processes[0].breakdown | .pipe > 10 * (.file // 0)'
}

@test "the children of a static program are found by the sampler" {
    record ./static system
    holds '.breakdown.sleep > 1.5e8 and any(.processes[]; .argv == ["sleep", "0.3"])'
}

@test "errno is kept, and a jump out of a handler ends the wait" {
    record ./fortified errno
    record ./fortified longjmp
    waited sleep ''
}

@test "dlopen is timed by library" {
    record ./plain dlopen
    holds '.processes[0].libraries | max_by(.load_ns) | (.path | endswith("/libslow.so")) and .load_ns > 2.5e8'
}

@test "waits fall into the phase in which they happened" {
    cat >phases.c <<'END'
#include <stdlib.h>
#include <unistd.h>
static void rest(void) { usleep(100000); }
int main(void) { atexit(rest); rest(); write(1, "\n", 1); rest(); }
END
    echo 'int usleep(int); __attribute__((constructor)) void f(void) { usleep(100000); }' >early.c
    cc -shared -fPIC -o libearly.so early.c
    cc -o phases phases.c -Wl,--no-as-needed ./libearly.so
    record ./phases
    holds '.processes[0].phases | [.load, .init, .main, .exit] | all((.sleep // 0) + (.load // 0) > 9e7)'
}

@test "totals are each process's own" {
    record sh -c 'dd if=/dev/zero of=data bs=32M count=2 2>/dev/null; echo abc | cat >small; seq 5000 >numbers; true'
    holds '.processes[] | select(.argv[0] == "dd") | .read_bytes >= 67108864 and
        .written_bytes >= 67108864 and .max_rss_bytes > 33554432 and .page_faults > 0 and
        .user_ns + .system_ns > 1e6'
    holds '.processes[] | select(.argv[0] == "cat") | .written_bytes == 4'
    holds ".processes[] | select(.argv[0] == \"seq\") | .written_bytes == $(wc -c <numbers)"
    holds '.processes[0] | .written_bytes < 1000 and .max_rss_bytes < 33554432'
}

@test "each process is recorded once, however cua is interrupted" {
    for _ in 1 2 3 4; do
        record sh "$WORKLOADS/waits/crowd.sh" 1000
        holds '.notes == [] and (.processes | length == 3006 and all(.exit_status == 0))'
    done
}

# suspended SIGNAL job|leader ARGUMENT...
suspended() {
    echo ready >ready
    /usr/bin/python3 "$WORKLOADS/waits/suspend.py" "$1" "$2" cua run -q -o run.trace "${@:3}"
    touch site
    read_trace
}

@test "time in which the job is stopped is named as that, whatever its processes were doing" {
    for way in "SIGTSTP job" "SIGSTOP job" "SIGTSTP job -e read --probe breakpoint"; do
        # shellcheck disable=SC2086
        suspended $way sh -c 'while :; do :; done & cat ready -; kill $!'
        holds '.verdict | test("being stopped by a signal")'
        holds '[.processes[].breakdown.other > 7e8] == [true, true, true]'
        [ "$(cua export --format csv run.trace | grep -c '^wait,"other stopped by a signal"')" -ge 3 ]
    done
}

@test "a stop of cua alone, or one that the awaited child does not share, is not on the path" {
    suspended SIGSTOP leader cat ready -
    holds '.breakdown.pipe > 7e8'
    suspended SIGTSTP job sh -c 'setsid cat ready -; true'
    holds '.breakdown.pipe > 7e8'
}

@test "a sampled sleep that goes on after a stop is still a sleep" {
    printf '%s\n' '#include <stdio.h>' '#include <unistd.h>' \
        'int main(void) { puts("ready"); fflush(stdout); sleep(3); }' >sleeper.c
    cc -static -o sleeper sleeper.c
    suspended SIGTSTP job ./sleeper
    holds '.breakdown.sleep > 1e9'
}

@test "forks in quick succession each have their name, their status and their wait" {
    # shellcheck disable=SC2016
    record bash -c 'for _ in {1..200}; do sh -c "(exit 3); kill -9 \$\$"; done; true'
    holds '[.processes[] | select(.argv[0] == "sh") | .exit_status] | group_by(.) |
        map([.[0], length]) == [[3, 200], [137, 200]]'
    events wait 'map(select(.category == "child" and .peer_process == 0)) | length < 20'
}

@test "a cached read is CPU time" {
    head -c 64M /dev/zero >data
    sync data
    record dd if=data of=/dev/null bs=16M status=none
    holds '(.breakdown.file // 0) < .breakdown.cpu'
}

@test "a thread that is killed inside a call keeps its wait, and its process its status" {
    flock data.lock cua run -q -o run.trace sh -c 'timeout -s KILL 1.3 flock data.lock true; true' >site
    read_trace
    holds 'any(.processes[]; .argv[0] == "flock" and .breakdown.lock > 1e9)'
    events wait 'map(select(.category == "lock")) | length >= 2 and
        all(.target | endswith("data.lock")) and (.[1:] | all(.flags >= 8))'
}

@test "the threshold decides between events and sums" {
    record --threshold 10s ./plain errno
    events wait 'length == 0'
    holds '.breakdown.sleep > 2.5e8'
}

@test "env -i and an existing LD_PRELOAD lose nothing" {
    record env -i ./fortified read
    waited socket '^127.0.0.1:'
    events wait 'all(.flags % 2 == 0)'
    echo '#include <stdio.h>
        int usleep(unsigned n) { return puts("preloaded") < 0; }' >first.c
    cc -shared -fPIC -o libfirst.so first.c
    ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=$PWD/libfirst.so record ./plain errno
    [ "$(head -1 site)" = preloaded ]
}

@test "bash gives its line, and those of dash and make are guessed" {
    printf 'true\n/bin/true\nanswer=$(sleep 0.02)\nsleep 0.01 | cat\ntrue\n' >job.sh
    printf 'all:\n\t@true\n\t@sleep 0.02; true\n\t@sleep 0.01\n' >Makefile
    record bash job.sh
    events origin 'all(.guessed | not) and (map(.site) | unique == ["job.sh:2", "job.sh:3", "job.sh:4"])'
    record dash job.sh
    events origin 'all(.guessed) and (map(.site) | unique == ["job.sh:2", "job.sh:3", "job.sh:4"])'
    record make
    events origin 'map(.site) | unique == ["Makefile:2", "Makefile:3", "Makefile:4"]'
}

@test "secrets stay out of the trace unless they are asked for" {
    local command=(sh -c 'env true --password hunter2 https://ann:hunter3@db/')
    DB_KEY=hunter4 record "${command[@]}"
    grep -q DB_KEY trace.json
    run ! grep hunter trace.json
    record --keep-secrets "${command[@]}"
    grep -q hunter2 trace.json
}

@test "with -E, each function's time is split by the waits inside it" {
    printf 'api_fetch\napi_backoff\nusleep\n' >list
    record -E list ./fortified api
    holds '.apis | INDEX(.symbol) | .api_fetch.waits.socket > 1.5e8 and
        .api_backoff.waits.sleep > 5e7 and .usleep.waits.sleep > 3e8 and .usleep.calls == 501'
    events wait 'any(.category == "socket" and (.functions | length) == 1)'
}
