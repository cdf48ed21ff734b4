sandtrap-session(1)

# NAME

sandtrap-session - review a sandbox's changes, and keep a sandbox between commands

# SYNOPSIS

*sandtrap diff* [*-s* _NAME_] [*--stat*] [_PATH_...]++
*sandtrap apply* [*-s* _NAME_] [*--force*] [*--trust*] [_PATH_...]++
*sandtrap discard*++
*sandtrap run -s* _NAME_ [_OPTION_...] [*--*] [_COMMAND_ [_ARG_...]]++
*sandtrap session* _SUBCOMMAND_ ...++
*sandtrap fs -s* _NAME_ _SUBCOMMAND_ ...++
*sandtrap kv -s* _NAME_ _SUBCOMMAND_ ...++
*sandtrap mcp* [*-s* _NAME_] [_OPTION_...]

All take *--json*, and then print one object that has a *version*. The options
of *run*, the errors and the exit statuses are in *sandtrap*(1).

# CHANGES

A run whose workspace is an *overlay* or a *copy* keeps what it changed there, as
a session with an automatic name. Without *-s*, *diff* and *apply* take the
latest one of the current directory, and *discard* removes all of them.

A change is a file, link or directory that differs from the host's in its bytes
or permissions. These never are: times, owners, set-id bits, special files,
hidden paths, the names in *workspace.ignore*, git's scratch files, and a git
index that stages the same. A linked work tree's repository lies outside the
workspace, so commits made there are not among the changes. Directories may be
nested 256 deep; beyond that, changes can be neither kept nor listed.

Kept runs do not stay for ever: see *Pruning*.

## diff

It prints a patch that *git apply* accepts. Lines that begin with # come first,
and say what a patch cannot: empty directories, permissions other than the
executable bit, what needs *--force* or *--trust*, a count of the routine changes
under .git, and the other changes there in full. On a terminal it is in colour,
control characters are escaped and binary files are only named. A file above 512M
is only named anywhere.

*--stat* lists the files and counts their lines. *--json* gives the *session*;
*changes*, each a *path* and a *kind* of *added*, *modified* or *deleted*; and
the paths of the *conflicts* and of what *needs_trust*. A path that is not UTF-8
also has a *path_base64*. A directory is listed only if no file implies it.

## apply

It makes the changes on the host, or those at or beneath each _PATH_. It follows
no link and runs no program. It changes nothing, and exits with 1:

- if the host's file has changed since the sandbox changed its own, unless
  *--force* is given. In a session, an edit made on the host while any command
  was running can count as that, even for a later command that saw it;
- if a change could make the host run something by itself, unless *--trust* is
  given. That is anything under a .git but objects, refs, logs, the index, HEAD
  and packed-refs; hooks and settings that the top repository keeps elsewhere;
  an .envrc; a link that may lead out of the workspace; sandtrap's own files and
  the profiles in use; and, in a home directory, dot entries;
- if a change could make git take another directory for the repository, unless
  *--trust* is given. That is a .git that loses its objects, its refs or a valid
  HEAD, and a valid HEAD anywhere else.

A makefile or a script that you run later is not held: read the diff.

Each file is replaced in one step, so other hard links to it keep the old bytes.
It loses its extended attributes, and its group unless you are in that group. If
*apply* is interrupted, or the disk fills, apply again to finish. *--json* gives
the *session* and the *changes* that were applied.

An automatic session that is not running is removed once all its changes are
applied, with its /tmp, home directory, store and history.

# SESSIONS

A session is a sandbox whose workspace, /tmp, home directory and writes to
toolchains last until it is removed. They are on disk, where *--disk* bounds them
by sampling. *run -s* creates it on first use. A _NAME_ is up to 64 letters,
digits, dots, dashes and underscores, and begins with a letter or digit.

Its policy is fixed at its creation, as are its *PATH* and where its mounts lead.
Only *--timeout*, *--max-output*, *--env*, *--chdir*, *--allow-import* and
*--tick-limit* may differ from command to command; they are stored only if given to *session create* or in a profile.
Any other option that is given must agree with the session's.

An edit on the host shows in the next command, unless the session has changed
that file too. In a *copy* that takes a walk of the tree. An *overlay* becomes a
copy where the state directory cannot hold one, as on overlayfs or NFS. What
*apply* has applied follows the host again once nothing runs in the session.

Commands run side by side, and are not isolated from each other. *--timeout*,
*--cpu-time* and the death of *sandtrap run* end that command's processes. When a
command exits by itself, what it left running stays, free of those limits, and
its output is thrown away. Memory, processes, CPUs and disk are the whole
session's: exceeding the memory or the disk limit ends every process. *denied*
lists what any process was refused while the command ran.

A keeper process holds the session while it is in use, and leaves after ten
minutes with no client and no process. That loses only /run, /var/tmp, /dev/shm
and *--tmpfs* mounts. Its proxy, resolvers, cgroup and resource limits
(*ulimit*) are those of the client that started it, and so hold for every command.

## Pruning

A run that keeps changes prunes the kept runs of its own workspace: those older
than 7 days, beyond the newest 50, or beyond 2G together. The newest run stays
whatever its size. A kept run that you have used with *run*, *python*, *fs* or
*kv*, or exported, is never pruned, and does not count.

