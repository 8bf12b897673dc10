"""Finds or installs Java, and fetches Apache Kafka's jars from Maven Central."""

import os
import re
import shutil
import subprocess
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
    # Maven's usual repository is in the home of the account's passwd entry, which may not exist.
    options = ["-DincludeScope=runtime", "-DoutputDirectory=jars", "-Dmaven.repo.local=scratch"]
    if not run_download([maven, "--batch-mode", _COPY, *options], cwd=folder, env=environment):
        raise LocalError("Maven did not deliver Kafka's jars: check the network and try again")
    shutil.rmtree(folder / "scratch")
