# Completion for sandtrap(1), which knows its own verbs and flags.

function __sandtrap_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    set -l answer ($words[1] __complete $words[2..] "$current" 2>/dev/null)

    if set -l command (string match --regex '^command (\d+)' -- $answer[1])
        complete --do-complete (string join -- ' ' (string escape -- $words[(math $command[2] + 2)..]) "$current")
        return
    end

    set -l flag (string match --regex -- '^--[^=]*=' "$current")
    set -l value (string replace --regex -- '^--[^=]*=' '' "$current")
    set -l candidates $answer[2..]
    switch $answer[1]
        case files
            set --append candidates (__fish_complete_path "$value")
        case directories
            set --append candidates (__fish_complete_directories "$value")
        case profiles
            set --append candidates (__fish_complete_path "$value" | string match --regex --entire '(?:\.toml|/)(?:\t|$)')
    end
    string join -- \n "$flag"$candidates
end

complete --command sandtrap --no-files --arguments '(__sandtrap_complete)'
