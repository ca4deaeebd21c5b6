// Send the photo from the page itself, so that a poor connection gives a message and a second try, not a blank page.
const form = document.querySelector("form");
const answer = document.getElementById("answer");

function say(text, tone) {
  answer.replaceChildren(Object.assign(document.createElement("p"), { className: `verdict ${tone}`, textContent: text }));
}

form.elements.photo.addEventListener("change", async ({ target }) => {
  if (!target.files.length) return;
  const body = new FormData(form);
  say(answer.dataset.sending, "card");
  target.disabled = true;
  try {
    const response = await fetch(form.action, { method: "POST", body });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    answer.replaceChildren(...page.querySelectorAll(".verdict"));
  } catch {
    say(answer.dataset.failed, "bad");
  }
  target.disabled = false;
  form.reset();
});
