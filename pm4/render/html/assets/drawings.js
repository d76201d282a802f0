const box = (x, y, width, height, kind = "", more = {}) => svg("rect", { x, y, width, height, class: kind, ...more });
const label = (x, y, text, kind = "", anchor = "middle") => svg("text", { x, y, class: kind, "text-anchor": anchor }, text);
const canvas = (width, height, name, parts, more = {}) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": name, ...more }, ...parts);
const fitted = (text, width) => (text.length * 7.3 <= width ? text : `${text.slice(0, Math.max(0, width / 7.3 - 1))}…`);

// The ring as a strip with its pointers, and under it the IBs with a line from the packet that calls each.
function queueDrawing({ width, ring, calls, ibs, current, position, onPick }) {
  const parts = [];
  const shown = ring ? Math.max(ring.shown, 1) : 1;
  const x = (offset) => 40 + ((width - 44) * Math.min(offset, shown)) / shown;
  const top = ring ? 66 : 4;
  if (ring) {
    const { rptr, wptr } = ring;
    parts.push(label(0, 35, "ring", "faint", "start"), box(40, 20, width - 44, 22));
    const pending = rptr === null || wptr === null ? [] : rptr <= wptr ? [[rptr, wptr]] : [[rptr, shown], [0, wptr]];
    for (const [from, to] of pending) parts.push(box(x(from), 20, x(to) - x(from), 22, "on"));
    const pointers = rptr === wptr ? [["rptr = wptr", rptr]] : [["rptr", rptr], ["wptr", wptr]];
    for (const [name, offset] of pointers.filter(([, offset]) => offset !== null)) {
      const isNear = name === "wptr" && Math.abs(x(offset) - x(rptr)) < 80;
      const anchor = x(offset) > width - 90 ? "end" : "start";
      parts.push(svg("path", { d: `M${x(offset)} 16v30`, class: "hot" }), label(x(offset), isNear ? 57 : 13, `${name} ${offset}`, "", anchor));
    }
  }
  const room = Math.min(220, (width - 40) / Math.max(ibs.length, 1));
  for (const call of calls) {
    const at = ibs.findIndex((ib) => ib.index === call.callee);
    parts.push(box(x(call.offset), 20, Math.max(4, x(call.offset + 4) - x(call.offset)), 22, "hot pick", { onclick: () => onPick(call.packet) }));
    if (at < 0) continue;
    const [from, to] = [x(call.offset) + 2, 40 + room * (at + 0.5)];
    parts.push(svg("path", { d: `M${from} 42C${from} 58 ${to} 50 ${to} ${top}`, class: call.callee === current ? "hot" : "" }));
  }
  if (ibs.length) parts.push(label(0, top + 16, "IBs", "faint", "start"));
  ibs.forEach((ib, i) => {
    const left = 40 + room * i;
    parts.push(box(left, top, room - 6, 24, ib.index === current ? "hot pick" : "pick", { onclick: () => onPick(ib.packet) }));
    if (ib.index === current) parts.push(svg("path", { d: `M${left} ${top + 24}h${((room - 6) * (position + 1)) / ib.size}`, class: "hot" }));
    parts.push(label(left + room / 2 - 3, top + 16, fitted(`${ib.name} · ${ib.size} dwords`, room - 10)));
  });
  return canvas(width, ibs.length ? top + 28 : 60, "The ring, its pointers and the IBs", parts);
}

// One dword of a cell. `half` is 1 for the upper dword of a 64-bit cell.
function bitsDrawing(width, cell, words, half) {
  const whole = words.reduce((sum, word, i) => sum | (BigInt(word) << BigInt(32 * i)), 0n);
  const step = (width - 2) / 32;
  const x = (bit) => 1 + (31 - bit) * step;
  const [parts, legend] = [[], []];
  for (const field of [...cell.fields].reverse()) {
    const [name, low, high] = field;
    const [from, to] = [Math.max(low - 32 * half, 0), Math.min(high - 32 * half, 31)];
    if (from > to) continue;
    const [value, text] = fieldText(field, whole);
    const size = (to - from + 1) * step;
    parts.push(fill(box(x(to), 16, size, 46, value ? "on" : ""), {}, [svg("title", {}, `${name} = ${text}`)]));
    if (size > 30) parts.push(label(x(to) + size / 2, 55, fitted(name, size - 4), "faint"));
    legend.push(span(value ? "name" : "faint", `${from === to ? to : `${to}:${from}`}\u00a0${name}=${text}`), "   ");
  }
  for (const bit of upTo(32)) {
    const isSet = (words[half] >>> bit) & 1;
    parts.push(label(x(bit) + step / 2, 35, `${isSet}`, isSet ? "name" : "faint"));
    if (bit % 8 === 0 || bit === 31) parts.push(label(x(bit) + step / 2, 11, `${bit}`, "faint"));
  }
  return [canvas(width, 66, "The bits of the chosen dword", parts), html("div", { class: "legend" }, ...legend)];
}

