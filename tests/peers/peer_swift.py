"""Swift, with one replica and its in-memory object server."""

from tests.peers import HERE

PACKAGES = ("swift==2.38.3", "keystonemiddleware")
SERVICE = "object-store"
CONTRACT = (
    *("tests/contract/test_object_store.py", "tests/e2e/test_swift_signal.py"),
    "tests/api/test_files_container.py",
)
TYPES = ("OS::Swift::", "AWS::S3::", "OS::Heat::SwiftSignal")
_PIPELINE = "catch_errors gatekeeper listing_formats tempurl authtoken keystoneauth copy"


def start(site):
    common = {"swift_dir": site.folder, "devices": site.folder, "mount_check": "false"}
    for kind, app in (("account", "account"), ("container", "container"), ("object", "mem_object")):
        main = {"use": f"egg:swift#{app}"}
        site.configure(f"{kind}.conf", {"DEFAULT": common, "app:main": main})
    names = [*_PIPELINE.split(), "versioned_writes"]
    filters = {name: {"use": f"egg:swift#{name}"} for name in names}
    filters["authtoken"] = site.authtoken | {
        "paste.filter_factory": "keystonemiddleware.auth_token:filter_factory",
        "delay_auth_decision": "true",
    }
    filters["keystoneauth"]["operator_roles"] = "admin, member"
    filters["versioned_writes"]["allow_versioned_writes"] = "true"
    site.configure(
        "proxy.conf",
        {
            "DEFAULT": common,
            "pipeline:main": {"pipeline": " ".join([*names, "proxy"])},
            "app:proxy": {"use": "egg:swift#proxy", "account_autocreate": "true"},
            **{f"filter:{name}": options for name, options in filters.items()},
        },
    )
    url = f"http://127.0.0.1:{(port := site.free_port())}"
    site.spawn("swift", "python", "-P", HERE / "inside_swift.py", port)
    site.await_answer(f"{url}/info")
    return f"{url}/v1/AUTH_%(project_id)s"


def _names(api, path=""):
    return [each["name"] for each in api.request(SERVICE, "GET", path).json or ()]


def held(api):
    return {name: _names(api, f"/{name.replace(' ', '%20')}") for name in _names(api)}


def guest(api):
    """Each handle gets one signal. The contract tests have the temporary URL's part in that."""
    for name in (name for name in _names(api) if " " not in name):
        reply = api.request(SERVICE, "GET", f"/{name}")
        if "x-versions-location" in reply.headers and not reply.json:
            api.request(SERVICE, "PUT", f"/{name}/signal", {"data": "done"})
