"""`sandtrap python`: code that forks, or that handles signals."""

import pytest

from harness.python import S, every_way, execute, result_of, value_of
from harness.waiting import LONG_SLEEP


@every_way
def test_a_fork_that_is_terminated_at_once_dies(caller, way):
    code = """
        import os, signal, time
        for _ in range(30):
            if (child := os.fork()) == 0:
                time.sleep(5)
                os._exit(0)
            os.kill(child, signal.SIGTERM)
            assert os.waitpid(child, 0)[1] == signal.SIGTERM
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    assert execute(caller, code, *way).output == "set()"


@every_way
@pytest.mark.parametrize("name", ["SIGTERM", "SIGALRM"])
def test_what_the_codes_handler_raises_during_a_fork_reaches_the_code(caller, way, name):
    code = f"""
        import ctypes, functools, os, signal
        def handle(*_):
            raise TimeoutError
        signal.signal(signal.{name}, handle)
        # Unlike os.kill, this leaves the handler for later, as a signal from elsewhere does.
        send = functools.partial(ctypes.CDLL(None).kill, os.getpid(), int(signal.{name}))
        os.register_at_fork(before=send)
        try:
            if os.fork() == 0:
                os._exit(0)
            os.wait()
        except TimeoutError:
            print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    assert execute(caller, code, *way).output == "set()"


@every_way
def test_a_fork_keeps_the_signals_that_its_thread_has_blocked(caller, way):
    code = """
        import os, signal, threading
        def fork_and_show():
            if child := os.fork():
                os.waitpid(child, 0)
            print(*(each.name for each in signal.pthread_sigmask(signal.SIG_BLOCK, [])), flush=True)
            if not child:
                os._exit(0)
        def in_thread():
            signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGHUP])
            fork_and_show()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        (thread := threading.Thread(target=in_thread)).start()
        thread.join()
        fork_and_show()
    """
    assert execute(caller, code, *way).lines == ["SIGHUP", "SIGHUP", "SIGTERM", "SIGTERM"]


@every_way
def test_a_signal_during_a_finaliser_ends_the_code(caller, way):
    code = """
        import os, signal, time
        class Doomed:
            def __del__(self):
                os.kill(os.getpid(), signal.SIGTERM)
                time.sleep(5)
        Doomed()
        time.sleep(5)
    """
    assert execute(caller, code, *way).status == 143


@every_way
def test_a_signal_during_a_fork_ends_the_code(caller, way):
    code = """
        import logging, os, signal, time  # The first has fork hooks of its own.
        # Sent at almost any time, the signal finds the code within a fork.
        if os.fork() == 0:
            time.sleep(0.05)
            os.kill(os.getppid(), signal.SIGTERM)
            os._exit(0)
        for _ in range(5000):
            if os.fork() == 0:
                os._exit(0)
            os.waitpid(-1, os.WNOHANG)
        time.sleep(5)
    """
    assert execute(caller, code, *way).status == 143


@pytest.mark.parametrize("fork", ["os.fork()", "os.forkpty()[0]"])
@pytest.mark.parametrize("hook", ["before", "after_in_parent"])
@pytest.mark.parametrize("number", [2, 15, 64])
def test_a_signal_lets_the_fork_hooks_finish(caller, fork, hook, number):
    code = f"""
        import os, time
        steps = []
        def hook():
            if not steps:
                os.kill(os.getpid(), {number})
                steps.append("hook")
        os.register_at_fork({hook}=hook)
        if {fork} == 0:
            os._exit(0)
        steps.append("on")
    """
    assert execute(caller, code, *S).status == (137 if number == 64 else 128 + number)
    assert value_of(caller, "steps", *S) == "['hook']"


def test_a_timeout_ends_a_fork_hook_that_waits_for_ever(caller):
    code = f"""
        import os, time
        kept = 1
        waits = [{LONG_SLEEP}]
        os.register_at_fork(before=lambda: waits and time.sleep(waits.pop()))
        if os.fork() == 0:
            os._exit(0)
        kept = 2
    """
    execute(caller, "pass", *S)
    assert execute(caller, code, *S, "--timeout", "1").status == 124
    assert value_of(caller, "kept", *S) == "1"


