"""A session's warm interpreters, and the variables that last."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import processes
from harness.caller import finish, next_line, require
from harness.faults import UNDER_A_TRACER
from harness.python import S, execute, result_of, value_of
from harness.waiting import LONG_SLEEP, wait_until

FRESH = [*S, "--fresh"]
BURN = "import time\nend = time.process_time() + %s\nwhile time.process_time() < end: pass"

DEFINITIONS = """
    import abc, collections, contextlib, dataclasses, enum, functools, typing, xml.dom.minidom
    T = typing.TypeVar("T")
    rate = 3
    def scale(n, *, by=1): return n * rate * by
    def counter():
        count = 0
        def step():
            nonlocal count
            count += 1
            return count
        return step
    step = counter(); step()
    @functools.lru_cache(None)
    def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
    @contextlib.contextmanager
    def lent(): yield "lent"
    class Shape(abc.ABC, typing.Generic[T]):
        @abc.abstractmethod
        def area(self): ...
        @property
        def twice(self): return 2 * self.area()
        @classmethod
        def kind(cls): return cls.__name__
    class Square(Shape[int]):
        __slots__ = ("side",)
        def __init__(self, side): super().__init__(); self.side = side
        def area(self): return self.side ** 2
    @dataclasses.dataclass(frozen=True)
    class Point:
        x: int
        tags: tuple = dataclasses.field(default_factory=tuple)
    class Color(enum.Enum):
        RED = 1
        def loud(self): return self.name + "!"
    Pair = collections.namedtuple("Pair", "a b")
    class Refusal(Exception): pass
    square, point, color, pair = Square(2), Point(1), Color.RED, Pair(1, 2)
    shared = [1]; alias = {"it": shared}
    def fail(): raise Refusal("no")
"""
USES = """
    rate = 4
    assert (scale(2), step(), fib(30), lent().__enter__()) == (8, 2, 832040, "lent")
    assert isinstance(square, Shape)
    assert (square.twice, Square(3).area(), Square.kind()) == (8, 9, "Square")
    assert point == Point(1) and dataclasses.asdict(Point(2)) == {"x": 2, "tags": ()}
    assert color is Color(1) and color.loud() == "RED!" and pair._replace(a=3) == Pair(3, 2)
    assert alias["it"] is shared and xml.dom.minidom.parseString("<a/>")
    fail()
