"""The wire protocols. Each turns a conversation into a request, and a stream into a reply."""
