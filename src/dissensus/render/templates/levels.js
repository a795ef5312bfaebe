// The macro level_tally of levels.html, for scripts. `scale` has `levels` and `ordered`. Names enter only as text.
function levelTally(scale, counts) {
  function make(tag, attributes, ...children) {
    const drawn = ["svg", "path"].includes(tag);
    const made = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children.filter(Boolean));
    return made;
  }
  const used = [...counts.keys()].filter((step) => counts[step]);
  const top = Math.max(...counts);
  const d = used.map((step) => `M${step} 0v-${Math.round((1000 * counts[step]) / top) / 10}`).join("");
  const box = { viewBox: `-0.5 -100 ${counts.length} 100`, preserveAspectRatio: "none" };
  const histogram = scale.ordered && make("svg", { class: "histogram", "aria-hidden": true, ...box }, make("path", { d }));

  const commonest = [...used].sort((a, b) => counts[b] - counts[a]).slice(0, 5);
  if (scale.ordered) commonest.sort((a, b) => a - b);
  const entry = (step) => make("span", {}, make("bdi", {}, scale.levels[step]), `\u00a0×${counts[step].toLocaleString("en")}`);
  const tally = make("p", { class: "tally" }, used.length > 5 && "Commonest: ", ...commonest.flatMap((step) => [entry(step), " "]));
  return make("div", { class: "levels brief" }, histogram, tally);
}
