// The list of problems and the open one. All that a reader chooses is in the address, as #ID?problem=7&run=sc.

const isMissed = (outcome) => !outcome.correct && outcome.hasRight;
const isFailed = (outcome) => outcome.failed;
// For each filter, the problems that it keeps, and the runs on which such a problem should open.
const FILTERS = {
  disagree: { keeps: ({ outcomes }) => new Set(outcomes.map(({ correct, answer }) => correct || answer)).size > 1 },
  missed: { keeps: ({ outcomes }) => outcomes.some(isMissed), suits: isMissed },
  unsolved: { keeps: ({ gold, outcomes }) => gold !== null && !outcomes.some(({ hasRight }) => hasRight) },
  failed: { keeps: ({ outcomes }) => outcomes.some(isFailed), suits: isFailed },
};

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/\s+/g, " ").toLowerCase();
const termsOf = (query) => [...folded(query).matchAll(/"([^"]+)"|[^\s"]+/g)].map(([word, phrase]) => phrase ?? word);
const columnsOf = ({ columns }) => Object.entries(columns).map(([name, value]) => `${name}: ${value}`);

// Scrolls `box` alone, as little as it can from `from`, so that `item` shows below a header of this height.
function keepInView(box, item, from = 0, header = 0) {
  box.scrollTop = Math.min(item.offsetTop - header, Math.max(from, item.offsetTop + item.offsetHeight - box.clientHeight));
}

async function unpacked(problem) {
  const bytes = Uint8Array.from(atob(problem.packed), (character) => character.charCodeAt(0));
  const rest = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  return { ...problem, ...rest, answers: new Map(rest.answers) };
}

class Explorer {
  constructor(root) {
    Object.assign(this, { root }, JSON.parse(root.querySelector("script").textContent));
    for (const part of ["search", "filter", "found", "problems", "reader", "previous", "next", "link", "view"]) {
      this[part === "problems" ? "list" : part] = root.querySelector(`.${part}`);
    }
    for (const [at, problem] of this.problems.entries()) {
      const answers = problem.outcomes.map(({ answer }) => answer);
      problem.words = folded([problem.id, problem.question, problem.gold, ...answers, ...columnsOf(problem)].join(" "));
      this.list.append((problem.entry = this.entry(problem, at)));
    }
    this.search.oninput = () => this.go({ q: this.search.value }, { replaces: true });
    this.filter.onchange = () => this.go({ show: this.filter.value, run: "" });
    this.view.onchange = () => this.go({ view: this.view.checked ? "source" : "" }, { replaces: true });
    this.previous.onclick = () => this.step("ArrowUp");
    this.next.onclick = () => this.step("ArrowDown");
    this.list.onkeydown = (event) => this.step(event.key, true) && event.preventDefault();
  }

  entry(problem, at) {
    const right = problem.outcomes.filter(({ correct }) => correct).length;
    const score = problem.gold === null ? "" : ` \u00b7 right in ${right} of ${counted(this.runs.length, "run")}`;
    const onclick = () => this.open(problem);
    const parts = [typeset("", problem.html), element("small", {}, `${problem.id}${score}`)];
    return element("div", { role: "option", id: `${this.root.id}-${at}`, onclick }, ...parts);
  }

  step(key, replaces = false) {
    const problem = this.matches[movedTo(key, this.matches.indexOf(this.current), this.matches.length)];
    if (problem && problem !== this.current) this.open(problem, replaces);
    return problem;
  }

  open(problem, replaces = false) {
    const run = this.runs[this.runFor(problem, this.run)];
    this.go({ problem: problem.id, run }, { replaces, scrolls: !replaces || !matchMedia("(max-width: 860px)").matches });
  }

  // The chosen run stays from one problem to the next, unless the filter is about other runs.
  runFor({ outcomes }, chosen) {
    const suits = FILTERS[this.state.show]?.suits ?? (() => true);
    return [chosen, this.first].find((at) => suits(outcomes[at])) ?? outcomes.findLastIndex(suits);
  }

  go(changes, { replaces = false, scrolls = false } = {}) {
    this.show({ ...this.state, problem: this.current?.id ?? this.state.problem, ...changes }, scrolls);
    history[replaces && location.hash.startsWith(`#${this.root.id}?`) ? "replaceState" : "pushState"](null, "", this.link.href);
  }

