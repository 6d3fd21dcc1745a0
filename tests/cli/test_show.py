"""`deeppilot show` on a session that is too long to draw."""

from deeppilot.core.events import CallFinished, CallPrepared, CallStarted, Nested, Reply, TurnStarted, UserMessage
from deeppilot.core.values import Call, FileChange, Intent, Observation
from deeppilot.session.saved import new_journal


def test_a_long_session_is_printed_whole_and_in_order_as_plain_text(cli, workspace):
    journal = new_journal(workspace)
    events = [TurnStarted(1), UserMessage("count\n  999 Thought")]
    events += [Reply(step, text=f"said {step}") for step in range(1, 501)]
    rows = "\n".join(f"row {number}" for number in range(100))
    change = FileChange("a.py", "modified", "@@ -1 +1 @@\n-old\n+new\n", 1, 1)
    events += [
        Reply(501, "I will ask.", calls=(Call("a", "subagent", "{}", "501.0"), Call("b", "bash", "{}", "501.1"))),
        CallStarted("501.0", "mode yolo"),
        CallPrepared("501.1", Intent("bash", "command", "make", command="make \x1b[2J")),
        CallStarted("501.1", "mode yolo"),
        CallFinished("501.1", Observation(rows), changes=(change,)),
        Nested("501.0", Reply(1, text="from within")),
        CallFinished("501.0", Observation("the report")),
        Reply(502, calls=(Call("c", "read", '{"file_path": "never read"}', "502.0"),)),
    ]
    for event in events:
        journal.record(event)
    journal.log.flush(durable=False)
    journal.log.close()

    shown = cli("show").stdout
    wanted = ["│   999 Thought", *(f"│ said {step}\n" for step in range(1, 501)), "501 Thought", "┆ │ from within"]
    wanted += ["the report", "$ make ␛[2J", "approved by", "by it or by you", "│ +new", "row 0", "--full", "never read"]
    place = 0
    for part in wanted:
        place = shown.index(part, place)
    assert "\x1b" not in shown and "row 99" not in shown
    assert "row 99" in cli("show", "--full").stdout
