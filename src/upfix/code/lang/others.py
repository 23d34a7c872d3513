"""Languages with no grammar, of which only the comments, the strings and the kind of block are known."""

from upfix.code.lang.base import HASH_COMMENTS, Language

SETTINGS = Language(
    "Settings",
    ".yml .yaml .toml .cfg .conf .cmake .am .ac .mk",
    HASH_COMMENTS,
    statements_end_at="line",
    blocks="lines",
)
PLAIN = Language("Text", "", rb"<!--.*?(?:-->|\Z)|\{\#\s.*?\#\}|<%--.*?--%>", rb"(?!)", "line", "lines")
OTHERS = (
    Language("Kotlin", ".kt .kts", statements_end_at="line"),
    Language("Scala", ".scala", statements_end_at="line"),
    Language("Swift", ".swift", statements_end_at="line", bare_conditions=True),
    Language("Groovy", ".groovy .gradle", statements_end_at="line"),
    Language("Solidity", ".sol"),
    Language("Perl", ".pl .pm", HASH_COMMENTS),
    Language("Shell", ".sh .bash", HASH_COMMENTS, statements_end_at="line", blocks="lines"),
    Language("Lua", ".lua", rb"--\[\[.*?(?:\]\]|\Z)|--[^\n]*+", statements_end_at="line", blocks="lines"),
    SETTINGS,
    PLAIN,
)
