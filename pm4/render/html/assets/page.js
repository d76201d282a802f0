// Picking, stepping and searching.

// Light up one picked thing, and all that is linked to the packets that belong to it.
function light(picked, own, moreCommands = []) {
  const mine = new Set(own);
  const registers = picked.registers ?? registerList.items.filter((offset) => mine.has(view.registers.get(offset).packet));
  const names = new Set(registers.map((offset) => view.registers.get(offset).name));
  listPackets(own);
  packetList.mark(picked.packet ?? null, own);
  commandList.mark(picked.command ?? null, [...moreCommands, ...own.flatMap(commandsOf)]);
  registerList.mark(picked.register ?? null, registers);
  argumentsNow().forEach(([, , , , , held, given], i) => {
    const isLinked = "command" in picked ? given.includes(picked.command) : held.some((name) => names.has(name));
    byId("arguments").tBodies[0].rows[i].className = i === picked.argument ? "picked" : isLinked ? "linked" : "";
  });
  for (const block of byId("memory").children) block.classList.toggle("linked", names.has(block.dataset.register));
  view.packet = own[0] ?? view.packet;
  if (own.length) {
    const { cells } = packets[own[0]].layout;
    const named = cells.findIndex((cell) => names.has(cell.name));
    showBits(own[0], cells.slice(0, Math.max(named, 0)).reduce((sum, cell) => sum + cell.dwords, 0));
  }
  lightLink(codeNow()?.links.findIndex(({ name }) => name === argumentsNow()[picked.argument]?.[0]));
  showCaches(own);
  showQueue();
}

function stepText(step) {
  const packet = packets[step.packet];
  if (step.text) return step.text;
  if (step.phase === "ring") return `${packet.layout.name} in the ring: ${packet.why || packet.layout.meaning}`;
  return `${launches[step.launch].title} is ${packet.layout.name} at ${place(packet)}: ${texts[launches[step.launch].text]}.`;
}

function setStep(index) {
  if (!steps[index]) return;
  const step = steps[(view.step = index)];
  view.submit = step.submit ?? view.submit;
  byId("step-text").textContent = stepText(step);
  byId("step-count").textContent = `step ${index + 1} of ${steps.length}`;
  const [back, next, focused] = [byId("back"), byId("next"), document.activeElement];
  [back.disabled, next.disabled] = [index === 0, index === steps.length - 1];
  if (focused.disabled) (focused === next ? back : next).focus();
  for (const button of byId("phases").children) button.setAttribute("aria-current", button.textContent === step.phase);
}

// The step during which the GPU meets a packet: the last one in its buffer that is not past it.
function stepOf(packet) {
  const isBefore = (step) => step.packet <= packet && packets[step.packet].buffer === packets[packet].buffer;
  const before = upTo(steps.length).filter((i) => isBefore(steps[i]));
  const nearest = before.reduce((most, i) => Math.max(most, steps[i].packet), -1);
  return inView(before.filter((i) => steps[i].packet === nearest).reverse().sort((a, b) => steps[a].submit - steps[b].submit), steps);
}

function showPacket(packet, launch = launchFor(packet)) {
  showLaunch(launch);
  light({ packet }, [packet]);
}

function showCommand(command) {
  const own = where((_, i) => commandsOf(i).includes(command));
  const prepares = commands[command].isSubmit ? own[0] : own.find((i) => packets[i].command !== command);
  const packet = own.findLast((i) => launchesAt.has(i)) ?? prepares;
  showLaunch(packet === undefined ? null : launchFor(packet));
  light({ command }, own, launchesAt.has(packet) ? [submits[launches[view.launch].submit]?.command] : []);
}

function pickPacket(packet) {
  setStep(stepOf(packet));
  showPacket(packet);
}

function pickCommand(command) {
  setStep(steps.findIndex((step) => step.command === command));
  showCommand(command);
}

function pickRegisters(picked, registers, moreCommands) {
  const writers = [...new Set(registers.map((offset) => view.registers.get(offset).packet))].filter((each) => each !== null);
  setStep(steps.findIndex((step) => step.launch === view.launch));
  light({ ...picked, registers }, writers, moreCommands);
}

const registersNamed = (names) => registerList.items.filter((offset) => names.includes(view.registers.get(offset).name));
const pickRegister = (register) => pickRegisters({ register }, [register]);

function pickArgument(argument) {
  const [, , , , , names, given] = argumentsNow()[argument];
  pickRegisters({ argument }, registersNamed(names), given);
  reveal(byId("arguments").parentNode, byId("arguments").tBodies[0].rows[argument]);
}

