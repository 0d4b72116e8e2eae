// A list of rows shows a few at a time, and can be searched.

const MORE_ROWS = 100;

function linkToWebMap(row) {
  const link = row.querySelector("a[data-at]:not([href])");
  if (!link) return;
  const [lon, lat] = link.dataset.at.split(" ");
  Object.assign(link, { className: "web-map", target: "_blank", href: `https://www.openstreetmap.org/?mlat=${lat}&mlon=${lon}&zoom=18` });
}

function makeSearchable(list) {
  const rows = [...list.querySelector("tbody").rows], search = list.querySelector("input");
  const kinds = [...list.querySelectorAll(".search button")], [status, more] = list.querySelector(".more").children;
  const texts = rows.map((row) => `${row.cells[0].textContent} ${row.cells[1].textContent}`.toLowerCase());
  const first = Number(list.dataset.first);
  let kind = null, most = first;

  function update() {
    const wanted = search?.value.trim().toLowerCase() ?? "";
    const found = rows.filter((row, i) => texts[i].includes(wanted) && (!kind || row.dataset.kind === kind));
    // The very id or name that was typed is never lost among the longer ones that contain it.
    const exact = found.filter((row) => [...row.cells[0].childNodes].some((part) => part.textContent.trim().toLowerCase() === wanted && wanted));
    const shown = new Set([...new Set([...exact, ...found])].slice(0, most));
    for (const row of rows) if (row.hidden === shown.has(row)) row.hidden = !row.hidden;
    shown.forEach(linkToWebMap);
    const count = (some) => some.toLocaleString("en");
    more.hidden = shown.size === found.length;
    status.textContent = !found.length ? `None of the ${count(rows.length)} listed rows matches.`
      : more.hidden ? "" : `${count(shown.size)} of ${count(found.length)} are shown.`;
  }

  search?.addEventListener("input", () => { most = first; update(); });
  more.addEventListener("click", () => { most += MORE_ROWS; update(); });
  for (const button of kinds) {
    button.addEventListener("click", () => {
      [kind, most] = [kind === button.value ? null : button.value, first];
      for (const each of kinds) each.setAttribute("aria-pressed", each.value === kind);
      update();
    });
  }
  update();
}
