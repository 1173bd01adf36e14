import pytest

from heatproof.model.values import UNKNOWN, Unknown
from heatproof.template.properties import PropertyError, normalise
from tests.template.kit import CATALOGUE, SERVER

BARE = {"flavor": "f", "locked": False}


@pytest.mark.parametrize(
    ("given", "normal"),
    [
        ({}, {}),
        ({"image": 7}, {"image": "7"}),
        ({"disk": "20", "weight": "0.5"}, {"disk": 20, "weight": 0.5}),
        ({"locked": "TRUE"}, {"locked": True}),
        ({"locked": None, "image": None}, {}),
        ({"network_id": "n"}, {"network": "n"}),
        ({"network_id": "n", "network": None}, {"network": "n"}),
        ({"metadata": {"a": None}}, {"metadata": {"a": None}}),
        (
            {"nics": [{"subnet_id": "s", "address": None}, None]},
            {"nics": [{"subnet": "s", "mtu": 1500}]},
        ),
        ({"mode": UNKNOWN, "nics": [UNKNOWN]}, {"mode": UNKNOWN, "nics": [UNKNOWN]}),
        ({"network_id": Unknown("net")}, {"network": Unknown("net")}),
    ],
)
def test_properties_come_out_in_one_form(given, normal):
    result = normalise(SERVER, {"flavor": "f", **given})
    assert result == BARE | normal
    assert normalise(SERVER, result) == result


@pytest.mark.parametrize(
    ("given", "at", "message"),
    [
        ({"flavor": None}, None, "Test::Server needs the property 'flavor'"),
        ({"imag": "i"}, "imag", "Test::Server has no property 'imag' (did you mean 'image'?)"),
        ({"image": 1.5}, "image",
         "image must be a string, not a decimal number (put it in quotes)"),
        ({"disk": "1.5"}, "disk", "disk must be a whole number, not this string"),
        ({"disk": 0}, "disk", "disk must be from 1 to 100"),
        ({"locked": 1}, "locked", "locked must be true or false, not a number"),
        ({"mode": "slow"}, "mode", "mode must be one of fast, safe"),
        ({"code": "abcde"}, "code", "code must have a length of at most 4"),
        ({"code": "ab1"}, "code", "code must match [a-z]+"),
        ({"nics": "a"}, "nics", "nics must be a list, not this string (put it between [ and ])"),
        ({"nics": [{}]}, "nics", "nics[0] needs the key 'subnet'"),
        ({"nics": [{"subnet": "s", "address": "x"}]}, "nics",
         "nics[0].address must be an IP address"),
        ({"network": "a", "network_id": "b"}, "network",
         "'network' and 'network_id' cannot be given at the same time (keep 'network')"),
        ({"image": "i", "disk": 1}, "disk", "image and disk cannot both be given"),
    ],
)  # fmt: skip
def test_a_fault_names_its_property(given, at, message):
    with pytest.raises(PropertyError) as raised:
        normalise(SERVER, {"flavor": "f", **given})
    assert (raised.value.property, str(raised.value)) == (at, message)


def test_null_is_a_value_for_a_property_that_takes_anything():
    assert normalise(CATALOGUE["OS::Heat::Value"], {"value": None}) == {}


def test_unknown_properties_are_each_unknown():
    assert normalise(SERVER, UNKNOWN) == dict.fromkeys(SERVER.properties, UNKNOWN)
