const data = JSON.parse(byId("data").textContent);
const { buffers, layouts, packets, launches, commands, steps } = data;
const view = { step: -1, packet: null, launch: null, registers: new Map(), ring: buffers.findIndex((each) => each.ring) };

const place = (packet) => `${buffers[packet.buffer].name}+${packet.offset}`;
const where = (test) => upTo(packets.length).filter((i) => test(packets[i], i));
const commandsOf = (i) => (packets[i]?.command === undefined ? [] : [packets[i].command, ...packets[i].causes]);
const argumentsNow = () => launches[view.launch]?.arguments ?? [];
const firstPackets = new Map(upTo(packets.length).reverse().map((i) => [packets[i].buffer, i]));
const flagged = new Set(data.findings.filter((each) => each.severity !== "note").map((each) => each.packet));

const commandList = new List("commands", (i) => [span("name", commands[i].name), span("faint", ` ${commands[i].place} `), commands[i].text], pickCommand);
const packetList = new List("packets", (i) => {
  const packet = packets[i];
  const name = span(flagged.has(i) ? "error" : "name", layouts[packet.layout].name);
  return [span("faint", `${place(packet).padEnd(9)} `), name, packet.count ? ` x ${packet.count}` : packet.text];
}, pickPacket);
const registerList = new List("registers", (offset) => {
  const [, name, value, , fields] = view.registers.get(offset);
  return [name.padEnd(24), span("name", value === null ? " unknown" : ` ${hex(value)}`), span("faint", ` ${fields}`)];
}, pickRegister);
const findingList = new List("findings", (i) => [span(data.findings[i].severity, `${data.findings[i].severity} `), data.findings[i].text], (i) => {
  findingList.mark(i);
  if (data.findings[i].packet !== null) pickPacket(data.findings[i].packet);
});

// The launch whose registers a packet takes part in: the next one, or else the last.
function launchFor(packet) {
  if (packets[packet]?.launch !== undefined) return packets[packet].launch;
  const following = launches.findIndex((each) => each.packet >= packet && packets[each.packet].buffer === packets[packet]?.buffer);
  return following >= 0 ? following : view.launch ?? (launches.length ? 0 : null);
}

function showLaunch(index) {
  if (index === null || index === view.launch) return;
  const launch = launches[index];
  view.launch = index;
  view.registers = new Map();
  for (const earlier of launches.slice(0, index + 1).filter((each) => each.queue === launch.queue)) {
    for (const write of earlier.writes) view.registers.set(write[0], write);
  }
  const isCompute = (offset) => offset >= data.computeRegisters[0] && offset < data.computeRegisters[1];
  const isRecorded = (offset) => !commands.length || !commands[packets[view.registers.get(offset)[3]]?.command]?.name.startsWith("vkQueue");
  const rank = (offset) => (isCompute(offset) === ("wave" in launch) ? 0 : 2) + (isRecorded(offset) ? 0 : 1);
  registerList.setItems([...view.registers.keys()].sort((a, b) => rank(a) - rank(b) || a - b));
  byId("registers-at").textContent = `at ${place(packets[launch.packet])}`;
  byId("grid-text").textContent = launch.arithmetic?.join("; ") ?? launch.text;
  showArguments();
  showGrid(0, 0);
}

function showArguments() {
  const heads = ["argument", "kernel", "SPIR-V", "Vulkan", "register"].map((text) => html("th", {}, text));
  const rows = argumentsNow().map((each, i) => html("tr", {
    tabindex: 0,
    onclick: () => pickArgument(i),
    onkeydown: (event) => event.key === "Enter" && pickArgument(i),
  }, ...[span("name", each.name), each.source, each.spirv, each.vulkan, each.hardware].map((text) => html("td", {}, text))));
  if (!rows.length) rows.push(html("tr", {}, html("td", { colspan: 5, class: "faint" }, "This launch has none that the trace knows of.")));
  byId("arguments").replaceChildren(html("thead", {}, html("tr", {}, ...heads)), html("tbody", {}, ...rows));
}

