"""Results as plain text, for the command line and for editors alike."""
