# Completion for sandtrap(1).

function __sandtrap_operand_count -a flag
    switch $flag
        case --ro-bind --ro-bind-try --bind --bind-try --dev-bind --dev-bind-try
            echo 2
        case -p --profile --workspace --workspace-mode --chdir --ro --rw --tmpfs --hide -e --env \
            --net --timeout --disk --max-output --allow-syscall --deny-syscall --result
            echo 1
        case '*'
            echo 0
    end
end

# Prints where the cursor is in `sandtrap run`: at a "flag", at an "operand", or in the "command",
# whose words so far follow.
function __sandtrap_run_position
    set -l words (commandline -opc)
    test "$words[2]" = run; or return
    set -e words[1..2]
    while set -q words[1]
        if test "$words[1]" = --
            printf '%s\n' command (string escape -- $words[2..])
            return
        else if not string match -q -- '-*' $words[1]
            printf '%s\n' command (string escape -- $words)
            return
        end
        set -l length (math 1 + (__sandtrap_operand_count $words[1]))
        if not set -q words[$length]
            echo operand
            return
        end
        set -e words[1..$length]
    end
    echo flag
end

function __sandtrap_run_is_at
    set -l position (__sandtrap_run_position)
    contains -- "$position[1]" $argv
end

function __sandtrap_command
    set -l position (__sandtrap_run_position)
    set -l current (commandline -ct)
    complete -C (string join -- ' ' $position[2..] "$current")
end

# fish knows of one operand for each flag, so it does not see the second as one.
function __sandtrap_is_at_destination
    set -l words (commandline -opc)
    __sandtrap_run_is_at operand; and test (__sandtrap_operand_count $words[-2]) = 2
end

function __sandtrap_words_are
    set -l words (commandline -opc | string match -v -- '-*')
    test "$words[2..]" = "$argv"
end

function __sandtrap_is_in_profile
    set -l words (commandline -opc)
    test "$words[2]" = profile
end

function __sandtrap_profiles
    set -l words (commandline -opc)
    command -q $words[1]; and command $words[1] profile ls 2>/dev/null |
        string replace -r ' +\S+ *' \t
    set -l current (commandline -ct)
    __fish_complete_path "$current" | string match -er '(?:\.toml|/)(?:\t|$)'
end

complete -c sandtrap -f

set -l top -c sandtrap -n __sandtrap_words_are
complete $top -a run -d 'Run a command in a sandbox'
complete $top -a profile -d 'List, show and check profiles'
complete $top -l help -d 'List the commands'
complete $top -l version -d 'Print the version'

set -l action -c sandtrap -n '__sandtrap_words_are profile'
complete $action -a ls -d 'List the built-in profiles and your own'
complete $action -a show -d 'Print a profile with all that it extends'
complete $action -a check -d 'Say whether a profile is valid'
complete -c sandtrap -n '__sandtrap_words_are profile show; or __sandtrap_words_are profile check' \
    -a '(__sandtrap_profiles)'
complete -c sandtrap -n __sandtrap_is_in_profile -l json -d 'Print one JSON object'
complete -c sandtrap -n __sandtrap_is_in_profile -s h -l help -d 'List the options'

set -l run -c sandtrap -n '__sandtrap_run_is_at flag operand'
complete $run -s p -l profile -xa '(__sandtrap_profiles)' -d 'Start from a profile'
complete $run -l workspace -xa '(__fish_complete_directories)' -d 'The host directory to work in'
complete $run -l workspace-mode -xa 'overlay copy empty rw ro' -d 'What becomes of writes'
complete $run -l chdir -xa '(__fish_complete_directories)' -d 'Where the command starts'
complete $run -l ro -rF -d 'Show a host path, read-only'
complete $run -l rw -rF -d 'Show a host path and let writes through'
complete $run -l ro-bind -rF -d 'Show SRC at DEST, read-only'
complete $run -l ro-bind-try -rF -d 'Show SRC at DEST, read-only, if it exists'
complete $run -l bind -rF -d 'Show SRC at DEST, writable'
complete $run -l bind-try -rF -d 'Show SRC at DEST, writable, if it exists'
complete $run -l dev-bind -rF -d 'Show devices at DEST'
complete $run -l dev-bind-try -rF -d 'Show devices at DEST, if SRC exists'
complete $run -l tmpfs -xa '(__fish_complete_directories)' -d 'Put an empty directory at DEST'
complete $run -l hide -rF -d 'Make a path unreadable'
complete $run -l no-toolchains -d 'Leave out the toolchains found on PATH'
complete $run -l no-proc -d 'Mount no /proc'
complete $run -s e -l env -xa '(set -nx)' -d 'Pass or set a variable'
complete $run -l net -xa 'none host' -d "A private loopback, or the host's network"
complete $run -l timeout -x -d 'End the command after this long'
complete $run -l disk -x -d 'Bound all scratch space together'
complete $run -l max-output -x -d 'Keep the head and tail of each stream'
complete $run -l allow-syscall -x -d 'Allow a system call'
complete $run -l deny-syscall -x -d 'Refuse a system call'
complete $run -l nested -d 'Let the command make user namespaces'
complete $run -l json -d 'Capture the output and print the result as JSON'
complete $run -l result -rF -d 'Write the result to a file'
complete $run -l dry-run -d 'Print the plan and run nothing'
complete $run -s q -l quiet -d 'Print only errors'
complete $run -s v -l verbose -d 'Print the plan and the usage'
complete $run -s h -l help -d 'List the options'

complete -c sandtrap -n __sandtrap_is_at_destination -F
complete -c sandtrap -n '__sandtrap_run_is_at flag command' -a '(__sandtrap_command)'
