import pytest

from flowsift.readers import read_flows


@pytest.fixture
def read(tmp_path):
    """`read_flows` on a file with this content."""

    def read_content(content, **choices):
        path = tmp_path / "flows"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_flows(path, **choices)

    return read_content
