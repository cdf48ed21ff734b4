"""`fs`, `kv` and `session history`."""

import base64
import os
import random
import signal
import sqlite3
import subprocess
import time

import pytest

from harness.caller import finish
from harness.waiting import wait_until

ALL_BYTES = bytes(range(256)) * 2000


@pytest.fixture(autouse=True)
def _session(caller):
    caller.write(".env", "dummy")
    caller.write("tree/file", "host")
    options = ["--hide", ".env", "--disk", "8M"]
    assert caller.sandtrap("session", "create", "s", *options).output == ""


def fs(caller, *arguments, **how):
    return caller.sandtrap("fs", "-s", "s", *arguments, **how)


def kv(caller, *arguments, **how):
    return caller.sandtrap("kv", "-s", "s", *arguments, **how)


def exact(outcome):
    assert outcome.status == 0, outcome.stderr
    return outcome.stdout.encode(errors="surrogateescape")


@pytest.mark.core
@pytest.mark.parametrize("path", ["a/b/new", "tree/file", "/tmp/a/new", "/workspace/new"])
def test_fs_moves_bytes_in_and_out_exactly(caller, path):
    assert fs(caller, "write", path, feed=ALL_BYTES).output == ""
    assert exact(fs(caller, "read", path)) == ALL_BYTES
    assert exact(caller.sh(f"cat {path}", "-s", "s")) == ALL_BYTES
    assert base64.b64decode(fs(caller, "read", path, "--json").json["content_base64"]) == ALL_BYTES
    assert (caller.workspace / "tree/file").read_text() == "host"


def test_fs_read_starts_at_an_offset(caller):
    parts = [fs(caller, "read", "--offset", at, "tree/file").output for at in (0, 2, 4, 1 << 62)]
    assert parts == ["host", "st", "", ""]
    assert "not a number of bytes" in fs(caller, "read", "--offset=-1", "tree/file").complaint()


def test_fs_put_get_ls_stat_and_rm_work_on_a_sessions_files(caller):
    tool = caller.write_script(caller.elsewhere / "tool", "echo ran")
    assert fs(caller, "put", tool, "bin/tool").output == ""
    assert caller.sh("bin/tool; ln -s tool bin/link", "-s", "s").output == "ran"
    assert fs(caller, "get", "bin/link", caller.elsewhere / "copy").output == ""
    assert (caller.elsewhere / "copy").read_bytes() == tool.read_bytes()
    assert fs(caller, "ls", "bin").lines == ["link", "tool"]
    link = fs(caller, "stat", "bin/link", "--json").json
    assert (link["type"], link["target"]) == ("symlink", "tool")
    assert fs(caller, "rm", "bin/link").output == fs(caller, "rm", "-r", "tree").output == ""
    listed = caller.sandtrap("diff", "-s", "s", "--json").json["changes"]
    assert listed == [
        {"path": "bin/tool", "kind": "added"},
        {"path": "tree/file", "kind": "deleted"},
    ]


def test_fs_put_and_get_keep_a_private_file_private(caller):
    key = caller.write(caller.elsewhere / "key", "dummy", mode=0o600)
    assert fs(caller, "put", key, "key").output == ""
    assert caller.sh("stat -c %a key", "-s", "s").output == "600"
    assert fs(caller, "get", "key", caller.elsewhere / "copy").output == ""
    assert (caller.elsewhere / "copy").stat().st_mode & 0o777 == 0o600


def test_fs_write_follows_a_link_and_keeps_the_mode(caller):
    caller.sh("chmod 750 tree/file; ln -s tree/file link", "-s", "s")
    fs(caller, "write", "link", feed=b"new")
    assert caller.sh("stat -c %a tree/file; cat tree/file", "-s", "s").lines == ["750", "new"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["read", "missing"], "file_not_found"),
        (["ls", "missing"], "file_not_found"),
        (["rm", "missing"], "file_not_found"),
        (["read", ".env"], "permission_denied"),
        (["write", ".env"], "permission_denied"),
        (["rm", ".env"], "permission_denied"),
        (["rm", "-r", "/tmp"], "permission_denied"),
        (["write", "/usr/new"], "permission_denied"),
        (["read", "locked"], "permission_denied"),
        (["write", "locked"], "permission_denied"),
        (["read", "/proc/1/environ"], "permission_denied"),
        (["read", "tree"], "is_directory"),
        (["write", "tree"], "is_directory"),
        (["rm", "tree"], "is_directory"),
        (["read", ""], "invalid_path"),
        (["read", "pipe"], "invalid_path"),
        (["read", "loop"], "invalid_path"),
        (["write", "tree/file/below"], "invalid_path"),
    ],
)
def test_fs_errors_have_their_codes(caller, arguments, code):
    caller.sh("touch locked; chmod 0 locked; mkfifo pipe; ln -s loop loop", "-s", "s")
    outcome = fs(caller, "--json", *arguments)
    assert (outcome.status, outcome.json["error"]["code"]) == (1, code)


def test_no_fs_path_leads_to_the_host(caller):
    secret = caller.write(caller.elsewhere / "secret", "dummy")
    caller.sh(f"ln -s {secret} link", "-s", "s")
    paths = (secret, "link", f"{'../' * 20}{secret}", f"/proc/1/root{secret}")
    assert [fs(caller, "read", path).status for path in paths] == [1] * 4
    for path in paths:
        fs(caller, "write", path, feed=b"changed")
    assert secret.read_text() == "dummy"


