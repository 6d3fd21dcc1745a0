"""The variables that point a sandboxed command to its private folders and to the proxy."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from deeppilot.workspace.sandbox.layout import Layout, is_within, real_path

_OWN_LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0"
_NPM_SETTING = re.compile(r"(?m)^[ \t]*([a-z@][\w.:-]*)[ \t]*=[ \t]*(.*?)\s*$")
_PUBLIC_NPM_NAME = re.compile(
    r"(@[\w.-]+:)?registry|cafile|nodedir|save-prefix|install-strategy|node-linker|omit|include|before|loglevel"
    r"|(minimum|min)-release-age|fetch-[\w-]+|maxsockets"
)

# Cargo cannot download into a read-only home, so it gets one in the cache, with the user's settings and with links to
# the crates that the user already has. This runs in the sandbox, since earlier commands may have left links there.
PREPARE_CARGO_HOME = """
mkdir -p "$2/registry" && cd "$2" || exit
for name in config config.toml; do rm -f $name; [ -f "$1/$name" ] && ln -s "$1/$name" .; done
for name in cache index; do [ -d "$1/registry/$name" ] && cp -Rsn "$1/registry/$name" registry; done
[ -d "$1/git/db" ] && mkdir -p git && cp -Rn "$1/git/db" git
find registry/cache registry/index -type l ! -exec test -e {} ';' -delete
exit 0
"""


class Environment:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._cache = layout.view.seen(layout.cache)
        self._variables = {
            "TMPDIR": str(layout.view.seen(layout.tmp)),
            "XDG_CACHE_HOME": str(self._cache),
            "npm_config_cache": str(self._cache / "npm"),
            "PIP_CACHE_DIR": str(self._cache / "pip"),
            "UV_CACHE_DIR": str(self._cache / "uv"),
            "UV_LINK_MODE": "copy",  # A hard link cannot cross from the cache's mount to the workspace's.
        }
        self._copy_npm_settings()

    def for_command(self, given: dict[str, str], proxy_port: int) -> dict[str, str]:
        replaced = {name.upper() for name in self._variables}
        kept = {
            name: value
            for name, value in given.items()
            if not name.upper().endswith(("_PROXY", "_NOPROXY")) and name.upper() not in replaced
        }
        proxy = f"http://127.0.0.1:{proxy_port}"
        routes = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": _OWN_LOOPBACK}
        routes |= {name.upper(): value for name, value in routes.items()}
        return kept | self._variables | routes | {"NODE_USE_ENV_PROXY": "1"}

    def cargo_homes(self, command: str, cwd: Path) -> tuple[Path, Path] | None:
        """The user's and the sandbox's, once: for the first command that may run cargo."""
        users = real_path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        if "CARGO_HOME" in self._variables or is_within(users / "registry", self._layout.writable):
            return None
        is_rust = any(os.path.exists(folder / "Cargo.toml") for folder in (cwd, self._layout.workspace.root))
        if not is_rust and not re.search(r"\b(cargo|maturin)\b", command):
            return None
        self._variables["CARGO_HOME"] = str(self._cache / "cargo")
        return users, self._cache / "cargo"

    def _copy_npm_settings(self) -> None:
        """~/.npmrc is hidden, as it holds tokens. It also names the user's mirror, and may say `ignore-scripts`."""
        if any(name.upper() == "NPM_CONFIG_USERCONFIG" for name in os.environ):
            return
        with suppress(OSError):
            found = _NPM_SETTING.findall((Path.home() / ".npmrc").read_text("utf-8-sig", errors="replace"))
            lines = [
                f"{name}={re.sub(r'//[^/]*@', '//', value)}\n"
                for name, value in found
                if value in ("true", "false") or _PUBLIC_NPM_NAME.fullmatch(name)
            ]
            if lines:
                with (self._layout.tmp / ".npmrc").open("x", encoding="utf-8") as copy:
                    copy.writelines(lines)
                self._variables["npm_config_userconfig"] = f"{self._variables['TMPDIR']}/.npmrc"
