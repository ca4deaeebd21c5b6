// Give each overlay its own control, and lay the untouched photo under it, so that fading one reveals the other.
const form = document.querySelector(".controls");
form.remove();
for (const overlay of document.querySelectorAll("img.outlined, img.heat")) {
  const plain = Object.assign(overlay.closest(".pictures").querySelector(".plain").cloneNode(), { alt: "" });
  plain.style.cssText = overlay.style.cssText;
  const stack = Object.assign(document.createElement("div"), { className: "stack" });
  overlay.replaceWith(stack);
  stack.append(plain, overlay);

  const heat = overlay.matches(".heat");
  const control = form.elements[heat ? "fade" : "outlines"].closest("label").cloneNode(true);
  const input = control.querySelector("input");
  if (document.getElementById(input.id)) input.removeAttribute("id");
  control.className = "controls";
  stack.closest("figure").append(control);
  input.addEventListener("input", () => {
    overlay.style.setProperty(heat ? "--heat" : "--outlines", heat ? input.value : Number(input.checked));
  });
}
