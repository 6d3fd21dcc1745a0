"""Reading and changing the user's files, with their encoding, line ends and modes kept."""
