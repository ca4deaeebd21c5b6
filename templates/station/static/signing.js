// Nothing is signed by a held key, by a key in a text field, or before every photo has been on the screen.
import { isBurst, onKeys } from "./keys.js";

// As long as a double click, whose second half would otherwise land on the next patient.
const ARM_AFTER_MILLISECONDS = 500;

export function guardSigning(form, viewers) {
  const buttons = document.querySelectorAll("#sign, [data-signs]");
  const painted = () => new Promise((resolve) => requestAnimationFrame(resolve));
  Promise.all(viewers.map((viewer) => viewer.loaded)).then(painted).then(
    () => setTimeout(() => buttons.forEach((button) => (button.disabled = false)), ARM_AFTER_MILLISECONDS),
    () => (document.getElementById("unloaded").hidden = false),
  );

  // Not every system marks a held key's events as repeats, but none lets go of it between them.
  let held = false, deliberate = false;
  addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    deliberate = !(held || event.repeat || isBurst(event));
    held = true;
    // By itself, a browser sends the form on Enter in any of its fields, and presses a focused button again and again.
    const field = event.target.form === form && event.target.matches("input");
    if (!event.isComposing && (field || (!deliberate && !event.target.matches("textarea")))) event.preventDefault();
  }, true);
  addEventListener("keyup", (event) => (held &&= event.key !== "Enter"), true);
  addEventListener("blur", () => (held = false));
  onKeys({
    enter: (event) => {
      if (event.target.matches("a, button, summary")) return false;
      if (deliberate) buttons[0].click();
    },
  });
}
