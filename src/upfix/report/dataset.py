"""What the dataset commands print."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

from upfix.report.plain import one_line, printable

if TYPE_CHECKING:
    from upfix.api.explain import Explained, PromptScore
    from upfix.api.export import Exported
    from upfix.api.import_ import Imported
    from upfix.api.review import ReviewItem
    from upfix.api.stats import Stats

_MOST_CWES = 15
_MOST_FAULTS = 10
_MOST_DIFF_LINES = 60


def print_exported(console: Console, exported: "Exported") -> None:
    sides = [side for side in ("all", "train", "validation", "test") if exported.rows[side]]
    rows = ", ".join(f"{exported.rows[side]:,} {side}".removesuffix(" all") for side in sides)
    console.print(f"Exported fixes: {exported.fixes:,}." + (f" Rows: {rows}." if rows else ""))
    for reason, number in exported.left_out.most_common():
        console.print(f"  {number:,} left out: {reason}")
    if exported.unread_files:
        console.print(f"  {exported.unread_files:,} files left out: the store lacks their content")
    if exported.functions_left_out:
        console.print("Of their functions:")
    for reason, number in exported.functions_left_out.most_common():
        console.print(f"  {number:,} left out: {reason}")
    for note in exported.notes:
        console.print(f"Note: {note}.")


def print_imported(console: Console, imported: "Imported") -> None:
    console.print(f"Imported fixes: {imported.stored:,} stored, {imported.unchanged:,} unchanged.")
    _print_faults(console, imported.skipped)


def print_explained(console: Console, done: "Explained") -> None:
    console.print(f"Explanations: {done.written:,} written, {done.kept:,} kept, {len(done.failed):,} failed.")
    _print_faults(console, [f"{name}: {reason}" for name, reason in done.failed.items()])


def print_prompt_scores(console: Console, scores: Sequence["PromptScore"]) -> None:
    rows = ((score.prompt, score.complete, score.partial, score.none, score.failed) for score in scores)
    _table(console, f"Traceability of {scores[0].model}", "Prompt|Complete|Partial|None|No reply", rows)


def print_stats(console: Console, stats: "Stats") -> None:
    console.print(f"Advisories: {stats.advisories:,}. Patches: {stats.patches:,}. Upstreams: {stats.upstreams:,}.")
    if not stats.languages:
        console.print("No fix has a patch yet. Next: upfix collect --upstream URL")
        return
    sizes = (
        (row.language, row.fixes, row.commits, row.functions, row.mean_files, row.mean_hunks, row.mean_lines)
        for row in stats.languages
    )
    _table(console, "By language", "Language|Fixes|Commits|Functions|Files/fix|Hunks/fix|Lines/fix", sizes)
    cwes = ((f"{row.cwe} {row.name}", row.fixes, f"{row.share:.1%}") for row in stats.cwes[:_MOST_CWES])
    if stats.cwes:
        _table(console, f"The commonest of {len(stats.cwes)} weaknesses", "Weakness|Fixes|Share", cwes)
    messages = (
        (
            *(row.language, row.commits, row.poor_messages),
            f"{row.mean_message:.0f} ({row.median_message:.0f})",
            f"{row.mean_explanation:.0f} ({row.median_explanation:.0f})",
        )
        for row in stats.languages
    )
    _table(console, "Messages, with mean (median) characters", "Language|Commits|Poor|Message|Explanation", messages)
    if stats.analyser:
        flagged = ((row.language, row.fixes, row.flagged, f"{row.share:.1%}") for row in stats.analyser.languages)
        title = f"Flagged on the changed lines, by {stats.analyser.results:,} results in all"
        _table(console, title, "Language|Fixes|Flagged|Share", flagged)


def print_review_item(console: Console, item: "ReviewItem") -> None:
    explanation = item.explanation
    console.print(one_line(f"{item.fix.id} {' '.join(item.fix.advisory.cwes)}"), style="bold")
    console.print(one_line(item.fix.advisory.description)[:600])
    for patch in item.fix.patches:
        quality = item.messages[patch.commit]
        console.print(one_line(f"{patch.commit[:10]} {patch.subject}" + f" [{quality} message]" * (quality != "ok")))
    lines = printable(item.diff).splitlines()
    for line in lines[:_MOST_DIFF_LINES]:
        console.print(f"  {line}", style={"+": "green", "-": "red"}.get(line[:1]), no_wrap=True, overflow="ellipsis")
    if len(lines) > _MOST_DIFF_LINES:
        console.print(f"  ... {len(lines) - _MOST_DIFF_LINES:,} more lines")
    notes = f"{explanation.author}; {explanation.state}" + "; the patches have changed since" * explanation.outdated
    console.print(f"\nExplanation ({one_line(notes)}):", style="bold")
    console.print(printable(explanation.text))
    if item.untraced:
        console.print(f"In no patch: {one_line(', '.join(item.untraced))}", style="yellow")


def review_json(item: "ReviewItem") -> dict[str, object]:
    explanation = item.explanation
    verdict = {"author": explanation.author, "state": explanation.state, "outdated": explanation.outdated}
    return {
        "id": item.fix.id,
        "text": explanation.text,
        **verdict,
        "untraced": item.untraced,
        "messages": item.messages,
    }


def _print_faults(console: Console, faults: Sequence[str]) -> None:
    for fault in faults[:_MOST_FAULTS]:
        console.print(f"  {one_line(fault)}")
    if len(faults) > _MOST_FAULTS:
        console.print(f"  and {len(faults) - _MOST_FAULTS:,} more, which --format json lists")


def _table(console: Console, title: str, headers: str, rows: Iterable[Sequence[str | float]]) -> None:
    first, *others = headers.split("|")
    table = Table(first, *(Column(name, justify="right") for name in others), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    console.print(f"\n{one_line(title)}", style="bold")
    console.print(table)


def _cell(value: str | float) -> str:
    return one_line(value) if isinstance(value, str) else f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"
