#!/usr/bin/env bats
# cua view and the HTML export: the server through curl, the page through Chromium (tests/web).
# They need `make web-deps build/tests/make_trace`, which `make test` runs.

load common

setup() {
    common_setup
    "$CUA_BUILD/tests/make_trace" story 350 cua.trace
    unset DISPLAY WAYLAND_DISPLAY BROWSER
    server=
}

teardown() {
    [ -z "$server" ] || kill "$server"
}

# serve ARGUMENT...: sets server, url, origin and port.
serve() {
    rm -f out
    cua view "$@" >out 2>err 3>&- &
    server=$!
    wait_until test -s out
    url=$(<out)
    origin=${url%/*/}
    port=${origin##*:}
}

stop() {
    kill "$server"
    wait "$server"
    server=
}

# answers STATUS CURL_ARGUMENT...: the body is left in ./body.
answers() {
    local got
    got=$(curl --silent --noproxy '*' --path-as-is --output body --write-out '%{http_code}' "${@:2}")
    [ "$got" = "$1" ] || { echo "status $got for ${*:2}" && false; }
}

# send TEXT: prints the first line of the answer to these very bytes.
send() {
    local socket
    exec {socket}<>"/dev/tcp/127.0.0.1/$port"
    printf '%b' "$1" >&"$socket"
    head -n 1 <&"$socket"
    exec {socket}>&-
}

in_browser() {
    node --test "$ROOT/tests/web/$1.test.js"
}

@test "it listens on loopback only, with a new token each time" {
    serve --no-open
    [[ $url =~ ^http://127\.0\.0\.1:[0-9]+/[0-9a-f]{32}/$ ]]
    listening=$(awk -v port="$(printf ':%04X' "$port")" '$4 == "0A" && $2 ~ port { print $2 }' /proc/net/tcp*)
    [[ $listening =~ ^0100007F:[0-9A-F]{4}$ ]]
    first=${url#"$origin"}
    stop
    serve --no-open
    [ "${url#"$origin"}" != "$first" ]
}

@test "nothing is answered without the token" {
    serve --no-open
    answers 200 "${url}model"
    for path in / /model /tile "/$(printf '0%.0s' {1..32})/model" "$(cut -c 1-32 <<<"${url#"$origin"}")/"; do
        answers 403 "$origin$path"
        run ! grep -q job.sh body
    done
}

@test "the Host header must name loopback" {
    serve --no-open
    answers 200 -H "Host: localhost:8080" "${url}model"
    for host in example.org "localhost.example.org:$port" "127.0.0.1.example.org" ""; do
        answers 403 -H "Host: $host" "${url}model"
    done
}

@test "it serves nothing but the trace" {
    serve --no-open
    answers 404 "${url}cua.trace"
    answers 403 "${url}../cua.trace"
    answers 403 "${url}%2e%2e/cua.trace"
    answers 405 -X PUT --data x "${url}model"
    answers 405 -X DELETE "${url}cua.trace"
}

@test "a malformed request gets an error, and the server lives on" {
    serve --no-open
    for query in 'tile?from=-1' 'tile?step=1e3' 'tile?to=99999999999999999999' 'tile?run=1' \
        'tile?threads=1,x' 'tile?%zz=1' 'tile?from' 'find' 'find?q=%ff' 'summary?from=5000000000'; do
        answers 400 "$url$query"
    done
    answers 404 "${url}process?id=99"
    answers 404 "${url}process"
    answers 200 "${url}tile?from=9&to=1&threads=0,1,3,4000000000"
    [[ $(send 'nonsense\r\n\r\n') == *" 400 "* ]]
    [[ $(send 'GET \001 HTTP/1.1\r\n\r\n') == *" 400 "* ]]
    answers 200 "$url"
    stop
}

@test "a range is ranked as cua report does, even after the trace was recorded over" {
    cua report --json --from 700ms --to 900ms | jq -S '{verdict, breakdown, apis}' >expected
    serve --no-open
    "$CUA_BUILD/tests/make_trace" processes 500 cua.trace
    answers 200 "${url}summary?from=700000000&to=900000000"
    jq -S '{verdict, breakdown, apis}' body | diff -u expected -
}

@test "a busy port, a bad port and a bad trace each get one line" {
    serve --no-open
    run -2 cua view --port "$port"
    [[ $output == "cua view: cannot listen on 127.0.0.1:$port: Address already in use; "*--port* ]]
    run -2 cua view --port 70000
    [[ $output == *65535 ]]
    run -2 cua view missing.trace
    [[ $output == *missing.trace* && ${#lines[@]} = 1 ]]
    run -2 cua view --baseline out
    [[ $output == *out* && ${#lines[@]} = 1 ]]
}

@test "without a browser it says what to do, and serves on" {
    for browser in "" no-such-browser false; do
        BROWSER=$browser serve
        wait_until grep -q "no browser was started.*ssh -L $port:" err
        answers 200 "$url"
        stop
    done
}

@test "the browser gets the token through a private file, not on its command line" {
    # shellcheck disable=SC2016
    echo 'stat -c %a "$1" >mode; cp "$1" page; echo "$1" >argument' >browser
    BROWSER="sh browser" serve
    wait_until test -s argument
    [ "$(<mode)" = 600 ]
    grep -qF "$url" page
    stop
    [ ! -e "$(<argument)" ]
}

@test "a cut-off trace opens, and says so" {
    "$CUA_BUILD/tests/make_trace" calls 1000000 cua.trace
    truncate -s -100000 cua.trace
    serve --no-open
    answers 200 "${url}model"
    jq -e '.runs[0] | .calls > 0 and (.notes[0] | contains("cut off"))' body
}

@test "there may be more traces than descriptors" {
    for i in {1..100}; do
        ln cua.trace "$i.trace"
    done
    prlimit --nofile=64 cua export --format html -o page.html ./*.trace
    ulimit -S -n 64
    serve --no-open ./*.trace
    answers 200 "${url}summary?from=1"
}

@test "the export holds no markup from the trace, and is the same each time" {
    cua export --format html -o one.html
    run ! grep -qa '<img\|https\?://' one.html
    cua export --format html | cmp - one.html
}

@test "the page shows the right figures, served and exported" {
    in_browser page
}

@test "the page copes with large traces" {
    in_browser scale
}

@test "the colours work for colour-blind readers" {
    in_browser colours
}
