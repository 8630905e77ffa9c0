
// Draws the timelines of html_stalls.go. Names are only ever set as text.
function drawTimelines(stalls) {
  const SHORTEST = 1000; // nanoseconds across the whole width
  const TICKS = 4;
  const LOOKS = new Map([["cpu", "own"], ["kernel", "kernel"], ["blocked", "wait"], ["runnable", "library"]]);
  const [timeline, choice, summary, range, detail, zoomIn, zoomOut, zoomAll] =
    ["timeline", "stall-choice", "stall-summary", "stall-range", "slice-detail", "zoom-in", "zoom-out", "zoom-all"]
      .map((id) => document.getElementById(id));
  let stall, from, span, boxes, axis;

  function element(tag, className, textContent = "") {
    return Object.assign(document.createElement(tag), {className, textContent});
  }

  function addBox(lane, thread, slice) {
    const button = element("button", LOOKS.get(slice.state) ?? "runtime", slice.label);
    button.type = "button";
    button.title = button.ariaLabel = `${thread}, ${duration(slice.ns)} from ${duration(slice.at)}: ${slice.label}`;
    button.onfocus = button.onmouseenter = () => { detail.textContent = [button.title, ...slice.stack].join("\n  at "); };
    button.onclick = () => view(slice.at, slice.ns);
    lane.append(button);
    boxes.push({button, slice});
  }

  function show(chosen) {
    [stall, boxes, axis] = [chosen, [], element("div", "axis")];
    [summary.textContent, detail.textContent] = [stall.summary, ""];
    timeline.replaceChildren();
    for (const {thread, slices} of stall.tracks) {
      const lane = element("div", "lane");
      for (const slice of slices) addBox(lane, thread, slice);
      timeline.append(element("span", "thread", thread), lane);
    }
    timeline.append(axis);
    view(0, stall.ns);
  }

  function view(start, length) {
    span = Math.min(Math.max(length, SHORTEST), stall.ns);
    from = Math.min(Math.max(start, 0), stall.ns - span);
    for (const {button, slice} of boxes) {
      const left = Math.max((slice.at - from) / span, 0), right = Math.min((slice.at + slice.ns - from) / span, 1);
      // The keys must go on working when the slice with the focus leaves the view.
      if (right <= left && button === document.activeElement) timeline.focus();
      button.hidden = right <= left;
      Object.assign(button.style, {left: `${left * 100}%`, width: `${Math.max(right - left, 0) * 100}%`});
    }
    // Far in, a tick's own time would read the same as its neighbour's.
    const ticks = Array.from({length: TICKS}, (_, i) => i === 0 ? duration(from) : `+${duration(span * i / TICKS)}`);
    axis.replaceChildren(...ticks.map((text) => element("span", "", text)));
    range.textContent = `${duration(span)} from ${duration(from)}`;
  }

  // zoom keeps the moment at a share of the width where it is.
  function zoom(factor, share = 0.5) {
    const length = Math.max(span * factor, SHORTEST);
    view(from + (span - length) * share, length);
  }

  choice.onchange = () => show(stalls[choice.selectedIndex]);
  zoomIn.onclick = () => zoom(0.5);
  zoomOut.onclick = () => zoom(2);
  zoomAll.onclick = () => view(0, stall.ns);
  timeline.onkeydown = (event) => {
    const act = new Map([
      ["+", zoomIn.onclick], ["=", zoomIn.onclick], ["-", zoomOut.onclick], ["Escape", zoomAll.onclick],
      ["ArrowLeft", () => view(from - span / 4, span)], ["ArrowRight", () => view(from + span / 4, span)],
    ]).get(event.key);
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };
  timeline.addEventListener("wheel", (event) => {
    const {left, width} = axis.getBoundingClientRect();
    if (event.ctrlKey) {
      zoom(event.deltaY > 0 ? 1.25 : 0.8, Math.max(event.clientX - left, 0) / width);
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      view(from + span * event.deltaX / width, span);
    } else {
      return; // the page scrolls
    }
    event.preventDefault();
  }, {passive: false});
  show(stalls[0]);
}

const stallData = document.getElementById("stall-data");
if (stallData) drawTimelines(JSON.parse(stallData.textContent));
