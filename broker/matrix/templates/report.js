const data = JSON.parse(document.getElementById("data").textContent);
const cells = [...data.cells, ...data.not_applicable.map((cell) => ({ ...cell, state: "not_applicable", steps: [] }))];
const CLOSING = ["non-delegable", "unlisted"];
const closedRoutes = new Set(cells.filter((cell) => CLOSING.includes(cell.case)).map((cell) => cell.route));
const filters = document.getElementById("filters");
const dialog = document.getElementById("detail");
const isRed = (cell) => cell.state === "failed" || cell.state === "unproven";
const words = (cell) => cell.state.replace("_", " ");
const wayOf = (cell) => (cell.tool && cell.tool !== cell.path ? `${cell.path} ${cell.tool}` : cell.path);
const SEVERITY = ["failed", "unproven", "held", "not_applicable"];

// Children are nodes or text, so nothing that the app said is ever read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function showStep(step) {
  if (!step.request) return make("li", { className: "soft" }, step.label);
  const rows = (change, kind, sign) => change[kind].map((row) => make("pre", { className: kind }, `${sign} ${row}`));
  return make("li", {},
    make("h3", {}, `${step.label}, as ${step.actor}`),
    step.problems.map((problem) => make("p", { className: "problem" }, problem)),
    make("p", {}, "Expected ", make("b", {}, step.expected), " · observed ", make("b", {}, step.observed)),
    make("h4", {}, "Request"), make("pre", {}, step.request),
    step.reply && [make("h4", {}, "Reply"), make("pre", {}, step.reply)],
    step.changes.map((change) => [
      make("h4", {}, `Change in ${change.name}`), rows(change, "removed", "−"), rows(change, "added", "+"),
    ]),
  );
}

function showCells(group, note) {
  const ordered = group.toSorted((a, b) => PATHS.indexOf(a.path) - PATHS.indexOf(b.path));
  const first = ordered.find(isRed) ?? ordered.find((cell) => cell.steps.length);
  dialog.lastElementChild.replaceChildren(
    make("h2", {}, group[0].case),
    make("p", {}, make("code", {}, group[0].route), note && ` with ${note} planted`),
    ...ordered.map((cell) => make("details", { open: cell === first },
      make("summary", {}, make("i", { className: cell.state }), make("b", {}, wayOf(cell)), ` ${words(cell)}`,
        make("span", { className: "soft" }, `: ${cell.reason || cell.observed}`)),
      make("ol", {}, cell.steps.map(showStep)),
    )),
  );
  dialog.showModal();
}

function square(group, paths) {
  if (!group) return make("td", {});
  const marks = paths.map((path) => {
    const worst = SEVERITY.find((state) => group.some((cell) => cell.path === path && cell.state === state));
    return make("i", { className: worst ?? "" });
  });
  const title = `${group[0].case}\n${group.map((cell) => `${wayOf(cell)}: ${words(cell)}`).join("\n")}`;
  const className = group.some(isRed) ? "red" : "";
  return make("td", {}, make("button", { title, className, onclick: () => showCells(group) }, marks));
}

function draw() {
  const wanted = Object.fromEntries(new FormData(filters));
  const shown = cells.filter((cell) =>
    `${cell.route} ${cell.tool ?? ""}`.toLowerCase().includes(wanted.route.toLowerCase())
    && (!wanted.case || cell.case === wanted.case)
    && (!wanted.path || cell.path === wanted.path)
    && (!wanted.red || isRed(cell)));
  const columns = data.cases.filter((name) => shown.some((cell) => cell.case === name));
  const row = ([route, ofRoute]) => {
    const byCase = Map.groupBy(ofRoute, (cell) => cell.case);
    const squares = columns.map((name) => square(byCase.get(name), wanted.path ? [wanted.path] : PATHS));
    return make("tr", {}, make("th", { scope: "row" }, route), squares);
  };
  const routes = [...Map.groupBy(shown, (cell) => cell.route)];
  const parts = [["Delegable", false], ["Closed to delegated credentials", true]].map(([title, isClosed]) => {
    const rows = routes.filter(([route]) => closedRoutes.has(route) === isClosed).map(row);
    const heading = make("tr", { className: "part" }, make("th", { colSpan: columns.length + 1 }, title));
    return make("tbody", {}, rows.length && [heading, rows]);
  });
  const head = make("tr", {}, make("th", {}), columns.map((name) => make("th", {}, make("span", {}, name))));
  document.getElementById("grid").replaceChildren(make("thead", {}, head), ...parts);
  document.getElementById("empty").hidden = shown.length > 0;
}

filters.elements.case.append(...data.cases.map((name) => make("option", {}, name)));
filters.oninput = draw;
filters.onsubmit = (event) => event.preventDefault();
for (const link of document.querySelectorAll("[data-route]")) {
  const { route, case: name } = link.dataset;
  link.onclick = () => showCells(cells.filter((cell) => cell.route === route && cell.case === name));
}
for (const link of document.querySelectorAll("[data-fault]")) {
  const fault = data.faults[link.dataset.fault];
  link.onclick = () => showCells([fault.caught_by], fault.name);
}
draw();
