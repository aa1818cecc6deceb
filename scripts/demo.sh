#!/bin/sh
# usage: demo.sh FOLDER, with cua-lt on PATH
#
# Builds a small library and its caller in FOLDER, then times the library from its symbols alone.
set -eu

example=$(cd "$(dirname "$0")/../tests/cases/calls/headerless-demo" && pwd)

show_and_run() {
    printf '\n$ %s\n' "$1"
    bash -o pipefail -c "$1"
}

rm -rf "$1"
mkdir -p "$1"
cd "$1"
"$example/build" "$example"
echo "Built libapi.so and demo in $1."

show_and_run "nm -D libapi.so | grep -w T | awk '{print \$3}' | grep -e \"api\" > cfg.txt"
show_and_run "cua-lt -T -o /dev/null -E cfg.txt ./demo 2>&1 | tee prof.log"
