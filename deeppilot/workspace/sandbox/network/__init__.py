"""The ways between the sandbox's network and the outside: a filtering proxy, and ports in both directions."""
