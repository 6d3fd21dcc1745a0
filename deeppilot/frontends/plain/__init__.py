"""Line mode: the same agent in the terminal's own scrollback, for screen readers, slow links and dumb terminals."""
