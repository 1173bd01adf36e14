"""The dashboard: files for the browser in `static`, and the JSON that they ask for.

That JSON is no public API. It changes together with the pages.
"""

from heatproof.api.admission import Admission
from heatproof.api.call import Call, Reply


async def served_pages(call: Call, path: list[str], admission: Admission) -> Reply:
    """A service that nobody looks at imports no more than this."""
    from heatproof.web.dashboard import answer
    from heatproof.web.sessions import KeystoneGate

    return await answer(KeystoneGate(), call, path, admission)
