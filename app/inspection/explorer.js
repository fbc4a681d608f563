"use strict";
// Text from the recording only ever becomes text nodes. Rows are built for open calls alone.

const $ = (id) => document.getElementById(id);
const run = JSON.parse($("run").textContent);
const views = new Map(Object.entries(run.views));
const calls = new Map(run.calls.map((call) => [call.path, call]));
const PAGE = 150; // children of one call that are shown at a time
const MOST_ROWS = 1500; // unfolding stops before this
const AT_FAULT = new Set(["differs", "only real", "only simulated"]);

let party = null; // null shows every party's messages, with no simulated view
let root, selected, lastProblem;
const open = new Set();
const shown = new Map();

const lane = (name) => run.parties.indexOf(name);
const colour = (name) => `var(--p${lane(name) % 6})`;
const roomy = (from, to) => Math.abs(to - from) >= Math.min(3, run.parties.length - 1);
const twin = (message) => (party === null ? undefined : own(message.simulated, party));
const differs = (message) => AT_FAULT.has(twin(message)?.verdict);
const isProblem = (message) => message.findings.length > 0 || differs(message);

function visibleMessages() {
  const tests = $("filter").value.split(/\s+/).filter(Boolean).map(testFor);
  return run.messages.filter((m) => (party === null ? m.number !== null : twin(m)) && tests.every((t) => t(m)));
}

// A word is a path, as for --path. If no path goes through it, it is a type or a party.
function testFor(word) {
  const onPath = pathTest(word);
  if (run.messages.some((m) => onPath(m.path))) return (m) => onPath(m.path);
  const named = nameTest(word);
  return (m) => [m.type, m.sender, m.receiver].some(named);
}

function branch(path, name) {
  const tallies = { real: 0, simulated: 0, bytes: 0, problems: 0 };
  return { path, name, items: [], below: new Map(), rounds: new Set(), lanes: new Set(), ...tallies };
}

function grow() {
  root = branch("", "");
  root.messages = visibleMessages();
  for (const message of root.messages) {
    const chain = [root];
    for (const step of message.path ? message.path.split("/") : []) {
      const above = chain.at(-1);
      if (!above.below.has(step)) {
        above.below.set(step, branch(above.path ? `${above.path}/${step}` : step, step));
        above.items.push(above.below.get(step));
      }
      chain.push(above.below.get(step));
    }
    chain.at(-1).items.push(message);
    for (const node of chain) {
      node.simulated += Boolean(twin(message)?.type);
      node.problems += isProblem(message);
      node.lanes.add(lane(message.sender)).add(lane(message.receiver));
      if (message.number === null) continue;
      node.real += 1;
      node.bytes += message.bytes;
      node.rounds.add(message.round);
    }
  }
}

// A branch that only holds one call would be a row that says nothing.
function lifted(item) {
  const lone = item.items?.length === 1 && stepLabel(item.name) === BRANCH && item.items[0].items;
  return lone ? lifted(item.items[0]) : item;
}

function outline(node = root, depth = 0, rows = []) {
  const limit = shown.get(node.path) ?? PAGE;
  for (const item of node.items.slice(0, limit).map(lifted)) {
    rows.push({ item, depth });
    if (item.items && open.has(item.path)) outline(item, depth + 1, rows);
  }
  if (node.items.length > limit) rows.push({ more: node, limit, depth });
  return rows;
}

function lanes(real, simulated) {
  const cells = [el("div", "lanes", el("div", "track", real))];
  if (party !== null) cells.push(el("div", "lanes simulated", el("div", "track", simulated)));
  return cells;
}

function arrow(message, type, bytes, className) {
  const [from, to] = [lane(message.sender), lane(message.receiver)];
  const label = el("span", "", roomy(from, to) || type !== message.type ? `${type} · ${size(bytes)}` : size(bytes));
  const node = el("div", `arrow ${to < from ? "back" : ""} ${className}`, label);
  const place = { from: Math.min(from, to), span: Math.abs(to - from) };
  return styled(node, { ...place, colour: colour(message.sender) });
}

