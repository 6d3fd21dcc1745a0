"""Reads a command line into its simple commands and redirects, each with the folder that it runs in."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from itertools import pairwise

from tree_sitter import Node

from deeppilot.core.phrases import Phrase
from deeppilot.permissions.shell import parse_tree
from deeppilot.permissions.shell.expansion import MisreadError, Word, as_bytes, expand, plain, unquote
from deeppilot.settings.files import KEY_VARIABLES

_MOST_PARTS = 2000
_UNREADABLE = Phrase("command.unreadable")
_GROUPS = {"compound_statement", "negated_command", "if_statement", "elif_clause", "else_clause", "do_group"}
_DECLARATIONS = {"declaration_command", "unset_command", "test_command"}
# Names that mean nothing to bash, unlike PATH, IFS or OPTIND.
_OWN_VARIABLE = re.compile(r"[a-z][a-z0-9_]*|[A-Z]|FILE|DIR|ROOT|SRC")
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|_URL|PROXY", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """One simple command."""

    words: tuple[Word, ...]
    folder: str
    written: tuple[str, ...] = ()
    """The words without their quotes, wildcards still in place."""
    settings: tuple[str, ...] = ()
    """Each `NAME=value` before it."""
    fed_by: Part | None = None
    """The command that is piped into it."""
    input: str = ""
    """A here-document or here-string."""

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]


@dataclass(frozen=True)
class Redirect:
    target: Word
    folder: str
    writes: bool


@dataclass
class Script:
    parts: list[Part] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    doubt: str = ""
    """Why the parts may not be all that it does."""


def read(command: str, folder: str) -> Script:
    reader = _Reader(as_bytes(command.encode(errors="replace").decode()), folder)
    try:
        root = parse_tree.parse(reader.source)
        if not parse_tree.is_faithful(root, reader.source):
            reader.misread = True
        reader.run(root.children)
    except (RecursionError, MisreadError):
        reader.misread = True
    if reader.misread:
        reader.script.doubt = _UNREADABLE
        _read_roughly(command.replace("\0", ""), folder, reader.script)
    return reader.script


def _read_roughly(command: str, folder: str, script: Script) -> None:
    """Adds whatever looks like a command or a redirect, so that deny rules still have something to hold on to."""
    bare = re.sub(r"""\\\n|["'\\]""", "", command.encode(errors="replace").decode())
    for piece in dict.fromkeys(re.split(r"[;&|()`\n]", bare)):
        script.redirects += [Redirect(Word(name), folder, True) for name in re.findall(r">\s*([^\s<>]+)", piece)]
        piece = re.sub(r"^\s*(?:(?:[!{]|if|then|elif|else|do|while|until|\w+=\S*)\s+)*", "", piece)
        if texts := piece.replace("<", " ").replace(">", " ").split():
            script.parts.append(Part(tuple(map(Word, texts)), folder, tuple(texts)))


