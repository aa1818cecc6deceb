# Completes cua and cua-lt in bash.
#
# The build appends _cua_describe NAME, which sets `options` (what each one's value is; empty if it
# takes none) and `operand`. A value is :file, :command, :pid, :text, or the words to choose from.
# shellcheck shell=bash

# _cua_offer VALUE PREFIX
_cua_offer() {
    local how=(-W "$1")
    case $1 in
    :file)
        # Readline does it best, quoting and all.
        compopt -o default
        return
        ;;
    :text) return ;;
    :pid) how=(-W "$(cd /proc && echo [0-9]*)") ;;
    :command)
        how=(-c)
        [[ $2 != */* ]] || compopt -o filenames
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen "${how[@]}" -- "$2")
}

# _cua_offer_wrapped INDEX: the words from INDEX on are another command's.
_cua_offer_wrapped() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    else
        _cua_offer :file
    fi
}

_cua() {
    local name=${COMP_WORDS[0]##*/} current=$2 index=1 word operand='' awaited='' ended=''
    local -A options=()
    COMPREPLY=()
    if [[ $name == cua ]] && ((COMP_CWORD > 1)); then
        name+=" ${COMP_WORDS[index++]}"
    fi
    _cua_describe "$name"

    # Readline makes words of their own of "=", ":" and "@", which are joined up again here.
    for (( ; index < COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if [[ $word == [=:@] ]]; then
            awaited=${awaited:-:text}
        elif [[ $awaited ]]; then
            awaited=''
        elif [[ $word == -- && ! $ended ]]; then
            ended=yes
        elif [[ $word == -* && ! $ended ]]; then
            awaited=${options[$word]-}
        elif [[ $operand == :command ]]; then
            _cua_offer_wrapped "$index"
            return
        fi
    done

    if [[ $awaited ]]; then
        _cua_offer "$awaited" "$current"
    elif [[ $current == -* && ! $ended ]]; then
        _cua_offer "${!options[*]}" "$current"
    else
        _cua_offer "$operand" "$current"
    fi
}

complete -F _cua cua cua-lt
