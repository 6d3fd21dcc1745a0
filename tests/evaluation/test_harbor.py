"""Against Harbor itself. With HARBOR_TEST_SOURCE set to a wheel or a URL, one trial installs DeepPilot from it too."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomlkit

from deeppilot.core import events as e
from deeppilot.core.values import Call
from deeppilot.frontends.export import export
from tests.support import mcp_server
from tests.support.standin import call, error
from tests.support.story import tell

pytest.importorskip("harbor")
INSTRUCTION = "--把 'hello' 写进 $PWD/greeting.txt `now`"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("HARBOR_TELEMETRY", "0")
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")


@pytest.fixture
def trial(root, standin, monkeypatch):
    """Runs `harbor run` on one task, and returns the trial's folder and result."""
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    for name, text in {
        "task.toml": 'version = "1.0"\n',
        "instruction.md": INSTRUCTION,
        "environment/Dockerfile": "FROM scratch\n",
        "tests/test.sh": "#!/bin/bash\ngrep -cx hello /app/greeting.txt > /logs/verifier/reward.txt\n",
    }.items():
        (root / "task" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "task" / name).write_text(text, "utf-8")
    programs = Path(sys.executable).parent
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("HOME", str(root))

    def run(*words):
        command = [programs / "harbor", "run", "--path", "task", "--jobs-dir", "jobs", "--yes", *words]
        command += ["--agent", "deeppilot.evaluation.harbor:DeepPilot", "--model", "deepseek/deepseek-flash"]
        command += ["--env", "tests.support.harbor_environment:Bubblewrapped"]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        found = list(root.glob("jobs/*/*/result.json"))
        assert found, done.stdout + done.stderr
        return found[0].parent, json.loads(found[0].read_text())

    return run


def faults(trajectory):
    from harbor.utils.trajectory_validator import TrajectoryValidator

    validator = TrajectoryValidator()
    validator.validate(trajectory)
    return validator.get_errors()


async def test_harbors_validator_takes_a_session_cut_anywhere(root, standin):
    from harbor.models.trajectories import Trajectory

    calls = (Call("a", "bash", '{"n": NaN, "s": "\\ud800"}', "8.1"), Call("a", "bash", "{broken", "8.2"))
    story = [*await tell(root, standin), e.Compacted(9, summary="So far."), e.Reply(8, calls=calls), e.Rewound(5)]
    for length in range(len(story) + 1):
        document = export(story[:length], "atif", "USD")
        assert faults(json.loads(document)) == []
    assert len(Trajectory.model_validate_json(document).subagent_trajectories) == 1
    assert faults(json.loads(document) | {"steps": []})


@pytest.mark.parametrize("source", ["", "deeppilot", "absent.whl"])
def test_a_source_must_be_a_file_or_a_url(source):
    from deeppilot.evaluation.harbor import DeepPilot

    with pytest.raises(ValueError, match="source must be a wheel's path or a URL"):
        DeepPilot.preflight({"source": source})


@pytest.mark.timeout(900)
def test_a_trial_is_rewarded_and_reports_its_spending(trial, standin):
    source = os.environ.get("HARBOR_TEST_SOURCE")
    standin.key = os.environ["DEEPSEEK_API_KEY"]
    standin.script(call("bash", command="echo hello > greeting.txt"), call("web_fetch", url=standin.url))
    options = ("--ak", f"source={source}" if source else "skip_install=true", "--ak", "max_steps=2", "--effort", "low")
    folder, result = trial(*options, "--ak", "disable_web_search=true")
    assert result["exception_info"] is None and result["verifier_result"]["rewards"] == {"reward": 1}
    assert (folder / "machine/installed-agent/venv/bin/deeppilot").exists() == bool(source)
    assert (standin.last[1]["content"], standin.requests[0]["reasoning_effort"]) == (INSTRUCTION, "low")

    assert faults(folder / "agent/trajectory.json") == []
    trajectory, spent = json.loads((folder / "agent/trajectory.json").read_text()), result["agent_result"]
    assert spent["n_input_tokens"] == trajectory["final_metrics"]["total_prompt_tokens"] > spent["n_cache_tokens"] > 0
    assert trajectory["steps"][-1]["observation"]["results"][0]["extra"]["status"] == "denied"
    assert spent["cost_usd"] > 0 and spent["metadata"] == {"reason": "max_steps", "steps": 2}
    assert result["agent_info"]["version"] == trajectory["agent"]["version"]


def test_a_job_is_there_for_the_verifier_and_skills_and_servers_for_the_model(trial, standin, root):
    (root / "skills/greet").mkdir(parents=True)
    (root / "skills/greet/SKILL.md").write_text("---\nname: greet\ndescription: How to greet\n---\nSay hello.")
    server = {"name": "mine", "transport": "stdio"} | mcp_server.settings()
    environment = {"skills_dir": str(root / "skills"), "mcp_servers": [server]}
    (root / "task/task.toml").write_text(tomlkit.dumps({"version": "1.0", "environment": environment}))
    (root / "task/tests/test.sh").write_text(
        "#!/bin/bash\ntouch /app/asked; timeout 20 sh -c 'until [ -s /app/said ]; do sleep 0.1; done'\n"
        "grep -cx hello /app/said > /logs/verifier/reward.txt\n"
    )
    job = "timeout 100 sh -c 'until [ -e asked ]; do sleep 0.1; done'; echo a log line && echo hello > said"
    standin.script(
        call("skill", name="greet"),
        call("mcp__mine__echo", text="through"),
        call("bash", command=job, run_in_background=True),
        "It runs.",
    )
    _, result = trial("--ak", "skip_install=true")
    assert result["exception_info"] is None and result["verifier_result"]["rewards"] == {"reward": 1}
    assert "Say hello." in standin.observations[0] and "through" in standin.observations[1]


def test_a_remote_servers_header_names_a_variable_and_not_the_credential(tmp_path, monkeypatch):
    from harbor.models.task.config import MCPServerConfig

    from deeppilot.evaluation.harbor import DeepPilot

    monkeypatch.setenv("DOCS_TOKEN", "t0ken")
    server = MCPServerConfig(name="docs", url="http://docs/sse", headers={"Authorization": "Bearer ${DOCS_TOKEN}"})
    agent = DeepPilot(tmp_path, skip_install=True, mcp_servers=[server])
    ((variable, value),) = agent.mcp_header_env.env.items()
    headers = {"Authorization": f"${{{variable}}}"}
    assert agent._mcp_servers() == {"docs": {"url": "http://docs/sse", "transport": "sse", "headers": headers}}
    assert value == "Bearer t0ken"


def test_a_servers_error_is_the_trials_and_its_trajectory_is_kept(trial, standin):
    standin.script(call("bash", command="ls"), error(402, "Insufficient Balance"))
    folder, result = trial("--ak", "skip_install=true")
    assert "Top it up" in result["exception_info"]["exception_message"]
    assert faults(folder / "agent/trajectory.json") == [] and result["agent_result"]["metadata"]["reason"] == "error"
