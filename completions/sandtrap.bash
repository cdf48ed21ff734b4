# shellcheck shell=bash
# Completion for sandtrap(1). With bash-completion, the command's own arguments complete too.

# What follows each flag of `run`: one word for each operand.
declare -gA _sandtrap_operands=(
    [-p]=profile [--profile]=profile
    [--workspace]=directory [--workspace-mode]=workspace-mode [--chdir]=directory
    [--ro]=file [--rw]=file
    [--ro-bind]='file file' [--ro-bind-try]='file file'
    [--bind]='file file' [--bind-try]='file file'
    [--dev-bind]='file file' [--dev-bind-try]='file file'
    [--tmpfs]=directory [--hide]=file [--no-toolchains]='' [--no-proc]=''
    [-e]=variable [--env]=variable [--net]=network
    [--timeout]=text [--disk]=text [--max-output]=text
    [--allow-syscall]=text [--deny-syscall]=text [--nested]=''
    [--json]='' [--result]=file [--dry-run]=''
    [-q]='' [--quiet]='' [-v]='' [--verbose]='' [-h]='' [--help]=''
)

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

# Not compgen -W, which would expand whatever a profile's file name holds.
_sandtrap_offer() {
    local candidate
    for candidate; do
        [[ $candidate != "$current"* ]] || COMPREPLY+=("$candidate")
    done
}

_sandtrap_generate() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_sandtrap_offer_profiles() {
    local name
    while read -r name _; do
        _sandtrap_offer "$name"
    done < <("${words[0]/#\~/$HOME}" profile ls 2>/dev/null)
    compopt -o filenames
    _sandtrap_generate -f -X '!*.toml'
    [[ -z $current ]] || _sandtrap_generate -d
}

_sandtrap_offer_operand() {
    case $1 in
    profile) _sandtrap_offer_profiles ;;
    workspace-mode) _sandtrap_offer overlay copy empty rw ro ;;
    network) _sandtrap_offer none host ;;
    variable) [[ ${words[-1]#--env=} == *=* ]] || _sandtrap_generate -e ;;
    directory) compopt -o dirnames ;;
    file) compopt -o default ;;
    esac
}

# The command is words[$1].
_sandtrap_offer_command() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "${offsets[$1]}"
    elif (($1 == ${#words[@]} - 1)); then
        compopt -o filenames
        _sandtrap_generate -c
    else
        compopt -o default
    fi
}

_sandtrap_run() {
    local last=$((${#words[@]} - 1)) i word awaited=()
    for ((i = 2; i <= last; i++)); do
        word=${words[i]}
        if ((${#awaited[@]} == 0)); then
            if [[ $word != -* ]]; then
                _sandtrap_offer_command "$i"
                return
            elif [[ $word == -- ]] && ((i < last)); then
                _sandtrap_offer_command $((i + 1))
                return
            fi
            IFS=' ' read -ra awaited <<<"${_sandtrap_operands[${word%%=*}]-}"
            if [[ $word != *=* ]]; then
                ((i < last)) || _sandtrap_offer "${!_sandtrap_operands[@]}"
                continue
            fi
        fi
        ((i < last)) || _sandtrap_offer_operand "${awaited[0]-}"
        awaited=("${awaited[@]:1}")
    done
}

_sandtrap_profile() {
    local word plain=()
    for word in "${words[@]:2:${#words[@]}-3}"; do
        [[ $word == -* ]] || plain+=("$word")
    done
    case $current,${plain[*]} in
    -*) _sandtrap_offer --json -h --help ;;
    *,) _sandtrap_offer ls show check ;;
    *,show | *,check) _sandtrap_offer_profiles ;;
    esac
}

_sandtrap() {
    local current=$2 words=() offsets=()
    COMPREPLY=()
    _sandtrap_rejoin_words
    case ${#words[@]},${words[1]-} in
    2,-*) _sandtrap_offer --help --version ;;
    2,*) _sandtrap_offer run profile ;;
    *,run) _sandtrap_run ;;
    *,profile) _sandtrap_profile ;;
    esac
}

complete -F _sandtrap sandtrap
