#!/usr/bin/env bats
# make install and make deb, from a clone of the committed tree, used after the clone is gone.

load common

# The places lie in /tmp, since an ordinary user must reach them.
setup_file() {
    [ -z "${CUA_SANITIZED-}" ] && [ -e "$ROOT/.git" ] || return 0
    PLACES=$(mktemp -d /tmp/cua-install.XXXXXX)
    export PLACES
    chmod 755 "$PLACES"
    cd "$PLACES" || return
    git clone --quiet "file://$ROOT" clone
    make -C clone deb >/dev/null
    cp clone/build/cua_*.deb cua.deb

    # The package's objects serve again, which saves a second build.
    local make=(make -C clone BUILD=build/deb)
    (umask 077 && "${make[@]}" install PREFIX="$PLACES/first" >/dev/null)
    mv first 'moved to here'
    mkdir -p 'a stage/opt/cua/bin'
    touch 'a stage/opt/cua/bin/another-program'
    "${make[@]}" install DESTDIR="$PLACES/a stage" PREFIX=/opt/cua >/dev/null
    find 'a stage' -type f >staged
    "${make[@]}" uninstall DESTDIR="$PLACES/a stage" PREFIX=/opt/cua >/dev/null
    rm -rf clone
}

teardown_file() {
    rm -rf "${PLACES-}"
}

setup() {
    [ -z "${CUA_SANITIZED-}" ] || skip "these tests make their own build"
    [ -e "$ROOT/.git" ] || skip "this is not a git checkout"
    common_setup
}

# works_from PREFIX: both programs record, as an ordinary user, with nothing but PREFIX/bin on PATH.
works_from() {
    local home user=()
    home=$(mktemp -d "$PLACES/home.XXXXXX")
    chmod 777 "$home"
    cd "$home" || return
    (umask 022 && build_case calls/headerless-demo)
    [ "$(id -u)" != 0 ] || user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    user+=(env -i PATH="$1/bin")

    "${user[@]}" cua-lt -E list ./demo 2>log
    [ "$(grep -c '^\[perf\](demo) ' log)" = 15 ]
    "${user[@]}" cua run -q -E list /bin/sh -c './demo; ./demo'
    "${user[@]}" cua report --json >report.json
    jq -e '([.apis[].calls] | add) == 30 and .breakdown.sleep > 150e6' report.json
    jq -e '[.hotspots[] | select(.category == "sleep").sampled] | any | not' report.json
}

@test "the installed tree works after a move to a path with a space" {
    works_from "$PLACES/moved to here"
}

@test "cua run needs only the two programs and libcua.so" {
    (cd "$PLACES/moved to here" && cp --parents bin/cua{,-lt} lib/cua/libcua.so "$BATS_TEST_TMPDIR")
    bin/cua run -q sleep 0.1
    bin/cua report --json | jq -e '.hotspots | any(.category == "sleep" and (.sampled | not))'
}

@test "everything installed is readable by all, whatever the umask" {
    [ -z "$(find "$PLACES/moved to here" ! -perm -044)" ]
}

@test "install honours DESTDIR, and uninstall removes its files and no others" {
    for file in bin/cua bin/cua-lt lib/cua/{,waits/}libcua.so lib/cua/signal-witness \
        share/man/man1/cua-run.1 share/doc/cua/README.md \
        share/bash-completion/completions/cua-lt share/zsh/site-functions/_cua; do
        grep -qxF "a stage/opt/cua/$file" "$PLACES/staged"
    done
    [ "$(find "$PLACES/a stage" -type f -printf '%P')" = opt/cua/bin/another-program ]
    [ -z "$(find "$PLACES/a stage/opt/cua" -mindepth 1 -name cua)" ]
}

@test "the unpacked package works" {
    dpkg-deb --extract "$PLACES/cua.deb" "$PLACES/unpacked"
    works_from "$PLACES/unpacked/usr"
    man -M "$PLACES/unpacked/usr/share/man" cua-lt | grep -q -- --external
    [ -s "$PLACES/unpacked/usr/share/zsh/vendor-completions/_cua" ]
}

@test "the package depends on the owner of each library that it needs" {
    dpkg-deb --extract "$PLACES/cua.deb" tree
    dpkg-deb --field "$PLACES/cua.deb" Depends | tr , '\n' | awk '{ print $1 }' | sort -u >declared
    find tree/usr/{bin,lib} -type f -exec objdump -p {} + |
        awk '$1 == "NEEDED" { print "*/" $2 }' | sort -u |
        xargs dpkg --search | grep -o "^[^:]*:$(dpkg --print-architecture)" | cut -d: -f1 | sort -u |
        diff - declared
}
