"""What a call's row says of its work."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "read_instead": "not there, so {path} was read",
    "lines": ("{count} line", "{count:,} lines"),
    "no_output": "no output",
    "exit": "exit {status}",
    "timed_out": "timed out after {seconds:g} s",
    "waited_for_input": "waited for input",
    "still_running": "{result}, {job} still running",
    "results": ("{count} result", "{count} results"),
    "line_range": "lines {first}–{last}",
    "entries": ("{count} entry", "{count:,} entries"),
    "image": "image",
    "in_format": "{part}, {format}",
    "syntax_error": "{counts}, syntax error",
    "files": ("{count} file", "{count:,} files"),
    "ignored_files": ("{count} ignored file", "{count:,} ignored files"),
    "matches": ("{count} match", "{count:,} matches"),
    "over_matches": ("over {count} match", "over {count:,} matches"),
    "page": "page {page} of {total}",
    "characters": ("{count} character", "{count:,} characters"),
    "todos_done": "{done} of {total} done",
    "nobody_there": "nobody is there",
    "parts": ("{count} part", "{count} parts"),
    "parts_done": "{count} done",
}
