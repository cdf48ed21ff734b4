"""--publish and --host-port, how connections are carried, and the broker's own confinement."""

import hashlib
import os
import re
import resource
import signal
import socket
import struct
import threading
from pathlib import Path

import pytest

from harness import processes
from harness.caller import finish, next_line
from harness.network import allowing
from harness.processes import brokers
from harness.servers import echo, free_port, has_ipv6, record
from harness.waiting import DEADLINE, LONG_SLEEP, wait_until

SERVE_ONCE = """
import socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
server = socket.create_server((sys.argv[1], 8000), family=family)
print("listening", flush=True)
connection, _ = server.accept()
connection.sendall(connection.makefile("rb").read().upper())
"""


def start_server_inside(caller, address, *options):
    sandbox = caller.start(*options, "--", "python3", "-Ic", SERVE_ONCE, address)
    assert next_line(sandbox) == b"listening\n"
    return sandbox


def ask(address, port):
    with socket.create_connection((address, port), DEADLINE) as connection:
        connection.sendall(b"ping")
        connection.shutdown(socket.SHUT_WR)
        return record(connection)


class TestPublish:
    @pytest.mark.core
    @pytest.mark.parametrize("inside", ["0.0.0.0", "127.0.0.1", "::1"])
    def test_the_host_reaches_a_published_server(self, caller, inside):
        if ":" in inside and not has_ipv6():
            pytest.skip("no IPv6 here")
        port = free_port()
        sandbox = start_server_inside(caller, inside, "--publish", f"{port}:8000")
        assert ask("127.0.0.1", port) == b"PING"
        assert finish(sandbox).status == 0

    def test_published_port_listens_on_loopback_only_and_only_during_the_run(self, caller):
        port = free_port()
        sandbox = start_server_inside(caller, "0.0.0.0", "--publish", f"{port}:8000")
        # A listener on every address would take this one too.
        with pytest.raises(ConnectionRefusedError):
            ask("127.0.0.2", port)
        assert ask("localhost", port) == b"PING"
        finish(sandbox)
        with pytest.raises(ConnectionRefusedError):
            ask("127.0.0.1", port)

    def test_publishing_a_port_in_use_fails_before_the_command_starts(self, caller, network):
        port = network.serve(echo).port
        complaint = caller.refusal("--publish", f"{port}:8000")
        assert f"127.0.0.1:{port}: Address already in use" in complaint
        assert "--publish HOSTPORT:8000" in complaint

    @pytest.mark.parametrize("other", ["--host-port=8000", "--allow-host=mock.test:8000"])
    def test_publishing_a_port_that_the_broker_takes_inside_is_an_error(self, caller, other):
        assert "cannot publish port 8000" in caller.refusal("--publish", "8000", other)


class TestHostPort:
    @pytest.mark.core
    def test_host_port_shows_one_service_and_no_other(self, network):
        wanted, other = network.serve(echo), network.serve(echo)
        program = f"""
            print(exchange(b"ping", host="localhost"))
            print(exchange(b"ping", host="localhost", port={other.port}))
            """
        assert network.client(program, wanted.port, "--host-port", wanted.port) == "ping\nrefused"
        assert other.connections == 0

    def test_host_port_can_share_its_number_with_a_rule(self, network):
        port = network.serve(echo).port
        program = "print(exchange(b'a', host='127.0.0.1'), exchange(b'b'))"
        assert network.client(program, port, "--host-port", port, *allowing(port)) == "a b"

    def test_many_host_ports_can_be_given(self, network):
        ports = [network.serve(echo).port for _ in range(12)]
        program = f"print(*(exchange(b'x', host='127.0.0.1', port=port) for port in {ports}))"
        options = [f"--host-port={port}" for port in ports]
        assert network.client(program, 0, *options).split() == ["x"] * 12


