"use strict";
// Sends the controls to pm4 at each change, and shows the page for each GPU in a frame that can reach nothing.
const byId = (id) => document.getElementById(id);
const { first, samples } = JSON.parse(byId("start").textContent);
const source = byId("source");
const drafts = { ...samples, [first.language]: first.source };
const TYPING_PAUSE = 250;
let [language, wrongLines, timer, latest] = [first.language, new Set(), 0, 0];

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function drawGutter() {
  byId("gutter").replaceChildren(...source.value.split("\n").map((_, i) => element("div", i + 1, wrongLines.has(i + 1) ? "wrong" : "")));
  byId("gutter").scrollTop = source.scrollTop;
}

function selectLine(line) {
  const lines = source.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  source.focus();
  source.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
}

function sizes(id) {
  const parts = byId(id).value.split(/[\s,x]+/).filter(Boolean);
  if (!parts.every((part) => /^[1-9]\d*$/.test(part)) || parts.length > 3) throw new Error(`The ${id} size is one to three whole numbers.`);
  return parts.map(Number);
}

function launchOn(gpu) {
  const pairs = byId("arguments").value.split(/\s+/).filter(Boolean).map((pair) => pair.split("="));
  if (pairs.some((pair) => pair.length !== 2)) throw new Error("Write each argument as name=value, with spaces between them.");
  const kernel = byId("kernel").value.trim();
  return { source: source.value, language, global_size: sizes("global"), local_size: sizes("local"), arguments: Object.fromEntries(pairs), kernel, gpu };
}

async function ask(gpu) {
  try {
    const body = JSON.stringify(launchOn(gpu));
    const response = await fetch("/explain", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    return response.status === 413 ? { error: "The source is too long." } : await response.json();
  } catch (error) {
    return { error: error instanceof TypeError ? "pm4 serve does not answer." : error.message };
  }
}

function showProblems({ error, diagnostics = [] }) {
  wrongLines = new Set(diagnostics.map(([line]) => line));
  const rows = diagnostics.map(([line, message]) => Object.assign(element("p", `line ${line}: ${message}`, "wrong"), { onclick: () => selectLine(line) }));
  byId("messages").replaceChildren(...(rows.length ? rows : [element("p", error, "wrong")]));
}

// Each frame remembers the rows and the place of its last page, and hands them to the next.
function showPages(gpus, answers) {
  const pages = byId("pages");
  while (pages.children.length > gpus.length) pages.lastChild.remove();
  answers.forEach(({ page }, i) => {
    const frame = pages.children[i] ?? document.createElement("iframe");
    frame.setAttribute("sandbox", "allow-scripts");
    Object.assign(frame, { title: `The kernel on ${gpus[i]}`, srcdoc: page });
    if (!frame.isConnected) pages.append(frame);
  });
  wrongLines = new Set();
  const notes = new Set([...answers.flatMap((answer) => answer.notes), "A green bar marks what the last change made different."]);
  byId("messages").replaceChildren(...[...notes].map((note) => element("p", note)));
}

async function update() {
  const turn = ++latest;
  const gpus = [byId("gpu").value, byId("other-gpu").value].filter(Boolean);
  const answers = await Promise.all(gpus.map(ask));
  if (turn !== latest) return;
  const failed = answers.find((answer) => answer.error);
  byId("pages").classList.toggle("stale", Boolean(failed));
  if (failed) showProblems(failed);
  else showPages(gpus, answers);
  drawGutter();
}

addEventListener("message", ({ source: sender, data }) => {
  const frame = [...byId("pages").children].find((candidate) => candidate.contentWindow === sender);
  if (!frame) return;
  if (data.rows) sender.postMessage(frame.memory ?? {}, "*");
  frame.memory = { ...frame.memory, ...data };
});

addEventListener("input", ({ target }) => {
  if (target.id === "language") {
    drafts[language] = source.value;
    source.value = drafts[(language = target.value)];
  }
  drawGutter();
  clearTimeout(timer);
  timer = setTimeout(update, target.matches("select") ? 0 : TYPING_PAUSE);
});

source.onscroll = () => (byId("gutter").scrollTop = source.scrollTop);
byId("controls").onsubmit = (event) => event.preventDefault();
const shown = { language, kernel: first.kernel, global: first.global_size, local: first.local_size, gpu: first.gpu, source: first.source };
for (const [id, value] of Object.entries(shown)) byId(id).value = value;
byId("arguments").value = Object.entries(first.arguments).map((pair) => pair.join("=")).join(" ");
drawGutter();
update();
