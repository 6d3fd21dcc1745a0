"""The front end for editors, over the Agent Client Protocol. docs/editors.md is its manual."""
