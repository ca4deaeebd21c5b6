// Decisions that are not yet in the archive. Each lives in the browser until a worklist shows it as recorded.
const { photos, patients, inbox, text } = JSON.parse(document.querySelector("#review-data").textContent);
const say = (key, values = {}) => text[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
const hint = (message) => document.querySelectorAll(".hint").forEach((line) => (line.textContent = message));
const randomId = () => [...crypto.getRandomValues(new Uint32Array(3))].map((part) => part.toString(36)).join("");

const unstored = new Map();
const stored = {
  get(key) {
    try {
      return unstored.get(key) ?? JSON.parse(localStorage.getItem(`tonguereport/${key}`));
    } catch {
      return null;
    }
  },
  set(key, value) {
    unstored.delete(key);
    try {
      if (value) localStorage.setItem(`tonguereport/${key}`, JSON.stringify(value));
      else localStorage.removeItem(`tonguereport/${key}`);
    } catch {
      unstored.set(key, value);
      hint(say("review.no_storage"));
    }
  },
};
const draftOf = (photo, kind) => stored.get(`${kind}/${photo.sha256}`);
const setDraft = (photo, kind, entry) => stored.set(`${kind}/${photo.sha256}`, entry);

function isOutdated(photo, { review, patient_id, replaces }) {
  const overtaken = photo.review && photo.review.id !== replaces && photo.review.reviewer !== review.reviewer;
  return review.model !== photo.model || (patient_id && patient_id !== photo.patient_id) || overtaken;
}

function currentDrafts(photo) {
  const review = draftOf(photo, "review");
  return { review: review && !isOutdated(photo, review) ? review : null, assignment: draftOf(photo, "assignment") };
}

function forgetRecordedDrafts() {
  for (const photo of photos) {
    const [review, assignment] = [draftOf(photo, "review"), draftOf(photo, "assignment")];
    if (review && review.review.id === photo.review?.id) setDraft(photo, "review", null);
    if (assignment && (assignment.patient.id === photo.patient_id || assignment.patient_id !== photo.patient_id)) {
      setDraft(photo, "assignment", null);
    }
  }
}

function localTime() {
  const offset = -new Date().getTimezoneOffset();
  const zone = new Date(Math.abs(offset) * 60000).toISOString().slice(11, 16);
  return new Date(Date.now() + offset * 60000).toISOString().replace("Z", (offset < 0 ? "-" : "+") + zone);
}

// Drafts that were saved before go into the file again, in case that file never reached the inbox.
function saveDecisions() {
  const file = { tonguereport_decisions: 1, reviews: [], assignments: [] };
  for (const photo of photos) {
    for (const [kind, entry] of Object.entries(currentDrafts(photo)).filter(([, entry]) => entry)) {
      file[`${kind}s`].push(entry);
      setDraft(photo, kind, { ...entry, saved: true });
    }
  }
  const href = URL.createObjectURL(new Blob([JSON.stringify(file, null, 1)], { type: "application/json" }));
  const download = `decisions-${localTime().slice(0, 19).replaceAll(":", "")}-${randomId().slice(0, 8)}.json`;
  Object.assign(document.createElement("a"), { href, download }).click();
  hint(say("review.saved_hint", { inbox }));
}
