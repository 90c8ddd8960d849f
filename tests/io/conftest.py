"""Small files for the readers' tests."""

import pytest

from coenos.io import read


@pytest.fixture
def write(tmp_path):
    """Save text or bytes, exactly as given."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def load(write):
    """Read text as a community."""
    return lambda content, **options: read(write(content), **options)
