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

// A form loads the page anew, which must not cost the reviewer the text that is being edited in another.
function keepDraft(editor) {
  const key = `draft ${location.pathname}`;
  if (sessionStorage.getItem(key) !== null) {
    editor.value = sessionStorage.getItem(key);
    editor.closest("details").open = true;
    sessionStorage.removeItem(key);
  }
  addEventListener("submit", ({ target }) => {
    const isEdited = editor.value !== editor.form.elements.unedited.value;
    if (isEdited && target !== editor.form && target.method === "post") sessionStorage.setItem(key, editor.value);
  });
}

if (navigator.clipboard) offerCopies();
document.querySelectorAll("#explanation textarea").forEach(keepDraft);
openTarget();
addEventListener("hashchange", openTarget);
// Back brings a form as it was left, with the next search's filters above this one's results.
addEventListener("pageshow", ({ persisted }) => persisted && document.querySelector("form[role=search]")?.reset());
