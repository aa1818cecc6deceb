#!/usr/bin/env bats
# Every function of a real library probed at once, under real programs.

load common

setup() {
    common_setup
    export PYTHONHASHSEED=0 LC_ALL=C
}

library() {
    realpath "$(cc -print-file-name="$1")"
}

# outcome COMMAND...: its output, then its status.
outcome() {
    local status=0
    "$@" </dev/null || status=$?
    echo "status $status"
}

# unharmed COMMAND...: it does the same with all of libc and libstdc++ probed, also when their
# own calls go round the probes.
unharmed() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
    cua symbols "$(library libc.so.6)" >list
    cua symbols "$(library libstdc++.so.6)" >>list
    outcome "$@" >expected
    outcome cua-lt -c -E list --external "$@" >actual
    diff -u expected actual
    outcome cua-lt -c -E list --save run.trace "$@" >actual
    diff -u expected actual
    cua report --json run.trace | jq -e '.lost_events == 0 and (.apis | length) > 30'
}

# Prints "name count" for each name in the file `symbols` that was entered, from callgrind's count
# of its first instruction.
callgrind_counts() {
    local path=$1
    shift
    valgrind -q --tool=callgrind --callgrind-out-file=callgrind.out --dump-instr=yes \
        --dump-line=no --compress-pos=no --compress-strings=no --skip-plt=no "$@" </dev/null >/dev/null
    awk -v object="ob=$path" '
        NR == FNR { sub(/^0*/, "0x", $1); names[$1] = $2; next }
        /^ob=/ { inside = $0 == object }
        /^calls=/ { getline; next }
        inside && $1 in names { counts[names[$1]] += $2 }
        END { for (name in counts) print name, counts[name] }' symbols callgrind.out | sort
}

# counts_agree SONAME COMMAND...: with every T symbol listed, both recorders count as callgrind does.
counts_agree() {
    local path probe
    path=$(library "$1")
    shift
    nm -D --without-symbol-versions "$path" | awk '$2 == "T" && !seen[$1]++ { print $1, $3 }' >symbols
    cut -d ' ' -f 2 symbols >list
    outcome "$@" >expected
    callgrind_counts "$path" "$@" >expected.counts
    [ "$(wc -l <expected.counts)" -ge 10 ]

    for probe in auto breakpoint; do
        echo "with --probe $probe"
        outcome cua-lt -c -E list --probe "$probe" --save run.trace "$@" >actual
        diff -u expected actual
        cua report --json run.trace | jq -r --arg name "${path##*/}" '
            [.apis[] | select((.library | split("/")[-1]) as $own | $name | startswith($own))]
            | group_by(.symbol)[] | "\(.[0].symbol) \(map(.calls) | add)"' | sort >actual.counts
        diff -u expected.counts actual.counts
    done
}

@test "bash runs unchanged with libc probed" {
    # shellcheck disable=SC2016  # for the inner shell
    unharmed bash -c 'trap "echo caught" USR1; kill -USR1 $$
        for i in {1..50}; do printf "%05d\n" $((i * 7919 % 101)); done | sort -n | tail -3
        f() { return 3; }; f || echo "$(f; echo $?)"; exit 4'
}

@test "python3 runs unchanged with libc probed" {
    unharmed /usr/bin/python3 -c '
import ctypes, json, signal, sqlite3, subprocess, threading
sums = [0] * 4
def work(i): sums[i] = len(json.dumps(list(range(1000 * i))))
threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
[t.start() for t in threads], [t.join() for t in threads]
signal.signal(signal.SIGUSR1, lambda *_: print("caught"))
signal.raise_signal(signal.SIGUSR1)
print(sums, ctypes.CDLL(None).strlen(b"four"), subprocess.check_output(["echo", "child"]))
print(sqlite3.connect(":memory:").execute("select 6 * 7").fetchall())
raise SystemExit(3)'
}

@test "git runs unchanged with libc probed" {
    export GIT_CONFIG_GLOBAL=/dev/null
    git init -q tree
    cp -r "$WORKLOADS" tree
    git -C tree add .
    unharmed git -C tree grep --threads 4 -c --cached return
}

@test "gcc runs unchanged with libc probed" {
    unharmed gcc -O2 -S -o - "$WORKLOADS/shapes/lib.c"
}

@test "node runs unchanged with libc and libstdc++ probed" {
    unharmed node -e '
        const zlib = require("zlib"), { execFileSync } = require("child_process");
        zlib.gzip("x".repeat(1e5), (_, packed) => {
            console.log(packed.length, String(execFileSync("echo", ["child"])));
            process.exitCode = 5;
        });'
}

@test "java runs unchanged with libc and libstdc++ probed" {
    command -v javac >/dev/null || skip "javac is not installed"
    javac -d . "$WORKLOADS/Threads.java"
    unharmed java -cp . Threads
}

@test "a C++ program that throws runs unchanged with libstdc++ probed" {
    build_case calls/exceptions
    unharmed ./prog
}

@test "the counts for all of libsqlite3 are callgrind's" {
    counts_agree libsqlite3.so.0 sqlite3 -init /dev/null :memory: '
        create table t(a integer primary key, b text);
        insert into t select value, hex(value) from generate_series(1, 50);
        select count(*), max(b) from t where a > 5 and a < 40 and b like "3%";'
}

@test "the counts for all of libcrypto are callgrind's" {
    echo text >input
    counts_agree libcrypto.so.3 openssl dgst -sha256 input
}

@test "the counts for all of libz are callgrind's" {
    counts_agree libz.so.1 /usr/bin/python3 -S -c '
import zlib
data = b"some text " * 1000
print(zlib.crc32(zlib.decompress(zlib.compress(data))), zlib.adler32(data))'
}

@test "the counts for all of libapt-pkg are callgrind's" {
    printf '%s\n' 'Package: sample' 'Status: install ok installed' 'Architecture: all' \
        'Version: 1.0' 'Depends: other (>= 2)' >status
    printf '%s\n' "Dir \"$PWD\";" "Dir::State::status \"$PWD/status\";" \
        'Dir::Cache::pkgcache "";' 'Dir::Cache::srcpkgcache "";' 'APT::Architectures { "amd64"; };' >apt.conf
    mkdir -p etc/apt/{apt.conf.d,preferences.d,sources.list.d} var/lib/apt/lists
    library=$(ldd /usr/bin/apt-cache | awk '/libapt-pkg/ { print $1 }')
    APT_CONFIG=$PWD/apt.conf counts_agree "$library" apt-cache depends sample
}