class TestCarrying:
    def test_a_large_stream_arrives_intact_while_its_echo_returns(self, network):
        port = network.serve(echo).port
        program = """
            import random, threading
            data = b"\\0" + random.Random(1).randbytes(32 << 20)
            connection = connect()
            def send():
                connection.sendall(data)
                connection.shutdown(socket.SHUT_WR)
            threading.Thread(target=send).start()
            print(read_all(connection) == data)
            """
        assert network.client(program, port, *allowing(port)) == "True"

    def test_the_client_can_go_on_after_the_server_has_closed_its_side(self, network):
        def close_first(connection):
            connection.shutdown(socket.SHUT_WR)
            return record(connection)

        server = network.serve(close_first)
        program = "c = connect(); read_all(c); c.sendall(b'late')"
        network.client(program, server.port, *allowing(server.port))
        wait_until(lambda: server.results == [b"late"], "the server has the late bytes")

    def test_what_was_written_just_before_the_exit_is_delivered(self, network):
        server = network.serve(lambda connection: hashlib.sha256(record(connection)).digest())
        program = "import os; connect().sendall(bytes(8 << 20)); os._exit(0)"
        network.client(program, server.port, *allowing(server.port))
        wait_until(lambda: server.results, "the server has seen the end")
        assert server.results == [hashlib.sha256(bytes(8 << 20)).digest()]

    @pytest.mark.only_as("unprivileged")
    def test_an_upload_that_is_cut_after_the_exit_ends_in_a_reset(self, network):
        over = threading.Event()

        def read_too_late(connection):
            over.wait(DEADLINE)
            while connection.recv(1 << 20):
                pass

        server = network.serve(read_too_late)
        program = """
            connection = connect()
            connection.settimeout(0.5)
            try:
                for _ in range(4096):
                    connection.send(bytes(1 << 16))
            except TimeoutError:
                print("stalled")
            """
        assert network.client(program, server.port, *allowing(server.port)) == "stalled"
        over.set()
        wait_until(lambda: server.results, "the server has seen the end")
        assert server.results == [ConnectionResetError]

    def test_a_reset_does_not_turn_into_a_clean_end(self, network):
        def abort(connection):
            connection.recv(1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.close()

        port = network.serve(abort).port
        assert network.client("print(exchange(b'x'))", port, *allowing(port)) == "reset"

    def test_a_server_that_never_reads_stalls_only_its_own_connection(self, network):
        over = threading.Event()
        stalled, working = network.serve(lambda _: over.wait(DEADLINE)), network.serve(echo)
        program = f"""
            connection = connect(port={stalled.port})
            connection.settimeout(0.5)
            try:
                connection.sendall(bytes(256 << 20))
            except TimeoutError:
                print(exchange(b"ping"))
            """
        options = [*allowing(stalled.port), *allowing(working.port)]
        assert network.client(program, working.port, *options) == "ping"
        over.set()

    def test_500_connections_at_once_stay_apart(self, network):
        port = network.serve(echo).port
        program = """
            connections = [connect() for _ in range(500)]
            for number, connection in enumerate(connections):
                connection.sendall(b"%d\\n" % number)
            print([int(c.makefile().readline()) for c in connections] == list(range(500)))
            """
        assert network.client(program, port, *allowing(port)) == "True"

    def test_clients_beyond_the_brokers_capacity_wait_their_turn(self, network):
        def few_descriptors():
            resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

        port = network.serve(echo).port
        program = """
            connections = [connect() for _ in range(100)]
            for connection in connections:
                connection.sendall(b"x")
                connection.shutdown(socket.SHUT_WR)
                assert read_all(connection) == b"x"
            """
        assert network.client(program, port, *allowing(port), preexec_fn=few_descriptors) == ""


class TestBroker:
    @pytest.fixture
    def sandbox(self, caller, network):
        options = ["--allow-host", "mock.test", "--publish", f"{free_port()}:8000"]
        started = caller.start(*options, "--", "sh", "-c", f"echo up; sleep {LONG_SLEEP}")
        assert next_line(started) == b"up\n"
        assert len(brokers()) == 2
        return started

    def test_there_is_no_broker_without_a_rule(self, caller):
        assert next_line(caller.start("--", "sh", "-c", f"echo up; sleep {LONG_SLEEP}")) == b"up\n"
        assert brokers() == []

    def test_broker_has_a_seccomp_filter_and_no_privilege(self, sandbox):
        for pid in brokers():
            status = dict(re.findall(r"(\w+):\s*(.*)", Path(f"/proc/{pid}/status").read_text()))
            assert int(status["CapPrm"], 16) == 0
            assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root can look into it")
    def test_broker_holds_no_file_and_has_its_own_namespaces(self, sandbox):
        for pid in brokers():
            proc = Path(f"/proc/{pid}")
            assert os.listdir(proc / "root") == os.listdir(proc / "cwd") == []
            assert all(os.readlink(fd).startswith("socket:") for fd in (proc / "fd").iterdir())
            for namespace in ("user", "mnt", "ipc", "uts"):
                assert os.readlink(proc / "ns" / namespace) != os.readlink(
                    f"/proc/self/ns/{namespace}"
                )

    def test_broker_dies_with_sandtrap(self, sandbox):
        sandbox.kill()
        wait_until(lambda: not processes.survivors(), "nothing is left")

    def test_broker_is_reaped_before_sandtrap_returns(self, sandbox):
        sandbox.terminate()
        finish(sandbox)
        assert processes.descendants() == []

    def test_brokers_death_ends_the_run(self, sandbox):
        os.kill(brokers()[0], signal.SIGKILL)
        outcome = finish(sandbox)
        assert outcome.status == 125
        assert "network broker" in outcome.stderr

    def test_command_inherits_none_of_the_brokers_sockets(self, caller, network):
        options = ["--allow-host", "mock.test", "--publish", f"{free_port()}:8000"]
        assert caller.sh("ls /proc/$$/fd", *options).lines == ["0", "1", "2"]

    @pytest.mark.only_as("unprivileged")
    def test_command_does_not_start_if_the_broker_cannot_start(self, caller, network):
        # Too few for the sockets to arrive, yet enough for a run with one rule.
        def few_descriptors():
            resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

        assert caller.run("--host-port=1", "true", preexec_fn=few_descriptors).status == 0
        options = [f"--allow-host=mock.test:{port}" for port in range(1, 120)]
        assert "open files" in caller.refusal(*options, preexec_fn=few_descriptors)
