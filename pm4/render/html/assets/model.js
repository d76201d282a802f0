// The data as objects, and what is on view.
const data = JSON.parse(byId("data").textContent);
const { buffers, layouts, commands, steps, launches, submits, shared, texts, marks, callees } = data;
const packets = data.packets.map(([buffer, offset, form, count = 1, command = null, why = null, causes = []]) => {
  const [layout, digits, text, actions] = data.forms[form];
  return { buffer, offset, count, command, causes, digits, text, actions, layout: layouts[layout], why: texts[why] ?? "" };
});
const view = { step: -1, link: -1, packet: null, launch: null, submit: null, registers: new Map(), ring: buffers.findIndex((each) => each.ring) };

const place = (packet) => `${buffers[packet.buffer].name}+${packet.offset}`;
const wordsOf = (packet) => packet.digits.split(" ").map((word) => parseInt(word, 16));
const where = (test) => upTo(packets.length).filter((i) => test(packets[i], i));
const rowsOf = (index) => (shared[index] ?? []).map((row) => shared[row]);
const isCall = (packet) => packet.layout.name.startsWith("INDIRECT_BUFFER");
const calls = where(isCall);
const firstPackets = new Map();
packets.forEach((each, i) => firstPackets.has(each.buffer) || firstPackets.set(each.buffer, i));
const flagged = new Set(data.findings.filter((each) => each.severity !== "note").map((each) => each.packet));

// The program's draws and dispatches are each counted from 1, in the order of the steps.
const counts = { Dispatch: 0, Draw: 0 };
const launchesAt = new Map();
for (const i of new Set([...steps.map((step) => step.launch).filter((i) => i !== undefined), ...upTo(launches.length)])) {
  const kind = "grid" in launches[i] ? "Dispatch" : "Draw";
  const purpose = data.ownWork[launches[i].packet];
  launches[i].title = purpose ? `Driver's ${purpose}` : `${kind} ${++counts[kind]}`;
  if (!launchesAt.has(launches[i].packet)) launchesAt.set(launches[i].packet, []);
  launchesAt.get(launches[i].packet).push(i);
}

const objectRows = new Map(launches.filter((launch) => "objects" in launch).map((launch) => [packets[launch.packet].command, launch.objects]));
const objectsOf = (command) => rowsOf(objectRows.get(command)).map(([, names]) => names).join(" ");

// Submits share a preamble, so its packets belong to whichever is on view.
function commandsOf(index) {
  const packet = packets[index];
  if (packet.command === null) return [];
  const isShared = commands[packet.command].isSubmit && submits[view.submit]?.ibs.includes(packet.buffer);
  return [isShared ? submits[view.submit].command : packet.command, ...packet.causes];
}

// Of several that would do, that of the submit on view.
const inView = (indexes, list) => indexes.find((i) => list[i].submit === view.submit) ?? indexes[0];

// The launch whose registers a packet takes part in: the next one in its buffer, or else in its submit.
function launchFor(packet) {
  for (let i = packet; packets[i]?.buffer === packets[packet].buffer; i++) {
    if (launchesAt.has(i)) return inView(launchesAt.get(i), launches);
  }
  if ((launches[view.launch]?.submit ?? null) === view.submit && view.launch !== null) return view.launch;
  const first = launches.findIndex((each) => each.submit === view.submit);
  return first >= 0 ? first : view.launch ?? (launches.length ? 0 : null);
}

function registersAt(index) {
  const found = new Map();
  for (const { queue, writes } of launches.slice(0, index + 1)) {
    for (let i = 0; queue === launches[index].queue && i < writes.length; i += 3) {
      found.set(writes[i], { name: data.registers[writes[i]][0], value: writes[i + 1], packet: writes[i + 2] });
    }
  }
  return found;
}

function fieldText([, low, high, names, isAddress], whole) {
  const value = (whole >> BigInt(low)) & ((1n << BigInt(high - low + 1)) - 1n);
  const number = isAddress ? value << BigInt(low) : value;
  return [value, names[value] ?? (number > 65535n ? `0x${number.toString(16)}` : `${number}`)];
}
