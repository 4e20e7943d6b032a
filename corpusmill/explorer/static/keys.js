// Shortcuts only. Every page works without this file.

const address = new URL(location.href);
if (address.searchParams.has("token")) {  // It is in a cookie now, so a copied address need not give it away.
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}
if (matchMedia("(max-width: 58rem)").matches) document.querySelector(".filters")?.removeAttribute("open");

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const focused = event.target;
  if (focused.matches("input:not([type=checkbox]), select, textarea")) return;
  if (event.key === "Enter" && focused.matches("a, button, summary")) return;
  const target = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  if (target.type === "search") {
    target.focus();
    target.select();
  } else target.click();
});