The run also removes sessions whose owner has gone, and kept runs older than 7
days whose workspace no longer exists. It searches at most 100 other sessions for
these, different ones each time. *session prune* searches all sessions, and applies
the bounds to every workspace.

The run tells a terminal what it removed. Afterwards *diff* names the directory's
pruned runs, until you run *discard*.

## A full disk

When the state directory's disk is full, you can still read, export, stop and
remove a session, and delete its files with *fs rm* or a command. History that does
not fit is lost, and a command says so. A keeper needs a few inodes and blocks to
start, which sandtrap sets aside while there is room.

## session

*create* _NAME_ [_OPTION_...]
	Make one with this policy. With *--owner* _PID_ it is temporary: once that
	process has gone, or the machine has restarted, *prune* stops and removes it.
	Seen from another machine or pid namespace, an owner counts as alive.

*ls*, *show* _NAME_
	Give each *name*, when it was *created*, its *workspace*, the pid of its
	*owner*, whether it is *running* or *automatic*, and then its *command*. *show*
	adds its *directory*, *size_bytes* and *policy*. A session that is damaged or
	of a newer format has a *name* and an *error*. If the system cannot read a
	session at all, *ls* fails, as does every verb that searches the sessions.

*stop* _NAME_, *rm* _NAME_, *prune*
	End its processes; remove it too; prune every workspace, and print the names
	of the sessions that went.

*history* _NAME_ [*--limit* _N_]
	List its commands, tool calls and file operations, the newest first: *kind*, *command* or
	*path*, *started_at*, *duration_ms* and *exit_code*. The last two are null if
	it has not ended. Variables are not recorded, but arguments are.
	*--limit* lists only the newest _N_.

*export* _NAME_ _FILE_
	Write the whole workspace, /tmp, the home directory, the store, the history
	and Python's variables to a .tar.zst; - is standard output. Hidden paths, mounts, toolchains and the
	policy are left out. Hard links and holes in files are kept.

*import* _NAME_ _FILE_ [_OPTION_...]
	Make a session of such a file, with this policy. Its workspace is at
	/workspace and has no host directory. With *--workspace* _DIR_ it lies over
	_DIR_ instead, and *apply* makes that directory like the snapshot, deletions
	included, except for what the export left out. A snapshot is not trusted: the import leaves nothing if it
	is damaged, unpacks past *--disk*, or has a device, a path that escapes it or a
	hard link to anything but its own files. *--owner* is as for *create*.

## fs

It sees what a command would, with a command's rights, except for /proc. A
relative _PATH_ counts from the workspace. It fails with *file_not_found*,
*permission_denied*, *is_directory*, *invalid_path* or *disk_limit*, and exit
status 1.

*read* [*--offset* _N_] _PATH_
	Copy a file to standard output, from its start or from byte _N_. With *--json*,
	up to 16M is read into *content*, or *content_base64* too.

*write* _PATH_
	Copy standard input to a file. This creates the directories above it, and
	replaces a file only once all has arrived.

*put* _HOSTPATH_ _PATH_, *get* _PATH_ _HOSTPATH_
	The same with a host file, to which no link may lead out of the workspace.
	A new file gets the permissions of its source.

*ls* [_PATH_], *stat* _PATH_
	Describe a directory's *entries*, or one file: *name*, *type* (*file*,
	*directory*, *symlink* or *other*), *size*, *mode*, *modified* and *target*.

*rm* [*-r*|*--recursive*] _PATH_
	Remove a file or an empty directory, or a whole tree.

## kv

The store is out of the commands' reach. A key has up to 1024 bytes, and a value
up to 16M.

*get* _KEY_, *set* _KEY_ [_VALUE_]
	Print the bytes, or with *--json* the *value* and, if it is not UTF-8, its
	*value_base64*. Store _VALUE_, or else standard input.

*rm* _KEY_, *ls* [_PREFIX_]
	Remove a key, or list the *keys*.

## mcp

It serves the Model Context Protocol on standard input and output, with the
tools *bash*, *python*, *read_file*, *write_file*, *list_files* and *diff*. None
can widen the policy or apply changes. docs/mcp.md in the source describes them.

Without *-s* they work in a temporary session, which goes when the server does.
With it, the session is used or created, and kept for *diff* and *apply*. A new
one has the profile *agent* unless *-p* is given, and the flags on top. An
existing one has its own policy; what may differ from it must be given as flags.

It exits with 0 at the end of its input, with 128+N after signal N, and with 125
if the policy is wrong or cannot be set up. *--json* affects only that error.

# ENVIRONMENT

*SANDTRAP_IDLE_TIMEOUT*
	How long a keeper that this client starts stays idle, in place of 10m.

# EXAMPLES

Look at what a command did, then take it:

```
$ echo one > list
$ sandtrap run -- sh -c 'echo two >> list'
$ sandtrap diff --stat
 modified  list  | +1 -0
 1 file changed, +1 -0
$ sandtrap apply
$ cat list
one
two
```

Work in a session, and carry it on under another name:

```
$ sandtrap session create work
$ echo 'print(6 * 7)' | sandtrap fs -s work write job.py
$ sandtrap run -s work -- sh -c 'python3 job.py > /tmp/answer'
$ sandtrap session export work - | sandtrap session import later -
$ sandtrap fs -s later read /tmp/answer
42
```

# SEE ALSO

*sandtrap*(1), *sandtrap-python*(1), *sandtrap-profile*(5)
