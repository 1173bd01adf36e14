"""Makes a message fit to store and show: one bounded line with no secret in it.

The cloud's errors can quote what we sent, so secrets are also removed by their value.
"""

import re

from heatproof.model.objects import Object
from heatproof.model.values import Json, Unknown
from heatproof.plan.graph import Graph
from heatproof.resources.base import ResourceType

LONGEST_MESSAGE = 1000
_SHORT = 6  # A secret shorter than this is removed only where it stands alone.
# What lets the holder of a URL signal, or use a trust. It is derived, so no row has its value.
_IN_URL = re.compile(r"(?<=[?&]Signature=)[\w%+/=]+|(?<=temp_url_sig=)\w+|(?<=://)\w+(?=:delete@)")


class Redactor:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._hidden: list[Json] = []
        self._learnt = 0  # Of those.

    def learn_goal(self, graph: Graph) -> None:
        """With the hidden parameters of nested stacks, even those that are expanded later."""
        if graph.hidden_values is not self._hidden:
            self._catch_up()
            self._hidden, self._learnt = graph.hidden_values, 0

    def _catch_up(self) -> None:
        self.learn(self._hidden[self._learnt :])
        self._learnt = len(self._hidden)

    def learn_row(self, kind: ResourceType, row: Object) -> None:
        """Of a structure that draws on a secret, only the secret's own value is known to be one."""
        for key in kind.secret_data:
            self.learn(row.data.get(key))
        declared = kind.properties or {}
        for key in row.secret:
            if key in declared and declared[key].refers_to:
                continue  # It holds an id by now.
            if isinstance(value := row.properties.get(key), str) and len(value) >= _SHORT:
                self.learn(value)

    def learn(self, value: Json) -> None:
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                self.learn(each)
        elif not isinstance(value, bool | Unknown | None) and (text := str(value).strip()):
            self._secrets |= {text, " ".join(text.split()), repr(text)[1:-1]}

    def value(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {key: self.value(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.value(each) for each in value]
        if isinstance(value, str) and value:
            self._catch_up()
            for secret in sorted((s for s in self._secrets if s in value), key=len, reverse=True):
                edge = r"(?<![\w.-]){}(?![\w-])" if len(secret) < _SHORT else "{}"
                value = re.sub(edge.format(re.escape(secret)), "******", value)
        return value

    def __call__(self, message: str) -> str:
        words = _IN_URL.sub("******", self.value(message)).split()
        line = "".join(filter(str.isprintable, " ".join(words)))
        return line if len(line) <= LONGEST_MESSAGE else line[: LONGEST_MESSAGE - 3] + "..."
