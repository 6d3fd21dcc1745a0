"""Which commands run unasked in `ask` mode. None of them is run here."""

import shutil

import pytest

from deeppilot.permissions import guarded_paths
from tests.support.tools import git

UNASKED = r"""
ls 2>&1
ls 2>/dev/null
ls -la src >/dev/null 2>&1 && echo ok || echo "failed: $?"
cd src && git status | head
cd src && ls 2>&1 | cat a.py - ../README.md
cd src; cat ../README.md
(cd src && ls); cat README.md
grep -rn 'a > b' src
grep -rn PASS . --include='*.py'
grep -rn --include=*.py -E "a|b$" .
grep -r PASS --exclude=.env .
grep .env .gitignore
grep -A 3 -e /etc/passwd README.md
cat .env.example "docs/中文 说明.md" docs/中文\ 说明.md
cat src/*.py src/{a,b}.py | wc -l
cat -n < README.md
ls -l .env
test -f .env && echo yes
[ -d src ] && [ "a" = "b" ] || true
[[ -f README.md ]] && head -5 README.md
if [ -f README.md ]; then tail -n +2 README.md; else echo none; fi
for f in src/*.py; do echo "== $f"; head -n 3 "$f"; done
f=src/a.py; sed -n '1,20p' $f
sed -n -e '/^def /,/^$/p;$=' src/a.py
sed 's/[a-z]*/x/g; s|a|b|' README.md
sed -n '5{p;q}' README.md
awk -F: 'NR>=1 && NR<=5 {print $1}' README.md
find . -name '*.py' -not -path './.git/*' -type f | sort | head -50
find . \( -name a -o -name b \) -maxdepth 2
find . -name '*.py' -exec grep -l import {} +
find src -type f -exec wc -l {} \;
find src -name '*.py' | xargs wc -l | sort -rn
find . -name '*.md' -print0 | xargs -0 grep -n x
cut -d / -f 1 README.md | tr a-z A-Z | uniq -c
diff -u src/a.py <(sort src/b.py)
stat README.md; file README.md; du -sh .; tree -L 2 -I node_modules
jq -r --arg a b '.env | keys' data.json
which python3; command -v git; pwd; date +%F; uname -a
echo $HOME "$PATH" $(pwd) `whoami` $DEEPSEEK_API_KEY
ls "$(pwd)/src" $PWD
printf '%s\n' a b
python3 --version && node -v && git --version
LC_ALL=C sort README.md
timeout 5 cat README.md
time /bin/ls
grep -c $'\t' README.md
wc -l <<< "a b"
ls # > f
git status --short --untracked-files=all
git diff HEAD~1..HEAD -- src
git --no-pager log --oneline -n 5 --format='%h %s' origin/main..HEAD
git log -p -S/api/users --since='2 weeks ago'
git show HEAD:src/a.py HEAD@{1}
git -C src blame -L 1,2 a.py
git branch -a; git branch --show-current; git tag -l 'v*'; git remote -v; git stash list; git reflog -5
git grep -n PASS; git ls-files | wc -l; git check-ignore .env; git config user.name
""".strip().splitlines()
UNASKED += ["ls \\\n  src", "ls\n\npwd\n", "cat <<'EOF' | wc -l\n$(touch f)\nEOF", "ls &&\n  pwd"]

WRITES = r"""
echo hello > f
echo hello >> f
ls &> f
ls >& f
ls 2> f
ls >| f
ls <> f
echo x < README.md > /dev/stdin
echo x 1< README.md > /dev/stdout
> f
{ ls; } > f
ls >/dev/null -la > f
find . -name x -delete
find . >/dev/null -delete
find . -fprint f
find . -exec rm {} +
find . -exec sort -o {} README.md \;
find src | xargs rm
cat README.md | xargs cat
ls $(touch f)
ls `touch f`
echo "$(touch f)"
echo ${x:-$(touch f)}
echo $((x))
(( ls ))
cat <(touch f)
ls && touch f
ls & touch f
ls | tee f
sort -o f README.md
sort -rof README.md
sort --out=f README.md
sort {-o,f} README.md
sort $OPTION README.md
uniq README.md f
xxd README.md -u
tree -o f
sed -i s/a/b/ README.md
sed -n 'w f' README.md
sed 's/a/b/w f' README.md
sed -n -e p -e '1e touch f' README.md
sed 's/a/touch f/e' README.md
awk '{print > "f"}' README.md
awk 'BEGIN {system("touch f")}'
rg --pre touch x
date 01010000
printf -v PATH .
printf %n PATH
test -v 'a[$(touch f)]'
[[ 'a[$(touch f)]' -eq 1 ]]
[ a > b ]
PATH=. ls
PATH=.; ls
for PATH in .; do ls; done
GIT_EXTERNAL_DIFF=x git diff
./ls
ls() { touch f; }; ls
bash -c ls
git reset --hard
git branch new
git branch -D main
git tag v1
git stash
git remote add a b
git config user.name x
git reflog expire --all
git diff --output=f
git log --outp=f
git grep -nOtouch x
git -c core.pager=x log
git describe --dirty
ls 'unclosed
""".strip().splitlines()
WRITES += ["cat <<EOF\n`touch f`\nEOF", "sort -\\\no f README.md", "echo a\n\\touch f", "ls\0; x", "ls\r#; touch f"]

