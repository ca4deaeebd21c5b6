// The marks on one tongue, as boxes [x, y, width, height] that can be added, moved, resized and struck.
import { clamp } from "./viewer.js";

const NEW_MARK_SHARE = 0.12; // Of the tongue's width: the length of a typical mark.
const SMALLEST_SHARE = 0.02;
const TAP_PIXELS = 6;
const CORNERS = [[0, 0], [1, 0], [0, 1], [1, 1]];

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

/** Sends "edit" before the boxes change and "change" after. */
export class Marks extends EventTarget {
  selected = null;

  constructor(viewer) {
    super();
    this.viewer = viewer;
    this.layer = viewer.svg.querySelector(".marks");
    this.boxes = JSON.parse(this.layer.dataset.boxes);
    this.bounds = JSON.parse(this.layer.dataset.bounds);
    this.tongue = JSON.parse(this.layer.dataset.tongue);
    viewer.addEventListener("scale", () => this.draw());
    if (!viewer.figure.matches(".editable")) return;
    // On the way down, so that a drag of a mark is not also a drag of the picture.
    viewer.figure.addEventListener("pointerdown", (event) => this.#press(event), true);
  }

  set(boxes, selected = null) {
    this.boxes = boxes;
    this.select(selected);
    this.dispatchEvent(new Event("change"));
  }

  select(index) {
    this.selected = index;
    this.draw();
  }

  add([x, y] = this.#freePlace()) {
    const side = NEW_MARK_SHARE * this.tongue[2];
    this.#edit([...this.boxes, this.#within([x - side / 2, y - side / 2, side, side])], this.boxes.length);
  }

  strike(index = this.selected) {
    if (index !== null) this.#edit(this.boxes.filter((_, other) => other !== index));
  }

  selectNext() {
    const next = (this.selected ?? -1) + 1;
    this.select(next < this.boxes.length ? next : null);
  }

  nudge(right, down, resize) {
    const step = this.tongue[2] / 80;
    const box = this.boxes[this.selected].map((value, at) => value + (at > 1 === resize ? [right, down][at % 2] * step : 0));
    this.#edit(this.boxes.with(this.selected, this.#within(box)), this.selected);
  }

  draw() {
    const unit = this.viewer.unit;
    const circle = (kind, [cx, cy], radius) => shape("circle", { class: kind, cx, cy, r: radius * unit });
    // A handle reaches outwards, so that a finger can still get hold of a small mark's middle.
    const handle = (point, sides, corner) => shape(
      "g",
      { class: sides[0] === sides[1] ? "handle" : "handle across", "data-corner": corner },
      circle("reach", point.map((value, axis) => value + (sides[axis] ? 7 : -7) * unit), 16),
      circle("dot", point, 5),
    );
    const label = ([x, y], text) => shape("text", { x, y, "font-size": 15 * unit }, text);
    const marks = this.boxes.map(([x, y, width, height], index) => {
      // The number and the cross stand on the side of the tongue's middle, clear of the edge that is being judged.
      const onLeft = x + width / 2 < this.tongue[0] + this.tongue[2] / 2;
      const beside = (pixels) => [onLeft ? x + width + pixels * unit : x - pixels * unit, y + height / 2];
      const frame = { x, y, width, height, rx: 4 * unit };
      return shape(
        "g",
        { class: index === this.selected ? "mark selected" : "mark", "data-index": index },
        shape("rect", { ...frame, class: "shade" }),
        shape("rect", { ...frame, class: "box" }),
        label(beside(12), index + 1),
        ...CORNERS.map(([right, low], corner) => handle([x + right * width, y + low * height], [right, low], corner)),
        shape("g", { class: "strike" }, circle("reach", beside(42), 18), circle("dot", beside(42), 11), label(beside(42), "×")),
      );
    });
    this.layer.replaceChildren(...marks.sort((one, other) => one.matches(".selected") - other.matches(".selected")));
  }

  #edit(boxes, selected) {
    this.dispatchEvent(new Event("edit"));
    this.set(boxes, selected);
  }

  /** Where a mark starts that is added by keyboard: on the edge that has fewer. */
  #freePlace() {
    const [x, y, width, height] = this.tongue;
    const left = this.boxes.filter((box) => box[0] + box[2] / 2 < x + width / 2).length;
    return [x + width * (2 * left <= this.boxes.length ? 0.06 : 0.94), y + height / 2];
  }

  #within(box) {
    const sizes = [2, 3].map((at) => clamp(box[at], Math.max(2, SMALLEST_SHARE * this.tongue[2]), this.bounds[at]));
    const corner = [0, 1].map((at) => clamp(box[at], this.bounds[at], this.bounds[at] + this.bounds[at + 2] - sizes[at]));
    return [...corner, ...sizes].map(Math.floor);
  }

  #press(down) {
    const { figure, svg } = this.viewer;
    if (down.button || !down.isPrimary || !svg.contains(down.target)) return;
    const mark = down.target.closest(".mark");
    const index = mark && Number(mark.dataset.index);
    if (down.target.closest(".strike")) {
      down.stopPropagation();
      return this.strike(index);
    }
    const wasIdle = this.selected === null && figure.matches(".active");
    const corner = CORNERS[down.target.closest(".handle")?.dataset.corner];
    const start = this.viewer.pointOf(down);
    const box = this.boxes[index];
    // A finger on the bare picture moves or zooms it. So does a mouse, once there is somewhere to move to.
    const draws = !mark && down.pointerType !== "touch" && this.viewer.zoom === 1 && this.#holds(start);
    if (mark || draws) down.stopPropagation();
    svg.setPointerCapture(down.pointerId);
    this.select(index);

    const at = index ?? this.boxes.length;
    const fixed = corner ? [box[0] + (1 - corner[0]) * box[2], box[1] + (1 - corner[1]) * box[3]] : start;
    const gesture = new AbortController();
    const on = (type, listener) => addEventListener(type, listener, { signal: gesture.signal });
    let dragged = false;
    on("pointermove", (move) => {
      if (move.pointerId !== down.pointerId) return;
      if (!dragged && Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < TAP_PIXELS) return;
      if (!dragged && (mark || draws)) this.dispatchEvent(new Event("edit"));
      dragged = true;
      if (!mark && !draws) return;
      const [x, y] = this.viewer.pointOf(move);
      const moved = mark && !corner
        ? [box[0] + x - start[0], box[1] + y - start[1], box[2], box[3]]
        : [Math.min(x, fixed[0]), Math.min(y, fixed[1]), Math.abs(x - fixed[0]), Math.abs(y - fixed[1])];
      this.set(this.boxes.toSpliced(at, 1, this.#within(moved)), at);
    });
    on("pointerdown", (other) => (dragged ||= other !== down));
    on("pointercancel", () => gesture.abort());
    on("pointerup", () => {
      gesture.abort();
      if (!dragged && !mark && wasIdle && this.#holds(start)) this.add(start);
    });
  }

  #holds(point) {
    return point.every((value, axis) => value >= this.bounds[axis] && value <= this.bounds[axis] + this.bounds[axis + 2]);
  }
}
