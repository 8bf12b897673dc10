"""Finds or installs Java, and fetches Apache Kafka's jars from Maven Central."""

import os
import re
import shutil
import ssl
import subprocess
import warnings
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template

from infra.local.downloads import cached, conda_forge, run_download
from infra.local.errors import LocalError

_KAFKA = "4.3.2"
_OLDEST_JAVA = 17
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"


@cache
def java() -> Path:
    installed = shutil.which("java")
    if installed and _java_version(installed) >= _OLDEST_JAVA:
        return Path(installed)
    return _downloaded_java() / "bin" / "java"


def class_path() -> str:
    return str(cached(f"kafka-{_KAFKA}", _fetch_jars) / "jars" / "*")


def _java_version(program: str) -> int:
    said = subprocess.run([program, "-version"], capture_output=True, text=True).stderr
    match = re.search(r'version "(\d+)', said)
    return int(match[1]) if match else 0


def _downloaded_java() -> Path:
    return conda_forge("java-21", "openjdk 21.*", "maven 3.*")


def _fetch_jars(folder: Path) -> None:
    pom = Template(files("infra.local").joinpath("kafka_pom.xml").read_text())
    (folder / "pom.xml").write_text(pom.substitute(version=_KAFKA))
    maven, environment = shutil.which("mvn"), dict(os.environ)
    if not maven:
        maven = str(_downloaded_java() / "bin" / "mvn")
        environment["JAVA_HOME"] = str(_downloaded_java() / "lib" / "jvm")
        if _write_trust_store(folder / "trusted.p12"):
            trust = "-Djavax.net.ssl.trustStore=trusted.p12"
            environment["MAVEN_OPTS"] = f"{trust} {environment.get('MAVEN_OPTS', '')}"
    # Maven's usual repository is in the home of the account's passwd entry, which may not exist.
    options = ["-DincludeScope=runtime", "-DoutputDirectory=jars", "-Dmaven.repo.local=scratch"]
    if not run_download([maven, "--batch-mode", _COPY, *options], cwd=folder, env=environment):
        raise LocalError("Maven did not deliver Kafka's jars: check the network and try again")
    shutil.rmtree(folder / "scratch")


def _write_trust_store(path: Path) -> bool:
    """The machine's certificate authorities: a downloaded Java knows none that a company added."""
    # Loaded here, since `tickwell dev` would otherwise keep it in memory for one use.
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12
    from cryptography.x509 import load_der_x509_certificate

    authorities = ssl.create_default_context().get_ca_certs(binary_form=True)
    if not authorities:
        return False
    # Some old roots have serial numbers that the library warns of.
    with warnings.catch_warnings(action="ignore"):
        entries = [
            pkcs12.PKCS12Certificate(load_der_x509_certificate(a), None) for a in authorities
        ]
    path.write_bytes(pkcs12.serialize_java_truststore(entries, NoEncryption()))
    return True
