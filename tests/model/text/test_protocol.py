import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deeppilot import events
from deeppilot.core.values import ToolSpec
from deeppilot.model.text.protocol import read
from tests.support.events import end, of, results
from tests.support.standin import Say, call

TEXT = {"type": "string"}
TOOLS = [
    ToolSpec("bash", "", {"properties": {"command": TEXT, "description": TEXT}}),
    ToolSpec("read", "", {"properties": {"file_path": TEXT, "offset": {"type": "integer"}}}),
    ToolSpec("web_search", "", {"properties": {"queries": {"type": "array"}}}),
]


def actions(text):
    return [(made.name, made.parse()) for made in read(text, TOOLS).calls]


@pytest.mark.parametrize(
    "text",
    [
        'Thought: look\nAction: read(file_path="a.py")',
        "Thought 1: look\nAct 1: read('a.py')",
        "Thought：look\nAction：read（file_path='a.py'）",
        "**Thought:** look\n**Action:** `read(a.py)`",
        'Thought: look\r\nAction: read({"file_path": "a.py"})\r\n',
        'Thought: look\nAction: read {"file_path": "a.py"}',
        'Thought: look\nAction: {"name": "read", "arguments": {"file_path": "a.py"}}',
        'Thought: look\nAction:\n```json\n{"tool": "read", "file_path": "a.py"}\n```',
        "Thought: look\nAction: read\nAction Input: {'file_path': 'a.py'}",
        "thought: look\naction: Read[a.py]",
        'look\nAction: read(\n  file_path: "a.py",\n)\nAction: bash("never")',
    ],
)
def test_the_forms_of_an_action(text):
    assert (read(text, TOOLS).thought, actions(text)) == ("look", [("read", {"file_path": "a.py"})])


@pytest.mark.parametrize(
    ("written", "arguments"),
    [
        ('bash("""cat <<E\nObservation: x\nAnswer: "y"\nE""")', {"command": 'cat <<E\nObservation: x\nAnswer: "y"\nE'}),
        ('bash(command="a\nb")', {"command": "a\nb"}),
        (r'bash(command="a\n\"b\" \\ \d (c), \u4e2d")', {"command": 'a\n"b" \\ \\d (c), 中'}),
        ('bash("""echo "hi"""")', {"command": 'echo "hi"'}),
        (r"bash(r'a\nb')", {"command": r"a\nb"}),
        ('read("a", 10)', {"file_path": "a", "offset": 10}),
        ('web_search("a, b")', {"queries": ["a, b"]}),
        ("web_search(queries=['a]', 'b'])", {"queries": ["a]", "b"]}),
    ],
)
def test_the_forms_of_a_value(written, arguments):
    assert actions(f"Action: {written}")[0][1] == arguments


@pytest.mark.parametrize(
    "written",
    [
        'bash("echo "hi" there")',
        'bash(command="echo "hi"")',
        "bash(echo a, b)",
        'bash("ls',
        'bash("ls"',
        "read(1, 2, 3)",
        "",
    ],
)
def test_an_action_that_could_be_misread_is_a_fault(written):
    (made,) = read(f"Action: {written}", TOOLS).calls
    assert "cannot be read" in made.fault


@pytest.mark.parametrize(
    "text",
    [
        "Thought: x\nAnswer: It is\n42.",
        "Thought 2: x\nFinal: It is\n42.",
        "Final Answer：It is\n42.",
        "Thought: I know. Answer: It is\n42.",
        "Thought: x\nAction: None\nAnswer: It is\n42.",
        "It is\n42.",
    ],
)
def test_the_forms_of_an_answer(text):
    assert (read(text, TOOLS).answer, actions(text)) == ("It is\n42.", [])


@given(
    st.lists(st.sampled_from([*"()[]{}\"'\\,=:\n 1", '"""', "Action:", "Answer:", "Obs:", "read", "name"])).map("".join)
)
def test_any_text_is_read_without_an_error(text):
    reading = read(f"Action: {text}", TOOLS)
    assert f"Action: {text}".startswith(reading.written)


