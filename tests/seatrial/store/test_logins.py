"""A fault of the AWS login is told apart from a fault of the store."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import pytest
from botocore.exceptions import EndpointConnectionError

from seatrial.errors import StoreError, Unavailable
from seatrial.store import Location, s3_client

BUCKET = Location.of("s3://bucket")


@pytest.fixture
def no_keys(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("status", "code", "advice"),
    [(403, "AccessDenied", "trust policy"), (400, "ExpiredTokenException", "has expired")],
)
def test_a_role_that_cannot_be_taken_is_not_blamed_on_the_bucket(no_keys, monkeypatch, tmp_path, status, code, advice):
    class Sts(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(f"<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>".encode())

    (tmp_path / "token").write_text("an-identity-token")
    with HTTPServer(("127.0.0.1", 0), Sts) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/functions")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
        with pytest.raises(StoreError, match=f"STS answered {status} {code}.*{advice}") as failure:
            BUCKET.open().read("a")
        server.shutdown()
    assert "bucket's policy" not in str(failure.value)


def test_an_sts_that_cannot_be_reached_is_named(monkeypatch):
    monkeypatch.setattr(s3_client, "with_retries", lambda step: step())
    error = EndpointConnectionError(endpoint_url="https://sts.us-east-1.amazonaws.com/")
    with pytest.raises(Unavailable, match=r"STS.*cluster\.store_cidrs"):
        s3_client.request("read", Mock(side_effect=error))


def test_the_profile_that_aws_login_writes_can_be_loaded(no_keys, monkeypatch, tmp_path):
    (tmp_path / "config").write_text("[default]\nlogin_session = arn:aws:iam::123456789012:user/ada\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    with pytest.raises(StoreError, match="login session") as failure:  # It has no token yet, and says so.
        BUCKET.open().read("a")
    assert "crt" not in str(failure.value)


def test_a_profile_that_does_not_exist_is_our_error(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(StoreError, match=r"AWS login.*absent"):
        BUCKET.open().read("a")
