"""Takes the fenced commands out of a page of the manual, and says what each page needs.

A command exits 0, unless it ends with a comment such as `# Exits 3`. Each line of a `text` block
must have been printed since the last such block, with `…` standing for anything.
"""

import re
import shlex
import textwrap
from dataclasses import dataclass, field

from tests.support import ROOT

_FENCE = re.compile(r"^ *```(\w+)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
_DATABASE = "postgresql://heatproof@db/heatproof"
_AS_ADMIN = 'heatproof cloud up && eval "$(heatproof cloud env --admin)"'
# These install things or change the machine. `make test-install` and `.ci/run` cover the first.
_NOT_RUN = re.compile(r"make |pip |python3 -m venv |\. ~/|useradd |install |systemctl ")


@dataclass
class Page:
    """`stand_ins` replace what the reader has to fill in, and each address that is not ours."""

    path: str
    setup: str = ""
    stand_ins: dict[str, str] = field(default_factory=dict)

    def __str__(self):
        return self.path

    def blocks(self):
        """Pairs of a language and its lines."""
        for language, body in _FENCE.findall((ROOT / self.path).read_text()):
            body = textwrap.dedent(body).replace("\\\n", " ")
            lines = [line for line in body.splitlines() if line.strip()]
            if language == "console":
                language, lines = "sh", [line[2:] for line in lines if line.startswith("$ ")]
            yield language, lines

    def commands(self):
        return [line for language, lines in self.blocks() if language == "sh" for line in lines]

    def filled_in(self, command):
        for written, ours in self.stand_ins.items():
            command = command.replace(written, ours)
        return command


def is_run(command):
    return not (command.startswith("#") or _NOT_RUN.match(command))


def status_of(command):
    stated = re.search(r"# Exits (\d)", command)
    return int(stated[1]) if stated else 0


def words_of(command):
    """Up to any redirection."""
    words = shlex.split(command, comments=True)
    return words[: min([words.index(each) for each in (">", "|", "&") if each in words] or [None])]


def _endpoint(service):
    return (
        f"$(openstack service create --name {service} {service} >&2 && "
        f"openstack endpoint create {service} public http://127.0.0.1/ -f value -c id)"
    )


# Another heatproof stands in for Heat, and holds the stack.
_WITH_HEAT = f"""{_AS_ADMIN} &&
{{ HEATPROOF_HOME=heat heatproof serve --bind 127.0.0.1:0 --json > url & }} &&
until [ -s url ]; do sleep 0.2; done && openstack service create --name heat orchestration &&
openstack endpoint create --region RegionOne heat public "$(cut -d'"' -f4 url)/v1/%(project_id)s" &&
eval "$(heatproof cloud env)" && cp examples/database.yaml shop.yaml &&
echo 'parameters: {{password: correct-horse}}' > secrets.yaml &&
openstack stack create -t shop.yaml -e secrets.yaml shop &&
until openstack stack list | grep CREATE_COMPLETE; do sleep 1; done"""

PAGES = [
    Page(
        "README.md",
        stand_ins={
            "heatproof evacuate compute7": "heatproof cloud host kill host1 && "
            "heatproof cloud set host-timeout 2 && "
            "until heatproof evacuate host1 --dry-run; do sleep 1; done; heatproof evacuate host1"
        },
    ),
    Page("docs/tutorial.md"),
    Page(
        "docs/ci.md",
        setup="DATABASE_PASSWORD=correct-horse",
        stand_ins={_DATABASE: '"$DATABASE"', "export OS_CLOUD=production": ":"},
    ),
    Page("docs/moving-from-heat.md", setup=_WITH_HEAT),
    Page(
        "docs/service.md",
        setup=_AS_ADMIN,
        stand_ins={
            _DATABASE: '"$DATABASE"',
            "--bind 0.0.0.0:8004": "",
            "https://orchestration.example.org": "http://127.0.0.1",
            "ORCHESTRATION_ENDPOINT_ID": _endpoint("orchestration"),
            "CLOUDFORMATION_ENDPOINT_ID": _endpoint("cloudformation"),
        },
    ),
    Page(
        "docs/recovering-a-host.md",
        setup=f"{_AS_ADMIN} && openstack server create --image cirros --flavor m1.tiny --wait "
        "--no-network --availability-zone nova:host1 one && heatproof cloud host kill host1",
        stand_ins={
            "compute2": "host1",
            "# Repair and start the host.": "heatproof cloud host start host1 #",
        },
    ),
]
