"""`sandtrap python`: code that forks, and signals that arrive where Python discards exceptions."""

import pytest

from harness.python import every_way, execute, value_of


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
