// On the page a figure's title is its heading. Saved, it needs that and its section's within it.
function withTitle(source, lines) {
  const bytes = Uint8Array.from(atob(source.split(",")[1]), (character) => character.charCodeAt(0));
  const svg = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml").documentElement;
  const [, , width, height] = svg.getAttribute("viewBox").split(" ").map(Number);
  const room = 14 * lines.length + 6;
  const add = (tag, text, attributes) => {
    const made = Object.assign(document.createElementNS(svg.namespaceURI, tag), { textContent: text });
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    svg.prepend(made);
  };
  lines.forEach((line, at) => {
    const font = `${at ? "" : "bold "}${Math.min(at ? 9.5 : 11, (1.5 * width) / line.length)}px sans-serif`;
    add("text", line, { x: width / 2, y: 14 * (at + 1) - room, "text-anchor": "middle", style: `font: ${font}` });
  });
  add("rect", "", { y: -room, width, height: room + 1, fill: "white" });
  add("title", lines.join(": "), {});
  svg.setAttribute("viewBox", `0 ${-room} ${width} ${height + room}`);
  svg.setAttribute("height", `${height + room}pt`);
  return new XMLSerializer().serializeToString(svg);
}

const fileNames = new Map(); // how many figures have each
for (const figure of document.querySelectorAll("figure")) {
  const { src, alt } = figure.querySelector("img");
  const { section } = figure.dataset;
  const name = `${alt} ${section}`.toLowerCase().match(/[\p{L}\p{N}]+/gu).join("-").slice(0, 150);
  fileNames.set(name, (fileNames.get(name) ?? 0) + 1);
  const download = fileNames.get(name) > 1 ? `${name}-${fileNames.get(name)}.svg` : `${name}.svg`;
  figure.querySelector(".save").onclick = () => {
    const href = `data:image/svg+xml,${encodeURIComponent(withTitle(src, [alt, section]))}`;
    element("a", { href, download }).click();
  };
}
