"""Anthropic's Messages protocol."""

from deeppilot.model.apis.messages.request_body import MessagesWriter
from deeppilot.model.apis.messages.stream import MessagesReader

WRITER, READER = MessagesWriter, MessagesReader
