"""`deeppilot export`. It takes no lock, so a session that is open elsewhere is exported as far as it has got."""

from __future__ import annotations

import argparse
import os
import sys
from itertools import pairwise
from pathlib import Path

from deeppilot.frontends.export import export, format_for
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.text import visible
from deeppilot.session.log import SessionError, read_events
from deeppilot.session.saved import find_session
from deeppilot.settings.load import load
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.files.writing import replace_bytes
from deeppilot.workspace.paths import Workspace


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    session = find_session(workspace, args.session)
    if not (events := read_events(session.path)):
        raise SessionError(tr("{path} holds no sound record.", path=session.path))
    if lost := sum(after.seq - before.seq - 1 for before, after in pairwise(events)):
        warning = tr_count(
            "The log is damaged, so the export lacks {count:,} record.",
            "The log is damaged, so the export lacks {count:,} records.",
            lost,
        )
        print(warning, file=sys.stderr)
    currency = load(workspace.root, workspace.home, {}).settings.currency
    data = export(events, args.format or format_for(args.file or ""), currency).encode()
    if args.file in (None, "-"):
        sys.stdout.buffer.write(data)
        return 0
    path = Path(os.path.expanduser(args.file))
    if workspace.home.state / "projects" in path.resolve().parents or (path.exists() and path.samefile(session.path)):
        raise SettingsError(
            tr("{path} is among DeepPilot's own records. Choose another place for the export.", path=path)
        )
    try:
        replace_bytes(path, data, workspace.state / "recovery")
    except OSError as error:
        raise SessionError(tr("{path} cannot be written: {cause}.", path=path, cause=error.strerror)) from error
    print(visible(tr("Exported session {id} to {path}.", id=session.id, path=path)), file=sys.stderr)
    return 0
