"""Install coenos into ``.venv`` and run its demo or its tests. Needs only Python and pip.

python bootstrap.py demo [options of coenos demo]
python bootstrap.py test [options of pytest]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras):
    """Install the project, unless that was already done for this ``pyproject.toml``."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = ENVIRONMENT / f"installed-{digest[:12]}{extras}"
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if not stamp.exists():
        print(f"Installing coenos into {ENVIRONMENT}", file=sys.stderr)
        line = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
        if subprocess.call(line, cwd=ROOT):
            sys.exit("The installation failed: see pip's message above.")
        stamp.touch()


def main(task=None, *options):
    if sys.version_info < (3, 11):  # noqa: UP036
        return "coenos needs Python 3.11 or later."
    if task == "demo":
        install("")
        return subprocess.call([PYTHON, "-m", "coenos", "demo", *options])
    if task == "test":
        install("[dev,vision]" if os.environ.get("CI") else "[dev]")  # vision takes gigabytes
        workers = ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
        return subprocess.call([PYTHON, "-m", "pytest", *workers, *options], cwd=ROOT)
    return __doc__


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
