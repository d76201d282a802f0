// Text from the user's files reaches the page only as text nodes, through these two functions.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const byId = (id) => document.getElementById(id);
const span = (kind, text) => html("span", { class: kind }, text);
const withCode = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? html("code", {}, part) : part));
const hex = (number) => number.toString(16).padStart(8, "0");
const upTo = (count) => Array.from({ length: count }, (_, i) => i);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function onArrows(across, down) {
  return (event) => {
    const moves = { ArrowLeft: [across, -1], ArrowRight: [across, 1], ArrowUp: [down, -1], ArrowDown: [down, 1] };
    const [move, by] = { ...moves, PageUp: [down, -10], PageDown: [down, 10], Home: [down, -1e9], End: [down, 1e9] }[event.key] ?? [];
    if (!move) return;
    event.preventDefault();
    move(by);
  };
}

// Scrolls a pane, and never the page.
function reveal(pane, node) {
  if (!node) return;
  const [outer, inner] = [pane.getBoundingClientRect(), node.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) pane.scrollTop += inner.top - outer.top - Math.max(0, (outer.height - inner.height) / 3);
  if (inner.width < outer.width && (inner.left < outer.left || inner.right > outer.right)) pane.scrollLeft += inner.left - outer.left - outer.width / 2;
}

// A list that holds only the rows in view, so that its length costs nothing. The row in focus is wrapped to show whole.
class List {
  static ROW = 25;
  static TALLEST = 8e6; // Browsers lay out nothing much taller, so a longer list scrolls faster.

  constructor(id, describe, onPick) {
    Object.assign(this, { node: byId(id), describe, onPick, items: [], picked: null, linked: new Set(), at: -1, extra: 0 });
    this.isChanged = () => false;
    this.rows = html("div", { class: "rows" });
    this.content = html("div", { class: "content" }, this.rows);
    const move = (by) => this.items.length && onPick(this.items[clamp(this.at + by, 0, this.items.length - 1)]);
    fill(this.node, { class: "list", role: "listbox", tabindex: 0, onscroll: () => this.draw(), onkeydown: onArrows(null, move) }, [this.content]);
  }

  setItems(items) {
    Object.assign(this, { items, at: -1, extra: 0, pitch: Math.min(List.ROW, List.TALLEST / items.length) });
    this.draw();
  }

  mark(picked, linked = []) {
    Object.assign(this, { picked, linked: new Set(linked), at: this.items.indexOf(picked ?? linked[0]) });
    this.draw();
    if (this.at < 0) return;
    if (!this.rows.querySelector(".whole")) {
      this.node.scrollTop = (this.at - 2) * this.pitch;
      this.draw();
    }
    reveal(this.node, this.rows.querySelector(".whole"));
  }

  draw() {
    const [{ scrollTop }, above] = [this.node, this.at * this.pitch];
    const passed = this.at < 0 ? 0 : clamp(scrollTop - above, 0, this.extra);
    const first = Math.max(0, Math.floor((scrollTop - passed) / this.pitch) - 4);
    this.rows.replaceChildren(...this.items.slice(first, first + 30).map((item, i) => html("div", {
      id: `${this.node.id}-${item}`,
      class: `row ${item === this.picked ? "picked" : this.linked.has(item) ? "linked" : ""} ${first + i === this.at ? "whole" : ""} ${this.isChanged(item) ? "changed" : ""}`,
      role: "option",
      "aria-selected": item === this.picked,
      onclick: () => this.onPick(item, true),
    }, ...this.describe(item))));
    const whole = this.rows.querySelector(".whole");
    this.extra = whole ? Math.max(0, whole.offsetHeight - List.ROW) : this.at < 0 ? 0 : this.extra;
    this.rows.style.top = `${first * this.pitch + (this.at < first ? this.extra : 0)}px`;
    this.content.style.height = `${this.items.length * this.pitch + this.extra + 16 * (List.ROW - this.pitch)}px`;
    if (whole) this.node.setAttribute("aria-activedescendant", whole.id);
    else this.node.removeAttribute("aria-activedescendant");
  }
}
