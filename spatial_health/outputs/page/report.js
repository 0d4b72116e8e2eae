// Ties each layer's maps to its lists, and makes the page's buttons work.

function start(layer) {
  const maps = JSON.parse(layer.querySelector("script").textContent);
  const [main] = [...layer.querySelectorAll(".map")].map((figure) => new MapView(figure, maps[figure.dataset.map], choose));
  layer.querySelectorAll(".rows").forEach(makeSearchable);

  // Singles a row out on the map and in its list, and says under the map which it is.
  function choose(chosen) {
    const row = layer.querySelector("number" in chosen ? `tr[data-number="${chosen.number}"]` : `tr[data-changed="${chosen.changed}"]`);
    if (!row) return;
    layer.querySelector("tr.chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
    linkToWebMap(row);
    const [id, what, where] = row.cells, place = where.textContent.trim() ? [", at ", ...where.cloneNode(true).childNodes] : [];
    layer.querySelector(".picked")?.replaceChildren(`${id.textContent}: ${what.textContent}`, ...place);
    main.chosen = chosen;
    main.draw();
  }

  function goTo(row) {
    const chosen = row.dataset.number ? { number: Number(row.dataset.number) } : { changed: Number(row.dataset.changed) };
    main.goTo(chosen);
    choose(chosen);
  }

  layer.addEventListener("click", (event) => {
    const row = event.target.closest('a[href="#map"]')?.closest("tr");
    if (!row) return;
    event.preventDefault();
    goTo(row);
    layer.querySelector(".map-title").scrollIntoView();
  });

  // Steps through the offenders and then the changed rows, in the order of their lists.
  for (const button of layer.querySelectorAll(".step")) {
    button.addEventListener("click", () => {
      const rows = [...layer.querySelectorAll("tr[data-number], tr[data-changed]")];
      const at = rows.findIndex((row) => row.matches(".chosen")), step = Number(button.value);
      goTo(rows.at((at < 0 ? Math.min(step, 0) : at + step) % rows.length));
    });
  }
}

// A folded layer costs nothing until it is opened.
for (const layer of document.querySelectorAll(".layer")) {
  if (layer.matches("details:not([open])")) layer.addEventListener("toggle", () => start(layer), { once: true });
  else start(layer);
}

for (const link of document.querySelectorAll("#layers a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    Object.assign(document.querySelector(link.getAttribute("href")), { open: true }).scrollIntoView();
  });
}

const copyButtons = document.querySelectorAll(".copy");
for (const button of copyButtons) {
  button.addEventListener("click", async () => {
    const block = button.closest(".command").querySelector("pre");
    getSelection().selectAllChildren(block);
    for (const each of copyButtons) each.textContent = "Copy"; // the clipboard holds only one
    try {
      await navigator.clipboard.writeText(block.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected: copy it"; // browsers give the clipboard only to secure pages
    }
  });
}
