"""acpx, a client of the Agent Client Protocol that is built on the TypeScript SDK."""

import subprocess

from tests.conftest import COMMAND
from tests.support.standin import call


def test_a_session_is_set_up_prompted_explained_and_undone(programs, root, standin):
    def acpx(*words):
        command = [programs / "acpx", "--agent", f"{COMMAND} acp", "--approve-all", "--ttl", "60", *words]
        done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    standin.script(call("write", thought="It is missing.", file_path="a.py", content="one\n"), "Written.", "ok")
    acpx("sessions", "new")
    try:
        acpx("prompt", "write a.py")
        assert (root / "a.py").read_text() == "one\n"
        assert "It is missing." in acpx("prompt", "/why a.py:1")
        acpx("prompt", "/undo")
        assert not (root / "a.py").exists()
        standin.expected_breaks = 1
        acpx("set", "model", "deepseek-v4-pro")
        acpx("set", "effort", "max")
        acpx("prompt", "go on")
        assert (standin.bodies[-1]["model"], standin.bodies[-1]["reasoning_effort"]) == ("deepseek-v4-pro", "max")
        assert "Written." in str(standin.last)
    finally:
        acpx("sessions", "close")
