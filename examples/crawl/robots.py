"""Reads robots.txt. Python's own urllib.robotparser knows no wildcards, and so allows what many sites forbid."""

from urllib.parse import unquote


def matches(pattern: str, target: str) -> bool:
    """`*` stands for any text, and a closing `$` for the end. A regular expression could take exponential time."""
    first, *rest = unquote(pattern.removesuffix("$") if pattern.endswith("$") else pattern + "*").split("*")
    if not rest:
        return target == first
    if not target.startswith(first):
        return False
    target = target[len(first) :]
    for piece in rest[:-1]:
        if piece not in target:
            return False
        target = target[target.index(piece) + len(piece) :]
    return target.endswith(rest[-1])


class Robots:
    """The rules for `agent`, or else those for `*`."""

    def __init__(self, text: str, agent: str) -> None:
        groups: dict[str, list[tuple[str, bool]]] = {}
        agents: set[str] = set()
        has_rules = False
        for line in text.lstrip("\ufeff").splitlines():
            name, _, value = line.partition("#")[0].partition(":")
            name, value = name.strip().lower(), value.strip()
            if name == "user-agent":
                if has_rules:
                    agents, has_rules = set(), False
                if value.lower() in (agent, "*"):
                    agents.add(value.lower())
                    groups.setdefault(value.lower(), [])
            elif name in ("allow", "disallow"):
                has_rules = True
                for each in agents if value else ():
                    groups[each].append((value, name == "allow"))
        self._rules = groups.get(agent, groups.get("*", []))

    def allows(self, target: str) -> bool:
        """`target` is a path and its query. The longest rule that matches decides, and a tie allows."""
        found = ((len(pattern), allowed) for pattern, allowed in self._rules if matches(pattern, unquote(target)))
        return max(found, default=(0, True))[1]
