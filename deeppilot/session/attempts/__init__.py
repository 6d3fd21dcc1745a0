"""Several attempts at one turn: `turn` runs them all, `running` one, `judging` picks one, and `taking` applies it."""
