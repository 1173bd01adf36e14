"""Nova's quotas, and what counts against them.

A limit comes from the narrowest scope that sets it: a user in a project, the project, or the class
`default`. A user must keep within the project's limits too.
"""

from base64 import b64decode

from heatproof.cloud import quotas
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal

DEFAULT_CLASS = "class default"


def key(*scope: str | None) -> str:
    """The id of a scope's row in `quotas`."""
    return " ".join(filter(None, ("compute", *scope)))


def stored(state: State, *scope: str | None) -> dict[str, int]:
    row = state.quotas.get(key(*scope))
    return dict(row["limits"]) if row else {}


def defaults(state: State) -> dict[str, int]:
    return quotas.DEFAULTS["compute"] | stored(state, DEFAULT_CLASS)


def of(state: State, project_id: str, user_id: str | None = None) -> dict[str, int]:
    own = stored(state, project_id, user_id) if user_id else {}
    return defaults(state) | stored(state, project_id) | own


def usage(state: State, project_id: str, user_id: str | None = None) -> dict[str, int]:
    servers, groups = (
        [row for row in table.where("project_id", project_id) if user_id in (None, row["user_id"])]
        for table in (state.servers, state.server_groups)
    )
    flavors = [server["flavor"] for server in servers if server["vm_state"] != "soft-delete"]
    return {
        "instances": len(flavors),
        "cores": sum(flavor["vcpus"] for flavor in flavors),
        "ram": sum(flavor["ram"] for flavor in flavors),
        "server_groups": len(groups),
    }


def check_room(
    state: State, project_id: str, user_id: str, fewest: int = 1, most: int = 1, **each: int
) -> int:
    """How many times `each` fits, up to `most`. Refuses if that is less than `fewest`."""
    for scope in (None, user_id):
        limits = of(state, project_id, scope)
        if not (names := [name for name in each if each[name] > 0 and limits[name] >= 0]):
            continue
        used = usage(state, project_id, scope)
        fitting = {name: (limits[name] - used[name]) // each[name] for name in names}
        if over := [name for name in names if fitting[name] < fewest]:
            wanted = {name: each[name] * fewest for name in over}
            asked, held, limit = (
                ", ".join(str(amounts[name]) for name in over) for amounts in (wanted, used, limits)
            )
            what = ", ".join(over)
            raise Refusal(
                403,
                f"Quota exceeded for {what}: Requested {asked}, but already used {held} of {limit} "
                f"{what}",
            )
        most = min(most, *fitting.values())
    return most


def check_size(state: State, project_id: str, user_id: str, flavor: Row, *count: int) -> int:
    each = {"cores": flavor["vcpus"], "instances": 1, "ram": flavor["ram"]}
    return check_room(state, project_id, user_id, *count, **each)


def check_metadata(state: State, project_id: str, metadata: Row) -> None:
    if 0 <= (limit := of(state, project_id)["metadata_items"]) < len(metadata):
        raise Refusal(403, f"Maximum number of metadata items exceeds {limit}")


def check_files(state: State, project_id: str, files: list[Row]) -> None:
    if not files:
        return
    limits = of(state, project_id)
    for name, amount in (
        ("injected_files", len(files)),
        ("injected_file_path_bytes", max(len(file["path"]) for file in files)),
        ("injected_file_content_bytes", max(len(b64decode(file["contents"])) for file in files)),
    ):
        if 0 <= limits[name] < amount:
            raise Refusal(403, f"Personality file limit exceeded: {name} is {limits[name]}.")
