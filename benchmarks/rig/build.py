"""Names the Python build, since builds of one version differ in speed."""

import platform
import sys
from pathlib import Path


def python_build():
    return f"{platform.python_implementation()} {sys.version}, {Path(sys.executable).resolve()}"
