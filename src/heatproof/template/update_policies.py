"""What `update_policy` may hold, for each type that reads it."""

import re
from collections.abc import Mapping

from heatproof.template.schema import Integer, Map, Number, Property, String

_DURATION = r"PT(?:(\d{1,4})H)?(?:(\d{1,4})M)?(?:(\d{1,4})S)?"
_BATCH = {"max_batch_size": Integer(minimum=1), "pause_time": Number(minimum=0)}
_INSTANCES = Map(
    {
        "MinInstancesInService": Integer(minimum=0),
        "MaxBatchSize": Integer(minimum=1),
        "PauseTime": String(pattern=_DURATION),
    }
)
UPDATE_POLICIES: Mapping[str, Mapping[str, Property]] = {
    "OS::Heat::ResourceGroup": {
        "rolling_update": Map({**_BATCH, "min_in_service": Integer(minimum=0)}),
        "batch_create": Map(_BATCH),
    },
    **{
        f"OS::Heat::{kind}Deployment{plural}": {
            "rolling_update": Map(_BATCH),
            "batch_create": Map(_BATCH),
        }
        for kind in ("Software", "Structured")
        for plural in ("Group", "s")
    },
    "OS::Heat::AutoScalingGroup": {},
    "OS::Heat::InstanceGroup": {"RollingUpdate": _INSTANCES},
    "AWS::AutoScaling::AutoScalingGroup": {"AutoScalingRollingUpdate": _INSTANCES},
}


def seconds_in(duration: str) -> int:
    """Of one such as PT1M30S. Raises `ValueError`."""
    if (match := re.fullmatch(_DURATION, duration)) is None:
        raise ValueError(duration)
    hours, minutes, seconds = (int(each or 0) for each in match.groups())
    return 3600 * hours + 60 * minutes + seconds
