import pytest

from deeppilot.settings.addresses import is_web_address


@pytest.mark.parametrize(
    "text",
    ["https://host", " http://127.0.0.1:8080/v1\n", "http://[::1]:1/", "https://u:p@例子.cn", 'https://h/m?c={"a":1}'],
)
def test_an_address_is_taken(text):
    assert is_web_address(text)


@pytest.mark.parametrize(
    "text",
    [
        *("", "host:80", "ws://host", "http://", "http:///v1", "http://[::1", "http://h:0", "http://h:99999"),
        *(
            "http://h:port",
            "http://a b",
            "http://h\n/v1",
            '"http://h"',
            "http://h/v1”",
            "http://$HOST",
            "http://h/${V}",
        ),
    ],
)
def test_anything_else_is_refused(text):
    assert not is_web_address(text)
