"""From events to blocks, and from blocks to lines of text with roles. Every front end draws from these."""
