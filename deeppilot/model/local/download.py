"""A small program that fetches a GGUF model from Hugging Face. It prints its progress, then the file's path."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

_PREFERRED_QUANTIZATIONS = ("q4_k_m", "q4_0", "q4", "q5", "q8")


def choose_files(names: Sequence[str], wanted: str) -> list[str]:
    """The parts of one model among a repository's files; ValueError when there is none."""
    models = sorted(name for name in names if name.lower().endswith(".gguf") and "mmproj" not in name.lower())
    for mark in (wanted,) if wanted else (*_PREFERRED_QUANTIZATIONS, ""):
        # Not within a word, or F16 would find BF16.
        pattern = re.compile(rf"(?<![a-z]){re.escape(mark)}", re.IGNORECASE)
        if first := next(filter(pattern.search, models), None):
            stem = re.sub(r"-\d+-of-\d+\.gguf$", "-", first)
            return [name for name in models if name.startswith(stem)]
    raise ValueError(f"it has no GGUF file{wanted and f' for {wanted}'}. {', '.join(models[:8])}".strip())


def _download(repository: str, wanted: str) -> str:
    from huggingface_hub import HfApi, hf_hub_download, snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        shown = ""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": False, "mininterval": 0.5})  # type: ignore[no-untyped-call]

        def display(self, *_: object, **__: object) -> None:
            if self.total:
                line = f"progress {int(100 * self.n / self.total)} {int(self.total)}"
                if line != self.shown:
                    self.shown = line
                    print(line, flush=True)

    # Once fetched, a model starts with no network.
    with suppress(Exception):
        folder = Path(snapshot_download(repository, local_files_only=True, allow_patterns="*.gguf"))
        parts = choose_files([str(path.relative_to(folder)) for path in folder.rglob("*")], wanted)
        if not (total := re.search(r"-of-(\d+)\.gguf$", parts[0])) or int(total[1]) == len(parts):
            return str(folder / parts[0])
    parts = choose_files(HfApi().list_repo_files(repository), wanted)
    paths = [hf_hub_download(repository, part, tqdm_class=Bar) for part in parts]
    return paths[0]


if __name__ == "__main__":
    try:
        print(_download(*sys.argv[1:]))
    except Exception as error:
        print(" ".join(str(error).split())[:300])
        sys.exit(1)
