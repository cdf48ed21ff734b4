"""Real tools under --save-profile. The quicker cases are in e2e/isolation/test_save_profile.py."""

import json

import pytest

from harness.caller import require
from harness.explaining import mend_by_proposals, profile_of, saved_profile
from harness.waiting import BUILD_DEADLINE

pytestmark = pytest.mark.only_as("unprivileged")


def test_chromium(caller):
    require("chromium")
    caller.write("page.html", "<script>document.write(6 * 7 + ' shown')</script>")
    browser = "chromium --headless --dump-dom page.html"
    # --net none undoes any host that the browser gets into the profile.
    arguments = ["--net", "none", "--", "sh", "-c", f"{browser} | grep '42 shown'"]
    mend_by_proposals(caller, arguments, "--nested", deadline=BUILD_DEADLINE)


@pytest.mark.parametrize("by_name", [False, True], ids=["loopback", "name"])
def test_npm_install_from_a_local_registry(caller, registry, by_name):
    """A name takes a round for itself and one for its port. The archives are on loopback."""
    require("npm")
    caller.write("package.json", '{"dependencies": {"greet": "1.0.0"}}')
    host = "registry.test" if by_name else "127.0.0.1"
    caller.write("../.npmrc", f"registry=http://{host}:{registry.port}/npm/")
    options = ["--add-host", "registry.test:127.0.0.1"] if by_name else []
    install = ["npm", "install", "--no-audit", "--fetch-retries=0"]
    cause = "--allow-host registry.test" if by_name else f"--host-port {registry.port}"
    mend_by_proposals(caller, [*options, "--", *install], cause, deadline=BUILD_DEADLINE)
    assert "filesystem" not in saved_profile(caller)


def test_npm_script_that_imports_a_linked_sibling(caller):
    """npm also looks for a newer npm, which is neither the cause nor granted."""
    require("npm")
    sibling = caller.write(caller.home / "sibling/package.json", '{"main": "lib/main.js"}').parent
    caller.write(sibling / "lib/main.js")
    caller.symlink("node_modules/sibling", "../../sibling")
    caller.write("package.json", json.dumps({"scripts": {"test": "node -r sibling -e 1"}}))
    arguments = ["--net", "none", "--", "npm", "test"]
    mend_by_proposals(caller, arguments, f"--ro {sibling}", deadline=BUILD_DEADLINE)
    assert "network" not in saved_profile(caller)


def test_go_module_that_is_replaced_by_a_sibling(caller):
    require("go")
    sibling = caller.write(caller.home / "sibling/go.mod", "module mock.test/sibling\n").parent
    caller.write(sibling / "sibling.go", "package sibling\n")
    caller.write("main.go", 'package main\nimport _ "mock.test/sibling"\n')
    requirement = "require mock.test/sibling v0.0.0\nreplace mock.test/sibling => ../sibling\n"
    caller.write("go.mod", "module main\n" + requirement)
    arguments = ["--net", "none", "--", "go", "list", "-deps"]
    mend_by_proposals(caller, arguments, f"--ro {sibling}", deadline=BUILD_DEADLINE)


def test_million_paths_get_nothing_and_a_short_report(caller):
    real = caller.write(caller.elsewhere / "real")
    program = f"import os\nfor n in range(10**6): os.access(f'/{{n}}', 0)\nopen('{real}')"
    save = ["--save-profile", profile_of(caller)]
    limited = ["prlimit", f"--data={256 << 20}", caller.binary, "run", *save]
    outcome = caller.host(*limited, "--", "python3", "-c", program, deadline=600)
    assert f"--ro {real}" in outcome.stderr
    assert len(outcome.stderr) < 2000
    assert saved_profile(caller) == {}
