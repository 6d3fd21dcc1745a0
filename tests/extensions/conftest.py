import os
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def installed_programs(monkeypatch):
    """`ruff` and `mcp-server-time` are found, also where the environment is not activated."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
