"""Makes the README's picture from the real app and scripted replies: python -m tests.screenshot"""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from tests.support.screen import open_screen
from tests.support.standin import StandIn, call

PICTURE = Path(__file__).parents[1] / "docs/screenshot.svg"
CART = '''\
"""A shopping cart. All money is in cents."""

from shop.tax import tax_on


class Cart:
    def __init__(self):
        self.lines = []

    def add(self, price, quantity=1):
        self.lines.append((price, quantity))

    def subtotal(self):
        return sum(p * n for p, n in self.lines)

    def total(self):
        cents = self.subtotal()
        return cents + tax_on(cents)
'''
COUPONS = """\
PERCENT_OFF = {"TEN": 10, "HALF": 50}


def discount(code, cents):
    return cents * PERCENT_OFF.get(code, 0) // 100
"""


def edit(thought, old, new):
    return call("edit", thought, file_path="shop/cart.py", old_string=old, new_string=new)


async def photograph(root, server):
    (root / "shop").mkdir()
    (root / "shop/cart.py").write_text(CART)
    server.script(
        call("write", file_path="shop/coupons.py", content=COUPONS),
        edit("It needs the import.", "from shop.tax", "from shop.coupons import discount\nfrom shop.tax"),
        edit(
            "The discount must come off before tax. The argument stays optional, so that callers still work.",
            "total(self):\n        cents = self.subtotal()\n",
            "total(self, coupon=None):\n        cents = self.subtotal()\n        cents -= discount(coupon, cents)\n",
        ),
        call("write", file_path="todo.txt", content="Add more coupons.\n"),
        "Coupons work.",
    )
    async with open_screen(root, (156, 26), base_url=server.url, mode="edits", theme="dark") as screen:
        await screen.ask("Add coupon codes to the cart")
        await screen.send("/diff")
        await screen.wait_for("Review:")
        await screen.press("end", "D", "home", "j", "c", *"Raise an error for an unknown code", "enter")
        await screen.pilot.pause(0.5)
        # Without its web font, the picture asks nothing of the network.
        return re.sub(r"(?s)@font-face \{.*?\}", "", screen.app.export_screenshot(title="deeppilot", simplify=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"HOME": scratch, "DEEPPILOT_HOME": f"{scratch}/home", "DEEPPILOT_API_KEY": "placeholder"}
        os.environ |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", "DEEPPILOT_LANGUAGE": "en"}
        (project := Path(scratch, "project")).mkdir()
        PICTURE.write_text(asyncio.run(photograph(project, StandIn())), "utf-8")
