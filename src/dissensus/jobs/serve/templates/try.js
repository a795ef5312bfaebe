// The server draws, and escapes, all that depends on the model. This script only asks and shows.
const find = (selector) => document.querySelector(selector);
const PATIENCE_SECONDS = 30;
const BLANK = /^[\s\p{Default_Ignorable_Code_Point}]*$/u;
const REFUSALS = {
  403: "This server answers only at a loopback address, such as localhost, unless it is started with a token.",
  413: "That is too long for the server. Try a shorter text.",
  422: "The model cannot read one of these inputs. Check their values.",
  500: "The model failed on this text. The server's log says where.",
  503: "The server is busy. Try again in a moment.",
};

class Refusal extends Error {}
class ModelChanged extends Refusal {}

let model;
let pending;

async function call(path, signal, body) {
  const token = find("#token").value.trim().replace(/^bearer\s+/i, "");
  const headers = { "Content-Type": "application/json", "Dissensus-Page": "1" };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Dissensus-Model"] = model.id;
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, signal, body: JSON.stringify(body), cache: "no-store" });
  if (response.status === 401) {
    find("#unlock").hidden = false;
    find("#ask").hidden = true;
    find("#token").focus();
    throw new Refusal(token && "That is not the server's token.");
  }
  if (response.status === 412) throw new ModelChanged("The server has changed to another model. Try again.");
  if (!response.ok) throw new Refusal(REFUSALS[response.status] ?? "The server did not answer.");
  return response.json();
}

// A new attempt ends the one before it, whose result or failure is then never shown.
async function attempt(action) {
  pending?.abort();
  const mine = (pending = new AbortController());
  const timer = setTimeout(() => mine.abort(new Refusal(`The server did not answer in ${PATIENCE_SECONDS} seconds.`)), PATIENCE_SECONDS * 1000);
  for (const part of ["#problem", "#retry", "#changed", "#result"]) find(part).hidden = true;
  setBusy(true);
  try {
    await action(mine.signal);
  } catch (error) {
    if (pending !== mine) return;
    const cause = mine.signal.reason ?? error;
    const message = cause instanceof Refusal ? cause.message : "The server did not answer.";
    Object.assign(find("#problem"), { textContent: message, hidden: !message });
    find("#retry").hidden = Boolean(model) || !find("#unlock").hidden;
  } finally {
    clearTimeout(timer);
    if (pending === mine) setBusy(false);
  }
}

// Notices stand first in the outcome, and one that is taller than the window is shown from its top.
function setBusy(busy) {
  find("#busy").hidden = !busy;
  if (find("#outcome").offsetHeight) find("#outcome").scrollIntoView({ block: "nearest" });
}

// A result must not outlive its inputs, nor arrive after they have changed.
function forget() {
  pending?.abort();
  pending = undefined;
  for (const part of ["#busy", "#problem", "#result"]) find(part).hidden = true;
}

async function describe(signal) {
  const described = await call("model", signal);
  if (described.id !== model?.id) {
    const parts = Object.assign(document.createElement("template"), { innerHTML: described.html });
    for (const part of parts.content.children) find(part.dataset.into).replaceChildren(...part.childNodes);
  }
  model = described;
  find("#context-field").hidden = !model.uses_context;
  find("#text-field").hidden = find("#text").disabled = !model.uses_text;
  find("#unlock").hidden = true;
  find("#ask").hidden = find("#card").hidden = false;
  find("#ask :is(#text, #side input, #side select):enabled").focus({ preventScroll: true });
}

async function predict(signal) {
  const answer = await call("predict", signal, question()).catch(async (error) => {
    if (!(error instanceof ModelChanged)) throw error;
    await describe(signal);
    find("#changed").hidden = false;
    return call("predict", signal, question());
  });
  Object.assign(find("#result"), { innerHTML: answer.html, hidden: false });
}

function question() {
  // Names come from users' files, and "__proto__" is a name like any other.
  const [features, verdicts] = [Object.create(null), Object.create(null)];
  const fields = [...document.querySelectorAll("#side [data-name]")];
  for (const field of fields) {
    const { name, criterion } = field.dataset;
    if (criterion === undefined) features[name] = [valueOf(field)];
    else (verdicts[name] ??= Object.create(null))[criterion] = [valueOf(field)];
  }
  if (!model.uses_text) {
    if (fields.every((field) => !field.value.trim())) throw new Refusal("Fill in at least one input.");
    return { features, verdicts };
  }
  if (BLANK.test(find("#text").value)) throw new Refusal("Type a text: this one is only spaces.");
  const texts = { texts: [find("#text").value], contexts: [model.uses_context ? find("#context").value : ""] };
  return fields.length ? { ...texts, features, verdicts } : texts;
}

function valueOf(field) {
  const { name, width, levels } = field.dataset;
  if (!field.value.trim()) return null;
  if (field.type === "number") return field.valueAsNumber;
  if (!width) return field.value;
  const numbers = field.value.split(/[\s,;[\]]+/).filter(Boolean).map(Number);
  if (numbers.length !== Number(width) || !numbers.every(Number.isFinite)) {
    throw new Refusal(`${name} takes ${width} numbers, with commas or spaces between them.`);
  }
  return levels ? Object.fromEntries(JSON.parse(levels).map((level, step) => [level, numbers[step]])) : numbers;
}

for (const [form, action] of [["#unlock", describe], ["#ask", predict]]) {
  find(form).addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(action);
  });
}
find("#ask").addEventListener("input", forget);
find("#retry").addEventListener("click", () => attempt(describe));
find("#ask").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find("#ask").requestSubmit();
});
attempt(describe);
