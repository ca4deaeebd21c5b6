// Keep a form on the server as a draft: shortly after each change, and one request at a time.

const SAVE_AFTER_MILLISECONDS = 400;
const RETRY_MILLISECONDS = 2000;

/** Returns what to call on each change. */
export function keepDraft(form) {
  const status = document.getElementById("saved");
  let state = "saved", changed = false, timer, saving = Promise.resolve();

  function become(next) {
    state = next;
    status.textContent = status.dataset[next];
    status.classList.toggle("bad", next === "failed");
  }

  async function save() {
    if (!changed) return;
    changed = false;
    try {
      const body = new URLSearchParams(new FormData(form));
      const response = await fetch(form.dataset.draft, { method: "POST", body, keepalive: true, headers: { "X-Background": "1" } });
      if (!response.ok) throw new Error(response.statusText);
      const { revision, stale } = await response.json();
      form.elements.revision.value = revision;
      if (stale) document.getElementById("displaced").hidden = false;
      if (!changed) become("saved");
    } catch {
      changed = true;
      become("failed");
      timer = setTimeout(flush, RETRY_MILLISECONDS);
    }
  }

  function flush() {
    clearTimeout(timer);
    return (saving = saving.then(save));
  }

  // Whatever leaves the page waits for the draft, so that the next page knows of it and no save follows a signature.
  document.addEventListener("submit", (event) => {
    if (state !== "saving") return;
    event.preventDefault();
    flush().then(() => event.target.requestSubmit(event.submitter));
  }, true);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]:not([target])");
    if (state !== "saving" || !link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    flush().then(() => location.assign(link.href));
  });
  document.addEventListener("visibilitychange", flush);
  addEventListener("beforeunload", (event) => state === "failed" && event.preventDefault());

  return () => {
    changed = true;
    become("saving");
    clearTimeout(timer);
    timer = setTimeout(flush, SAVE_AFTER_MILLISECONDS);
  };
}
