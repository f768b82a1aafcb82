// The controls say what is wanted, and `shown` what was drawn. The samples, their caption, the saved
// file and the address all come from `shown`, so they agree whatever the controls or the server do.
// Whatever a user or a model wrote is set as text, never as HTML.

const PATIENCE_MS = 3000;

const byId = (id) => document.getElementById(id);
const form = byId("controls");
const fields = () => [...form.querySelectorAll("input:not(#sliders *), select, textarea")];
const source = (png) => `data:image/png;base64,${png}`;

let model;
let shown = null; // The request, its controls as the address holds them, and its pictures.
let selected = 0;
let inspected = null; // The picture whose stages were last asked for.
let busy = false;
let submitted = false; // Whether to bring the answer into view, as a slider must not.
let wanted = null; // What to draw next.
let late = null; // Cancels the request that the server is slow to answer.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// `field` is the id of the control that caused it, if one did.
const fault = (message, field) => Object.assign(new Error(message), { field });

async function call(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const request = new AbortController();
  const retry = model ? "press Draw" : "reload the page";
  // A large model may rightly take minutes, so only the user gives up on it.
  const timer = setTimeout(() => {
    late = request;
    byId("error").textContent = `The server has not answered yet. Wait for it, or ${retry} to ask again.`;
  }, PATIENCE_MS);
  let response, text;
  try {
    const options = body && { ...post, body: JSON.stringify(body) };
    response = await fetch(`api/v1/${route}`, { ...options, signal: request.signal });
    text = await response.text();
  } catch (error) {
    if (request.signal.aborted) throw error;
    throw fault(`The server does not answer. Start "ganstack serve" again, then ${retry}.`);
  } finally {
    clearTimeout(timer);
    late = null;
  }
  // A proxy answers with pages of its own.
  if (response.headers.get("Content-Type") !== "application/json") {
    throw fault(`The server failed with status ${response.status}. See the terminal that runs it.`);
  }
  const answer = JSON.parse(text);
  if (!response.ok) throw fault(answer.error, answer.field);
  byId("error").textContent = "";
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
  const cutoff = byId("truncation_cutoff");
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
    truncation_cutoff: model.slots && cutoff.value ? cutoff.valueAsNumber : null,
    codes: Object.fromEntries(codes),
    controls: byId("settings").value,
    like: byId("like").value || null,
    strength: byId("strength").valueAsNumber,
  };
}

function checkControls() {
  if (model.takes !== "nothing" && promptIn("prompt") === null) {
    throw fault(model.takes === "text" ? "Describe a picture here." : "Choose one.", "prompt");
  }
  for (const { id, value } of form.querySelectorAll("textarea")) {
    const [length, limit] = [[...value.trim()].length, model.limits.characters];
    if (length > limit) {
      const [has, most] = [length, limit].map((count) => count.toLocaleString("en"));
      throw fault(`This has ${has} characters, over the limit of ${most}.`, id);
    }
  }
  for (const { id, labels, min, max, validity } of form.querySelectorAll("[type=number]")) {
    if (!validity.valid) {
      throw fault(`${labels[0].textContent} takes a whole number from ${min} to ${max}.`, id);
    }
  }
}

// One request runs at a time. Changes made meanwhile are drawn together when it ends.
async function work() {
  if (busy) return;
  busy = true;
  byId("results").ariaBusy = "true";
  while (wanted || (shown && !inspected)) {
    try {
      await (wanted ? draw() : inspect());
    } catch (error) {
      if (error.name !== "AbortError") showFault(error);
    }
  }
  if (submitted && !byId("fault")) showResults();
  busy = submitted = false;
  byId("results").ariaBusy = "false";
}

// Returns whether the controls are fit to draw. They are checked here, without the server.
function refresh() {
  clearFault();
  wanted = null;
  try {
    checkControls();
  } catch (error) {
    showFault(error);
    return false;
  }
  wanted = { request: order(), controls: filledControls() };
  late?.abort();
  work();
  return true;
}

async function draw() {
  const { request, controls } = wanted;
  wanted = null;
  if (JSON.stringify(request) !== JSON.stringify(shown?.request)) {
    shown = { request, controls, ...(await call("generate", request)) };
    showSamples();
  } else if (byId("error").textContent) {
    inspected = null; // Asking again either mends that error or confirms it.
  }
}

