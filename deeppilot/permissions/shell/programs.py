"""What is known about programs, as data: those that only read, those that write, and those that run another."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from deeppilot.permissions.shell.expansion import Word


@dataclass(frozen=True)
class Program:
    """The options with which a program only reads. Any other option makes it ask.

    After an option, `:` means that it takes a value, and `<` that the value is a file which it reads.
    """

    short: str = ""
    long: str = ""
    operands: Literal["read", "list", "text"] = "read"
    """Files whose content it reads; files of which it shows only names and sizes; or no files."""
    most: int | None = None
    """One more operand than this would be written to."""


_DIGITS = "0123456789"
_GREP = Program(
    f"{_DIGITS}EFGPiyvwxcLloqsbHhnTZzaIrRUe:f<m:A:B:C:",
    "extended-regexp fixed-strings perl-regexp ignore-case invert-match word-regexp line-regexp count color colour "
    "files-with-matches files-without-match only-matching quiet silent no-messages byte-offset with-filename null "
    "no-filename line-number text recursive dereference-recursive line-buffered no-group-separator regexp: file< "
    "max-count: after-context: before-context: context binary-files: include: exclude: exclude-dir:",
)
_ENDS = Program(f"{_DIGITS}qvzfFn:c:", "quiet verbose follow lines: bytes:")
_SUM = Program("bta:", "binary text tag")
_AWK = Program("F:v:")

READERS = {
    "cat": Program("AbeEnstTuv", "number number-nonblank show-all show-ends show-tabs show-nonprinting squeeze-blank"),
    "head": _ENDS,
    "tail": _ENDS,
    "tac": Program(),
    "rev": Program(),
    "nl": Program("b:n:s:v:w:i:"),
    "wc": Program("clmwL", "bytes chars lines words max-line-length"),
    "cut": Program("snb:c:d:f:", "complement only-delimited bytes: characters: delimiter: fields: output-delimiter:"),
    "paste": Program("sd:", "serial delimiters:"),
    "join": Program("ia:v:t:1:2:j:e:o:"),
    "comm": Program("123"),
    "column": Program("txs:c:"),
    "fold": Program("bsw:"),
    "expand": Program("it:"),
    "sort": Program(
        "bcCdfghiMnRrsuVzk:t:",
        "numeric-sort human-numeric-sort version-sort reverse unique stable ignore-case check key: field-separator:",
    ),
    "uniq": Program("cdDiuf:s:w:", "count repeated unique ignore-case", most=1),
    "diff": Program(
        "abBcdEiNpqrstTuwyZU:C:W:x:I:",
        "brief recursive unified context side-by-side color new-file text ignore-all-space ignore-space-change "
        "ignore-blank-lines ignore-case strip-trailing-cr suppress-common-lines report-identical-files exclude: label:",
    ),
    "cmp": Program("blsn:", "silent quiet"),
    "od": Program("abcdovxA:j:N:t:"),
    "hexdump": Program("bcCdovxn:s:"),
    "xxd": Program("bul:s:c:g:", most=1),
    "strings": Program("an:"),
    "base64": Program("dw:", "decode"),
    "file": Program("bhiIkL", "brief mime mime-type mime-encoding"),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum", "cksum", "md5"), _SUM),
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    "rg": Program(
        ".0abcFHhIiLlNnoPpqSsUuvwxe:f<g:t:T:m:A:B:C:M:r:d:j:E:",
        "files type-list hidden follow no-ignore no-ignore-vcs unrestricted ignore-case smart-case case-sensitive "
        "fixed-strings word-regexp line-regexp invert-match count count-matches files-with-matches files-without-match "
        "only-matching line-number no-line-number with-filename no-filename heading no-heading column vimgrep json "
        "multiline multiline-dotall pcre2 text quiet null stats trim no-messages no-config max-columns-preview pretty "
        "regexp: file< glob: iglob: type: type-not: max-count: after-context: before-context: context: max-columns: "
        "max-depth: max-filesize: color: sort: sortr: replace: encoding:",
    ),
    "sed": Program("nErsuze:", "quiet silent regexp-extended expression:"),
    **dict.fromkeys(("awk", "gawk", "mawk"), _AWK),
    "jq": Program(
        "acCejMnrRsS",
        "raw-output compact-output slurp sort-keys null-input raw-input exit-status tab indent: arg:: argjson::",
    ),
    "ls": Program(
        "1aAbBcCdfFgGhHiIklmnNopqQrRsStTuUvxX@",
        "all almost-all color classify directory human-readable recursive reverse size inode full-time sort: time: "
        "time-style: group-directories-first ignore: hide:",
        "list",
    ),
    "tree": Program("adfiCDFhnpsugtrvJLIP", "dirsfirst noreport gitignore prune du charset filelimit", "list"),
    "stat": Program("Lftxc:", "dereference terse format: printf:", "list"),
    "du": Program("abchkmsSxd:", "all bytes total summarize human-readable apparent-size max-depth: exclude:", "list"),
    "realpath": Program("emqs", "relative-to<", "list"),
    "readlink": Program("efmn", "canonicalize", "list"),
    "cd": Program("", "", "list"),
    "df": Program("hHikmPT", "human-readable", "text"),
    "pwd": Program("LP", "", "text"),
    "basename": Program("as:", "", "text"),
    "dirname": Program("", "", "text"),
    "tr": Program("cCdst", "delete squeeze-repeats complement", "text"),
    "seq": Program("ws:f:", "", "text"),
    "sleep": Program("", "", "text"),
    "which": Program("as", "", "text"),
    "whereis": Program("b", "", "text"),
    "type": Program("afptP", "", "text"),
    "uname": Program("amnoprsv", "all", "text"),
    "id": Program("gGnru", "", "text"),
    "date": Program("uRI", "utc iso-8601 rfc-3339: date:", "text"),
    "free": Program("bghkm", "human", "text"),
    "nproc": Program("", "all", "text"),
    **dict.fromkeys(("whoami", "hostname", "uptime", "arch", "locale"), Program(operands="text", most=0)),
}
ANY_ARGUMENTS = {"echo", "true", "false", ":"}

# Not cargo, go, yarn, pytest and their like: a file in the repository can choose what those run, even for this.
_VERSIONED = "python python3 pip pip3 uv node npm ruby perl php gcc g++ cc clang make cmake git bash curl ruff java"
WHOLE_COMMANDS = {
    *(f"{program} --version" for program in (*_VERSIONED.split(), *READERS, "find")),
    *(f"{program} --help" for program in (*READERS, "find")),
    *("python -V", "python3 -V", "node -v", "npm -v", "ruby -v", "perl -v", "php -v", "java -version", "git version"),
    *("set -e", "set -u", "set -eu", "set -o pipefail", "set -eo pipefail", "set -euo pipefail", "exit 0", "exit 1"),
}
HARMLESS_SETTING = re.compile(
    r"(?:LANG|LC_[A-Z]+|TZ|NO_COLOR|FORCE_COLOR|TERM|COLUMNS|CI|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE)=[\w.+-]*"
    r"|(?:GIT_)?PAGER=(?:cat)?"
)

WRITERS = {
    *("rm", "rmdir", "unlink", "shred", "mv", "touch", "mkdir", "tee", "truncate", "chmod", "chown", "chgrp", "patch"),
    *("ln", "gzip", "gunzip", "bzip2", "xz", "dos2unix", "unix2dos", "ed", "vi", "vim", "nano", "sponge"),
}
COPIERS = {"cp", "install", "rsync"}
SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su"}

# Each with its options that take a value, and the number of operands that come before the command.
WRAPPERS: dict[str, tuple[str, int]] = {
    "env": ("-u -C --unset --chdir", 0),
    "sudo": ("-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    "doas": ("-u -C", 0),
    "xargs": ("-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "time": ("-f -o --format --output", 0),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n", 0),
    "stdbuf": ("-i -o -e", 0),
    "exec": ("-a", 0),
    "watch": ("-n --interval", 0),
    "flock": ("-w -E", 1),
    "strace": ("-e -o -p -s", 0),
    "parallel": ("-j -n", 0),
    "uv run": ("-p --python --with --project --directory --group --extra", 0),
    "conda run": ("-n -p --name", 0),
    **dict.fromkeys(("taskset", "chroot"), ("", 1)),
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox", "coproc", "npx", "uvx"), ("", 0)),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "bundle exec", "pnpm exec", "npm exec"), ("", 0)),
}


@dataclass
class Arguments:
    options: list[tuple[str, str]] = field(default_factory=list)
    """Without dashes, each with its value."""
    operands: list[Word] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The values of options that name a file."""
    unknown: str = ""
    """The first option that is not listed."""

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]


def split_arguments(program: Program, words: Sequence[Word]) -> Arguments:
    """As getopt would."""
    short = dict(re.findall(r"([^:<])([:<]?)", program.short))
    long = dict(re.findall(r"([\w-]+)([:<]*)", program.long))
    found, rest = Arguments(), iter(words)

    def take(name: str, written: str, takes: str | None, attached: str | None) -> None:
        values = [] if attached is None else [Word(attached)]
        values += [next(rest, Word("", known=False)) for _ in range(len(takes or "") - len(values))]
        if takes is None or any(value.matched or not value.known for value in values):
            found.unknown = found.unknown or written
        found.options.append((name, values[0].text if values else ""))
        if takes == "<":
            found.files.append(values[0].text)

    for word in rest:
        if word.text == "--":
            found.operands += rest
        elif word.text.startswith("--"):
            name, equals, value = word.text[2:].partition("=")
            take(name, f"--{name}", long.get(name), value if equals else None)
        elif word.text.startswith("-") and word.text != "-":
            for after, letter in enumerate(word.text[1:], 2):
                take(letter, f"-{letter}", short.get(letter), word.text[after:] or None if short.get(letter) else None)
                if short.get(letter):
                    break
        else:
            found.operands.append(word)
    return found
