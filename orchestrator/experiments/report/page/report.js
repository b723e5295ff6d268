"use strict";

// A token takes the colour of the first band whose probability it reaches.
const BANDS = [[0.9, "90% or more"], [0.6, "60-90%"], [0.3, "30-60%"], [0.1, "10-30%"], [0, "under 10%"]];
const ENDINGS = { length: "hit the token limit", paused: "paused", pruned: "stopped early", error: "failed" };

const hasRightChain = (pick) => pick.chains.some((chain) => chain.correct);
const FILTERS = {
  all: () => true,
  disagree: ({ picks }) => new Set(picks.map((pick) => pick.correct || pick.answer)).size > 1,
  missed: ({ picks }) => picks.some((pick) => !pick.correct && hasRightChain(pick)),
  unsolved: ({ gold, picks }) => gold !== null && !picks.some(hasRightChain),
  failed: ({ picks }) => picks.some((pick) => pick.error),
};

// Strings become text nodes, so nothing that a model or a user wrote is ever parsed as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function markCurrent(chosen) {
  for (const sibling of chosen.parentNode.children) sibling.setAttribute("aria-current", sibling === chosen);
}

function verdict({ answer, correct }) {
  const [className, mark] = correct === null ? ["", ""] : correct ? ["right", "\u2713 "] : ["wrong", "\u2717 "];
  const whole = answer ?? "no answer";
  return element("span", { className, title: whole }, mark + (whole.length > 60 ? `${whole.slice(0, 60)}\u2026` : whole));
}

function colouredTokens(className, logprobs, tokens) {
  const box = element("div", { className });
  logprobs.forEach((logprob, at) => {
    const probability = Math.exp(logprob);
    const band = BANDS.findIndex(([least]) => probability >= least);
    const title = `probability ${probability.toPrecision(2)}, log-prob ${logprob}`;
    box.append(element("span", { className: `doubt-${band}`, title }, tokens?.[at]));
  });
  return box;
}

const remark = (words) => element("p", { className: "caption" }, words);

function chainBody(chain, kept) {
  if (!kept) return [remark("Its text is in the run's results.jsonl, not on this page.")];
  const { text, tokens, logprobs } = kept;
  const body = [tokens ? colouredTokens("chain", logprobs, tokens) : element("div", { className: "chain" }, text)];
  if (!tokens && logprobs) {
    body.push(remark("Where each token falls in the text was not recorded. Their confidence, in order:"));
    body.push(colouredTokens("strip", logprobs));
  }
  if (chain.steps.length) body.push(remark(`Step scores: ${chain.steps.join(", ")}`));
  if (chain.error) body.push(remark(chain.error));
  return body;
}

function chainCard(problem, pick, index) {
  const chain = pick.chains[index];
  const isPicked = index === pick.selected;
  const scores = Object.entries(chain.scores).map(([name, value]) => `${name} ${value}`);
  const facts = [`${chain.tokens} tokens`, ENDINGS[chain.finish], ...scores].filter(Boolean).join(" \u00b7 ");
  const badge = isPicked && element("span", { className: "badge" }, "picked");
  const heading = element("summary", {}, element("b", {}, `Chain ${index}`), badge, verdict(chain), element("small", {}, facts));
  const card = element("details", { className: isPicked ? "picked" : "" }, heading);
  card.addEventListener("toggle", () => card.append(...chainBody(chain, problem.texts[chain.text])), { once: true });
  card.open = isPicked;
  return card;
}

function chainList(problem, pick, run) {
  const order = [...pick.chains.keys()].sort((a, b) => (b === pick.selected) - (a === pick.selected));
  const key = pick.chains.some((chain) => problem.texts[chain.text]?.logprobs)
    ? ["Token probability: ", ...BANDS.map(([, name], band) => element("span", { className: `doubt-${band}` }, name))]
    : ["This run kept no token log-probs, so its chains are not coloured."];
  const cards = order.map((index) => chainCard(problem, pick, index));
  const outcome = pick.selected === null ? "Nothing was picked" : `Chain ${pick.selected} was picked`;
  const reason = element("p", { className: "reason" }, `${outcome}: ${pick.error ?? pick.reason}`);
  return [element("h3", {}, `Chains of ${run}`), reason, element("p", { className: "key" }, ...key), ...cards];
}

function explore(root) {
  const { runs, first, problems } = JSON.parse(root.querySelector("script").textContent);
  const [search, filter, found, list, reader] = ["input", "select", ".found", ".problems", ".reader"].map((selector) =>
    root.querySelector(selector),
  );
  let run = first; // stays chosen from one problem to the next

  function read(problem) {
    const chains = element("div");
    const rows = problem.picks.map((pick, at) => {
      const cells = [element("button", {}, runs[at]), verdict(pick), `${pick.selected ?? "-"}`, pick.error ?? pick.reason];
      const row = element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
      row.onclick = () => {
        run = at;
        markCurrent(row);
        chains.replaceChildren(...chainList(problem, pick, runs[at]));
      };
      return row;
    });
    const head = element("tr", {}, ...["Run", "Answer", "Chain", "Reason"].map((name) => element("th", {}, name)));
    const table = element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
    reader.replaceChildren(
      element("h3", {}, `Problem ${problem.id}`),
      element("p", { className: "question" }, problem.question),
      element("p", { className: "gold" }, element("b", {}, "Gold answer: "), problem.gold ?? "none"),
      element("div", { className: "picks scroll" }, table),
      chains,
    );
    rows[run].click();
  }

  function entry(problem) {
    const right = problem.picks.filter((pick) => pick.correct).length;
    const score = problem.gold === null ? "" : ` \u00b7 right in ${right} of ${runs.length} runs`;
    const button = element("button", {}, problem.question.slice(0, 120), element("small", {}, `${problem.id}${score}`));
    button.onclick = () => {
      markCurrent(button);
      read(problem);
    };
    return button;
  }

  function find() {
    const words = search.value.trim().toLowerCase();
    const matches = problems.filter((p) => FILTERS[filter.value](p) && `${p.id} ${p.question}`.toLowerCase().includes(words));
    found.textContent = `${matches.length} of the ${problems.length} on this page`;
    list.replaceChildren(...matches.map(entry));
    reader.replaceChildren();
    list.firstChild?.click();
  }

  search.oninput = filter.onchange = find;
  find();
}

document.querySelectorAll(".explorer").forEach(explore);
for (const figure of document.querySelectorAll("figure")) {
  const { src, alt } = figure.querySelector("img");
  figure.querySelector(".save").onclick = () => element("a", { href: src, download: `${alt}.svg` }).click();
}
