// Draws the panels that panels.py packs, and redraws each as its controls move.
const BLANK = 65535;
const MOST_IN_3D = 8; // a browser keeps only about 16 WebGL contexts
const CONFIG = {
  responsive: true, displaylogo: false, scrollZoom: "gl3d",
  modeBarButtons: [["toImage", "resetViews"]],
};
const buffers = report.blobs.map(text => Uint8Array.from(atob(text), letter => letter.charCodeAt(0)).buffer);
const drawnIn3d = new Set();

function numbers(node, positions) {
  const shape = node.shape.slice(node.by.length), size = shape.reduce((a, b) => a * b, 1);
  const row = node.by.reduce((index, control, axis) => index * node.shape[axis] + positions[control], 0);
  const levels = new (node.wide ? Uint32Array : Uint16Array)(buffers[node.blob]).subarray(row * size, (row + 1) * size);
  let values = Array.from(levels, level => !node.wide && level === BLANK ? null : node.low + level * node.step);
  if (node.pick) return numbers(node.pick).map(line => line.map(index => values[index] ?? null));
  if (node.times) values = numbers(node.times).map((factor, i) => (values[i] + node.shift) * factor);
  if (shape.length < 2) return values;
  return Array.from({length: shape[0]}, (_, line) => values.slice(line * shape[1], (line + 1) * shape[1]));
}

function resolved(node, positions) {
  if (node === null || typeof node !== "object") return node;
  if (Array.isArray(node)) return node.map(each => resolved(each, positions));
  if ("options" in node) return resolved(node.options[positions[node.by[0]]], positions);
  if ("blob" in node) return numbers(node, positions);
  return Object.fromEntries(Object.entries(node).map(([key, value]) => [key, resolved(value, positions)]));
}

// Shapes that stand side by side turn together.
function linkCameras(view, views) {
  view.on("plotly_relayout", ({"scene.camera": camera}) => {
    const differs = other => other.layout?.scene && JSON.stringify(other.layout.scene.camera) !== JSON.stringify(camera);
    if (camera) views.filter(other => other !== view && differs(other)).forEach(other => Plotly.relayout(other, {"scene.camera": camera}));
  });
}

async function draw({view, chart, controls, views}) {
  const {data, layout} = resolved(chart, controls.map(control => Number(control.value))), isNew = !view.layout;
  await Plotly.react(view, data, {...layout, uirevision: "kept"}, CONFIG);
  view.dataset.draws = Number(view.dataset.draws ?? 0) + 1;
  if (!layout.scene) return;
  if (isNew) linkCameras(view, views);
  drawnIn3d.delete(view);
  for (const oldest of [...drawnIn3d.add(view)].slice(0, -MOST_IN_3D)) {
    drawnIn3d.delete(oldest);
    Plotly.purge(oldest);
  }
}

// One at a time, so that the page answers in between, and a dragged slider skips what it has passed.
const waiting = new Set();
function request(job) {
  if (!waiting.has(job) && waiting.add(job).size === 1) setTimeout(drawWaiting);
}

async function drawWaiting() {
  const [job] = waiting;
  waiting.delete(job);
  if (waiting.size) setTimeout(drawWaiting);
  await draw(job);
}

function connect(element, charts) {
  const [controls, views] = ["input, select", ".charts > div"].map(query => [...element.querySelectorAll(query)]);
  const jobs = views.map((view, index) => ({view, chart: charts[index], controls, views}));
  const label = () => element.querySelectorAll("input").forEach(slider => {
    slider.nextElementSibling.value = slider.ariaValueText = JSON.parse(slider.dataset.options)[slider.value];
  });
  label();
  for (const control of controls) {
    control[control.type === "range" ? "oninput" : "onchange"] = () => { label(); jobs.forEach(request); };
  }
  jobs.filter(job => !job.chart.layout.scene).forEach(request);
  new IntersectionObserver(entries => { // 3D is costly, and waits until it is seen
    if (entries.at(-1).isIntersecting) jobs.filter(job => !job.view.layout).forEach(request);
  }).observe(element);
}

addEventListener("load", () => document.querySelectorAll(".panel").forEach((element, index) => connect(element, report.panels[index])));
