"""One fix, and the measures of relations, in a terminal and as JSON."""

from dataclasses import asdict

from rich.console import Console, Group
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from upfix.api.relate import Evaluation
from upfix.api.show import Shown, branches_of
from upfix.model import Fix, Patch, Role
from upfix.publishing import published
from upfix.report.graph import Edge, edges, separate
from upfix.report.plain import affected_versions, count, one_line, short
from upfix.report.prose import print_next, print_wrapped
from upfix.store.fixes import severity_of

_ROLE_STYLES = {Role.REQUIRED: "bold green", Role.OPTIONAL: "cyan", Role.UNMERGED: "yellow", Role.REVERTED: "red"}
_DEEPEST = 6
_SUGGESTIONS = 5


def show_json(shown: Shown) -> dict[str, object]:
    version, shown = shown.explanation_version, published(shown)
    fix, explanation = shown.fix, shown.explanation
    return {
        **asdict(fix.advisory),
        "explanation": explanation.text,
        "explanation_author": explanation.author,
        "explanation_state": explanation.state,
        "explanation_version": version,
        "patches": [{**asdict(patch), "subject": patch.subject, "functions": patch.functions} for patch in fix.patches],
        "relations": fix.relations,
        "plan": [patch.commit for patch in shown.plan],
        "suggestions": fix.suggestions,
        "gaps": fix.gaps,
        "corrections": shown.corrections,
    }


def print_fix(out: Console, shown: Shown) -> None:
    fix, advisory, explanation = shown.fix, shown.fix.advisory, shown.explanation
    score = "no score" if advisory.cvss is None else f"{severity_of(advisory.cvss)} {advisory.cvss}"
    facts = [score, *advisory.cwes, *advisory.aliases, *map(short, fix.upstreams), *["withdrawn"] * advisory.withdrawn]
    out.print(Text.assemble((short(fix.id), "bold"), "  ", one_line(", ".join(facts))))
    if one_line(advisory.description) not in one_line(explanation.text):
        print_wrapped(out, advisory.description)
    if affected := affected_versions(advisory):
        _heading(out, "Affected")
    for line in affected:
        print_wrapped(out, line, 2)
    _heading(out, f"Explanation ({explanation.author}, {explanation.state}{', outdated' * explanation.outdated})")
    print_wrapped(out, explanation.text, 2)
    if fix.patches:
        _heading(out, "Patches" + f" (with {count(shown.corrections, 'correction')})" * bool(shown.corrections))
        for tree in _forest(fix):
            out.print(tree)
    _print_plan(out, shown)
    if fix.suggestions:
        _heading(out, "Suggestions (in no plan until you add them)")
        for suggestion in fix.suggestions[:_SUGGESTIONS]:
            print_wrapped(out, f"{suggestion.commit[:8]}  {suggestion.subject}", 2)
            print_wrapped(out, suggestion.reason, 4, "dim")
    out.print()
    if inferred := [patch.commit[:12] for patch in shown.plan if patch.certainty == "inferred"]:
        print_wrapped(out, "An inferred patch is upfix's best match: no source ties it to the advisory. Review it.")
        print_next(out, ["upfix", "correct", fix.id, "--confirm", *inferred])
    elif shown.plan or (affected and fix.upstreams and not fix.suggestions):
        print_next(out, ["upfix", "scan", "TREE", fix.id])
    elif fix.upstreams:
        print_next(out, ["upfix", "correct", fix.id, "--add", "COMMIT", *shown.upstream_option])


def print_evaluation(out: Console, evaluation: Evaluation) -> None:
    for method, rows in evaluation.tables.items():
        bad = evaluation.bad_replies[method]
        _heading(out, f"{method}: {count(evaluation.cases, 'case')}" + f", {bad} with no valid reply" * bool(bad))
        table = Table("Relation", box=None)
        for title in ("Labelled", "Precision", "Recall", "F1"):
            table.add_column(title, justify="right")
        for kind, row in rows.items():
            table.add_row(kind, str(row.labelled), *(f"{figure:.1f}" for figure in (row.precision, row.recall, row.f1)))
        out.print(table)


def _heading(out: Console, text: str) -> None:
    out.print(Text(f"\n{one_line(text)}", "bold"))


def _print_plan(out: Console, shown: Shown) -> None:
    if shown.plan:
        _heading(out, "Apply in this order" + f", for {shown.branch}" * bool(shown.branch))
    for number, patch in enumerate(shown.plan, 1):
        foreign = shown.branch and shown.branch not in patch.branches
        print_wrapped(out, f"{number}. {patch.commit[:8]} {patch.subject}" + " (not on that branch)" * bool(foreign), 2)
    if not shown.branch and len(branches := branches_of(shown.fix)) > 1:
        print_wrapped(out, f"--branch picks the mirrors for one of: {', '.join(branches)}", 2, "dim")
    if shown.fix.gaps:
        _heading(out, "Not collected")
    for gap in shown.fix.gaps:
        print_wrapped(out, f"{short(gap.upstream)}: {gap.reason}", 2)


def _forest(fix: Fix) -> list[Tree]:
    """Each patch hangs under the one that it merges, mirrors or builds on, and is written out once."""
    patches, links = {patch.commit: patch for patch in fix.patches}, edges(fix)
    drawn: set[str] = set()

    def grow(commit: str, via: Edge | None, depth: int) -> Tree:
        lead = Text(f"{via.label} " if via else "", "magenta")
        notes = [via.evidence] if via else []
        if commit in drawn or depth > _DEEPEST:
            return Tree(Group(lead + Text(commit[:8]), *(Text(note, "dim") for note in notes)))
        drawn.add(commit)
        if apart := separate(fix).get(commit):
            notes.append(f"separation ({apart.method}): in any order with the other separate patches")
        details = (Text(one_line(note), "dim") for note in [_whereabouts(patches[commit]), *notes])
        tree = Tree(Group(lead + _title(patches[commit]), *details), guide_style="dim")
        tree.children = [grow(edge.end, edge, depth + 1) for edge in links if edge.start == commit]
        return tree

    ends = {edge.end for edge in links}
    roots = sorted(patches, key=lambda commit: (patches[commit].role is Role.ANCILLARY, commit in ends))
    return [grow(commit, None, 0) for commit in roots if commit not in drawn]


def _title(patch: Patch) -> Text:
    role = (patch.role.value, _ROLE_STYLES.get(patch.role, "dim"))
    mark = (", inferred" if patch.certainty == "inferred" else "", "yellow")
    return Text.assemble((patch.commit[:8], "yellow"), " ", role, mark, "  ", one_line(patch.subject))


def _whereabouts(patch: Patch) -> str:
    places = [f"on {patch.branches[0]}"] if patch.branches else []
    places += [f"in {patch.release}"] if patch.release else []
    places += [f"changes {', '.join(patch.functions[:4])}"] if patch.functions and patch.role is Role.REQUIRED else []
    return "; ".join(filter(None, [", ".join(places), f"{patch.source}: {patch.reason}" if patch.reason else ""]))
