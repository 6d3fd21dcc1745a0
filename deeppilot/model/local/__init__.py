"""Running a model file on this machine."""