function moveArgument(by) {
  const rows = [...byId("arguments").tBodies[0].rows];
  const lit = rows.indexOf(byId("arguments").querySelector(".picked") ?? byId("arguments").querySelector(".linked"));
  pickArgument(clamp(lit + by, 0, rows.length - 1));
}

function goTo(index) {
  if (!steps.length) return;
  setStep(clamp(index, 0, steps.length - 1));
  const step = steps[view.step];
  if ("command" in step) showCommand(step.command);
  else if ("packet" in step) showPacket(step.packet, step.launch);
  else light({}, []);
}

function goToPhase(phase) {
  const following = steps.findIndex((step, i) => step.phase === phase && i > view.step);
  goTo(following >= 0 ? following : steps.findIndex((step) => step.phase === phase));
}

// The packets that the search finds, or null without one. What is lit is listed beside them.
let found = null;
const everyPacket = upTo(packets.length);
function listPackets(lit) {
  const items = found ? [...new Set([...found, ...lit])].sort((a, b) => a - b) : everyPacket;
  if (items !== packetList.items) packetList.setItems(items);
}

function finder(term) {
  const pattern = new RegExp(term.replace(/[.+^${}()|[\]\\]/g, "\\$&").replace(/\*+/g, "[^ =]*").replaceAll("?", "[^ =]"), "i");
  const has = (text) => pattern.test(text);
  const names = (layout) => [layout.name, ...layout.cells.flatMap((cell) => [cell.name, ...cell.fields.map(([name]) => `${name} ${cell.name}.${name}`)])];
  const inLayouts = new Set(layouts.filter((layout) => names(layout).some(has)));
  const inCommands = commands.map((each) => has(`${each.name} ${each.place}`));
  return (packet, i) => inLayouts.has(packet.layout) || inCommands[packet.command] || packet.causes.some((each) => inCommands[each])
    || has(`${place(packet)} ${packet.text} ${packet.why} ${marks[i] ?? ""} 0x${packet.digits.replaceAll(" ", " 0x")}`);
}

function search() {
  const finders = byId("search").value.split(/\s+/).filter(Boolean).map(finder);
  const title = byId("search").value.trim().replace(/\s+/g, " ").toLowerCase();
  const titled = new Set(launches.filter((launch) => launch.title.toLowerCase() === title).map((launch) => launch.packet));
  found = titled.size ? [...titled] : finders.length ? where((packet, i) => finders.every((finds) => finds(packet, i))) : null;
  byId("matches").textContent = found ? `${found.length} of ${packets.length}` : "";
  listPackets([]);
  packetList.mark(packetList.picked, [...packetList.linked]);
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme ?? "";
}

function start() {
  byId("commands-pane").hidden = !commands.length;
  byId("findings-pane").hidden = !data.findings.length;
  byId("stepper").hidden = byId("panes").hidden = byId("drawings").hidden = !packets.length;
  byId("controls").hidden = !steps.length;
  commandList.setItems(upTo(commands.length));
  findingList.setItems(upTo(data.findings.length));
  const phases = ["record", "submit", "ring", "IB", "draw", "dispatch", "done", "stop"].filter((phase) => steps.some((step) => step.phase === phase));
  byId("phases").append(...phases.map((phase) => html("button", { type: "button", onclick: () => goToPhase(phase) }, phase)));
  byId("back").onclick = () => goTo(view.step - 1);
  byId("next").onclick = () => goTo(view.step + 1);
  byId("arguments").parentNode.onkeydown = onArrows(null, moveArgument);
  byId("search").oninput = search;
  byId("search").onkeydown = (event) => {
    if (event.key === "Enter" && found?.length) pickPacket(found.find((i) => i > view.packet) ?? found[0]);
  };
  byId("theme").onclick = () => {
    const isDark = (document.documentElement.style.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
    setTheme(isDark ? "light" : "dark");
    if (!isInEditor) localStorage.setItem("pm4-theme", isDark ? "light" : "dark");
  };
  addEventListener("resize", showQueue);
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.target.matches("input") || event.altKey || event.ctrlKey || event.metaKey) return;
    const action = { ArrowRight: () => goTo(view.step + 1), ArrowLeft: () => goTo(view.step - 1), "/": () => byId("search").focus() }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
  startTree();
  if (packets.length) showPacket(0);
  goTo(steps.at(-1)?.phase === "stop" ? steps.length : 0);
  if (view.launch === null && launches.length) showLaunch(0);
  for (const type of ["click", "keyup"]) addEventListener(type, rememberPlace);
  if (isInEditor) return joinEditor();
  restorePlace();
  setTheme(localStorage.getItem("pm4-theme")); // Last, since a browser may refuse storage.
}

start();
