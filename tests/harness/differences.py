"""How the contents of two fabrics differ, as rows of a short table."""
import itertools
from collections import Counter, defaultdict
from typing import Iterable, NamedTuple

from harness.layouts import Values


class Block(NamedTuple):
    """One attribute of one node or port."""
    attribute: str
    node: str
    kind: str
    values: Values


class Difference(NamedTuple):
    """Of a table, 'field' lists the entries that differ, as in VL[1-3,7], and the values are those
    of these entries, where 15*3 is three times 15. An entry that one side lacks is "none".
    """
    attribute: str
    field: str
    kind: str
    peer: str
    fm: str


def runs(indexes: list[int]) -> str:
    groups = [[index for _, index in run] for _, run in
              itertools.groupby(enumerate(indexes), lambda pair: pair[1] - pair[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else f"{run[0]}" for run in groups)


def spell(values: Iterable[int | None]) -> str:
    words = ("none" if v is None else str(v) if v < 4096 else hex(v) for v in values)
    counted = [(word, len(list(run))) for word, run in itertools.groupby(words)]
    return ",".join(f"{word}*{count}" if count > 1 else word for word, count in counted)


def compare(of_peer: list[Block], of_fm: list[Block]) -> Counter[Difference]:
    found: Counter[Difference] = Counter()
    for theirs, ours in zip(of_peer, of_fm, strict=True):
        assert theirs[:3] == ours[:3]
        differing: dict[str, list[int | None]] = defaultdict(list)
        for name, index in theirs.values | ours.values:
            if theirs.values.get((name, index)) != ours.values.get((name, index)):
                differing[name].append(index)
        for name, indexes in differing.items():
            entries = runs([index for index in indexes if index is not None])
            peer, fm = (spell(block.values.get((name, index)) for index in indexes)
                        for block in (theirs, ours))
            field = f"{name}[{entries}]" if entries else name
            found[Difference(ours.attribute, field, ours.kind, peer, fm)] += 1
    return found


def tabulate(differences: Counter[Difference]) -> str:
    """Kinds of port that differ alike share a row."""
    kinds: dict[Difference, Counter[str]] = defaultdict(Counter)
    for difference, count in sorted(differences.items()):
        kinds[difference._replace(kind="")][difference.kind] += count
    rows = [("attribute", "field", "kind of port", "peer", "fm", "count")]
    rows += [(*row._replace(kind=",".join(counts)), str(counts.total()))
             for row, counts in kinds.items()]
    widths = [min(max(map(len, column)), 36) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def complaints(found: Counter[Difference], listed: Iterable[str]) -> str:
    """'listed' are rows as `tabulate` prints them, less the count. Each must be found."""
    expected = {Difference(attribute, field, kind, peer, fm)
                for attribute, field, kinds, peer, fm in map(str.split, listed)
                for kind in kinds.split(",")}
    tables = {"These differ": Counter({row: found[row] for row in found.keys() - expected}),
              "These are listed, but were not found": Counter(expected - found.keys())}
    return "\n".join(f"{title}:\n{tabulate(rows)}" for title, rows in tables.items() if rows)