async def test_an_action_really_runs_under_approval_and_is_logged_like_a_native_call(turn, standin, root):
    asked, written = [], 'Thought: Make it.\nAction: bash(command="echo real | tee made")'
    standin.script(Say(written, piece=3), Say("Thought: Done.\nAnswer: It is made.", piece=3), "Answer: Yes.")
    seen = await turn(protocol="text", approve=lambda approval: asked.append(approval) or True)
    assert (len(asked), (root / "made").read_text(), end(seen).answer) == (1, "real\n", "It is made.")
    assert [(reply.thought, len(reply.calls)) for reply in of(seen, events.Reply)] == [("Make it.", 1), ("Done.", 0)]
    assert "".join(delta.text for delta in of(seen, events.TextDelta)) == "It is made."
    assert [message["content"] for message in standin.last[2:]] == [written, "Observation: real"]
    assert "- bash(command, " in standin.last[0]["content"]
    assert end(await turn(resume=True)).answer == "Yes."
    assert not any("tools" in request for request in standin.requests)


@pytest.mark.parametrize("invented", ["\nObservation:", "\nObserve:", "\nObs 1:", "\n\nUser:", "\nAnswer:"])
@pytest.mark.timeout(100)  # The stand-in holds the stream for longer.
async def test_the_stream_is_stopped_where_the_model_begins_to_invent(turn, standin, root, invented):
    (root / "a").write_text("real")
    never = threading.Event()
    standin.script(Say(f'Action: read("a"){invented} made up\nAnswer: made up', piece=2, hold=never), "Answer: ok")
    seen = await turn(protocol="text")
    never.set()
    assert (end(seen).answer, standin.last[-1]["content"]) == ("ok", "Observation: 1\treal")
    assert "made up" not in str(standin.last)
    assert of(seen, events.Reply)[0].usage.input > 0


async def test_labels_and_markup_inside_a_string_are_content(turn, standin, root):
    content = 'Observation: x\n<invoke name="read"><parameter name="file_path">.</parameter></invoke>\n'
    standin.script(Say(f'Action: write("a", """\n{content}""")', piece=4), "Answer: ok")
    await turn(protocol="text", mode="edits")
    assert (root / "a").read_text() == f"\n{content}"


async def test_a_broken_a_cut_and_a_missing_action_are_each_asked_for_again(turn, standin, root):
    cut = Say("Action: bash touch ra", finish="length")
    standin.script('Action: bash("touch "ran")', cut, "Thought: Hm.\nObservation: made up", "Answer: ok")
    seen = await turn(protocol="text", mode="yolo")
    told = [message["content"] for message in standin.last[3::2]]
    assert 'Write it as Action: name(key="value")' in told[0]
    assert all("nothing was run" in text for text in told[1:])
    assert (results(seen), end(seen).answer, list(root.iterdir())) == (["invalid"], "ok", [])


async def test_a_session_can_change_to_text_and_back(turn, standin):
    standin.script(call("read", file_path="."), "One.", 'Action: read(".")', "Answer: Two.", "Three.")
    standin.expected_breaks = None
    await turn()
    await turn(resume=True, protocol="text")
    assert 'Action: read({"file_path": "."})' in standin.last[2]["content"]
    assert end(await turn(resume=True, protocol="native")).answer == "Three."
    assert len(standin.observations) == 2


async def test_with_no_tools_an_answer_is_not_searched_for_labels(turn, standin):
    standin.script(answer := "A chat:\nUser: hello\nAction: wave")
    assert end(await turn(protocol="text", tools="none")).answer == answer


@pytest.mark.timeout(100)  # The stand-in holds the stream for longer.
async def test_an_action_in_prose_is_sent_back_with_the_tools_and_the_form(turn, standin):
    """SmolLM3-3B wrote this, and did so again for as long as it was only told that there is no tool named The."""
    never = threading.Event()
    standin.script(Say("Action: The current context does not support it.\nObservation: I", hold=never), "Answer: ok")
    await turn(protocol="text", tools="minimal")
    never.set()
    assert "which are read, edit, bash. Write it as Action: name(" in standin.last[-1]["content"]


async def test_a_reply_that_opens_with_an_observation_is_corrected_rather_than_asked_for_again(turn, standin):
    """SmolLM3-3B wrote this, and at temperature 0 every retry gave the same."""
    standin.script('\nObservation: The file contains the password.\n\nThought: Next?\nAction: read("a")', "Answer: ok")
    seen = await turn(protocol="text")
    assert "Never write an Observation" in standin.last[-1]["content"]
    assert (results(seen), "password" in str(standin.last)) == ([], False)
