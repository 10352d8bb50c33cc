"use strict";
// Every name and reason goes in through `append`, as text. Tables are paged, so that the
// document stays small however large the cluster is.
const [MOST_UNPAGED, PAGE_ROWS] = [40, 20];
const HOURS_IN_A_MONTH = 730;
const content = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const money = (value, most = 2) => value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: most });

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// It returns the table, and a function that draws it again after a filter has changed.
function table(headings, rows, { cells = (row) => row, words = (row) => row, shown = () => true }) {
  const texts = rows.map((row) => words(row).join(" ").toLowerCase());
  const [body, status] = [html("tbody", {}), html("span", { class: "quiet" })];
  const [back, next] = [html("button", {}, "Previous"), html("button", {}, "Next")];
  let [matching, start] = [rows, 0];

  function draw() {
    const paged = matching.length > MOST_UNPAGED;
    const page = paged ? matching.slice(start, start + PAGE_ROWS) : matching;
    body.replaceChildren(...page.map((row) => html("tr", {}, ...cells(row).map((cell) => html("td", isShort(cell) ? { class: "short" } : {}, cell)))));
    const range = `${number(start + 1)} to ${number(start + page.length)} of ${number(matching.length)}`;
    status.textContent = paged ? range : page.length ? "" : "None.";
    back.hidden = next.hidden = !paged;
    back.disabled = start === 0;
    next.disabled = start + PAGE_ROWS >= matching.length;
  }
  function refilter() {
    const wanted = byId("filter").value.trim().toLowerCase();
    matching = rows.filter((row, index) => shown(row) && texts[index].includes(wanted));
    start = 0;
    draw();
  }
  back.onclick = () => ((start -= PAGE_ROWS), draw());
  next.onclick = () => ((start += PAGE_ROWS), draw());
  const head = html("thead", {}, html("tr", {}, ...headings.map((heading) => html("th", {}, heading))));
  refilter();
  return [html("div", {}, html("table", {}, head, body), html("p", {}, back, next, status)), refilter];
}

// Names are not broken at their hyphens, while prose may wrap.
const isShort = (cell) => typeof cell === "string" && !cell.includes("\n") && cell.length <= (cell.includes(" ") ? 28 : 50);

// At most one of the buttons is pressed. `choose` gets its value, or null.
function toggles(choices, choose) {
  const buttons = choices.map(([value, label]) => {
    const button = html("button", { "aria-pressed": false }, label);
    button.onclick = () => {
      const pressed = button.getAttribute("aria-pressed") !== "true";
      for (const other of buttons) other.setAttribute("aria-pressed", pressed && other === button);
      choose(pressed ? value : null);
    };
    return button;
  });
  return buttons;
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) (groups.get(key(item)) ?? groups.set(key(item), []).get(key(item))).push(item);
  return [...groups];
}

function section(title, colour, count, ...children) {
  const id = title.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  return html("section", { id }, html("h2", { class: colour }, `${title} (${number(count)})`), ...children);
}

function tableSection({ title, colour, headings, rows, facet }) {
  const column = headings.indexOf(facet);
  let chosen = null;
  const [element, refilter] = table(headings, rows, { shown: (row) => chosen === null || row[column] === chosen });
  const choices = column < 0 ? [] : groupBy(rows, (row) => row[column]).map(([value, alike]) => [value, `${value}: ${number(alike.length)}`]);
  byId("filter").addEventListener("input", refilter);
  return section(title, colour, rows.length, ...toggles(choices, (value) => ((chosen = value), refilter())), element);
}

function gauge([before, after]) {
  const bar = (kind, y, height, value) => svg("rect", { class: kind, y, height, width: Math.min(value, 100) });
  const picture = svg("svg", { viewBox: "0 0 100 13", preserveAspectRatio: "none", "aria-hidden": true },
    bar("track", 0, 13, 100), bar("before", 0, 6, before), bar("after", 7, 6, after));
  return html("span", { class: "gauge" }, picture, before === after ? `${before}%` : `${before}% \u2192 ${after}%`);
}

function histogram(nodes, resource, title) {
  const counts = [Array(10).fill(0), Array(10).fill(0)];
  for (const node of nodes) {
    node[resource].forEach((value, when) => counts[when][Math.max(0, Math.min(Math.floor(value / 10), 9))]++);
  }
  const tallest = Math.max(1, ...counts.flat());
  const picture = svg("svg", { viewBox: "0 0 540 100", role: "img", "aria-label": `Nodes by ${title} utilization` });
  for (let bucket = 0; bucket < 10; bucket++) {
    ["before", "after"].forEach((kind, when) => {
      const [count, x] = [counts[when][bucket], bucket * 54 + 2 + when * 25];
      const height = (70 * count) / tallest;
      picture.append(svg("rect", { class: kind, x, y: 84 - height, width: 24, height }));
      if (count) picture.append(svg("text", { x: x + 12, y: 81 - height }, String(count)));
    });
    const label = bucket === 9 ? "90%+" : `${bucket * 10}\u2013${bucket * 10 + 10}%`;
    picture.append(svg("text", { x: bucket * 54 + 27, y: 97 }, label));
  }
  return html("figure", {}, html("figcaption", {}, `Number of nodes, by ${title}`), picture);
}

