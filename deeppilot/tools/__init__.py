"""The tools that the model can call, one file each."""
