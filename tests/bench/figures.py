"""Prints figures and verdicts, and keeps them for the JSON file."""

from statistics import median

OURS = "Dorami"
recorded = []


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def with_spread(values):
    spread = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return number(median(values)) + spread


def verdict(row):
    if "target" not in row:
        return ""
    sign, outcome = ">=" if row["at_least"] else "<=", "met" if row["met"] else "MISSED"
    return f"  [target {sign} {number(row['target'])}: {outcome}]"


def line(row):
    return f"{row['what']}: {with_spread(row['values'])}{verdict(row)}"


def report(what, values, target=None, at_least=False):
    """Takes one value, or a list with one for each round. Their median is held against the target."""
    row = {"what": what, "values": values if isinstance(values, list) else [values]}
    if target is not None:
        value = median(row["values"])
        row |= {"target": target, "at_least": at_least, "met": value >= target if at_least else value <= target}
    recorded.append(row)
    print(line(row), flush=True)


def ratios(ours, theirs):
    """Round by round, so that a slow spell of the machine weighs on both sides."""
    return [mine / other for mine, other in zip(ours, theirs, strict=True)]


def compare(what, samples):
    """Shows one measure, given each contender's value in each round."""
    recorded.append({"what": what, "samples": samples})
    print(what)
    for name, values in samples.items():
        ratio = "" if name.startswith(OURS) else f"{OURS} over it: {with_spread(ratios(samples[OURS], values))}"
        print(f"  {name:<20}{with_spread(values):<36}{ratio}".rstrip(), flush=True)
