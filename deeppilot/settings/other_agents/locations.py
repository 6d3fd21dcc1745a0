"""Where Claude Code keeps its files."""

from __future__ import annotations

import os
from pathlib import Path

FOLDER = ".claude"
SETTINGS_FILES = (".claude/settings.json", ".claude/settings.local.json")
INSTRUCTIONS = "CLAUDE.md"
"""Read in a folder that has no `AGENTS.md`."""
MORE_INSTRUCTIONS = (".claude/CLAUDE.md", "CLAUDE.local.md")
RULES = ".claude/rules"


def claude_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR", "").strip() or "~/.claude"))
