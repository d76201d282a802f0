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
const hex = (number) => number.toString(16).padStart(8, "0");
const upTo = (count) => Array.from({ length: count }, (_, i) => i);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// A list that holds only the rows in view, so that its length costs nothing.
class List {
  static ROW = 25;

  constructor(id, describe, onPick) {
    Object.assign(this, { node: byId(id), describe, onPick, items: [], picked: null, linked: new Set() });
    this.content = html("div");
    fill(this.node, { class: "list", role: "listbox", tabindex: 0, onscroll: () => this.draw() }, [this.content]);
    this.node.addEventListener("keydown", (event) => this.onKey(event));
  }

  onKey(event) {
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity };
    if (!(event.key in moves) || !this.items.length) return;
    event.preventDefault();
    this.onPick(this.items[clamp(this.items.indexOf(this.picked) + moves[event.key], 0, this.items.length - 1)]);
  }

  setItems(items) {
    this.items = items;
    this.content.style.height = `${items.length * List.ROW}px`;
    this.draw();
  }

  mark(picked, linked = []) {
    this.picked = picked;
    this.linked = new Set(linked);
    const top = this.items.indexOf(picked ?? linked[0]) * List.ROW;
    const { scrollTop, clientHeight } = this.node;
    if (top >= 0 && (top < scrollTop || top + List.ROW > scrollTop + clientHeight)) {
      this.node.scrollTop = top - 2 * List.ROW;
    }
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.node.scrollTop / List.ROW) - 4);
    const rows = this.items.slice(first, first + 24).map((item, i) => {
      const isPicked = item === this.picked;
      const row = html("div", {
        id: `${this.node.id}-${item}`,
        class: `row ${isPicked ? "picked" : this.linked.has(item) ? "linked" : ""}`,
        role: "option",
        "aria-selected": isPicked,
        style: `top: ${(first + i) * List.ROW}px`,
        onclick: () => this.onPick(item),
      }, ...this.describe(item));
      row.title = row.textContent;
      return row;
    });
    this.content.replaceChildren(...rows);
    this.node.setAttribute("aria-activedescendant", this.picked === null ? "" : `${this.node.id}-${this.picked}`);
  }
}