class _Reader:
    def __init__(self, source: str, folder: str) -> None:
        self.source = source
        self.script = Script()
        self.misread = False
        self._folders = {folder}  # Several where a `cd` may or may not have happened.
        self._variables: dict[str, str] = {"HOME": os.path.expanduser("~")}
        self._depth = 0

    def run(self, nodes: list[Node]) -> None:
        skipped: set[str] = set()  # Where the shell is if a chain of `&&` stops early.
        previous, start = None, self._folders
        for link in parse_tree.chain(nodes):
            if len(self.script.parts) > _MOST_PARTS:
                raise MisreadError
            if link.before in (";", "&"):
                start = self._folders
            before = self._folders
            previous = self._link(link, previous if link.before == "|" else None)
            if link.before in ("|", "|&", "||") or link.after in ("|", "|&"):
                self._folders = self._folders | before
            if link.after == "&&":
                skipped |= self._folders
            elif link.after in (";", "&", "||"):
                self._folders = self._folders | skipped | (start if link.after == "&" else set())
                skipped = set()
            if len(self._folders) > 16:
                raise MisreadError

    def _link(self, link: parse_tree.ChainedCommand, fed_by: Part | None) -> Part | None:
        node, before = link.node, self._folders
        if node and (node.type == "command" or node.type in _DECLARATIONS):
            return self._command(node, link.redirects, fed_by)
        if self._redirects(link.redirects)[0]:
            self.misread = True
        if node is None:
            return None
        if node.type == "variable_assignment":
            self._assign(node, not self._depth and link.before == ";" and link.after in (";", "&&"))
            return None
        self._depth += 1
        if node.type == "for_statement":
            self._loop(node)
        elif node.type in _GROUPS or node.type == "subshell":
            self.run(node.children)
            if node.children[0].type == "((":
                self._doubt(Phrase("command.arithmetic"))
        else:
            self._doubt(Phrase("command.unfollowed_syntax"))
            self.run(node.children)
        self._depth -= 1
        if node.type == "subshell":
            self._folders = before
        elif self._folders != before:
            self._folders = self._folders | before
            self._doubt(Phrase("command.unknown_folder"))
        return None

    def _command(self, node: Node, redirects: list[Node], fed_by: Part | None) -> Part | None:
        nodes = [one for one in _operands(node) if one.type not in parse_tree.REDIRECTS]
        redirects = [one for one in node.children if one.type in parse_tree.REDIRECTS] + redirects
        more, text = self._redirects(redirects)
        nodes += more
        if any(left.end_byte == right.start_byte for left, right in pairwise(nodes)):
            self.misread = True
        if any(one.type != "file_redirect" or "<" in self._text(one) for one in redirects):
            fed_by = None
        count = next((i for i, one in enumerate(nodes) if one.type != "variable_assignment"), len(nodes))
        marked = [self._unquote(one) for one in nodes]
        written = tuple(map(plain, marked))
        parts = [
            Part(words, folder, written[count:], written[:count], fed_by, text)
            for folder in sorted(self._folders)
            if (words := tuple(word for one in marked[count:] for word in expand(one, folder)))
        ]
        self.script.parts += parts
        # Any other redirect may keep a `cd` from running, or put more into a pipe than the command's output.
        others = [one for one in redirects if self._text(one).replace(" ", "") != "2>/dev/null"]
        if not parts:
            self.misread = True
        elif parts[0].texts[0] in ("cd", "pushd"):
            reached = {folder for part in parts for folder in self._destinations(part)}
            self._folders = reached | self._folders if others else reached
        return parts[0] if len(parts) == 1 and not others else None

    def _destinations(self, cd: Part) -> set[str]:
        target = cd.words[-1] if len(cd.words) > 1 else Word(self._variables.get("HOME", "/"))
        searched = os.environ.get("CDPATH") and not target.text.startswith(("/", "./", "../"))
        if len(cd.words) > 2 or not target.known or target.matched or target.text.startswith("-") or searched:
            self._doubt(Phrase("command.unknown_folder"))
        joined = os.path.join(cd.folder, target.text)
        # Bash takes `link/..` by its spelling, and by the file system if that fails.
        logical, real = os.path.normpath(joined), os.path.realpath(joined)
        if os.path.realpath(logical) == real and os.path.isdir(joined) and os.access(real, os.X_OK):
            return {logical}
        return {logical, real, cd.folder}

    def _redirects(self, nodes: list[Node]) -> tuple[list[Node], str]:
        """Records them. Returns the command's arguments that stand among them, and its input."""
        arguments: list[Node] = []
        text = ""
        for node in nodes:
            sign = next((one.type for one in node.children if not one.is_named), "")
            targets = [one for one in node.named_children if one.type != "file_descriptor"]
            if node.type == "heredoc_redirect":
                body = parse_tree.heredoc_body(node, self.source)
                self.misread |= body is None
                text = plain(body or "")
                continue
            if any(one.type == "file_descriptor" and not self._text(one).isdecimal() for one in node.children):
                self.misread = True
            if sign.endswith("-") or not targets:
                arguments += targets
                continue
            arguments += targets[1:]
            target = self._unquote(targets[0])
            if sign == "<<<":
                text = plain(target)
            elif not (sign in (">&", "<&") and re.fullmatch(r"[0-9]+|-", target)):
                for folder in self._folders:
                    self.script.redirects += [Redirect(word, folder, ">" in sign) for word in expand(target, folder)]
        return arguments, text

    def _assign(self, node: Node, certain: bool) -> None:
        name, _, value = self._unquote(node).partition("=")
        self._bind(name, Word(plain(value), known=value.isascii()))
        if not certain:
            self._doubt(Phrase("command.unknown_value", name=plain(name)))

    def _loop(self, node: Node) -> None:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if not variable or not body or node.children[0].type != "for":
            raise MisreadError
        marked = [self._unquote(one) for one in node.children_by_field_name("value")]
        values = [word for one in marked for folder in self._folders for word in expand(one, folder)]
        # What a wildcard lists is seen, as if by `echo`.
        self.script.parts += [Part((Word("echo"), *values), folder, ("echo",)) for folder in self._folders]
        for value in values if 0 < len(values) <= 200 else [Word("", known=False)]:
            self._bind(self._text(variable), value)
            self.run(body.children)
        self._variables.pop(self._text(variable), None)

    def _bind(self, name: str, value: Word) -> None:
        if not _OWN_VARIABLE.fullmatch(name) or name in os.environ:
            self._doubt(Phrase("command.sets_variable", name=plain(name)))
        self._variables.pop(name, None)
        if value.known:
            self._variables[name] = value.text

    def _value(self, name: str) -> str | None:
        if _SECRET_VARIABLE.search(name) and name in os.environ and name not in KEY_VARIABLES:
            self._doubt(Phrase("command.secret_variable", name=name))
        if name == "PWD" and len(self._folders) == 1:
            return next(iter(self._folders))
        return self._variables.get(name)

    def _unquote(self, node: Node) -> str:
        source, outputs = self._text(node), {}
        for inner in parse_tree.substitutions(node):
            start = inner.end_byte - len(self._text(inner).lstrip())
            outputs[start - node.start_byte] = (inner.end_byte - node.start_byte, self._substitute(inner))
        try:
            return unquote(source, self._value, outputs)
        except MisreadError:
            self.misread = True
            return source.replace("\0", "")

    def _substitute(self, node: Node) -> str | None:
        """Reads the commands inside. Returns their output in the two cases where it is plain to see."""
        folders, count = self._folders, len(self.script.parts)
        self._depth += 1
        self.run(node.children)
        self._depth -= 1
        self._folders = folders
        match self.script.parts[count:]:
            case _ if node.type == "process_substitution":
                return "/dev/stdin"  # Like the pipe that it stands for, this is no file.
            case [part] if self._text(node).strip() in ("$(pwd)", "`pwd`"):
                return part.folder
            case [part] if re.match(r"""\s*\$\(\s*cat\s*<<\s*(['"])\w+\1\n""", self._text(node)):
                return part.input.rstrip("\n")
        return None

    def _text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte]

    def _doubt(self, why: str) -> None:
        self.script.doubt = self.script.doubt or why


def _operands(node: Node) -> list[Node]:
    """A command's words. Those of a `[ … ]` lie in a tree of expressions."""
    nested = ("unary_expression", "binary_expression")
    return [word for one in node.children for word in (_operands(one) if one.type in nested else [one])]
