"""The provider's Django site. It can be imported only once Django is set up."""

from django.contrib.auth.models import AnonymousUser, User
from django.http import HttpResponse
from django.urls import include, path
from django.utils import timezone
from django.utils.html import format_html
from oauth2_provider.models import Application
from oauth2_provider.oauth2_validators import OAuth2Validator


class Claims(OAuth2Validator):
    oidc_claim_scope = None

    def get_additional_claims(self, request):
        return {"email": request.user.email, "groups": ["lab"]}


def register(client_id, secret):
    User.objects.create(username="ada", email="ada@example.com", last_login=timezone.now())
    Application.objects.create(
        client_id=client_id,
        client_secret=secret,
        hash_client_secret=False,
        client_type="confidential",
        authorization_grant_type="authorization-code",
        algorithm="RS256",
        redirect_uris="http://127.0.0.1/sign-in/callback",  # at any port, as it is on loopback
        skip_authorization=True,
    )


def chosen_user(handler):
    """In place of passwords and sessions, the address names the user."""

    def handle(request):
        request.user = User.objects.filter(username=request.GET.get("as")).first() or AnonymousUser()
        return handler(request)

    return handle


def _login(request):
    return HttpResponse(format_html('<a href="{}&as=ada">ada</a>', request.GET["next"]))


urlpatterns = [path("login", _login), path("", include("oauth2_provider.urls"))]
