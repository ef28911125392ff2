// Builds the document from nodes and text, never from markup, so that a name stays a name.

export const byId = (id) => document.getElementById(id);

export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

// Attributes and children that are false, null or undefined are left out.
function furnish(node, attributes, children) {
  const present = (value) => value !== false && value != null;
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter(present));
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  furnish(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(id, ...children) {
  byId(id).replaceChildren();
  furnish(byId(id), {}, children);
}

const shownContent = new Map();

// For parts with links or buttons, which would lose their focus and scroll position at each new bin.
export function fillIfChanged(id, content, build) {
  const key = JSON.stringify(content);
  if (shownContent.get(id) === key) return;
  shownContent.set(id, key);
  fill(id, build());
}

export function showChoices(id, labels, chosen, choose) {
  fillIfChanged(id, labels, () => labels.map((label) => element("button", { value: label }, label)));
  for (const button of byId(id).children) {
    button.setAttribute("aria-pressed", button.value === chosen);
    button.onclick = () => choose(button.value);
  }
}

// Resolves to whether the dialog was answered with yes.
export function ask(id) {
  const dialog = byId(id);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    // The event comes a moment after the closing, so the last question's can arrive while this one is open.
    dialog.onclose = () => dialog.open || resolve(dialog.returnValue === "yes");
  });
}

export function showTooltip(event, title, rows) {
  const row = ([label, value]) => element("div", {}, element("span", { class: "quiet" }, label), value);
  fill("tooltip", element("b", {}, title), rows.map(row));
  const tooltip = byId("tooltip");
  tooltip.hidden = false;
  tooltip.style.left = tooltip.style.top = "0";
  const place = (at, size, room) => `${Math.max(0, at + size + 32 > room ? at - size - 14 : at + 14)}px`;
  const { offsetWidth, offsetHeight } = tooltip;
  tooltip.style.left = place(event.clientX, offsetWidth, innerWidth);
  tooltip.style.top = place(event.clientY, offsetHeight, innerHeight);
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
