// Shows what the URL's fragment names, and keeps the fragment in step with the selection.

const FRAGMENT_DELAY_MS = 120; // browsers refuse to change it as fast as a key repeats

const page = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
let shown = null;
let pendingFragment;

function keepFragment(fragment) {
  clearTimeout(pendingFragment);
  pendingFragment = setTimeout(() => history.replaceState(null, "", fragment), FRAGMENT_DELAY_MS);
}

function showIndex() {
  shown = null;
  document.title = `${counted(page.kernels.length, "kernel")} · loomlog`;
  main.replaceChildren(indexOf(page));
}

function showKernel(position) {
  const kernel = new Kernel(page.kernels[position], position, page.kernels.length === 1);
  const explorer = kernel.rows.length
    ? new Explorer(kernel, (chosen) => keepFragment(kernel.fragmentOf(chosen)))
    : null;
  shown = { position, kernel, explorer };
  document.title = `${kernel.name} · ${kernel.target} · loomlog`;
  main.replaceChildren(html("div", {}, overviewOf(kernel, page), explorer?.element));
  scrollTo(0, 0);
  const first = kernel.findings.find((finding) => finding.selection)?.selection;
  explorer?.show(first ?? kernel.rowAt(kernel.peak?.line ?? 0));
}

function followFragment() {
  clearTimeout(pendingFragment);
  const fields = new URLSearchParams(location.hash.slice(1));
  const position = page.kernels.length === 1 ? 0 : Number(fields.get("kernel")) - 1;
  if (!page.kernels[position]) return showIndex();
  if (shown?.position !== position) showKernel(position);
  const selection = shown.kernel.selectionIn(fields);
  if (!selection) return;
  shown.explorer.show(selection);
  shown.explorer.element.scrollIntoView();
  shown.explorer.focus();
}

addEventListener("hashchange", followFragment);
// A link to the fragment that the page already has causes no `hashchange`.
main.addEventListener("click", (event) => {
  if (event.target.closest("a")?.href !== location.href) return;
  event.preventDefault();
  followFragment();
});
followFragment();
