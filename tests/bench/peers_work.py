"""The work that the peer benchmark gives an agent. Each function does it once, and returns its figures by name."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from tests.bench.checkpoints import build
from tests.bench.peers_screen import (
    RunError,
    Screen,
    end_processes,
    new_mark,
    processor_seconds,
    resident_bytes,
    settle,
)
from tests.bench.peers_server import MODEL, Act, Server, Write

PROMPT = "look through the notes"
_THINKING_SECONDS = 0.75
_SECTION = """\
## Part {number}: reading the `config` module

The loader reads **each layer** in turn, and keeps the *strongest* value that it finds @ for a setting. When a file \
is missing it goes on quietly, but a fault in one that exists is reported with its line, as `load()` shows.

- The first layer holds the defaults @ that ship with the program
- The second comes from the user's own file, and the third from the environment

```python
def load_{number}(layers: list[dict]) -> dict:
    merged = {{}}  # @ later layers win
    for layer in layers:
        merged |= {{key: value for key, value in layer.items() if value is not None}}
    return merged
```

| Layer | Wins over |
|---|---|
| user | defaults |

"""


@dataclass
class Agent:
    name: str
    screen: str
    """Its command lines, with placeholders; empty for one that it lacks."""
    headless: str
    variables: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    """Its settings, by their paths in the home folder. These and the variables may hold placeholders too."""


@dataclass
class Bench:
    """One agent at work, with its own home folder and repositories."""

    agent: Agent
    server: Server
    folder: Path
    path: str
    scale: float
    loose: bool = False
    """Whether git's objects stay unpacked in the large repository."""

    def scaled(self, number):
        return max(round(number * self.scale), 2)

    def repository(self, notes=300, name=""):
        """A git repository with that many files of 1 kB."""
        root = self.folder / (name or f"notes-{notes}")
        if not root.exists():
            root.mkdir(parents=True)
            for number in range(notes):
                lines = [f"Line {line:2} of note {number:5} says little of interest." for line in range(22)]
                (root / f"{number}.txt").write_text("\n".join([*lines, f"EndOfNote{number}x\n"]))
            author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
            for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Add notes"]):
                subprocess.run(["git", *words], cwd=root, env=self._environment(), check=True)
        return root

    def headless(self, root, replies, *options):
        """Returns the seconds from launch to exit, and the server's record."""
        script, argv = self.server.play(*replies), [*self._argv(self.agent.headless), *options]
        with tempfile.TemporaryFile() as output:
            environment, started = self._environment(), time.perf_counter()
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            child = subprocess.Popen(["timeout", "900", *argv], cwd=root, env=environment, **streams)
            try:
                status, seconds = child.wait(), time.perf_counter() - started
            finally:
                end_processes(child)
            output.seek(0)
            said = output.read().decode(errors="replace")
        if script.fault or status or replies[-1].pieces[-1] not in said:
            raise RunError(script.fault or f"it did not answer, and exited with {status}: {said[-400:]}")
        return seconds, script

    def screen(self, root, *options):
        return Screen([*self._argv(self.agent.screen), *options], root, self._environment())

    @contextmanager
    def ready(self, root):
        with self.screen(root) as screen:
            screen.first_key()
            settle()
            yield screen

    def turn(self, screen, replies):
        """Starts a turn, and returns once its first request has come."""
        script = self.server.play(*replies)
        pressed = screen.submit(PROMPT)
        while not script.asked:
            if time.perf_counter() > pressed + 60:
                raise screen.failure("it sent no request")
            time.sleep(0.005)
        return pressed, script

    def _argv(self, line):
        return list(map(self._filled, shlex.split(line)))

    def _filled(self, text):
        values = {"{url}": self.server.url, "{prompt}": PROMPT, "{model}": MODEL, "{home}": str(self.folder / "home")}
        for placeholder, value in values.items():
            text = text.replace(placeholder, value)
        return text

    def _environment(self):
        """Nothing of the user's own, so that no real key or setting takes part."""
        home = self.folder / "home"
        if not home.exists():
            home.mkdir(parents=True)
            for name, text in self.agent.files.items():
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                (home / name).write_text(self._filled(text))
        terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
        own = {name: self._filled(value) for name, value in self.agent.variables.items()}
        return terminal | {"HOME": str(home), "PATH": self.path, "DEEPSEEK_API_KEY": "placeholder"} | own


def warm_up(bench, command):
    if command == "headless":
        reply(bench)
    else:
        with bench.ready(bench.repository()):
            pass


def launch(bench):
    with bench.screen(bench.repository()) as screen:
        return {"launch": screen.first_key()}


def reply(bench):
    seconds, script = bench.headless(bench.repository(), [Write(["Nothing-to-add."])])
    return {"reply": seconds, "prefix": _prefix_bytes(script.first)}


def minimal(bench):
    _, script = bench.headless(bench.repository(), [Write(["Nothing-to-add."])], "--tools", "minimal")
    return {"minimal": _prefix_bytes(script.first)}


