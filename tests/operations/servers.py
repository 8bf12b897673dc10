"""PgBouncer, ZooKeeper and nginx, run like the local servers, and a certificate for loopback."""

import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from infra.local.postgres_programs import account
from infra.local.server import Server
from tests.support.programs import program, zookeeper


class _Listener(Server):
    def __init__(self, folder):
        super().__init__(folder)
        self.port = self._port("port")

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


class PgBouncer(_Listener):
    """In transaction mode, and with each transaction on another server connection if it can."""

    name = "PgBouncer"

    def __init__(self, folder, postgres_url, pool_size):
        super().__init__(folder)
        self._postgres, self._pool_size = urlsplit(postgres_url), pool_size
        self.url = postgres_url.replace(f":{self._postgres.port}/", f":{self.port}/")
        self.console_url = urlsplit(self.url)._replace(path="/pgbouncer").geturl()

    def _prepare(self):
        postgres = self._postgres
        (self.folder / "users").write_text(f'"{postgres.username}" "{postgres.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(f"""
[databases]
* = host=127.0.0.1 port={postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
admin_users = {postgres.username}
pool_mode = transaction
default_pool_size = {self._pool_size}
server_round_robin = 1
""")
        # It refuses to run as root, and reads its files as the user that it becomes.
        self.folder.chmod(0o755)
        return [program("pgbouncer"), "pgbouncer.ini", *(["-u", "nobody"] if account() else [])]


class ZooKeeper(_Listener):
    name = "ZooKeeper"

    def _prepare(self):
        (self.folder / "zoo.cfg").write_text(
            f"dataDir=data\nclientPortAddress=127.0.0.1\nclientPort={self.port}\nforceSync=no\n"
        )
        return [*zookeeper(), "./zoo.cfg"]


class TlsFront(_Listener):
    """HTTPS in front of a port that speaks only HTTP."""

    name = "nginx"

    def __init__(self, folder, behind):
        super().__init__(folder)
        self._behind = behind
        self.certificate, self._key = certificate(self.folder, "front")

    def _prepare(self):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.folder / "nginx.conf").write_text(f"""
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
    server {{
        listen 127.0.0.1:{self.port} ssl;
        ssl_certificate {self.certificate};
        ssl_certificate_key {self._key};
        location / {{ proxy_pass http://127.0.0.1:{self._behind}; }}
    }}
}}
""")
        return [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


def certificate(folder, name):
    """The files of a new self-signed certificate for 127.0.0.1, and of its key."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signed = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, public, private = (
        serialization.Encoding.PEM,
        folder / f"{name}.pem",
        folder / f"{name}.key",
    )
    public.write_bytes(signed.public_bytes(pem))
    private.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return public, private
