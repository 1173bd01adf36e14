"""The manual's commands work as written, and its examples build."""

import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import click
import pytest

from heatproof.cli.gather import gather
from heatproof.cli.main import heatproof
from tests.clients import COMMAND
from tests.docs.pages import PAGES, is_run, status_of, words_of
from tests.docs.shell import Shell
from tests.engine.kit import done
from tests.simulation.world import World
from tests.support import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))


def parse(command, words):
    context = command.make_context(
        command.name, words[:1] if hasattr(command, "commands") else words
    )
    if isinstance(command, click.Group):
        parse(command.get_command(context, words[0]), words[1:])


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_each_command_parses_and_the_files_that_it_names_exist(page):
    commands = page.commands()
    assert any(each.startswith("heatproof ") for each in commands)
    for command in commands:
        for path in re.findall(r"\b(?:examples|deploy)/[\w.-]+", command):
            assert (ROOT / path).exists(), command
        if command.startswith("heatproof "):
            with suppress(click.exceptions.Exit):
                parse(heatproof, words_of(command)[1:])


def shows(output, line):
    pattern = ".*".join(r"\s+".join(map(re.escape, part.split())) for part in line.split("…"))
    return re.search(pattern, output)


@pytest.mark.exhaustive
@pytest.mark.parametrize("page", PAGES, ids=str)
def test_each_command_runs_as_written(page, tmp_path, request):
    script = "\n".join([page.setup, *map(page.filled_in, page.commands())])
    if re.search(r"(?m)^openstack ", script) and not (COMMAND / "bin/openstack").exists():
        pytest.skip("`make test-docs` installs the openstack command")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    folders = [Path(sys.executable).parent, COMMAND / "bin", os.environ["PATH"]]
    environment = {"PATH": os.pathsep.join(map(str, folders)), "LANG": "C.UTF-8"}
    environment |= {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    if "$DATABASE" in script:
        environment["DATABASE"] = request.getfixturevalue("postgres").new_database()
    with Shell(tmp_path, environment) as shell:
        assert shell.run(page.setup or ":") == 0
        seen = 0
        for language, lines in page.blocks():
            if language == "text":
                printed, seen = shell.output[seen:], len(shell.output)
                assert [line for line in lines if not shows(printed, line)] == []
            elif language == "sh":
                type_in(shell, list(filter(is_run, map(page.filled_in, lines))))


def type_in(shell, commands):
    for command, following in zip(commands, [*commands[1:], ""], strict=False):
        assert not re.search(r"://(?!127\.0\.0\.1)", command), "give this address a stand-in"
        if "from another terminal" in following:  # So this one has to be left unfinished.
            job = f"{command.partition('#')[0]} --yes > job.log &"
            for line in ("heatproof cloud delay 600", job, "kill $!"):
                assert shell.type(line) == 0
            command = "heatproof cloud delay 0"
        assert shell.type(command) == status_of(command), command


@pytest.mark.exhaustive
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_builds_and_is_deleted(path):
    world = World()
    given = ["password=correct-horse"] if "hidden" in path.read_text() else []
    done(world.up(gather(str(path), [], given)))
    assert world.picture()
    world.down()
    assert world.picture() == {}
