"use strict";

const ranking = document.getElementById("ranking");

// An unknown figure sorts last in both directions.
function sortBy(heading) {
  const numeric = heading.classList.contains("number");
  const current = heading.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : numeric;
  const keyed = [...ranking.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: numeric ? cell.dataset.order : cell.textContent };
  });
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  keyed.sort((a, b) => (a.key === "") - (b.key === "") || compare(a.key, b.key) * (descending ? -1 : 1));

  const sorted = document.createElement("tbody");
  for (const { row } of keyed) sorted.append(row);
  ranking.tBodies[0].replaceWith(sorted);
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

function reveal(hash) {
  document.getElementById(hash.slice(1))?.setAttribute("open", "");
}

ranking?.addEventListener("click", ({ target }) => {
  if (target.matches("button")) sortBy(target.parentElement);
  if (target.matches("a")) reveal(target.hash);
});
reveal(location.hash);
