// How a person is shown: always by name and shape as well as by colour.

import { html, svg } from "./dom.js";

const CIRCLE = "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0z";
const SHAPES = [
  CIRCLE,
  "M-4.5-4.5h9v9h-9z",
  "M0-5.8L6 4.8H-6z",
  "M0-6L6 0 0 6-6 0z",
  "M-2-6h4v4h4v4H2v4h-4V2h-4v-4h4z",
  "M0 5.8L6-4.8H-6z",
  "M0-6.5l1.8 4.2 4.5.4-3.4 3 1 4.5L0 3.2l-3.9 2.4 1-4.5-3.4-3 4.5-.4z",
  "M-5-5H5L1.5 0 5 5H-5L-1.5 0z",
];

// Taken from the id, so that a person looks the same on every page and after every retrain.
export const look = (id) => (id ? (Number(id.slice(1)) + SHAPES.length - 1) % SHAPES.length : "guest");

export const name = (id) => (id ? `Person ${id.slice(1)}` : "Guest");

export const mark = (id, x, y, scale = 1, kind = "") =>
  svg("path", {
    class: `mark ${kind}`,
    "data-look": look(id),
    d: SHAPES[look(id)] ?? CIRCLE,
    transform: `translate(${x} ${y}) scale(${scale})`,
    "vector-effect": "non-scaling-stroke",
  });

const icon = (drawing) => svg("svg", { width: 14, height: 14, viewBox: "-7 -7 14 14", "aria-hidden": true }, drawing);

export const key = (drawing, label) => html("span", { class: "who" }, icon(drawing), label);

export const who = (id) => key(mark(id, 0, 0), name(id));

export const handoverKey = () => key(svg("path", { class: "handover", d: "M0-7V7" }), "Handover");

export const legend = (ids, ...others) => html("p", { class: "legend" }, [...new Set(ids)].map(who), others);
