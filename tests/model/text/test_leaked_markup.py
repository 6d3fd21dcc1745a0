import json

import pytest

from deeppilot import events
from tests.support.events import end, notices, of, results
from tests.support.standin import Say


def markup(mark="｜DSML｜ ", wrapper="calls", typed=True):
    string, number = (' string="true"', ' string="false"') if typed else ("", "")
    invoke = (
        f'<{mark}invoke name="bash">\n'
        f'<{mark}parameter name="command"{string}>echo "<`echo 1`>" > ran</{mark}parameter>\n'
        f'<{mark}parameter name="timeoutMs"{number}>90000</{mark}parameter>\n</{mark}invoke>'
    )
    return f"<{mark}{wrapper}>\n{invoke}\n</{mark}{wrapper}>" if wrapper else invoke


@pytest.mark.parametrize(
    "leak",
    [
        markup(),
        markup("｜DSML｜", "tool_calls"),
        markup("｜DSML｜", "function_calls"),
        markup("｜｜DSML｜｜ "),
        markup("‖DSML‖"),
        markup("|DSML|", wrapper=""),
        markup().rpartition("\n")[0],
        markup("", wrapper="", typed=False),
        '<tool_call>\n{"name": "bash", "arguments": {"command": "echo \\"<1>\\" > ran"}}\n</tool_call>',
        '<tool_call>{"name": "bash", "arguments": "{\\"command\\": \\"echo \'<1>\' > ran\\"}"}',
    ],
)
async def test_markup_split_over_chunks_becomes_a_call_under_the_usual_approval(turn, standin, root, leak):
    asked = []
    standin.script(Say(f"I will run it.\n\n{leak}", piece=5), "ok")
    await turn(tools="minimal", approve=lambda approval: asked.append(approval) or True)
    assert (len(asked), (root / "ran").read_text()) == (1, "<1>\n")
    assert (standin.last[2]["content"], len(standin.last[2]["tool_calls"])) == ("I will run it.", 1)


async def test_several_calls_are_recovered_and_each_is_judged(turn, standin):
    standin.script(f'<invoke name="read"><parameter name="file_path">.</parameter></invoke>\n{markup()}', "ok")
    assert results(await turn()) == ["ok", "denied"]


@pytest.mark.parametrize(
    "answer",
    [
        f"It looks so:\n```xml\n{markup()}\n```\nThat is all.",
        f"1. Such as:\n    ~~~\n    {markup()}\n    ~~~",
        f"````\n```\n{markup()}\n```\n````",
        'Write `<｜DSML｜ invoke name="bash">` to begin.',
        "The tag <｜DSML｜ calls> wraps them.",
        'Send it so:\n```json\n{"name": "read", "arguments": {"file_path": "a"}}\n```',
        '{"name": "get_weather", "arguments": {"city": "Oslo"}}',
        'BPEL has <invoke name="checkCredit"></invoke> for that.',
    ],
)
async def test_quoted_markup_stays_text(turn, standin, answer):
    standin.script(answer)
    seen = await turn(mode="yolo")
    assert (end(seen).answer, results(seen)) == (answer, [])


@pytest.mark.parametrize("upto", ["<｜DSML｜ invoke", 'name="bash', "> ran", '<｜DSML｜ parameter name="timeoutMs"'])
async def test_half_a_call_is_neither_run_nor_an_answer(turn, standin, root, upto):
    half = "Now. " + markup().partition(upto)[0]
    standin.script(half, Say(half, finish="length"), "Done.")
    seen = await turn(mode="yolo")
    assert "broke off a tool call" in notices(seen)
    assert (end(seen).answer, of(seen, events.CallStarted)) == ("Now.Done.", [])


async def test_a_call_written_as_bare_json_amid_noise_is_recovered(turn, standin, root):
    """As SmolLM3-3B wrote it, with a stray token in place of each tag."""
    (root / "notes.txt").write_text("walrus")
    written = json.dumps({"name": "read", "arguments": {"file_path": "notes.txt"}}, indent=4)
    standin.script(f"GuidId: d5d4c2c8\n{written}GuidId: d5d4c2c8", "ok")
    await turn()
    assert standin.observations == ["1\twalrus"]
