"""`sandtrap python`: what goes in, what comes back, and the guard rails."""

import pytest

from harness.python import S, every_way, execute, result_of, use_python, value_of
from harness.terminal import CTRL_C, CTRL_Z


@pytest.mark.core
@every_way
def test_the_result_has_the_value_and_the_variables(caller, way):
    code = """
        import os
        plain = {"a": [1, 2.5, None, True, "é"]}
        pair, odd, huge, nan, _own = (1, 2), {1: 2}, 2**70, float("nan"), 0
        big = list(range(10**6))
        print("out")
        "text", plain["a"][0]
    """
    result = result_of(caller, code, *way)
    variables = result["python"].pop("variables")
    assert (result["stdout"], result["stderr"]) == ("out\n", "")
    assert result["python"] == {
        "value": "('text', 1)",
        "reprs": ["odd", "huge", "nan", "big"],
        "typed": [],
        "outputs": [],
        "outputs_omitted": 0,
        "exception": None,
        "ticks": None,
        "state_lost": False,
        "not_restored": [],
    }
    assert variables.pop("big").startswith("[0, 1, 2") and variables == {
        "plain": {"a": [1, 2.5, None, True, "é"]},
        "pair": [1, 2],
        "odd": "{1: 2}",
        "huge": str(2**70),
        "nan": "nan",
    }


@every_way
def test_values_that_cannot_be_shown_do_not_spoil_the_result(caller, way):
    code = """
        class Bad:
            def __repr__(self): raise ValueError
        bad, loop, lone, blob = Bad(), [], "\\udc80", bytes(10**7)
        loop.append(loop)
        "x" * 10**7
    """
    python = result_of(caller, code, *way)["python"]
    assert python["value"].endswith("...") and len(python["value"]) == 256 << 10
    assert "Bad" in python["variables"]["bad"] and len(python["variables"]["blob"]) <= 1000
    assert python["variables"]["loop"].startswith("[[") and python["variables"]["lone"] == "?"


@every_way
def test_the_report_runs_nothing_of_a_value_but_its_repr(caller, way):
    code = """
        import array, collections, enum, sys
        def _tell(*_): print("ran"); raise SystemExit(9)
        class Proxy:
            __class__ = property(_tell)
            __getattr__ = __lt__ = _tell
            def __repr__(self): return "proxy"
        class Liar(Proxy): __class__ = dict
        class Lazy(dict): __iter__ = items = __getitem__ = __len__ = _tell
        class Text(str): __len__ = encode = __str__ = _tell
        class Number(int): bit_length = __int__ = _tell
        class Exits: __repr__ = lambda _: sys.exit(9)
        proxy, liar, named = Proxy(), Liar(), type("list", (Proxy,), {})()
        lazy, subclassed, exits = Lazy(a=1), {Text("k"): [Text("t"), Number(2)]}, Exits()
        inside = [{Proxy(), Proxy()}, {Proxy(): 1, Proxy(): 2}]
        ordered = collections.OrderedDict(a=1, b=collections.Counter("x")); ordered.move_to_end("a")
        edge, huge, long = [2**63 - 1, 2**63], 10**5000, array.array("b", bytes(10**6))
        sys.modules["proxied"] = Proxy()
    """
    result = result_of(caller, code, *way)
    assert (result["exit_code"], result["stdout"], result["stderr"]) == (0, "", "")
    variables = result["python"]["variables"]
    assert list(variables["ordered"].items()) == [("b", {"x": 1}), ("a", 1)]
    assert variables == variables | dict.fromkeys(("proxy", "liar", "named"), "proxy") | {
        "lazy": "{'a': 1}",
        "subclassed": {"k": ["t", 2]},
        "exits": "<Exits that cannot be shown: SystemExit>",
        "inside": "[{proxy, proxy}, {proxy: 1, proxy: 2}]",
        "edge": str([2**63 - 1, 2**63]),
        "huge": "<int of 16610 bits>",
        "long": "array('b', [0, 0, 0, 0, 0, ...])",
    }


@every_way
def test_standard_output_does_not_claim_to_seek(caller, way):
    code = (
        "import sys; print(sys.stdout.seekable(), sys.stderr.buffer.seekable()); sys.stdout.close()"
    )
    for _ in ("the first stream", "one that was opened again"):
        assert execute(caller, code, *way).output == "False False"


@every_way
@pytest.mark.parametrize("source", ["-c", "-", "script.py"])
def test_a_traceback_has_the_codes_lines_and_none_of_the_runners(caller, way, source):
    code = "print('before')\ndef divide():\n    return 1 / 0\ndivide()\n"
    caller.write("script.py", code)
    words = [source, code] if source == "-c" else [source]
    result = caller.sandtrap("python", "--json", *way, *words, feed=code.encode()).json
    exception = result["python"]["exception"]
    assert (result["exit_code"], result["stdout"]) == (1, "before\n")
    assert (exception["type"], exception["message"]) == ("ZeroDivisionError", "division by zero")
    assert "line 3, in divide\n    return 1 / 0\n" in exception["traceback"]
    assert exception["traceback"].count("File ") == 2 and result["stderr"] == exception["traceback"]


