// A kernel's source, SPIR-V and machine code. A link is one thing, such as an argument, with its lines in all three.
const LISTINGS = { source: (link) => link.source, spirv: (link) => link.spirv, machine_code: (link) => [...link.loads, ...link.uses] };
const codeNow = () => data.code[launches[view.launch]?.code];

const codeLists = Object.fromEntries(Object.entries(LISTINGS).map(([name, linesOf]) => {
  const describe = (i) => [span("faint", name === "source" ? `${i + 1}`.padStart(3) + "  " : ""), codeNow()[name][i]];
  return [name, new List(name, describe, (i) => {
    const having = upTo(codeNow().links.length).filter((link) => linesOf(codeNow().links[link]).includes(i));
    if (having.length) pickLink(having.find((link) => link > view.link) ?? having[0]);
    codeLists[name].mark(i, [...codeLists[name].linked]);
  })];
}));

function showCode() {
  const code = codeNow();
  byId("code-pane").hidden = !data.code.length;
  const buttons = (code?.links ?? []).map((link, i) => html("button", { type: "button", onclick: () => pickLink(i) }, link.name));
  byId("links").replaceChildren(...buttons);
  for (const [name, list] of Object.entries(codeLists)) list.setItems(upTo(code?.[name].length ?? 0));
  lightLink(null);
}

function lightLink(index) {
  const link = codeNow()?.links[index];
  view.link = link ? index : -1;
  [...byId("links").children].forEach((button, i) => button.classList.toggle("picked", i === view.link));
  for (const [name, list] of Object.entries(codeLists)) list.mark(null, link ? LISTINGS[name](link) : []);
  const said = link ? [link.descriptor && `Its descriptor: ${link.descriptor}.`, link.note] : ["Pick a name or a line.", ...(codeNow()?.notes ?? [])];
  const [, , , call, register] = argumentsNow().find(([name]) => name === link?.name) ?? [];
  byId("link-text").replaceChildren(...withCode([call && `${call}; ${register}.`, ...said].filter(Boolean).join(" ")));
}

function pickLink(index) {
  const { name, registers } = codeNow().links[index];
  const argument = argumentsNow().findIndex((row) => row[0] === name);
  if (argument >= 0) return pickArgument(argument);
  pickRegisters({}, registersNamed(registers));
  lightLink(index);
}
