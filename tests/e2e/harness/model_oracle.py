"""What a review must do, worked out from what plain commands saw and without sandtrap's help.

A state maps names to values. A name is a file's path, or a ref or the index, which begin with ":".
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class State:
    values: dict[str, str]
    directories: frozenset[str]

    def differences(self, other: "State") -> set[str]:
        names = self.values.keys() | other.values.keys()
        return {name for name in names if self.values.get(name) != other.values.get(name)}


def is_git(name: str) -> bool:
    return name.startswith(":")


def lies_in(name: str, path: str) -> bool:
    return is_git(name) if path == ".git" else f"{name}/".startswith(f"{path}/")


@dataclass
class Edit:
    """From what the sandbox saw to `ours`, where None is absence."""

    # It has several only if it was optional once, and may have begun again from a later value.
    bases: set[str | None]
    ours: str | None
    # Both sides once agreed by chance, or the sandbox took its edit back. Then it is as right to
    # forget the edit as to remember it.
    is_optional: bool = False
    # The sandbox wrote over a host file that it could not see.
    was_blind: bool = False

    def may_conflict(self, on_host: str | None) -> bool:
        return self.is_optional or self.was_blind or {on_host} != self.bases

    def must_conflict(self, on_host: str | None) -> bool:
        return not self.is_optional and on_host not in {*self.bases, self.ours}

    def outcomes(self, on_host: str | None, is_forced: bool) -> set[str | None]:
        if not self.is_optional:
            return {self.ours}
        return {on_host, self.ours} if is_forced or on_host in self.bases else {on_host}


@dataclass
class Pending:
    """Edits that wait to be made on the host: a kept run's, a session's, or those of an undo."""

    edits: dict[str, Edit] = field(default_factory=dict)
    # Whether a sandbox sees later host files beneath a directory that it removed is left open.
    removed: set[str] = field(default_factory=set)
    touched: set[str] = field(default_factory=set)
    removed_on_host: set[str] = field(default_factory=set)

    @staticmethod
    def reversing(before: State, after: State) -> "Pending":
        reverse = Pending()
        reverse.note_command(after, after, before)
        return reverse

    def check_view(self, host: State, view: State) -> None:
        """A command starts with the host's state under the sandbox's own edits."""
        for name in host.values.keys() | view.values.keys() | self.edits.keys():
            seen, on_host, edit = view.values.get(name), host.values.get(name), self.edits.get(name)
            if edit and edit.is_optional and seen == on_host != edit.ours:
                del self.edits[name]
            elif edit:
                assert seen == edit.ours, f"the sandbox made {name} {edit.ours}, but sees {seen}"
            elif seen is not None or not any(lies_in(name, path) for path in self.removed):
                assert seen == on_host, f"the host has {name} as {on_host}; the sandbox sees {seen}"

    def note_command(self, host: State, before: State, after: State) -> None:
        self.touched |= before.differences(after) | (before.directories ^ after.directories)
        for name in before.differences(after):
            seen, on_host = before.values.get(name), host.values.get(name)
            edit = self.edits.setdefault(name, Edit({seen}, seen, was_blind=seen != on_host))
            if edit.is_optional:
                edit.bases.add(seen)
            edit.ours = after.values.get(name)
            edit.is_optional = edit.ours in {*edit.bases, on_host}

    def note_host(self, before: State, after: State) -> None:
        self.removed_on_host |= before.directories - after.directories
        for name, edit in self.edits.items():
            edit.is_optional |= edit.ours == after.values.get(name)

    def certain_changes(self) -> list[str]:
        return sorted(name for name, edit in self.edits.items() if not edit.is_optional)

    def selection(self, path: str | None) -> dict[str, Edit]:
        return {name: edit for name, edit in self.edits.items() if not path or lies_in(name, path)}

    def may_conflict_at(self, host: State, path: str) -> bool:
        if path in self.removed_on_host:
            return any(lies_in(name, path) for name in self.touched | self.removed)
        names = self.selection(".git") if path.startswith(".git/") else {path} & self.edits.keys()
        return any(self.edits[name].may_conflict(host.values.get(name)) for name in names)

    def may_conflict(self, host: State, path: str | None) -> bool:
        selected = self.selection(path).items()
        return any(edit.may_conflict(host.values.get(name)) for name, edit in selected) or any(
            self.may_conflict_at(host, directory) for directory in self.removed_on_host
        )

    def check_made(self, before: State, after: State, path: str | None, is_forced: bool) -> None:
        """The selected edits were made on the host, and nothing else. They are pending no more."""
        selected = self.selection(path)
        strangers = before.differences(after) - selected.keys()
        assert not strangers, f"{sorted(strangers)} changed, which nobody asked for"
        for name, edit in selected.items():
            was, now = before.values.get(name), after.values.get(name)
            assert is_forced or not edit.must_conflict(was), f"no conflict was reported at {name}"
            assert now in edit.outcomes(was, is_forced), f"{name} is {now}, not {edit.ours}"
            del self.edits[name]
        if not path:
            self.removed, self.touched, self.removed_on_host = set(), set(), set()
