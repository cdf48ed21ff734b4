"""Bad input gets one message with the cause and the remedy, and the command never starts."""

import re
import shutil
import struct
from pathlib import Path

import pytest

PT_INTERP = 3


def assert_names(message, *facts):
    assert [fact for fact in map(str, facts) if fact not in message] == [], message


def assert_refused(caller, options, code, *facts):
    assert_names(caller.refusal(*options), *facts)
    outcome = caller.run("--json", *options, "--", "echo", "started")
    result = outcome.json
    assert (outcome.status, result["exit_code"], result["started"]) == (125, 125, False)
    assert (result["status"], result["error"]["code"]) == ("error", code)


def assert_profile_refused(caller, content, *facts):
    caller.write("p.toml", content)
    assert_refused(caller, ["-p", "p.toml"], "invalid_profile", "p.toml", *facts)


def with_loader(program: Path, loader: bytes) -> bytes:
    image = bytearray(program.read_bytes())
    (table,) = struct.unpack_from("<Q", image, 0x20)
    entry_size, count = struct.unpack_from("<HH", image, 0x36)
    for index in range(count):
        kind, _, offset, _, _, size = struct.unpack_from(
            "<IIQQQQ", image, table + index * entry_size
        )
        if kind == PT_INTERP:
            image[offset : offset + size] = loader.ljust(size, b"\0")
            return bytes(image)
    pytest.skip(f"{program} is linked statically")


class TestCommandLine:
    def test_unknown_flag_names_the_nearest_flag(self, caller):
        assert_refused(caller, ["--timeuot", "5"], "usage", "--timeuot", "--timeout")

    def test_unknown_short_flag_is_refused(self, caller):
        assert_refused(caller, ["-Z"], "usage", "-Z")

    @pytest.mark.parametrize("arguments", [["--timeout"], ["--ro-bind", "/usr"]])
    def test_flag_without_its_value_is_refused(self, caller, arguments):
        assert f"{arguments[0]} lacks a value" in caller.run(*arguments).complaint()

    @pytest.mark.parametrize("following", [["--"], ["--dry-run"], ["value"]])
    def test_empty_value_does_not_swallow_the_next_word(self, caller, following):
        outcome = caller.run("--hide=", *following, "echo", "started")
        assert "--hide lacks a value" in outcome.complaint()

    @pytest.mark.parametrize("flag", ["--hide", "--ro-bind"])
    def test_empty_value_is_refused_in_json_if_that_flag_follows(self, caller, flag):
        result = caller.run(f"{flag}=", "--json", "echo", "started").json
        assert (result["started"], result["error"]["message"]) == (False, f"{flag} lacks a value")

    def test_empty_value_among_the_commands_arguments_is_left_alone(self, caller):
        assert caller.run("--hide", "x", "echo", "--hide=").output == "--hide="

    def test_a_value_may_look_like_an_empty_flag(self, caller):
        caller.write("--hide=")
        assert caller.attempt_read("./--hide=") == "ok"
        assert caller.attempt_read("./--hide=", "--hide", "--hide=") == "EACCES"

    def test_missing_command_is_refused_without_a_terminal(self, caller):
        assert "command" in caller.run().complaint()

    @pytest.mark.parametrize("words", [["rnu"], ["profile", "lst"]])
    def test_unknown_verb_is_refused(self, caller, words):
        assert words[-1] in caller.sandtrap(*words).complaint()

    @pytest.mark.parametrize(
        ("flag", "value"),
        [
            ("--disk", "99999999999999999999"),
            ("--disk", "17179869184G"),
            ("--disk", "12 parsecs"),
            ("--disk", "-1"),
            ("--disk", "0"),
            ("--disk", "nan"),
            ("--max-output", "0"),
            ("--max-output", ""),
            ("--timeout", "0"),
            ("--timeout", "soon"),
            ("--timeout", "9999999999999999999h"),
            ("--timeout", "inf"),
            ("--net", "bridge"),
            ("--workspace-mode", "overlai"),
            ("--allow-syscall", "no_such_call"),
            ("--deny-syscall", "no_such_call"),
        ],
    )
    def test_invalid_value_of_a_flag_is_refused(self, caller, flag, value):
        assert_refused(caller, [flag, value], "invalid_value", flag, value)

    def test_variable_without_a_name_is_refused(self, caller):
        assert_refused(caller, ["--env", "=value"], "invalid_value", "--env", "name")

    def test_invalid_choice_lists_the_valid_choices(self, caller):
        assert_names(
            caller.refusal("--workspace-mode", "x"), "overlay", "copy", "empty", "rw", "ro"
        )

    def test_hint_is_on_a_line_of_its_own(self, caller):
        assert re.fullmatch(r"sandtrap: .+\n  hint: .+\n", caller.refusal("--timeuot", "5"))

    def test_control_characters_in_an_error_are_escaped(self, caller):
        message = caller.refusal("--ro", "/no/such\x1b[2J\nsandtrap: forged")
        assert "forged" in message
        assert "\x1b" not in message


