"""DeepPilot never imports from the workspace, where a stranger's `openai.py` would run with the user's keys.

The command uses this before its other imports, so it imports only what Python itself has loaded by then.
"""

import os
import site
import sys

_RUN_MODULE = (
    "import runpy, sys; sys.path[:] = {path!r}; runpy.run_module({module!r}, run_name='__main__', alter_sys=True)"
)


def leave_out_workspace() -> None:
    """Takes the workspace's folders off `sys.path`. `PYTHONPATH` stays as it is, for the user's commands."""
    sys.path[:] = _outside_workspace()


def python_command(module: str) -> list[str]:
    """Runs one of our modules in a new process, with our own import path whatever its folder and variables are."""
    return [sys.executable, "-I", "-c", _RUN_MODULE.format(path=_outside_workspace(), module=module)]


def _outside_workspace() -> list[str]:
    try:
        cwd = os.getcwd()
    except OSError:
        return [entry for entry in sys.path if os.path.isabs(entry)]
    root = _repository_around(cwd) or cwd
    # Python's own folders may lie in the workspace too, as its virtual environment, or when that is the home folder.
    installed = {os.path.realpath(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())}
    installed.add(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
    from_variable = {os.path.realpath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    installed |= {os.path.realpath(entry) for entry in sys.path if entry.endswith("-packages")} - from_variable
    standard = os.path.realpath(os.path.dirname(os.__file__))
    kept = []
    for entry in sys.path:
        real = os.path.realpath(entry)
        # From a folder above it, the workspace itself could be imported as a package.
        in_reach = not os.path.isabs(entry) or _is_within(real, root) or _is_within(root, real)
        if real in installed or _is_within(real, standard):
            kept.append(real)
        elif not in_reach:
            kept.append(entry)
    return kept


def _repository_around(folder: str) -> str:
    while not os.path.exists(os.path.join(folder, ".git")):
        if os.path.dirname(folder) == folder:
            return ""
        folder = os.path.dirname(folder)
    return folder


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