"""


def start(caller, code, *options):
    """Returns once the code has printed a line."""
    process = caller.start_on_host(
        caller.binary, "python", *options, "--timeout", LONG_SLEEP, "-c", code
    )
    next_line(process)
    return process


def stop(caller):
    return caller.sandtrap("session", "stop", "s")


@pytest.mark.core
@pytest.mark.parametrize("between", ["nothing", "stop", "snapshot"])
def test_definitions_last_between_calls(caller, between):
    assert execute(caller, DEFINITIONS, *S).output == ""
    if between == "stop":
        assert stop(caller).stderr == ""
    if between == "snapshot":
        assert caller.sandtrap("session", "export", "s", "s.tar.zst").stderr == ""
        assert caller.sandtrap("session", "rm", "s").output == ""
        assert caller.sandtrap("session", "import", "s", "s.tar.zst").output == ""
    python = result_of(caller, USES, *S)["python"]
    assert python["exception"]["type"] == "Refusal", python["exception"]["traceback"]
    assert 'def fail(): raise Refusal("no")' in python["exception"]["traceback"]
    assert (python["state_lost"], python["not_restored"]) == (False, [])


def test_what_cannot_be_saved_or_restored_is_named(caller):
    caller.write("gone.py", "class Thing: pass")
    code = """
        import gone, threading
        a, lock, thing, numbers, b = ["x"], threading.Lock(), gone.Thing(), (n for n in "1"), [2]
        c = [a, b]
    """
    assert execute(caller, code, *S).output == ""
    assert "could not save the variables lock, numbers" in stop(caller).stderr
    (caller.workspace / "gone.py").unlink()
    outcome = execute(caller, "c == [['x'], [2]] and c[0] is a and c[1] is b", *S, "--json")
    python = outcome.json["python"]
    assert sorted(python["not_restored"]) == ["gone", "lock", "numbers", "thing"]
    assert python["value"] == "True" and "could not restore" in outcome.stderr
    assert execute(caller, "pass", *S).stderr == ""


def test_a_variable_beyond_the_disk_limit_is_left_out(caller):
    assert execute(caller, "big = bytes(9 << 20); small = 1", *S, "--disk", "8M").output == ""
    assert "could not save the variable big" in stop(caller).stderr
    assert value_of(caller, "small", *S) == "1"


@pytest.mark.parametrize("name", ["time.process_time_ns", "resource.getrusage", "os.getpid"])
def test_a_mock_that_is_left_in_place_harms_neither_state_nor_result(caller, name):
    code = f"from unittest.mock import patch; patch('{name}').start(); x = 7; x"
    assert value_of(caller, code) == value_of(caller, code, *S) == "7"
    later = result_of(caller, BURN % 0.1 + "\nx", *S)
    assert (later["exit_code"], later["python"]["value"]) == (0, "7")
    assert later["usage"]["cpu_ms"] >= 100 and later["usage"]["peak_memory_bytes"] > 1 << 20


def test_an_idle_keeper_leaves_and_saves(caller):
    caller.env["SANDTRAP_IDLE_TIMEOUT"] = "300ms"
    assert execute(caller, "x = 1", *S).output == execute(caller, "pass", *FRESH).output == ""
    wait_until(lambda: not processes.survivors(), "the keeper has left")
    assert value_of(caller, "x", *S) == "1"


def test_fresh_neither_sees_nor_leaves_anything(caller):
    execute(caller, "kept = 1", *S)
    leave = "import json; json.mark = left = 1; f = open('f', 'w'); f.write('x')"
    assert result_of(caller, leave, *FRESH)["python"]["variables"].keys() == {"left", "f"}
    look = "import json; [n for n in dir() if n[0] != '_'], hasattr(json, 'mark'), open('f').read()"
    assert value_of(caller, look, *FRESH) == "(['json'], False, 'x')"
    assert value_of(caller, look, *S) == "(['json', 'kept'], False, 'x')"


@pytest.mark.parametrize("options", [[], ["--no-proc"]])
def test_a_timeout_ends_this_calls_processes_and_keeps_the_state(caller, options):
    execute(
        caller,
        "import subprocess as s; server = s.Popen(['tail', '-f', '/dev/null'])",
        *S,
        *options,
    )
    stubborn = f"""
        x = 1
        s.run("setsid sleep {LONG_SLEEP} &", shell=True)
        try: s.run(["sleep", "{LONG_SLEEP}"])
        except BaseException: pass
        while True: pass
    """
    result = result_of(caller, stubborn, *S, "--timeout", "1")
    assert result["exit_code"] == 124 and "while True" in result["python"]["exception"]["traceback"]
    wait_until(lambda: not processes.states_of("sleep"), "the call's processes have ended")
    assert value_of(caller, "x, server.poll()", *S) == "(1, None)"


def test_a_timeout_of_a_fresh_call_ends_what_it_detached(caller):
    execute(caller, "pass", *FRESH)
    code = f"import os; os.system('setsid sleep {LONG_SLEEP} &'); sum(range(10**12))"
    assert execute(caller, code, *FRESH, "--timeout", "1").status == 124
    wait_until(lambda: not processes.states_of("sleep"), "the call's processes have ended")
    assert value_of(caller, "1", *FRESH) == "1"


@pytest.mark.parametrize(
    ("crash", "status"),
    [("os._exit(7)", 7), ("os.kill(os.getpid(), 11)", 139), ("sum(range(10**12))", 124)],
)
def test_after_a_crash_the_next_call_says_so_and_nothing_runs_twice(caller, crash, status):
    execute(caller, "x = 1", *S)
    code = f"import os; open('log', 'a').write('once'); {crash}"
    result = result_of(caller, code, *S, "--timeout", "1")
    assert (result["exit_code"], result["python"]) == (status, None)
    outcome = execute(caller, "'x' in dir(), open('log').read()", *S, "--json")
    assert outcome.json["python"]["value"] == "(False, 'once')"
    assert outcome.json["python"]["state_lost"] and "state was lost" in outcome.stderr
    assert not result_of(caller, "1", *S)["python"]["state_lost"]


@pytest.mark.parametrize("way", [S, FRESH])
def test_a_crashed_call_reports_its_own_usage(caller, way):
    execute(caller, BURN % 1, *way)
    usage = result_of(caller, BURN % 0.2 + "\nimport os; os._exit(3)", *way)["usage"]
    assert 200 <= usage["cpu_ms"] < 1000 and usage["peak_memory_bytes"] > 1 << 20


def test_a_crash_of_a_fresh_call_costs_nothing(caller):
    execute(caller, "x = 1", *S)
    assert execute(caller, "import os; os.abort()", *FRESH).status == 134
    assert (value_of(caller, "2", *FRESH), value_of(caller, "x", *S)) == ("2", "1")


@pytest.mark.parametrize("way", [S, FRESH])
def test_cpu_time_is_each_calls_own(caller, way):
    for _ in range(3):
        assert execute(caller, BURN % 0.25, *way, "--cpu-time", "0.6").output == ""
    result = result_of(caller, BURN % 99, *way)
    assert (result["exit_code"], result["limit"]) == (137, "cpu_time")
    assert not result_of(caller, "1", *way)["python"]["state_lost"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_ending_the_client_interrupts_the_code_and_a_waiting_call_never_runs(caller, ending):
    running = start(caller, f"import time; x = 1; print(); time.sleep({LONG_SLEEP}); x = 2", *S)
    assert execute(caller, "x = 3", *S, "--timeout", "0.2").status == 124
    assert value_of(caller, "'beside'", *FRESH) == "'beside'"
    running.send_signal(ending)
    assert finish(running).status == (-9 if ending == signal.SIGKILL else 143)
    assert value_of(caller, "x", *S) == "1"


def test_stopping_interrupts_a_call_and_saves(caller):
    running = start(caller, f"import time; x = 1; print(); time.sleep({LONG_SLEEP})", *S)
    assert stop(caller).stderr == "" and finish(running).status == 137
    assert value_of(caller, "x", *S) == "1"


def test_python_calls_at_once_take_turns(caller):
    execute(caller, "n = 0", *S)
    with ThreadPoolExecutor(8) as pool:
        counted = pool.map(lambda _: execute(caller, "n += 1; print(n)", *S).output, range(24))
        echoed = pool.map(lambda n: execute(caller, f"print({n})", *FRESH).output, range(24))
        assert sorted(map(int, counted)) == [*range(1, 25)] and [*map(int, echoed)] == [*range(24)]


def test_each_call_has_its_own_streams_variables_and_directory(caller):
    caller.mkdir("sub")
    setup = "import logging, os, sys; logging.basicConfig(); input(); sys.stdout.close(); exit()"
    assert execute(caller, setup, *S, "-e", "TOKEN=dummy", feed=b"one\ntwo\n").output == ""
    look = "logging.error('heard'); print(sys.stdin.read(), os.getenv('TOKEN'), os.getcwd())"
    outcome = execute(caller, look, *S, "--chdir", "sub", feed=b"three")
    assert caller.as_planned(outcome.output) == f"three None {caller.workspace}/sub"
    assert "heard" in outcome.stderr


def test_an_edited_module_is_imported_anew_even_after_apply(caller):
    use = "import mine; mine.N"
    execute(caller, "pass", *S)
    for number in ("1", "2"):
        caller.sandtrap("fs", *S, "write", "mine.py", feed=f"N = {number}".encode())
        assert value_of(caller, use, *S) == number
    assert caller.sandtrap("apply", "-s", "s").status == 0
    caller.write("mine.py", "N = 333")
    assert value_of(caller, use, *S) == "333"


@pytest.mark.parametrize("way", [S, FRESH, [*S, "--no-proc"]])
def test_files_that_are_left_open_are_flushed(caller, way):
    caller.write("logs.py", "held = open('held', 'ab')")
    write = "import logs; logs.held.write(b'h'); f = open('f', 'a'); f.write('f')"
    for count in (1, 2, 3):
        assert execute(caller, write, *way).output == ""
        assert caller.sh("cat held f", *S).output == "h" * count + "f" * count


def test_imports_follow_the_directory_of_the_call(caller):
    for place in "ab":
        for module in ("mine", "spaced/inner", "lib/added"):
            caller.write(f"{place}/{module}.py", f"N = '{place}'")
    execute(caller, "import sys; sys.path.insert(0, 'lib')", *S)
    use = "import mine, added; from spaced import inner; print(mine.N + inner.N + added.N)"
    caller.write("b/main.py", use)
    for place in "aba":
        assert execute(caller, use, *S, "--chdir", place).output == place * 3
    assert caller.sandtrap("python", *S, "--chdir", "a", "../b/main.py").output == "bba"
    assert value_of(caller, "sys.path[:2]", *S) == "['lib', '']"
    assert "ModuleNotFoundError" in execute(caller, "import mine", *S).stderr


def test_a_function_from_a_counted_call_is_counted_only_under_a_limit(caller):
    execute(caller, "def spin(n):\n for _ in range(n): pass", *S, "--tick-limit", "5")
    assert execute(caller, "spin(100)", *S).output == ""
    assert execute(caller, "spin(100)", *S, "--tick-limit", "5").status == 137


def test_the_history_lists_calls_without_their_variables(caller):
    execute(caller, "1 / 0", *S, "--var", 'secret="dummy"')
    [entry] = caller.sandtrap("session", "history", "s", "--json").json["history"]
    assert (entry["kind"], entry["command"]) == ("python", ["python", "-c", "1 / 0"])
    assert entry["exit_code"] == 1


def test_no_create_makes_no_session(caller):
    result = result_of(caller, "1", *S, "--no-create")
    assert (result["exit_code"], result["error"]["code"]) == (125, "session_not_found")
    assert value_of(caller, "1", *S) == value_of(caller, "1", *S, "--no-create") == "1"
    assert "-s NAME" in caller.refusal("--no-create")


def test_a_missing_python_is_named(caller):
    caller.env["PATH"] = str(caller.elsewhere)
    for way in ([], S):
        assert "python3" in execute(caller, "1", *way).complaint(127)


def test_a_missing_python_is_named_when_its_start_fails_before_the_call_is_sent(caller):
    require("strace")
    caller.env |= UNDER_A_TRACER
    # The count is each process's own, so this slows the keeper and not the interpreter's leader.
    slow_messages = ["strace", "-fo/dev/null", "-e", "inject=sendmsg:delay_enter=200ms:when=4+"]
    script = 'PATH=$1 "$0" python -s slow -c 1; echo $?; "$0" session stop slow >/dev/null'
    outcome = caller.host(*slow_messages, "sh", "-c", script, caller.binary, caller.elsewhere)
    assert (outcome.stdout, "python3" in outcome.stderr) == ("127\n", True), outcome.stderr


@pytest.mark.only_as("root")
@pytest.mark.skipif(not processes.may_trace_any(), reason="tracing a keeper needs CAP_SYS_PTRACE")
@pytest.mark.parametrize("occurrence", range(1, 6))
def test_code_is_not_run_again_when_the_keeper_misses_a_message(caller, occurrence):
    require("strace")
    caller.env |= UNDER_A_TRACER
    execute(caller, "pass", *S)
    fault = f"inject=recvmsg:error=EIO:when={occurrence}"
    tracer = caller.start_on_host("strace", "-o/dev/null", "-e", fault, "-p", *processes.keepers())
    assert b"attached" in tracer.stderr.readline()
    outcome = execute(caller, "import time; print('ran', flush=True); time.sleep(0.1)", *S)
    tracer.terminate()
    finish(tracer)
    assert outcome.stdout == "ran\n" or (outcome.stdout == "" and outcome.status != 0)
