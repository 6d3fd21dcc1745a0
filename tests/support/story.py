"""A session with one of everything, for the tests of what is made from a log."""

from deeppilot import Session
from tests.support.standin import Say, call

ANSWER = """\
`parse_price` now accepts **thousands separators**.

- The cause: `float("1,299.00")` raises `ValueError`.
- Both callers pass text straight from the form.

| Input | Result |
|---|--:|
| `$1,299.00` | 1299.0 |

```python
parse_price("$1,299.00")
```"""


async def tell(root, standin):
    """Runs two turns, with a read, a subagent, an edit, commands and a denial, and returns the log's events."""
    (root / "prices.py").write_text('def parse_price(text):\n    """Dollars."""\n    return float(text.lstrip("$"))\n')
    probe = """python3 -B -c 'import prices; print(prices.parse_price("$1,299.00"))'"""
    standin.script(
        Say(
            thought="I should see the function, and reproduce the failure before I change anything.",
            calls=[("read", {"file_path": "prices.py"}), ("bash", {"command": probe})],
        ),
        call("subagent", description="Find the callers", prompt="Who calls parse_price?"),
        call("grep", thought="A search will do.", pattern="parse_price"),
        "Only the checkout form calls it.",
        call("edit", file_path="prices.py", old_string='lstrip("$")', new_string='lstrip("$").replace(",", "")'),
        call("bash", command=probe),
        Say(ANSWER, thought="It prints 1299.0, so the fix holds."),
        Say(
            calls=[("bash", {"command": "echo '- 价格支持千位分隔符' > CHANGES.md"}), ("bash", {"command": "git push"})]
        ),
        "已写入 CHANGES.md。推送被规则拒绝了。",
    )
    async with Session(root, mode="yolo", deny=["bash(git push *)"]) as session:
        await session.run("Checkout crashes on prices over $1,000. Please fix it.")
        await session.run("把这次修改记到更新日志里，然后推送。")
        return session.events
