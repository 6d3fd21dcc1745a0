from deeppilot import events
from tests.support.events import end, of
from tests.support.standin import call

CHECK = "test -f good || { echo good is missing; exit 7; }"


def checks(seen):
    return [event for event in of(seen, events.CallStarted) if "check" in event.approved_by]


async def test_a_failure_goes_back_to_the_model_until_the_check_passes_and_it_needs_no_approval(turn, standin):
    standin.script(
        call("write", file_path="bad", content=""), "Done?", call("write", file_path="good", content=""), "Done."
    )
    seen = await turn(mode="edits", check=CHECK)
    assert (end(seen).reason, end(seen).answer, len(checks(seen))) == ("completed", "Done.", 2)
    assert standin.requests[2]["messages"][-1]["content"].endswith("good is missing\n[exit status 7]")


async def test_a_change_by_the_shell_counts_and_each_turn_has_a_bounded_number_of_tries(turn, standin):
    standin.responder = "Done, honestly."
    for number in range(2):
        standin.script(call("bash", command=f"touch bad{number}"))
        seen = await turn(mode="yolo", check=CHECK, resume=number > 0)
        assert (end(seen).reason, len(checks(seen))) == ("check_failed", 3)


async def test_a_subagents_change_counts(turn, standin):
    standin.script(call("subagent", description="x", prompt="Write."), call("write", file_path="bad", content=""))
    standin.responder = "Done."
    assert end(await turn(mode="edits", check=CHECK, check_attempts=1)).reason == "check_failed"


async def test_a_turn_that_changed_nothing_is_not_checked(turn, standin):
    standin.script(call("write", file_path="bad", content=""), "ok", call("bash", command="true"), "ok")
    await turn(mode="edits")
    seen = await turn(mode="yolo", check=CHECK, resume=True)
    assert (end(seen).reason, checks(seen)) == ("completed", [])


async def test_work_that_a_budget_stopped_is_checked_when_the_user_goes_on(turn, standin):
    standin.script(call("write", file_path="bad", content=""), "Done.")
    await turn(mode="edits", check=CHECK, max_steps=1)
    assert end(await turn("go on", resume=True, check=CHECK, check_attempts=1)).reason == "check_failed"


async def test_going_on_after_a_failed_check_still_needs_it_to_pass(turn, standin):
    standin.script(call("write", file_path="a", content=""), "done", "really done")
    options = {"mode": "edits", "check": "false", "check_attempts": 1}
    assert end(await turn(**options)).reason == "check_failed"
    assert end(await turn("go on", resume=True, **options)).reason == "check_failed"
