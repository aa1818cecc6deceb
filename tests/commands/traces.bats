#!/usr/bin/env bats
# Trace files: the JSON form, bad input, and merging.

load common

setup() {
    common_setup
    STORY=$ROOT/tests/traces/story.json
}

# edit FILTER: the story, with a jq filter applied to each record.
edit() {
    jq ".events |= map($1)" "$STORY"
}

# records TYPE FILTER TRACE...: the filter's result for each record of a type, on one line.
records() {
    cua export --format json "${@:3}" | jq -c "[.events[] | select(.type == \"$1\") | $2]"
}

# refused PATTERN TRACE...
refused() {
    run -2 cua merge -o out.trace "${@:2}"
    # shellcheck disable=SC2053
    [[ $output == *$1* ]]
    [ ! -e out.trace ]
}

@test "a JSON trace survives jq, and converts both ways without loss" {
    cua merge -o story.trace "$STORY"
    cua export --format json -o first.json story.trace
    [ "$(stat -c %a story.trace first.json | uniq)" = 600 ]
    grep -q '"18446744073709551615",4,5,"9007199254740993"' first.json
    grep -q '"base64":"Y2Fm6Q=="' first.json
    for options in -M -c -S -a --tab; do
        jq "$options" . first.json | cua merge -o again.trace -
        cmp story.trace again.trace
    done
    diff <(cua report --json story.trace) <(cua report --json first.json)
}

@test "every kind of record keeps to the published schema" {
    schema=$ROOT/docs/schemas/trace.schema.json
    edit 'if .type == "origin" then ., {type: "stop", process, duration_ns: 1} else . end' |
        cua export --format json -o story.json -
    /usr/bin/python3 -m jsonschema -i story.json "$schema"
    [ "$(jq '[.events[].type] | unique | length' story.json)" = \
        "$(grep -cE '^    X\([A-Z_]+, Cua' "$ROOT/format/event.h")" ]
    edit 'if .type == "wait" then .category = "nap" else . end' >bad.json
    run -1 /usr/bin/python3 -m jsonschema -i bad.json "$schema"
}

@test "unknown records and fields are passed over" {
    edit '. + {later: [1]}, {type: "later"}' >later.json
    diff <(cua export --format json "$STORY") <(cua export --format json later.json)
}

@test "a file that is no usable trace is refused with its cause" {
    cua merge -o good.trace "$STORY"
    refused 'cannot read absent: No such file' absent
    refused '. cannot be read: Is a directory' .
    : >empty
    refused 'empty is empty' empty
    refused '/dev/zero is not a cua trace' /dev/zero
    refused 'is not a cua trace' "$ROOT/Makefile"
    cua export --format chrome -o chrome.json "$STORY"
    refused 'chrome.json is not a cua trace' chrome.json
    head -c 20 good.trace >short
    refused 'ends before its first record' short
    { head -c 8 good.trace && printf '\2' && tail -c +10 good.trace; } >newer
    refused 'newer has format version 2*use a newer cua' newer
    jq '.version = 2' "$STORY" >newer.json
    refused 'newer.json has format version 2' newer.json
    { head -c -20 good.trace && printf 'twenty other bytes..'; } >flipped
    refused 'flipped is damaged: the chunk at byte*fails its checksum' flipped
    refused 'over the limit of 16 MB' <(printf '{"events":["' && tr '\0' x </dev/zero)
}

@test "a trace that breaks the rules between records is refused" {
    refused "'thread' was never defined" <(edit 'select(.type != "thread_start")')
    refused "'id' is missing or was defined before" <(edit '., select(.type == "module")')
    refused "'thread' has already ended" <(edit '., select(.type == "thread_end")')
    refused "end a call that is not open" <(edit 'select(.steps != "EDDDDDDSEDR")')
    refused "name a site that was never defined" <(edit 'select(.type != "site" or .id != 3)')
    refused "'duration_ns' is out of range" <(edit '.duration_ns = "18446744073709551615"')
    refused "records follow its end" <(edit '., select(.type == "end")')
}

@test "ids are renumbered, and times that run backwards are moved and counted" {
    edit 'if .type == "site" then .id *= 1000000000 else . end | if .site == 2 then .site = 2e9 else . end
        | if .sites then .sites |= map(. * 1000000000) else . end' >sparse.json
    diff <(cua export --format json "$STORY") <(cua export --format json sparse.json)
    edit 'if .call == "recv" then .start_ns = 5 else . end' >early.json
    [ "$(records end '.clamped_times > 0' early.json)" = '[true]' ]
    [ "$(records wait .start_ns early.json | jq min)" = 1000000000 ]
}

@test "a cut-off trace is read, says so, and stays marked when converted" {
    sed '/"call":"recv"/q' "$STORY" >cut.json
    run -0 cua merge -o cut.trace cut.json
    [[ $output == *"cut off"* ]]
    [ "$(cua report --json cut.trace | jq -c '[.truncated, (.apis[] | select(.symbol == "fetch").unfinished)]')" = '[true,1]' ]
}

@test "a device is written in place, and a link is kept" {
    cua merge -o /dev/null "$STORY"
    [ -c /dev/null ]
    touch target
    ln -s target link
    cua merge -o link "$STORY"
    [ -L link ]
    [ -s target ]
}

