"use strict";

// Strings become text nodes. The only HTML is what typeset.py made, which is given as `innerHTML`.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const remark = (words) => element("p", { className: "caption" }, words);
const badge = (words, kind = "") => element("span", { className: `badge ${kind}` }, words);
const typeset = (className, innerHTML) => element("div", { className: `typeset ${className}`, innerHTML });

// The place that an arrow key, Home or End moves to among `count` items; undefined for any other key.
function movedTo(key, at, count) {
  const to = { ArrowUp: at - 1, ArrowLeft: at - 1, ArrowDown: at + 1, ArrowRight: at + 1, Home: 0, End: count - 1 }[key];
  return to === undefined ? to : Math.max(0, Math.min(to, count - 1));
}
