// Single-key commands. None fires while someone types, composes with an input method, or answers a dialog.

const TYPED_INTO = "textarea, select, input:not([type=radio], [type=checkbox])";
const IME_KEY_CODE = 229;
// A barcode reader is a keyboard that types an id and Enter faster than any hand.
const BURST_KEYS = 4;
const BURST_MILLISECONDS = 150;
let recent = [];

addEventListener("keydown", ({ timeStamp, repeat, key }) => {
  if (!repeat && key?.length === 1) recent = [...recent.slice(1 - BURST_KEYS), timeStamp];
}, true);

export const isComposing = (event) => event.isComposing || event.keyCode === IME_KEY_CODE;
export const isBurst = (event) => recent.length === BURST_KEYS && event.timeStamp - recent[0] < BURST_MILLISECONDS;

/** `commands` maps lower-case key names to functions. One that returns false leaves the key to the browser. */
export function onKeys(commands) {
  document.addEventListener("keydown", (event) => {
    if (isComposing(event) || document.querySelector("dialog[open]")) return;
    if (event.target.matches(TYPED_INTO)) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const name = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase();
    if (!event.altKey && Object.hasOwn(commands, name) && commands[name](event) !== false) event.preventDefault();
  });
}