@test "traces of one boot merge by the monotonic clock, and share their functions" {
    edit 'if .type == "run" then .id = "other" | .realtime_ns = "1700000009000000001" else . end' >other.json
    [ "$(records process_start '[.id, .parent, .start_ns]' "$STORY" other.json | jq -c '.[3:]')" = \
        '[[4,0,1000000000],[5,4,1045000000],[6,4,1060000000]]' ]
    [ "$(records function .id "$STORY" other.json)" = '[1,2,3]' ]
    cua merge -o both.trace "$STORY" other.json
    [ "$(api_field both.trace fetch calls)" = 4 ]
}

@test "traces of two boots merge by the wall clock, in either order" {
    edit 'if .type == "run" then .id = "other" | .boot_id = "boot-b" |
        .realtime_ns = "1700000009000000001" else . end' >other.json
    [ "$(records end .end_ns "$STORY" other.json)" = '[10080000000]' ]
    [ "$(records calls .start_ns other.json "$STORY" | jq '.[3]')" = 10010000000 ]
    jq '.events[-1].end_ns = "1152921504606846975"' other.json >late.json
    refused 'too far from those of the other traces' "$STORY" late.json
}

@test "no recording counts twice" {
    for id in b c; do
        edit "if .type == \"run\" then .id = \"$id\" else . end" >"$id.json"
    done
    cua merge -o a.trace "$STORY"
    diff <(cua export --format json a.trace) <(cua export --format json a.trace "$STORY")
    cua merge -o ab.trace a.trace b.json
    diff <(cua export --format json ab.trace) <(cua export --format json b.json ab.trace a.trace)
    cua merge -o bc.trace b.json c.json
    refused 'would count twice' ab.trace bc.trace
}

# segment N: the Nth second of a rotated recording, with one call.
segment() {
    jq -n --argjson from "$(($1 * 1000000000))" '($from + 1e9) as $to | {events: [
        {type: "run", id: "rotated", boot_id: "boot", start_ns: $from},
        {type: "function", id: 5, symbol: "serve", name: "serve"}, {type: "site", id: 9, function: 5},
        {type: "process_start", id: 3, pid: 7, start_ns: $from},
        {type: "thread_start", id: 4, process: 3, tid: 7, start_ns: $from},
        {type: "exec", process: 3, time_ns: $from, argv: ["server"]},
        {type: "calls", thread: 4, start_ns: $from, steps: "ER", sites: [9], values: [1, 100]},
        {type: "thread_end", thread: 4, end_ns: $to},
        {type: "process_end", process: 3, flags: 6, end_ns: $to, user_ns: 10},
        {type: "end", end_ns: $to}]}' >"$1.json"
}

@test "consecutive segments are joined, and a gap is not" {
    for n in 1 2 3 5; do segment "$n"; done
    cua merge -o all.trace 5.json 2.json 1.json 3.json
    [ "$(records process_end '[.end_ns, .user_ns]' all.trace)" = '[[4000000000,30],[6000000000,10]]' ]
    [ "$(records calls .thread all.trace)" = '[1,1,1,2]' ]
    [ "$(records exec .process all.trace)" = '[1,2]' ]
}

@test "more traces than descriptors can be merged" {
    segment 1
    for n in {1..40}; do sed "s/rotated/run $n/" 1.json >"run$n.json"; done
    prlimit --nofile=16 cua merge -o all.trace run*.json
    [ "$(api_field all.trace serve calls)" = 40 ]
}

# The files in tests/traces/v1 are as the first release wrote them, and must never be remade.
@test "traces of format version 1 are still read" {
    old=$ROOT/tests/traces/v1
    for name in run every_kind; do
        cua export --format json -o "$name.json" "$old/$name.bin"
        cua export --format json "$old/$name.json" | cmp - "$name.json"
    done
    [ "$(api_field "$old/run.bin" _Z9api_cxx_2iiPcP5param calls)" = 3 ]
    [[ $(cua report "$old/run.bin") == *job.sh:2* ]]
}

@test "a recording in JSON keeps to the schema, and reports what its binary form does" {
    build_case calls/headerless-demo
    cua run -q -E list -o run.json sh -c 'sleep 0.01; ./prog' "$(printf 'caf\351')" >/dev/null
    /usr/bin/python3 -m jsonschema -i run.json "$ROOT/docs/schemas/trace.schema.json"
    [ "$(records run '.command[3].base64' run.json)" = '["Y2Fm6Q=="]' ]
    cua merge -o run.trace run.json
    diff <(cua report --json run.trace) <(jq . run.json | cua report --json -)
    [ "$(api_field run.trace api_0 calls)" = 2 ]
}

@test "recording keeps an earlier trace, but never renames a device" {
    cua run -q true
    cp cua.trace first.trace
    cua run -q true
    cmp first.trace cua.trace.old
    [ "$(stat -c %a cua.trace)" = 600 ]
    ln -s /dev/null sink
    cua run -q -o sink true
    [ -c sink ]
    [ ! -e sink.old ]
}

@test "segments are joined though another recording starts between them" {
    segment() {
        jq -n --arg id "$1" --argjson pid "$2" --argjson from "$3" --argjson to "$4" \
            '{format: "cua-trace", version: 1, events: [
                {type: "run", id: $id, boot_id: "boot", start_ns: $from, realtime_ns: $from},
                {type: "process_start", id: 1, pid: $pid, start_ns: $from},
                {type: "end", end_ns: $to}]}' >"$1$3.json"
    }
    segment z 7 1000 3000
    segment a 8 2000 4000
    segment z 7 3000 5000
    segment a 8 4000 6000
    [ "$(records process_start '[.pid, .start_ns]' ./*000.json)" = '[[7,1000],[8,2000]]' ]
}
