"""A model that plays several attempts at once, and judges them."""

import re
from dataclasses import replace

from tests.support.standin import Say, call


class Players:
    """Each script is one attempt's replies, or a command. They are handed out in the order in which attempts ask."""

    def __init__(self, standin, *scripts, prefers=""):
        """The judge names the attempt in whose account it finds `prefers`, and with none found names no winner."""
        self.scripts = [[call("bash", command=each)] if isinstance(each, str) else each for each in scripts]
        self.prefers, self.questions = prefers, []
        self._places = iter(range(len(scripts)))
        self._id = id(self)
        standin.responder, standin.expected_breaks = self, None

    def __call__(self, request):
        messages = request["messages"]
        if "Two attempts" in (question := messages[-1]["content"] or ""):
            self.questions.append(question)
            accounts = re.findall(r'<attempt number="(\d)">(.*?)</attempt>', question, re.DOTALL)
            found = [number for number, text in accounts if self.prefers and self.prefers in text]
            return f"It has {self.prefers}.\n\n**Winner: {found[0]}**" if found else "Both are fine."
        thoughts = (re.match(rf"play (\d) of {self._id}", each.get("reasoning_content") or "") for each in messages)
        own = [int(found[1]) for found in thoughts if found]
        place = own[0] if own else next(self._places)
        script = self.scripts[place]
        reply = script[len(own)] if len(own) < len(script) else Say(f"Summary of play {place}.")
        return replace(reply, thought=f"play {place} of {self._id}") if isinstance(reply, Say) else reply