  show(state, scrolls) {
    const { problem: id, run, q = "", show = "", view = "" } = (this.state = state);
    [this.search.value, this.filter.value, this.view.checked] = [q, show in FILTERS ? show : "", view === "source"];
    const [terms, keeps] = [termsOf(q), FILTERS[show]?.keeps ?? (() => true)];
    for (const problem of this.problems) {
      problem.entry.hidden = !(keeps(problem) && terms.every((term) => problem.words.includes(term)));
    }
    this.matches = this.problems.filter(({ entry }) => !entry.hidden);
    const isAbsent = Boolean(id) && !this.problems.some((problem) => problem.id === id);
    this.select(isAbsent ? undefined : (this.matches.find((problem) => problem.id === id) ?? this.matches[0]));
    this.run = this.runs.includes(run) ? this.runs.indexOf(run) : this.current ? this.runFor(this.current, this.first) : this.first;
    const chosen = Object.entries({ ...state, problem: this.current?.id ?? id }).filter(([, value]) => value);
    this.link.href = `#${this.root.id}?${new URLSearchParams(chosen)}`;
    if (isAbsent) this.state = { ...state, problem: "" };
    this.read(isAbsent ? `Problem ${id} is not on this page.` : "", scrolls);
  }

  select(problem) {
    this.current?.entry.removeAttribute("aria-selected");
    this.current = problem;
    const at = this.matches.indexOf(problem);
    [this.previous.disabled, this.next.disabled] = [at <= 0, at === this.matches.length - 1];
    this.found.textContent = `${this.matches.length} of the ${this.problems.length} on this page`;
    this.list.setAttribute("aria-activedescendant", problem?.entry.id ?? "");
    if (!problem) return;
    problem.entry.ariaSelected = true;
    keepInView(this.list, problem.entry, this.list.scrollTop);
  }

  async read(otherwise, scrolls) {
    const { state, current, reader } = this;
    reader.ariaBusy = true;
    const problem = current && (await unpacked(current));
    if (state !== this.state) return; // the reader has moved on
    const [hadFocus, scrolled] = [reader.contains(document.activeElement), reader.querySelector(".picks")?.scrollTop];
    reader.replaceChildren(...(problem ? this.pages(problem) : [otherwise]).filter(Boolean));
    reader.ariaBusy = false;
    if (problem) {
      const [picks, row] = [reader.querySelector(".picks"), reader.querySelector("[aria-current]")];
      keepInView(picks, row, scrolled, row.offsetHeight);
      if (hadFocus) row.querySelector("button").focus({ preventScroll: true });
    }
    const { top } = reader.parentNode.getBoundingClientRect();
    if (scrolls && (top < 0 || top > innerHeight / 3)) reader.parentNode.scrollIntoView();
  }

  pages(problem) {
    const isSource = this.view.checked;
    const rows = problem.picks.map((pick, at) => {
      const name = element("th", {}, element("button", { tabIndex: at === this.run ? 0 : -1 }, this.runs[at]));
      const cells = [verdict(problem, pick), `${pick.selected ?? "-"}`, element("span", {}, ...reasonOf(problem, pick))];
      const properties = { onclick: () => this.go({ run: this.runs[at] }), ariaCurrent: at === this.run || null };
      return element("tr", properties, name, ...cells.map((cell) => element("td", {}, cell)));
    });
    const onkeydown = (event) => {
      const to = movedTo(event.key, this.run, rows.length);
      if (to === undefined) return;
      event.preventDefault();
      this.go({ run: this.runs[to] }, { replaces: true });
    };
    const head = element("tr", {}, ...["Run", "Answer", "Chain", "Reason"].map((name) => element("th", {}, name)));
    const table = element("table", {}, element("thead", {}, head), element("tbody", { onkeydown }, ...rows));
    const gold = problem.gold === null ? "none" : isSource ? problem.gold : answerOf(problem, problem.gold);
    return [
      element("h3", {}, `Problem ${problem.id} `, element("small", {}, columnsOf(problem).join(" \u00b7 "))),
      isSource ? element("p", { className: "question source" }, problem.question) : typeset("question", problem.html),
      element("p", { className: "gold" }, element("b", {}, "Gold answer: "), gold),
      element("div", { className: "picks scroll" }, table),
      element("h3", {}, `Chains of ${this.runs[this.run]}`),
      ...chainsOf(problem, problem.picks[this.run], isSource, this.state.show === "missed"),
    ];
  }
}

const explorers = [...document.querySelectorAll(".explorer")].map((root) => new Explorer(root));

// A link to a section leaves the open problems as they are.
function followAddress() {
  const [id, query] = location.hash.slice(1).split(/\?(.*)/);
  for (const explorer of explorers) {
    const isNamed = explorer.root.id === id && query !== undefined;
    if (isNamed || !id || !explorer.state) explorer.show(Object.fromEntries(new URLSearchParams(isNamed ? query : "")), isNamed);
  }
}

addEventListener("popstate", followAddress);
followAddress();
