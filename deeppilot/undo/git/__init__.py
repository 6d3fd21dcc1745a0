"""Putting git's own state back.

The plan is worked out on a scratch copy, with git itself as the reader and writer of refs and indexes. What comes of
it is a list of files to replace in the user's git folder, which `restore` does under git's own locks.
"""
