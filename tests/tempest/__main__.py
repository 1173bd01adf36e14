"""Run the modules closest to what an orchestrator calls. A skipped test counts as not passed."""

import argparse
import configparser
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from heatproof.cloud import control
from tests.support.api import Api

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
VENV = CACHE / "heatproof-tempest"
PACKAGE = "tempest==47.0.0"
NEEDED = 0.85
# It logs in to the guest, and has no switch for that. It counts as not passed.
NEEDS_SSH = "ServerActionsV293TestJSON.test_rebuild_volume_backed_server"
MODULES = {
    "identity.v3": "tokens catalog api_discovery application_credentials ec2_credentials",
    "image.v2": "images images_negative versions",
    "network": "networks networks_negative ports routers routers_negative floating_ips "
    "floating_ips_negative security_groups security_groups_negative allowed_address_pair "
    "extensions",
    "volume": "volumes_get volumes_list volumes_negative volumes_actions volumes_extend "
    "volume_metadata volumes_snapshots volumes_snapshots_list volumes_snapshots_negative",
    "compute.flavors": "flavors flavors_negative",
    "compute.keypairs": "keypairs keypairs_negative keypairs_v22",
    "compute.servers": "create_server create_server_multi_nic delete_server servers "
    "servers_negative servers_microversions list_server_filters server_metadata "
    "server_metadata_negative server_group server_actions attach_interfaces",
    "compute.volumes": "attach_volume attach_volume_negative",
}


def install():
    if not (VENV / "bin/tempest").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
        subprocess.run([VENV / "bin/pip", "install", "--quiet", PACKAGE], check=True)


def configure(folder, login):
    admin = Api(login)
    [public] = admin.list("network", "/networks", name="public")
    images = {row["name"]: row["id"] for row in admin.list("image", "/images")}
    shared_type = {"name": "multiattach", "extra_specs": {"multiattach": "<is> True"}}
    admin.post("volume", "/types", {"volume_type": shared_type})
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(sorted(HERE.glob("*.conf")))
    settings.read_dict(
        {
            "DEFAULT": {"log_file": folder / "tempest.log"},
            "oslo_concurrency": {"lock_path": folder},
            "auth": {"admin_password": login["OS_PASSWORD"]},
            "identity": {"uri_v3": login["OS_AUTH_URL"]},
            "compute": {"image_ref": images["cirros"], "image_ref_alt": images["cirros-alt"]},
            "compute-feature-enabled": {"volume_multiattach": "true"},
            "volume": {"volume_type_multiattach": shared_type["name"]},
            "network": {"public_network_id": public["id"]},
        }
    )
    with (folder / "tempest.conf").open("w") as file:
        settings.write(file)


def run(folder, modules, pattern):
    command = [VENV / "bin/python", "-W", "ignore", "-P", HERE / "inside.py", pattern, *modules]
    environment = {**os.environ, "TEMPEST_CONFIG_DIR": str(folder)}
    printed = subprocess.check_output(command, cwd=folder, env=environment, text=True)
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the modules whose names contain one of these")
    parser.add_argument("-k", default="", help="and the tests whose names contain this")
    parser.add_argument("--jobs", type=int, default=4)
    arguments = parser.parse_args()
    modules = [f"tempest.api.{a}.test_{b}" for a, names in MODULES.items() for b in names.split()]
    modules = [m for m in modules if any(word in m for word in arguments.only or [""])]
    shares = filter(None, (modules[n :: arguments.jobs] for n in range(arguments.jobs)))
    install()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(arguments.jobs) as pool:
        folder = Path(name)
        try:
            configure(folder, control.start(folder / "cloud").environment(admin=True))
            parts = pool.map(lambda share: run(folder, share, arguments.k), shares)
            results = [result for part in parts for result in part]
            print((folder / "cloud" / control.LOG).read_text(), end="")
        finally:
            control.stop(folder / "cloud")
    for result in sorted(results, key=lambda each: (each["outcome"], each["test"])):
        if result["outcome"] != "pass":
            print(f"--- {result['outcome']} {result['test']}\n{result['detail'].strip()}")
    counts = Counter((each["test"].split(".")[2], each["outcome"]) for each in results)
    for service in sorted({service for service, _ in counts}):
        print(service, *(f"{counts[service, how]} {how}" for how in ("pass", "skip", "fail")))
    passed = sum(each["outcome"] == "pass" for each in results)
    print(f"{passed} of {len(results)} tests pass.")
    failed = any(each["outcome"] == "fail" and NEEDS_SSH not in each["test"] for each in results)
    return int(failed or not results or passed < NEEDED * len(results))


if __name__ == "__main__":
    sys.exit(main())
