"""What diff shows: commits, ignored trees, large patches, and other sessions."""

import random

import pytest

from harness.repository import make_repository
from harness.review import apply, changes, review, single_or_session, without_colour


class TestCommits:
    # The secret is in no file afterwards, only in the history.
    SCRIPT = """
        echo dummy > secret; echo two >> file; git add .; git commit -qm 'add a secret'
        git rm -q secret; git commit -qm 'tidy up'
    """

    @pytest.mark.parametrize("repository_format", ["files", "sha256", "reftable"])
    @single_or_session
    def test_diff_lists_commits_with_their_subjects_and_files(
        self, caller, repository_format, where
    ):
        make_repository(caller, repository_format)
        tidy, add = caller.sh(f"{self.SCRIPT}    git rev-parse HEAD HEAD~", *where).lines
        assert sorted(review(caller, *where)["commits"], key=lambda each: each["subject"]) == [
            {"id": add, "subject": "add a secret", "files": ["file", "secret"], "repository": None},
            {"id": tidy, "subject": "tidy up", "files": ["secret"], "repository": None},
        ]
        for form in ([], ["--stat"]):
            lines = caller.sandtrap("diff", *where, *form).lines
            assert self.remarks_on(lines, add, "add a secret", 2) == ["#   M file", "#   A secret"]
            assert self.remarks_on(lines, tidy, "tidy up", 1) == ["#   D secret"]

    def remarks_on(self, lines, commit, subject, count):
        [at] = [n for n, line in enumerate(lines) if line.endswith(f" {subject}")]
        mark, word, short = lines[at].removesuffix(f" {subject}").split()
        assert (mark, word, commit.startswith(short), len(short) < 20) == (
            "#",
            "commit",
            True,
            True,
        )
        return lines[at + 1 : at + 1 + count]

    def test_diff_lists_commits_on_other_branches_but_not_the_hosts_commits(self, caller):
        make_repository(caller)
        caller.sh(
            "git checkout -qb side; git commit -q --allow-empty -m ours; git checkout -q main"
        )
        caller.host_sh("git commit -q --allow-empty -m theirs")
        assert [each["subject"] for each in review(caller)["commits"]] == ["ours"]

    def test_diff_lists_no_commits_without_a_new_commit(self, caller):
        make_repository(caller)
        caller.sh("git tag old; echo > new")
        assert review(caller)["commits"] == []

    def test_listed_commits_leave_the_patch_fit_for_git_apply(self, caller):
        make_repository(caller)
        caller.sh(self.SCRIPT)
        assert caller.host_sh("sandtrap diff | git apply; cat file").lines == ["one", "two"]

    def test_commit_subject_cannot_drive_the_terminal(self, caller, terminal):
        make_repository(caller)
        caller.sh("git commit -q --allow-empty -m \"$(printf 'x\\033[2Jy')\"")
        shown = terminal.run("sandtrap diff")
        assert ("# commit" in shown, "\x1b[2J" in shown) == (True, False)

    def test_listing_commits_runs_nothing_on_the_host_that_the_sandbox_set_up(self, caller):
        make_repository(caller)
        marker = caller.elsewhere / "ran"
        script = f"""
            git commit -q --allow-empty -m ours
            for key in core.fsmonitor core.pager diff.external gpg.program; do
                git config $key 'touch {marker}; false'
            done
            git config log.showSignature true
        """
        assert caller.sh(script).output == ""
        assert [each["subject"] for each in review(caller)["commits"]] == ["ours"]
        assert not marker.exists()
        caller.sandtrap("apply", "--trust")
        caller.host("git", "status")
        assert marker.exists()


class TestIgnoredTree:
    @pytest.fixture(autouse=True)
    def _installed(self, caller):
        caller.write(".gitignore", "node_modules/\n")
        make_repository(caller)
        script = """
            for name in one two; do
                mkdir -p node_modules/$name; echo installed > node_modules/$name/index.js
            done
            echo edited >> file
        """
        assert caller.sh(script).output == ""

    def shown(self, terminal, arguments):
        return without_colour(terminal.run(f"sandtrap diff {arguments}")).splitlines()

    @pytest.mark.parametrize("form", ["", "--stat"], ids=["patch", "stat"])
    def test_ignored_tree_is_one_line_on_a_terminal_until_it_is_unfolded(self, terminal, form):
        folded = self.shown(terminal, form)
        assert len([line for line in folded if "node_modules" in line]) == 1
        assert not [line for line in folded if "index.js" in line or "+installed" in line]
        assert [line for line in folded if "+edited" in line or " file " in line]
        unfolded = "\n".join(self.shown(terminal, f"{form} --all"))
        assert all(f"node_modules/{name}/index.js" in unfolded for name in ("one", "two"))

    def test_ignored_tree_is_listed_whole_in_a_pipe_and_in_json(self, caller):
        assert caller.sandtrap("diff").lines.count("+installed") == 2
        assert caller.sandtrap("diff", "--stat").output.count("index.js") == 2
        assert len(changes(caller)) == 3


class TestPatchThatGitApplies:
    def test_git_applies_the_patch_for_one_line_of_a_large_text_file(self, caller):
        make_repository(caller)
        caller.host_sh("seq 1600000 > large")
        assert (caller.workspace / "large").stat().st_size > 11 << 20
        assert caller.sh("sed -i 800000c\\changed large").output == ""
        patch = caller.sandtrap("diff").stdout
        assert (len(patch) < 1000, "-800000\n+changed\n" in patch[:1000]) == (True, True)
        assert caller.host("git", "apply", feed=patch.encode()).output == ""
        assert caller.host_sh("grep -n changed large").output == "800000:changed"

    @pytest.mark.parametrize("repository_format", ["files", "sha256"])
    def test_git_applies_the_patch_for_binary_files(self, caller, repository_format):
        old = b"\0" + random.Random(0).randbytes(1000)
        edited, deleted = caller.write("edited", old), caller.write("deleted", old)
        make_repository(caller, repository_format)
        caller.sh("mv deleted added; echo more >> edited")
        assert caller.host_sh("sandtrap diff | git apply").output == ""
        assert (edited.read_bytes(), deleted.exists()) == (old + b"more\n", False)
        assert (caller.workspace / "added").read_bytes() == old


class TestNothingKeptForThisDirectory:
    @pytest.fixture(autouse=True)
    def _sessions(self, caller):
        caller.sh("echo > new", "-s", "with-changes")
        caller.sh("true", "-s", "without-any")
        caller.sh("echo > new", "-s", "far-away", cwd=caller.elsewhere)

    @pytest.mark.parametrize("verb", ["diff", "apply"])
    def test_diff_without_a_kept_run_names_sessions_with_changes_here(self, caller, terminal, verb):
        answer = caller.sandtrap(verb, "--json").json
        assert (answer["changes"], answer["other_sessions"]) == ([], ["with-changes"])
        shown = terminal.run(f"sandtrap {verb} > /dev/null")
        named = [name in shown for name in ("with-changes", "without-any", "far-away")]
        assert named == [True, False, False]
        piped = caller.sandtrap(verb)
        assert (piped.status, piped.stdout, "-s with-changes" in piped.stderr) == (0, "", True)

    def test_diff_without_a_kept_run_does_not_name_an_applied_session(self, caller):
        apply(caller, "-s", "with-changes")
        assert review(caller)["other_sessions"] == []
