"""`broker diff` sees the guards, hidden inputs and overlapping routes of Flask, Django and Litestar apps."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# Django can be set up only once, so each side is a process. Each route of an app undergoes a change of its own.
FLASK = """
from functools import wraps
from flask import Blueprint, Flask, abort
from flask.views import MethodView
app = Flask(__name__)
def requires(role):
    def decorate(view):
        @wraps(view)
        def guarded(**values): return view(**values) if role == "x" else abort(403)
        return guarded
    return decorate
def signed_in(): abort(401)
def route(path, *decorators, on=app):
    view = lambda **values: ""
    for each in decorators: view = each(view)
    on.get(path, endpoint=path)(view)
route("/role", requires("admin" if OLD else "staff"))
route("/dropped", *[requires("admin")] * OLD)
route("/added", *[requires("admin")] * (not OLD))
class Page(MethodView):
    def get(self): ...
    if OLD: get = requires("admin")(get)
app.add_url_rule("/method", view_func=Page.as_view("page"))
part = Blueprint("part", __name__)
if OLD: part.before_request(signed_in)
route("/hook", on=part)
app.register_blueprint(part)
def checked():
    if OLD_ONLY: return {"error": "no"}, 403
    return ""
app.get("/handler")(checked)
route("/reports/<name>")
if OLD: route("/reports/payroll")
route("/same/<int:KEY>", requires("admin"))
if OLD: route("/same/export")
"""
DJANGO = """
from django.conf import settings
settings.configure(
    ROOT_URLCONF=__name__, SECRET_KEY="test", INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    REST_FRAMEWORK={"DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"},
)
from django.core.asgi import get_asgi_application
app = get_asgi_application()
from django.contrib.auth.decorators import permission_required
from django.contrib.auth.mixins import LoginRequiredMixin
from django.contrib.auth.models import User
from django.urls import path
from django.views import View
from ninja import NinjaAPI, Query, Schema
from pydantic.json_schema import SkipJsonSchema
from rest_framework.generics import ListAPIView
from rest_framework.permissions import AllowAny, IsAdminUser, IsAuthenticated
from drf_spectacular.utils import extend_schema_serializer
from rest_framework.serializers import ModelSerializer
@extend_schema_serializer(exclude_fields=["email"])
class Person(ModelSerializer):
    class Meta:
        model, fields = User, ["username"] if OLD else ["username", "email"]
class People(ListAPIView):
    serializer_class = Person
class Plain(ListAPIView):
    queryset = User.objects.filter(is_active=True)
class Own(Plain):
    if OLD:
        def get_queryset(self): return User.objects.filter(pk=self.request.user.pk)
class Page(*[LoginRequiredMixin] * OLD, View):
    def get(self, request): ...
class Listed(Plain):
    def list(self, request): return self.rows(request)
    def rows(self, request): return User.objects.filter(is_active=True, is_staff=OLD_ONLY)
class Form(View):
    def post(self, request): ...
class Note(Schema):
    text: str
    if not OLD:
        owner: SkipJsonSchema[str] = ""
def member(request): return None
def anyone(request): return True
api = NinjaAPI()
@api.get("/auth", auth=member if OLD else [member, anyone])
def auth(request): ...
@api.get("/operation")
def operation(request):
    if OLD_ONLY: return 403, None
@api.get("/hidden")
def hidden(request, note: Query[Note]): ...
urlpatterns = [
    path("permission", Plain.as_view(permission_classes=[IsAdminUser if OLD else IsAuthenticated])),
    path("either", Plain.as_view(permission_classes=[IsAdminUser | (IsAuthenticated if OLD else AllowAny)])),
    path("added", Plain.as_view(permission_classes=[AllowAny if OLD else IsAdminUser])),
    path("sign-in", Plain.as_view() if OLD else Plain.as_view(authentication_classes=[])),
    path("filter", Plain.as_view() if OLD else Plain.as_view(queryset=User.objects.all())),
    path("serializer", People.as_view()),
    path("handler", Listed.as_view()),
    path("own", Own.as_view()),
    path("mixin", Page.as_view()),
    path("role", permission_required("a" if OLD else "b")(anyone)),
    *[path("reports/payroll", Form.as_view())] * OLD,
    path("reports/<name>", Plain.as_view()),
    path("same/<int:KEY>", permission_required("a")(Plain.as_view(permission_classes=[IsAdminUser]))),
    path("", api.urls),
]
"""
LITESTAR = """
from typing import Annotated
from litestar import Litestar, Router, get
from litestar.di import Provide
from litestar.params import Parameter
def admin(connection, handler): raise PermissionError
async def member() -> str: raise PermissionError
async def anyone() -> str: return ""
async def plain() -> str: ...
async def checked() -> str:
    if OLD_ONLY: raise PermissionError
async def taking(who: str) -> str: ...
async def hidden(sudo: Annotated[bool, Parameter(include_in_schema=False)] = False) -> str: ...
if OLD:
    async def hidden() -> str: ...
app = Litestar([
    Router("/dropped", route_handlers=[get()(plain)], guards=[admin] * OLD),
    get("/added", guards=[admin] * (not OLD))(plain),
    get("/provider", dependencies={"who": Provide(member if OLD else anyone)})(taking),
    get("/handler")(checked),
    get("/hidden")(hidden),
    get("/reports/{name:str}")(plain),
    *[get("/reports/payroll")(plain)] * OLD,
    get("/same/{KEY:int}", guards=[admin])(plain),
])
"""


@pytest.mark.parametrize(
    ("framework", "source", "widened"),
    [
        ("flask", FLASK, "role dropped hook method handler"),
        (
            "rest_framework",
            DJANGO,
            "serializer permission either sign-in filter own mixin role auth hidden handler operation",
        ),
        ("litestar", LITESTAR, "dropped provider hidden handler"),
    ],
    ids=["flask", "django", "litestar"],
)
def test_exactly_the_routes_that_let_more_through_are_named(tmp_path, framework, source, widened):
    pytest.importorskip(framework)
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/broker.yaml").write_text(
        "identity: {whoami: {route: GET /added, subject: id}}\ngoverns: mcp-only"
    )

    def broker(*arguments, is_old):
        key = "key" if is_old else "id"
        text = source.replace("KEY:", f"{key}:").replace(":KEY", f":{key}").replace("OLD_ONLY", str(is_old))
        (tmp_path / "site_app.py").write_text(f"OLD = {is_old}{text}")
        paths = [*widened.split(), "added", "reports/{name}", f"same/{{{key}}}"]
        rules = {f"GET /{path}": {"accept": {"query": ["owner", "sudo"]}} for path in paths}
        (tmp_path / "policies/routes.yaml").write_text(json.dumps(rules))
        command = [sys.executable, "-B", "-m", "broker", *arguments, "site_app:app"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    checked = broker("check", "--json", "base.json", is_old=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    ran = broker("diff", "base.json", is_old=False)
    assert ran.returncode == 1, ran.stderr
    lines = ran.stdout.partition("### Narrowed")[0].partition("### Other changes")[0].splitlines()
    named = {line.split("`")[1].partition(" /")[2] for line in lines if line.startswith("- `")}
    assert named == {*widened.split(), "reports/payroll"}, ran.stdout
