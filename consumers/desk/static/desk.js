// Keys, decisions, and word of what was on screen. Text from articles only ever goes into textContent.
const desk = document.querySelector(".desk");
const rows = [...document.querySelectorAll(".entries > li")];
const notice = document.querySelector("#notice");
const editor = desk?.dataset.editor;
const undoable = [];
let current;
let saving = Promise.resolve(); // decisions are sent one after another, so that the last one stands

async function ask(path, body) {
  const post = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, post).catch(() => Promise.reject(Error("The desk cannot be reached.")));
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw Error(answer.detail ?? response.statusText);
  return answer;
}

function mine(row) {
  return new Map(Object.entries(row.standing)).get(editor) ?? null;
}

function show(row, standing) {
  row.standing = standing;
  const decisions = Object.entries(standing);
  const picked = decisions.some(([, selected]) => selected);
  row.classList.toggle("picked", picked);
  row.classList.toggle("passed", !picked && decisions.length > 0);
  row.querySelector("[data-do=pick]").ariaPressed = mine(row) === true;
  row.querySelector("[data-do=pass]").ariaPressed = mine(row) === false;
  row.querySelector(".standing").textContent = decisions
    .map(([name, selected]) => (selected ? "Picked" : "Passed") + (name && ` by ${name === editor ? "you" : name}`))
    .join(" · ");
}

function focus(row) {
  if (!row) return;
  current?.classList.remove("current");
  current = row;
  row.classList.add("current");
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

function move(step) {
  focus(rows[rows.indexOf(current) + step]);
}

// Runs `change` in its turn. It returns the row and the new decision, which is shown only once Kafka has it.
function save(change, remember) {
  saving = saving.then(async () => {
    const [row, selected] = change() ?? [];
    if (!row) return;
    const before = mine(row);
    row.classList.add("saving");
    try {
      show(row, await ask("decisions", { id: row.dataset.id, selected }));
      if (remember) undoable.push([row, before]);
      else undoable.pop();
      row.classList.remove("failed");
      notice.hidden = !document.querySelector(".failed");
    } catch (error) {
      row.classList.add("failed");
      notice.textContent = `Not saved: “${row.querySelector("h2").textContent.trim()}”. ${error.message}`;
      notice.hidden = false;
    }
    row.classList.remove("saving");
  });
}

function decide(row, selected) {
  save(() => [row, selected], true);
}

function undo() {
  save(() => {
    const last = undoable.at(-1) ?? (mine(current) === null ? undefined : [current, null]);
    focus(last?.[0]);
    return last;
  }, false);
}

async function why(row) {
  const place = row.querySelector(".why");
  place.hidden = !place.hidden;
  if (place.hasChildNodes()) return;
  const { reasons } = await ask(`why?id=${encodeURIComponent(row.dataset.id)}`).catch(() => ({}));
  if (!reasons?.length) return place.append(reasons ? "Nothing in it moved the score much." : "No model can say yet.");
  for (const { kind, text, effect } of reasons) {
    const chip = place.appendChild(document.createElement("span"));
    chip.className = effect > 0 ? "up" : "down";
    chip.textContent = `${effect > 0 ? "▲" : "▼"} ${kind === "word" ? `“${text}”` : text}`;
    chip.title = `This ${kind} multiplies the odds by ${Math.exp(effect).toFixed(2)}`;
  }
}

const keys = {
  j: () => move(1),
  k: () => move(-1),
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  p: () => (decide(current, true), move(1)),
  x: () => (decide(current, false), move(1)),
  u: undo,
  o: () => current.querySelector("h2 a")?.click(),
  w: () => why(current),
  n: () => saving.then(() => document.querySelector("#more")?.click()),
  "/": () => document.querySelector("[type=search]").focus(),
};

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input")) return event.key === "Escape" && event.target.blur();
  const action = keys[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || (!current && event.key !== "/")) return;
  event.preventDefault();
  if (!(event.repeat && "pxu".includes(event.key))) action();
});

document.querySelector("#name")?.addEventListener("change", (event) => {
  document.cookie = `editor=${encodeURIComponent(event.target.value)}; max-age=31536000; samesite=strict`;
  location.reload();
});

// An article counts as seen once most of it has been in view for a second.
const unreported = new Set();
const watcher = new IntersectionObserver(
  (changes) => changes.forEach((change) => (change.target.inView = change.intersectionRatio >= 0.6)),
  { threshold: 0.6 },
);

async function reportSeen() {
  for (const row of rows) {
    const visible = row.inView && !document.hidden;
    if (visible && row.wasVisible && !row.seen) unreported.add((row.seen = row.dataset.id));
    row.wasVisible = visible;
  }
  const ids = [...unreported];
  if (ids.length) await ask("seen", { ids });
  ids.forEach((id) => unreported.delete(id));
}

async function catchUp() {
  if (document.hidden) return;
  const { change, standings, counts } = await ask(`changes?since=${desk.dataset.change}&day=${desk.dataset.day}`);
  desk.dataset.change = change;
  for (const row of rows) if (Object.hasOwn(standings, row.dataset.id)) show(row, standings[row.dataset.id]);
  for (const count of document.querySelectorAll("[data-count]")) {
    const now = counts[count.dataset.count];
    count.textContent = now.toLocaleString("en");
    if (count.dataset.count !== "shortlist" || now <= count.dataset.shown) continue;
    if (!rows.length) return location.reload();
    Object.assign(document.querySelector("#fresh"), { hidden: false, textContent: `Show ${now - count.dataset.shown} new` });
  }
}

async function every(milliseconds, task) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    await task().catch(() => {}); // what it could not do stays for the next turn
  }
}

for (const row of rows) {
  show(row, JSON.parse(row.dataset.standing));
  watcher.observe(row);
  row.addEventListener("click", (event) => {
    focus(row);
    const action = event.target.dataset.do;
    if (action === "why") why(row);
    else if (action) decide(row, mine(row) === (action === "pick") ? null : action === "pick");
  });
}
if (desk) {
  focus(rows[0]);
  every(1000, reportSeen);
  every(2000, catchUp);
}
