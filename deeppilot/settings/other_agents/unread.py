"""What other agents read and DeepPilot does not. Only `/status` and `doctor` look, so a start pays nothing for it."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.settings.inventory import Item, unused

_INSTRUCTIONS = (
    *(".cursorrules", ".cursor/rules", ".windsurfrules", ".clinerules"),
    *("GEMINI.md", ".github/copilot-instructions.md"),
)
_SERVER_LISTS = (".cursor/mcp.json", ".vscode/mcp.json", ".claude/.mcp.json", ".claude/mcp.json")


def find_unread(root: Path, our_servers: Collection[str], loaded: Collection[Item]) -> list[Item]:
    imported = {os.path.normpath(item.name[1:]) for item in loaded if item.in_use and item.name.startswith("@")}
    items = [
        unused("instructions", "", name, Phrase("setup.other_instructions"))
        for name in _INSTRUCTIONS
        if os.path.exists(root / name) and name not in imported
    ]
    why = Phrase("setup.other_servers")
    items += [unused("file", "", name, why) for name in _SERVER_LISTS if os.path.isfile(root / name)]
    path = Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR", "").strip() or "~"), ".claude.json")
    names = (name for name in _added_in_claude(path, root) if name not in our_servers)
    return items + [unused("mcp_server", name, str(path), why) for name in names]


def _added_in_claude(path: Path, root: Path) -> list[str]:
    """`claude mcp add` keeps servers for the user, and for each project, beside the rest of its state."""
    with suppress(OSError, ValueError, RecursionError, AttributeError):
        state = json.loads(path.read_bytes()) if path.is_file() else {}
        project = state.get("projects", {}).get(str(root), {})
        return sorted(state.get("mcpServers", {}).keys() | project.get("mcpServers", {}).keys())
    return []