@every_way
def test_without_json_a_call_behaves_as_python_does(caller, way):
    caller.write("tools/helper.py", "WORD = 'imported'")
    caller.write(
        "tools/main.py",
        """
        import asyncio, sys, helper
        await asyncio.sleep(0)
        print(__name__, helper.WORD, sys.argv, sys.stdin.read())
        sys.exit(3)
        """,
    )
    outcome = caller.sandtrap("python", *way, "tools/main.py", "a b", "--json", feed=b"typed")
    assert outcome.stdout == "__main__ imported ['tools/main.py', 'a b', '--json'] typed\n"
    assert (outcome.status, outcome.stderr) == (3, "")
    assert execute(caller, "[1, 2]", *way).output == ""
    complaint = execute(caller, "raise SystemExit('why')", *way)
    assert (complaint.status, complaint.stderr) == (1, "why\n")


@every_way
def test_a_syntax_error_and_a_missing_file_are_named(caller, way):
    exception = result_of(caller, "x = 1\nif x", *way)["python"]["exception"]
    assert exception["type"] == "SyntaxError" and "line 2\n    if x" in exception["traceback"]
    missing = caller.sandtrap("python", *way, "nothing.py")
    assert missing.status == 2 and "nothing.py" in missing.stderr


@every_way
def test_variables_go_in_exactly(caller, way):
    file = caller.write(caller.elsewhere / "v.json", '"%s"' % ("y" * 500_000))
    given = ["--var", 'a={"k": [1, "="]}', "--var", f"n={2**80 + 1}", "--var", f"long=@{file}"]
    assert (
        value_of(caller, "a, n - 2**80, len(long)", *way, *given) == "({'k': [1, '=']}, 1, 500000)"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no code given"),
        (["--var", "a=text", "-c", "1"], "not JSON"),
        (["--var", "a b=1", "-c", "1"], "not a Python name"),
        (["--tick-limit", "0", "-c", "1"], "--tick-limit"),
        (["--allow-import", "a,b", "-c", "1"], "one at a time"),
    ],
)
def test_bad_input_to_a_python_call_is_refused(caller, arguments, cause):
    assert cause in caller.sandtrap("python", *arguments).complaint()
    assert caller.sandtrap("python", "--json", *arguments).json["python"] is None


def test_run_refuses_guard_rails_that_it_would_ignore(caller):
    assert "sandtrap python" in caller.refusal("--tick-limit", "5")


def test_modules_of_the_workspace_do_not_displace_the_runners(caller):
    for name in ("json", "traceback", "token", "ast", "reprlib"):
        caller.write(f"{name}.py", "raise SystemExit('displaced')")
    for way in ([], S):
        result = result_of(caller, "n / 0", "--var", "n=1", "--tick-limit", "5", *way)
        assert result["python"]["exception"]["type"] == "ZeroDivisionError"


def test_a_named_script_runs_in_an_empty_workspace_but_a_hidden_one_stays_hidden(caller):
    caller.write("job.py", "print('ran')")
    assert caller.sandtrap("python", "-p", "strict", "job.py").output == "ran"
    assert caller.sandtrap("python", "--hide", "job.py", "job.py").status == 2


@every_way
def test_a_forged_answer_is_held_to_the_promised_types(caller, way):
    code = """
        import os
        forged = b'{"value": [], "variables": 1, "exception": {"type": 2}, "exceeded_ticks": true}'
        for name in os.listdir("/proc/self/fd"):
            if "memfd" in os.path.realpath(f"/proc/self/fd/{name}"): os.write(int(name), forged)
        os._exit(0)
    """
    result = result_of(caller, code, *way)
    assert (result["python"]["value"], result["python"]["variables"]) == (None, {})
    assert result["python"]["exception"]["type"] == "" and result["limit"] is None


@every_way
def test_a_timeout_keeps_what_was_printed(caller, way):
    execute(caller, "pass", *way)
    result = result_of(caller, "print('so far')\nwhile True: pass", "--timeout", "1", *way)
    assert (result["exit_code"], result["limit"], result["stdout"]) == (124, "timeout", "so far\n")


