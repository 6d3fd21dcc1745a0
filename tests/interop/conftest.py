"""Tests against other people's programs. They run only where INTEROP_PACKAGES names a folder that holds them:

npm install --prefix FOLDER @modelcontextprotocol/{conformance,server-everything,server-filesystem} acpx

They need Node 22.
"""

import os
from pathlib import Path

import pytest


@pytest.fixture
def programs(monkeypatch):
    if not os.environ.get("INTEROP_PACKAGES"):
        pytest.skip("INTEROP_PACKAGES is not set")
    monkeypatch.setenv("NODE_OPTIONS", f"--require {Path(__file__).with_name('loopback.cjs')}")
    return Path(os.environ["INTEROP_PACKAGES"]).resolve() / "node_modules/.bin"