@pytest.mark.parametrize("number", [2, 15])
def test_two_signals_in_a_fork_hook_raise_once_in_the_code(caller, number):
    code = f"""
        import os, time
        os.register_at_fork(before=lambda: [os.kill(os.getpid(), {number}) for _ in range(2)])
        try:
            if os.fork() == 0:
                os._exit(0)
        except KeyboardInterrupt:
            time.sleep(0.1)
            print("interrupted")
    """
    outcome = execute(caller, code, *S)
    assert (outcome.status, outcome.stdout) == (0, "interrupted\n")


@every_way
def test_a_signal_during_the_last_finaliser_sets_the_status(caller, way):
    code = """
        import os, signal
        class Doomed:
            def __del__(self):
                os.kill(os.getpid(), signal.SIGTERM)
        Doomed()
        pass
    """
    assert execute(caller, code, *way).status == 143


@every_way
@pytest.mark.parametrize("number", [1, 15, 64])
def test_a_process_that_is_forked_after_the_code_has_ended_can_be_ended(caller, way, number):
    code = f"""
        import os, threading, time
        def fork_and_end():
            time.sleep(0.3)
            if (child := os.fork()) == 0:
                time.sleep(5)
                os._exit(0)
            os.kill(child, {number})
            statuses.append(os.waitpid(child, 0)[1])
            print(*statuses)
        statuses = []
        (thread := threading.Thread(target=fork_and_end)).start()
    """
    printed = execute(caller, code, *way).output
    if way == S:
        caller.sh("sleep 0.5", *S)
        printed = value_of(caller, "thread.join(); statuses[0]", *S)
    assert printed == str(number)


@every_way
def test_fork_works_as_the_attribute_of_a_class(caller, way):
    code = """
        import os
        class Starter:
            fork = os.fork
        if Starter().fork() == 0:
            os._exit(1)
        os.wait()[1]
    """
    assert value_of(caller, code, *way) == "256"


def test_a_saved_variable_may_be_the_fork_function(caller):
    execute(caller, "from os import fork", *S)
    assert caller.sandtrap("session", "stop", "s").stderr == ""
    assert value_of(caller, "import os; fork is os.fork", *S) == "True"


@pytest.mark.parametrize(("interval", "is_running"), [(0, False), (600, True)])
def test_only_a_timer_with_an_interval_outlasts_its_call(caller, interval, is_running):
    code = f"import signal; signal.setitimer(signal.ITIMER_REAL, 600, {interval}); 1 / 0"
    assert execute(caller, code, *S).status == 1
    assert value_of(caller, "signal.getitimer(signal.ITIMER_REAL)[0] > 0", *S) == str(is_running)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_variables_survive_a_signal_that_an_earlier_call_reset(caller, name):
    execute(caller, f"import os, signal; signal.signal(signal.{name}, signal.SIG_DFL)", *S)
    assert execute(caller, f"os.kill(os.getpid(), signal.{name})", *S).status in (130, 143)
    assert not result_of(caller, "1", *S)["python"]["state_lost"]


@every_way
def test_what_the_code_forks_has_no_say_in_the_result(caller, way):
    code = """
        import multiprocessing, os
        def square(n): return n * n
        with multiprocessing.get_context("fork").Pool(2) as pool: squares = pool.map(square, [2, 3])
        child = os.fork()
        squares + [os.waitpid(child, 0)[1]] if child else "child"
    """
    assert value_of(caller, code, *way) == "[4, 9, 0]"


@every_way
@pytest.mark.parametrize(
    "defect",
    [
        "import sys; sys.modules['_ctypes'] = None",
        "import _ctypes, os; _ctypes.dlopen = lambda *_: os.stat('')",
    ],
    ids=["no_ctypes", "static"],
)
def test_code_runs_and_forks_in_a_python_that_cannot_call_libc(caller, way, defect):
    caller.write("site/sitecustomize.py", defect)
    code = """
        import os
        if (child := os.fork()) == 0:
            os._exit(3)
        try:
            import ctypes
        except (ImportError, OSError):
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    site = ["--env", f"PYTHONPATH={caller.workspace / 'site'}"]
    assert caller.sandtrap("session", "create", "s", *site).status == 0
    assert execute(caller, code, *(way or site)).output == "3"
