"""The official MCP client, from npm, uses `sandtrap mcp`."""

import json
import shutil
from pathlib import Path

import pytest

from harness.caller import require

HERE = Path(__file__).resolve().parents[1]
INSTALLED = HERE.parents[1] / "build/tools/mcp_client/node_modules"

CALLS = [
    ("write_file", {"path": "src/job.py", "content": "print(6 * 7)\n"}),
    ("bash", {"command": "python3 src/job.py | tee answer"}),
    ("python", {"code": "int(open('answer').read()) + 1"}),
    ("read_file", {"path": "answer"}),
    ("list_files", {}),
    ("diff", {"paths": ["answer"]}),
    ("read_file", {"path": "missing"}),
    ("bash", {"command": "head -c 1M /dev/zero | tee /dev/stderr"}),
]

pytestmark = pytest.mark.only_as("unprivileged")


@pytest.fixture(scope="module")
def driver(scratch):
    """A copy, since the checkout may be closed to other users."""
    require("node", "bash")
    if not (INSTALLED / "@modelcontextprotocol/client").is_dir():
        pytest.skip("the MCP client is not installed; ./dev test does that, given npm and Node 20")
    copy = scratch / "mcp_client"
    unused = shutil.ignore_patterns("*.map", "*.d.*ts")
    shutil.copytree(INSTALLED, copy / "node_modules", ignore=unused, dirs_exist_ok=True)
    return shutil.copy(HERE / "mcp_client/drive.mjs", copy)


@pytest.mark.parametrize(
    ("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")], ids=str
)
def test_official_client_lists_and_calls_every_tool(caller, driver, mode, version):
    calls = json.dumps([{"name": name, "arguments": arguments} for name, arguments in CALLS])
    seen = json.loads(caller.host("node", driver, f'"{mode}"', calls, "sandtrap", "mcp").output)
    assert (seen["version"], seen["server"]["name"], seen["errors"]) == (version, "sandtrap", [])
    assert {tool["name"] for tool in seen["tools"]} == {name for name, _ in CALLS}

    assert [result["isError"] for result in seen["results"]] == [False] * 6 + [True, False]
    write, bash, python, read, listing, diff, missing, flood = (
        result["structuredContent"] for result in seen["results"]
    )
    assert write["size"] == 13
    assert bash["stdout"] == read["content"] == "42\n"
    assert python["python"]["value"] == "43"
    assert [entry["name"] for entry in listing["entries"]] == ["answer", "src"]
    assert diff["diff"].endswith("\n+42\n")
    assert "No such file" in missing["error"]["message"]
    assert flood["truncated"] == {"stdout": True, "stderr": True}

    assert list(caller.workspace.iterdir()) == []
    assert caller.sandtrap("session", "ls", "--json").json["sessions"] == []
