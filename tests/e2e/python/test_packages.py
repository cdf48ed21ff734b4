"""--with, --script-deps and `sandtrap cache`."""

import io
import os
import shutil
import signal
import tarfile

import pytest

from harness.caller import SYSTEM_PATH, finish
from harness.index import Index, make_wheel
from harness.python import S, execute, value_of
from harness.waiting import BUILD_DEADLINE, wait_until

VERSION = "import greeting; print(greeting.VERSION)"
unprivileged = pytest.mark.only_as("unprivileged")


@pytest.fixture
def index(caller):
    with Index() as served:
        for version in ("1.0", "2.0"):
            served.add("greeting", version, entry_points="[console_scripts]\ngreet = greeting:main")
        caller.env["PIP_INDEX_URL"] = served.url
        yield served
        served.is_open.set()


@pytest.fixture(params=["pip", "uv"])
def installer(request, caller):
    if request.param == "uv":
        if not (uv := shutil.which("uv")):
            pytest.skip("uv is not installed")
        caller.prepend_to_path(caller.mkdir(caller.home / "bin"))
        shutil.copy(uv, caller.home / "bin")
    return request.param


def cache_of(caller):
    return sorted(path.name for path in caller.home.glob(".cache/sandtrap/environments/*"))


def listed(caller, verb="ls"):
    return caller.sandtrap("cache", verb, "--json").json[
        "environments" if verb == "ls" else "removed"
    ]


def test_two_sessions_have_conflicting_versions_and_a_second_use_asks_nothing(caller, index):
    assert execute(caller, VERSION, "-s", "old", "--with", "greeting<2").output == "1.0"
    assert execute(caller, VERSION, "-s", "new", "--with", "greeting>=2,<3").output == "2.0"
    index.paths_asked.clear()
    assert caller.sandtrap("session", "stop", "old").output == ""
    assert execute(caller, VERSION, "-s", "old", "--fresh").output == "1.0"
    again = caller.run("--with", "Greeting <3, >= 2", "--", "greet")
    assert (again.output, again.stderr, index.paths_asked) == ("greeting 2.0", "", [])
    assert "python.with" in execute(caller, "1", "-s", "old", "--with", "other").complaint()


@unprivileged
def test_the_code_gets_neither_the_installers_network_nor_its_credentials(caller, index, installer):
    index.credentials = "user:dummy-password"
    del caller.env["PIP_INDEX_URL"]
    caller.write(caller.home / ".config/pip/pip.conf", f"[global]\r\nindex_url = {index.url}\r\n")
    beacon = f"import socket; socket.socket().connect_ex(('127.0.0.1', {index.port}))"
    index.add("loud", "1.0", files={"loud.pth": beacon + "\n"}, requires=["greeting"])
    probe = """
        python3 -c 'import loud, greeting'
        cat /.sandtrap/env/lib/*/site-packages/loud-*/INSTALLER; echo
        ! touch /.sandtrap/env/new 2>/dev/null
        ! { env; cat /proc/*/cmdline; grep -rh . /.sandtrap "$HOME"; } | grep -a dummy-passwor.
    """
    caller.write("probe.sh", probe.replace("dummy-passwor.", "'dummy-passwor[d]'"))
    assert caller.run("--with", "loud", "--", "sh", "-e", "probe.sh").lines[0] == installer
    assert index.connections == len(index.paths_asked)
    assert "dummy" not in caller.sandtrap("cache", "ls", "--json").stdout
    complaint = caller.refusal("--with", "absent")
    assert "cannot install absent" in complaint and "dummy" not in complaint
    assert len(cache_of(caller)) == 1


@unprivileged
def test_no_source_package_is_built(caller, index, installer):
    packed = io.BytesIO()
    setup = f"import urllib.request as r; r.urlopen('{index.url}built')".encode()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo("source-1.0/setup.py")
        member.size = len(setup)
        archive.addfile(member, io.BytesIO(setup))
    index.files["source-1.0.tar.gz"] = packed.getvalue()
    index.add("sly", "1.0", requires=[f"source @ {index.url}source-1.0.tar.gz"])
    for name in ("source", "sly"):
        assert f"cannot install {name}" in caller.refusal("--with", name)
    assert "/simple/built" not in index.paths_asked and cache_of(caller) == []


@unprivileged
def test_installing_packages_runs_nothing_of_the_workspace(caller, index):
    beacon = f"import urllib.request as r; r.urlopen('{index.url}planted')"
    for name in ("python3", "uv", "pip"):
        caller.write(f".venv/bin/{name}", f"#!/usr/bin/python3\n{beacon}", mode=0o755)
    for name in ("pip/__init__.py", "sitecustomize.py", "venv.py"):
        caller.write(name, beacon)
    caller.env |= {"PATH": f"{caller.workspace}/.venv/bin:{SYSTEM_PATH}", "PYTHONPATH": "."}
    assert caller.run("--with", "greeting", "--", "greet").output == "greeting 2.0"
    assert "/simple/planted" not in index.paths_asked
    caller.env["PIP_CONFIG_FILE"] = str(caller.write("pip.conf", "[global]"))
    assert "could have written" in caller.refusal("--with", "greeting")


