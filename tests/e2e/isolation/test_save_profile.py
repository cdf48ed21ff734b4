"""--save-profile: what it proposes, and what it never grants."""

import contextlib
import sqlite3

import pytest

from harness.caller import require
from harness.explaining import (
    TRY_ALL,
    file_hints,
    mend_by_proposals,
    profile_of,
    saved_profile,
    try_files,
)
from harness.network import mapped
from harness.servers import echo

once = pytest.mark.only_as("unprivileged")


class TestFewRoundsMend:
    @once
    def test_makefile_with_headers_outside_the_workspace(self, caller):
        require("make", "cc")
        header = caller.write(caller.home / "common.h", '#include "lib/one.h"\n')
        for name, following in [("one", "two"), ("two", "three"), ("three", "four")]:
            caller.write(f"../lib/{name}.h", f'#include "{following}.h"\n')
        caller.write("../lib/four.h")
        caller.write("main.c", '#include "../common.h"\nint main(void) {}\n')
        caller.write("Makefile", "main: main.c ../common.h\n\tcc main.c -o main\n")
        mend_by_proposals(caller, ["--", "make"], f"--ro {header}")

    @once
    @pytest.mark.parametrize("by_finder", [False, True], ids=["path", "finder"])
    def test_editable_python_install(self, caller, by_finder):
        source = caller.elsewhere / "library"
        caller.write(source / "library/__init__.py", "from . import part")
        caller.write(source / "library/part.py")
        caller.write(source / "library/.env", "dummy-secret")
        assert caller.host("python3", "-m", "venv", "--without-pip", ".venv").status == 0
        (packages,) = caller.workspace.glob(".venv/lib/*/site-packages")
        finder = f"""
            import importlib.util, os, sys
            class Finder:
                def find_spec(name, *_):
                    if name == "library" and os.path.exists(file := "{source}/library/__init__.py"):
                        return importlib.util.spec_from_file_location(name, file)
            sys.meta_path.append(Finder)
        """
        caller.write(packages / "finder.py", finder)
        caller.write(packages / "library.pth", "import finder" if by_finder else str(source))
        mend_by_proposals(
            caller, ["--", ".venv/bin/python", "-c", "import library"], f"--ro {source}"
        )
        assert caller.attempt_read(source / "library/.env", "-p", profile_of(caller)) == "EACCES"

    @once
    def test_monorepo_package_that_imports_a_sibling(self, caller):
        require("node")
        repository = caller.elsewhere / "repository"
        caller.write(repository / "package.json", '{"workspaces": ["packages/*"]}')
        caller.write(repository / "packages/util/package.json", '{"main": "lib/main.js"}')
        caller.write(repository / "packages/util/lib/main.js", "require('./more')")
        caller.write(repository / "packages/util/lib/more.js")
        caller.symlink(repository / "node_modules/util-package", "../packages/util")
        main = caller.write(repository / "packages/app/main.js", "require('util-package')")
        mend_by_proposals(
            caller, ["--", "node", "main.js"], f"{repository}/node_modules", cwd=main.parent
        )
        assert str(repository) not in saved_profile(caller)["filesystem"]["ro"]

    @once
    def test_directory_that_is_shown_only_in_part(self, caller):
        """The first round shows one file, and so makes a directory that lacks the others."""
        caller.write(caller.elsewhere / "parts/index")
        caller.write(caller.elsewhere / "parts/one.part")
        script = f"cat {caller.elsewhere}/parts/index && cat {caller.elsewhere}/parts/*.part"
        mend_by_proposals(caller, ["--", "sh", "-c", script], "parts/index")

    @once
    def test_database_for_which_sqlite_makes_an_empty_one(self, caller):
        database = caller.write(caller.home / "data.db")
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.execute("CREATE TABLE t (a)")
        query = "import sqlite3; sqlite3.connect('../data.db').execute('SELECT * FROM t')"
        mend_by_proposals(caller, ["--", "python3", "-c", query], f"--ro {database}")

    @once
    def test_session_takes_the_proposal_as_the_report_says(self, caller):
        unseen = caller.write(caller.elsewhere / "unseen")
        command = ["-s", "w", "--", "cat", unseen]
        assert "`sandtrap session set w`" in caller.run("--explain", *command).stderr
        report = caller.run("--save-profile", profile_of(caller), *command).stderr
        assert caller.host_sh(report.split("`")[1]).status == 0
        assert caller.run(*command).status == 0


