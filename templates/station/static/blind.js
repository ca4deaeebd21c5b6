import { onKeys } from "./keys.js";
import { guardSigning } from "./signing.js";
import { openStage } from "./viewer.js";

const form = document.getElementById("reading");
guardSigning(form, openStage(document.querySelector(".stage")));
onKeys(Object.fromEntries([...form.elements.conclusion].map((radio, index) => [index + 1, () => radio.click()])));
