"""What kind of flaw a fix mends and what harm it did, as far as its advisory or its commits say."""

import re
from collections.abc import Iterator

from upfix.dataset.records import own_patches
from upfix.dataset.weaknesses import CWE_NAMES
from upfix.dataset.wording import listed
from upfix.model import Fix

_LONGEST_QUOTE = 320
_FEWEST_WORDS = 5
"""A shorter sentence, such as "Fixed CVE-2020-1234", says nothing."""
_IDS = re.compile(r"\b(CVE|GHSA)-[\w-]+|\S*[@/]\S*")
_INTRODUCTION = re.compile(r"(\S+ ){1,6}is (an?|the) |(?i:thanks|merge|reported|signed-off|co-authored|backport)")
_WEAKNESS = re.compile(
    r"""\b( (?:(?:heap|stack)(?:[- ]based)?[ ])?buffer[ ](?:over|under)-?(?:flow|read|run|write)
          | (?:integer|heap|stack)[ ](?:over|under)flow | (?:out[- ]of[- ]bounds?|OOB)[ ](?:read|write|access)
          | use[- ]after[- ]free | double[- ]free | null[- ](?:pointer[ ])?deref(?:erence)? | memory[ ]leak
          | (?:infinite|endless|unbounded|uncontrolled)[ ](?:loop|recursion) | divi(?:sion|de)[- ]by[- ]zero
          | off[- ]by[- ]one | race[ ]condition | type[ ]confusion | uninitiali[sz]ed[ ](?:memory|variable|value)
          | (?:path|directory)[ ]traversal | (?:SQL|command|code|CRLF|header|argument)[ ]injection
          | cross[- ]site[ ](?:scripting|request[ ]forgery) | XSS | CSRF | SSRF | XXE | ReDoS | open[ ]redirect
          | request[ ]smuggling | prototype[ ]pollution | timing[ ]attack | memory[ ]corruption )s?\b""",
    re.VERBOSE | re.IGNORECASE,
)
_HARM = re.compile(
    r"""\b( denial[- ]of[- ]service | DoS | crash\w* | (?:execut|run)\w*[ ](?:of[ ])?arbitrary | code[ ]execution
          | bypass\w* | disclos(?:e|ure) | leak\w* | exhaust\w* | escalat\w* | obtain | gain | inject | overwrite
          | panics? | smuggl\w+ | spoof\w* | steal | consum\w+ | corrupt\w* | arbitrary | exfiltrat\w+ )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_CONSEQUENCE = re.compile(r"(?i)\b(allow\w*|lead\w*|caus\w+|result\w*|trigger\w*|enabl\w+|can|could|may|might|would)\b")
_DENIAL = re.compile(r"(?i)\b(not|no|never|cannot|without)\b|n't\b")
_NOT_THE_FLAW = re.compile(r"(?i)\b(workarounds?|upgrad\w+|mitigat\w+|patched|this (commit|patch|change))\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n\s*\n|\n(?=\s*[-*#])|^#+ .*\n", re.MULTILINE)
_USUAL_HARMS = (
    ("over-?read|(bounds?|OOB) read|uninitiali", "crash the program or disclose memory"),
    ("integer|off.by.one", "give a wrong value, such as a size that is too small for a buffer"),
    ("buffer|heap|(bounds?|OOB) (write|access)|free|confusion|corruption", "corrupt memory or crash the program"),
    ("null|zero|assertion|recursion|stack overflow", "crash the program"),
    ("loop|leak|resource consumption|limits|expansion|ReDoS|regular expression", "use up memory or processor time"),
    ("traversal|link following", "give access to files outside the intended folder"),
    ("scripting|XSS", "run an attacker's script in a user's browser"),
    ("(command|code|SQL) injection", "run an attacker's commands"),
)
"""By a pattern in the name of the weakness."""
_VECTOR_HARMS = {"C": "confidentiality", "I": "integrity", "A": "availability"}


def names_a_weakness(text: str) -> bool:
    return _WEAKNESS.search(text) is not None


def weakness_of(fix: Fix) -> str:
    """By its CWEs, or else in the words of its description or a commit. Empty where none says."""
    if cwes := fix.advisory.cwes:
        return listed(f"{CWE_NAMES[cwe]} ({cwe})" if cwe in CWE_NAMES else cwe for cwe in cwes)
    for _, sentence in _sentences(fix):
        if (found := _WEAKNESS.search(sentence)) and not _DENIAL.search(sentence, 0, found.start()):
            return found[1] if found[1][1].isupper() or found[1] == "ReDoS" else found[1].lower()
    return ""


def summary_of(fix: Fix) -> str:
    """The first sentence that says something of the flaw, unless `impact_of` quotes it."""
    for source, sentence in _sentences(fix):
        is_long_enough = len(re.findall(r"[A-Za-z_]{2,}", _IDS.sub("", sentence))) >= _FEWEST_WORDS
        if is_long_enough and not (_INTRODUCTION.match(sentence) or _NOT_THE_FLAW.search(sentence)):
            return "" if (quote := _quoted(source, sentence)) == impact_of(fix) else quote
    return ""


def impact_of(fix: Fix) -> str:
    """In its sources' words, or else by its CVSS vector or its kind of flaw. Empty where none of them says."""
    for source, sentence in _sentences(fix):
        is_about_harm = _HARM.search(sentence) and _CONSEQUENCE.search(sentence)
        if is_about_harm and not _NOT_THE_FLAW.search(sentence):
            return _quoted(source, sentence)
    metrics = dict(metric.partition(":")[::2] for metric in fix.advisory.cvss_vector.split("/"))
    # Version 4 of CVSS puts a V before the metrics of the vulnerable system.
    if harms := [name for key, name in _VECTOR_HARMS.items() if metrics.get(key, metrics.get(f"V{key}", "N")) != "N"]:
        return f"a loss of {listed(harms)}, by its CVSS vector"
    weakness = weakness_of(fix)
    return next(
        (f"such a flaw can {harm}" for kind, harm in _USUAL_HARMS if re.search(kind, weakness, re.IGNORECASE)), ""
    )


def _sentences(fix: Fix) -> Iterator[tuple[str, str]]:
    """Each with its source. Among several commits, only one that names the advisory surely speaks of it."""
    patches = own_patches(fix)
    telling = [patch for patch in patches if len(patches) == 1 or fix.id in patch.message]
    texts = [("the advisory", fix.advisory.description), *(("the commit", patch.message) for patch in telling)]
    for source, text in texts:
        for sentence in _SENTENCE_END.split(text):
            others = set(re.findall(r"CVE-\d+-\d+", sentence)) - {fix.id}
            if source == "the advisory" or not others:
                yield source, " ".join(sentence.split()).lstrip("-* ")


def _quoted(source: str, sentence: str) -> str:
    """A sentence is quoted whole, as a part may lose its conditions. Only a long one is cut, around the harm."""
    if len(sentence) <= _LONGEST_QUOTE:
        return f'{source} says "{sentence.removesuffix(".")}"'
    middle = harm.start() if (harm := _HARM.search(sentence)) else 0
    start = max(min(middle - _LONGEST_QUOTE // 2, len(sentence) - _LONGEST_QUOTE), 0)
    end = start + _LONGEST_QUOTE
    words = sentence[start:end].removesuffix(".").split()
    first, last = "..." if start else words[0], "..." if end < len(sentence) else words[-1]
    return f'{source} says "{" ".join([first, *words[1:-1], last])}"'
