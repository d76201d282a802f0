// Each pane, drawn from what is on view.
function packetRow(index) {
  const packet = packets[index];
  const launch = launchesAt.has(index) ? [launches[inView(launchesAt.get(index), launches)].title] : [];
  const tags = [...launch, ...(marks[index] ?? [])].flatMap((text) => [span("tag", text), " "]);
  const name = span(flagged.has(index) ? "error" : "name", packet.layout.name);
  return [span("faint", `${place(packet).padEnd(9)} `), ...tags, name, packet.count > 1 ? ` x ${packet.count}` : packet.text];
}

function registerRow(offset) {
  const { name, value } = view.registers.get(offset);
  if (value === null) return [name.padEnd(24), span("name", " unknown")];
  const read = data.registers[offset][1].map((field) => [field[0], ...fieldText(field, BigInt(value))]);
  const fields = read.filter(([, number]) => number).map(([field, , text]) => ` ${field}=${text}`);
  return [name.padEnd(24), span("name", ` 0x${hex(value)}`), ` (${value})`, span("faint", fields.join(""))];
}

const commandList = new List("commands", (i) => [span("name", commands[i].name), span("faint", ` ${commands[i].place} `), commands[i].text], (i) => pickCommand(i));
const packetList = new List("packets", packetRow, (i) => pickPacket(i));
const registerList = new List("registers", registerRow, (offset) => pickRegister(offset));
const findingList = new List("findings", (i) => [span(data.findings[i].severity, `${data.findings[i].severity} `), ...withCode(data.findings[i].text)], (i) => {
  findingList.mark(i);
  if (data.findings[i].packet !== null) pickPacket(data.findings[i].packet);
});

const argumentsNow = () => rowsOf(launches[view.launch]?.arguments);

function showNoLaunch() {
  Object.assign(view, { launch: null, registers: new Map() });
  registerList.setItems([]);
  byId("registers-at").textContent = "";
  byId("grid-pane").hidden = byId("draw-pane").hidden = true;
  byId("no-launch").hidden = false;
  showArguments();
  showMemory();
  showCode();
}

function showLaunch(index) {
  if (index === view.launch) return;
  if (index === null) return showNoLaunch();
  const launch = launches[index];
  view.launch = index;
  view.registers = registersAt(index);
  const isDispatch = "grid" in launch;
  const isCompute = (offset) => offset >= data.computeRegisters[0] && offset < data.computeRegisters[1];
  const isOfSubmit = (offset) => commands[packets[view.registers.get(offset).packet]?.command]?.isSubmit;
  const rank = (offset) => (isCompute(offset) === isDispatch ? 0 : 2) + (isOfSubmit(offset) ? 1 : 0);
  registerList.node.scrollTop = 0;
  registerList.setItems([...view.registers.keys()].sort((a, b) => rank(a) - rank(b) || a - b));
  byId("registers-at").textContent = `at ${launch.title.toLowerCase()}, ${place(packets[launch.packet])}`;
  byId("grid-pane").hidden = !isDispatch;
  byId("draw-pane").hidden = isDispatch;
  byId("no-launch").hidden = true;
  const submit = launch.submit === undefined ? [] : [["submitted by", commands[submits[launch.submit].command].place]];
  byId(isDispatch ? "grid-objects" : "draw-objects").replaceChildren(...definitions([...rowsOf(launch.objects), ...submit]));
  byId(isDispatch ? "grid-text" : "draw-text").textContent = `${launch.title}: ${texts[launch.arithmetic ?? launch.text]}`;
  showArguments();
  showMemory();
  showCode();
  if (isDispatch) showGrid([0, 0, 0], 0);
  else showDraw(launch);
}

const definitions = (rows) => rows.flatMap(([what, text]) => [html("dt", {}, what), html("dd", {}, text)]);

