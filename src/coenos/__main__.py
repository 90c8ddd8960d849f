"""``python -m coenos`` is the ``coenos`` command."""

from coenos.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
