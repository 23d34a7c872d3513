"""What `train vqr` and `eval vqr` print, and the cross-attention map as SVG."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from upfix.learn.vqr.card import Card
from upfix.learn.vqr.results import LONG_FUNCTION, AttentionMap, Evaluation, Figure
from upfix.report.plain import one_line

_HEADINGS = {
    "exact_1": "Exact, beam 1",
    "exact_3": "Exact, beam 3",
    "exact_5": "Exact, beam 5",
    "bleu": "BLEU",
    "meteor": "METEOR",
    "applies": "Applies",
    "parses": "Parses",
}
_MOST_CWES = 15
_CELL, _MARGIN, _LONGEST_LABEL = 14, 150, 20


def print_card(out: Console, card: Card, folder: Path) -> None:
    for data in card.data:
        left_out = f"; {data.left_out:,} left out, in which no code changes" if data.left_out else ""
        held_out = f"; {data.held_out:,} held out" if data.held_out else ""
        out.print(one_line(f"For {data.use}: {data.pairs:,} pairs of {data.file}{left_out}{held_out}."))
    rows = (
        (stage.name, f"{stage.pairs:,}", f"{stage.steps:,}", f"{min(stage.validation_losses):.4f}", f"{stage.seconds}")
        for stage in card.stages
    )
    _table(out, ("Stage", "Pairs", "Steps", "Best validation loss", "Seconds"), rows)
    out.print(one_line(f"Saved in {folder}. Next: upfix eval vqr TEST_PAIRS --model {folder}"))


def print_evaluation(out: Console, found: Evaluation) -> None:
    overlap, locator, longest = found.overlap, found.locator, found.longest_lines
    left_out = f" ({found.left_out:,} left out, in which no code changes)" if found.left_out else ""
    out.print(
        f"{found.pairs:,} pairs{left_out}; {overlap.near_duplicate_share:.1f}% are near-duplicates of known ones."
    )
    if overlap.shared_ids or overlap.identical:
        leaks = f"{overlap.shared_ids:,} share an id and {overlap.identical:,} a function with the training data"
        out.print(f"These figures are inflated: {leaks}.", style="bold")
    if len(found.models) > 1:
        out.print(f"Mean ± standard deviation over {len(found.models)} models.")
    columns = (found.unlocated, found.located, found.nearest_fix)
    rows = [(heading, *(_number(column[key]) for column in columns)) for key, heading in _HEADINGS.items()]
    _table(out, ("%", "No location", "True location", "Nearest known fix"), rows)
    out.print("BLEU and METEOR compare the changed tokens. METEOR runs without stems or synonyms.")
    long = f"Top five, in the {found.long_pairs:,} of {LONG_FUNCTION} lines or more"
    hits = (
        (heading, _number(locator[f"top_{key}"]), *(_number(longest[f"{kind}_{key}"]) for kind in ("top", "chance")))
        for key, heading in {"1": "Top line", "5": "Top five", "5_long": long}.items()
        if f"top_{key}" in locator
    )
    _table(out, ("Holds a changed line, %", "Locator", "Longest lines", "Chance"), hits)
    out.print(f"With no location, the mask is active on {_number(found.mask_active)}% of the functions.")
    if found.by_cwe:
        weaknesses = (
            (row.cwe, f"{row.pairs:,}", _number(row.unlocated["exact_5"]), _number(row.located["exact_5"]))
            for row in found.by_cwe[:_MOST_CWES]
        )
        _table(out, ("Exact at beam 5, %", "Pairs", "No location", "True location"), weaknesses)
    if len(found.by_cwe) > _MOST_CWES:
        out.print(f"--format json has {len(found.by_cwe) - _MOST_CWES} more weaknesses.")


def attention_svg(attention: AttentionMap) -> str:
    """As in the paper: queries across, the function's words down, and the truly changed lines in red."""
    width, height = (_MARGIN + _CELL * (len(labels) + 1) for labels in (attention.queries, attention.words))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="monospace" '
        f'font-size="11"><title>Cross-attention on {_label(attention.id)}</title>',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for row, (word, vulnerable) in enumerate(zip(attention.words, attention.vulnerable, strict=True)):
        y, colour = _MARGIN + _CELL * row, "#b00020" if vulnerable else "#333"
        parts.append(f'<text x="{_MARGIN - 8}" y="{y + 11}" text-anchor="end" fill="{colour}">{_label(word)}</text>')
        parts += [f'<rect x="{_MARGIN - 5}" y="{y}" width="3" height="{_CELL}" fill="{colour}"/>'] * vulnerable
    for column, (query, weights) in enumerate(zip(attention.queries, attention.weights, strict=True)):
        x, highest = _MARGIN + _CELL * column, max(weights) or 1
        parts.append(f'<text transform="translate({x + 11} {_MARGIN - 6}) rotate(-90)">{_label(query)}</text>')
        parts += [
            f'<rect x="{x}" y="{_MARGIN + _CELL * row}" width="{_CELL}" height="{_CELL}" fill="#0b4f9c" '
            f'opacity="{weight / highest:.2f}"><title>{weight:.3f}</title></rect>'
            for row, weight in enumerate(weights)
            if weight >= highest / 50
        ]
    return "\n".join([*parts, "</svg>\n"])


def _label(text: str) -> str:
    return escape(one_line(text)[:_LONGEST_LABEL]) or "·"


def _number(figure: Figure) -> str:
    return f"{figure.mean:.1f}" + (f" ± {figure.spread:.1f}" if len(figure.values) > 1 else "")


def _table(out: Console, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = (Column(heading, justify="right") for heading in headings[1:])
    table = Table(headings[0], *columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(one_line, row))
    out.print()
    out.print(table)