// One bar for each node, in the same order on both sides. A path holds thousands of them cheaply.
function skyline(all, when, title) {
  const fullness = (node, at) => Math.min(100, Math.max(node.cpu[at], node.memory[at], node.gpu?.[at] ?? 0));
  const nodes = [...all].sort((a, b) => fullness(b, 1) - fullness(a, 1));
  const width = nodes.length > 200 ? 1 : 0.8;
  const bars = (kind, height) => svg("path", { class: kind, d: nodes.map((node, x) => `M${x} 100v${-height(node)}h${width}V100z`).join("") });
  const picture = svg("svg", { viewBox: `0 0 ${nodes.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": title },
    bars("track", () => 100), bars("emptied", (node) => (when && node.emptied ? 100 : 0)),
    bars(when ? "after" : "before", (node) => fullness(node, when)));
  return html("figure", {}, html("figcaption", {}, title), picture);
}

const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const arrow = (before, after) => (before === after ? before : `${before} \u2192 ${after}`);
// A column is a heading, whether it has anything to show, and a function that makes its cell.
function columnTable(columns, rows, words) {
  const used = columns.filter(([, isUsed]) => isUsed);
  return table(used.map(([heading]) => heading), rows, { cells: (row) => used.map(([, , cell]) => cell(row)), words });
}

function eachNode(nodes, facts) {
  const moves = nodes.some((n) => n.out || n.in);
  return columnTable([
    ["Node", true, (n) => html("span", { class: n.emptied ? "short green" : "short" }, n.note ? `${n.name} (${n.note})` : n.name)],
    ["CPU", true, (n) => gauge(n.cpu)],
    ["Memory", true, (n) => gauge(n.memory)],
    ["GPUs", nodes.some((n) => n.gpu), (n) => (n.gpu ? gauge(n.gpu) : "")],
    ["Out", moves, (n) => n.out || ""],
    ["In", moves, (n) => n.in || ""],
    ...facts.map((heading, at) => [heading, nodes.some((n) => n.facts[at]), (n) => n.facts[at]]),
    ["Hourly", nodes.some((n) => n.price !== null), (n) => (n.price === null ? "unknown" : money(n.price, 4))],
  ], nodes, (n) => [n.name, n.note, ...n.facts]);
}

function nodeGroups(nodes, heading, key) {
  const kept = (group) => group.filter((n) => !n.emptied);
  const monthly = (group) => money(HOURS_IN_A_MONTH * sum(group, (n) => n.price ?? 0));
  const mean = (group, resource, when) => Math.round(sum(group, (n) => n[resource][when]) / (group.length || 1));
  const load = (resource) => ([, group]) => gauge([mean(group, resource, 0), mean(kept(group), resource, 1)]);
  const ifPriced = (cell) => ([, group]) => (group.some((n) => n.price !== null) ? cell(group) : "unknown");
  const [priced, moves] = [nodes.some((n) => n.price !== null), nodes.some((n) => n.out || n.in)];
  return columnTable([
    [heading, true, ([value]) => value || "unknown"],
    ["Nodes", true, ([, group]) => arrow(number(group.length), number(kept(group).length))],
    ["Mean CPU", true, load("cpu")],
    ["Mean memory", true, load("memory")],
    ["Out", moves, ([, group]) => sum(group, (n) => n.out) || ""],
    ["In", moves, ([, group]) => sum(group, (n) => n.in) || ""],
    ["Cost a month", priced, ifPriced((group) => arrow(monthly(group), monthly(kept(group))))],
    ["Saving", priced && nodes.some((n) => n.emptied), ifPriced((group) => monthly(group.filter((n) => n.emptied)))],
    ["With no price", priced && nodes.some((n) => n.price === null), ([, group]) => sum(group, (n) => n.price === null) || ""],
  ], groupBy(nodes, key).sort((a, b) => b[1].length - a[1].length), ([value]) => [value]);
}

function nodeSection({ nodes, facts }) {
  const change = (n) => Math.abs(n.cpu[0] - n.cpu[1]) + Math.abs(n.memory[0] - n.memory[1]);
  nodes.sort((a, b) => b.emptied - a.emptied || (a.emptied && b.price - a.price) || change(b) - change(a) || b.out + b.in - a.out - a.in || b.cpu[0] - a.cpu[0]);
  const groupings = facts.map((heading, at) => [heading, (n) => n.facts[at]]);
  groupings.push(["Hourly price", (n) => (n.price === null ? "" : money(n.price, 4))]);
  const list = html("div", {});
  let refilter;
  function show(grouping) {
    let element;
    [element, refilter] = grouping ? nodeGroups(nodes, ...grouping) : eachNode(nodes, facts);
    list.replaceChildren(element);
  }
  show(null);
  byId("filter").addEventListener("input", () => refilter());
  const buttons = toggles(groupings.filter(([, key]) => nodes.some(key)).map((grouping) => [grouping, grouping[0]]), show);
  const key = (when) => html("span", { class: `key ${when}` }, when);
  return section("Nodes", "", nodes.length,
    html("p", { class: "quiet" }, "Requests as a share of allocatable, ", key("before"), " and ", key("after"), "."),
    html("div", { id: "skylines" }, skyline(nodes, 0, "Each node before, by its fullest resource"),
      skyline(nodes, 1, `Each node after${nodes.some((n) => n.emptied) ? "; the green ones would be emptied" : ""}`)),
    html("div", { id: "charts" }, histogram(nodes, "cpu", "CPU"), histogram(nodes, "memory", "memory")),
    html("p", { class: "quiet" }, ...(buttons.length ? ["Group by ", ...buttons] : [])), list);
}

document.title = content.title;
byId("headline").append(html("h1", {}, content.title), ...content.headline.map(([text, style]) => html("p", { class: style }, text)));
byId("parts").append(...content.parts.map((part) => (part.nodes ? nodeSection(part) : tableSection(part))));
