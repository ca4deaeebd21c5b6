// The review page: one large picture at a time, in the worklist's current order.
const dialog = document.querySelector("dialog");
const part = (id) => dialog.querySelector(`#${id}`);
const photosOf = new Map(rows.map((row) => [row, []]));
for (const photo of photos) photosOf.get(rows[photo.row]).push(photo);
const CONCLUSIONS = {
  n: { finding: "not_tooth_marked", grade: "none" },
  l: { finding: "tooth_marked", grade: "light" },
  s: { finding: "tooth_marked", grade: "severe" },
  u: { finding: "unassessable", grade: null },
};
let queue = [];
let position = 0;

const modelsView = (photo) => (photo.finding ? { finding: photo.finding, grade: photo.grade } : CONCLUSIONS.u);
const standingReview = (photo) => currentDrafts(photo).review?.review ?? (photo.review && { ...photo.review, struck: photo.struck });

function wording({ finding, grade }) {
  const name = say(`finding.${finding}`);
  return finding === "tooth_marked" && grade ? say("report.graded", { finding: name, grade: say(`grade.${grade}`) }) : name;
}

function state(photo) {
  const { review, assignment } = currentDrafts(photo);
  const stage = (entry) => say(entry.saved ? "review.saved" : "review.draft");
  return [
    assignment && `${stage(assignment)}: ${assignment.patient.id} ${assignment.patient.name ?? ""}`,
    review && `${stage(review)}: ${wording(review.review)}`,
    !review && draftOf(photo, "review") && say("review.outdated"),
    photo.review && `${say("review.recorded")}: ${wording(photo.review)} (${photo.review.reviewer})`,
  ].filter(Boolean).join(" · ") || say("report.not_reviewed");
}

function showRow(row) {
  const buttons = photosOf.get(row).map((photo) =>
    Object.assign(document.createElement("button"), { textContent: state(photo), onclick: () => openAt(photo) }));
  row.querySelector(".review").replaceChildren(...buttons);
}

