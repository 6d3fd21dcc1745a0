from tests.frontends.tui.conftest import app

__all__ = ["app"]
