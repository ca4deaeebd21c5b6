// A tongue that can be zoomed and moved. Its SVG has the photo's own pixels as coordinates.
import { onKeys } from "./keys.js";

const MOST_ZOOM = 8;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewer extends EventTarget {
  zoom = 1;
  centre = [0.5, 0.5];
  #fingers = new Map();

  constructor(figure) {
    super();
    this.figure = figure;
    this.svg = figure.querySelector("svg");
    this.home = this.svg.getAttribute("viewBox").split(" ").map(Number);
    this.loaded = new Promise((resolve, reject) => {
      // The address is set here, so that the event cannot come before its listener.
      const image = this.svg.querySelector(".picture");
      image.addEventListener("load", resolve);
      image.addEventListener("error", reject);
      this.reveal("picture");
    });
    this.loaded.then(() => figure.hidden || this.reveal("original"), () => {});
    this.svg.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-clamp(event.deltaY, -100, 100) / 400), this.pointOf(event));
    }, { passive: false });
    this.svg.addEventListener("pointerdown", (event) => this.#fingers.set(event.pointerId, event));
    this.svg.addEventListener("pointermove", (event) => this.#drag(event));
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => this.#fingers.delete(event.pointerId));
    new ResizeObserver(() => this.dispatchEvent(new Event("scale"))).observe(this.svg);
  }

  /** How many of the photo's pixels make one of the screen's. */
  get unit() {
    return 1 / (this.svg.getScreenCTM()?.a || 1);
  }

  /** Fetch a layer's picture, if it has one. */
  reveal(layer) {
    const image = this.svg.querySelector(`image.${layer}:not([href])`);
    image?.setAttribute("href", image.dataset.href);
  }

  pointOf({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [x, y];
  }

  zoomBy(factor, point) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const fixed = point?.map((value, axis) => (value - this.home[axis]) / this.home[axis + 2]) ?? this.centre;
    this.look(zoom, this.centre.map((share, axis) => fixed[axis] + ((share - fixed[axis]) * this.zoom) / zoom));
  }

  moveBy(...screenPixels) {
    this.look(this.zoom, this.centre.map((share, axis) => share + (screenPixels[axis] * this.unit) / this.home[axis + 2]));
  }

  look(zoom, centre, follower = false) {
    const half = 0.5 / zoom;
    const [x, y, width, height] = this.home;
    this.zoom = zoom;
    this.centre = centre.map((share) => clamp(share, half, 1 - half));
    const corner = [x + (this.centre[0] - half) * width, y + (this.centre[1] - half) * height];
    this.svg.setAttribute("viewBox", [...corner, width / zoom, height / zoom].join(" "));
    this.svg.classList.toggle("zoomed", zoom > 1);
    this.dispatchEvent(new Event("scale"));
    if (!follower) this.dispatchEvent(new Event("look"));
  }

  #drag(event) {
    const before = this.#fingers.get(event.pointerId);
    if (!before) return;
    const other = [...this.#fingers.values()].find((finger) => finger !== before);
    this.#fingers.set(event.pointerId, event);
    const share = other ? 0.5 : 1;
    this.moveBy((before.clientX - event.clientX) * share, (before.clientY - event.clientY) * share);
    if (!other) return;
    const span = (finger) => Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) || 1;
    this.zoomBy(span(event) / span(before), this.pointOf(other));
  }
}

/** Bring a stage's pictures and tools to life. All of its pictures zoom and move together, so that they compare. */
export function openStage(stage) {
  const viewers = [...stage.querySelectorAll(".view:has(svg)")].map((figure) => new Viewer(figure));
  for (const leader of viewers) {
    leader.addEventListener("look", () => viewers.forEach((viewer) => viewer.look(leader.zoom, leader.centre, true)));
  }
  const tools = {
    in: () => viewers[0]?.zoomBy(1.4),
    out: () => viewers[0]?.zoomBy(1 / 1.4),
    fit: () => viewers[0]?.look(1, [0.5, 0.5]),
  };
  stage.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    tools[button?.dataset.zoom]?.();
    const layer = button?.dataset.layer;
    if (!layer) return;
    const shown = stage.classList.toggle(`show-${layer}`);
    button.setAttribute("aria-pressed", shown);
    for (const viewer of viewers) {
      viewer.reveal(layer);
      if (!viewer.figure.classList.contains(layer)) continue;
      viewer.figure.hidden = !shown;
      viewer.reveal("original");
    }
  });
  // A clicked button that kept the focus would take the next Enter for itself.
  document.addEventListener("mousedown", (event) => event.target.closest("[data-key], .phrases button") && event.preventDefault());
  const keyed = [...document.querySelectorAll("[data-key]")];
  onKeys(Object.fromEntries(keyed.flatMap((button) => button.dataset.key.split(" ").map((key) => [key, () => button.click()]))));
  return viewers;
}
