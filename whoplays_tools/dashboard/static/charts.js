// Charts are drawn at their real size, so that their text stays readable on a phone.

import { html, show, svg } from "./dom.js";

const tip = document.getElementById("tip");
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export function hideTip() {
  tip.hidden = true;
}
addEventListener("scroll", hideTip, { passive: true });

/**
 * `draw(width, height, point)` returns SVG elements. With `explore`, it calls `point(x, y, text)` for each
 * place that the pointer or the arrow keys may ask about. Call `.redraw()` when the data changes.
 */
export function chart(label, height, draw, { explore = false } = {}) {
  const canvas = svg("svg", { "aria-hidden": true });
  const hint = explore ? " Use the arrow keys to read it." : "";
  const attributes = { class: "chart", role: "img", "aria-label": label + hint, tabindex: explore ? 0 : null };
  const box = html("div", { ...attributes, style: { height: `${height}px` } }, canvas);
  const cursor = svg("circle", { class: "cursor", r: 10 });
  let points = [];
  let at = -1;

  function select(chosen) {
    const point = points[(at = chosen)];
    if (!point) return (cursor.remove(), hideTip());
    cursor.setAttribute("transform", `translate(${point.x} ${point.y})`);
    canvas.append(cursor);
    Object.assign(tip, { textContent: point.text, hidden: false });
    const { left, top } = box.getBoundingClientRect();
    const x = Math.min(left + point.x - tip.offsetWidth / 2, innerWidth - tip.offsetWidth - 20);
    const above = top + point.y - tip.offsetHeight - 16;
    Object.assign(tip.style, { left: `${Math.max(8, x)}px`, top: `${above < 0 ? top + point.y + 16 : above}px` });
  }

  function onPointer(event) {
    const { left, top } = box.getBoundingClientRect();
    const distances = points.map(({ x, y }) => Math.hypot(left + x - event.clientX, top + y - event.clientY));
    const least = Math.min(...distances);
    select(least < height / 2 ? distances.indexOf(least) : -1);
  }

  function onKey(event) {
    const next = { Home: 0, End: points.length - 1, Escape: -1 }[event.key];
    if (next === undefined && !STEPS[event.key]) return;
    event.preventDefault();
    select(next ?? Math.min(points.length - 1, Math.max(0, at + STEPS[event.key])));
  }

  box.redraw = () => {
    points = [];
    if (box.clientWidth)
      show(
        canvas,
        draw(box.clientWidth, height, (x, y, text) => points.push({ x, y, text })),
      );
    if (at >= 0) select(at);
  };
  new ResizeObserver(box.redraw).observe(box);
  if (explore) {
    box.onpointermove = box.onpointerdown = onPointer;
    box.onpointerleave = (event) => event.pointerType === "mouse" && select(-1);
    box.onblur = () => select(-1);
    box.onkeydown = onKey;
  }
  return box;
}

export const line = (points) => points.map(([x, y], at) => `${at ? "L" : "M"}${x} ${y}`).join("");

export const text = (x, y, words, anchor = "start", kind = null) =>
  svg("text", { x, y, "text-anchor": anchor, class: kind }, words);

/** The drawing of a series from zero up, with the latest value at the right. */
export function trend(values, width, height) {
  if (values.length < 2) return [];
  const top = Math.max(...values, 1);
  const path = line(
    values.map((value, at) => [(at * width) / (values.length - 1), height - 2 - (value / top) * (height - 6)]),
  );
  return [svg("path", { class: "area", d: `${path}V${height}H0z` }), svg("path", { class: "trace", d: path })];
}
