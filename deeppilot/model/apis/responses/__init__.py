"""OpenAI's Responses protocol, used with no state on the server."""

from deeppilot.model.apis.responses.request_body import ResponsesWriter
from deeppilot.model.apis.responses.stream import ResponsesReader

WRITER, READER = ResponsesWriter, ResponsesReader
