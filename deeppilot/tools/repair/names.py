"""What other agents call our tools and their arguments. Case, `_` and `-` make no difference in any of these."""

from __future__ import annotations

import re


def plain_name(name: str) -> str:
    """Without the namespace that some models put first, as in `functions.read_file`."""
    return re.sub(r"^(?:functions?|default_api|tools?)[.:]|[-_\s]", "", name.strip()).lower()


def _by_alias(**aliases: str) -> dict[str, str]:
    return {plain_name(alias): name for name, names in aliases.items() for alias in names.split()}


TOOL_ALIASES = _by_alias(
    bash="shell sh terminal exec exec_command execute_command execute_bash run_command run_bash run_shell_command "
    "run_terminal_cmd run_terminal_command run_in_terminal shell_command local_shell container.exec",
    read="read_file read_files read_many_files view view_file view_image open_file cat notebook_read "
    "ls list list_dir list_directory list_files",
    write="write_file write_to_file create create_file save_file",
    edit="edit_file multi_edit str_replace string_replace replace search_replace replace_string_in_file",
    glob="find find_files find_by_name file_search glob_file_search",
    grep="rg ripgrep grep_search grep_files search_files search_file_content",
    job_output="bash_output task_output",
    job_input="write_stdin",
    job_kill="kill_shell kill_bash kill_job task_stop",
    web_fetch="fetch fetch_url read_url",
    web_search="search_web google_web_search",
    todo_write="todo write_todos update_todos update_plan",
    ask_user_question="ask_user ask_followup_question question",
    subagent="task agent",
)
EDITOR_TOOLS = {plain_name(name) for name in ("str_replace_editor", "str_replace_based_edit_tool", "text_editor")}
EDITOR_COMMANDS = {"view": "read", "create": "write", "str_replace": "edit"}

_FILE = "path file filename absolute_path relative_path target_file notebook_path"
_FOLDER = "dir dir_path directory directory_path folder target_directory search_directory search_path"
_JOB = "id job bash_id shell_id task_id session_id"
_REPLACEMENT = {
    "old_string": "old old_str old_text old_content search find",
    "new_string": "new new_str new_text new_content replace replacement",
    "replace_all": "all allow_multiple",
}
ARGUMENT_ALIASES = {
    "bash": _by_alias(
        command="cmd script command_line",
        workdir="cwd dir directory dir_path working_dir working_directory",
        run_in_background="background is_background",
        terminal="tty pty",
        leave_sandbox="dangerously_disable_sandbox with_escalated_permissions",
    ),
    "read": _by_alias(
        file_path=f"{_FILE} {_FOLDER} paths files file_paths",
        offset="start start_line from_line line_start line_offset start_line_one_indexed",
        limit="num_lines n_lines max_lines line_count",
        pages="page",
    ),
    "write": _by_alias(file_path=_FILE, content="contents text file_text file_content data"),
    "edit": _by_alias(file_path=_FILE, edits="replacements", **_REPLACEMENT),
    "glob": _by_alias(pattern="glob glob_pattern file_pattern query name", path=_FOLDER),
    "grep": _by_alias(
        pattern="query regex regexp search",
        path=f"{_FOLDER} file file_path paths",
        include="glob glob_pattern file_pattern include_pattern includes",
        exclude="exclude_pattern",
        context="context_lines",
        before="before_context",
        after="after_context",
        limit="head_limit max_results",
        output_mode="mode",
    ),
    "job_output": _by_alias(job_id=_JOB, wait="block"),
    "job_input": _by_alias(job_id=_JOB, text="input chars keys data"),
    "job_kill": _by_alias(job_id=_JOB),
    "web_fetch": _by_alias(url="uri link urls"),
    "web_search": _by_alias(queries="query q search_term"),
    "todo_write": _by_alias(todos="plan items tasks todo_list"),
    "ask_user_question": {},
    "exit_plan_mode": {},
    "subagent": _by_alias(prompt="task instructions message", subagent_type="agent agent_type agent_name"),
    "skill": _by_alias(name="skill skill_name command"),
}
EDIT_ALIASES = _by_alias(**_REPLACEMENT)
TODO_ALIASES = _by_alias(content="step text title task description")
QUESTION_ALIASES = _by_alias(question="text prompt", options="choices follow_up", multi_select="multiple")

REMARKS = {
    plain_name(name)
    for name in "description explanation reason justification thought comment note summary title purpose "  # noqa: SIM905
    "instruction task_progress security_risk line_count max_output_tokens yield_time_ms".split()
}
"""Arguments that only say what a call is for, or how to show its result."""

_USUAL_VALUES: dict[str, tuple[object, ...]] = {
    "encoding": ("utf-8", "utf8", "UTF-8"),
    "mode": ("w", "write", "overwrite", "rewrite"),
    "overwrite": (True,),
    "create_dirs": (True,),
    "create_directories": (True,),
    "append": (False,),
    "dry_run": (False,),
    "merge": (False,),
    "expected_replacements": (1,),
    "requires_approval": (False,),
    "require_user_approval": (False,),
    "is_input": (False, "false"),
    "restart": (False,),
    "login": (False,),
    "shell": ("bash", "/bin/bash", True),
    "env": ({},),
    "sandbox_permissions": ("use_default",),
    "format": ("markdown", "text"),
    "subagent_type": ("general", "general-purpose"),
    "n": (True,),
    "line_numbers": (True,),
    "multiline": (False,),
    "case_sensitive": (True,),
}
USUAL_VALUES = {plain_name(name): values for name, values in _USUAL_VALUES.items()}
"""Arguments that we lack, with the values that ask for what we do anyway."""
