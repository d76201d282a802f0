// Keeping the place: in the address for a reload, and with the editor of `pm4 serve` from one page to the next.
const isInEditor = parent !== self;

function rememberPlace() {
  if (isInEditor) parent.postMessage({ link: codeNow()?.links[view.link]?.name ?? null }, "*");
  else history.replaceState(null, "", `#${new URLSearchParams({ step: view.step, packet: packetList.picked ?? "" })}`);
}

function restorePlace() {
  const place = new URLSearchParams(location.hash.slice(1));
  if (place.get("step") && steps[place.get("step")]) goTo(Number(place.get("step")));
  if (place.get("packet") && packets[place.get("packet")]) showPacket(Number(place.get("packet")));
}

// What stands for a row from one page to the next. Offsets are left out, since one new line moves all that follow.
function rowKeys() {
  const listings = Object.entries(codeLists).map(([name, list]) => [list, (i) => codeNow()?.[name][i].replace(/^ *[0-9a-f]+  /, "")]);
  return new Map([
    [packetList, (i) => packets[i].digits],
    [registerList, (offset) => `${offset} ${view.registers.get(offset).value}`],
    [commandList, (i) => commands[i].name + commands[i].text],
    ...listings,
  ]);
}

function joinEditor() {
  document.body.classList.add("in-editor");
  goToPhase("dispatch");
  const keys = rowKeys();
  const rows = Object.fromEntries([...keys].map(([list, key]) => [list.node.id, list.items.map(key)]));
  rows.texts = [...document.querySelectorAll("#arguments td, #lead td, #grid-text")].map((node) => node.textContent);
  addEventListener("message", ({ source, data: before }) => {
    if (source !== parent || !before.rows) return;
    for (const [list, key] of keys) {
      const known = new Set(before.rows[list.node.id]);
      list.isChanged = (item) => !known.has(key(item));
      list.draw();
    }
    const known = new Set(before.rows.texts);
    for (const node of document.querySelectorAll("#arguments td, #lead td, #grid-text")) node.classList.toggle("changed", !known.has(node.textContent));
    const link = codeNow()?.links.findIndex(({ name }) => name === before.link) ?? -1;
    if (link >= 0) pickLink(link);
    scrollTo(0, before.top ?? 0);
  });
  addEventListener("scroll", () => parent.postMessage({ top: scrollY }, "*"));
  parent.postMessage({ rows }, "*");
}
