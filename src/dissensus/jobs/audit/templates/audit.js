"use strict";
// Users' text reaches the page only as text nodes and attribute values, never as markup.
const PAGE_ROWS = 12;
const collator = new Intl.Collator(undefined, { numeric: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const orDash = (format) => (value) => (value === null ? "–" : format(value));
const decimal = orDash((value) => value.toFixed(2).replace(/^-(?=0\.00)/, "").replace("-", "−"));
const signed = orDash((value) => (value >= 0.005 ? "+" : "") + decimal(value));
const percent = orDash((value) => (value > 0.995 && value < 1 ? ">99%" : `${Math.round(100 * value)}%`));
const whole = orDash((value) => value.toLocaleString("en"));

function withInterval(format) {
  return (row, { field, ends }) => {
    const [low, high] = ends.map((end) => row[end]);
    const interval = low === null ? "" : `${format(low)} to ${format(high)}`;
    return [format(row[field]), element("small", {}, interval)];
  };
}

function itemCell(row, column, { numbered }) {
  const id = row.text && row.item !== row.text && (numbered ? `row ${row.item}` : row.item);
  const about = [id, row.first && `${row.first} against ${row.second}`, row.part, row.context].filter(Boolean).join(" · ");
  return [
    element("div", { className: "clamp", dir: "auto" }, row.text || row.item),
    element("small", { className: "clamp", dir: "auto" }, about),
  ];
}

function offsetCell(row, column) {
  const at = (value) => Math.min(100, Math.max(0, 50 + (42 * value) / column.reach));
  const axis = element("div", { className: `axis ${row.leaning ?? ""}` });
  if (row.offset_low !== null) {
    const style = `left: ${at(row.offset_low)}%; right: ${100 - at(row.offset_high)}%`;
    axis.append(element("i", { className: "range", style }));
  }
  if (row.offset !== null) axis.append(element("i", { className: "dot", style: `left: ${at(row.offset)}%` }));
  const value = element("div", { className: "value" }, ...withInterval(signed)(row, column));
  if (row.leaning) value.prepend(element("b", { className: row.leaning }, `${row.leaning} `));
  return [element("div", { className: "plotted" }, axis, value)];
}

const CELLS = {
  item: itemCell,
  counts: (row, column, { scale }) => [levelTally(scale, row.counts)],
  offset: offsetCell,
  rater: (row) => [element("bdi", {}, row.rater), element("small", { className: "concern" }, row.concern?.split(":")[0] ?? "")],
  estimate: withInterval(decimal),
  share: withInterval(percent),
  name: (row, { field }) => [element("bdi", {}, row[field] ?? "")],
  number: (row, { field }) => [decimal(row[field])],
  percent: (row, { field }) => [percent(row[field])],
  whole: (row, { field }) => [whole(row[field])],
};

const isWords = (column) => ["item", "rater", "name"].includes(column.kind);
const classOf = (column) =>
  `${isWords(column) || column.kind === "counts" ? column.kind : "number"}${column.wide ? " wide" : ""}`;

function compareBy(column, descending) {
  const key = column.kind === "item" ? (row) => row.text || row.item : (row) => row[column.field];
  return (first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return (isWords(column) ? collator.compare(a, b) : a - b) * (descending ? -1 : 1);
  };
}

// Quotes of every kind are alike, and so are a text and its copy from our CSV, which an apostrophe guards.
const plain = (text) =>
  text.normalize("NFKC").toLowerCase().replace(/[‘’ʼ`]/g, "'").replace(/[“”]/g, '"').replace(/−/g, "-")
    .replace(/\s+/g, " ").trim().replace(/^'+(?=[-=+@ ])/, "").trim();

// A text that was too long for the page comes as the pieces that were kept.
function unpack(values, { fields, figureFields = [], figures, columns }) {
  const row = Object.fromEntries(figureFields.map((field, at) => [field, figures[values.at(-1)][at]]));
  row.pieces = [];
  fields.forEach((field, at) => {
    const isCut = Array.isArray(values[at]);
    row[field] = isCut ? values[at].join(" … ").trim() : values[at];
    if (isCut) row.pieces.push(values[at].map(plain));
  });
  const searched = figureFields.length ? fields : [...columns.filter(isWords).map(({ field }) => field), "concern"];
  row.names = searched.map((field) => plain(row[field] ?? ""));
  row.words = row.names.join("\n");
  return row;
}

// Whole ids and names come first, until the reader sorts. Within a name, "man" finds "Woman" only if it starts no word anywhere.
function find(rows, query, byName, isSorted) {
  const terms = query.split(" ").filter(Boolean);
  if (!terms.length) return rows;
  let found = rows.filter(
    (row) =>
      terms.every((term) => row.words.includes(term)) ||
      row.pieces.some((pieces) => pieces.every((piece) => query.includes(piece))),
  );
  if (byName) {
    const escaped = terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
    const starts = escaped.map((term) => new RegExp(`(?<!${/^\d/.test(term) ? "\\d" : "\\p{L}"})${term}`, "u"));
    const starting = found.filter((row) => starts.every((start) => start.test(row.words)));
    if (starting.length) found = starting;
  }
  if (isSorted) return found;
  const ends = (name) => /^\d+$/.test(query) && name.match(/\d+$/)?.[0] === query;
  const rank = (row) => (row.names.includes(query) ? 0 : byName && ends(row.names[0]) ? 1 : row.words.includes(query) ? 2 : 3);
  return [0, 1, 2, 3].flatMap((place) => found.filter((row) => rank(row) === place));
}

function startTable(box) {
  const data = JSON.parse(box.querySelector("script").textContent);
  const { columns, order, unsearched } = data;
  const { noun } = box.dataset;
  const rows = data.rows.map((values) => unpack(values, data));
  for (const column of columns.filter(({ kind }) => kind === "offset")) {
    column.reach = rows.reduce((most, row) => Math.max(most, Math.abs(row.offset)), 0.5);
  }
  const [search, status, body, more] = ["input", "[role=status]", "tbody", ".more"].map((part) => box.querySelector(part));
  let limit = PAGE_ROWS;
  let isSorted = false;

  function cell(row, column) {
    const made = element("td", { className: classOf(column) }, ...CELLS[column.kind](row, column, data));
    // Focus unfolds a long text.
    if (column.kind === "item") made.tabIndex = 0;
    return made;
  }

  function draw() {
    const query = plain(search.value);
    const found = find(rows, query, noun === "raters", isSorted);
    const shown = found.slice(0, limit);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...columns.map((column) => cell(row, column)))));
    const count = found.length ? `Showing ${whole(shown.length)} of ${whole(found.length)}` : `No ${noun} match`;
    const caveat = ` on this page. Not searched: ${unsearched}. --${noun} writes them all.`;
    status.textContent = count + (query && unsearched ? caveat : "");
    more.hidden = shown.length === found.length;
  }

  function sortBy(column, byReader) {
    isSorted = byReader;
    const descending = column.header.ariaSort ? column.header.ariaSort === "ascending" : !isWords(column);
    for (const { header } of columns) header.removeAttribute("aria-sort");
    column.header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    rows.sort(compareBy(column, descending));
    draw();
  }

  for (const column of columns) {
    const button = element("button", { type: "button", onclick: () => sortBy(column, true) }, column.title);
    column.header = element("th", { className: classOf(column), scope: "col" }, button);
    box.querySelector("thead tr").append(column.header);
  }
  search.oninput = () => {
    limit = PAGE_ROWS;
    draw();
  };
  more.onclick = () => {
    limit += 4 * PAGE_ROWS;
    draw();
  };
  sortBy(columns.find(({ field }) => field === order), false);
}

document.querySelectorAll(".live").forEach(startTable);
