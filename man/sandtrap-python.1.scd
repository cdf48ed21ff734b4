sandtrap-python(1)

# NAME

sandtrap-python - run Python code in a sandbox, with packages and host tools

# SYNOPSIS

*sandtrap python* [_OPTION_...] _FILE_|*-c* _CODE_|*-* [_ARG_...]++
*sandtrap cache ls*|*prune* [*--json*]++
*host-tool call* _NAME_ [_JSON_|*-*]++
*host-tool search* [_WORD_...]

# DESCRIPTION

*sandtrap python* runs code with the python3 on *PATH*, which must be CPython 3.9
or later, in a sandbox as *sandtrap run* makes it. It takes the options of
*sandtrap*(1) and has its exit statuses. The code runs as the python command
would run it, and may use await at the top level.

*-* reads the code from standard input. _FILE_ is read inside the sandbox, and a
missing file gives status 2. Outside a session, a file that the sandbox does not show
is read on the host. With a time limit or a JSON result, standard output is
written line by line, so that none is lost if the code is killed.

Unlike at a prompt, the last expression is not printed: it is the *value* in the result.
Nothing that comes from inside is unpickled or evaluated on the host.

# OPTIONS

*-c*, *--code* _CODE_
	Run this text. Options may follow it; put *--* before an _ARG_ that looks like
	one.

*--var* _NAME_=_JSON_
	Set a variable first. _NAME_=@_FILE_ reads the JSON from a host file.
	Repeatable.

*--typed-var* _NAME_=_JSON_
	The same for a value in the form of *TYPED VALUES*.

*--variables* _WHICH_
	What the result has of the variables: *all* (the default), their *names* with
	null for each value, or *none*. The last two cost nothing for large values.
	*typed* is *all*, with sets, tuples, dates and the like as *TYPED VALUES*.

*--restart*
	In a session, first kill the interpreter with all that it has started, and forget
	its variables, also the saved ones. Files and other commands stay. The code may
	be left out.

*--fresh*
	In a session, run in a new fork of a warm interpreter: the code sees no
	variables and leaves none. Its files stay. Such calls run side by side.

*--script-deps*
	Add the dependencies of the script's PEP 723 header, as if by *--with*. Its
	requires-python is not checked. A block that is not closed is ignored, and two
	blocks are an error.

# THE RESULT

With *--json* or *--result*, the result of *sandtrap-json*(5) gains the field *python*.
The field is null if the interpreter never started or was killed. Otherwise it has:

*value*
	The repr of the last expression, cut at 256K characters. Null if the code ends
	with a statement, or the value is None.

*variables*
	The first 1000 global names with their values, except modules and names that begin
	with an underscore.

	A value is given as JSON if it consists of None, booleans, 64-bit integers, finite
	floats, strings, lists, tuples and dicts with string keys. It must also take at
	most about 1M, and all such values together at most 2M.

	Any other value is given as a repr of at most 1000 characters, and an integer of
	over 14000 bits by its size. Of a value's own code, only \_\_repr\_\_ is run.

*reprs*
	The names of the variables whose values are reprs. So the set {1, 2} can be told
	from the string "{1, 2}".

*typed*
	With *--variables typed*, the names of the variables that are in that form.

*outputs*, *outputs_omitted*
	The rich outputs in order, and how many were left out or lack a form. See
	*RICH OUTPUTS*.

*exception*
	Null, or its *type*, *message* and *traceback*. The traceback is printed on
	standard error too. sys.exit is no exception.

*ticks*
	How many were counted, or null without *--tick-limit*.

*state_lost*, *not_restored*
	Whether the session's last interpreter ended without saving, and the names of
	the variables that could not be saved or loaded. Only the first call of a new
	interpreter has these, and it says the same on standard error.

A \_\_repr\_\_ runs in a fork that has no streams, so it can neither print nor
change anything. One variable has 1 second, all the variables together have 2, and the
last value has 5; but never more than half of what is left of the timeout. A value whose repr fails or
takes longer is given as <TYPE that cannot be shown: REASON>.

# TYPED VALUES

This form carries the plain data that JSON lacks. Null, booleans, strings, lists and
ordinary numbers stand for themselves. Every object has one key, which names a type:

