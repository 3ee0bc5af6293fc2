// The choice of a skill in a form, with a field for each parameter that its pack declares.
import { make, rebuild, write } from "./dom.js";

function field(name, { type, description, range, choices, default: usual }, partly) {
  const required = usual === null && !partly;
  let input;
  if (range) {
    input = make("input", { type: "number", min: range[0], max: range[1], step: type === "integer" ? 1 : "any", placeholder: usual ?? (partly ? "drawn" : "") });
  } else {
    const unset = make("option", { value: "" }, usual === null ? "" : `default: ${usual}`);
    input = make("select", {}, unset, ...(type === "flag" ? ["true", "false"] : choices).map((value) => make("option", { value }, value)));
  }
  Object.assign(input, { required }).dataset.parameter = name;
  return make("label", {}, name, input, make("small", {}, range ? `${description} From ${range[0]} to ${range[1]}.` : description));
}

export class SkillChoice {
  #form; #select; #partly; #packs = [];

  // With `partly`, a parameter may be left for each trial's scene to draw.
  constructor(form, partly) {
    [this.#form, this.#select, this.#partly] = [form, form.querySelector("[name=skill]"), partly];
    this.#select.addEventListener("change", () => this.#show());
  }

  offer(packs, chosen = this.#select.value || "thread_rope") {
    this.#packs = packs;
    rebuild(this.#select, packs.map(({ name }) => name), (names) => names.map((value) => make("option", { value }, value)));
    this.#select.value = chosen;
    this.#show();
  }

  // A field that is left empty is not sent.
  get values() {
    const given = [...this.#form.querySelectorAll("[data-parameter]")].filter(({ value }) => value !== "");
    return { skill: this.#select.value, parameters: Object.fromEntries(given.map(({ dataset, value }) => [dataset.parameter, value])) };
  }

  #show() {
    const pack = this.#packs.find(({ name }) => name === this.#select.value);
    write(this.#form.querySelector(".about"), pack?.goal);
    rebuild(this.#form.querySelector(".parameters"), pack, () => Object.entries(pack?.parameters ?? {}).map(([name, each]) => field(name, each, this.#partly)));
  }
}