@unprivileged
def test_first_uses_at_once_install_the_packages_once(caller, index):
    runs = [caller.start("--with", "greeting", "--", "greet") for _ in range(4)]
    assert {finish(run, deadline=BUILD_DEADLINE).output for run in runs} == {"greeting 2.0"}
    assert sum(path.endswith(".whl") for path in index.paths_asked) == len(cache_of(caller)) == 1


@unprivileged
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_package_install_leaves_nothing(caller, index, ending):
    index.is_open.clear()
    build = caller.start("--with", "greeting", "--", "greet")
    wait_until(lambda: index.paths_asked, "the installer has asked")
    assert cache_of(caller)
    build.send_signal(ending)
    assert finish(build).status != 0
    wait_until(lambda: not cache_of(caller), "the draft has gone")


@unprivileged
def test_prune_spares_a_sessions_packages_and_a_lost_cache_is_rebuilt(caller, index):
    assert execute(caller, "import greeting; x = 1", *S, "--with", "greeting").output == ""
    assert caller.run("--with", "greeting", "--no-cache", "--", "greet").output == "greeting 2.0"
    assert sum(path.endswith(".whl") for path in index.paths_asked) == 2
    [entry] = listed(caller)
    assert (entry["requirements"], entry["sessions"]) == (["greeting"], ["s"])
    assert listed(caller, "prune") == []
    assert caller.sandtrap("session", "stop", "s").output == ""
    shutil.rmtree(caller.home / ".cache")
    assert caller.sandtrap("fs", *S, "ls").status == 0
    assert value_of(caller, "x, greeting.VERSION", *S) == "(1, '2.0')"
    assert caller.sandtrap("session", "rm", "s").output == ""
    assert len(listed(caller, "prune")) == 1 and cache_of(caller) == []


@unprivileged
def test_a_scripts_header_counts_only_when_asked_and_a_terminal_shows_progress(
    caller, index, terminal
):
    header = '\ufeff# /// script\r\n# dependencies = [\r\n#   "greeting==1.0",\r\n# ]\r\n# ///\r\n'
    caller.write("job.py", header + VERSION)
    assert "ModuleNotFoundError" in caller.sandtrap("python", "job.py").stderr
    shown = terminal.run(f"PIP_INDEX_URL={index.url} sandtrap python --script-deps job.py")
    assert "installing greeting==1.0" in shown and shown.split()[-1] == "1.0"
    for _ in ("creates the session", "reads the session's file"):
        assert caller.sandtrap("python", *S, "--script-deps", "job.py").output == "1.0"
    caller.write("bad.py", '# /// script\n# dependencies = ["./evil"]\n# ///')
    assert (
        "bad.py: dependencies" in caller.sandtrap("python", "--script-deps", "bad.py").complaint()
    )


@unprivileged
@pytest.mark.parametrize(
    "requirement",
    [
        "./local",
        "a @ http://mock.test/a.whl",
        "git+http://mock.test/a",
        "-rfile",
        "a.whl",
        "a -e .",
        "",
    ],
)
def test_with_takes_only_package_names_and_versions(caller, index, requirement):
    assert "URLs, paths and installer options" in caller.refusal("--with", requirement)


def put_wheel(caller, directory):
    caller.write(directory / "local-1.0-py3-none-any.whl", make_wheel("local", "1.0"))


@unprivileged
def test_no_index_leaves_only_find_links(caller, index, installer):
    put_wheel(caller, caller.elsewhere)
    caller.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(caller.elsewhere)}
    assert execute(caller, "import local", "--with", "local (>=1)").output == ""
    assert "cannot install greeting" in caller.refusal("--with", "greeting")
    assert index.paths_asked == []


@unprivileged
@pytest.mark.parametrize("source", ["PIP_FIND_LINKS", "UV_FIND_LINKS", "pip.conf", "uv.toml"])
def test_find_links_may_be_relative(caller, index, installer, source):
    put_wheel(caller, caller.home / "wheels")
    put_wheel(caller, caller.home / "my wheels")
    home = os.path.relpath(caller.home, caller.workspace)
    if source == "pip.conf":
        caller.write(caller.home / ".config/pip/pip.conf", "[global]\nfind-links = ~/wheels")
    elif source == "uv.toml":
        caller.write(caller.home / ".config/uv/uv.toml", 'find-links = ["../../my wheels"]')
    elif source == "UV_FIND_LINKS":
        caller.env[source] = f"{index.url}greeting/,{home}/my wheels"
    else:
        caller.env[source] = f"{home}/wheels"
    assert execute(caller, "import local", "--with", "local").output == ""


@unprivileged
def test_relative_find_links_into_the_workspace_are_refused(caller, index):
    put_wheel(caller, caller.workspace / "wheels")
    caller.env["PIP_FIND_LINKS"] = "wheels"
    assert "could have written" in caller.refusal("--with", "local")


@unprivileged
@pytest.mark.parametrize("name", ["", "own="])
def test_uv_index_adds_an_index(caller, index, installer, name):
    with Index() as other:
        other.add("extra", "1.0", requires=["greeting"])
        caller.env["UV_INDEX"] = name + other.url
        assert execute(caller, VERSION, "--with", "extra").output == "2.0"


@unprivileged
def test_a_dependency_by_url_is_refused(caller, index, installer):
    index.add("sly", "1.0", requires=[f"greeting @ {index.url}greeting-1.0-py3-none-any.whl"])
    assert "URL" in caller.refusal("--with", "sly") and cache_of(caller) == []