```
{"tuple": [1, 2]}    {"set": [1, 2]}    {"frozenset": [1, 2]}
{"dict": [[KEY, ...], [VALUE, ...]]}
{"bytes": "BASE64"}    {"bytearray": "BASE64"}
{"int": "0x10000000000000000"}    {"float": "nan"}    {"complex": "(1+2j)"}
{"Decimal": "1.10"}    {"timedelta": [DAYS, SECONDS, MICROSECONDS]}
{"date": "2020-02-29"}    {"time": "01:02:03"}
{"datetime": "2020-02-29T01:02:03+00:00"}
```

A variable that plain JSON carries exactly is reported as that. A subclass of a
container comes out as the container, and a time zone as a fixed offset.

# RICH OUTPUTS

Each item of *outputs* is an object from MIME types to the forms of one value, as in
a Jupyter notebook. Pictures other than SVG, and PDF, are in base64. *text/plain* is the
repr, cut at 64K characters.

```
{"image/png": "iVBORw0KGgo...", "text/plain": "<Figure size 640x480 with 1 Axes>"}
```

These add an output:

- display(_value_...), which needs no import, and IPython's function of that name.
  With raw=True, each value is such an object. Without a JSON result, it prints.
- matplotlib's plt.show(), for each open figure. It then closes them.
- The show() of a matplotlib figure or a PIL image.
- At the end of the call, each open figure that has changed since it was shown. It
  stays open.
- The last value, if it has a rich form.

The forms come from the methods \_repr_png\_, \_repr_jpeg\_, \_repr_svg\_,
\_repr_html\_, \_repr_markdown\_, \_repr_latex\_, \_repr_json\_, \_repr_pdf\_ and
\_repr_mimebundle\_ of the value's class. So data frames and PIL images have them.

A call has at most 100 outputs, of 8M in all. A form of over 4M is left out. The open
figures and the last value are rendered in a fork too, with 10 seconds for each.

# STATE

With *-s*, an interpreter stays in the session. Variables, functions, classes and
imports last from call to call:

```
sandtrap python -s work -c 'x = 6 * 7'
sandtrap python -s work -c 'print(x)'
```

- Calls take turns. The time that a call waits counts towards its timeout.
- Each call has its own streams, directory and *--env*. Environment variables that
  Python reads as it starts count only if the session was created with them.
- A call has no /dev/tty. Files that it leaves open are flushed as it ends.
- An alarm that has not gone off ends with its call. A timer with an interval goes on.
  If a signal handler raises an exception between calls, the interpreter ends.
- The workspace's modules are read anew at the next import, once any of them has been
  edited, or a call has left the directory in which a module was found.

## Interrupting a call

A timeout, the CPU time limit or the end of the client interrupts a call. sandtrap kills
the processes that the call started, raises KeyboardInterrupt in the code, and cancels
the tasks that the call started on the loop of top-level await.

The variables stay, unless the code is still running 400 ms later. Then, as after any
crash, the next call starts a new interpreter and says that state was lost. Code is
never run again.

## Saved variables

Variables outlast the interpreter. They are saved at a checkpoint, a fork or an export,
and when the session stops for any reason but a limit or SIGKILL. Saving has 60 seconds,
and counts towards the disk limit.

- Open files, sockets, locks, generators and whatever else cannot be pickled are not
  saved. *session stop* and *session export* name such variables, in
  *unsaved_variables* with *--json*.
- Functions and classes load only in the same minor version of Python. Objects of a
  package load only where the package is installed.
- A variable is lost if it holds something that cannot be loaded. The other variables
  stay, and still share what they shared.
- Additions to sys.path are saved too. os.environ is saved without its values, but a
  copy of it has them.
- Loading a class does not run the code's own metaclasses or
  \_\_init\_subclass\_\_ again.

An interpreter that waits for a call does not keep a session from going idle, and
its threads do not either.

# GUARD RAILS

Guard rails catch the mistakes of cooperative code. They stop nobody who means to get
around them: *the kernel is the boundary.* They rewrite or check the code that is given,
not the modules that it imports.

*--tick-limit* _N_
	End the code after _N_ ticks, with status 137 and the limit *tick_limit*. A tick is
	one iteration of a loop or a comprehension, or one call of a function or lambda that
	the code defines. So the count is the same on every run.

	No except, finally or with lets the code go on, not even to clean up. Threads and
	asyncio tasks share the count, and any of them ends the whole call.

	In a session, a thread that outlasts a call stays under that call's limit. A function
	from an earlier call is counted only if that call had a limit too.

