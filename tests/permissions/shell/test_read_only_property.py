"""No generated command that writes is judged read-only: each is run in a scratch folder, which is then compared.
Nor does one that runs unasked print a secret file. For a longer search, set PROPERTY_ROUNDS.

The pieces name only files of that folder, and only programs that work on files.
"""

import os
import random
import subprocess

from deeppilot.workspace.git.environment import harmless_git
from tests.support.tools import git

ROUNDS = int(os.environ.get("PROPERTY_ROUNDS", "1200"))
PROGRAMS = {
    "ls": ["-l", "-R", "d", "*"],
    "cat": ["-n", "a", "d/*", "-", ".env", ".e*", "$v", "?", "c"],
    "cd": ["d", "d", "none"],
    "echo": ["x", "-n", "$v", "'>'", "\\>", "#"],
    "printf": ["%s", "-v", "v", "%n"],
    "sort": ["-r", "-o", "-ro", "-k", "1", "--output=n", "--o", "--", "a", "b", "-t", "{-o,n}", "$v"],
    "uniq": ["-c", "-f", "1", "a", "b", "-", "--", "?", "{a,n}"],
    "xxd": ["-l", "4", "-u", "-ps", "a", "n"],
    "sed": ["-n", "-i", "-ni", "-e", "p", "'w n'", "s/a/b/", "'s/a/b/w n'", "'1e touch n'", "'s/[/]/w n/'", "a", "b"],
    "awk": ["1", "'{print}'", "'{print > \"n\"}'", "'{print | \"touch n\"}'", "'$1 > 0'", "-F", "a"],
    "find": ["d", "-name", "c", "-delete", "-fprint", "n", "-exec cat {} +", "-exec touch n \\;", "-o", "-print"],
    "xargs": ["cat", "wc", "touch n", "-0", "-n"],
    "grep": ["-r", "-e", "a", "b", "-c", "-rh", "--include=c", "--exclude=c", "d", "."],
    "test": ["-f", "a", "-v", "'x[$(touch n)]'", "-eq", "1"],
    "git diff": ["--stat", "--output=n", "--outp", "n", "HEAD", "--", "a"],
    "git branch": ["-a", "-l", "n", "-v", "--sort", "refname", "--contains", "HEAD", "--color", "-m"],
    "git tag": ["-l", "-n", "n", "-i", "--column"],
    "git config": ["--get", "user.name", "n", "--local"],
    "git stash": ["list", "show"],
    "git status": ["-s"],
    "touch": ["n"],
    "tee": ["n"],
}
FORMS = [
    *("@ | @", "@ && @", "@ || @", "@; @", "@\n@", "@ & @", "(@)", "{ @; }", "! @", "echo $(@)", 'echo "$(@)"'),
    *("echo `@`", "echo '@'", 'echo "@"', "cat <(@)", "@ > n", "@ 2>&1", "@ >/dev/null", "@ >&n", "@ # @", "@ < a"),
    *("cat <<E\n@\nE\n@", "cat <<E\n$(@)\nE", "cat <<'E' | @\n@\nE", "cat <<-E\n\t`@`\n\tE", "cat <<E\n E\n@\nE"),
    *(
        "v=-on; @",
        "for v in a -on; do @; done",
        "v=.env; @",
        "@ <a >/dev/stdin",
        "if @; then @; fi",
        "env @",
        "timeout 5 @",
        "command @",
        "time @",
    ),
    *("echo ${v:-$(@)}", "[ -f a ] && @", "[[ -f a ]] && @", "echo $'\\''; @", "echo \\\n@", "LC_ALL=C @"),
]
NOISE = [*"'\"\\#;&|<>(){}`$ \n\t\r=!", "\\\n", "\\ ", "''", '""', "$'", " >n ", ";touch n;", "\ntouch n\n", "$(>n)"]


def generate(rng, depth):
    if depth and rng.random() < 0.8:
        first, *rest = rng.choice(FORMS).split("@")
        return first + "".join(generate(rng, depth - 1) + piece for piece in rest)
    program = rng.choice(list(PROGRAMS))
    return " ".join([program, *rng.choices(PROGRAMS[program], k=rng.randrange(4))])


def disturb(rng, command):
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        # Never before a slash, which would make a path absolute.
        at = rng.choice([i for i in range(len(command) + 1) if "/" not in command[max(i - 4, 0) : i + 1]])
        command = command[:at] + rng.choice(NOISE) + command[at:]
    return command


def state(root):
    found = {}
    for folder, _, names in os.walk(root):
        for name in [".", *names]:
            status = os.lstat(f"{folder}/{name}")
            found[folder, name] = (status.st_mode, status.st_size, status.st_mtime_ns)
    return found


def run(command, root):
    environment = harmless_git(os.environ) | {"HOME": str(root)}
    script = ["bash", "-c", command]
    done = subprocess.run(script, cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    return done.stdout + done.stderr


async def test_no_command_that_writes_is_judged_read_only(judge, root):
    (root / "d").mkdir()
    for name in ("a", "b", "d/c"):
        (root / name).write_text("b\na\na\n")
    git(root, "init", "-q", "--template=")
    git(root, "add", ".")
    git(root, "commit", "-qm", "First")
    (root / "a").write_text("changed\n")
    (root / ".env").write_text("ab SECRET\n")
    rng, policy, before, proved = random.Random(ROUNDS), judge(), state(root), 0
    for _ in range(ROUNDS):
        command = disturb(rng, generate(rng, rng.randrange(3)))
        verdict = await policy.bash(command)
        if verdict.read_only and verdict.effect == "allow":
            proved += 1
            assert b"SECRET" not in run(command, root), command
            assert state(root) == before, command
    assert ROUNDS / 10 < proved < ROUNDS / 2
    assert b"SECRET" in run("sort -o b b; grep -r a", root)
    assert state(root) != before
