"""``python -m coenos`` is the ``coenos`` command."""

from coenos.cli import start

if __name__ == "__main__":
    raise SystemExit(start())
