"""A denied system call gets EPERM in a session, whichever client started the process."""

import errno

from harness.python import S, every_way, result_of
from harness.waiting import wait_until

DENY = ["--deny-syscall", "uname"]


@every_way
def test_denied_syscall_gets_eperm_and_is_listed_in_each_python_call(caller, way):
    for _ in range(2):
        result = result_of(caller, "import os; os.uname()", *way, *DENY)
        exception = result["python"]["exception"]
        assert exception["type"] == "PermissionError"
        assert f"[Errno {errno.EPERM}]" in exception["message"]
        assert result["denied"] == [
            {"kind": "syscall", "target": "uname", "hint": "--allow-syscall uname"}
        ]
    assert result_of(caller, "import os; os.getpid()", *way, *DENY)["denied"] == []


def test_background_process_gets_eperm_after_its_client_has_gone(caller):
    shared = caller.elsewhere
    script = f"""
        cd {shared}
        (until test -e go; do sleep 0.01; done; uname > answer 2>&1 || touch failed) &
    """
    assert caller.sh(script, *S, *DENY, "--rw", shared).status == 0
    (shared / "go").touch()
    wait_until((shared / "failed").exists, "uname has failed in the background")
    assert "Operation not permitted" in (shared / "answer").read_text()
