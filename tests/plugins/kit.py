"""The files of docs/plugins.md, and a quick way to install a package."""

import re
import shutil

from tests.support import ROOT

PAGE = (ROOT / "docs" / "plugins.md").read_text()
# Each block that follows a paragraph which starts with a file's name.
FILES = dict(re.findall(r"(?ms)^`([\w.]+)` [^\n]*:\n\n```\w+\n(.*?)^```", PAGE))
[COMMANDS] = re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE)
GROUP = {"Acme::AddressGroup": "acme:AddressGroup"}


def install(folder, package, types, **modules):
    """Leaves in the folder what pip would."""
    (info := folder / f"{package}-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in types.items()]
    (info / "entry_points.txt").write_text("\n".join(["[heatproof.resource_types]", *lines]))
    for name, text in modules.items():
        (folder / f"{name}.py").write_text(text)


def uninstall(folder, package):
    shutil.rmtree(folder / f"{package}-1.0.dist-info")
