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
  for (const [name, low, high, names, isAddress] of [...cell.fields].reverse()) {
    const [from, to] = [Math.max(low - 32 * half, 0), Math.min(high - 32 * half, 31)];
    if (from > to) continue;
    const value = (whole >> BigInt(low)) & ((1n << BigInt(high - low + 1)) - 1n);
    const number = isAddress ? value << BigInt(low) : value;
    const text = names[value] ?? (number > 65535n ? `0x${number.toString(16)}` : `${number}`);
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
  unit(1, 1, 300, "waves: registers and LDS", /^wait/);
  unit(1, 43, 96, "instruction", /instruction/);
  unit(103, 43, 96, "scalar", /scalar/);
  unit(205, 43, 96, "vector", /vector/);
  unit(307, 43, 92, "CB and DB", /targets/);
  const l2 = hasGl1 ? 127 : 85;
  if (hasGl1) unit(1, 85, 398, "GL1", /GL1/);
  unit(1, l2, 398, "L2", /L2/);
  unit(1, l2 + 42, 398, "memory: __global buffers");
  return canvas(400, l2 + 78, `Caches: ${actions.join(", ") || "none is touched"}`, parts);
}

const product = (size) => size[0] * size[1] * size[2];
const unflatten = (index, size) =>
  [index % size[0], Math.floor(index / size[0]) % size[1], Math.floor(index / (size[0] * size[1]))];

// Above, a window on the groups. Below, the chosen group with a row for each wave and a cell for each lane.
function gridDrawing({ groups, size, wave }, group, item, onPick) {
  const parts = [];
  const [total, items, perPage] = [groups ? product(groups) : 1, Math.min(product(size), 1024), 96];
  const first = group - (group % perPage);
  const count = Math.min(perPage, total - first);
  const columns = groups && groups[1] > 1 && groups[0] <= 32 ? groups[0] : 32;
  parts.push(label(0, 11, groups ? `groups ${first} to ${first + count - 1} of ${total}` : "any one group", "faint", "start"));
  for (const i of upTo(count)) {
    const kind = first + i === group ? "hot pick" : "on pick";
    parts.push(box(1 + (i % columns) * 12.4, 18 + Math.floor(i / columns) * 12.4, 11, 11, kind, { onclick: () => onPick(first + i, item) }));
  }
  const top = 42 + Math.ceil(count / columns) * 12.4;
  const [waves, step] = [Math.ceil(items / wave), 372 / wave];
  parts.push(label(0, top - 6, `waves of group ${group}, lane by lane`, "faint", "start"));
  for (const i of upTo(waves * wave)) {
    const y = top + Math.floor(i / wave) * 16;
    const more = i < items ? { onclick: () => onPick(group, i), "data-item": i } : {};
    if (i % wave === 0) parts.push(label(20, y + 11, `${i / wave}`, "faint", "end"));
    parts.push(box(26 + (i % wave) * step, y, step, 14, i >= items ? "idle" : i === item ? "hot pick" : "on pick", more));
  }
  const onkeydown = (event) => {
    const moves = { ArrowRight: [0, 1], ArrowLeft: [0, -1], ArrowDown: [1, 0], ArrowUp: [-1, 0], PageDown: [perPage, 0], PageUp: [-perPage, 0], End: [total, 0], Home: [-total, 0] };
    if (!(event.key in moves)) return;
    event.preventDefault();
    onPick(clamp(group + moves[event.key][0], 0, total - 1), clamp(item + moves[event.key][1], 0, items - 1));
    document.querySelector("#grid svg").focus();
  };
  const name = "The grid. Left and right pick a work-item, up and down a group.";
  return canvas(400, top + waves * 16 + 2, name, parts, { tabindex: 0, role: "application", onkeydown });
}

function idsText({ groups, base, size, wave }, group, item) {
  const groupId = unflatten(group, groups ?? [1, 1, 1]).map((id, axis) => id + base[axis]);
  const localId = unflatten(item, size);
  const globalId = groupId.map((id, axis) => id * size[axis] + localId[axis]);
  return `group_id  (${groupId})   local_id (${localId})\nglobal_id (${globalId})   wave ${Math.floor(item / wave)}, lane ${item % wave}`;
}
