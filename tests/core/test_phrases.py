import ast
import copy
import json
import string
from pathlib import Path

import deeppilot
from deeppilot.core import codec
from deeppilot.core.events import Notice
from deeppilot.core.phrases import Phrase, english

RETRY = Phrase(
    "loop.retry", cause=Phrase("session.log_damaged", lines=[3, 7], copy="秘密"), number=1, most=5, seconds=0.5
)


def test_a_notice_is_logged_as_facts_beside_its_english():
    record = json.loads(codec.encode(Notice(RETRY)))
    assert record["text"].startswith("The log was damaged at line 3, 7.") and record["text"].endswith("in 0.5 s.")
    cause = {"code": "session.log_damaged", "values": {"lines": [3, 7], "copy": "秘密"}}
    values = {"cause": cause, "number": 1, "most": 5, "seconds": 0.5}
    assert record["phrases"] == {"text": {"code": "loop.retry", "values": values}}


def test_it_is_worded_from_the_facts_or_else_stays_as_logged():
    record = json.loads(codec.encode(Notice(RETRY))) | {"text": "an older wording"}
    assert codec.decode(json.dumps(record)).text == RETRY
    for code in ("loop.unknown", "unknown.retry", "loop.gave_up", ".", "..x"):
        record["phrases"]["text"]["code"] = code
        assert codec.decode(json.dumps(record)).text == "an older wording"


def test_masking_reaches_the_values():
    masked = codec.map_text(Notice(RETRY), lambda text: text.replace("秘密", "***"))
    assert masked.text.code == "loop.retry" and "秘密" not in codec.encode(masked)


def test_it_survives_an_exception_and_a_copy():
    assert str(ValueError(RETRY)).code == copy.deepcopy(RETRY).code == "loop.retry"


def test_every_phrase_in_the_source_has_a_wording_and_its_values():
    calls = [
        node
        for path in Path(deeppilot.__file__).parent.rglob("*.py")
        if "Phrase(" in (source := path.read_text())
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Phrase"
    ]
    literal = [node for node in calls if isinstance(node.args[0], ast.Constant)]
    assert len(literal) > 20
    for node in literal:
        wording, given = english(node.args[0].value), {keyword.arg for keyword in node.keywords}
        for template in [wording] if isinstance(wording, str) else wording:
            needed = {name for _, name, _, _ in string.Formatter().parse(template) if name}
            assert needed <= given or None in given, node.args[0].value
