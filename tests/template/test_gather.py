"""Reading files and URLs, and the `validate` command."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from heatproof.cli.gather import gather
from heatproof.cli.validate import validate
from heatproof.model.errors import BadInput
from heatproof.template import limits
from heatproof.template.load import load
from tests.template.kit import CATALOGUE, HEAD, STACK

MAIN = f"""{HEAD}description: café
parameters:
  size: {{type: number, hidden: false}}
resources:
  kid: {{type: My::Kid}}
outputs:
  text:
    value: |
      one
      two
  size: {{value: {{get_param: size}}}}
"""
KID = HEAD + "outputs: {o: {value: {get_file: ../boot é.sh}}}\n"
ENVIRONMENT = "parameters: {size: 3}\nresource_registry: {My::Kid: ../app/lib/kid.yaml}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    files = {"app/main.yaml": MAIN, "app/lib/kid.yaml": KID, "app/boot é.sh": "#!/bin/sh\n"}
    for name, text in (files | {"envs/prod.yaml": ENVIRONMENT}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HEATPROOF_LIMITS", raising=False)
    yield tmp_path
    limits.use(limits.Limits())


def usual():
    return gather("app/main.yaml", ["envs/prod.yaml"], [])


def test_files_are_followed_and_keyed_from_the_templates_folder():
    goal = gather("app/main.yaml", ["envs/prod.yaml"], ["a=1", "b=x=y;z", "a=2"], ["t"])
    assert (goal.template.name, goal.environments[0].name) == ("main.yaml", "../envs/prod.yaml")
    assert sorted(goal.files.values()) == ["#!/bin/sh\n", KID]
    assert (goal.parameters, goal.tags) == ({"a": "2", "b": "x=y;z"}, ("t",))


def test_a_goal_does_not_depend_on_how_its_path_is_spelt(folder, monkeypatch):
    first = usual()
    (folder / "link").symlink_to("app")
    monkeypatch.chdir(folder / "envs")
    assert gather("../link/./main.yaml", [str(folder / "envs/prod.yaml")], []) == first
    assert gather((folder / "app/main.yaml").as_uri(), ["prod.yaml"], []) == first


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: f"---\n{text}...\n".encode(),
        lambda text: text.replace("3}", "'3'}").replace("false", '"false"').encode(),
    ],
)
def test_files_as_people_save_them_give_the_same_result(folder, save):
    (folder / "app/main.yaml").write_bytes(save(MAIN))
    (folder / "app/lib/kid.yaml").write_bytes(save(KID))
    (folder / "envs/prod.yaml").write_bytes(save(ENVIRONMENT))
    template = load(usual(), CATALOGUE, stack=STACK)
    assert [output.value.known for output in template.outputs.values()] == ["one\ntwo\n", 3]
    assert (template.description, template.parameters["size"].hidden) == ("café", False)


def test_a_binary_file_comes_in_base64_as_from_heats_client(folder):
    (folder / "app/boot é.sh").write_bytes(b"\x89PNG")
    assert "iVBORw==" in usual().files.values()


@pytest.mark.parametrize(
    ("template", "parameters", "message"),
    [
        ("app/mian.yaml", [], "no such file or directory\n  hint: did you mean 'main.yaml'"),
        ("app", [], "cannot read app: is a directory"),
        ("latin.yaml", [], "line 2 is not UTF-8 text"),
        ("/dev/zero", [], "the limit file_bytes"),
        ("ftp://127.0.0.1/t.yaml", [], "only http, https and file URLs"),
        ("app/main.yaml", ["a=1", "hunter2"], "parameter 2 is not of that form"),
    ],
)
def test_what_cannot_be_read_names_the_cause(folder, template, parameters, message):
    (folder / "latin.yaml").write_bytes(MAIN.encode("latin-1"))
    with pytest.raises(BadInput, match=message):
        gather(template, [], parameters)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("files=1", "the limit files is 1"),
        ("nesting=50, total_bytes=300", "the limit total_bytes is 300"),
        ("size=1", "there is no limit 'size'"),
        ("files=0", "whole number above 0"),
    ],
)
def test_limits_come_from_the_environment(monkeypatch, setting, message):
    monkeypatch.setenv("HEATPROOF_LIMITS", setting)
    with pytest.raises(BadInput, match=message):
        usual()


@pytest.fixture
def site(folder):
    ending = threading.Event()

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/slow-headers":
                with suppress(OSError):
                    self.wfile.write(b"HTTP/1.0 200 OK\r\nServer: ")
                    while not ending.wait(0.1):
                        self.wfile.write(b"x")
                return
            local = f"{HEAD}description: {{get_file: '{folder.as_uri()}/envs/prod.yaml'}}"
            pages = {"/a/t.yaml": HEAD + "description: {get_file: é b}", "/a/%C3%A9%20b": "b"}
            page = (pages | {"/local.yaml": local}).get(self.path)
            self.send_response(200 if page or self.path in ("/endless", "/slow", "/cut") else 404)
            if self.path == "/cut":
                self.send_header("Content-Length", "100")
            self.end_headers()
            with suppress(OSError):
                self.wfile.write((page or "#").encode())
                while self.path == "/endless":
                    self.wfile.write(b"#" * 65536)
                while self.path == "/slow" and not ending.wait(0.1):
                    self.wfile.write(b"#")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}"
        ending.set()
        server.shutdown()
        thread.join()


@pytest.mark.parametrize("kid", [
    "{type: AWS::CloudFormation::Stack, properties: {TemplateURL: {get_param: url}}}",
    "{type: OS::Heat::ResourceGroup, properties: {resource_def: {type: {get_param: url}}}}",
])  # fmt: skip
def test_a_templates_url_may_come_from_a_parameter(site, folder, kid):
    text = f"{HEAD}parameters: {{url: {{type: string}}}}\nresources: {{kid: {kid}}}"
    (folder / "outer.yaml").write_text(text)
    files = gather(str(folder / "outer.yaml"), [], [f"url={site}/a/t.yaml"]).files
    assert files.keys() == {f"{site}/a/t.yaml", f"{site}/a/é b"}


def test_paths_in_a_fetched_template_are_relative_to_its_url(site):
    assert gather(f"{site}/a/t.yaml", [], []).files == {f"{site}/a/é b": "b"}


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/missing", "the server answered 404"),
        ("/endless", "the limit file_bytes"),
        ("/slow", "the limit fetch_seconds is 1"),
        ("/slow-headers", "the limit fetch_seconds is 1"),
        ("/cut", "closed before the end"),
        ("/local.yaml", "may name only other URLs"),
    ],
)
def test_fetching_is_bounded(site, monkeypatch, path, message):
    if path.startswith("/slow"):
        monkeypatch.setenv("HEATPROOF_LIMITS", "fetch_seconds=1")
    with pytest.raises(BadInput, match=message):
        gather(site + path, [], [])


def run(*arguments):
    return CliRunner().invoke(validate, ["-t", "app/main.yaml", *arguments])


def test_validate_accepts_a_sound_template():
    result = run("-e", "envs/prod.yaml", "--strict")
    assert (result.exit_code, result.output) == (0, "app/main.yaml is valid\n")


def test_validate_tells_of_missing_files_along_with_other_mistakes(folder):
    (folder / "app/boot é.sh").unlink()
    result = run("-e", "envs/prod.yaml", "-P", "size=big")
    assert result.exit_code == 2
    assert [line for line in result.stderr.splitlines() if line[0] != " "] == [
        "app/lib/kid.yaml:2:33: cannot read ../boot é.sh: no such file or directory",
        "app/main.yaml:4:3: parameter 'size' must be a number, but is 'big'",
        "app/main.yaml is not valid: 2 errors",
    ]


def test_strict_makes_a_warning_an_error(folder):
    (folder / "app/main.yaml").write_text(HEAD + "description: a\ndescription: b\n")
    assert (run().exit_code, run().stdout) == (0, "app/main.yaml is valid: 1 warning\n")
    result = run("--strict", "--json")
    assert result.exit_code == 2
    assert json.loads(result.stdout) == {
        "valid": False,
        "problems": [
            {
                "severity": "error",
                "message": "duplicate key 'description' replaces the one on line 2",
                "hint": "the last one wins; remove the other",
                "file": "app/main.yaml",
                "line": 3,
                "column": 1,
                "end_line": 3,
                "end_column": 12,
            }
        ],
    }


def test_validate_takes_several_templates():
    result = CliRunner().invoke(validate, ["app/lib/kid.yaml", "absent.yaml"])
    assert (result.exit_code, result.stdout) == (2, "app/lib/kid.yaml is valid\n")
    assert result.stderr.startswith("cannot read absent.yaml: no such file")
