#!/usr/bin/env bats
# Symbol lists as people make them, and cua symbols.
# shellcheck disable=SC2154

load common

setup() {
    common_setup
    echo 'SHAPES_1 { global: *; };' >versions
    c++ -O1 -g -fPIC -shared -Wl,--version-script=versions,--build-id -o lib-shapes.so \
        "$WORKLOADS/lists/shapes.cc"
    echo 'int shape_open(int); int main(void) { return shape_open(2) != 7; }' |
        cc -x c - -o prog -L. -l-shapes -Wl,-rpath,"$PWD"
}

# probed [OPTION...]: the symbols that would be probed, then any complaints. The list is stdin.
# shellcheck disable=SC2120 # shellcheck does not see the calls inside $(...) and run
probed() {
    cua-lt --list -E - "$@" ./prog | awk '{ print $1 == "unprobed" ? $0 : $3 }' | sort | xargs -d '\n'
}

# places LIBRARY: the same as addresses, since the order of a list decides among a function's names.
places() {
    cua-lt --list -E - ./prog | awk 'NR == FNR { sub(/@.*/, "", $3); at[$3] = at[$3] " " $1; next }
        { print $1, $2, at[$3] }' <(nm -D --defined-only "$1") - | sort
}

@test "the raw output of nm, objdump and readelf picks what the clean list picks" {
    for library in lib-shapes.so "$(c++ -print-file-name=libstdc++.so.6)"; do
        echo 'int main(void) { return 0; }' |
            cc -x c - -x none -o prog -Wl,--no-as-needed,-rpath,"$PWD" "$library"
        nm -D "$library" | awk '$2 ~ /^[TWi]$/ { print $3 }' | places "$library" >expected
        [ "$(wc -l <expected)" -ge 7 ]
        for tool in "nm -D" "nm -DC" "nm -DA" "nm -DP" "nm -DCA" "nm -DS" "objdump -T" "objdump -TC" \
            "readelf -W --dyn-syms" "readelf --dyn-syms" "readelf -WC --dyn-syms" \
            "readelf -C --dyn-syms" "cua symbols" "cua symbols -C"; do
            echo "$tool $library"
            $tool "$library" | places "$library" | diff expected -
        done
    done
}

@test "rows of nm with source lines, in each of its formats" {
    echo 'int api_1(void) { return 1; } int main(void) { return api_1(); }' >api.c
    cc -g -o prog api.c
    for options in -l -lS -lA -lP -lPA "-l -f sysv"; do
        # shellcheck disable=SC2086
        [ "$(nm $options prog | grep api_1 | probed)" = api_1 ]
    done
}

@test "in a row of nm -P, a name may look like a type or an address" {
    names=(a b deadbeef g i t w)
    { printf 'int %s(void) { return 1; }\n' "${names[@]}" main; echo 'int T = 1;'; } | cc -x c - -o prog
    [ "$(nm -P prog | grep -E '^(.|deadbeef) ' | probed)" = "${names[*]}" ]
    [ "$(printf 'g T 1139\nt B 4010\n0000000000001139 T a\nT b\n' | probed)" = "a b g" ]
}

@test "demangled names that readelf cuts short without a mark" {
    c++ -O1 -fPIC -shared -o lib-shapes.so "$WORKLOADS/lists/shapes.cc"
    cc -x c - -o prog -Wl,--no-as-needed,-rpath,"$PWD" -L. -l-shapes <<<'int main(void) { return 0; }'
    [ "$(readelf -C --dyn-syms lib-shapes.so | probed)" = "$(nm -D lib-shapes.so | probed)" ]
}

@test "demangled names, versions, globs and exclusions" {
    [ "$(probed <<<'geo::Box::area')" = "_ZNK3geo3Box4areaEi _ZNK3geo3Box4areaEv" ]
    [ "$(probed <<<'geo::Box::area( int )')" = _ZNK3geo3Box4areaEi ]
    [ "$(probed <<<'geo::Box::operator < (geo::Box const &) const')" = _ZNK3geo3BoxltERKS0_ ]
    [ "$(probed <<<'geo::twice<long>')" = _ZN3geo5twiceIlEET_S1_ ]
    [ "$(probed <<<'shape_open@@SHAPES_1')" = shape_open ]
    [ "$(probed <<<'shape_open@SHAPES_1')" = shape_open ]
    [[ $(probed <<<'shape_open@SHAPES_2') == unprobed* ]]
    [ "$(printf '!shape_close\nshape_[oc]*' | probed)" = shape_open ]
    [ "$(printf 'geo::*\n!geo::Box::*\n!*twice*' | probed | c++filt | cut -d'(' -f1)" = geo::label ]
}

@test "Rust names are matched without their hash" {
    command -v rustc || skip "no rustc"
    echo 'mod io { #[inline(never)] pub fn pump(x: usize) -> usize { x * 3 } }
          fn main() { println!("{}", io::pump(std::env::args().count())); }' >app.rs
    rustc -o prog app.rs
    cua-lt -c -E - --save trace ./prog <<<'app::io::pump'
    [ "$(cua report --json trace | jq -c '[.apis[] | [.name, .calls]]')" = '[["app::io::pump",1]]' ]
}

@test "files as editors save them" {
    expected="shape_close shape_open"
    [ "$(printf '\xef\xbb\xbfshape_open\r\n\r\n# note\r\n  shape_close \r\nshape_open' | probed)" = "$expected" ]
    [ "$(printf 'shape_open\r\nshape_close\r\n' | iconv -t UTF-16 | probed)" = "$expected" ]
}

