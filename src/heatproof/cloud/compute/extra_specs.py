"""Flavors' properties. `scheduler` acts on those that ask something of a host."""

import re
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import flavors
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_HARDWARE = (
    r"cpu_(realtime(_mask)?|thread_policy|dedicated_mask|(max_)?(sockets|cores|threads))",
    r"numa_(nodes|cpus\.\d+|mem\.\d+)|(mem|ephemeral)_encryption(_model|_format)?|tpm_\w+",
    "hide_hypervisor_id|emulator_threads_policy|mem_page_size|locked_memory|boot_menu|pmem|pmu",
    "pci_numa_affinity_policy|vif_multiqueue_enabled|serial_port_count|watchdog_action",
    "(viommu|sound|usb)_model|virtio_packed_ring|redirected_usb_ports",
)
# The values that each name may have from 2.86 on. The first match counts.
_VALUES = {
    r"resources[\w-]*:[A-Z0-9_]+": "[0-9]+",
    r"trait[\w-]*:[A-Z0-9_]+": "required|forbidden",
    "hw:cpu_policy": "dedicated|shared|mixed",
    f"hw:({'|'.join(_HARDWARE)})": ".*",
    r"(hw|resources[\w-]*|trait[\w-]*):.*": None,
}


def _specs(value: Any) -> Any:
    """A number is taken as its text."""
    if isinstance(value, dict):
        value = {k: str(v) if type(v) in (int, float) else v for k, v in value.items()}
    return checks.metadata(value)


def _store(request: Request, flavor_id: str, given: Row) -> None:
    for name, value in given.items() if request.version >= 86 else ():
        allowed = next((v for known, v in _VALUES.items() if re.fullmatch(known, name)), ".*")
        if allowed is None:
            raise Refusal(400, f"Validation failed; {name!r} is not a valid extra spec.")
        if not re.fullmatch(allowed, value, re.DOTALL):
            raise Refusal(400, f"Validation failed; {value!r} is not a valid value for {name!r}.")
    flavor = flavors.find(request, flavor_id)
    request.state.flavors.update(flavor, _extra_specs=flavors.specs(flavor) | given)


def index(request: Request, flavor_id: str) -> Reply:
    return 200, {"extra_specs": flavors.specs(flavors.find(request, flavor_id))}


def create(request: Request, flavor_id: str) -> Reply:
    given = checks.member(request.json(), "extra_specs", _specs)
    _store(request, flavor_id, given)
    return 200, {"extra_specs": given}


def show(request: Request, flavor_id: str, key: str) -> Reply:
    specs = flavors.specs(flavors.find(request, flavor_id))
    if key not in specs:
        raise Refusal(404, f"Flavor {flavor_id} has no extra specs with key {key}.")
    return 200, {key: specs[key]}


def update(request: Request, flavor_id: str, key: str) -> Reply:
    given = checks.checked("extra_specs", request.json(), _specs)
    if list(given) != [key]:
        raise Refusal(400, "Request body and URI mismatch")
    _store(request, flavor_id, given)
    return 200, given


def delete(request: Request, flavor_id: str, key: str) -> Reply:
    show(request, flavor_id, key)
    flavor = flavors.find(request, flavor_id)
    kept = {name: value for name, value in flavors.specs(flavor).items() if name != key}
    request.state.flavors.update(flavor, _extra_specs=kept)
    return 200, None