function showSaveButtons() {
  const entries = photos.flatMap((photo) => Object.values(currentDrafts(photo))).filter(Boolean);
  for (const button of document.querySelectorAll(".save")) {
    button.disabled = !entries.length;
    button.lastElementChild.textContent = `(${entries.filter((entry) => !entry.saved).length})`;
  }
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function showPicture(photo, struck) {
  const [href, [x, y, width, height]] = photo.picture;
  const gap = width / 60;
  const regions = photo.boxes.map(([left, top, across, down], index) => {
    const inward = left + across / 2 < x + width / 2 ? across + 3 * gap : -3 * gap;
    const region = shape("g", { class: struck.includes(index + 1) ? "struck" : "" },
      shape("rect", { x: left - gap, y: top - gap, width: across + 2 * gap, height: down + 2 * gap }),
      shape("text", { x: left + inward, y: top + down / 2 + gap, "font-size": 2.6 * gap }, index + 1));
    return Object.assign(region, { onclick: () => strike(index + 1) });
  });
  part("picture").setAttribute("viewBox", [x, y, width, height].join(" "));
  part("picture").replaceChildren(shape("image", { href, x, y, width, height }), ...regions);
}

function showPatients(photo) {
  const assigned = draftOf(photo, "assignment")?.patient.id;
  const open = !photo.identified || photo.matched_by === "assignment";
  const choices = open ? patients.map(([date, patient], index) => ({ date, patient, index })) : [];
  // A patient with several visits is offered once: for the photo's own day, if that is among them.
  choices.sort((a, b) => (a.date === photo.visit_date) - (b.date === photo.visit_date));
  const options = [...new Map(choices.map((choice) => [choice.patient.id, choice])).values()]
    .sort((a, b) => a.index - b.index)
    .map(({ date, patient, index }) =>
      new Option([patient.id, patient.name, date].filter(Boolean).join(" · "), index, false, patient.id === assigned));
  part("assigning").hidden = !options.length;
  part("assign").replaceChildren(new Option(say("review.nobody"), ""), ...options);
}

function show() {
  const photo = queue[position];
  const review = standingReview(photo);
  part("position").textContent = `${position + 1} / ${queue.length}`;
  part("who").textContent = photo.identified ? `${photo.patient_id} ${photo.patient_name ?? ""}` : say("report.unidentified");
  part("file").textContent = [photo.file, photo.visit_date, photo.conflict].filter(Boolean).join(" · ");
  part("result").textContent =
    [photo.borderline && say("finding.borderline"), wording(modelsView(photo)), photo.percent ?? photo.reason].filter(Boolean).join(" · ");
  part("standing").textContent = state(photo);
  part("note").value = review?.note ?? "";
  part("note").disabled = !review;
  part("strike").hidden = !photo.boxes.length;
  for (const [key, { finding, grade }] of Object.entries(CONCLUSIONS)) {
    dialog.querySelector(`[data-key=${key}]`).ariaPressed = review?.finding === finding && review.grade === grade;
  }
  showPicture(photo, review?.struck ?? []);
  showPatients(photo);
  showRow(rows[photo.row]);
  showSaveButtons();
}

function reviewerName() {
  const name = part("reviewer").value.trim();
  hint(name ? "" : say("review.name_first"));
  if (!name) part("reviewer").focus();
  return name;
}

function decide(changes) {
  const photo = queue[position];
  const reviewer = reviewerName();
  if (!reviewer) return;
  const { finding, grade, struck = [], note = "" } = standingReview(photo) ?? modelsView(photo);
  const review = { finding, grade, struck, note, ...changes, id: randomId(), reviewer, at: localTime(), model: photo.model };
  // Regions cannot stand under a conclusion that there are no marks.
  if (review.finding === "not_tooth_marked") review.struck = photo.boxes.map((_, index) => index + 1);
  else if (finding === "not_tooth_marked" && !changes.struck) review.struck = [];
  setDraft(photo, "review", { photo: photo.sha256, patient_id: photo.patient_id, replaces: photo.review?.id ?? null, review });
}

function strike(number) {
  const photo = queue[position];
  const struck = standingReview(photo)?.struck ?? [];
  if (number > photo.boxes.length) return;
  decide({ struck: struck.includes(number) ? struck.filter((other) => other !== number) : [...struck, number] });
  show();
}

function assign() {
  const photo = queue[position];
  const [, patient] = patients[part("assign").value] ?? [];
  const by = patient && reviewerName();
  setDraft(photo, "assignment", by && { id: randomId(), photo: photo.sha256, patient_id: photo.patient_id, patient, by });
  show();
}

function act(key) {
  const photo = queue[position];
  if (key in CONCLUSIONS) decide(CONCLUSIONS[key]);
  else if (key === "a") decide(modelsView(photo));
  else if (/^\d$/.test(key)) strike(Number(key) || 10);
  else if (key === "arrowleft") position = Math.max(position - 1, 0);
  else if (key === "arrowright") position = Math.min(position + 1, queue.length - 1);
  else if (key === "d") ["review", "assignment"].forEach((kind) => setDraft(photo, kind, null));
  else if (key === "t") part("note").focus();
  else if (key === "p") part("assign").focus();
  else if (key === "escape") dialog.close();
  else return false;
  show();
  return true;
}

function openAt(photo) {
  queue = [...body.rows].filter((row) => !row.hidden).flatMap((row) => photosOf.get(row));
  if (!queue.length) return;
  position = Math.max(queue.indexOf(photo), 0);
  show();
  dialog.showModal();
  (part("reviewer").value ? dialog : part("reviewer")).focus();
}

document.addEventListener("keydown", (event) => {
  if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const typing = event.target.matches("input, textarea, select");
  const done = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey);
  if (typing && done) dialog.focus();
  if (typing ? done : act(event.key.toLowerCase())) event.preventDefault();
});
for (const button of dialog.querySelectorAll("[data-key]")) button.onclick = () => act(button.dataset.key);
for (const button of document.querySelectorAll(".save")) {
  button.onclick = () => {
    saveDecisions();
    rows.forEach(showRow);
    if (dialog.open) show();
    else showSaveButtons();
  };
}
document.querySelector("#start").onclick = () => openAt();
part("assign").onchange = assign;
part("note").oninput = () => decide({ note: part("note").value });
part("note").onchange = show;
// The name is kept for this tab only, so that the next person at a shared computer does not sign as the last.
part("reviewer").oninput = () => history.replaceState({ reviewer: part("reviewer").value }, "");
part("reviewer").value = history.state?.reviewer ?? "";

forgetRecordedDrafts();
rows.forEach(showRow);
showSaveButtons();