@every_way
def test_ticks_count_iterations_and_calls(caller, way):
    code = '''
        def double(n):
            """Kept."""
            return (lambda: 2 * n)()
        for n in range(3): double(n)
        [n for n in range(4) if n], double.__doc__
    '''
    python = result_of(caller, code, "--tick-limit", "13", *way)["python"]
    assert (python["ticks"], python["value"]) == (13, "([1, 2, 3], 'Kept.')")
    over = execute(caller, code, "--tick-limit", "12", *way)
    assert over.status == 137 and "raise it with --tick-limit" in over.stderr


@pytest.mark.parametrize(
    "code",
    [
        "while True:\n try:\n  while True: pass\n except BaseException: print('caught')",
        "import contextlib\nwith contextlib.suppress(BaseException):\n while 1: pass\nprint('on')",
        "def f():\n try:\n  while True: pass\n finally: return\nf()\nraise SystemExit(0)",
        "import asyncio\nasync def f():\n while 1: await asyncio.sleep(0)\nawait f()",
    ],
)
def test_the_tick_limit_cannot_be_swallowed(caller, code):
    result = result_of(caller, code, "--tick-limit", "100")
    assert (result["status"], result["limit"], result["exit_code"]) == ("limit", "tick_limit", 137)
    assert (result["python"]["ticks"], result["stdout"]) == (100, "")
    assert "sandtrap" not in result["stderr"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("import os", "os"),
        ("from xmlrpc import client", "xmlrpc"),
        ("from json import _default_encoder", "_default_encoder"),
        ("().__class__", "__class__"),
        ("json._private", "_private"),
        ("class Own: _private = 1; json._private", "_private"),
        ("class Own: __class__ = 1; [].__class__", "__class__"),
        ("type(json).__subclasses__()", "__subclasses__"),
        ("getattr((), '__class__')", "__class__"),
        ("eval('1')", "eval"),
        ("run = exec", "exec"),
        ("__import__('os')", "__import__"),
    ],
)
@pytest.mark.only_as("unprivileged")
def test_allow_import_refuses_before_anything_runs(caller, line, named):
    code = f"import json; print('ran')\n\n{line}"
    result = result_of(caller, code, "--allow-import", "json", "--allow-import", "xml.*")
    message = result["python"]["exception"]["message"]
    assert (result["exit_code"], result["stdout"]) == (1, "")
    assert message.startswith("line 3: ") and named in message and line in result["stderr"]


@every_way
def test_allow_import_admits_what_is_named(caller, way):
    code = """
        import json.decoder
        from xml import dom
        class Own(dict):
            def __init__(self): super().__init__(a=1)
        json.dumps(Own())
    """
    assert value_of(caller, code, "--allow-import", "json", "--allow-import", "xml.*", *way)
    assert value_of(caller, "import os; eval('1')", *way) == "1"


@every_way
def test_call_on_a_terminal_reads_lines_and_can_be_suspended_and_interrupted(caller, terminal, way):
    caller.write(
        "ask.py", "import time\nfor _ in 1, 2: print('got', input('? ') * 2)\ntime.sleep(99)"
    )
    terminal.enter(f"sandtrap python {' '.join(way)} ask.py")
    terminal.expect("? ")
    terminal.enter("ab")
    terminal.expect("got abab")
    terminal.press(CTRL_Z)
    terminal.expect("Stopped")
    terminal.enter("fg")
    terminal.expect("ask.py")
    terminal.enter("cd")
    terminal.expect("got cdcd")
    terminal.press(CTRL_C)
    terminal.expect("KeyboardInterrupt")
    terminal.expect_prompt()
    assert terminal.last_status() == 130


@pytest.mark.only_as("root")
@pytest.mark.parametrize("version", ["3.8", "3.9", "3.13"])
def test_call_works_in_other_versions_of_python(caller, version):
    shown = use_python(caller, version)
    if version == "3.8":
        assert "older than Python 3.9" in execute(caller, "1", *shown).complaint()
        assert "older than Python 3.9" in execute(caller, "1", *shown, *S).complaint()
        return
    define = """
        import asyncio, dataclasses, enum, sys
        Color = enum.Enum("Color", "RED")
        @dataclasses.dataclass
        class Point: x: int = 1
        for _ in "ab": await asyncio.sleep(0)
        sys.version
    """
    for way in ([], [*S, "--fresh"], S):
        assert value_of(caller, define, *shown, *way, "--tick-limit", "9")[1:].startswith(version)
    assert caller.sandtrap("session", "stop", "s").stderr == ""
    assert value_of(caller, "Point(), Color(1)", *S) == "(Point(x=1), <Color.RED: 1>)"


def test_kept_changes_are_listed_with_the_command_as_typed(caller):
    caller.write("script.py", "open('new', 'w')")
    assert caller.sandtrap("python", "script.py", "word").status == 0
    (session,) = caller.sandtrap("session", "ls", "--json").json["sessions"]
    assert session["command"] == ["python", "script.py", "word"]