// The pane keeps one height for all launches, so that a pick moves nothing.
const mostArguments = launches.reduce((most, launch) => Math.max(most, shared[launch.arguments]?.length ?? 0), 0);
byId("arguments-pane").hidden = !mostArguments;
byId("arguments-pane").style.setProperty("--rows", Math.min(mostArguments, 6));

function showArguments() {
  const rows = argumentsNow().map(([name, ...layers], i) =>
    html("tr", { onclick: () => pickArgument(i) }, ...[span("name", name), ...layers.slice(0, 4)].map((text) => html("td", {}, text))));
  byId("arguments").tBodies[0].replaceChildren(...rows);
}

function showMemory() {
  const rows = rowsOf(launches[view.launch]?.memory);
  const blocks = rows.map(([register, text]) => html("div", { class: "legend", "data-register": register }, text));
  byId("memory-pane").hidden = view.launch === null;
  byId("memory").replaceChildren(...(blocks.length ? blocks : [span("faint", "This launch has no pointers, or the dump does not hold what they lead to.")]));
}

function showDraw(launch) {
  const state = rowsOf(launch.state);
  const said = new Map(state);
  const shaders = rowsOf(launch.stages).map(([name, job, wave]) => [`${job} shader`, `as ${name}, waves of ${wave}`, "on"]);
  if (!shaders.length) shaders.push(["shaders", "unknown"]);
  const pixel = shaders.at(-1)[0] === "pixel shader" ? [shaders.pop()] : [];
  const formats = state.filter(([what]) => what.startsWith("the format of")).map(([, text]) => text.split(" ")[0].replace("format=", ""));
  const later = said.get("discarding all primitives") === "on" ? [] : [
    ["rasteriser", `scissor ${said.get("scissor 0")}`],
    ...pixel,
    ["depth target", said.get("the depth target") === "none" ? "none" : `test ${said.get("the depth test") ?? "off"}`],
    ["colour targets", formats.join(", ") || (said.get("the colour targets' write masks") === "unknown" ? "unknown" : "none")],
  ];
  const stages = [["input assembly", said.get("the topology")], ...shaders, ...later];
  byId("stages").replaceChildren(...stages.map(([name, text, kind = ""]) => html("li", { class: kind }, span("name", name), span("", text))));
  byId("draw-state").replaceChildren(...definitions(state));
}

function showGrid(group, item) {
  const [groups, base, size, wave, lastSize] = shared[launches[view.launch].grid];
  const canDraw = size && product(size) && (!groups || product(groups));
  byId("group-inputs").hidden = !canDraw || !groups;
  if (!canDraw) return ["groups", "lanes", "ids"].forEach((id) => byId(id).replaceChildren());
  const grid = { groups: groups ?? [1, 1, 1], base, size, wave };
  group = group.map((id, axis) => clamp(Math.trunc(id) || 0, 0, grid.groups[axis] - 1));
  grid.ownSize = size.map((whole, axis) => (group[axis] === grid.groups[axis] - 1 && lastSize?.[axis]) || whole);
  grid.items = Math.min(product(grid.ownSize), 1024);
  item = clamp(item, 0, grid.items - 1);
  byId("group-inputs").querySelectorAll("input").forEach((input, axis) => {
    Object.assign(input, { max: grid.groups[axis] - 1, value: group[axis], disabled: grid.groups[axis] === 1 });
    input.oninput = () => input.value && showGrid(group.with(axis, input.valueAsNumber), item);
  });
  const along = (axis) => (by) => showGrid(group.with(axis, group[axis] + by), item);
  const toItem = (by) => showGrid(group, item + by);
  const perRow = byId("lanes").clientWidth >= 32 * CELL + 40 ? 32 : 16;
  byId("groups").replaceChildren(...(groups ? [groupsDrawing(grid, group, (to) => showGrid(to, item))] : []));
  byId("lanes").replaceChildren(lanesDrawing(grid, item, perRow, (to) => showGrid(group, to)));
  byId("groups").onkeydown = onArrows(along(0), along(1));
  byId("lanes").onkeydown = onArrows(toItem, (by) => toItem(by * perRow));
  for (const id of ["groups", "lanes"]) reveal(byId(id), byId(id).querySelector(".hot"));
  byId("ids").textContent = idsText(grid, group, item);
}

