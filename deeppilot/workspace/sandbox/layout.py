"""A session's folders in the sandbox: the private ones, the writable ones, and those that are hidden."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from deeppilot.settings.places import private_folder
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process.descendants import watchdog
from deeppilot.workspace.view import PathView

CREDENTIALS = (  # From the home folder.
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".npmrc", ".password-store", ".vault-token"),
    *(".config/gcloud", ".config/gh", ".config/git/credentials", ".cargo/credentials.toml", ".cargo/credentials"),
    *(".local/share/keyrings", ".mozilla", ".config/google-chrome", ".config/chromium", "Library/Keychains"),
    *(".bash_history", ".zsh_history", "/etc/shadow", "/etc/ssl/private"),
)
PACKAGE_FOLDERS = ("site-packages", "dist-packages", "node_modules")
_TOOLCHAINS = (  # From the home folder.
    *("/usr", "/nix/store", "/opt/homebrew/Cellar", "/Library/Developer", "/Applications/Xcode.app"),
    *(".cargo/registry", ".cargo/git", ".rustup/toolchains", "go/pkg/mod", ".m2/repository", ".gradle/caches"),
    *(".pyenv/versions", ".local/share/uv/python", ".nvm/versions", ".rbenv/versions", ".gem/ruby", ".nuget/packages"),
    *(".sdkman/candidates", ".asdf/installs", ".local/share/mise/installs", ".pub-cache/hosted"),
)
_IN_TOOL_HOMES = (
    *(("RUSTUP_HOME", "toolchains"), ("CARGO_HOME", "registry"), ("CARGO_HOME", "git")),
    *(("GOPATH", "pkg/mod"), ("NVM_DIR", "versions"), ("GRADLE_USER_HOME", "caches")),
)
_BESIDE_BIN = ("lib", "lib64", "libexec", "include")
_PATHS_OF_TOOLS = (
    *("HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "CARGO_HOME", "RUSTUP_HOME", "GIT_CONFIG_GLOBAL", "PIP_CONFIG_FILE"),
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT"),
    "CARGO_HTTP_CAINFO",
)
_INSTALLED_IN_CACHE = ("pypoetry/virtualenvs", "ms-playwright")
_SYSTEM_IN_RUN = ("/run/current-system", "/run/opengl-driver")  # NixOS


class Layout:
    """Its paths are real ones, with links resolved. `view` says where commands and file tools see each."""

    def __init__(self, workspace: Workspace, writable: Sequence[Path], hidden: Sequence[Path]) -> None:
        self.workspace = workspace
        self.projects = (workspace.root, *workspace.added)
        self.writable = (*self.projects, *(workspace.resolve(str(path)) for path in writable))
        self._original = [workspace.copy_of] if workspace.copy_of else []
        if self._original:  # The copy hides the user's own folder, and is all that can be written.
            self.projects = (workspace.root, *(x for x in workspace.added if not is_within(x, self._original)))
            self.writable = (workspace.root,)
        own = (workspace.home.config, workspace.home.state, *(workspace.resolve(str(path)) for path in hidden))
        self._hidden = (*own, *(Path.home() / name for name in CREDENTIALS))
        self.scratch = Path(tempfile.mkdtemp(prefix="deeppilot-sandbox-")).resolve()
        watchdog.scratch_folders.add(str(self.scratch))
        watchdog.update()
        self.tmp = private_folder(self.scratch / "tmp")
        self.cache = workspace.state / "sandbox-cache"
        """It outlasts the session. Each workspace has its own, so that one project cannot poison another's."""
        self.replaced = self._replaced_folders()
        """The folders of the machine that commands do not see, each with the private one that stands in for it."""
        self.tools = [path for path in _tools() if not is_within(path, (*self.hidden(), *self._original))]
        self.view = self._view()
        self.may_confine = sys.platform == "darwin" or self.program("bwrap") is not None
        """False where it is plain, without trying, that no sandbox can start."""

    def hidden(self) -> list[Path]:
        return [real_path(path) for path in self._hidden]

    def program(self, name: str) -> str | None:
        """A program on PATH that no sandboxed command could have put there."""
        folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
        safe = [folder for folder in folders if not is_within(real_path(folder), (*self.writable, *self._original))]
        return shutil.which(name, path=os.pathsep.join(safe))

    def remove_scratch(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        watchdog.scratch_folders.discard(str(self.scratch))

    def _replaced_folders(self) -> dict[Path, Path]:
        if sys.platform == "darwin":  # It cannot mount, so variables point commands to the private folders.
            return {}
        replaced = {real_path(folder): self.tmp for folder in ("/tmp", "/var/tmp") if os.path.isdir(folder)}
        users_cache = _users_cache()
        return replaced | {users_cache if os.path.isdir(users_cache) else Path("/tmp/.cache"): self.cache}

    def _view(self) -> PathView:
        # In the private /tmp, a write beside the workspace would seem to succeed, and be lost.
        workspace = self.workspace
        beside = workspace.shown_root.parent
        unchanged = [path for path in (*self.tools, beside, *self.hidden()) if path not in self.replaced]
        inside = [path for path in (*unchanged, *self.projects, *self.writable) if is_within(path, self.replaced)]
        folders = self.replaced | {path: path for path in inside if not is_within(path, self._original)}
        folders |= dict.fromkeys(self._original, workspace.root)
        borrowed = {workspace.root / name: workspace.shown_root / name for name in workspace.borrowed}
        return PathView(folders, (self.tmp, self.cache), self._is_installed, borrowed)

    def _is_installed(self, path: Path) -> bool:
        if self.view.real(path) != path:
            return False
        if any(path.is_relative_to(hidden) or hidden.is_relative_to(path) for hidden in self.hidden()):
            return False
        return any(name in PACKAGE_FOLDERS for name in path.parts) or is_within(path, _toolchains())


def _toolchains() -> list[Path]:
    """Never the home folder or one above it, whatever a variable says."""
    home = real_path(Path.home())
    named = [str(home / name) for name in _TOOLCHAINS]
    named += [os.environ.get(name, "") for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "GOROOT", "GOMODCACHE", "JAVA_HOME")]
    for folder in os.get_exec_path():
        prefix, name = os.path.split(folder.rstrip("/"))
        if name == "bin" and real_path(prefix) != home:
            named += [folder, *(os.path.join(prefix, beside) for beside in _BESIDE_BIN)]
        elif name == "shims":  # pyenv, rbenv, asdf and mise, wherever they are installed.
            named += [os.path.join(prefix, beside) for beside in ("versions", "installs")]
    named += [os.path.join(os.environ.get(name, ""), folder) for name, folder in _IN_TOOL_HOMES]
    found = [real_path(name) for name in named if os.path.isabs(name)]
    return [folder for folder in found if not home.is_relative_to(folder)]


def _tools() -> list[Path]:
    """What commands need, but the private folders might cover: a virtual environment in /tmp, say."""
    named = [os.environ.get(name, "") for name in _PATHS_OF_TOOLS]
    named += [sys.prefix, sys.base_prefix, *os.get_exec_path(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    named += [os.path.dirname(folder) for folder in os.get_exec_path() if os.path.exists(f"{folder}/../pyvenv.cfg")]
    named += [str(_users_cache() / name) for name in _INSTALLED_IN_CACHE]
    # A variable is often set to /dev/null, which could no longer be opened once it was mounted like a file.
    found = {real_path(name) for name in named if os.path.isabs(name) and (os.path.isfile(name) or os.path.isdir(name))}
    return sorted({*found, *(Path(name) for name in _SYSTEM_IN_RUN if os.path.exists(name))})


def _users_cache() -> Path:
    return real_path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def real_path(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def beside_real_parent(path: Path) -> Path:
    """With every link resolved but the last."""
    return real_path(path.parent) / path.name


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    text = f"{path}/"
    return any(text.startswith(f"{folder}/".replace("//", "/")) for folder in folders)