function showGrid(group, item) {
  const launch = launches[view.launch];
  const canDraw = launch.size && product(launch.size) && (!launch.groups || product(launch.groups));
  byId("grid").replaceChildren(...(canDraw ? [gridDrawing(launch, group, item, showGrid)] : []));
  byId("ids").textContent = canDraw ? idsText(launch, group, item) : "";
}

function showBits(index, dword) {
  const { words, layout, why } = packets[index];
  const { name, meaning, cells } = layouts[layout];
  byId("packet-text").replaceChildren(span("name", name), why ? `: ${why}. ` : ": ", span(why ? "faint" : "", meaning));
  byId("dwords").replaceChildren(...words.slice(0, 512).map((word, i) => html("button", {
    type: "button",
    class: i === dword ? "picked" : "",
    onclick: () => {
      showBits(index, i);
      byId("dwords").children[i].focus();
    },
  }, hex(word))));
  let start = 0;
  const cell = cells.find((each) => (start += each.dwords) > dword);
  start -= cell.dwords;
  const [own, half] = cell.fields.length ? [words.slice(start, start + cell.dwords), dword - start] : [[words[dword]], 0];
  const title = html("p", { class: "legend" }, `dword ${dword}${cell.name ? `: ${cell.name}` : dword ? "" : ": the header"}`);
  byId("bits").replaceChildren(title, ...bitsDrawing(byId("bits").clientWidth, cell, own, half));
}

function showCaches(indexes) {
  const actions = [...new Set(indexes.flatMap((i) => packets[i].actions ?? []))];
  byId("caches-text").textContent = actions.join(", ") || "Pick a barrier or one of its packets to see what it touches.";
  byId("caches").replaceChildren(cachesDrawing(actions, data.hasGl1));
}

function showQueue() {
  const packet = packets[view.packet];
  const caller = packets.find((each) => each.callee === packet?.buffer && buffers[each.buffer].ring);
  view.ring = buffers[packet?.buffer]?.ring ? packet.buffer : caller?.buffer ?? view.ring;
  const buffer = buffers[view.ring];
  const ring = buffer && { ...buffer.ring, shown: buffer.ring.size ?? buffer.first + buffer.size };
  if (ring && commands.length) {
    // In a lowered trace the pointers follow the stepper.
    const past = steps.slice(0, view.step + 1).map((step) => packets[step.packet]).filter((each) => each?.buffer === view.ring);
    const submit = steps.slice(0, view.step + 1).findLast((step) => step.phase === "submit")?.command;
    const last = packets.findLast((each) => each.buffer === view.ring && each.command <= submit);
    ring.shown = ring.wptr;
    if (view.step >= 0) ring.wptr = last ? last.offset + last.words.length * (last.count ?? 1) : 0;
    ring.rptr = past.length ? past.at(-1).offset + past.at(-1).words.length : 0;
  }
  const calls = where((each) => each.buffer === view.ring && layouts[each.layout].name.startsWith("INDIRECT_BUFFER"))
    .slice(-200).map((i) => ({ packet: i, offset: packets[i].offset, callee: packets[i].callee }));
  const width = byId("queue-drawing").clientWidth;
  const all = buffers.map((each, index) => ({ ...each, index, packet: firstPackets.get(index) })).filter((each) => !each.ring && each.packet !== undefined);
  const [room, current] = [Math.max(2, Math.floor(width / 170)), packet?.callee ?? packet?.buffer];
  const first = clamp(all.findIndex((each) => each.index === current) - 1, 0, Math.max(0, all.length - room));
  const position = packet?.buffer === current ? packet?.offset : -1;
  byId("queue-drawing").replaceChildren(queueDrawing({ width, ring, calls, ibs: all.slice(first, first + room), current, position, onPick: pickPacket }));
}