async function inspect() {
  const picture = (inspected = shown.pictures[selected]);
  const one = { n: 1, index: picture.index, explain: true };
  const { pictures } = await call("generate", { ...shown.request, ...one });
  if (picture === inspected) showStages(pictures[0]);
}

// From an answer to the page

// With its size, a picture has its place before it is decoded.
// Hard pixels suit one that is much enlarged, and would make any other jagged.
function image({ png, width, height }) {
  return { src: source(png), width, height, className: width > 64 ? "large" : "" };
}

function sample(index) {
  const radio = element("input", { type: "radio", name: "sample" });
  radio.addEventListener("change", () => {
    selected = index;
    showSelected();
    work();
  });
  radio.addEventListener("click", () => reveal("stages"));
  return element("label", {}, radio, element("img", { alt: `Sample ${index + 1}` }));
}

// The nodes are kept from one answer to the next, and the keyboard's focus with them.
function showSamples() {
  const [samples, pictures] = [byId("samples"), shown?.pictures ?? []];
  while (samples.children.length > pictures.length) samples.lastChild.remove();
  while (samples.children.length < pictures.length) samples.append(sample(samples.children.length));
  for (const each of pictures) Object.assign(samples.children[each.index].lastChild, image(each));
  byId("warning").textContent = shown?.warning ?? "";
  byId("samples-title").textContent = shown?.request.like ? "Variations" : "Samples";
  byId("status").textContent = shown && `${pictures.length} drawn with seed ${shown.request.seed}`;
  byId("caption").textContent = shown && caption(shown.request);
  byId("empty").hidden = shown !== null || model.takes !== "text";
  byId("inspector").hidden = shown === null;
  if (shown) showSelected();
}

function caption({ prompt, to_prompt: toPrompt, mix }) {
  const text = (value) => (model.takes === "embedding" ? rowName(value) : value);
  if (!mix) return text(prompt);
  return `${text(prompt)} + ${Math.round(100 * mix)}% ${text(toPrompt)}`;
}

// Needs no answer from the server. The stages follow when it gives one.
function showSelected() {
  selected = Math.min(selected, shown.pictures.length - 1);
  const picture = shown.pictures[selected];
  byId("samples").children[selected].firstChild.checked = true;
  byId("stages-title").textContent = `Stages of sample ${selected + 1}`;
  Object.assign(byId("save"), { href: source(picture.png), download: picture.file });
  byId("inspector").classList.add("outdated");
  inspected = null;
  const address = new URLSearchParams([...shown.controls, ["sample", selected + 1]]);
  history.replaceState(null, "", `#${address}`);
}

function showStages({ stages, details }) {
  const figure = (view) => element(
    "figure",
    {},
    element("img", { ...image(view), alt: "" }),
    element("figcaption", {}, view.label),
  );
  byId("stages").replaceChildren(...stages.map(figure));
  byId("details").replaceChildren(...details.map(figure));
  byId("inside").hidden = details.length === 0;
  byId("inspector").classList.remove("outdated");
}

// On a narrow screen the samples and their stages lie below the controls, out of sight.
// If both do not fit, the samples win.
function showResults() {
  reveal("stages");
  reveal("samples-card");
}

const reveal = (id) => byId(id).scrollIntoView({ block: "nearest" });

function showFault({ message, field }) {
  const control = fields().find(({ id }) => id === field);
  if (!control) {
    byId("error").textContent = message;
    return;
  }
  clearFault();
  const notice = element("p", { id: "fault", className: "notice", role: "alert" }, message);
  (control.closest(".columns") ?? control).after(notice);
  control.ariaInvalid = "true";
  control.setAttribute("aria-errormessage", notice.id);
  notice.scrollIntoView({ block: "nearest" });
}

function clearFault() {
  byId("fault")?.remove();
  for (const field of fields()) field.ariaInvalid = null;
}

// The controls

