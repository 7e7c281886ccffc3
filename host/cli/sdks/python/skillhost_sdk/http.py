"""Outbound HTTP, to the hosts that the manifest asks for and the operator grants."""

from collections.abc import Mapping
from dataclasses import dataclass
from json import loads
from typing import Any, TypedDict, Unpack
from urllib.parse import SplitResult, urlencode, urljoin, urlsplit

from ._exchange import ExchangeError, exchange
from ._failure import Unavailable
from ._json import dumps

_MOST_REDIRECTS = 5
_CREDENTIALS = ("authorization", "cookie", "proxy-authorization")


class Error(Unavailable):
    """No usable answer. The message leaves out the URL's query, which often holds credentials."""

    def __init__(self, url: SplitResult, problem: object) -> None:
        super().__init__(
            f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}: {problem}"
        )


@dataclass(frozen=True)
class Response:
    url: str
    status: int
    #: By lower-case name.
    headers: dict[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        try:
            return loads(self.body)
        except ValueError as error:
            raise Error(
                urlsplit(self.url), f"the answer is not JSON: {error}"
            ) from None

    def raise_for_status(self) -> "Response":
        """Raises `Error` unless the status is 2xx."""
        if not 200 <= self.status < 300:
            raise Error(urlsplit(self.url), f"the answer has the status {self.status}")
        return self


class Options(TypedDict, total=False):
    params: Mapping[str, object]
    headers: Mapping[str, str]
    json: object
    body: bytes | str


def get(url: str, **options: Unpack[Options]) -> Response:
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    return request("POST", url, **options)


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Sends a request, and follows redirects as the Fetch standard has them."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(
            f"a request takes params, headers, json and body, not {min(unknown)}"
        )
    method, target = method.upper(), urlsplit(url)
    if params := urlencode(options.get("params", {}), doseq=True):
        target = target._replace(query=f"{target.query}&{params}".removeprefix("&"))
    headers, body = _content(options)
    for _ in range(_MOST_REDIRECTS + 1):
        if (
            target.scheme not in ("http", "https")
            or not target.hostname
            or "@" in target.netloc
        ):
            raise Error(
                target, "a URL must be http or https, with a host and no password"
            )
        try:
            response = Response(
                target.geturl(), *exchange(method, target, headers, body)
            )
        except ExchangeError as error:
            raise Error(target, error) from None
        status, location = response.status, response.headers.get("location")
        if status not in (301, 302, 303, 307, 308) or location is None:
            return response
        previous, target = target, urlsplit(urljoin(response.url, location))
        if target[:2] != previous[:2]:
            headers = {
                name: value
                for name, value in headers.items()
                if name not in _CREDENTIALS
            }
        if (status in (301, 302) and method == "POST") or (
            status == 303 and method != "HEAD"
        ):
            method, body = "GET", None
            headers = {
                name: value
                for name, value in headers.items()
                if not name.startswith("content-")
            }
    raise Error(target, f"more than {_MOST_REDIRECTS} redirects")


def _content(options: Options) -> tuple[dict[str, str], bytes | None]:
    headers = {
        name.lower(): value for name, value in options.get("headers", {}).items()
    }
    body = options.get("body")
    if "json" in options:
        if body is not None:
            raise TypeError("a request takes json or body, not both")
        body = dumps(options["json"])
        headers.setdefault("content-type", "application/json")
    data = body.encode() if isinstance(body, str) else body
    if data is not None:
        headers["content-length"] = str(len(data))
    return headers, data