function showBits(index, dword) {
  const { layout, why } = packets[index];
  const words = wordsOf(packets[index]);
  byId("packet-text").replaceChildren(span("name", layout.name), why ? `: ${why}. ` : ": ", html("span", { class: why ? "faint" : "" }, ...withCode(layout.meaning)));
  byId("dwords").replaceChildren(...words.slice(0, 512).map((word, i) => html("button", {
    type: "button",
    class: i === dword ? "picked" : "",
    onclick: () => {
      showBits(index, i);
      byId("dwords").children[i].focus();
    },
  }, hex(word))));
  let start = 0;
  const cell = layout.cells.find((each) => (start += each.dwords) > dword);
  start -= cell.dwords;
  const [own, half] = cell.fields.length ? [words.slice(start, start + cell.dwords), dword - start] : [[words[dword]], 0];
  const title = html("p", { class: "legend" }, `dword ${dword}${cell.name ? `: ${cell.name}` : dword ? "" : ": the header"}`);
  byId("bits").replaceChildren(title, ...bitsDrawing(byId("bits").clientWidth, cell, own, half));
}

function showCaches(indexes) {
  const asked = indexes.reduce((all, i) => all | packets[i].actions, 0);
  const actions = data.actions.filter(([bit]) => asked & bit).map(([, name]) => name);
  byId("caches-text").textContent = actions.join(", ") || "Pick a barrier or one of its packets to see what it touches.";
  byId("caches").replaceChildren(cachesDrawing(actions, data.hasGl1));
}

// In a lowered trace the pointers follow the stepper. In a dump they are as it was taken.
function ringNow(packet) {
  const submit = submits[steps[view.step]?.submit];
  const caller = calls.find((i) => callees[i] === packet?.buffer && buffers[packets[i].buffer].ring);
  view.ring = submit?.ring ?? (buffers[packet?.buffer]?.ring ? packet.buffer : packets[caller]?.buffer ?? view.ring);
  const buffer = buffers[view.ring];
  if (!buffer) return null;
  if (!submits.length) return { ...buffer.ring, shown: buffer.ring.size ?? buffer.first + buffer.size, written: Infinity };
  const wptr = submit?.end ?? 0;
  return { rptr: steps[view.step]?.rptr ?? 0, wptr, shown: buffer.ring.wptr, written: wptr };
}

function showQueue() {
  const packet = packets[view.packet];
  const ring = ringNow(packet);
  const submit = submits[steps[view.step]?.submit];
  const start = submits.findLast((each) => each.ring === view.ring && each.end < ring?.written)?.end ?? 0;
  const inRing = calls.filter((i) => packets[i].buffer === view.ring && packets[i].offset < ring.written).slice(-200)
    .map((i) => ({ packet: i, offset: packets[i].offset, callee: packets[i].offset >= start ? callees[i] : undefined }));
  const width = byId("queue-drawing").clientWidth;
  const all = (submit?.ibs ?? upTo(buffers.length)).filter((i) => !buffers[i].ring && firstPackets.has(i));
  const [room, current] = [Math.max(2, Math.floor(width / 170)), callees[view.packet] ?? packet?.buffer];
  const first = clamp(all.indexOf(current) - 1, 0, Math.max(0, all.length - room));
  const ibs = all.slice(first, first + room).map((index) => ({ ...buffers[index], index, packet: firstPackets.get(index) }));
  const position = packet?.buffer === current ? packet?.offset : -1;
  byId("queue-drawing").replaceChildren(queueDrawing({ width, ring, calls: inRing, ibs, current, position, onPick: pickPacket }));
}
