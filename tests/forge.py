"""Small npm libraries with their advisories, behind a mirror and an OSV of the test's own, on loopback."""

import json
import random
import threading

from collect_support import git_backend
from support import Repo, write_files

from upfix.advisories.versions import parse_version

WORDS = ("key", "key.length", "target[key]", "size(target)", "-limit", "(key ? 1 : 2)")
GUARD = "  if (key === '__proto__') return target;\n"


def script(name, *, fixed=False):
    """Each library has its own words and its own shape, so that none is taken for another."""
    chance = random.Random(name)

    def function(verb, guard=""):
        terms = (f" {chance.choice('+-*%&|^')} ".join(chance.choices(WORDS, k=chance.randint(2, 5))) for _ in range(5))
        body = "".join(f"  target.{name}{verb}{number} = {term};\n" for number, term in enumerate(terms))
        return f"function {name}{verb}(target, key) {{\n  {name}Log(key);\n{guard}{body}  return target;\n}}\n"

    return "\n".join([function("Assign", GUARD * fixed), function("Split"), function("Freeze")])


def url(name):
    return f"https://forge.example.org/acme/{name}"


def package(name, version="1.0.0", *, at="", fixed=False, **manifest):
    """The files of a copy."""
    fields = {"name": name, "version": version, "repository": url(name) + ".git"} | manifest
    files = {"package.json": json.dumps(fields), "index.js": script(name, fixed=fixed)}
    return {f"{at}/{path}".lstrip("/"): text for path, text in files.items()}


class Forge:
    def __init__(self, folder):
        self.clones, self.tree = folder / "clones", folder / "app"
        self.clones.mkdir()
        self.records, self.queries, self.fetched, self.fixes = {}, [], set(), {}
        self.mirror = ""
        self.osv_is_down = False
        self.meeting: threading.Barrier | None = None
        """Where set, each clone waits for the others before it starts."""

    def library(self, name, cve, message="Refuse a prototype"):
        """Release 1.0.0, and 1.0.1 with a fix."""
        repo = Repo(self.clones / "forge.example.org/acme" / name)
        repo.commit("Start", package(name))
        repo.git("tag", "v1.0.0")
        self.fixes[cve] = repo.commit(message, {"index.js": script(name, fixed=True)})
        repo.commit("Release", package(name, "1.0.1", fixed=True))
        repo.git("tag", "v1.0.1")
        self.advise(name, cve, f"{url(name)}/commit/{self.fixes[cve]}")
        return repo

    def advise(self, name, cve, *links, fixed="1.0.1"):
        ranges = [{"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": fixed}]}]
        self.records[cve] = {
            "id": cve,
            "modified": "2030-01-01T00:00:00Z",
            "details": "Prototype pollution.",
            "references": [{"type": "FIX", "url": link} for link in links],
            "affected": [{"package": {"ecosystem": "npm", "name": name}, "ranges": ranges}],
        }

    def plant(self, *files):
        return write_files(self.tree, {path: text for some in files for path, text in some.items()})

    def answer(self, request):
        if request.path == "/osv/querybatch":
            queries = json.loads(request.body)["queries"]
            self.queries += queries
            return (400, {}, b"") if self.osv_is_down else {"results": list(map(self._listing, queries))}
        if request.path.startswith("/osv/vulns/"):
            return self.records.get(request.path.rpartition("/")[2]) or (404, {}, b"")
        if (name := request.path.split("/")[3]) not in self.fetched:
            self.fetched.add(name)
            if self.meeting:
                self.meeting.wait()
        return git_backend(self.clones)(request)

    def _listing(self, query):
        def lists(record):
            (affected,) = record["affected"]
            end = parse_version(affected["ranges"][0]["events"][1]["fixed"])
            return affected["package"] == query.get("package") and parse_version(query.get("version", "0")) < end

        return {"vulns": [{"id": r["id"], "modified": r["modified"]} for r in self.records.values() if lists(r)]}
