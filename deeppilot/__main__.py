"""`python -m deeppilot`."""

from deeppilot.cli.main import main

main()