class TestProfileIsOnlyAProposal:
    def test_secrets_the_home_directory_and_writes_are_comments(self, caller):
        key = caller.write(caller.home / ".ssh/id_ed25519", "dummy-secret")
        history = caller.write(caller.home / ".bash_history")
        caller.write("../.config/tool/settings")
        alias = caller.symlink(caller.elsewhere / "notes", key)
        output = caller.write(caller.elsewhere / "out/file")
        uses = ["r", key, "r", history, "r", alias, "r", "~/.config", "r", "/root", "w", output]
        assert try_files(caller, *uses, options=["-e", "API_TOKEN=dummy-secret"])["denied"]
        assert saved_profile(caller) == {}
        warnings = profile_of(caller).read_text().partition("WARNING")[2]
        for flag in (f"--ro {key}", f"--ro {history}", f"--ro {alias}", f"--rw {output}"):
            assert f"#   {flag}: " in warnings
        assert "API_TOKEN" in warnings and "dummy-secret" not in warnings

    @once
    def test_secrets_under_other_names_are_known_by_their_content(self, caller):
        key = "-----BEGIN OPENSSH PRIVATE KEY-----\ndummy-secret\n"
        withheld = [
            caller.write(caller.elsewhere / "keys/deploy", key),
            caller.write(caller.home / ".toolrc", "API_KEY = dummy-secret"),
            caller.write(caller.home / ".gitconfig"),
        ]
        library, settings = caller.elsewhere / "library", caller.home / ".config/tool"
        hidden = [
            caller.write(library / "deploy", key),
            caller.write(library / ".git/config", "url = https://ada:dummy@git.test/"),
            caller.write(settings / "login.yaml", "access-token: dummy-secret"),
            caller.write(settings / "private", mode=0o600),
        ]
        shown = [caller.write(library / "lexer.py", "token = 1"), caller.write(settings / "theme")]
        for path in (*withheld, library, settings):
            options = ["-p", profile_of(caller)] if profile_of(caller).exists() else []
            try_files(caller, "r", path, options=options)
        readable = f"for file in {' '.join(map(str, withheld + hidden + shown))}; do "
        readable += "if cat $file >/dev/null 2>&1; then echo $file; fi; done"
        assert caller.sh(readable, "-p", profile_of(caller)).lines == list(map(str, shown))

    @pytest.mark.only_as("root")
    def test_secrets_of_another_user_are_comments(self, caller):
        wanted = ["/home/bob/.config/gh/hosts.yml", "/home/bob/.bashrc", "/home/bob/notes"]
        mounts = (
            f"mount -t tmpfs none /home; mkdir -p /home/bob/.config/gh; touch {' '.join(wanted)}"
        )
        run = [caller.binary, "run", "--save-profile", profile_of(caller), "--", "cat", *wanted]
        assert caller.host_with_mounts(mounts, *run).status == 1
        assert saved_profile(caller) == {"filesystem": {"ro": ["/home/bob/notes"]}}

    @once
    def test_name_that_leads_to_this_machine_is_a_comment(self, caller, network):
        port = network.serve(echo).port
        network.dns.records["mock.test"] = "127.0.0.1"
        options = ["--allow-host", f"mock.test:{port}", "--save-profile", profile_of(caller)]
        network.client("exchange(b'x')", port, *options)
        assert saved_profile(caller) == {"network": {"allow": [f"mock.test:{port}"]}}
        warnings = profile_of(caller).read_text().partition("WARNING")[2]
        assert "--add-host mock.test:127.0.0.1" in warnings

    @once
    def test_file_that_is_no_profile_is_not_replaced(self, caller):
        script = caller.write_script("build", "echo built")
        assert "not a profile" in caller.run("--save-profile", "./build", "true").complaint()
        assert "echo built" in script.read_text()

    @once
    def test_name_with_toml_in_it_stays_text(self, caller):
        odd = caller.write(caller.elsewhere / 'x"]\n[network]\nmode = "host"\n#\x1b[2J\udcff')
        save = ["--save-profile", profile_of(caller)]
        stderr = caller.run(*save, "--", "python3", "-Ic", TRY_ALL, "r", odd).stderr
        assert "[network]" in stderr and "\x1b" not in stderr
        assert all(line.startswith("sandtrap: ") for line in stderr.splitlines())
        assert saved_profile(caller) == {}

    @once
    def test_flood_of_paths_hides_no_cause_and_gets_nothing(self, caller):
        causes = [caller.write(caller.elsewhere / f"{name}/file") for name in "abc"]
        program = f"""
            import os
            for round, cause in enumerate({list(map(str, causes))}):
                for number in range(5000 * bool(round)):
                    os.path.exists(f"/flood/{{round}}-{{number}}")
                os.path.exists(cause)
        """
        result = caller.python(program, "--json", "--save-profile", profile_of(caller)).json
        assert file_hints(result).keys() == set(map(str, causes))
        assert "partial" in "".join(result["explanation"])
        assert saved_profile(caller) == {}

    @once
    def test_profile_keeps_the_policy_of_the_run(self, caller):
        caller.write("base.toml", 'reset = ["env.pass"]\n[env]\npass = ["LANG"]')
        policy = ["-p", "agent", "-p", "base.toml", "--tmpfs", "/x", "-e", "A=b\n#", "--nested"]
        assert caller.run(*policy, "--save-profile", profile_of(caller), "--", "true").status == 0
        plans = [
            caller.run(*options, "--dry-run", "--json", "--", "true").json
            for options in (policy, ["-p", profile_of(caller)])
        ]
        for plan in plans:
            plan["filesystem"] = [step for step in plan["filesystem"] if step["op"] != "pin"]
        assert plans[0] == plans[1]

    @once
    def test_wildcard_becomes_the_hosts_that_were_reached(self, caller, network):
        port = network.serve(echo).port
        rules = ["--allow-host", f"*.mock.test:{port}", *mapped("a.mock.test", "b.mock.test")]
        program = "exchange(b'x', host='a.mock.test'); exchange(b'x', host='other.test')"
        network.client(program, port, *rules, "--save-profile", profile_of(caller))
        assert saved_profile(caller)["network"]["allow"] == [f"a.mock.test:{port}", "other.test"]

    def test_command_cannot_redirect_the_profile(self, caller):
        victim = caller.write(caller.elsewhere / "victim", "untouched")
        options = ["--workspace-mode", "rw", "--save-profile", "p.toml"]
        assert caller.sh(f"ln -s {victim} p.toml", *options).status == 0
        assert not (caller.workspace / "p.toml").is_symlink()
        caller.symlink("planted.toml", victim)
        assert "could have planted" in caller.refusal("--save-profile", "planted.toml")
        assert victim.read_text() == "untouched"