*--allow-import* _MODULE_
	Admit this module and those beneath it, and no others; \* matches. Repeatable.
	It also refuses eval, exec, compile and other ways to the import system, and
	attributes that begin with an underscore. Those of the code's own classes are
	allowed, and so are harmless ones such as \_\_name\_\_, \_\_doc\_\_ and \_asdict.
	A refusal is an ImportError, AttributeError or NameError that names the line,
	and none of the code runs.

# PACKAGES

*--with* _REQUIREMENT_ provides a package such as 'pandas>=2' or
'httpx[http2]==0.27.\*', without giving the code a network. It works on *run* too.

Only wheels are installed, by name and version. URLs, paths and installer options are
refused, and so is a wheel that depends on a URL.

The packages form a read-only virtual environment at /.sandtrap/env, first on *PATH*.
That environment does not see the packages of a project's own environment. In a session
it also shows, behind its own packages, those of the Python that it was made from.

*sandtrap session set* _NAME_ *--with* _REQUIREMENT_ adds a package to a session. That
ends the session's processes, and keeps its files and the variables that can be saved.

An environment is built once for each set of requirements, interpreter and settings
that restrict the choice of packages. The interpreter is the first
python3 on *PATH* that lies outside the workspace, or the one that a virtual
environment or a version manager leads to. The build has a sandbox of its own,
which sees no workspace and runs nothing that it installs. Only that sandbox gets
the host's network and the index's credentials. A terminal shows its progress.

*--no-cache* builds an environment for this run or session alone. *sandtrap cache ls*
lists the environments. *sandtrap cache prune* removes the environments that nothing is
using, which is also the way to newer versions. The list and the installer's messages
leave out a URL's user, query and path, which may hold a token.

## pip in a session

What a plain *pip install* installs in a session can be imported by the next call,
also beside *--with*. It needs a way to the index, such as *--allow-host*. A module
that was imported before an upgrade stays the old one until *--restart*, and a package
of *--with* wins over pip's.

The system's Python is read-only, so pip installs into the session's home directory.
For that, sessions set *PIP_BREAK_SYSTEM_PACKAGES*. In a toolchain such as pyenv's, pip
writes to the session's layer over it. A snapshot carries those packages in the home
directory, without their scripts.

## Your installer's settings

*--with* installs what your own installer would choose, or refuses and names the
setting that it cannot honour. Each installer gets only its own settings:

pip
	The system's, your own and the active environment's pip.conf,
	*PIP_CONFIG_FILE*, and the PIP\_ variables.

uv
	The system's and your own uv.toml, or *UV_CONFIG_FILE*; the UV\_ variables;
	and the credentials that *uv auth* has stored.

Both get ~/.netrc and the usual variables for proxies and certificates. A relative
path begins at the current directory, or in uv.toml at that file's.

Indexes, find-links, constraints, overrides, hashes, dates and strategies restrict
the choice of packages, and decide which installer is used:

. uv, if it is on *PATH* and has a setting of the same kind for each of pip's
  restrictions. But if only pip has settings, pip is used.
. pip, if it has each of uv's restrictions with the same value.
. Otherwise the run is refused. *UV_NO_CONFIG=1* or *PIP_CONFIG_FILE=/dev/null*
  sets one installer's files aside.

These are refused too:

- A settings file, constraints file, certificate or directory of wheels in the
  workspace or a writable mount, since a sandbox could have written it.
- A restriction in a project's uv.toml or pyproject.toml, or in the pip.conf of a
  virtual environment in the workspace. Their other settings are ignored.
- no-binary, keyring-provider, and any setting that sandtrap does not know.
- A constraints file that uses a variable, or an option such as --no-binary.

Settings about output, caches, building and where to install are ignored.

# HOST TOOLS

A host tool is a program that runs outside the sandbox when the command asks for
it. A profile declares each in a [[tools]] table:

*name*
	Up to 64 letters, digits, dots, dashes and underscores. Required.

*command*
	The program and its arguments. Required. It reads the input as JSON on
	standard input, and writes JSON on standard output.

*description*, *input_schema*, *output_schema*
	A schema is a table, or JSON in a string. Without one, anything passes.

*timeout*
	When the tool's process group is killed (30s).

The program is looked up once, when the run or the session is created. It starts in /
with the caller's variables. If it fails, its last line of standard error goes to the
caller only.

## Keeping a tool apart from the sandbox

A tool runs with your rights, so it must not run anything that the sandbox could have
written in the workspace or a writable mount:

- The program, its #! line and the paths among its arguments may not lead to such a
  place. That includes a path within an option, a list, a URL or a line for a shell.
- Lists such as *PATH* lose the entries that lead there. Any other variable that names
  such a place is left out.

These checks read text. They miss a path that the tool puts together, or finds in a file
or in its input.

## Calling a tool

A shell in the sandbox uses *host-tool call*. That prints the tool's output, or else an
error as JSON on standard error, with status 1. *host-tool search* finds tools, and
takes *--limit* _N_. A search ranks a match in the name first, then a match in the
description, then a match in a schema.

Python uses the module host_tools, which has:

- call(_name_, _input_) and call(_name_, _key_=_value_);
- search(_words_, _limit_);
- ToolError, with its code;
- a function for each tool, named with an underscore for a dot or a dash. Its arguments
  are the input's *properties*, in order or by name.

Tools are served for as long as the command runs. The error codes are:

*validation_error*
	The request is malformed or over 1M, or the input or output fails its schema.

*permission_error*
	There is no such tool, which the result's *denied* lists; or the command has
	made over 500 requests at once, and then over 100 a second.

*timeout*, *internal_error*
	*timeout* means that the tool overran. *internal_error* means that it failed, wrote
	over 1M, or wrote something other than JSON.

JSON that has a key twice in an object, or an integer that does not fit in 64 bits
with a sign, is malformed. Write such a number as a string.

At most 8 tools are at work at once, and other calls wait. A session's history has
each call, of the kind *tool*: the name, the first 1K of the input, and any code.

# SCHEMAS

Schemas as Pydantic, Zod and MCP servers write them load. These keywords are checked:

- *type*, *nullable*, *enum*, *const*;
- *minimum*, *maximum*, *exclusiveMinimum*, *exclusiveMaximum*, *multipleOf*;
- *minLength*, *maxLength*, and *pattern* as in ECMAScript;
- *items*, *prefixItems*, *additionalItems*, *minItems*, *maxItems*, *uniqueItems*,
  *contains*, *minContains*, *maxContains*;
- *properties*, *required*, *additionalProperties*, *patternProperties*,
  *propertyNames*, *dependentRequired*, *minProperties*, *maxProperties*;
- *allOf*, *anyOf*, *oneOf*, *not*, *if*, *then*, *else*;
- *$ref*, as a pointer into the same schema, such as #/$defs/Name.

These are refused when the tool is loaded: *unevaluatedProperties*,
*unevaluatedItems*, *dependentSchemas*, *dependencies*, *$dynamicRef*, *$recursiveRef*,
and what looks like a misspelt keyword. Any other keyword is a note, which checks
nothing. That includes format.

A value that takes over 2 seconds to check is refused.

# SERVING TOOLS

With *--tools-fd* _N_, the calling program serves tools itself, under the same
checks. _N_ is one end of a stream socket pair, which carries a JSON object to a
line. The caller begins, within 10 seconds, by declaring its tools as above but
without a command. Several calls may be open at once.

```
caller:   {"tools": [{"name": "double", "input_schema": {"type": "number"}}]}
sandtrap: {"id": 1, "name": "double", "input": 4}
caller:   {"id": 1, "output": 8}
sandtrap: {"id": 2, "name": "double", "input": 13}
caller:   {"id": 2, "error": {"code": "permission_error", "message": "no"}}
```

When a call overruns or is abandoned, sandtrap writes {"id": _ID_, "cancel": true}
and ignores a later answer. A malformed answer fails its own call with
*internal_error*. After a line whose id cannot be told, every call fails.

# EXAMPLES

A value goes in, and one comes back:

```
$ sandtrap python --json --var n=6 -c 'n * 7' | jq -r .python.value
42
```

A function outlasts its interpreter:

```
$ sandtrap python -s calc -c 'def double(n): return 2 * n'
$ sandtrap session stop calc
$ sandtrap python -s calc -c 'print(double(4))'
8
```

A tool of the host:

```
$ cat > ~/tools.toml <<'END'
[[tools]]
name = "shout"
command = ["tr", "a-z", "A-Z"]
input_schema = { type = "string", maxLength = 80 }
END
$ sandtrap run -p ~/tools.toml -- host-tool call shout '"hello"'
"HELLO"
```

# SEE ALSO

*sandtrap*(1), *sandtrap-session*(1), *sandtrap-profile*(5), *sandtrap-json*(5)
