"""The wire protocols. Each is a package here with a `Writer`, for requests, and a `Reader`, for a reply's stream."""

from __future__ import annotations

import importlib

from deeppilot.core.values import Api
from deeppilot.model.apis.reader import Reader
from deeppilot.model.apis.writer import Writer


def protocol_named(api: Api) -> tuple[type[Writer], type[Reader]]:
    package = importlib.import_module(f"{__name__}.{api}")
    return package.WRITER, package.READER
