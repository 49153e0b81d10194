"""Objects in S3. Each request goes to a URL that botocore has signed, if there are credentials."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import PurePosixPath
from typing import Any, Self
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import requests

from clearcube.errors import InputError
from clearcube.io.location.base import Location, Status
from clearcube.io.location.web import Url

_regions: dict[str, str | None] = {}


@dataclass(frozen=True, repr=False)
class S3(Url):
    """Its path is the key as it stands. One that ends with / is a folder."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.parts.path).name

    def __truediv__(self, name: str) -> Self:
        return self._at(f"{self.parts.path.rstrip('/')}/{name}")

    def address(self) -> str:
        return self._signed(quote(self.parts.path, errors="replace"), {})

    def is_dir(self) -> bool:
        return self.parts.path.endswith("/")

    def status(self) -> Status | None:
        return Status(is_dir=True) if self.is_dir() else super().status()

    def children(self) -> list[Location]:
        def take(response: requests.Response) -> ElementTree.Element:
            if not response.ok:
                raise self._refusal(response.status_code)
            try:
                return ElementTree.fromstring(response.content)
            except ElementTree.ParseError:
                raise InputError(f"{self}: the server gives no list of its objects; name the files") from None

        prefix, keys = self.parts.path[1:], []
        query = {"list-type": "2", "delimiter": "/", "prefix": prefix}
        while True:
            page = self._ask(self._signed("/", query), take)
            keys += [
                each.text or ""
                for form in ("{*}Contents/{*}Key", "{*}CommonPrefixes/*")
                for each in page.iterfind(form)
            ]
            if not (token := page.findtext("{*}NextContinuationToken")):
                return [self._at(f"/{key}") for key in sorted(keys) if key != prefix]
            query["continuation-token"] = token

    def _refusal(self, code: int) -> Exception:
        error = super()._refusal(code)
        if code == 403 and not find_spec("botocore"):
            return InputError(f"{error}; to use credentials, run: pip install 'clearcube[s3]'")
        return type(error)(f"{error}, and end a folder's with /") if code == 404 else error

    def _signed(self, path: str, query: dict[str, str]) -> str:
        if payer := os.environ.get("AWS_REQUEST_PAYER"):
            query = {**query, "x-amz-request-payer": payer}
        bucket = _bucket_url(self.parts.netloc.rpartition("@")[2])
        address = bucket + path + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        if _is_on("AWS_NO_SIGN_REQUEST") or not find_spec("botocore"):
            return address
        from botocore.auth import S3SigV4QueryAuth  # type: ignore[import-untyped]
        from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]
        from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

        try:
            session = aws_session(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))
            if not (credentials := session.get_credentials()):
                return address
            if bucket not in _regions:  # S3 tells anyone who asks
                _regions[bucket] = self._ask(
                    f"{bucket}/?max-keys=0", lambda answer: answer.headers.get("x-amz-bucket-region")
                )
            region = _regions[bucket] or os.environ.get("AWS_REGION") or session.get_config_variable("region")
            request = AWSRequest("GET", address)
            S3SigV4QueryAuth(credentials.get_frozen_credentials(), "s3", region or "us-east-1").add_auth(request)
        except (BotoCoreError, ClientError) as error:
            raise InputError(
                f"{self}: the AWS credentials fail ({error}); mend them, or set AWS_NO_SIGN_REQUEST=YES"
            ) from None
        return str(request.url)


@cache
def aws_session(settings: frozenset[tuple[str, str]]) -> Any:
    """One for each state of the environment. An instance's metadata address is asked only if that says so."""
    from botocore.session import Session  # type: ignore[import-untyped]

    session = Session()
    if dict(settings).get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        session.get_component("credential_provider").remove("iam-role")
    return session


def _bucket_url(bucket: str) -> str:
    """AWS's own variables name another endpoint, and so do GDAL's."""
    endpoint = next(
        filter(None, map(os.environ.get, ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_S3_ENDPOINT"))), ""
    )
    if not endpoint and "." not in bucket:
        return f"https://{bucket}.s3.amazonaws.com"
    endpoint = endpoint or f"s3.{os.environ.get('AWS_REGION', 'us-east-1')}.amazonaws.com"
    scheme = "" if "://" in endpoint else "https://" if _is_on("AWS_HTTPS", "yes") else "http://"
    return f"{scheme}{endpoint.rstrip('/')}/{bucket}"


def _is_on(name: str, default: str = "no") -> bool:
    return (os.environ.get(name) or default).lower() not in ("no", "false", "off", "0")