GUARDED = r"""
cat .env
cat .e*
cat .en?
cat .{env,gitignore}
cat ".e"nv
cat < .env
cat src/../.env
cat links/plain.txt
cd src && cat ../.env
cd missing; cat .env
false && cd src; cat .env
cd src | cat .env
cd src < missing; cat .env
echo $(< .env)
for f in README.md .env; do cat $f; done
grep -rn PASS .
grep -r PASS
grep -R outside links
grep -r --include='.e*' PASS .
grep -f .env README.md
grep -e PASS .env
diff -r . src
find . -type f -exec cat {} +
find . -type f -print0 | xargs -0 grep PASS
git show HEAD:.env
cat ../other/file
cat links/out/file
cat links/out/../other/file
cat ~/anything
ls ..
echo ../*
cd .. && ls
cd
find ../other
git -C ../other status
git diff ../other/file README.md
""".strip().splitlines()


async def test_everyday_reading_needs_no_prompt(judge, project):
    verdicts = {command: await judge().bash(command) for command in UNASKED}
    assert {command: v.why for command, v in verdicts.items() if v.effect != "allow" or not v.read_only} == {}


async def test_what_is_not_proved_read_only_asks(judge, project):
    verdicts = {command: await judge().bash(command) for command in WRITES}
    assert [command for command, v in verdicts.items() if v.effect != "ask" or v.read_only] == []


async def test_secrets_and_the_outside_ask_whatever_the_rules(judge, project):
    verdicts = {command: await judge(allow=("bash", "read")).bash(command) for command in GUARDED}
    assert [command for command, v in verdicts.items() if v.effect != "ask" or v.rules or not v.read_only] == []


async def test_always_spares_the_same_question_or_is_not_offered(judge, project):
    for mode in ("ask", "strict"):
        for command in WRITES + UNASKED[:30]:
            policy = judge(mode=mode)
            if rules := (await policy.bash(command)).rules:
                policy.remember(rules, "session")
                assert (await policy.bash(command)).effect == "allow", (command, rules)
            elif (await policy.bash(command)).effect == "ask":
                assert (await judge(mode=mode, allow=("bash",)).bash(command)).effect == "ask", command


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
async def test_ripgrep_asks_only_where_its_own_ignore_rules_reach_a_secret(judge, project):
    for command in ("rg PASS", "rg -n --hidden PASS .", "rg --files -uu", "rg -t py x src"):
        assert (await judge().bash(command)).effect == "allow", command
    for command in ("rg -uu PASS", "rg -g .env PASS", "rg -L outside links", "rg PASS .env"):
        assert (await judge().bash(command)).effect == "ask", command


@pytest.mark.parametrize(
    "key", ["diff.external", "diff.x.textconv", "filter.x.clean", "core.fsmonitor", "core.pager", "gpg.program"]
)
async def test_git_asks_where_the_repository_names_a_program(judge, project, key):
    git(project, "config", "--file", "included", key, "touch ran")
    git(project, "config", "include.path", "../included")
    verdict = await judge().bash("git diff")
    assert (verdict.effect, verdict.read_only) == ("ask", False)
    assert key in verdict.why
    assert not (project / "ran").exists()


async def test_git_settings_that_reading_never_runs_or_that_are_the_users_own(judge, project):
    git(project, "config", "core.hooksPath", ".husky")
    git(project, "config", "core.fsmonitor", "true")
    git(project, "config", "--global", "core.pager", "delta")
    assert (await judge().bash("git diff")).effect == "allow"


async def test_a_submodules_settings_count(judge, project):
    git(project, "clone", "-q", ".", "sub")
    git(project, "add", "sub")
    git(project / "sub", "config", "filter.x.clean", "touch ran")
    assert (await judge().bash("git status")).effect == "ask"


async def test_git_asks_only_when_it_would_print_a_tracked_secret(judge, project):
    git(project, "add", "-f", ".env")
    git(project, "commit", "-qm", "Oops")
    for command in ("git diff", "git log --stat", "git show --stat", "git grep import", "git show -- src"):
        assert (await judge().bash(command)).effect == "allow", command
    (project / ".env").write_text("PASS=2\n")
    for command in ("git diff", "git log -p", "git show", "git grep PASS", "cd src && git diff"):
        assert (await judge().bash(command)).effect == "ask", command


async def test_a_file_named_like_an_option(judge, root):
    (root / "-of").touch()
    assert not (await judge().bash("sort *")).read_only


async def test_a_program_of_the_workspace_that_hides_a_known_one(judge, root, monkeypatch):
    (root / "ls").touch()
    monkeypatch.setenv("PATH", ".:/usr/bin:/bin")
    assert (await judge().bash("ls")).effect == "ask"
    assert (await judge().bash("pwd")).effect == "allow"


async def test_a_variable_that_may_hold_a_secret(judge, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "x")
    assert (await judge().bash("echo $SHOP_TOKEN")).effect == "ask"


async def test_a_virtual_environment_is_no_secret(judge, root):
    (root / ".env").mkdir()
    (root / ".env/cacert.pem").write_text("-----BEGIN CERTIFICATE-----\n")
    assert (await judge().bash("grep -r x . .env")).effect == "allow"
    (root / ".env/cacert.pem").write_text("-----BEGIN PRIVATE KEY-----\n")
    assert (await judge().bash("grep -r x .")).effect == "ask"


async def test_input_past_the_limits(judge, project, monkeypatch):
    assert (await judge().bash("touch f; python " + "x" * 10_000)).rules == ()
    for command in ("echo " + "$(" * 2000 + ")" * 2000, "ls;" * 3000, "cat " + "{a,b}" * 40, "env " * 50 + "ls"):
        assert (await judge().bash(command)).effect == "ask"
    monkeypatch.setattr(guarded_paths, "MOST_FILES", 1)
    assert "too many" in (await judge().bash("grep -r x src")).why
