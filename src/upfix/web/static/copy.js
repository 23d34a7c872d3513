// Gives each command a button that copies it, where the browser lets a page do so.
for (const command of navigator.clipboard ? document.querySelectorAll(".command") : []) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
  button.addEventListener("click", () =>
    navigator.clipboard.writeText(command.querySelector("code").textContent).then(
      () => (button.textContent = "Copied"),
      () => (button.textContent = "Not allowed"),
    ),
  );
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  command.append(button);
}