function bundle(node, count) {
  if (open.has(node.path) || !count) return null;
  const [from, to] = [Math.min(...node.lanes), Math.max(...node.lanes)];
  const label = el("span", "", roomy(from, to) ? counted(count, "message") : `× ${number(count)}`);
  const box = el("div", node.problems ? "bundle bad" : "bundle", label);
  return styled(box, { from, span: to - from });
}

function callRow(node) {
  const call = calls.get(node.path);
  const row = el(
    "div",
    call ? "row call" : "row call group",
    el("div", "name", el("span", "label", node.name),
      node.problems > 0 && el("span", "badge bad", number(node.problems)),
      call?.finished === false && el("span", "badge warn", "unfinished")),
    styled(el("div", "number share", size(node.bytes)), { share: node.bytes / (root.bytes || 1) }),
    el("div", "number", number(node.rounds.size)),
    el("div", "number", call && time(call.seconds)),
    lanes(bundle(node, node.real), bundle(node, node.simulated)),
  );
  row.setAttribute("aria-expanded", open.has(node.path));
  return row;
}

function messageRow(message) {
  const fake = twin(message);
  const tone = isProblem(message) ? "bad" : "";
  const absent = (words) => el("div", `absent ${tone}`, words);
  const madeUp = message.sender === party ? "" : "made-up";
  return el(
    "div",
    `row message ${tone}`,
    el("div", "name", el("span", "index", message.number), el("span", "label", message.type),
      message.findings.length > 0 && el("span", "badge bad", "finding"),
      differs(message) && el("span", "badge bad", fake.verdict)),
    el("div", "number", size(message.bytes)),
    el("div"),
    el("div"),
    lanes(
      message.number === null ? absent("not sent") : arrow(message, message.type, message.bytes, tone),
      fake?.type
        ? arrow(message, fake.type, fake.bytes, `${madeUp} ${differs(message) ? "bad" : ""}`)
        : absent("not simulated"),
    ),
  );
}

const identity = (item) => (item.items ? item.path : item);

function drawRow({ item, more, limit, depth }) {
  let row;
  if (more) {
    const label = el("span", "label", `Show more (${number(more.items.length - limit)} left)`);
    row = el("div", "row more", el("div", "name", label), el("div"), el("div"), el("div"), lanes());
  } else {
    row = item.items ? callRow(item) : messageRow(item);
    row.title = item.path;
    row.classList.toggle("selected", identity(item) === selected);
  }
  row.tabIndex = -1;
  row.setAttribute("role", "treeitem");
  row.setAttribute("aria-level", depth + 1);
  row.addEventListener("click", () => {
    if (more) shown.set(more.path, limit + PAGE);
    else select(item);
    if (item?.items && !open.delete(item.path)) open.add(item.path);
    const index = [...$("rows").children].indexOf(row);
    draw();
    $("rows").children[index].focus({ preventScroll: true });
  });
  return styled(row, { depth });
}

function draw() {
  const rows = outline().map(drawRow);
  const advice = "No messages match. Give whole names, or * for part of one.";
  $("rows").replaceChildren(...(rows.length ? rows : [el("p", "empty muted", advice)]));
  if (rows.length) (rows.find((row) => row.classList.contains("selected")) ?? rows[0]).tabIndex = 0;
}

function drawHead() {
  const tags = (simulated) => run.parties.map((name, from) => {
    const tag = el("span", simulated && name !== party ? "party stand-in" : "party", name);
    tag.title = name;
    return styled(tag, { from, colour: colour(name) });
  });
  const cells = lanes(tags(false), tags(true));
  cells.forEach((cell, i) => cell.append(el("div", "world", ["Real", "Simulated"][i])));
  const titles = ["Bytes", "Rounds", "Time"].map((title) => el("div", "number", title));
  $("head").replaceChildren(el("div", "name", "Calls and messages"), ...titles, ...cells);
  styled($("scroller"), { views: cells.length, lanes: run.parties.length });
  fitHead();
}

