import os
import subprocess
import sys

import pytest

from deeppilot.workspace.process import processes
from tests.support.shell import Pulse, until

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


async def test_run_gives_status_and_both_streams(root):
    script = 'cat; pwd; echo "$WORD" >&2; exit 4'
    finished = await processes.run(["sh", "-c", script], cwd=root, env={"WORD": "oh"}, stdin=b"in\n", timeout=60)
    assert finished == processes.Finished(4, f"in\n{root}\n".encode(), b"oh\n")


async def test_large_input_and_output_do_not_deadlock_and_output_is_capped():
    finished = await processes.run(["cat"], stdin=b"x" * 3_000_000, timeout=60, keep=100_000)
    assert (finished.status, finished.output) == (0, b"x" * 100_000)


async def test_unread_input_is_no_error():
    assert (await processes.run(["true"], stdin=b"x" * 1_000_000, timeout=60)).status == 0


async def test_run_ends_at_its_time_limit():
    assert (await processes.run(["sleep", "300"], timeout=0.05)).status is None


async def test_run_ends_what_was_left_running(root):
    pulse = Pulse(root / "pulse")
    finished = await processes.run(["sh", "-c", "exec 3>pulse; sleep 300 & echo hi"], cwd=root, timeout=60)
    assert finished.output == b"hi\n"
    assert pulse.stopped()


async def test_a_missing_program_is_named():
    with pytest.raises(FileNotFoundError, match="no-such-program"):
        processes.start(["no-such-program"])


async def test_ending_one_family_spares_the_others(root):
    pulse = Pulse(root / "pulse")
    stubborn = processes.start(["sh", "-c", "trap '' TERM; sleep 300 >pulse"], cwd=root)
    other = processes.start(["sleep", "300"])
    await until(pulse.beats)
    await stubborn.end()
    assert (pulse.stopped(), stubborn.status, stubborn.alive) == (True, 137, False)
    assert other.status is None
    await other.end()
    assert other.status == 143


@linux
async def test_no_descriptor_is_leaked():
    await processes.run(["true"], timeout=60)
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(20):
        await processes.run(["true"], timeout=60)
    await until(lambda: len(os.listdir("/proc/self/fd")) <= before)


OWNER = """
import asyncio, subprocess, sys
from deeppilot.workspace.process import processes

async def main():
    for script in sys.argv[1:]:
        processes.start(["bash", "-c", script])
    subprocess.Popen(processes.tie(["sh", "-c", "exec sleep 300 >tied"]), start_new_session=True)
    await asyncio.to_thread(sys.stdin.read)

asyncio.run(main())
"""
ESCAPES = {
    "plain": "sleep 300 >plain",
    "orphan": "sleep 300 >orphan &",
    "nohup": "nohup sleep 300 >nohup 2>&1 & disown",
    "group": "set -m; sleep 300 >group &",
    "daemon": "(env -i setsid sleep 300 >daemon 2>&1 &)",
    "deaf": "trap '' TERM HUP; sleep 300 >deaf",
}


@linux
@pytest.mark.parametrize("how", ["kill -9", "exit"])
async def test_nothing_outlives_its_owner(root, how):
    pulses = [Pulse(root / name) for name in (*ESCAPES, "tied")]
    with subprocess.Popen([sys.executable, "-c", OWNER, *ESCAPES.values()], cwd=root, stdin=subprocess.PIPE) as owner:
        await until(lambda: all(pulse.beats() for pulse in pulses))
        if how == "kill -9":
            owner.kill()
    if how == "kill -9":
        await until(lambda: all(pulse.stopped() for pulse in pulses))
    assert not any(pulse.beats() for pulse in pulses)
