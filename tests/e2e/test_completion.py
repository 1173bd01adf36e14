"""Shell completion, with no cloud."""

import shutil
import subprocess

import pytest

from heatproof.model.goal import Document, Goal
from heatproof.model.stacks import Action, Event, Operation, Place, Stack
from heatproof.store.folder import open_store
from tests.support.cli import EXECUTABLE, Cli

_BASH = """eval "$(heatproof completion bash)"; COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDBREAKS=' :'
_heatproof_completion heatproof; echo "${COMPREPLY[*]}" """
_ZSH = """compdef() { :; }; compadd() { print -l ${(P)@[-1]}; }; eval "$(heatproof completion zsh)"
words=(${=1}); CURRENT=$#words; _heatproof_completion"""
_FISH = "heatproof completion fish | source; complete -C $argv[1]"


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with Cli(tmp_path_factory.mktemp("user"), {}) as cli:
        with open_store(cli.home) as store:
            for name in ("web", "db"):
                operation = Operation(number=1, action=Action.CREATE, goal=1, started_at=0)
                place = Place("", None, "project")
                stack = Stack(id=name, name=name, place=place, created_at=0, operation=operation)
                event = Event(at=0, operation=1, resource=None, status="")
                store.add(stack, Goal(Document("t", "")), event)
        yield cli


def offered(cli, line, **environment):
    words = {"COMP_WORDS": f"heatproof {line}", "COMP_CWORD": str(line.count(" ") + 1)}
    asked = {"_HEATPROOF_COMPLETE": "bash_complete", **words, **environment}
    return [each.partition(",")[2] for each in cli.run(environment=asked).stdout.split()]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rol", ["rollback"]),
        ("up web --pl", ["--plan"]),
        ("cloud host ki", ["kill"]),
        ("why ", ["db", "web"]),
        ("down --yes w", ["web"]),
        ("rollback web ", ["1"]),
        ("history web --diff ", ["1"]),
        ("history web --diff 1 ", ["1"]),
        ("types OS::Nova::Key", ["OS::Nova::KeyPair"]),
    ],
)
def test_what_is_offered(user, line, expected):
    assert offered(user, line) == expected
    assert not (user.home / "cloud").exists()


@pytest.mark.exhaustive
def test_it_creates_no_state_and_loads_nothing_heavy(user):
    assert offered(user, "show ", HEATPROOF_HOME=str(user.directory / "none")) == []
    assert not (user.directory / "none").exists()
    asked = {"_HEATPROOF_COMPLETE": "bash_complete", "COMP_WORDS": "h show w", "COMP_CWORD": "2"}
    for _ in range(2):  # The first may have to fill the cache.
        done = user.run(environment=asked, shell_setup="export PYTHONPROFILEIMPORTTIME=1")
    assert done.stdout == "plain,web\n"
    assert "heatproof.cli.home" in done.stderr
    assert not any(each in done.stderr for each in ("sqlalchemy", "aiohttp", "heatproof.resources"))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "shell",
    [["bash", "-c", _BASH, "-"], ["zsh", "-fc", _ZSH, "-"], ["fish", "-c", _FISH]],
    ids=lambda shell: shell[0],
)
def test_a_real_shell_runs_the_script(user, shell):
    if not shutil.which(shell[0]):
        pytest.skip(f"{shell[0]} is not installed")
    environment = user.environment | {"PATH": f"{EXECUTABLE.parent}:{user.environment['PATH']}"}
    type = "KeyPair" if shell[0] == "bash" else "OS::Nova::KeyPair"  # Bash replaces the last part.
    for line, expected in (("show w", "web"), ("types OS::Nova::Key", type)):
        done = subprocess.run([*shell, f"heatproof {line}"], env=environment, capture_output=True)
        assert done.stdout.decode().split() == [expected], done.stderr
