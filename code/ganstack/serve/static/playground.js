// The controls are the only state. Whatever a user or a model wrote is set as text, never as HTML.

const byId = (id) => document.getElementById(id);
const form = byId("controls");
const fields = () => [...form.querySelectorAll("input, select, textarea")];
const source = (png) => `data:image/png;base64,${png}`;

let model;
let selected = 0;
let drawn = ""; // The request whose samples are on the page.
let busy = false;
let outdated = false;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function call(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(`api/v1/${route}`, body && { ...post, body: JSON.stringify(body) })
    .catch(() => {
      throw new Error("The server does not answer. Start `ganstack serve` again, then press Draw.");
    });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// From the controls to a request

function promptIn(id) {
  const value = byId(id).value.trim();
  if (!value || model.takes === "nothing") return null;
  return model.takes === "embedding" ? Number(value) : value;
}

function order() {
  const toPrompt = promptIn("to_prompt");
  const codes = model.codes
    .map(({ name }) => [name, byId(`code-${name}`).value])
    .filter(([, value]) => value !== "")
    .map(([name, value]) => [name, Number(value)]);
  return {
    prompt: promptIn("prompt"),
    to_prompt: toPrompt,
    mix: toPrompt === null ? 0 : byId("mix").valueAsNumber,
    n: byId("n").valueAsNumber,
    seed: byId("seed").valueAsNumber,
    truncation: byId("truncation").valueAsNumber,
    codes: Object.fromEntries(codes),
  };
}

// One request runs at a time. Changes made meanwhile are drawn together when it ends.
async function refresh() {
  outdated = true;
  if (busy) return;
  busy = true;
  byId("results").ariaBusy = "true";
  while (outdated) {
    outdated = false;
    try {
      await draw();
      byId("error").textContent = "";
    } catch (error) {
      byId("error").textContent = error.message;
      byId("status").textContent = drawn = "";
    }
  }
  busy = false;
  byId("results").ariaBusy = "false";
}

async function draw() {
  const wanted = order();
  if (!form.checkValidity() || (model.takes !== "nothing" && wanted.prompt === null)) return;
  if (JSON.stringify(wanted) !== drawn) {
    const { pictures, warning } = await call("generate", wanted);
    drawn = JSON.stringify(wanted);
    byId("warning").textContent = warning;
    byId("status").textContent = `${pictures.length} drawn with seed ${wanted.seed}`;
    showSamples(pictures);
  }
  const { pictures } = await call("generate", { ...wanted, n: 1, index: selected, explain: true });
  showInspector(pictures[0], wanted.seed);
  if (!outdated) saveControls();
}

// From an answer to the page

function sample(index) {
  const radio = element("input", { type: "radio", name: "sample" });
  radio.addEventListener("change", () => {
    selected = index;
    refresh();
  });
  return element("label", {}, radio, element("img", { alt: `Sample ${index + 1}` }));
}

// The nodes are kept from one answer to the next, and the keyboard's focus with them.
function showSamples(pictures) {
  const samples = byId("samples");
  while (samples.children.length > pictures.length) samples.lastChild.remove();
  while (samples.children.length < pictures.length) samples.append(sample(samples.children.length));
  selected = Math.min(selected, pictures.length - 1);
  for (const { index, png } of pictures) {
    const [radio, image] = samples.children[index].children;
    radio.checked = index === selected;
    image.src = source(png);
  }
  byId("empty").hidden = true;
}

function showInspector({ index, png, stages, details }, seed) {
  const figure = (view) => element(
    "figure",
    {},
    element("img", { src: source(view.png), alt: "" }),
    element("figcaption", {}, view.label),
  );
  byId("stages-title").textContent = `Stages of sample ${index + 1}`;
  byId("stages").replaceChildren(...stages.map(figure));
  byId("details").replaceChildren(...details.map(figure));
  Object.assign(byId("save"), { href: source(png), download: `seed${seed}_${index}.png` });
  byId("inside").hidden = details.length === 0;
  byId("inspector").hidden = false;
}

// The controls

function showSliders() {
  const mix = byId("mix");
  mix.disabled = promptIn("to_prompt") === null;
  const share = `${Math.round(100 * mix.value)}% of the second`;
  byId("mix-shown").textContent = mix.disabled ? "needs a second prompt" : share;
  mix.ariaValueText = share;
  byId("truncation-shown").textContent = byId("truncation").valueAsNumber.toFixed(2);
}

// The address holds the controls, so a reload or a bookmark brings the pictures back.
function saveControls() {
  const filled = fields().filter((field) => field.value !== "");
  history.replaceState(null, "", `#${new URLSearchParams(filled.map((f) => [f.id, f.value]))}`);
}

function restoreControls() {
  const saved = new URLSearchParams(location.hash.slice(1));
  form.reset();
  for (const field of fields()) {
    if (saved.has(field.id)) field.value = saved.get(field.id);
  }
  showSliders();
  refresh();
}

function buildControls() {
  byId("model").textContent = `${model.name} · ${model.recipe}`;
  document.title = `${model.name} · ganstack`;
  byId("n").max = model.limits.n;
  byId("words").hidden = model.takes === "nothing";
  byId("empty").hidden = model.takes !== "text";
  if (model.takes === "embedding") {
    const rows = () => model.captions.map((text, row) => new Option(text || `Row ${row}`, row));
    byId("prompt").replaceWith(element("select", { id: "prompt" }, ...rows()));
    byId("to_prompt").replaceWith(
      element("select", { id: "to_prompt" }, new Option("None", ""), ...rows()),
    );
  }
  for (const { name, values } of model.codes) {
    const id = `code-${name}`;
    const option = (_, value) => new Option(model.code_names[name]?.[value] ?? value, value);
    const options = Array.from({ length: values }, option);
    const select = element("select", { id }, new Option("Any", ""), ...options);
    byId("codes").append(element("div", {}, element("label", { htmlFor: id }, name), select));
    byId("codes").hidden = false;
  }
}

function listen() {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (model.takes === "text" && promptIn("prompt") === null) return byId("prompt").focus();
    // On a narrow screen the samples lie below the controls, out of sight.
    byId("samples-card").scrollIntoView({ block: "nearest" });
    refresh();
  });
  form.addEventListener("input", ({ target }) => {
    showSliders();
    // Half a word would only bring a warning, so text waits for Enter or for the focus to leave.
    if (target.type !== "textarea") refresh();
  });
  for (const area of form.querySelectorAll("textarea")) {
    area.addEventListener("change", refresh);
    area.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    });
  }
  byId("shuffle").addEventListener("click", () => {
    byId("seed").value = Math.floor(Math.random() * 1e6);
    form.requestSubmit();
  });
  addEventListener("hashchange", restoreControls);
}

try {
  model = await call("model");
  buildControls();
  listen();
  restoreControls();
  if (model.takes === "text") byId("prompt").focus();
} catch (error) {
  byId("error").textContent = error.message;
}
