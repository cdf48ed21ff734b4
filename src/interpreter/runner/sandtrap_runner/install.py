"""Builds an environment of packages: install.py DIRECTORY UV REQUIREMENT...

It runs in a sandbox that has the network and the index's credentials, so nothing that it installs
may run here. UV is empty where there is none.
"""

import compileall
import glob
import importlib.util
import os
import pathlib
import subprocess
import sys
import venv

# pip runs under the environment's interpreter, so that it installs there. But it imports nothing
# from there, and it starts no process, as it would to build a dependency that a wheel names by URL.
RUN_PIP = """
import runpy, sys
sys.path = [entry for entry in sys.path if not entry.startswith(sys.prefix)] + [sys.argv.pop(1)]
def refuse_processes(event, arguments):
    if event == "subprocess.Popen":
        raise PermissionError(1, "only wheels can be installed")
sys.addaudithook(refuse_processes)
runpy.run_module("pip", run_name="__main__")
"""


def find_pip() -> str:
    """A directory or a wheel from which it can be imported."""
    if (installed := importlib.util.find_spec("pip")) and installed.origin:
        return os.path.dirname(os.path.dirname(installed.origin))
    bundled = os.path.join(os.path.dirname(os.__file__), "ensurepip/_bundled")
    for directory in (bundled, "/usr/share/python-wheels"):
        for wheel in glob.glob(os.path.join(directory, "pip-*.whl")):
            return wheel
    sys.exit(f"{sys.executable} has no pip, and there is no uv on PATH")


def installer(python: str, uv: str) -> list[str]:
    if uv:
        options = ["--no-config", "--no-cache", "--no-build", "--python", python]
        # uv has no variable for this one.
        options += ["--no-index"] if "PIP_NO_INDEX" in os.environ else []
        return [uv, "pip", "install", *options]
    options = ["--only-binary=:all:", "--ignore-installed", "--no-cache-dir", "--no-compile"]
    options += ["--no-input", "--disable-pip-version-check", "--no-warn-conflicts", "--retries=2"]
    return [python, "-I", "-c", RUN_PIP, find_pip(), "install", *options]


def refuse_direct_urls(directory: str) -> None:
    """A wheel may name a dependency by its URL, which is in no index that the user chose."""
    for record in pathlib.Path(directory).glob("lib*/*/site-packages/*/direct_url.json"):
        if record.parent.suffix == ".dist-info":
            sys.exit(f"a wheel depends on {record.parent.stem} by its URL, which is not taken")


def main(directory: str, uv: str, *requirements: str) -> int:
    # Standard output belongs to the command that the environment is for.
    os.dup2(2, 1)
    os.umask(0o022)
    venv.create(directory, symlinks=True)
    command = installer(os.path.join(directory, "bin/python"), uv)
    status = subprocess.call([*command, "--", *requirements])
    if status == 0:
        refuse_direct_urls(directory)
        # The environment is read-only afterwards.
        compileall.compile_dir(os.path.join(directory, "lib"), quiet=2, workers=0)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
