"""Other people's programs that tests run: `program("nginx")` gives a path, installing if need be.

Run as a module, it fetches them all.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from infra.local.downloads import cached, conda_forge
from infra.local.errors import LocalError
from infra.local.kafka_programs import class_path, java
from infra.local.postgres_programs import postgres_bin

_UNPACK = Path(__file__).parents[2] / "scripts" / "unpack_debian.py"
_ZOOKEEPER = "/usr/share/java/zookeeper.jar"


@dataclass(frozen=True)
class Source:
    debian: str | None = None
    path: str | None = None  # within the Debian package, if it runs wherever it is unpacked
    conda: str | None = None
    # Root installs these for the whole system. The others would bring a daemon with them.
    system_wide: bool = False


_SOURCES = {
    "chromium": Source("chromium", "usr/lib/chromium/chromium", system_wide=True),
    "docker-compose": Source(conda="docker-compose"),
    "nginx": Source("nginx", "usr/sbin/nginx", conda="nginx"),
    # Debian's build looks for parts of itself under /usr/share, so it cannot just be unpacked.
    "node": Source(conda="nodejs"),
    "pgbouncer": Source("pgbouncer", "usr/sbin/pgbouncer"),
    "prometheus": Source("prometheus", "usr/bin/prometheus", conda="prometheus"),
    "promtool": Source("prometheus", "usr/bin/promtool", conda="prometheus"),
}


@cache
def program(name):
    if found := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return found
    source = _SOURCES[name]
    if shutil.which("apt-get"):
        if source.system_wide and os.geteuid() == 0:
            _install(source.debian)
            return shutil.which(name)
        if source.path:
            unpack = partial(_unpack, package=source.debian)
            return str(cached(f"debian-{source.debian}", unpack) / name)
    if source.conda:
        return str(conda_forge(source.conda, source.conda) / "bin" / name)
    raise LocalError(f"some tests need {name}: install it and put it on PATH")


def zookeeper():
    """The command of a lone ZooKeeper server, to which the path of a zoo.cfg is added."""
    jars = [_ZOOKEEPER]
    if not Path(_ZOOKEEPER).exists():
        if not shutil.which("apt-get"):
            raise LocalError(f"some tests need ZooKeeper: install it as {_ZOOKEEPER}")
        folder = cached("debian-zookeeper", lambda folder: _extract(folder, "libzookeeper-java"))
        # Its manifest names the jars it needs where they would be installed.
        manifest = zipfile.Path(f"{folder}{_ZOOKEEPER}", "META-INF/MANIFEST.MF").read_text()
        needed = re.findall(r"/usr/\S+\.jar", manifest.replace("\n ", ""))
        jars = [f"{folder}{jar}" for jar in (_ZOOKEEPER, *needed)]
    options = ["-Xmx256m", "-Dzookeeper.admin.enableServer=false", "-cp", ":".join(jars)]
    return [str(java()), *options, "org.apache.zookeeper.server.ZooKeeperServerMain"]


def _install(package):
    apt = ["apt-get", "--quiet", "--option=DPkg::Lock::Timeout=300"]
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for step in (["update"], ["install", "--yes", "--no-install-recommends", package]):
        if subprocess.run([*apt, *step], env=env).returncode:
            raise LocalError(f"apt-get could not install {package}")


def _extract(folder, package):
    if subprocess.run([sys.executable, _UNPACK, folder, package]).returncode:
        raise LocalError(f"apt-get could not fetch {package}")


def _unpack(folder, package):
    """Leaves a script for each of the package's programs, which runs it with its libraries."""
    _extract(folder, package)
    libraries = ":".join({str(path.parent) for path in folder.glob("**/lib*.so*")})
    for name, source in _SOURCES.items():
        if source.debian == package:
            script = folder / name
            script.write_text(
                "#!/bin/sh\n"
                + (f"export LD_LIBRARY_PATH={shlex.quote(libraries)}\n" if libraries else "")
                + f'exec {shlex.quote(str(folder / source.path))} "$@"\n'
            )
            script.chmod(0o755)


if __name__ == "__main__":
    for fetch in (postgres_bin, class_path, zookeeper, *(partial(program, n) for n in _SOURCES)):
        try:
            fetch()
        except LocalError as error:
            # Only the tests that need it should fail.
            print(f"warning: {error}", file=sys.stderr)