function showSliders() {
  const mix = byId("mix");
  mix.disabled = promptIn("to_prompt") === null;
  const share = `${Math.round(100 * mix.value)}% of the second`;
  byId("mix-shown").textContent = mix.disabled ? "needs a second prompt" : share;
  mix.ariaValueText = share;
  byId("truncation-shown").textContent = byId("truncation").valueAsNumber.toFixed(2);
  byId("strength-shown").textContent = byId("strength").valueAsNumber.toFixed(2);
  byId("varying").hidden = !byId("like").value;
  const set = settings();
  for (const slider of byId("sliders").querySelectorAll("input")) {
    slider.value = set.get(slider.name) ?? 0;
    const text = set.has(slider.name) ? slider.valueAsNumber.toFixed(1) : "from the seed";
    byId(`${slider.id}-shown`).textContent = slider.ariaValueText = text;
  }
  byId("unset").disabled = set.size === 0;
}

// Of the model's own controls, those that the user has moved. A slider cannot be empty, so a
// hidden field holds them, as in "0=1.5,3=-2".
const settings = () => new Map(byId("settings").value.split(",").filter(Boolean).map((each) => each.split("=")));

function addSlider(number) {
  const id = `control-${number}`;
  const slider = element("input", { id, name: number, type: "range", min: -3, max: 3, step: 0.1 });
  slider.addEventListener("input", () => {
    const set = settings().set(slider.name, slider.value);
    byId("settings").value = [...set].map((each) => each.join("=")).join(",");
  });
  const label = element("label", { htmlFor: id }, `Control ${number}`);
  const heading = element("div", { className: "heading" }, label, element("span", { id: `${id}-shown` }));
  byId("sliders").append(heading, slider);
  byId("steering").hidden = false;
}

// `noise` is that of the sample to vary, or empty for fresh samples.
function vary(noise) {
  byId("like").value = noise;
  showSliders();
  form.requestSubmit();
}

const filledControls = () => fields().filter((f) => f.value !== "").map((f) => [f.id, f.value]);

// The address holds the controls, so a reload or a bookmark brings the pictures back.
function restoreControls() {
  const saved = new URLSearchParams(location.hash.slice(1));
  form.reset();
  byId("like").value = byId("settings").value = ""; // A reset leaves hidden fields alone.
  for (const field of fields()) {
    if (saved.has(field.id)) field.value = saved.get(field.id);
  }
  selected = Math.max(0, Number.parseInt(saved.get("sample")) - 1 || 0);
  shown = wanted = inspected = null;
  clearFault();
  showSamples();
  showSliders();
  // A first visit has no prompt yet, which is no mistake.
  if (location.hash || model.takes !== "text") refresh();
  else work();
}

const rowName = (row) => model.captions[row] || `Row ${row}`;

function buildControls() {
  byId("model").textContent = [model.name, model.snapshot, model.recipe].filter(Boolean).join(" · ");
  document.title = `${model.name} · ganstack`;
  byId("n").max = model.limits.n;
  byId("styles").hidden = !model.slots;
  if (model.slots) byId("truncation_cutoff").max = model.slots;
  byId("words").hidden = model.takes === "nothing";
  if (model.takes === "embedding") {
    const rows = () => model.captions.map((_, row) => new Option(rowName(row), row));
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
  for (let number = 0; number < model.controls; number++) addSlider(number);
}

function listen() {
  form.addEventListener("submit", () => {
    submitted = refresh();
    if (submitted) showResults();
    else form.querySelector("[aria-invalid=true]").focus();
  });
  form.addEventListener("input", ({ target }) => {
    showSliders();
    // Half a word would only bring a warning, so text waits for Enter or for the focus to leave.
    if (target.type !== "textarea") refresh();
    else if (target.ariaInvalid) clearFault();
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
  byId("more").addEventListener("click", () => vary(shown.pictures[selected].noise));
  byId("unlike").addEventListener("click", () => vary(""));
  byId("unset").addEventListener("click", () => {
    byId("settings").value = "";
    showSliders();
    refresh();
  });
  addEventListener("hashchange", restoreControls);
}

form.addEventListener("submit", (event) => event.preventDefault());
try {
  model = await call("model");
  buildControls();
  listen();
  restoreControls();
  if (model.takes === "text") byId("prompt").focus();
} catch (error) {
  byId("error").textContent = error.message;
}
