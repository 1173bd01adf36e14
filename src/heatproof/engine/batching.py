"""One list that stands in for the reads of many objects."""

import re
from collections.abc import Iterator
from itertools import takewhile

from heatproof.model.objects import State
from heatproof.model.requests import Outcome, Read, Reply
from heatproof.plan.facts import Facts
from heatproof.resources.base import name_of
from heatproof.resources.collections import BY_NOUN, SERVERS, VOLUMES, Collection

_IDS_PER_QUERY = 40
_LISTED_PER_READ = 10  # About so many entries of a list cost the cloud what one read does.
_LONGEST_PAGE = 1000
# These list an object just as they show it.
_LISTED = {
    (each.service, each.path): each
    for each in BY_NOUN.values()
    if each.service == "network" or each in (SERVERS, VOLUMES)
}


def collection_of(read: Read) -> Collection | None:
    """For the plain read of an object that a list could show."""
    path, _, id = read.path.rpartition("/")
    collection = _LISTED.get((read.service, path))
    return collection if collection and "%" not in id and read == collection.item(id) else None


def id_in(read: Read) -> str:
    return read.path.rpartition("/")[2]


def lists(
    collection: Collection, reads: list[Read], facts: Facts
) -> Iterator[tuple[Read, list[Read]]]:
    """Each list, with the reads that it may answer.

    Only Neutron filters by several ids. Nova and Cinder are asked for one page, newest first.
    """
    if collection.service == "network":
        for start in range(0, len(reads), _IDS_PER_QUERY):
            some = reads[start : start + _IDS_PER_QUERY]
            query = tuple(("id", id_in(read)) for read in some)
            yield Read("network", collection.path, query, collection.listing), some
        return
    query = (("limit", str(min(len(reads) * _LISTED_PER_READ, _LONGEST_PAGE))),)
    if collection is SERVERS and (prefix := _name_prefix(reads, facts)):
        query += (("name", f"^{prefix}"),)
    path = collection.path + collection.list_suffix
    yield Read(collection.service, path, query, None, collection.microversion), reads


def is_cut_short(collection: Collection, listing: Read, reply: Reply) -> bool:
    """Whether it is one page of several. A cloud may give fewer than it was asked for."""
    return listing.listing is None and bool((reply.body or {}).get(f"{collection.listing}_links"))


def is_gone(read: Read, facts: Facts) -> bool:
    """For an object that a whole list lacks, which by itself proves nothing.

    It does once the cloud has agreed to delete the object. Nova lists no soft-deleted server.
    """
    return read.service != SERVERS.service and any(
        row.state is State.DELETING and row.intent and row.intent.outcome is Outcome.OK
        for row in facts.rows(("id", id_in(read)))
    )


def _name_prefix(reads: list[Read], facts: Facts) -> str:
    """Nova takes it as a pattern. A name that draws on a secret is kept out of the URL."""
    rows = [row for read in reads for row in facts.rows(("id", id_in(read)))]
    names = [name_of(row) for row in rows if not row.external and "name" not in row.secret]
    columns = takewhile(lambda letters: len({*letters}) == 1, zip(*names, strict=False))
    return re.split(r"[^A-Za-z0-9_-]", "".join(letters[0] for letters in columns))[0]
