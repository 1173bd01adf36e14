"""Flags that several commands share."""

import math

import click

cloud_option = click.option("--os-cloud", metavar="NAME", help="The cloud in clouds.yaml to use.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
existing_option = click.option(
    "--existing", is_flag=True, help="Keep earlier parameter values that are not given again."
)
signal_address_option = click.option(
    "--signal-address", metavar="HOST:PORT", help="Listen here for guests, who must reach it."
)


def _refuse_nan(
    context: click.Context, option: click.Parameter, value: float | None
) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("nan is not a number of minutes")
    return value


timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e7, min_open=True),
    callback=_refuse_nan,
    metavar="MINUTES",
    help="Fail after this long. [default: 60]",
)
