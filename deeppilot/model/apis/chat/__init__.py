"""The Chat Completions protocol."""

from deeppilot.model.apis.chat.request_body import ChatWriter
from deeppilot.model.apis.chat.stream import ChatReader

WRITER, READER = ChatWriter, ChatReader