// Names that do not fit side by side stand upright, and the page says if lanes are out of sight.
function fitHead() {
  $("head").classList.remove("upright");
  const tags = [...$("head").querySelectorAll(".party")];
  $("head").classList.toggle("upright", tags.some((tag) => tag.scrollWidth > tag.clientWidth));
  $("sideways").hidden = $("scroller").scrollWidth <= $("scroller").clientWidth;
}

const notice = (tone, title, text) => el("p", `notice ${tone}`, el("strong", "", title), " ", text);

function drawNotices() {
  const view = views.get(party);
  const stopped = view ?? [...views.values()].find((each) => each.error);
  const marked = run.messages.filter((message) => message.findings.length).length;
  const unplaced = run.findings.filter((f) => !f.messages.length).map((f) => `At ${f.path}: ${f.relation}.`);
  const tone = view?.alike ? "good" : view?.differences ? "bad" : "warn";
  const caveat = view?.alike ? " Only the audit compares what they hold." : "";
  $("notices").replaceChildren(el("div", "",
    stopped?.error && notice("warn", `The run stopped early with ${stopped.error}.`, stopped.reason),
    run.findings.length > 0 && notice("bad", `The audit has ${counted(run.findings.length, "finding")}.`,
      [`${counted(marked, "message")} marked.`, ...unplaced.slice(0, 3)].join(" ")),
    view && notice(tone, `${party}'s view.`, view.comparison + caveat),
  ));
}

function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return el("dl", "facts", known.flatMap(([name, value]) => [el("dt", "", name), el("dd", "", value)]));
}

function values(title, list) {
  if (!list) return [];
  return [el("h3", "", title), ...list.map((value) => {
    const layout = value.type + (value.shape.length ? `[${value.shape.join(", ")}]` : "");
    const bytes = value.start?.match(/../g)?.map((pair) => styled(el("i"), { byte: parseInt(pair, 16) }));
    return el("div", "value",
      el("div", "", el("span", "", value.name), el("code", "muted", layout)),
      value.preview && el("code", "preview", value.preview),
      bytes && el("div", "bytes", bytes));
  })];
}

const hint = () => run.secrets || el("p", "muted", "Make the page with --secrets to see values.");

function messageDetails(message) {
  const fake = twin(message);
  return [
    el("h2", "", message.type),
    el("code", "muted", message.path),
    ...message.findings.map((relation) => notice("bad", "Audit finding.", relation)),
    facts({
      Message: message.number && `${message.number}, in round ${message.round}`,
      Link: `${message.sender} → ${message.receiver}`,
      Real: message.number ? counted(message.bytes, "byte") : "not sent",
      Simulated: fake && (fake.type ? `${fake.type}, ${counted(fake.bytes, "byte")}` : "not sent"),
    }),
    ...values("Real", message.number && message.fields),
    ...values(`Simulated for ${party}`, fake?.fields),
    hint(),
  ];
}

function callDetails(node) {
  const call = calls.get(node.path);
  const held = [...views].filter(([name]) => party === null || name === party);
  return [
    el("h2", "", node.name),
    el("code", "muted", node.path),
    facts({
      Messages: number(node.real),
      Bytes: `${size(node.bytes)}, ${((100 * node.bytes) / (root.bytes || 1)).toFixed(1)}% of those shown`,
      Rounds: number(node.rounds.size),
      Time: call && time(call.seconds),
    }),
    ...held.flatMap(([name, view]) => {
      const kept = own(view.calls, node.path);
      const output = `${name}'s output${kept?.blind ? ", which alone is noise" : ""}`;
      return [...values(`${name}'s inputs`, kept?.inputs), ...values(output, kept?.output)];
    }),
    hint(),
  ];
}

