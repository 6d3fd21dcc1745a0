import json
import os
import re

import pytest
from wcwidth import wcswidth

from deeppilot.cli.arguments import SUBCOMMANDS, parse
from deeppilot.frontends.language import use_language
from deeppilot.frontends.render.lines import wrap
from deeppilot.settings.language import read_language
from tests.support.standin import call

WRITE = call("write", "先写文件。", file_path="a.txt", content="1\n")


@pytest.mark.parametrize(
    ("variables", "is_chinese"),
    [
        ({"LANG": "zh_CN.UTF-8"}, True),
        ({"LANG": "zh_TW.Big5"}, True),
        ({"LANG": "en_US.UTF-8", "LC_MESSAGES": "zh_CN"}, True),
        ({"LANG": "zh_CN.UTF-8", "LC_MESSAGES": "zh_CN", "LC_ALL": "C"}, False),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": ""}, True),
        ({"LANG": "zh_CN.UTF-8", "DEEPPILOT_LANGUAGE": "en"}, False),
        ({"LANG": "C", "DEEPPILOT_LANGUAGE": "zh"}, True),
        ({"LANG": "zha_CN"}, False),
    ],
)
def test_the_locale_chooses_unless_the_setting_does(cli, monkeypatch, variables, is_chinese):
    for name in ("LANG", "LC_MESSAGES", "LC_ALL"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert cli("--help").stdout.startswith("用法" if is_chinese else "usage")


def test_the_strongest_layer_wins(root, workspace, configure, monkeypatch):
    assert read_language(root, workspace.home) == "auto"
    configure('language = "zh"')
    assert read_language(root, workspace.home) == "zh"
    (root / ".deeppilot").mkdir()
    (root / ".deeppilot/config.toml").write_text('language = "en"', "utf-16")
    assert read_language(root, workspace.home) == "en"
    (root / ".env").write_text("DEEPPILOT_LANGUAGE=zh\n")
    assert read_language(root, workspace.home) == "zh"
    monkeypatch.setenv("DEEPPILOT_LANGUAGE", "auto")
    assert read_language(root, workspace.home) == "auto"


def test_errors_in_the_settings_are_told_in_the_language(cli, configure, monkeypatch):
    configure('language = "zh"\nmdoe = "ask"')
    failed = cli("-p", "hi")
    assert failed.returncode == 2 and "第 2 行：没有 mdoe 这个设置。你是指 mode 吗？" in failed.stderr
    configure("")
    monkeypatch.setenv("DEEPPILOT_LANGUAGE", "fr")
    failed = cli("-p", "hi")
    assert failed.returncode == 2 and "DEEPPILOT_LANGUAGE: language must be one of auto, en, zh" in failed.stderr


@pytest.mark.parametrize("command", ["", *SUBCOMMANDS])
def test_help_fits_80_columns_and_leaves_the_environment_alone(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("LANGUAGE", raising=False)
    use_language("zh")
    with pytest.raises(SystemExit):
        parse([*command.split(), "--help"])
    shown = capsys.readouterr().out
    assert "显示此帮助并退出" in shown and max(map(wcswidth, shown.splitlines())) <= 80
    assert "LANGUAGE" not in os.environ


@pytest.mark.parametrize("width", range(12, 40))
def test_a_row_neither_starts_with_closing_punctuation_nor_ends_with_opening(width):
    text = "无法写入文件（权限不足），请检查“设置”中的 sandbox，然后重试。完成了吗？是的。"
    rows = [line.text for line in wrap([(text, "")], width)]
    assert "".join(rows) == text and all(wcswidth(row.rstrip()) <= width for row in rows)
    assert not [row for row in rows if row[0] in "，。？）”" or row[-1] in "（“"]


def test_the_model_the_log_and_the_json_are_the_same_in_both_languages(cli, standin, monkeypatch):
    def run(language):
        monkeypatch.setenv("DEEPPILOT_LANGUAGE", language)
        standin.script(WRITE, call("bash", command="rm x"), call("read", file_path="absent"))
        done = cli("-p", "写", "--output", "jsonl", "--deny", "bash(rm *)", "--max-steps", "3")
        varying = (
            "at",
            "seconds",
            "thought_seconds",
            "before",
            "after",
            "checkpoint",
            "id",
            "call_id",
            "usage",
            "cost",
        )
        text = re.sub(r"call_\w+", "call", json.dumps(standin.last) + "\n" + done.stdout)
        return [json.loads(line, object_hook=lambda d: d | dict.fromkeys(varying)) for line in text.splitlines()], done

    standin.expected_breaks = 1
    (english, _), (chinese, done) = run("en"), run("zh")
    assert english == chinese
    assert "已达到本轮 3 步的预算" in done.stderr


def test_a_session_made_in_english_reads_in_chinese(cli, standin, monkeypatch):
    standin.script(WRITE, call("bash", command="true"))
    cli("-p", "写", "--mode", "edits", "--max-steps", "2")
    monkeypatch.setenv("DEEPPILOT_LANGUAGE", "zh")
    shown = cli("show").stdout
    assert "思考" in shown and "已达到本轮 2 步的预算" in shown
    assert "edits 模式" in cli("why", "a.txt:1").stdout
    page = cli("export", "--format", "html").stdout
    assert '<html lang="zh-CN">' in page and "批准方：edits 模式" in page


async def test_the_command_switches_what_is_already_on_screen_and_is_saved(app, standin, root, workspace):
    standin.script(WRITE, "好。", "再见。")
    async with app(mode="edits") as screen:
        await screen.ask("写")
        await screen.send("/language zh")
        await screen.wait_for("语言已改为 zh")
        assert "思考" in screen.text and "Thought" not in screen.text
        await screen.ask("再", until="再见")  # The stand-in checks that this still hits the cache.
    assert read_language(root, workspace.home) == "zh"
