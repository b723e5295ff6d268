// One run's chains for one problem: as a list, or as a tree where they fork.

// A token takes the colour of the first band whose probability it reaches.
const BANDS = [[0.9, "90% or more"], [0.6, "60-90%"], [0.3, "30-60%"], [0.1, "10-30%"], [0, "under 10%"]];
const ENDINGS = { length: "hit the token limit", pruned: "stopped early", error: "failed" };
const HINT = " Tap a token, or use the arrow keys, for its values.";
const MOST_OPEN_SEGMENTS = 200;

function answerOf(problem, answer) {
  return element("span", { className: "answer", title: answer, innerHTML: problem.answers.get(answer) });
}

function verdict(problem, { answer, correct }) {
  const [className, mark] = correct === null ? ["", ""] : correct ? ["right", "\u2713 "] : ["wrong", "\u2717 "];
  return element("span", { className }, mark, answer === null ? "no answer" : answerOf(problem, answer));
}

// A reason may name the answers that tied, which are typeset like any other.
function reasonOf(problem, pick) {
  const formulas = [...problem.answers].filter(([, html]) => html.startsWith("<math")).map(([answer]) => answer);
  return formulas.sort((a, b) => b.length - a.length).reduce(
    (parts, answer) => parts.flatMap((part) => part.split?.(answer).flatMap((text, at) => [at && answerOf(problem, answer), text]) ?? part),
    [pick.error ?? pick.reason],
  );
}

// One tab stop. The pointer, a tap or the arrow keys choose a token, whose values appear below.
function colouredTokens(className, logprobs, tokens) {
  const box = element("div", { className, tabIndex: 0, role: "group", ariaLabel: "Tokens; the arrow keys read their values" });
  const readout = element("p", { className: "readout", role: "status" });
  for (const [at, logprob] of logprobs.entries()) {
    const band = BANDS.findIndex(([least]) => Math.exp(logprob) >= least);
    box.append(element("span", { className: `doubt-${band}` }, tokens?.[at]));
  }
  const spans = [...box.children];
  let current = -1;
  function choose(at) {
    if (at < 0) return;
    spans[current]?.classList.remove("current");
    spans[(current = at)].classList.add("current");
    const values = `probability ${Math.exp(logprobs[at]).toPrecision(2)}, log-prob ${logprobs[at]}`;
    readout.textContent = `Token ${at + 1} of ${spans.length}${tokens ? ` ${JSON.stringify(tokens[at])}` : ""}: ${values}`;
  }
  box.onclick = box.onmousemove = ({ target }) => choose(spans.indexOf(target));
  box.onkeydown = (event) => {
    const to = movedTo(event.key, current, spans.length);
    if (to === undefined) return;
    event.preventDefault();
    choose(to);
    spans[to].scrollIntoView({ block: "nearest" });
  };
  return [box, readout];
}

function textOf(kept, isSource) {
  if (!kept) return [remark("Its text is in the run's results.jsonl, not on this page.")];
  const { html, text, tokens, logprobs } = kept;
  if (!isSource) return [typeset("chain", html)];
  if (tokens) return colouredTokens("chain source", logprobs, tokens);
  const unplaced = remark("Where each token falls in the text was not recorded. Their confidence, in order:");
  const strip = logprobs ? [unplaced, ...colouredTokens("strip", logprobs)] : [];
  return [element("div", { className: "chain source" }, text), ...strip];
}

function card(heading, isOpen, makeBody) {
  const made = element("details", { open: isOpen }, element("summary", {}, ...heading));
  const fill = () => made.append(element("div", { className: "body" }, ...makeBody()));
  if (isOpen) fill();
  else made.addEventListener("toggle", fill, { once: true });
  return made;
}

function heading(problem, pick, index, name, facts) {
  const chain = pick.chains[index];
  const scores = Object.entries(chain.scores).map(([score, value]) => `${score} ${value}`);
  return [
    element("b", {}, name),
    index === pick.selected && badge("picked"),
    chain.correct && !pick.correct && badge("passed over", "missed"),
    chain.forced && badge("answer forced", "forced"),
    chain.finish !== "paused" && verdict(problem, chain),
    element("small", {}, [...facts, ENDINGS[chain.finish], chain.abridged && "scored by its end only", ...scores].filter(Boolean).join(" \u00b7 ")),
  ];
}

