"""Keys with which cfn-hup and its like read a stack's metadata. They are not Keystone's."""

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, ResourceType, attributes
from heatproof.resources.heat import signals
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import Integer, List, Map, String

_NO_EFFECT = "Has no effect, as in Heat."


class AccessPolicy(ResourceType):
    name = "OS::Heat::AccessPolicy"
    properties = {"AllowedResources": List(required=True, doc="Names in the same template.")}

    def reference(self, row: Object) -> Json:
        return row.resource.rpartition("/")[2]


def _policies(user: Object) -> list[str]:
    """Their paths. As in Heat, a policy document is ignored."""
    prefix = user.resource.removesuffix(user.resource.rpartition("/")[2])
    return [prefix + each for each in user.properties.get("Policies", ()) if isinstance(each, str)]


class User(ResourceType):
    name = "AWS::IAM::User"
    properties = {
        "Policies": List(doc="Names of access policies. With none, the whole template is allowed."),
        "Path": String(doc=_NO_EFFECT),
        "Groups": List(doc=_NO_EFFECT),
        "LoginProfile": Map(
            {"Password": String(secret=True)}, doc="Refused: the user is not in Keystone."
        ),
    }

    def parts(self, properties: Properties, world: World) -> list[tuple[str, Properties]]:
        if properties.get("LoginProfile"):
            raise Refusal("LoginProfile is not supported: the user has keys, and no password")
        return []


class AccessKey(signals.Reachable):
    name = "AWS::IAM::AccessKey"
    properties = {
        "UserName": String(required=True),
        "Serial": Integer(doc="Change it to get a new key."),
        "Status": String(allowed=("Active", "Inactive")),
    }
    attributes = attributes(
        UserName=Attribute(read=lambda row, *_: row.properties["UserName"]),
        SecretAccessKey=Attribute(read=lambda row, *_: row.data[signals.SECRET], secret=True),
    )
    takes_signals = False

    def aliases(self, row: Object) -> tuple[str, ...]:
        return () if row.properties.get("Status") == "Inactive" else super().aliases(row)

    def create(self, row: Object, world: World) -> Write | None:
        signals.require_site(row, world)
        user = world.ours(row.properties["UserName"])
        if user is None or user.type != User.name:
            raise Refusal(f"could not find user {row.properties['UserName']} in this stack")
        return None

    def created_id(self, row: Object, reply: Json) -> str:
        return str(row.data[signals.ACCESS_KEY])


def allowed_to(key: Object, rows: dict[str, Object]) -> list[str]:
    """The paths that every policy of the key's user allows. `rows` are the stack's, by path."""
    user = next((row for row in rows.values() if row.id == key.properties["UserName"]), None)
    if user is None:
        return []
    level = user.resource.rpartition("/")[0]
    paths = [path for path in rows if path.rpartition("/")[0] == level]
    for policy in map(rows.get, _policies(user)):
        names = policy.properties.get("AllowedResources", ()) if policy else ()
        paths = [path for path in paths if path.rpartition("/")[2] in names]
    return paths
