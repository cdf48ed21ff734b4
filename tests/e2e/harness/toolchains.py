"""Toolchains in a test's home, made from the machine's own, which other users may not reach."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.caller import Caller

UNNEEDED_IN_PYTHON = shutil.ignore_patterns(
    "site-packages", "test", "idlelib", "tkinter", "lib2to3", "config-*", "*.opt-?.pyc", "*.a"
)


def copy_pyenv(destination: Path) -> Path:
    """Copies pyenv itself and its default Python, with pip as the only package."""
    pyenv = _machine_directory("PYENV_ROOT", ".pyenv")
    version = _ask(pyenv / "libexec/pyenv", "global").split()[0]
    source = pyenv / "versions" / version
    if not (source / "bin/python3").exists():
        pytest.skip("pyenv has no default Python 3")

    for part in ("bin", "libexec", "pyenv.d"):
        shutil.copytree(pyenv / part, destination / part, symlinks=True)
    (destination / "version").write_text(version + "\n")
    prefix = destination / "versions" / version
    shutil.copytree(source / "lib", prefix / "lib", symlinks=True, ignore=UNNEEDED_IN_PYTHON)
    for pip in source.glob("lib/python3*/site-packages/pip"):
        shutil.copytree(pip, prefix / pip.relative_to(source))
    _copy_interpreter(source, prefix)
    return destination


def copy_rustup(destination: Path) -> Path:
    """Copies the proxies to .cargo, and what a build needs of the default toolchain to .rustup."""
    cargo = _machine_directory("CARGO_HOME", ".cargo")
    rustup = _machine_directory("RUSTUP_HOME", ".rustup")
    source = Path(_ask(cargo / "bin/rustup", "which", "rustc")).parents[1]

    toolchain = destination / ".rustup/toolchains" / source.name
    shutil.copytree(source / "lib", toolchain / "lib", symlinks=True)
    shutil.copy(rustup / "settings.toml", destination / ".rustup")
    for directory in ("downloads", "tmp", "update-hashes"):
        (destination / ".rustup" / directory).mkdir()
    proxies = destination / ".cargo/bin"
    proxies.mkdir(parents=True)
    shutil.copy(cargo / "bin/rustup", proxies)
    (toolchain / "bin").mkdir()
    for tool in ("cargo", "rustc"):
        shutil.copy(source / "bin" / tool, toolchain / "bin")
        (proxies / tool).symlink_to("rustup")
    return destination


def install(caller: Caller, template: Path, destination: Path) -> Path:
    """Hard links make this cheap. They share an owner, but a template serves one test at a time."""
    subprocess.run(["cp", "--archive", "--link", template, destination], check=True)
    subprocess.run(["chown", "-Rh", f"{caller.uid}:{caller.gid}", destination], check=True)
    return destination


def _copy_interpreter(source: Path, prefix: Path) -> None:
    # pyenv links Python with the absolute path of its library, which the copy must not use.
    absolute = os.fsencode(source / "lib") + b"\0"
    relative = b"$ORIGIN/../lib".ljust(len(absolute), b"\0")
    python = prefix / "bin/python3"
    python.parent.mkdir()
    python.write_bytes((source / "bin/python3").read_bytes().replace(absolute, relative))
    python.chmod(0o755)
    (prefix / "bin/python").symlink_to("python3")


def _machine_directory(variable: str, name: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / name)


def _ask(program: Path, *arguments: str) -> str:
    if not program.exists():
        pytest.skip(f"{program.name} is not installed")
    answer = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    if answer.returncode != 0:
        pytest.skip(f"{program.name} is not set up: {answer.stderr}")
    return answer.stdout.strip()
