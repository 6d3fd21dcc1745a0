"""A real model on real llama.cpp. It takes minutes, so it runs only when asked: docs/testing.md says how.

It proves that the protocols work, not that the model is good, so it asks for one read and no more.
"""

import os

import pytest

from deeppilot import Session, events
from tests.support.events import end, of

MODEL = os.environ.get("REAL_MODEL", "")


@pytest.mark.skipif(not MODEL, reason="REAL_MODEL names no GGUF file")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("protocol", ["native", "text"])
async def test_a_real_call_is_run_and_its_result_goes_back(root, configure, protocol):
    (root / "notes.txt").write_text("The password is walrus.\n")
    # SmolLM3-3B gives the tag that opens a call a chance of only 15%, and sampling then picks a stray token.
    configure("[profiles.llamacpp]\nextra_body = { temperature = 0 }")
    options = {"tools": "minimal", "effort": "off", "context_window": 4096, "max_output_tokens": 120, "max_steps": 4}
    async with Session(root, local=MODEL, protocol=protocol, **options) as session:
        async for event in session.turn("Read the file notes.txt and tell me the password."):
            if isinstance(event, events.Reply | events.CallFinished | events.Notice | events.TurnEnded):
                print(event, flush=True)
        seen = session.events
    assert any("walrus" in finished.observation.text for finished in of(seen, events.CallFinished))
    assert "walrus" in end(seen).answer.lower()