function wholeChain(problem, pick, index, isOpen, isSource) {
  const chain = pick.chains[index];
  const isPicked = index === pick.selected;
  const made = card(heading(problem, pick, index, `Chain ${index}`, [counted(chain.tokens, "token")]), isOpen, () => [
    ...textOf(problem.texts[isPicked ? pick.text : chain.text], isSource),
    chain.steps.length && remark(`Step scores: ${chain.steps.join(", ")}`),
    chain.error && remark(chain.error),
  ]);
  made.className = isPicked ? "picked" : "";
  return made;
}

// The picked chain, then any right ones that it was preferred to. With `rightFirst`, one of those leads.
function chainList(problem, pick, isSource, rightFirst) {
  const missed = pick.correct ? [] : [...pick.chains.keys()].filter((index) => pick.chains[index].correct);
  const opened = [...(rightFirst ? missed.slice(0, 1) : []), pick.selected].filter((index) => index !== null);
  const order = new Set([...opened, ...missed, ...pick.chains.keys()]);
  return [...order].map((index) => wholeChain(problem, pick, index, opened.includes(index), isSource));
}

// A line of descent runs straight down, and its side branches are indented, so that a deep search stays narrow.
function chainTree(problem, pick, isSource, rightFirst) {
  const { chains } = pick;
  const lineOf = (index) => (chains[index] ? [...lineOf(chains[index].parent), index] : []);
  const picked = lineOf(pick.selected);
  const missed = rightFirst && !pick.correct ? lineOf(chains.findIndex((chain) => chain.correct)) : [];
  const children = Map.groupBy(chains.keys(), (index) => chains[index].parent);
  const depths = []; // of the longest line below each; a fork always comes after its parent
  for (const index of [...chains.keys()].reverse()) {
    depths[index] = 1 + Math.max(0, ...(children.get(index) ?? []).map((child) => depths[child]));
  }

  function segment(index) {
    const { parent, kept_tokens: kept = 0, tokens, steps, text, error } = chains[index];
    const from = parent !== undefined && `after token ${kept} of segment ${parent}`;
    const facts = [steps.length && `step score ${steps.at(-1)}`, counted(tokens - kept, "token"), from];
    const isOpen = chains.length <= MOST_OPEN_SEGMENTS || picked.includes(index) || missed.includes(index);
    const body = () => [...textOf(problem.texts[text], isSource), error && remark(error)];
    const made = card(heading(problem, pick, index, `Segment ${index}`, facts), isOpen, body);
    made.className = `segment${picked.includes(index) ? " on-path" : ""}`;
    return made;
  }

  function branch(index) {
    const line = element("li");
    while (index !== undefined) {
      const rank = (child) => (picked.includes(child) ? chains.length : depths[child]);
      const [next, ...others] = (children.get(index) ?? []).toSorted((a, b) => rank(b) - rank(a));
      line.append(segment(index), ...(others.length ? [element("ul", {}, ...others.map(branch))] : []));
      index = next;
    }
    return line;
  }

  const leads = (root) => 2 * missed.includes(root) + picked.includes(root);
  const roots = children.get(undefined).toSorted((a, b) => leads(b) - leads(a));
  const whole = pick.selected !== null && wholeChain(problem, pick, pick.selected, !rightFirst, isSource);
  const key = remark("The search: each segment continues the one above it on its line. Blue leads to the picked chain.");
  return [whole, key, element("ul", { className: "tree" }, ...roots.map(branch))].filter(Boolean);
}

function chainsOf(problem, pick, isSource, rightFirst) {
  const outcome = pick.selected === null ? "Nothing was picked" : `Chain ${pick.selected} was picked`;
  const key = pick.chains.some((chain) => problem.texts[chain.text ?? pick.text]?.logprobs)
    ? ["Token probability: ", ...BANDS.map(([, name], band) => element("span", { className: `doubt-${band}` }, name)), HINT]
    : ["This run kept no token log-probs, so its chains are not coloured."];
  return [
    element("p", { className: "reason" }, `${outcome}: `, ...reasonOf(problem, pick)),
    isSource && element("p", { className: "key" }, ...key),
    ...(pick.isTree ? chainTree : chainList)(problem, pick, isSource, rightFirst),
  ];
}