function overview() {
  const byType = new Map();
  for (const m of root.messages) byType.set(m.type, (byType.get(m.type) ?? 0) + m.bytes);
  const heaviest = [...byType].sort((a, b) => b[1] - a[1]).slice(0, 8);
  return [
    el("h2", "", "Reading this page"),
    el("p", "", "Select a call to unfold it, or a message to see its fields."),
    el("p", "muted", "In the simulated view the party runs its own code on its own input and tape. " +
      "Dashed arrows come from simulators, which know only that party's inputs and outputs."),
    ...run.findings.map((finding) => notice("bad", `${finding.path}:`, finding.relation)),
    el("h3", "", "Traffic by message type"),
    ...heaviest.map(([type, bytes]) => styled(
      el("div", "weight", el("span", "", type), el("span", "number muted", size(bytes))),
      { share: bytes / heaviest[0][1] },
    )),
  ];
}

function select(item) {
  selected = item && identity(item);
  const parts = !item ? overview() : item.items ? callDetails(item) : messageDetails(item);
  $("details").replaceChildren(...parts.filter((part) => part instanceof Node));
}

function unfold(most) {
  const rows = outline();
  const folded = rows.map((row) => row.item).filter((item) => item?.items && !open.has(item.path));
  let count = rows.length;
  for (const node of folded) {
    count += Math.min(node.items.length, PAGE);
    if (count > most) return false;
    open.add(node.path);
  }
  return folded.length > 0;
}

function reveal(message) {
  let node = root;
  for (const step of [...(message.path ? message.path.split("/") : []), null]) {
    const next = step === null ? message : node.below.get(step);
    shown.set(node.path, Math.max(shown.get(node.path) ?? PAGE, node.items.indexOf(next) + 1));
    if (step !== null) open.add((node = next).path);
  }
  select(message);
  draw();
  $("rows").querySelector(".selected").scrollIntoView({ block: "nearest" });
}

function nextProblem() {
  const problems = root.messages.filter(isProblem);
  lastProblem = problems[(problems.indexOf(lastProblem) + 1) % problems.length];
  reveal(lastProblem);
}

function refresh() {
  grow();
  if ($("filter").value) while (unfold(PAGE * 2));
  $("count").textContent = `${counted(root.real, "message")}, ${size(root.bytes)}`;
  $("next").hidden = !root.problems;
  drawHead();
  drawNotices();
  select(root.messages.includes(selected) ? selected : null);
  draw();
}

const choices = [...run.parties.filter((name) => views.has(name)), ...(views.size > 1 ? [null] : [])];
const accused = run.messages.find((message) => message.findings.length)?.receiver;
$("party").append(...choices.map((name) => el("option", "", name ?? "everyone")));
party = choices.find((name) => name === accused) ?? choices.find((name) => views.get(name)?.differences) ?? choices[0];
$("party").selectedIndex = choices.indexOf(party);
$("party").addEventListener("change", () => {
  party = choices[$("party").selectedIndex];
  refresh();
});
$("filter").addEventListener("input", refresh);
$("next").addEventListener("click", nextProblem);
$("unfold").addEventListener("click", () => {
  unfold(MOST_ROWS);
  draw();
});
$("fold").addEventListener("click", () => {
  open.clear();
  shown.clear();
  select(null);
  draw();
});
addEventListener("resize", fitHead);
$("rows").addEventListener("focusin", (event) => {
  for (const row of $("rows").querySelectorAll('[tabindex="0"]')) row.tabIndex = -1;
  event.target.tabIndex = 0;
});
$("rows").addEventListener("keydown", (event) => {
  const act = own(TREE_KEYS, event.key);
  if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
  act(event.target);
  event.preventDefault();
});

grow();
// A short run starts unfolded, and any other with just its heaviest call open.
if (root.messages.length <= 16) while (unfold(MOST_ROWS));
else open.add(root.items.map(lifted).reduce((a, b) => (b.bytes > a.bytes ? b : a)).path);
refresh();
if (root.problems) nextProblem();
