"""Draws the README's chart. It has no background, and its colours can be read on white and on black."""

from statistics import median
from xml.sax.saxutils import escape

from figures import OURS, number

PANELS = {
    "No-op tasks a second": "more",
    "/bin/true tasks a second": "more",
    "One task, median ms": "less",
    "Three regions at 300 a second, mean ms": "less",
}
DURABLE = {OURS, "Dorami, Python SDK", "Celery, durable", "Redis list"}
WIDTH, LABEL, BAR, ROW = 440, 165, 195, 20
STYLE = """text { font: 12px system-ui, sans-serif; fill: #737b85 }
.title { font-weight: 600; font-size: 13px }
rect { fill: #8b949e; fill-opacity: 0.55 }
.ours rect { fill: #2f81f7; fill-opacity: 1 }
.ours text { fill: #2f81f7; font-weight: 600 }"""


def panel(title, samples):
    """Its elements, with the best contender first."""
    better = PANELS[title]
    values = {name: median(rounds) for name, rounds in samples.items()}
    yield f'<text class="title" y="14">{escape(title)} ({better} is better)</text>'
    for row, name in enumerate(sorted(values, key=values.get, reverse=better == "more")):
        length = max(1, BAR * values[name] / max(values.values()))
        yield (
            f'<g class="{"ours" if name.startswith(OURS) else "peer"}" transform="translate(0 {26 + ROW * row})">'
            f'<text x="{LABEL - 8}" y="11" text-anchor="end">{escape(name)}{" *" if name in DURABLE else ""}</text>'
            f'<rect x="{LABEL}" width="{length:.1f}" height="14" rx="2"/>'
            f'<text x="{LABEL + length + 6:.1f}" y="11">{number(values[name])}</text></g>'
        )


def draw(rows):
    """Gives the SVG, or None until every panel has been measured."""
    samples = {row["what"]: row["samples"] for row in rows if "samples" in row}
    if not PANELS.keys() <= samples.keys():
        return None
    titles, elements, top = list(PANELS), [], 0
    for pair in (titles[:2], titles[2:]):
        for column, title in enumerate(pair):
            elements += [f'<g transform="translate({WIDTH * column} {top})">', *panel(title, samples[title]), "</g>"]
        top += 44 + ROW * max(len(samples[title]) for title in pair)
    elements.append(f'<text y="{top + 4}">* Syncs to disk before it answers. Medians, with 4 slots a worker.</text>')
    size = f'width="{2 * WIDTH}" height="{top + 12}" viewBox="0 0 {2 * WIDTH} {top + 12}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">\n<title>Dorami beside its peers</title>'
    return "\n".join([head, f"<style>\n{STYLE}\n</style>", *elements, "</svg>\n"])