class TestPaths:
    @pytest.mark.parametrize(
        "options",
        [
            pytest.param(["--ro", "/no/such"], marks=pytest.mark.core),
            ["--rw", "/no/such"],
            ["--ro-bind", "/no/such", "/data"],
            ["--bind", "/no/such", "/data"],
            ["--dev-bind", "/no/such", "/data"],
            ["--workspace", "/no/such"],
            ["--chdir", "/no/such"],
        ],
        ids=lambda options: options[0],
    )
    def test_missing_path_is_refused(self, caller, options):
        assert_refused(caller, options, "invalid_path", "/no/such")

    @pytest.mark.parametrize("place", ["home/project", "elsewhere"])
    def test_path_with_a_link_loop_is_refused(self, caller, place):
        loop = caller.symlink(caller.root / place / "loop", "loop")
        assert_refused(caller, ["--ro", loop], "invalid_path", loop, "link")

    def test_workspace_that_is_a_file_is_refused(self, caller):
        file = caller.write("file")
        assert_refused(caller, ["--workspace", file], "invalid_path", file, "directory")

    @pytest.mark.only_as("unprivileged")
    def test_mount_source_that_the_caller_cannot_reach_is_refused(self, caller):
        file = caller.write(caller.elsewhere / "closed/file")
        file.parent.chmod(0)
        assert_refused(caller, ["--ro", file], "invalid_path", file)

    @pytest.mark.parametrize(
        "options",
        [["--ro", "/"], ["--tmpfs", "/"], ["--ro-bind", "/usr", "/"], ["--tmpfs", "/tmp/.."]],
        ids=" ".join,
    )
    def test_mount_at_the_root_is_refused(self, caller, options):
        assert re.search(r"[ ']/[ ':,\n]|root", caller.refusal(*options))

    @pytest.mark.parametrize("flag", ["--ro", "--rw", "--hide", "--workspace", "--tmpfs"])
    def test_empty_path_is_refused(self, caller, flag):
        assert flag in caller.refusal(flag, "")

    def test_current_directory_that_was_removed_is_an_error(self, caller):
        script = "mkdir gone; cd gone; rmdir ../gone; sandtrap run -- echo started"
        assert "directory" in caller.host_sh(script).complaint()


