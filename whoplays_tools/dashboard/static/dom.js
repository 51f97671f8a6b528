// Builds elements. A string only ever becomes a text node or an attribute's value, so ids and titles stay text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null) element.setAttribute(name, value);
  }
  return show(element, children);
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace the children. Arrays are flattened; null and false are left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** As `show`, unless the words are the same: that would undo a selection, and a screen reader would repeat them. */
export function refresh(element, ...children) {
  const fresh = html("div", {}, children);
  return fresh.textContent === element.textContent ? element : show(element, [...fresh.childNodes]);
}

/** Keep one child for each item, reusing those that are there, so that the keyboard's focus survives an update. */
export function showKeyed(element, items, key, make) {
  const old = new Map([...element.children].map((child) => [child.key, child]));
  const wanted = new Map(items.map((item) => [key(item), item]));
  for (const [name, child] of old) if (!wanted.has(name)) child.remove();
  [...wanted].forEach(([name, item], at) => {
    const child = Object.assign(make(item, old.get(name)), { key: name });
    if (element.children[at] !== child) element.insertBefore(child, element.children[at] ?? null);
  });
}

/** A user's text, kept from turning the words around it right to left. */
export const own = (text) => html("bdi", {}, text);

export const soft = (...children) => html("p", { class: "soft small" }, children);

export const empty = (...children) => html("p", { class: "empty" }, children);

export const heading = (level, title, about, ...tools) =>
  html(
    "div",
    { class: "heading" },
    html("div", {}, html(level, {}, title), typeof about === "string" ? soft(about) : about),
    tools,
  );

export const card = (title, about, tools, ...children) =>
  html("section", { class: "card" }, heading("h2", title, about, tools), children);

export const figure = (name, value, detail, { boxed = true } = {}) =>
  html(
    "div",
    { class: boxed ? "card" : null },
    html("dt", {}, name),
    html("dd", { class: "value" }, value),
    html("dd", { class: "soft small" }, detail),
  );

export const meter = (share) =>
  html("span", { class: "meter", "aria-hidden": true }, html("span", { style: { width: `${100 * share}%` } }));

/** `columns` are [name, class] pairs. */
export function table(name, columns, body) {
  const head = columns.map(([title, kind]) => html("th", { scope: "col", class: kind }, title));
  return html("table", { class: name }, html("thead", {}, html("tr", {}, head)), body);
}

export const tableRow = (columns, cells) =>
  html(
    "tr",
    {},
    cells.map((cell, at) => html("td", { class: columns[at][1] }, cell)),
  );

/** A button that can be off and still keep the focus. */
export function stepper(label, step) {
  const button = html("button", { onclick: () => button.ariaDisabled !== "true" && step() }, label);
  return button;
}

export const caveat = () =>
  html(
    "p",
    { class: "note" },
    html("strong", {}, "A count of people is an estimate from taste, and no proof against a customer. "),
    "Varied taste can pass for two people, and two alike for one.",
  );
