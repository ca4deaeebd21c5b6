// Lay the untouched photo under each overlay, so that fading one reveals it.
for (const overlay of document.querySelectorAll("img.outlined, img.heat")) {
  const stack = Object.assign(document.createElement("div"), { className: "stack" });
  const plain = Object.assign(overlay.closest(".pictures").querySelector(".plain").cloneNode(), { alt: "" });
  overlay.replaceWith(stack);
  stack.append(plain, overlay);
}
const { fade, outlines } = document.querySelector(".controls").elements;
document.querySelector(".controls").addEventListener("input", () => {
  document.body.style.setProperty("--heat", fade.value);
  document.body.style.setProperty("--outlines", Number(outlines.checked));
});