class TestProfile:
    def test_misspelt_key_names_the_line_and_the_nearest_key(self, caller):
        assert_profile_refused(
            caller, '# one\n[limits]\ntimeuot = "5s"', ":3", "timeuot", "timeout"
        )

    @pytest.mark.parametrize(
        ("second_line", "facts"),
        [
            ("[filesytem]\nro = []", ["filesytem", "filesystem"]),
            ("[filesytem]", ["filesytem"]),
            ('filesystem.proc = "no"', ["filesystem.proc"]),
            ("filesystem.ro = [1]", ["filesystem.ro"]),
            ("limits = 5", ["limits"]),
            ("limits.timeout = -1", ["limits.timeout"]),
            ('limits.disk = "99999999999999999999G"', ["limits.disk"]),
            ('workspace.mode = "overlai"', ["overlai", "overlay"]),
            ('reset = ["filesystem.hid"]', ["filesystem.hid", "filesystem.hide"]),
            ("extends = 5", ["extends"]),
            ('filesystem.mount = [{ type = "bnid", dest = "/a" }]', ["bnid"]),
            ('filesystem.mount = [{ type = "bind", dest = "/a" }]', ["source"]),
            ('filesystem.mount = [{ type = "tmpfs", dest = "/a", size = 1 }]', ["size"]),
            (r'filesystem.ro = ["/usr\u0000/x"]', ["filesystem.ro"]),
            ('description = "unterminated', []),
            ('description = "\udcff"', []),
        ],
        ids=[
            "unknown-table",
            "unknown-empty-table",
            "wrong-type",
            "wrong-item-type",
            "value-for-a-table",
            "negative",
            "overflow",
            "unknown-choice",
            "unknown-reset",
            "wrong-extends",
            "unknown-mount-type",
            "mount-without-source",
            "unknown-mount-key",
            "nul-in-a-path",
            "syntax",
            "not-utf8",
        ],
    )
    def test_mistake_in_a_profile_is_located(self, caller, second_line, facts):
        content = f"# one\n{second_line}".encode(errors="surrogateescape")
        assert_profile_refused(caller, content, "p.toml:2", *facts)

    def test_line_number_is_right_in_a_profile_with_bom_and_crlf(self, caller):
        assert_profile_refused(caller, b"\xef\xbb\xbf# one\r\n\r\nwrong = 1\r\n", "p.toml:3")

    def test_mistake_in_an_extended_profile_names_that_file(self, caller):
        caller.write("base.toml", "# one\nwrong = 1")
        caller.write("p.toml", 'extends = "base.toml"')
        assert "base.toml:2" in caller.refusal("-p", "p.toml")

    def test_unknown_profile_name_names_the_nearest_profile(self, caller):
        assert_names(caller.refusal("-p", "agnet"), "agnet", "agent")

    @pytest.mark.parametrize("making", ["true", "mkdir", "mkfifo", "ln -s /dev/zero"])
    def test_profile_that_is_no_file_is_refused(self, caller, making):
        assert caller.host_sh(f"{making} p.toml").status == 0
        assert "p.toml" in caller.refusal("-p", "p.toml")

    def test_cycle_of_extends_is_refused(self, caller):
        caller.write("other.toml", 'extends = "./p.toml"')
        assert_profile_refused(caller, 'extends = "other.toml"', "other.toml")

    def test_profile_size_is_limited_to_one_mebibyte(self, caller):
        caller.write("largest.toml", "#" * (1 << 20))
        assert caller.sh("echo started", "-p", "largest.toml").output == "started"
        assert_profile_refused(caller, "#" * ((1 << 20) + 1), "1 MiB")

    @pytest.mark.parametrize("depth", [40, 100_000])
    @pytest.mark.parametrize(
        "nest",
        [
            lambda depth: "a = " + "[" * depth + "]" * depth,
            lambda depth: "a = " + "{a=" * depth + "1" + "}" * depth,
            lambda depth: "a." * depth + "a = 1",
            lambda depth: "[" + "a." * depth + "a]",
        ],
        ids=["arrays", "inline-tables", "dotted-key", "table-header"],
    )
    def test_deeply_nested_profile_is_refused(self, caller, nest, depth):
        assert_profile_refused(caller, nest(depth), "32")

    def test_extends_is_limited_to_32_levels(self, caller):
        caller.write("0.toml")
        for level in range(1, 35):
            caller.write(f"{level}.toml", f'extends = "{level - 1}.toml"')
        assert caller.sh("echo started", "-p", "30.toml").output == "started"
        assert_refused(caller, ["-p", "34.toml"], "invalid_profile", "more than 32")

    def test_extends_that_doubles_at_every_level_does_not_hang(self, caller):
        caller.write("0.toml")
        for level in range(1, 31):
            caller.write(f"{level}.toml", f'extends = ["{level - 1}.toml", "./{level - 1}.toml"]')
        assert caller.run("-p", "30.toml", "--", "true").status in {0, 125}


class TestProgram:
    @pytest.mark.parametrize("name", [pytest.param("absent", marks=pytest.mark.core), "./absent"])
    def test_missing_program_is_named(self, caller, name):
        assert name in caller.run("--", name).complaint(127)
        result = caller.run("--json", "--", name).json
        assert (result["started"], result["exit_code"]) == (False, 127)
        assert result["error"]["code"] == "command_not_found"

    @pytest.mark.parametrize("name", ["./plain", "./directory"])
    def test_program_that_is_not_executable_is_named(self, caller, name):
        caller.write("plain", "#!/bin/sh")
        caller.mkdir("directory")
        assert name in caller.run("--", name).complaint(126)
        result = caller.run("--json", "--", name).json
        assert (result["started"], result["exit_code"]) == (False, 126)
        assert result["error"]["code"] == "not_executable"

    def test_program_that_only_the_host_has_is_explained(self, caller):
        tool = caller.write_script(caller.elsewhere / "tool", "echo hello")
        assert_names(caller.run("--", tool).complaint(127), tool, "--ro")
        assert caller.run("--ro", tool, "--", tool).output == "hello"

    def test_missing_interpreter_is_named(self, caller):
        caller.write("script", "#!/no/such/python -u\n", mode=0o755)
        assert_names(caller.run("--", "./script").complaint(127), "interpreter", "/no/such/python")

    def test_interpreter_that_only_the_host_has_is_explained(self, caller):
        interpreter = caller.write_script(caller.elsewhere / "interpreter", "echo hello")
        caller.write("script", f"#!{interpreter}\n", mode=0o755)
        assert_names(caller.run("--", "./script").complaint(127), interpreter, "--ro")
        assert caller.run("--ro", interpreter, "--", "./script").output == "hello"

    def test_script_saved_with_crlf_shows_the_carriage_return(self, caller):
        caller.write("script", b"#!/bin/sh\r\n", mode=0o755)
        message = caller.run("--", "./script").complaint(127)
        assert "interpreter" in message
        assert "\r" not in message

    def test_missing_elf_loader_is_named(self, caller):
        caller.write("tool", with_loader(Path(shutil.which("true")), b"/no/such/ld.so"), mode=0o755)
        assert_names(caller.run("--", "./tool").complaint(127), "loader", "/no/such/ld.so")
