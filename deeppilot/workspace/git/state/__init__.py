"""Git's own state in a checkpoint: the files of each git folder, and the objects that they need."""
