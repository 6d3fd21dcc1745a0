"""The official conformance suite, in client mode."""

import subprocess
import sys
from pathlib import Path

import pytest

PASSED = """
initialize tools_call elicitation-sep1034-client-defaults sse-retry
auth/metadata-default auth/metadata-var1 auth/metadata-var2 auth/metadata-var3 auth/basic-cimd
auth/scope-from-www-authenticate auth/scope-from-scopes-supported auth/scope-omitted-when-undefined
auth/scope-step-up auth/scope-retry-limit
auth/token-endpoint-auth-basic auth/token-endpoint-auth-post auth/token-endpoint-auth-none auth/pre-registration
auth/2025-03-26-oauth-endpoint-fallback
auth/resource-mismatch auth/offline-access-scope auth/offline-access-not-supported auth/client-credentials-basic
"""


@pytest.mark.parametrize("scenario", PASSED.split())
def test_scenario(programs, root, monkeypatch, scenario):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    client = f"{sys.executable} -m tests.interop.conformance_client"
    command = [programs / "conformance", "client", "--command", client, "--scenario", scenario, "--timeout", "150000"]
    done = subprocess.run([*command, "-o", root / "results"], cwd=root, capture_output=True, text=True)
    said = "".join(file.read_text() for file in root.glob("results/**/std*.txt"))
    assert done.returncode == 0, f"{done.stderr[-2500:]}\n{said}"
