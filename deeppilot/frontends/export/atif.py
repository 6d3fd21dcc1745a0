"""ATIF, the trajectory format of Harbor. A subagent is a trajectory of its own, embedded in its parent's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from deeppilot.core import codec
from deeppilot.core import events as e
from deeppilot.core.trajectory import ActionRecord, actions, surviving
from deeppilot.core.values import Call, Json
from deeppilot.frontends.export.outline import overview
from deeppilot.version import __version__


def render(events: Sequence[e.Event], currency: str) -> str:
    """The format knows only US dollars, so `currency` has no say."""
    return codec.encode(_trajectory(events, overview(events).id)) + "\n"


def _trajectory(events: Sequence[e.Event], name: str) -> Json:
    nested: dict[str, list[e.Event]] = defaultdict(list)
    turn = 0
    for event in events:
        if isinstance(event, e.Nested):
            nested[event.key].append(event.event)
        elif isinstance(event, e.InAttempt):
            nested[f"turn-{turn}-attempt-{event.number}"].append(event.event)
        elif isinstance(event, e.TurnStarted):
            turn = event.turn
    records = {record.key: record for record in actions(events)}
    children = {key: f"{name}/{key}" for key in nested}
    kept = set(map(id, surviving(events)))
    steps: list[Json] = []
    for event in events:
        for step in _steps(event, records, children):
            if id(event) not in kept:
                step["extra"] = step.get("extra", {}) | {"rewound": True}
            when = datetime.fromtimestamp(event.at, UTC).isoformat()
            steps.append({"step_id": len(steps) + 1, "timestamp": when} | step)
    steps = steps or [{"step_id": 1, "source": "system", "message": ""}]  # The format wants at least one.
    tally = overview(events).tally
    ends = [{"reason": event.reason, "detail": event.detail} for event in events if isinstance(event, e.TurnEnded)]
    return _present(
        schema_version="ATIF-v1.7",
        session_id=name.partition("/")[0],
        trajectory_id=name,
        agent=_agent([event for event in events if isinstance(event, e.Prefix)]),
        steps=steps,
        final_metrics=_present(
            total_prompt_tokens=tally.usage.input,
            total_completion_tokens=tally.usage.output,
            total_cached_tokens=tally.usage.cached,
            total_cost_usd=tally.cost.get("USD"),
            total_steps=len(steps),
        ),
        subagent_trajectories=[_trajectory(nested[key], child) for key, child in children.items()] or None,
        extra={"turns": ends} if ends else None,
    )


def _agent(prefixes: Sequence[e.Prefix]) -> Json:
    agent: Json = {"name": "deeppilot", "version": __version__}
    if prefixes:
        tools = {tool.name: {"type": "function", "function": tool} for prefix in prefixes for tool in prefix.tools}
        agent |= {"model_name": prefixes[0].model, "tool_definitions": list(tools.values())}
    return agent


def _steps(event: e.Event, records: Mapping[str, ActionRecord], children: Mapping[str, str]) -> Iterator[Json]:
    """The step that an event stands for, if there is one."""
    match event:
        case e.Prefix():
            yield {"source": "system", "message": event.system, "extra": {"effort": event.effort}}
        case e.UserMessage():
            attached = (f"[Attached: {file.name}]\n{file.text}".rstrip() for file in event.attachments)
            yield {"source": "user", "message": "\n\n".join((event.text, *attached))}
        case e.Note():
            yield {"source": "system", "message": event.text}
        case e.Compacted():
            how = {"type": "compaction", "boundary": "replace"} if event.summary else {"type": "pruning"}
            message = event.summary or "Old observations were shortened."
            yield {"source": "system", "message": message, "extra": {"context_management": how}}
        case e.Reply():
            results = [_result(records[call.key], children) for call in event.calls if records[call.key].finished]
            yield _present(
                source="agent",
                model_name=event.model or None,
                message=event.text,
                reasoning_content=event.thought or None,
                tool_calls=[_tool_call(call) for call in event.calls] or None,
                observation={"results": results} if results else None,
                metrics=_present(
                    prompt_tokens=event.usage.input,
                    completion_tokens=event.usage.output,
                    cached_tokens=event.usage.cached,
                    cost_usd=event.cost.get("USD"),
                    extra={"reasoning_tokens": event.usage.reasoning},
                ),
                llm_call_count=1,
                extra={"step": event.step},
            )


def _tool_call(call: Call) -> Json:
    arguments = call.portable_arguments()
    extra = {"id": call.id} if arguments else {"id": call.id, "written": call.arguments}
    return {"tool_call_id": call.key, "function_name": call.name, "arguments": arguments, "extra": extra}


def _result(record: ActionRecord, children: Mapping[str, str]) -> Json:
    assert record.finished
    observation = record.finished.observation
    return _present(
        source_call_id=record.key,
        content=observation.text,
        subagent_trajectory_ref=[{"trajectory_id": children[record.key]}] if record.key in children else None,
        extra=_present(status=observation.status, approved_by=record.started and record.started.approved_by),
    )


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