// Light up one picked thing, and all that is linked to the packets that belong to it.
function light(picked, own, moreCommands = []) {
  const mine = new Set(own);
  const written = registerList.items.filter((offset) => mine.has(view.registers.get(offset)[3]));
  const registers = picked.registers ?? written;
  const names = new Set(registers.map((offset) => view.registers.get(offset)[1]));
  packetList.mark(picked.packet ?? null, own);
  commandList.mark(picked.command ?? null, [...moreCommands, ...own.flatMap(commandsOf)]);
  registerList.mark(picked.register ?? null, registers);
  argumentsNow().forEach((each, i) => {
    const row = byId("arguments").tBodies[0].rows[i];
    const isLinked = "command" in picked ? each.commands.includes(picked.command) : each.registers.some((name) => names.has(name));
    row.className = i === picked.argument ? "picked" : isLinked ? "linked" : "";
  });
  view.packet = own[0] ?? view.packet;
  if (own.length) {
    const { cells } = layouts[packets[own[0]].layout];
    const named = cells.findIndex((cell) => names.has(cell.name));
    showBits(own[0], cells.slice(0, Math.max(named, 0)).reduce((sum, cell) => sum + cell.dwords, 0));
  }
  showCaches(own);
  showQueue();
}

function pickPacket(packet, launch = launchFor(packet)) {
  showLaunch(launch);
  light({ packet }, [packet]);
}

function pickCommand(command) {
  const own = where((_, i) => commandsOf(i).includes(command));
  if (own.length) showLaunch(launchFor(own[0]));
  light({ command }, own);
}

const writers = (offsets) => [...new Set(offsets.map((offset) => view.registers.get(offset)[3]))].filter((each) => each !== null);

function pickRegister(register) {
  light({ register, registers: [register] }, writers([register]));
}

function pickArgument(argument) {
  const { registers: names, commands: given } = argumentsNow()[argument];
  const registers = registerList.items.filter((offset) => names.includes(view.registers.get(offset)[1]));
  light({ argument, registers }, writers(registers), given);
}

function goTo(index) {
  if (!steps.length) return;
  const step = steps[(view.step = clamp(index, 0, steps.length - 1))];
  byId("step-text").textContent = step.text;
  byId("step-count").textContent = `step ${view.step + 1} of ${steps.length}`;
  byId("back").disabled = view.step === 0;
  byId("next").disabled = view.step === steps.length - 1;
  for (const button of byId("phases").children) button.setAttribute("aria-current", button.textContent === step.phase);
  if (step.command !== undefined) pickCommand(step.command);
  else if (step.packet !== null) pickPacket(step.packet, step.launch);
}

function goToPhase(phase) {
  const following = steps.findIndex((step, i) => step.phase === phase && i > view.step);
  goTo(following >= 0 ? following : steps.findIndex((step) => step.phase === phase));
}

let haystack;
function search() {
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  haystack ??= packets.map((each) => `${place(each)} ${layouts[each.layout].name}${each.text} ${each.why ?? ""} ${each.words.map((word) => `0x${hex(word)}`).join(" ")}`.toLowerCase());
  packetList.setItems(where((_, i) => terms.every((term) => haystack[i].includes(term))));
  byId("matches").textContent = terms.length ? `${packetList.items.length} of ${packets.length}` : "";
}

function start() {
  byId("commands-pane").hidden = byId("arguments-pane").hidden = !commands.length;
  byId("findings-pane").hidden = !data.findings.length;
  commandList.setItems(upTo(commands.length));
  packetList.setItems(upTo(packets.length));
  findingList.setItems(upTo(data.findings.length));
  const phases = ["record", "submit", "ring", "IB", "dispatch"].filter((phase) => steps.some((step) => step.phase === phase));
  byId("phases").append(...phases.map((phase) => html("button", { type: "button", onclick: () => goToPhase(phase) }, phase)));
  byId("back").onclick = () => goTo(view.step - 1);
  byId("next").onclick = () => goTo(view.step + 1);
  byId("search").oninput = search;
  byId("search").onkeydown = (event) => {
    const { items } = packetList;
    if (event.key === "Enter" && items.length) pickPacket(items[(items.indexOf(view.packet) + 1) % items.length]);
  };
  byId("theme").onclick = () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  };
  addEventListener("resize", showQueue);
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.target === byId("search") || event.altKey || event.ctrlKey || event.metaKey) return;
    const action = { ArrowRight: () => goTo(view.step + 1), ArrowLeft: () => goTo(view.step - 1), "/": () => byId("search").focus() }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
  byId("grid-text").textContent = "There is no dispatch here.";
  showCaches([]);
  if (packets.length) pickPacket(0);
  goTo(0);
}

start();
