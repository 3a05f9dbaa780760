import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a scratch file, and give its path."""

    def write(content, name="EURUSD_H1.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