def steps(bench):
    root, count = bench.repository(), bench.scaled(200)
    gaps = bench.headless(root, [*_reads(root, count), Write(["All-read."])])[1].gaps()
    fifth = max(count // 5, 1)
    return {"early": median(gaps[:fifth]), "late": median(gaps[-fifth:])}


def commands(bench):
    """In a repository that all agents share, and that this one meets for the first time. Each changes one file."""
    root = bench.folder.with_name("large")
    if not root.exists():
        build(root, bench.scaled(50_000), packed=not bench.loose)
    _read_into_memory(root)
    word = os.urandom(4).hex()
    line = "echo {0}$(({1}+1000)) | tee -a package0/module0/file{1}.py"
    acts = [Act("bash", "command", line.format(word, n), f"{word}{n + 1000}", _THINKING_SECONDS) for n in range(6)]
    newcomer = replace(bench, folder=bench.folder / word)
    first, *later = newcomer.headless(root, [*acts, Write(["All-run."])])[1].gaps()
    return {"first_command": first, "later_command": median(later)}


def markdown(bench):
    with bench.ready(bench.repository()) as screen:
        used, behind = _show_markdown(bench, screen, bench.scaled(3000))
    return {"markdown": used, "behind": behind}


def session(bench):
    root, mark = bench.repository(), new_mark()
    with bench.ready(root) as screen:
        pressed, script = bench.turn(screen, [*_reads(root, bench.scaled(300)), Write([f"All read {mark}."])])
        seconds = _end(screen, script, mark) - pressed
        settle()
        return {"session": seconds, "echo": median(screen.echo() for _ in range(30)), "memory": resident_bytes()}


def idle(bench):
    with bench.ready(bench.repository()):
        before, seconds = processor_seconds(), bench.scaled(5)
        time.sleep(seconds)
        return {"idle": (processor_seconds() - before) / seconds}


def long(bench):
    """A session of 3,000 steps against one of 10, each resumed. They are made once, and differ in nothing else."""
    figures, many = {}, bench.scaled(3000)
    for name, count in (("short", 10), ("long", many)):
        is_new = not (bench.folder / name).exists()
        root = bench.repository(max(many, 10), name)
        if is_new:
            bench.headless(root, [*_reads(root, count), Write(["All-read."])])
        with bench.screen(root, "-c") as screen:
            figures[f"{name}_start"] = screen.first_key()
            settle()
            figures[f"{name}_echo"] = median(screen.echo() for _ in range(20))
            figures[f"{name}_frames"] = _show_markdown(bench, screen, 600)[0]
    with bench.screen(root) as screen:
        return figures | {"fresh_start": screen.first_key()}


def loading(bench):
    with bench.screen(bench.repository()) as screen:
        until = screen.first_key() + screen.started + 2
        return _echoes("loading", screen, lambda: time.perf_counter() > until)


def flood(bench):
    return _echoes_during("flood", bench, bench.repository(), [f"timeout {bench.scaled(4)} yes 'a line of output'"])


def checkpoint(bench):
    """Each command rewrites 2,000 files, which takes far less time than the checkpoint after it."""
    commands = [f"seq {start}00000 {start + 4}00000 | split -l 200 -a 4 - part" for start in (1, 2, 3)]
    return _echoes_during("checkpoint", bench, bench.repository(name="checkpoint"), commands)


def _echoes_during(name, bench, root, commands):
    acts = [
        Act("bash", "command", f"{command}; echo Ran$(({number}+1000))", f"Ran{number + 1000}")
        for number, command in enumerate(commands)
    ]
    mark, deadline = new_mark(), time.perf_counter() + 180
    with bench.ready(root) as screen:
        _, script = bench.turn(screen, [*acts, Write([f"All run {mark}."])])
        figures = _echoes(name, screen, lambda: len(script.asked) > len(acts) or time.perf_counter() > deadline)
        _end(screen, script, mark)
    return figures


def _echoes(name, screen, is_over):
    echoes = [screen.echo()]
    while not is_over():
        echoes.append(screen.echo())
    return {name: median(echoes), f"{name}_worst": max(echoes)}


def _end(screen, script, mark):
    """When the turn's last mark showed. It waits as long as requests keep coming."""
    while not (screen.has_shown(mark) or script.fault):
        if time.perf_counter() > script.asked[-1] + 90:
            raise screen.failure(f"it stopped after {len(script.asked)} requests")
        time.sleep(0.1)
    if script.fault:
        raise RunError(script.fault)
    return screen.shown_at(mark)


def _show_markdown(bench, screen, chunks):
    """Four characters a chunk, 300 chunks a second. Returns the processor time, and the longest delay of a mark."""
    text = "".join(_SECTION.format(number=number) for number in range(chunks * 4 // len(_SECTION) + 1))
    text = text[: text.rindex("\n\n", 0, max(chunks * 4, 400))] + "\n\nThat is all @."
    text = "".join(new_mark() if character == "@" else character for character in text)
    answer = Write([text[start : start + 4] for start in range(0, len(text), 4)], chunks / 300)
    _, script = bench.turn(screen, [answer])
    before = processor_seconds()
    _end(screen, script, text[-2])
    used = processor_seconds() - before
    marks = [(mark, answer.sent[place // 4]) for place, mark in enumerate(text) if not mark.isascii()]
    # A screen that is far behind may scroll past a mark without ever drawing it.
    return used, max(screen.shown_at(mark) - sent for mark, sent in marks if screen.has_shown(mark))


def _read_into_memory(root):
    """So that no agent pays for the disk and another not."""
    for folder, _, names in os.walk(root):
        for name in names:
            Path(folder, name).read_bytes()


def _reads(root, count):
    """Each of another file, since agents object to a call that repeats."""
    tool = r"(read|view)(_?file)?"
    return [Act(tool, "path", str(root / f"{number}.txt"), f"EndOfNote{number}x") for number in range(count)]


def _prefix_bytes(request):
    system = [message for message in request["messages"] if message["role"] in ("system", "developer")]
    return len(json.dumps([system, request["tools"]], ensure_ascii=False, separators=(",", ":")).encode())