@test "a star selects everything only on a line of its own" {
    expected="shape_close shape_open"
    [ "$(printf '* shape_open\n- shape_close\n' | probed)" = "$expected" ]
    [ "$(printf '* geo::Box::area(int)\n' | probed)" = _ZNK3geo3Box4areaEi ]
    [ "$(printf 'global:\n  shape_open;\n  shape_close;\nlocal:\n  *;\n' | probed)" = "$expected" ]
    [[ $(probed <<<' * # all') == *" malloc "*" shape_open "* ]]
    run -125 cua-lt --list -E - ./prog <<<'*;'
    [[ $output == *"is empty"* ]]
}

@test "a name of many kilobytes" {
    name=shape_$(head -c 20000 /dev/zero | tr '\0' x)
    echo "__attribute__((noinline)) int $name(void) { return 0; } int main(void) { return $name(); }" |
        cc -x c - -o prog
    cua-lt -c -E - --save trace ./prog <<<"$name" 2>/dev/null
    [ "$(api_field trace "$name" calls)" = 1 ]
}

@test "a name that matches nothing gets a suggestion, and data is called data" {
    printf 'shape_opne\ngeo::Box::aera\nshape_count\nshape_open\n' >list
    run -0 cua-lt -c -E list ./prog
    [[ $output == *"shape_opne"*"did you mean shape_open"* ]]
    [[ $output == *"did you mean geo::Box::area"* ]]
    grep -A1 "is data" <<<"$output" | grep shape_count
}

@test "what is no list is refused by name, with status 125" {
    printf '# nothing\n\n' >empty
    head -c 3000 /dev/urandom | gzip >packed
    truncate -s 65M huge
    for row in "empty:cua symbols" "lib-shapes.so:cua symbols lib-shapes.so" "packed:binary" \
        "huge:64 MB" "/dev/zero:64 MB" "/tmp:directory"; do
        run -125 cua-lt -E "${row%%:*}" touch ran
        [[ $output == *"${row%%:*}"*"${row#*:}"* ]]
        [ ! -e ran ]
    done
}

@test "functions known only to .symtab or to a debug file are probed" {
    echo shape_hidden >list
    cua-lt -c -E list --save trace ./prog
    [ "$(api_field trace _ZL12shape_hiddeni calls)" = 1 ]

    id=$(readelf -n lib-shapes.so | awk '/Build ID/ { print $3 }')
    mkdir -p "debug/.build-id/${id:0:2}"
    objcopy --only-keep-debug lib-shapes.so "debug/.build-id/${id:0:2}/${id:2}.debug"
    strip lib-shapes.so
    [[ $(probed <list) == unprobed* ]]
    export CUA_DEBUG_DIRS=$PWD/debug
    cua-lt -c -E list --save trace ./prog
    [ "$(api_field trace _ZL12shape_hiddeni calls)" = 1 ]
    cua symbols --all -C lib-shapes.so | grep -Fx 'shape_hidden(int)'
}

@test "an import is not taken for a local function of the same name" {
    echo 'static __attribute__((used)) void *labs(void) { return __builtin_return_address(0); }' >local.c
    echo 'long labs(long); long api_hands_on(long x) { return labs(x + 1); }' >api.c
    cc -O2 -fno-builtin -fPIC -shared -o libapi.so local.c api.c
    echo 'long api_hands_on(long); int main(void) { return api_hands_on(-1); }' |
        cc -x c - -o prog -L. -lapi -Wl,-rpath,"$PWD"
    run -0 cua-lt -E - ./prog <<<api_hands_on
    [[ $output == *"[perf](prog) (api_hands_on) "* ]]
}

@test "a library with a System V hash table is read like any other" {
    seq -f 'int api_%.0f(void) { return 1; }' 300 >api.c
    echo 'static __attribute__((used)) int api_local(void) { return 1; }' >>api.c
    echo 'int api_7(void); int main(void) { return !api_7(); }' >main.c
    for style in gnu sysv; do
        cc -fPIC -shared -Wl,--hash-style=$style -o libapi.so api.c
        cc -o prog main.c -L. -lapi -Wl,-rpath,"$PWD"
        { cua symbols --all libapi.so | sort && probed <<<'api_*'; } >$style
    done
    diff gnu sysv
    [ "$(grep -c '^api_[^ ]*$' sysv)" = 301 ]
}

@test "a library's name may hold a hyphen" {
    cua-lt -c -x 'shape_*@lib-shapes.so-shape_close' --save trace ./prog
    [ "$(api_field trace shape_open calls)" = 1 ]
    cua-lt -c -l lib-shapes.so --save trace ./prog
    [ "$(api_field trace shape_open calls)" = 1 ]
}

@test "cua symbols lists weak and indirect functions, and takes sonames and patterns" {
    [ "$(cua symbols lib-shapes.so 'shape_*' | xargs)" = "shape_close shape_open" ]
    [ "$(cua symbols -C lib-shapes.so 'geo::Box::area' | xargs)" = "geo::Box::area() const geo::Box::area(int) const" ]
    cua symbols lib-shapes.so '!geo::*' >rest
    [ "$(xargs <rest)" = "shape_close shape_open" ]
    [ "$(cua symbols libc.so.6 strlen fork environ | xargs)" = "fork strlen" ]
    run -2 cua symbols lib-shapes.so nothing_like_it
    [[ $output == *"no function that matches"* ]]
    run -2 cua symbols libnowhere.so.9
    [[ $output == *libnowhere.so.9* ]]
    run -2 cua symbols versions
    [[ $output == *versions*ELF* ]]
}
