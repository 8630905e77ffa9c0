"use strict";

// Sorts a table by the column whose heading is pressed: figures largest first, words from A.
for (const heading of document.querySelectorAll("th")) {
  heading.querySelector("button").addEventListener("click", () => {
    const table = heading.closest("table");
    const isFigure = heading.classList.contains("figure");
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : isFigure;
    for (const other of table.querySelectorAll("th")) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    const rows = [...table.tBodies[0].rows].sort((first, second) => {
      const [a, b] = [first.cells[heading.cellIndex], second.cells[heading.cellIndex]];
      const order = isFigure ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
      return descending ? -order : order;
    });
    for (const row of rows) table.tBodies[0].append(row);
  });
}
