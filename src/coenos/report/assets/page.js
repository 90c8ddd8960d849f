const collator = new Intl.Collator(undefined, { numeric: true });

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const compare = header.classList.contains("number") ? (a, b) => a - b : collator.compare;
  const text = (row) => row.cells[header.cellIndex].textContent;
  // Empty cells go last in either direction.
  const order = (a, b) => (a && b ? sign * compare(a, b) : !a - !b);
  for (const other of header.parentElement.children) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  body.append(...[...body.rows].sort((a, b) => order(text(a), text(b))));
}

for (const header of document.querySelectorAll("table.sortable th")) {
  header.addEventListener("click", () => sortBy(header));
}

for (const input of document.querySelectorAll(".table input")) {
  input.addEventListener("input", () => {
    const wanted = input.value.toLowerCase();
    for (const row of input.parentElement.querySelector("tbody").rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
  });
}
