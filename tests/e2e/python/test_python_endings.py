"""Nothing of the code goes on after the tick limit or a timeout."""

import pytest

from harness.python import S, every_way, execute, result_of, value_of
from harness.waiting import LONG_SLEEP

PRELUDE = """
import asyncio, concurrent.futures, threading, time
def spin():
    while True: pass
async def spin_later():
    await asyncio.sleep(0)
    spin()
"""
ESCAPES = {
    "return": "def f():\n try: spin()\n finally: return\nf()\nprint('on')",
    "break": "for _ in 'a':\n try: spin()\n finally: break\nprint('on')",
    "continue": "for _ in 'a':\n try: spin()\n finally: continue\nelse: print('on')",
    "sleep": f"try: spin()\nfinally: time.sleep({LONG_SLEEP})",
    "waiting": f"threading.Thread(target=spin).start(); time.sleep({LONG_SLEEP})",
    "joining": "t = threading.Thread(target=spin); t.start(); t.join(); print('on')",
    "stranding": "threading.Thread(target=threading.Event().wait).start(); spin()",
    "pool": "concurrent.futures.ThreadPoolExecutor().submit(spin).exception(); print('on')",
    "task": f"task = asyncio.create_task(spin_later()); await asyncio.sleep({LONG_SLEEP})",
    "gather": "await asyncio.gather(spin_later(), return_exceptions=True); print('on')",
}


@every_way
@pytest.mark.only_as("unprivileged")
@pytest.mark.parametrize("escape", ESCAPES)
def test_the_tick_limit_cannot_be_outlasted(caller, way, escape):
    result = result_of(caller, PRELUDE + ESCAPES[escape], "--tick-limit", "100", *way)
    assert (result["limit"], result["exit_code"], result["stdout"]) == ("tick_limit", 137, "")
    assert result["stderr"] == result["python"]["exception"]["traceback"]
    assert not result_of(caller, "1", *way)["python"]["state_lost"]


@pytest.mark.parametrize("way", [[], [*S, "--fresh"]])
def test_a_thread_that_python_waits_for_is_counted(caller, way):
    code = PRELUDE + "threading.Timer(0.1, spin).start()"
    assert result_of(caller, code, "--tick-limit", "100", *way)["limit"] == "tick_limit"


def test_a_thread_that_outlasts_its_call_stays_under_that_calls_limit(caller):
    code = """
        import threading
        def spin():
            inside.set(); go.wait()
            while True: pass
        inside, go = threading.Event(), threading.Event()
        thread = threading.Thread(target=spin); thread.start(); inside.wait()
    """
    assert execute(caller, code, *S, "--tick-limit", "100").output == ""
    assert execute(caller, "pass", *S).output == ""
    python = result_of(caller, "go.set(); thread.join()", *S, "--tick-limit", "5")["python"]
    assert (python["ticks"], python["exception"]) == (0, None)


def test_a_pool_works_again_after_the_tick_limit(caller):
    code = PRELUDE + "pool = concurrent.futures.ThreadPoolExecutor(1); pool.submit(spin).result()"
    assert execute(caller, code, *S, "--tick-limit", "100").status == 137
    use = "pool.submit(lambda: 2).result()"
    python = result_of(caller, use, *S, "--tick-limit", "1")["python"]
    assert (python["value"], python["ticks"]) == ("2", 1)


@every_way
def test_within_the_tick_limit_a_finally_runs_even_at_exit(caller, way):
    code = "def f():\n try: yield\n finally: print('done')\nheld = f(); next(held)"
    assert execute(caller, code, *way, "--tick-limit", "5").output == ("" if way == S else "done")


@pytest.mark.parametrize(
    ("ending", "limit"),
    [
        (f"await asyncio.sleep({LONG_SLEEP})", ["--timeout", "1"]),
        (f"try: time.sleep({LONG_SLEEP})\nexcept BaseException: pass", ["--timeout", "1"]),
        ("await asyncio.sleep(0.01)\nwhile True: pass", ["--tick-limit", "10000"]),
    ],
)
def test_a_call_that_is_ended_takes_its_own_tasks_along(caller, ending, limit):
    setup = """
        import asyncio, time
        async def beat(name):
            while True:
                beats.add(name)
                try: await asyncio.sleep(0.001)
                except asyncio.CancelledError:
                    if name != "stubborn": raise
                    name = "stubborn no more"
        beats, loop = set(), asyncio.get_running_loop()
        older = asyncio.create_task(beat("older")); await asyncio.sleep(0)
    """
    assert execute(caller, setup, *S).output == ""
    start = "tasks = [loop.create_task(beat(name)) for name in ('plain', 'stubborn')]\n"
    assert execute(caller, start + ending, *S, *limit).status in (124, 137)
    assert value_of(caller, "beats.clear(); await asyncio.sleep(0.05); beats", *S) == "{'older'}"
