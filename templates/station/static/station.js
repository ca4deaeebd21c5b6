// What every page does: keep itself current, and the small behaviours of menus, dialogs and forms.
import { onKeys } from "./keys.js";

const POLL_MILLISECONDS = 500;
const { pulse, signIn } = document.body.dataset;
let revision = document.body.dataset.revision;

// Every answer carries CSRF tokens of its own, which are no change.
const contentOf = (part) => part.outerHTML.replaceAll(/name="csrf_token" value="[^"]*"/g, "");

/** Make `shown` look like `fresh`, leaving alone what has not changed and what someone is using. Says if it is done. */
function update(shown, fresh) {
  if (!shown.hasAttribute("data-parts")) {
    if (shown.matches("details[open]")) fresh.open = true;
    if (contentOf(shown) === contentOf(fresh)) return true;
    if (shown.querySelector(":is(input, select):focus")) return false;
    const focused = shown.contains(document.activeElement);
    shown.replaceWith(fresh);
    if (focused) fresh.querySelector(".name, a")?.focus({ preventScroll: true });
    return true;
  }
  const wanted = [...fresh.children];
  const ids = new Set(wanted.map((part) => part.id));
  for (const part of [...shown.children]) if (!ids.has(part.id)) part.remove();
  const results = wanted.map((part, index) => {
    const old = [...shown.children].find((child) => child.id === part.id);
    if (!old || old !== shown.children[index]) shown.insertBefore(old ?? part, shown.children[index] ?? null);
    return old ? update(old, part) : true;
  });
  return results.every(Boolean);
}

async function ask(url) {
  const response = await fetch(url, { headers: { "X-Background": "1" }, signal: AbortSignal.timeout(10_000) });
  if (response.status === 401) location.assign(`${signIn}?next=${encodeURIComponent(location.pathname + location.search)}`);
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

async function refresh(part) {
  const page = new DOMParser().parseFromString(await (await ask(part.dataset.live || location.href)).text(), "text/html");
  // Rows must not move under a finger that is on its way to a button.
  return !part.querySelector(".menu[open], :active") && update(part, page.getElementById(part.id));
}

async function poll() {
  let pause = POLL_MILLISECONDS * (document.hidden ? 4 : 1);
  try {
    const now = await (await ask(pulse)).json();
    const trouble = document.getElementById("trouble");
    trouble.hidden = !now.trouble;
    if (trouble.textContent !== now.trouble) trouble.textContent = now.trouble;
    if (now.revision !== revision && !document.hidden) {
      const done = await Promise.all([...document.querySelectorAll("[data-live]")].map(refresh));
      if (done.every(Boolean)) revision = now.revision;
      pause *= 2; // One signing is several changes, and every open page asks after each.
    }
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(poll, pause);
}
if (pulse) setTimeout(poll, POLL_MILLISECONDS);

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.firstElementChild.contains(target)) menu.open = false;
  }
  document.getElementById(target.closest("[data-opens]")?.dataset.opens)?.showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]") && target !== typedInto && target.checkValidity()) target.form.requestSubmit();
});
// A date that is typed changes with each digit, so it waits for Enter.
let typedInto;
document.addEventListener("keydown", ({ target }) => (typedInto = target.type === "date" ? target : null));
document.addEventListener("pointerdown", () => (typedInto = null));
document.querySelector("dialog[data-shown]")?.showModal();

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = event.submitter?.dataset.confirm;
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.ariaBusy === "true" || (question && !confirm(question))) return event.preventDefault();
  form.ariaBusy = "true";
  form.querySelector("[data-while-busy]")?.removeAttribute("hidden");
});

// A page that comes back from the browser's memory may show a record that has changed, or a user who has left.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

function step(by) {
  const names = [...document.querySelectorAll(".visit a.name")];
  const at = names.findIndex((name) => name.closest(".visit").contains(document.activeElement));
  names[Math.max(0, at + by)]?.focus();
}

onKeys({
  "/": () => document.querySelector("[role=search] input")?.focus(),
  ...(document.getElementById("visits") && { j: () => step(1), k: () => step(-1) }),
  escape: () => document.querySelector(".menu[open]")?.removeAttribute("open"),
});
