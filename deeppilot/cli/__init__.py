"""Arguments and subcommands. Each imports only what it needs, so that the command starts fast."""

from deeppilot.import_path import leave_out_workspace

# Here, so that it comes before the command's first import.
leave_out_workspace()
