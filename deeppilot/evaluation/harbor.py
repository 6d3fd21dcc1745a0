"""DeepPilot as an agent of Harbor: `harbor run --agent deeppilot.evaluation.harbor:DeepPilot`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.options import Cli, InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field, model_validator

from deeppilot.core.events import TurnEnded
from deeppilot.core.values import Api, Effort
from deeppilot.frontends.export import export
from deeppilot.frontends.export.outline import overview
from deeppilot.frontends.headless import STOPPED
from deeppilot.model.presets import DEEPSEEK, PRESETS
from deeppilot.session.log import read_events

_FOLDER = "/installed-agent"
_EVENTS = "deeppilot.jsonl"
# Not put on PATH, where its Python would stand in for the task's. With `skip_install`, the image's own is used.
_PROGRAM = f'"$(command -v {_FOLDER}/venv/bin/deeppilot || echo deeppilot)"'
_INSTALL = f"""\
set -e
cd {_FOLDER}
if python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' && python3 -m venv venv; then
  venv/bin/python -m pip install --quiet "$SOURCE"
else
  rm -rf venv
  command -v uv || curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL="$PWD/uv" sh
  export PATH="$PATH:$PWD/uv" UV_PYTHON_INSTALL_DIR="$PWD/python"
  uv venv --python 3.12 venv
  uv pip install --quiet --compile-bytecode --python venv/bin/python "$SOURCE"
fi"""


class Options(InstalledAgentOptions):
    source: str = Field(default="", description="A wheel of DeepPilot on this machine, or a URL that pip takes.")
    reasoning_effort: Annotated[Effort | None, Cli("--effort")] = None
    approach: Annotated[Literal["think", "balanced", "act"] | None, Cli("--approach")] = None
    tools: Annotated[Literal["standard", "minimal"] | None, Cli("--tools")] = None
    api: Annotated[Api | None, Cli("--api")] = None
    protocol: Annotated[Literal["native", "text"] | None, Cli("--protocol")] = None
    context_window: Annotated[int | None, Cli("--context-window")] = None
    max_steps: Annotated[int | None, Cli("--max-steps")] = None
    max_tokens: Annotated[int | None, Cli("--max-tokens")] = None
    max_cost: Annotated[float | None, Cli("--max-cost")] = None

    @model_validator(mode="after")
    def _has_source(self) -> Options:
        # A bare name would fetch whatever a stranger has published under it.
        if not (self.skip_install or "://" in self.source or Path(self.source).expanduser().is_file()):
            raise ValueError(f"source must be a wheel's path or a URL, as in --ak source=FILE.whl, not {self.source!r}")
        return self


class DeepPilot(BaseInstalledAgent):
    """The container is the sandbox, so it runs in `yolo` mode."""

    capabilities = AgentCapabilities(
        atif=True, reasoning_effort=True, native_web_tools=True, skills=True, mcp_servers=True, mcp_http_headers=True
    )
    options_model = Options
    options: Options

    @staticmethod
    def name() -> str:
        return "deeppilot"

    def get_version_command(self) -> str:
        return f"{_PROGRAM} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("bash", "git", "curl"))
        if "://" not in (source := self.options.source):
            wheel = Path(source).expanduser()
            await environment.upload_file(wheel, source := f"{_FOLDER}/{wheel.name}")
        await self.exec_as_root(environment, _INSTALL, env={"SOURCE": source})

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        # In a file, since an argument has a size limit, and `pkill -f` would find the task's words in it.
        prompt = await self._upload(environment, "instruction.md", self.render_instruction(instruction))
        config = await self._upload(environment, "config.toml", tomlkit.dumps({"mcp_servers": self._mcp_servers()}))
        # Neither goes into the task's own folder, which the verifier judges.
        set_up = f'export DEEPPILOT_HOME="$(mktemp -d)" && cp {config} "$DEEPPILOT_HOME" || exit'
        if self.skills_dir:
            skills = shlex.quote(self.skills_dir)
            set_up += f'; [ ! -d {skills} ] || cp -RL {skills}/. "$DEEPPILOT_HOME/skills" || exit'

        named = self.model_name or ""
        profile, model = named.split("/", 1) if "/" in named else ("", named)
        words = ["-p", "-", "--mode", "yolo", "--output", "jsonl", "--keep-jobs"]
        words += [f"--{name}={value}" for name, value in (("profile", profile), ("model", model)) if value]
        if self.options.disable_web_search:
            words += ["--deny", "web_search", "--deny", "web_fetch"]
        names = ("DEEPPILOT_BASE_URL", "DEEPPILOT_API_KEY", PRESETS.get(profile, DEEPSEEK).key_variable)
        variables = {name: value for name in names if name and (value := self._get_env(name))}
        events = shlex.quote(str(self.environment_logs_dir / _EVENTS))
        # A budget or a guard that ends the turn is no fault: the verifier still judges the work.
        await self.exec_as_agent(
            environment,
            f"{set_up}; {_PROGRAM} {shlex.join(words)} {self.build_cli_flags()} "
            f"< {prompt} > {events} || {{ status=$?; [ $status = {STOPPED} ] || exit $status; }}",
            env=variables | self.mcp_header_env.env,
        )

    async def _upload(self, environment: BaseEnvironment, name: str, text: str) -> str:
        """Returns the file's path in the container."""
        path = self.logs_dir / name
        path.write_text(text, "utf-8")
        path.chmod(0o644)
        await environment.upload_file(path, f"{_FOLDER}/{name}")
        return f"{_FOLDER}/{name}"

    def _mcp_servers(self) -> dict[str, dict[str, Any]]:
        """The task's servers, as our settings. A header names a variable, so that no credential is written down."""
        servers: dict[str, dict[str, Any]] = {}
        for server in self.mcp_servers:
            if server.transport == "stdio":
                servers[server.name] = {"command": server.command, "args": server.args}
            else:
                variables = self.mcp_header_env.refs.get(server.name, {})
                servers[server.name] = {
                    "url": server.url,
                    "transport": "sse" if server.transport == "sse" else "http",
                    "headers": {header: f"${{{variable}}}" for header, variable in variables.items()},
                }
        return servers

    def populate_context_post_run(self, context: AgentContext) -> None:
        """Events are written as they happen, so a run that Harbor timed out has its trajectory too."""
        path = self.logs_dir / _EVENTS
        if not (events := read_events(path) if path.exists() else []):
            return
        for name, format in (("trajectory.json", "atif"), ("trajectory.html", "html")):
            (self.logs_dir / name).write_text(export(events, format, "USD"), "utf-8")
        tally = overview(events).tally
        context.n_input_tokens, context.n_cache_tokens = tally.usage.input, tally.usage.cached
        context.n_output_tokens, context.cost_usd = tally.usage.output, tally.cost.get("USD")
        reason = next((event.reason for event in reversed(events) if isinstance(event, TurnEnded)), "interrupted")
        context.metadata = {"reason": reason, "steps": tally.steps}
