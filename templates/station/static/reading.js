// The form on which a physician concludes: its photos, their marks, and what is observed.
import { keepDraft } from "./draft.js";
import { isComposing, onKeys } from "./keys.js";
import { Marks } from "./marks.js";
import { guardSigning } from "./signing.js";
import { openStage } from "./viewer.js";

const stage = document.querySelector(".stage");
const viewers = openStage(stage);
const photos = viewers
  .map((viewer) => ({ viewer, marks: new Marks(viewer), panel: document.getElementById(`panel-${viewer.figure.dataset.photo}`) }))
  .filter(({ viewer }) => viewer.figure.dataset.photo);
const form = document.getElementById("reading");
let active;

function activate(photo) {
  active = photo;
  for (const one of photos) {
    one.viewer.figure.classList.toggle("active", one === photo);
    if (one !== photo) one.marks.select(null);
    if (form) one.panel.hidden = one !== photo;
  }
  for (const button of document.querySelectorAll("[data-shows]")) {
    button.checked = button.dataset.shows === photo?.viewer.figure.dataset.photo;
  }
}

function arrow(right, down) {
  return (event) => {
    if (active.marks.selected !== null) active.marks.nudge(right, down, event.shiftKey);
    else if (active.viewer.zoom > 1) active.viewer.moveBy(40 * right, 40 * down);
    else return false;
  };
}

activate(photos.find(({ viewer }) => viewer.figure.matches(".active")) ?? photos[0]);
for (const photo of photos) {
  // After the marks have had the event, so that the tap that picks a photo adds no mark to it.
  photo.viewer.figure.addEventListener("pointerdown", () => activate(photo), true);
}
if (active) {
  onKeys({
    p: () => activate(photos[(photos.indexOf(active) + 1) % photos.length]),
    arrowleft: arrow(-1, 0), arrowright: arrow(1, 0), arrowup: arrow(0, -1), arrowdown: arrow(0, 1),
  });
}
if (form) {
  const edited = keepDraft(form);
  editConclusions(edited);
  editObservations(edited);
  guardSigning(form, photos.map(({ viewer }) => viewer));
}

function editConclusions(edited) {
  const history = [];
  const chosen = (photo) => photo.panel.querySelector(".conclusions :checked");
  const sign = document.getElementById("sign");

  function show(photo) {
    const { marks, panel, viewer } = photo;
    panel.querySelector("[name^=marks]").value = JSON.stringify(marks.boxes);
    const list = panel.querySelector(".mark-list");
    list.replaceChildren(...marks.boxes.map((_, index) => {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: `${index + 1}\u2009×` });
      button.title = button.ariaLabel = `${list.dataset.strike} ${index + 1}`;
      button.addEventListener("click", () => marks.strike(index));
      return button;
    }));
    const caption = viewer.figure.querySelector(".concluded");
    if (caption) caption.textContent = chosen(photo)?.dataset.label ?? "";
    const agrees = photos.every((one) => chosen(one)?.value === one.panel.dataset.model && JSON.stringify(one.marks.boxes) === one.panel.dataset.modelMarks);
    if (sign.dataset.agreed) sign.firstElementChild.textContent = agrees ? sign.dataset.agreed : sign.dataset.changed;
  }

  for (const photo of photos) {
    const { marks, panel } = photo;
    let before = chosen(photo), setAside = [];
    const remember = () => history.push({ photo, boxes: marks.boxes, conclusion: before });
    marks.addEventListener("edit", () => {
      remember();
      if (!stage.matches(".show-marks")) stage.querySelector("[data-layer=marks]").click();
    });
    marks.addEventListener("change", () => {
      before = chosen(photo);
      show(photo);
      edited();
    });
    // Saying that there are no marks takes the boxes away, and thinking better of it brings them back.
    panel.querySelector(".conclusions").addEventListener("change", ({ target }) => {
      remember();
      if ("marked" in target.dataset) return marks.set(marks.boxes.length ? marks.boxes : setAside.splice(0));
      if (marks.boxes.length) setAside = [...marks.boxes];
      marks.set([]);
    });
    panel.querySelector("[data-adds]").addEventListener("click", () => marks.add());
    panel.addEventListener("invalid", () => activate(photo), true);
    show(photo);
  }

  function undo() {
    const last = history.pop();
    if (!last) return;
    activate(last.photo);
    for (const radio of last.photo.panel.querySelectorAll(".conclusions input")) radio.checked = radio === last.conclusion;
    last.photo.marks.set(last.boxes);
  }
  form.addEventListener("click", ({ target }) => {
    if (target.closest("[data-undoes]")) undo();
    if (target.dataset.shows) activate(photos.find(({ viewer }) => viewer.figure.dataset.photo === target.dataset.shows));
  });
  const conclude = (index) => () => active.panel.querySelectorAll(".conclusions input")[index].click();
  const strike = () => active.marks.strike();
  onKeys({
    1: conclude(0), 2: conclude(1), 3: conclude(2), 4: conclude(3),
    a: (event) => event.repeat || active.marks.add(),
    s: () => active.marks.selectNext(),
    delete: strike, backspace: strike,
    z: undo, "ctrl+z": undo,
    escape: () => active.marks.select(null),
    n: () => form.elements.note.focus(),
  });
}

function editObservations(edited) {
  form.addEventListener("input", ({ target }) => target.name !== "shown" && edited());
  form.elements.reason?.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !isComposing(event)) document.getElementById("sign").focus();
  });
  // The terms are all checkboxes, so that a choice can be taken back. In some groups only one may stand.
  form.addEventListener("change", ({ target }) => {
    for (const other of target.closest("[data-single]")?.querySelectorAll("input") ?? []) other.checked &&= other === target;
  });
  for (const button of form.querySelectorAll("[data-phrase]")) {
    button.addEventListener("click", () => {
      const note = form.elements.note;
      note.value += (note.value && !/\s$/.test(note.value) ? "\n" : "") + button.textContent;
      edited();
    });
  }
}
