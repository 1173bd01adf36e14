"""`heatproof audit`."""

import sys
from collections.abc import Iterator

import click

from heatproof.cli import text
from heatproof.cli.as_admin import Duration, as_admin, cloud_option, json_option
from heatproof.recovery import audit as auditing

_FOUND_SOMETHING = 3


@click.command()
@click.option(
    "--stuck-after",
    type=Duration(),
    default=900,
    show_default=True,
    metavar="SECONDS",
    help="How long a live destination may take to rebuild a server.",
)
@cloud_option
@json_option
def audit(stuck_after: float, os_cloud: str | None, as_json: bool) -> None:
    """Find stuck evacuations and wrong allocations. It needs an admin, and changes nothing.

    Exits 3 if it finds something.
    """
    report = as_admin(os_cloud, lambda nova, _: auditing.audit(nova, stuck_after))
    if as_json:
        under_way = [
            {
                "migration_id": each.uuid, "server_id": each.server_id, "status": each.status,
                "source": each.source, "destination": each.destination,
            }
            for each in report.under_way
        ]  # fmt: skip
        checked = {"servers": report.servers, "providers": report.providers}
        text.print_json({"findings": report.findings, "under_way": under_way, "checked": checked})
    else:
        click.echo("\n".join(_lines(report)))
    sys.exit(_FOUND_SOMETHING if report.findings else 0)


def _lines(report: auditing.Report) -> Iterator[str]:
    for finding in report.findings:
        kind = click.style(finding.kind.replace("_", " "), fg="red", bold=True)
        yield f"{kind}: {text.plain(finding.problem)}"
        yield f"  remedy: {text.plain(finding.remedy)}\n"
    for move in report.under_way:
        yield text.plain(
            f"Under way: evacuation {move.uuid} of server {move.server_id} is {move.status}. "
            f"Keep {move.source} off until it ends."
        )
    count = len(report.findings)
    yield (
        f"{count or 'No'} finding{'s' * (count != 1)}. "
        f"Servers checked: {report.servers}. Providers checked: {report.providers}."
    )
