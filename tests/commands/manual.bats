#!/usr/bin/env bats
# The manual: its walk-throughs run, and what is generated agrees with the commands.

load common

setup() {
    common_setup
    SHARE=$CUA_BUILD/share
}

# follow HEADING: runs the sh blocks of that section of the walk-throughs.
follow() {
    awk -v heading="## $1" '/^## / { here = $0 == heading }
                            /^```/ { code = $0 == "```sh"; next }
                            here && code' "$ROOT/docs/walkthroughs.md" >steps
    [ -s steps ]
    run -0 bash -e -o pipefail steps
}

# shows TEXT: both the page and the commands do.
shows() {
    grep -qF -- "$1" "$ROOT/docs/walkthroughs.md"
    [[ $output == *"$1"* ]]
}

every_command() {
    echo cua-lt
    cua --help | awk '/^  [a-z]/ { print "cua " $1 }'
}

# options_of COMMAND: as --help lists them, one a line.
options_of() {
    $1 --help | grep -oP '^  \K-[-\w]+(, --[-\w]+)?' | tr -s ', ' '\n' | sort
}

# completes SHELL LINE: what pressing Tab makes of LINE, in a real interactive shell.
completes() {
    /usr/bin/python3 "$WORKLOADS/press_tab.py" "$1" "$SHARE" "$2"
}

completions_work() {
    touch 'some list' earlier.trace
    [ "$(completes "$1" 'cua rep')" = 'cua report' ]
    [ "$(completes "$1" 'cua report --js')" = 'cua report --json' ]
    [ "$(completes "$1" 'cua report --json earl')" = 'cua report --json earlier.trace' ]
    [ "$(completes "$1" 'cua export --format perf')" = 'cua export --format perfetto' ]
    [ "$(completes "$1" 'cua top --sort=ca')" = 'cua top --sort=calls' ]
    [ "$(completes "$1" 'cua-lt --probe b')" = 'cua-lt --probe breakpoint' ]
    [ "$(completes "$1" 'cua-lt -c -E som')" = 'cua-lt -c -E some\ list' ]
    [ "$(completes "$1" 'cua-lt -e malloc@MAIN --exte')" = 'cua-lt -e malloc@MAIN --external' ]
    [ "$(completes "$1" 'cua run -o x dirnam')" = 'cua run -o x dirname' ]
    [ "$(completes "$1" 'cua run -q cua top --tre')" = 'cua run -q cua top --tree' ]
}

@test "the walk-through of a header-less library" {
    follow "A header-less library"
    shows "Call tree by total time"
    shows "sqlite3VdbeExec"
}

@test "the walk-through of a slow start" {
    follow "A slow start"
    shows "usleep while loading libaccel.so at accel.c:2"
}

@test "the walk-through of a slow script" {
    follow "A slow script"
    shows '5 runs of "sleep 0.3", started from convert.sh:4'
    grep -q convert.sh convert.html
}

@test "the walk-through of a CI gate" {
    follow "A CI gate"
    shows '"sleep 1", started from job.sh:3'
    shows "the gate failed with status 1"
}

@test "the demo shows fifteen calls and their rankings" {
    run -0 "$ROOT/scripts/demo.sh" demo
    [ "$(grep -c '^\[perf\](demo) ' demo/prof.log)" = 15 ]
    [[ $output == *"by total time"*"api_cxx_2(int, int, char*, param*)"*"by call count"* ]]
}

@test "the reference is current; if not, run make reference" {
    "$CUA_BUILD/obj/manual" reference | diff -u "$ROOT/docs/reference.md" -
}

@test "every link between the pages leads somewhere, and the README lists each page" {
    for page in "$ROOT"/README.md "$ROOT"/docs/*.md; do
        grep -oP '\]\(\K[^):#]*[./][^):#]+(?=[)#])' "$page" | while read -r link; do
            [ -e "$(dirname "$page")/$link" ] || echo "$page: no $link"
        done
        [[ $page != */docs/* ]] || grep -qF "(docs/${page##*/})" "$ROOT/README.md" || echo "$page"
    done >faults
    diff /dev/null faults
}

@test "each command has a man page that renders cleanly and holds every option" {
    MANWIDTH=200 man --warnings -M "$SHARE/man" cua >overview 2>warnings
    while read -r command; do
        grep -qF "${command/ /-}(1)" overview
        MANWIDTH=200 man --warnings -M "$SHARE/man" "${command/ /-}" >page 2>>warnings
        sed -n '/^OPTIONS/,$p' page | grep -oP '^ {7}\K-[-\w]+(, --[-\w]+)?' |
            tr -s ', ' '\n' | sort | diff - <(options_of "$command")
    done < <(every_command)
    diff /dev/null warnings
}

@test "bash offers exactly the options of each command's help" {
    # shellcheck source=/dev/null
    source "$SHARE/bash-completion/completions/cua"
    while read -r command; do
        read -ra COMP_WORDS <<<"$command -"
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _cua "${COMP_WORDS[0]}" -
        printf '%s\n' "${COMPREPLY[@]}" | sort | diff - <(options_of "$command")
    done < <(every_command)
}

@test "Tab completes in bash" {
    completions_work bash
}

@test "Tab completes in zsh" {
    completions_work zsh
}
