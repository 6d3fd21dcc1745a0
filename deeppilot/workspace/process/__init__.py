"""Running commands and jobs, capturing their output, and ending all that they started."""
