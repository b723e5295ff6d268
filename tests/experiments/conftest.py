import pytest
from experiments.kit import CALLS, GATE


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CALLS.clear()
    GATE.clear()
