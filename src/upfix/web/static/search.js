// Search in a static copy, by the server's rules. index.js holds FIXES, newest first.
const { pageSize, idPattern, commitPattern } = document.currentScript.dataset;
const query = new URLSearchParams(location.search);
if (query.has("cwe")) query.set("cwe", query.get("cwe").trim().replace(/^(?:cwe[-_ ]?)?0*(\d+)$/i, "CWE-$1"));
const asked = (name) => (query.get(name) ?? "").trim().toLowerCase();
const idIn = (address) => address.match(RegExp(commitPattern, "i"))?.[1] ?? address.match(RegExp(idPattern, "i"))?.[0] ?? address;
const meant = asked("q").split(/\s+/).map((word) => (word.includes("/") ? idIn(word) : word)).join(" ");
const wordsOf = (text) => (text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");
const phrases = meant.split(" ").map(wordsOf).filter(Boolean);
const ORDERS = {
  severity: (a, b) => (b.cvss ?? -1) - (a.cvss ?? -1),
  patches: (a, b) => b.patches - a.patches,
  id: (a, b) => (a.id < b.id ? -1 : 1),
};

function hasWords(fix) {
  const words = ` ${wordsOf(fix.words)} `;
  // The last word may be unfinished.
  return phrases.length && phrases.every((phrase, n) => words.includes(` ${phrase}${n + 1 < phrases.length ? " " : ""}`));
}

function matches(fix) {
  const facets = fix.facets.map((facet) => facet.toLowerCase());
  const upstreams = facets.filter((facet) => facet.startsWith("upstream=")).map((facet) => facet.replace("upstream=", ""));
  const project = asked("project").replace(/^(https:.*?)(\.git)?\/*$/, "$1");
  return (
    ["cwe", "language", "severity", "relation", "year"].every((name) => !asked(name) || facets.includes(`${name}=${asked(name)}`)) &&
    (!project || upstreams.some((name) => (project.includes("/") ? name.endsWith(project) : name.includes(project)))) &&
    (!asked("q") || hasWords(fix))
  );
}

function showPager(page, last) {
  for (const [rel, target] of [["prev", Math.min(page - 1, last)], ["next", page + 1]]) {
    const link = document.querySelector(`a[rel=${rel}]`);
    link.href = `?${new URLSearchParams({ ...Object.fromEntries(query), page: target })}`;
    link.hidden = target < 1 || target > last;
  }
  document.querySelector(".pager").hidden = last < 2;
  document.getElementById("page").textContent = `Page ${page} of ${last}`;
}

// As defaults, so that Back can bring them again.
function showFilters(form) {
  for (const field of [...form.elements].filter(({ name }) => asked(name))) {
    if (!field.options) {
      field.defaultValue = query.get(field.name);
      continue;
    }
    const known = [...field.options].find(({ value }) => value.toLowerCase() === asked(field.name));
    (known ?? field.appendChild(new Option(query.get(field.name)))).defaultSelected = true;
  }
  form.reset();
}

function namedFixes() {
  const byId = FIXES.filter((fix) => fix.id.toLowerCase() === meant);
  return byId.length ? byId : FIXES.filter((fix) => fix.aliases.some((alias) => alias.toLowerCase() === meant));
}

function showHowToCollect(isUnknown) {
  const card = document.getElementById("collecting");
  card.hidden = !(isUnknown && RegExp(`^${idPattern}$`, "i").test(meant));
  card.querySelector("code").textContent = `upfix collect ${meant.startsWith("ghsa") ? `GHSA${meant.slice(4)}` : meant.toUpperCase()}`;
}

function showMatches() {
  const named = namedFixes();
  showFilters(document.querySelector(".search"));
  showHowToCollect(!named.length);
  const found = FIXES.filter(matches).sort(ORDERS[asked("order")] ?? (() => 0));
  found.sort((a, b) => named.includes(b) - named.includes(a));
  const page = Math.max(parseInt(asked("page")) || 1, 1);
  // The rows were rendered, and their text escaped, by the templates.
  document.getElementById("results").innerHTML = found.slice((page - 1) * pageSize, page * pageSize).map((fix) => fix.row).join("");
  document.getElementById("total").textContent = `${found.length.toLocaleString("en")} ${found.length === 1 ? "fix" : "fixes"}`;
  document.getElementById("nothing").hidden = found.length > 0;
  showPager(page, Math.ceil(found.length / pageSize));
}

if (location.search && FIXES.length) showMatches();
