// What a page does beyond its links and forms. The one-file report holds this script too.

function copyButton(label, text) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
  button.addEventListener("click", () =>
    navigator.clipboard.writeText(text()).then(
      () => (button.textContent = "Copied"),
      () => (button.textContent = "Not allowed"),
    ),
  );
  button.addEventListener("blur", () => (button.textContent = label));
  return button;
}

function offerCopies() {
  for (const command of document.querySelectorAll(".command")) {
    command.append(copyButton("Copy", () => command.querySelector("code").textContent));
  }
  for (const link of document.querySelectorAll("a[download][data-is-text]")) {
    const bytes = () => Uint8Array.from(atob(link.href.split(",")[1]), (character) => character.charCodeAt(0));
    link.after(copyButton("Copy the patch", () => new TextDecoder().decode(bytes())));
  }
}

// Not every browser opens the folded section that an address points into.
function openTarget() {
  const target = document.querySelector(":target");
  for (let folded; (folded = target?.closest("details:not([open])")); target.scrollIntoView()) folded.open = true;
}

// A link or another form loads a page anew, which must not cost the reviewer the text that is being edited.
// A draft keeps the version that it was written for, so that it overwrites no text that came meanwhile.
function keepDraft(editor) {
  const { unedited, version } = editor.form.elements;
  const key = `draft ${new URL(editor.form.getAttribute("action"), location).pathname}`;
  const isEdited = (text) => text.trim() !== unedited.value.trim();
  const show = (draft) => ([editor.value, version.value] = [draft.text, draft.version]);
  const keep = () => {
    if (isEdited(editor.value)) sessionStorage.setItem(key, JSON.stringify({ text: editor.value, version: version.value }));
    else sessionStorage.removeItem(key);
  };
  const saved = { text: unedited.value, version: version.value };
  const draft = JSON.parse(sessionStorage.getItem(key));
  const wasRefused = isEdited(editor.defaultValue);
  if (draft && isEdited(draft.text) && !wasRefused) {
    show(draft);
    editor.closest("details").open = true;
  }
  keep();
  editor.addEventListener("input", keep);
  const discard = editor.form.querySelector(".discard");
  discard.hidden = false;
  discard.addEventListener("click", () => {
    show(saved);
    keep();
  });
}

// A phone shows no scroll bar, so a graph that is wider than its box would look cut off.
const widthWatcher = new ResizeObserver((entries) => {
  for (const { target } of entries) target.previousElementSibling.hidden = target.scrollWidth <= target.clientWidth;
});

if (navigator.clipboard) offerCopies();
document.querySelectorAll("#explanation textarea").forEach(keepDraft);
document.querySelectorAll(".graph").forEach((graph) => widthWatcher.observe(graph));
openTarget();
addEventListener("hashchange", openTarget);
// Back brings a form as it was left, with the next search's filters above this one's results.
addEventListener("pageshow", ({ persisted }) => persisted && document.querySelector("form[role=search]")?.reset());
