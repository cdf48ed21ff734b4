"""A limit's message says what used it up. tests/guest has the same with a cgroup."""

import contextlib
import json
import re
import sqlite3

import pytest

from harness.kinds import Kind

MIB = 1 << 20
once = pytest.mark.only_as("unprivileged")
in_every_kind = pytest.mark.usefixtures("in_every_kind_of_run")


@pytest.fixture(autouse=True)
def _without_a_cgroup(caller):
    caller.run_options = ["--enforce", "supervisor"]


def named(outcome, heading):
    """The names on the line of the report that has this heading."""
    (line,) = [line for line in outcome.stderr.splitlines() if heading in line]
    return re.findall(r"(?:: |\), )(.+?) \(", line.removeprefix("sandtrap: "))


@in_every_kind
def test_memory_limit_names_the_largest_process_and_file(caller):
    program = """
        import time
        open("/proc/self/comm", "w").write("hog\\33[2J")
        open("/dev/shm/a\\nfile", "wb").write(bytes(16 << 20))
        held = b"x" * (56 << 20)
        time.sleep(20)
    """
    result = caller.elsewhere / "result.json"
    outcome = caller.python(program, "--memory", "64M", "--result", result)
    assert outcome.status == 137
    assert named(outcome, "largest processes")[0] == r"hog\x1b[2J"
    assert named(outcome, "largest files") == [r"/dev/shm/a\nfile"]
    # In a session, neither the file nor sandtrap's processes are part of the command's own usage.
    own_processes = 16 if caller.has_sanitizer else 8
    least = 64 if caller.kind is Kind.SINGLE else 64 - 16 - own_processes
    assert json.loads(result.read_text())["usage"]["peak_memory_bytes"] > least * MIB


@in_every_kind
def test_disk_limit_names_large_files_and_directories_of_small_ones(caller):
    script = """
        mkdir many; for n in $(seq 100); do printf %20000s > many/$n; done
        head -c 1M /dev/zero > ~/small
        head -c 32M /dev/zero > /tmp/large; sleep 20
    """
    outcome = caller.sh(script, "--disk", "8M")
    expected = ["/tmp/large", f"{caller.workspace}/many/", f"{caller.home}/small"]
    assert named(outcome, "largest files") == expected


@in_every_kind
def test_process_limit_names_the_most_numerous(caller):
    # The pause lets the first ones take their new name, and a sample see them.
    script = "for n in $(seq 50); do sleep 20 >&- 2>&- & test $n != 16 || sleep 0.3; done; wait"
    outcome = caller.sh(script, "--processes", "20", "--timeout", "10s")
    assert named(outcome, "most numerous")[0] == "sleep"


@once
def test_process_limit_names_them_when_the_command_ends_at_once(caller):
    outcome = caller.sh("for n in $(seq 50); do (while :; do :; done) & done", "--processes", "4")
    assert "the most numerous: sh (3 processes)" in outcome.stderr


@pytest.mark.parametrize("megabytes", [40, 200])
def test_query_that_copies_a_database_names_it_and_the_way_round(caller, megabytes):
    """The smaller file is copied whole. The larger one's copy is cut short, and has no name."""
    database = caller.write("data/big.db")
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("CREATE TABLE t AS SELECT 42 AS answer")
    with database.open("ab") as file:
        file.write(b"x" * (megabytes * MIB))
    caller.write("small.db", "x" * MIB)
    caller.write(
        "query.py",
        """
        import sqlite3, time
        rows = sqlite3.connect("data/big.db").execute("SELECT * FROM t").fetchall()
        held = b"x" * (24 << 20)
        time.sleep(0.3)
        print(rows)
    """,
    )
    command = ["-p", "agent", "--memory", "56M", "--", "python3", "query.py"]
    outcome = caller.run(*command)
    assert outcome.status == 137
    assert f"sandtrap: {database} ({megabytes}" in outcome.stderr
    way_round = re.search(r"add (--ro \S+),", outcome.stderr)[1]
    assert caller.run(*way_round.split(), *command).output == "[(42,)]"
