"""A real OpenID Connect provider on loopback, Django OAuth Toolkit, and a control plane that trusts it."""

import socketserver
import ssl
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import trustme
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from pykueue.local import ControlPlane
from pykueue.web.shared.settings import OidcSettings

CLIENT_ID, CLIENT_SECRET = "pykueue", "secret"


class RunningProvider(NamedTuple):
    """It has one user, `ada`, of the group `lab`. It insists on PKCE."""

    url: str
    ca_file: Path

    def settings(self, **more):
        return OidcSettings(self.url, CLIENT_ID, CLIENT_SECRET, self.ca_file, **more)


class _Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def handle_error(self, *_):
        """Chromium drops connections, as it does not know the certificate."""


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def oidc_provider(folder):
    """Only once in a process, as Django's settings are global."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(folder / "ca.crt")
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with _Server(("127.0.0.1", 0), _Quiet) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.base_environ["HTTPS"] = "on"
        server.set_app(_application(folder))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield RunningProvider(f"https://127.0.0.1:{server.server_port}", folder / "ca.crt")
        finally:
            server.shutdown()


def _application(folder):
    import django
    from django.conf import settings
    from django.core.management import call_command
    from django.core.wsgi import get_wsgi_application

    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    settings.configure(
        SECRET_KEY="test",
        ALLOWED_HOSTS=["127.0.0.1"],
        LOGGING_CONFIG=None,
        ROOT_URLCONF="tests.web.provider_site",
        LOGIN_URL="/login",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "db"}},
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
        MIGRATION_MODULES=dict.fromkeys(["auth", "contenttypes", "oauth2_provider"]),
        MIDDLEWARE=["tests.web.provider_site.chosen_user"],
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "PKCE_REQUIRED": True,
            "OIDC_RSA_PRIVATE_KEY": rsa.generate_private_key(65537, 2048).private_bytes(*form).decode(),
            "SCOPES": dict.fromkeys(["openid", "email", "profile"], ""),
            "OAUTH2_VALIDATOR_CLASS": "tests.web.provider_site.Claims",
        },
    )
    django.setup()
    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
    from tests.web.provider_site import register

    register(CLIENT_ID, CLIENT_SECRET)
    return get_wsgi_application()


class PlaneWithOidc(ControlPlane):
    """Its API server knows `ada` of the provider as `oidc:ada@example.com`, in the group `oidc:lab`."""

    def __init__(self, provider):
        super().__init__()
        settings = {"issuer-url": provider.url, "client-id": CLIENT_ID, "ca-file": provider.ca_file}
        settings |= {"username-claim": "email", "username-prefix": "oidc:"}
        settings |= {"groups-claim": "groups", "groups-prefix": "oidc:"}
        self._oidc_flags = [f"--oidc-{name}={value}" for name, value in settings.items()]

    def _spawn(self, name, *flags):
        return super()._spawn(name, *flags, *(self._oidc_flags if name == "kube-apiserver" else ()))


async def sign_in_as(page, name):
    await page.get_by_role("link", name="Sign in with 127.0.0.1").click()
    await page.get_by_role("link", name=name, exact=True).click()
