#!/bin/bash
# usage: make-seeds.sh FOLDER, with cua on PATH
#
# Fills FOLDER/NAME with real inputs for each NAME_fuzz.c, most made from the demo's library.
# trace_fuzz.c takes a chunk's bare streams, which no file holds, and brings its own opening.
set -euo pipefail

example=$(cd "$(dirname "$0")/../cases/calls/headerless-demo" && pwd)
mkdir -p "$1"/{list,perf_log,plan,trace_json}
corpus=$(cd "$1" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"$example/build" "$example"

cp libapi.so demo "$corpus/plan"
c++ -O2 -fcf-protection -fno-plt -fPIC -shared -s -o "$corpus/plan/stripped.so" "$example/lib.cpp"

cp list "$corpus/list/names"
nm -D libapi.so >"$corpus/list/nm"
nm -DCA libapi.so >"$corpus/list/nm-demangled"
nm -DP libapi.so >"$corpus/list/nm-portable"
objdump -T libapi.so >"$corpus/list/objdump"
readelf --dyn-syms libapi.so >"$corpus/list/readelf"

cua-lt -E list ./demo >"$corpus/perf_log/mangled" 2>&1
cua-lt -C -E list ./demo >"$corpus/perf_log/demangled" 2>&1

cp "$example"/../../../traces/*.json "$corpus/trace_json"
cua-lt -c --args -E list --save calls ./demo >/dev/null 2>&1
cua run -q -E list -o waits -- sh -c './demo | cat; sleep 0.01' >/dev/null
for trace in calls waits; do
    cp "$trace" "$corpus/trace_json"
    cua export --format json -o "$corpus/trace_json/$trace.json" "$trace"
done