def test_host_side_of_fs_follows_no_link_out_of_the_workspace(caller):
    secret = caller.write(caller.elsewhere / "secret", "dummy")
    caller.symlink("planted", secret)
    for command in (
        ["fs", "-s", "s", "get", "tree/file", "planted"],
        ["fs", "-s", "s", "put", "planted", "x"],
        ["session", "export", "s", "planted"],
    ):
        assert caller.sandtrap(*command, "--json").json["error"]["code"] == "unsafe_path"
    assert secret.read_text() == "dummy"


def test_fs_write_beyond_the_disk_limit_leaves_the_old_file(caller):
    source = caller.write(caller.elsewhere / "big", b"x" * (9 << 20))
    assert fs(caller, "put", source, "tree/file", "--json").json["error"]["code"] == "disk_limit"
    assert fs(caller, "read", "tree/file").output == "host"


def test_kv_store_holds_text_and_bytes(caller):
    kv(caller, "set", "a/text", "héllo")
    kv(caller, "set", "a/bytes", feed=ALL_BYTES)
    kv(caller, "set", "b", "")
    assert (exact(kv(caller, "get", "a/bytes")), exact(kv(caller, "get", "b"))) == (ALL_BYTES, b"")
    assert kv(caller, "get", "a/text", "--json").json["value"] == "héllo"
    assert kv(caller, "ls", "a/").lines == ["a/bytes", "a/text"]
    assert [kv(caller, verb, "b").status for verb in ("rm", "rm", "get")] == [0, 1, 1]
    assert "key is empty" in kv(caller, "set", "", "x").complaint()
    assert "-s NAME" in caller.sandtrap("kv", "ls").complaint()


def test_killed_kv_set_loses_nothing_that_was_acknowledged(caller):
    dice = random.Random(0)
    value = caller.write(caller.elsewhere / "value", ALL_BYTES)
    acknowledged = set()
    for number in range(30):
        with value.open("rb") as source:
            process = caller.start_on_host(
                caller.binary, "kv", "-s", "s", "set", number, stdin=source
            )
        time.sleep(dice.uniform(0, 0.02))
        if number % 5:
            process.send_signal(signal.SIGKILL)
        if finish(process).status == 0:
            acknowledged.add(str(number))
    stored = kv(caller, "ls").lines
    assert {"0", "25"} <= acknowledged <= set(stored)
    assert all(exact(kv(caller, "get", key)) == ALL_BYTES for key in stored)


def test_full_disk_fails_a_kv_set_and_keeps_the_other_keys(caller):
    caller.env["XDG_STATE_HOME"] = str(caller.elsewhere)
    script = """
        sandtrap session create s; sandtrap kv -s s set key old
        head -c 2M /dev/zero | sandtrap kv -s s set key || echo $?
        sandtrap kv -s s get key
    """
    mount = f"mount -t tmpfs -o size=1M none {caller.elsewhere}"
    assert caller.host_with_mounts(mount, "sh", "-ec", script).lines == ["125", "old"]


def test_history_lists_commands_and_file_operations_newest_first(caller):
    caller.env["TOKEN"] = "dummy-value"
    slow_failure = ["sh", "-c", "sleep 0.5; false"]
    caller.run("-s", "s", "-e", "TOKEN", "-e", "OTHER=dummy-value", "--", *slow_failure)
    fs(caller, "write", "new")
    fs(caller, "read", "missing")
    caller.run("-s", "s", "--timeout", "100ms", "--", "sleep", "9")
    outcome = caller.sandtrap("session", "history", "s", "--json")
    history = outcome.json["history"]
    assert [
        (each["kind"], each["command"] or each["path"], each["exit_code"]) for each in history
    ] == [
        ("run", ["sleep", "9"], 124),
        ("read", "missing", 1),
        ("write", "new", 0),
        ("run", slow_failure, 1),
    ]
    assert history[0]["started_at"] > history[-1]["started_at"]
    assert history[-1]["duration_ms"] >= 100
    assert "dummy-value" not in outcome.stdout


def test_history_has_a_running_command_and_then_its_end_once(caller):
    def history():
        entries = caller.sandtrap("session", "history", "s", "--json").json["history"]
        return [(each["command"], each["exit_code"]) for each in entries]

    client = caller.start("-s", "s", "--", "cat", stdin=subprocess.PIPE)
    wait_until(lambda: history() == [(["cat"], None)], "the history has the running command")
    caller.run("-s", "s", "--", "false")
    finish(client)
    assert history() == [(["false"], 1), (["cat"], 0)]


def test_newer_database_is_refused_by_name(caller):
    kv(caller, "set", "key", "value")
    path = caller.home / ".local/state/sandtrap/sessions/s/data.db"
    with sqlite3.connect(path) as database:
        database.execute("PRAGMA user_version = 2")
    database.close()
    assert os.listdir(path.parent).count("data.db-wal") == 0
    for message in (kv(caller, "get", "key").complaint(), caller.refusal("-s", "s")):
        assert "database of the session s has format version 2" in message
