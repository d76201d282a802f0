// Frames, passes and launches as a tree. A search lists what it finds with the branches above it.
const branches = data.tree.map(([depth, name, text, command, submit]) => ({ depth, name, text: texts[text], command, submit }));
branches.forEach((branch, i) => {
  branch.parent = i - 1;
  while (branches[branch.parent]?.depth >= branch.depth) branch.parent = branches[branch.parent].parent;
  if (branch.parent >= 0) branches[branch.parent].hasChildren = true;
});
const isSmallTree = branches.length <= 40;
const busiestFrame = branches.reduce((most, branch, i) => {
  if (branch.depth) return most;
  const next = branches.findIndex((other, j) => j > i && !other.depth);
  const size = (next < 0 ? branches.length : next) - i;
  return size > most.size ? { size, at: i } : most;
}, { size: 0 }).at;
const opened = new Set(isSmallTree ? upTo(branches.length) : [busiestFrame]);
const above = (i) => (branches[i].parent < 0 ? [] : [branches[i].parent, ...above(branches[i].parent)]);

function branchRow(i) {
  const { depth, name, text, hasChildren } = branches[i];
  return [`${"  ".repeat(depth)}${hasChildren ? (opened.has(i) ? "▾" : "▸") : " "} `, span("name", name), span("faint", ` ${text}`)];
}

const treeList = new List("tree", branchRow, (i, isClick) => {
  if (isClick && branches[i].hasChildren) setOpen(i, !opened.has(i));
  const submit = submits.findIndex((candidate) => candidate.command === branches[i].submit);
  if (submit >= 0) view.submit = submit;
  if (branches[i].command !== null) pickCommand(branches[i].command);
  treeList.mark(i);
});

function listBranches() {
  const terms = byId("tree-search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const isFound = ({ name, text, command }) => terms.every((term) => `${name} ${text} ${objectsOf(command)}`.toLowerCase().includes(term));
  const all = upTo(branches.length);
  const found = new Set(terms.length ? all.filter((i) => isFound(branches[i])).flatMap((i) => [i, ...above(i)]) : []);
  treeList.setItems(all.filter((i) => (terms.length ? found.has(i) : above(i).every((parent) => opened.has(parent)))));
}

function setOpen(i, isOpen) {
  opened[isOpen ? "add" : "delete"](i);
  listBranches();
}

function startTree() {
  byId("tree-part").hidden = branches.length <= 2;
  document.body.classList.toggle("with-tree", branches.length > 2);
  byId("tree-search").oninput = listBranches;
  treeList.node.addEventListener("keydown", (event) => {
    const i = treeList.picked;
    if (!branches[i]?.hasChildren || !["ArrowLeft", "ArrowRight", "Enter"].includes(event.key)) return;
    event.preventDefault();
    setOpen(i, event.key === "Enter" ? !opened.has(i) : event.key === "ArrowRight");
    treeList.mark(i);
  });
  listBranches();
}
