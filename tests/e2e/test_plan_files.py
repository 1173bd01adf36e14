"""The file of a saved plan. The released sample is sealed with a key of 32 zero bytes."""

from pathlib import Path

import pytest

from heatproof.cli import plan_files
from heatproof.model.errors import BadInput
from heatproof.store.sealing import Seal

SAMPLE = Path(__file__).with_name("released") / "plan-1.json"
SEAL = Seal(bytes(32))


def test_a_released_plan_opens_and_shows_no_secret():
    saved = plan_files.read(SAMPLE, SEAL)
    assert (saved.name, saved.operation, saved.status) == ("db", 1, "CREATE_COMPLETE")
    assert saved.goal.parameters == {"password": "second-s3cret", "size": "2"}
    assert (len(saved.reviewed.leaving), saved.reviewed.lasting) == (2, {"data", "server"})
    assert "s3cret" not in SAMPLE.read_text()


def test_no_part_can_be_altered(tmp_path):
    whole, path = SAMPLE.read_bytes(), tmp_path / "plan"
    start = whole.index(b'"sealed"')
    places = [*range(0, start, 23), *range(start, start + 24), *range(len(whole) - 12, len(whole))]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for content in (*flipped, whole + b"\n", whole[:-40], whole.replace(b'"replace"', b'"update"')):
        path.write_bytes(content)
        with pytest.raises(BadInput, match=r"altered|not a plan|has format"):
            plan_files.read(path, SEAL)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SAMPLE.read_bytes(), "another state's key"),
        (b'{"format": "heatproof-plan", "version": 2}', "has format '2'"),
        (b'{"format": "heatproof-plan", "version": 1, "sealed": 7}', "altered"),
        (b"heat_template_version: 2021-04-16", "not a plan"),
        (b"\xff\x00[", "not a plan"),
        (b"[" * 100_000, "not a plan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_refused(tmp_path, content, words):
    (tmp_path / "plan").write_bytes(content)
    with pytest.raises(BadInput, match=words):
        plan_files.read(tmp_path / "plan", Seal(b"k" * 32))
