"""Everything about model servers: the client, stream decoding, dialects, the text protocol and prices."""
