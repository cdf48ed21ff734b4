# shellcheck shell=bash
# Completion for sandtrap(1), which knows its own verbs and flags. With bash-completion, the
# arguments of the command to run complete too.

# Bash also breaks words at = and :, which would throw off the count of operands. This fills
# `words` with whole ones, and `offsets` with where each begins in COMP_WORDS.
_sandtrap_rejoin_words() {
    local line=${COMP_LINE:0:COMP_POINT} i
    for ((i = 0; i <= COMP_CWORD; i++)); do
        if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
            words+=('') offsets+=("$i")
        fi
        line=${line#"${line%%[![:space:]]*}"}
        words[-1]+=${line:0:${#COMP_WORDS[i]}}
        line=${line:${#COMP_WORDS[i]}}
    done
}

_sandtrap_generate() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

# The command is words[$1].
_sandtrap_offer_command() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "${offsets[$1]}"
    elif (($1 == ${#words[@]} - 1)) && [[ $current != */* ]]; then
        _sandtrap_generate -c
    else
        compopt -o default
    fi
}

_sandtrap() {
    local current=$2 words=() offsets=() answer
    _sandtrap_rejoin_words
    mapfile -t answer < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
    COMPREPLY=("${answer[@]:1}")
    COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
    case ${answer[0]:-} in
    files) compopt -o default ;;
    directories) compopt -o dirnames ;;
    profiles)
        compopt -o filenames
        _sandtrap_generate -f -X '!*.toml'
        [[ -z $current ]] || _sandtrap_generate -d
        ;;
    command*) _sandtrap_offer_command $((${answer[0]#command } + 1)) ;;
    esac
}

complete -F _sandtrap sandtrap
