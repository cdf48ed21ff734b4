"""A sandbox backend for Deep Agents. It needs the `deepagents` extra."""

from __future__ import annotations

import posixpath

from ._errors import SandboxFileError, SandtrapError
from ._operation import in_thread
from ._results import Result
from ._sandbox import Sandbox

try:
    from deepagents.backends.protocol import (
        ExecuteResponse,
        FileDownloadResponse,
        FileUploadResponse,
    )
    from deepagents.backends.sandbox import BaseSandbox
except ImportError as error:
    raise ImportError(
        "sandtrap_client.deepagents needs Deep Agents: install sandtrap-client[deepagents]"
    ) from error

__all__ = ["SandtrapBackend"]

# Deep Agents reads up to 500 KiB of a file through `execute`, and parses what it gets.
_MAX_OUTPUT = "1M"


class SandtrapBackend(BaseSandbox):
    """Deep Agents builds its file tools on these operations. Closing the sandbox is up to you."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox

    @property
    def id(self) -> str:
        return self.sandbox.name

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """A `timeout` of 0 or None means the sandbox's own."""
        try:
            result = self.sandbox.run(
                f"exec 2>&1; {command}", timeout=timeout or None, max_output=_MAX_OUTPUT
            )
        except SandtrapError as error:
            # The model can mend these two, if it is told.
            if error.code not in ("too_large", "invalid_value"):
                raise
            return ExecuteResponse(output=str(error), exit_code=2)
        return ExecuteResponse(
            output=result.stdout + result.stderr + _explanation(result),
            exit_code=result.exit_code,
            truncated=result.truncated,
        )

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """Unlike the inherited one, this ends the command when its task is cancelled."""
        return await in_thread(self.execute, command, timeout=timeout)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        try:
            self.sandbox.write_file(_absolute(path), content)
        except SandboxFileError as error:
            return FileUploadResponse(path=path, error=error.code)
        return FileUploadResponse(path=path, error=None)

    def _download(self, path: str) -> FileDownloadResponse:
        try:
            content = self.sandbox.read_bytes(_absolute(path))
        except SandtrapError as error:
            if not isinstance(error, SandboxFileError) and error.code != "too_large":
                raise
            return FileDownloadResponse(path=path, content=None, error=error.code)
        return FileDownloadResponse(path=path, content=content, error=None)


def _absolute(path: str) -> str:
    if not posixpath.isabs(path):
        raise SandboxFileError(f"{path} is not absolute", "invalid_path")
    return path


def _explanation(result: Result) -> str:
    """Only after a failure, since Deep Agents parses the output of its own commands."""
    if result.ok:
        return ""
    notes = [f"the {result.limit} limit was reached"] if result.limit else []
    notes += [f"{denial.kind} denied: {denial.target}" for denial in result.denied]
    return "".join(f"\n[sandtrap: {note}]" for note in notes)
