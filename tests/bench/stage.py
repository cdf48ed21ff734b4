"""The home, the workspaces and the environment in which one user's measurements run."""

import json
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from launch import Launch

SYSTEM_PATH = "/usr/bin:/bin"
COMMAND = "/bin/true"

Plan = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    binary: Path
    home: Path
    workspace: Path
    environment: dict[str, str]

    @staticmethod
    def create(binary: Path, home: Path) -> "Stage":
        workspace = home / "project"
        workspace.mkdir()
        environment = {"PATH": SYSTEM_PATH, "HOME": str(home), "USER": "bench"}
        return Stage(binary, home, workspace, environment)

    def launch(self, *argv: str) -> Launch:
        return Launch(list(argv), self.workspace, self.environment)

    def sandtrap(self, *arguments: str) -> Launch:
        return self.launch(str(self.binary), "run", *arguments)

    def verb(self, *arguments: str) -> Launch:
        return self.launch(str(self.binary), *arguments)

    def plan(self) -> Plan:
        plan: Plan = json.loads(self.sandtrap("--dry-run", "--json", "--", COMMAND).output())
        return plan

    def with_workspace_of(self, files: int) -> "Stage":
        workspace = self.home / f"files-{files}"
        files_per_directory = 100
        for index in range(files // files_per_directory):
            directory = workspace / f"package{index}"
            directory.mkdir(parents=True)
            for name in range(files_per_directory):
                (directory / f"{name}.py").touch()
        # Otherwise the kernel writes them back during the measurement.
        os.sync()
        return replace(self, workspace=workspace)

    def with_callers_toolchains(self) -> "Stage | None":
        """With the pyenv and cargo of whoever started the benchmark, if this user can run them."""
        roots = {
            variable: os.environ.get(variable, str(Path.home() / default))
            for variable, default in (
                ("PYENV_ROOT", ".pyenv"),
                ("CARGO_HOME", ".cargo"),
                ("RUSTUP_HOME", ".rustup"),
            )
        }
        path = "{PYENV_ROOT}/shims:{PYENV_ROOT}/bin:{CARGO_HOME}/bin".format_map(roots)
        if not all(shutil.which(program, path=path) for program in ("python3", "cargo")):
            return None
        environment = {**self.environment, **roots, "PATH": f"{path}:{SYSTEM_PATH}"}
        return replace(self, environment=environment)
