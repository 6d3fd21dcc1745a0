"""The sandbox: why it cannot start, and what it did while commands ran."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "not_started": "The command did not run, since no sandbox can start. {problem}",
    "program_missing": "{program} is not on PATH. Install the package {package} (apt install {package}).",
    "bubblewrap_failed": "bubblewrap failed: {said}. It needs unprivileged user namespaces: see the sysctl "
    "user.max_user_namespaces, or your container's security options.",
    "apparmor": "bubblewrap failed: {said}. AppArmor keeps it from using user namespaces, as on Ubuntu 24.04. To allow "
    "bubblewrap alone, put `abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}` in "
    "/etc/apparmor.d/bwrap, and run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`.",
    "seatbelt_failed": "sandbox-exec failed: {said}. It cannot start inside another sandbox.",
    "no_reason": "it gave no reason",
    "no_answer": "it did not answer",
    "setup_failed": "The sandbox could not be set up: {error}.",
    "foreign_workspace": "The sandbox cannot write to {root}, which another user owns. Run DeepPilot as that user.",
    "git_silent": "The sandbox could not read git's settings in {folder}: git did not answer.",
    "too_large": "The workspace is too large for the sandbox, which guards at most {paths:,} secret files, "
    "repositories or files without a checkpoint, in {folders:,} folders. Start DeepPilot in a smaller folder.",
    "holds_many_uncovered": "many files past the limits of a checkpoint",
    "set_aside": "{path} changed while a sandboxed command ran, and such a command may not write settings. It was set "
    "aside as {kept}. If it is wanted, rename it while no job runs.",
    "link_put_back": "The link {path} was removed while a sandboxed command ran, and was put back.",
    "cover_lost": "A sandboxed job was ended, because {path} was replaced and could not be protected from it again.",
    "host_refused": "A sandboxed command was not let through to {host}. To allow that, pass --allow '{rule}'.",
    "private_host_refused": "A sandboxed command was not let through to {host}. Its address is private, so it needs "
    "a rule with its exact name: pass --allow '{rule}'.",
    "port_opened": "{job} is listening at {address}",
    "port_opened_elsewhere": "{job} is listening at {address} (its own port, {port}, is taken or reserved on this "
    "machine).",
    "check_blocked": "The sandbox got in the way of the check. To run the check outside it, set "
    "check_outside_sandbox = true.",
    "check_failed": "`{command}` still fails after {count} tries.",
    "check_failed_blocked": "`{command}` still fails after {count} tries. The sandbox got in its way: to run it "
    "outside, set check_outside_sandbox = true.",
    "check_unconfined": "The check runs outside a sandbox, since none can start. {problem}",
}
