import socket
import subprocess
import sys

from infra.local.ports import free_port, reserve


def test_a_chosen_port_is_kept_from_other_processes_but_not_from_its_server():
    port = free_port()
    script = f"from infra.local.ports import reserve; print(reserve({port}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    with socket.create_server(("127.0.0.1", port)):
        assert not reserve(port)
    assert reserve(port)
