
function duration(ns) {
  const units = ["ns", "µs", "ms", "s"];
  for (; ns >= 999.5 && units.length > 1; units.shift()) ns /= 1000;
  return `${Number(ns.toPrecision(3))} ${units[0]}`;
}

// Draws the flame graphs of html_flames.go. Names are only ever set as text.
function drawFlames({frames, graphs}) {
  const ROW = 20; // pixels
  const NARROWEST = 0.001; // of the whole width
  const [flame, detail, search, matches, byCount, byTime, kinds] =
    ["flame", "flame-detail", "flame-search", "flame-matches", "by-count", "by-time", "flame-kinds"]
      .map((id) => document.getElementById(id));
  let graph, children, zoomed, timed = false, prefersTime = false;
  let boxes = new Map(); // node to {button, depth, left, width}

  const frameOf = (node) => frames[graph.frames[node]];
  const weightOf = (node) => (timed ? graph.times : graph.counts)[node];
  const percent = (weight) => `${Number((100 * weight / weightOf(0)).toPrecision(3))}%`;

  function describe(node) {
    const {name, where} = frameOf(node);
    const about = graph.estimated[node] ? "~" : "";
    const figures = [];
    if (graph.counts[node] > 0) figures.push(`count ${about}${graph.counts[node].toLocaleString("en")}`);
    if (graph.timeTitle) figures.push(`${graph.timeTitle} ${graph.timeIsExact ? about : "~"}${duration(graph.times[node])}`);
    return `${name}${where && " " + where}: ${figures.join(", ")} (${percent(weightOf(node))})`;
  }

  function addBox(node, depth, left, width, isOuter) {
    const button = document.createElement("button");
    button.type = "button";
    button.tabIndex = node === zoomed ? 0 : -1;
    button.classList.add(["own", "runtime", "kernel", "wait"].find((origin) => origin === frameOf(node).origin) ?? "library");
    button.classList.toggle("outer", isOuter);
    button.textContent = width > 0.02 ? frameOf(node).name : "";
    button.title = button.ariaLabel = describe(node);
    Object.assign(button.style, {top: `${depth * ROW}px`, left: `${left * 100}%`, width: `${width * 100}%`});
    button.onclick = () => zoom(node);
    button.onfocus = button.onmouseenter = () => { detail.textContent = describe(node); };
    button.onkeydown = (event) => press(event, node);
    boxes.set(node, {button, depth, left, width});
  }

  function draw() {
    boxes = new Map();
    const outer = [];
    for (let node = graph.parents[zoomed]; node >= 0; node = graph.parents[node]) outer.unshift(node);
    outer.forEach((node, depth) => addBox(node, depth, 0, 1, true));
    let deepest = 0;
    for (const pending = [[zoomed, outer.length, 0]]; pending.length > 0;) {
      let [node, depth, left] = pending.pop();
      addBox(node, depth, left, weightOf(node) / weightOf(zoomed), false);
      deepest = Math.max(deepest, depth);
      for (const child of children[node].sort((a, b) => weightOf(b) - weightOf(a))) {
        const width = weightOf(child) / weightOf(zoomed);
        if (width >= NARROWEST) pending.push([child, depth + 1, left]);
        left += width;
      }
    }
    const all = document.createDocumentFragment();
    for (const {button} of boxes.values()) all.append(button);
    flame.replaceChildren(all);
    flame.style.height = `${(deepest + 1) * ROW}px`;
    detail.textContent = describe(zoomed);
    byCount.ariaPressed = String(!timed);
    byTime.ariaPressed = String(timed);
    highlight();
  }

  function highlight() {
    const wanted = search.value.trim().toLowerCase();
    const found = frames.map(({name, where}) => wanted !== "" && `${name} ${where}`.toLowerCase().includes(wanted));
    for (const [node, {button}] of boxes) button.classList.toggle("match", found[graph.frames[node]]);
    // A match beneath another one is already counted.
    const covered = [];
    let total = 0, heaviest;
    graph.parents.forEach((parent, node) => {
      covered[node] = covered[parent] || found[graph.frames[node]];
      if (!covered[node] || covered[parent] || weightOf(node) === 0) return;
      total += weightOf(node);
      if (heaviest === undefined || weightOf(node) > weightOf(heaviest)) heaviest = node;
    });
    matches.textContent = wanted && (total > 0 ? `matches ${percent(total)}` : "no match");
    return heaviest;
  }

  function zoom(node) {
    zoomed = node;
    draw();
    boxes.get(node).button.focus();
  }

  function press(event, node) {
    const {depth} = boxes.get(node);
    const row = [...boxes.keys()].filter((other) => boxes.get(other).depth === depth)
      .sort((a, b) => boxes.get(a).left - boxes.get(b).left);
    const moves = {
      ArrowUp: graph.parents[node],
      ArrowDown: children[node].find((child) => boxes.has(child)),
      ArrowLeft: row[row.indexOf(node) - 1],
      ArrowRight: row[row.indexOf(node) + 1],
    };
    if (event.key === "Escape") zoom(0);
    if (!(event.key in moves)) return;
    event.preventDefault();
    const next = boxes.get(moves[event.key])?.button;
    if (!next) return;
    // One box at a time takes Tab, so that Tab leaves the graph.
    for (const {button} of boxes.values()) button.tabIndex = button === next ? 0 : -1;
    next.focus();
  }

  function show(chosen) {
    graph = chosen;
    children = graph.parents.map(() => []);
    graph.parents.forEach((parent, node) => children[parent]?.push(node));
    for (const button of kinds.children) button.ariaPressed = String(button.dataset.kind === graph.kind);
    byTime.disabled = !graph.timeTitle;
    byCount.disabled = graph.counts[0] === 0;
    weigh(byCount.disabled || (prefersTime && !byTime.disabled));
  }

  function weigh(isTimed) {
    [timed, zoomed] = [isTimed, 0];
    draw();
  }

  for (const each of graphs) {
    const button = document.createElement("button");
    Object.assign(button, {type: "button", textContent: each.title, onclick: () => show(each)});
    button.dataset.kind = each.kind;
    kinds.append(button);
  }
  byCount.onclick = () => weigh(prefersTime = false);
  byTime.onclick = () => weigh(prefersTime = true);
  search.oninput = highlight;
  // Enter finds a frame that is too narrow to be drawn.
  search.onkeydown = (event) => {
    const heaviest = event.key === "Enter" ? highlight() : undefined;
    if (heaviest === undefined) return;
    event.preventDefault();
    zoom(heaviest);
  };
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
  show(graphs[0]);
}

const flameData = document.getElementById("flame-data");
if (flameData) drawFlames(JSON.parse(flameData.textContent));