function cachesDrawing(actions, hasGl1) {
  const parts = [];
  const unit = (x, y, width, name, pattern) => {
    const done = pattern ? actions.filter((action) => pattern.test(action)).map((action) => action.split(" ")[0]) : [];
    const verbs = [...new Set(done)].join(" + ").replace("write", "write back");
    parts.push(box(x, y, width, 34, verbs ? "hot" : "", { rx: 5 }), label(x + width / 2, y + (verbs ? 14 : 21), name));
    if (verbs) parts.push(label(x + width / 2, y + 28, verbs, "faint"));
  };
  unit(1, 1, 246, "waves: registers and LDS", /^wait/);
  unit(1, 43, 86, "instruction", /instruction/);
  unit(90, 43, 77, "scalar", /scalar/);
  unit(170, 43, 77, "vector", /vector/);
  unit(250, 43, 69, "targets", /targets/);
  const l2 = hasGl1 ? 127 : 85;
  if (hasGl1) unit(1, 85, 318, "GL1", /GL1/);
  unit(1, l2, 318, "L2", /L2/);
  unit(1, l2 + 42, 318, "memory: buffers and images");
  return canvas(320, l2 + 78, `Caches: ${actions.join(", ") || "none is touched"}`, parts);
}

const product = (size) => size[0] * size[1] * size[2];
const unflatten = (index, size) =>
  [index % size[0], Math.floor(index / size[0]) % size[1], Math.floor(index / (size[0] * size[1]))];

const CELL = 18;
const cell = (left, top, kind, more) => box(left, top, CELL - 2, CELL - 2, kind, more);
const sized = (width, height, name, parts) => canvas(width, height, name, parts, { width, height, class: "sized" });

// A window on one layer of the grid, in its own shape.
function groupsDrawing({ groups }, [x, y, z], onPick) {
  const [left, top] = [x - (x % 64), y - (y % 8)];
  const [columns, rows] = [Math.min(64, groups[0] - left), Math.min(8, groups[1] - top)];
  const margin = 12 + 8 * `${top + rows}`.length;
  const parts = upTo(columns).filter((i) => i % 8 === 0).map((i) => label(margin + i * CELL, 11, `${left + i}`, "faint", "start"));
  for (const row of upTo(rows)) {
    parts.push(label(margin - 6, 28 + row * CELL, `${top + row}`, "faint", "end"));
    for (const column of upTo(columns)) {
      const id = [left + column, top + row, z];
      const more = { onclick: () => onPick(id), "data-group": id };
      parts.push(cell(margin + column * CELL, 16 + row * CELL, id[0] === x && id[1] === y ? "hot pick" : "on pick", more));
    }
  }
  return sized(margin + columns * CELL + 40, 18 + rows * CELL, `Groups from (${left}, ${top}, ${z}) on`, parts);
}

// Each wave of a group, with a cell for each lane.
function lanesDrawing({ items, wave }, item, perRow, onPick) {
  const top = (lane) => 1 + Math.floor(lane / perRow) * CELL + 6 * Math.floor(lane / wave);
  const lanes = Math.ceil(items / wave) * wave;
  const parts = upTo(lanes / wave).map((i) => label(18, top(i * wave) + 12, `${i}`, "faint", "end"));
  for (const i of upTo(lanes)) {
    const more = i < items ? { onclick: () => onPick(i), "data-item": i } : {};
    parts.push(cell(24 + (i % perRow) * CELL, top(i), i >= items ? "idle" : i === item ? "hot pick" : "on pick", more));
  }
  return sized(24 + perRow * CELL, top(lanes - 1) + CELL, "The waves of the group, lane by lane", parts);
}

function idsText({ base, size, ownSize, wave }, group, item) {
  const groupId = group.map((id, axis) => id + base[axis]);
  const localId = unflatten(item, ownSize);
  const globalId = groupId.map((id, axis) => id * size[axis] + localId[axis]);
  return `group_id  (${groupId})   local_id (${localId})\nglobal_id (${globalId})   wave ${Math.floor(item / wave)}, lane ${item % wave}`;
}
