// An account's sessions, as a map of tastes and in the order of time.

import { chart, text } from "./charts.js";
import { card, empty, html, show, svg } from "./dom.js";
import { handoverKey, key, legend, look, mark, name } from "./people.js";
import { chance, counted, date, day, moment, number } from "./words.js";

const HEIGHT = 320;
const MARGIN = 20;
const LANE_NAMES = 84;
const SESSION_WIDTH = 13;

const describe = (session) =>
  [
    `${name(session.person_id)}, ${chance(session.confidence)} sure${session.split === "handover" ? ", after a handover" : ""}`,
    `${moment(session.start)} UTC`,
    [counted(session.plays, "play"), session.group].filter(Boolean).join(", chiefly "),
  ].join("\n");

/** A card with an `.update(map)`, since the map takes a moment to work out. */
export function mapCard() {
  const body = html("div", { style: { minHeight: `${HEIGHT}px` } }, empty("Working out the map…"));
  const element = card("Map of sessions", "Sessions that are close together are alike in taste.", null, body);
  element.update = (map) => {
    if (!map?.sessions.length) return show(body, empty("There are no sessions to map."));
    const exemplar = key(
      svg("circle", { class: "exemplar", r: 5.5, fill: "none" }),
      "Outlined: the exemplar of a taste",
    );
    const sample = map.sessions.length < map.of && `${number(map.sessions.length)} of ${counted(map.of, "session")}`;
    const label = `A map of ${counted(map.sessions.length, "session")}, marked by person.`;
    show(
      body,
      chart(label, HEIGHT, (...frame) => drawMap(map, ...frame), { explore: true }),
      legend(map.sessions.map((session) => session.person_id).sort(), exemplar, sample && html("span", {}, sample)),
    );
  };
  return element;
}

function drawMap(map, width, height, point) {
  const place = ({ x, y }) => [MARGIN + x * (width - 2 * MARGIN), MARGIN + y * (height - 2 * MARGIN)];
  for (const exemplar of map.exemplars)
    point(...place(exemplar), `The exemplar of one of ${name(exemplar.person_id)}'s tastes\n${exemplar.group ?? ""}`);
  for (const session of map.sessions) point(...place(session), describe(session));
  return [
    svg("rect", { class: "ground", width, height, rx: 8 }),
    map.sessions.map((session) => mark(session.person_id, ...place(session), 0.72, "faint")),
    map.exemplars.map((exemplar) => mark(exemplar.person_id, ...place(exemplar), 1.45, "exemplar")),
  ];
}

export function timelineCard(account) {
  const { sessions } = account;
  const lanes = [...new Set([...account.persons, ...sessions].map((each) => each.person_id))];
  const range = html("span");
  const last = sessions.length;
  const slider = html("input", { type: "range", max: last, value: last, "aria-label": "Move through time" });

  function draw(width, height, point) {
    const room = Math.max(1, Math.floor((width - LANE_NAMES) / SESSION_WIDTH));
    slider.min = Math.min(room, last);
    slider.hidden = room >= last;
    const shown = sessions.slice(Math.max(0, slider.value - room), slider.valueAsNumber);
    slider.ariaValueText = shown.length ? `${date(shown[0].start)} to ${date(shown.at(-1).start)}` : "";
    show(range, slider.ariaValueText);
    return drawTimeline(shown, lanes, (width - LANE_NAMES) / room, width, height, point);
  }

  const timeline = chart("The sessions in order, by person.", Math.max(HEIGHT - 16, 30 * lanes.length), draw, {
    explore: true,
  });
  slider.oninput = timeline.redraw;
  return card(
    "Timeline",
    "A bar is a session. Its height is the confidence.",
    null,
    timeline,
    slider,
    legend([], range, handoverKey()),
  );
}

function drawTimeline(sessions, lanes, step, width, height, point) {
  const pitch = (height - 18) / lanes.length;
  const tall = pitch - 10;
  const top = (person) => lanes.indexOf(person) * pitch;
  let free = 0;
  const drawn = sessions.map((session, at) => {
    const [x, floor, before] = [LANE_NAMES + at * step, top(session.person_id) + tall, sessions[at - 1]];
    const bar = Math.max(2, session.confidence * tall);
    point(x + step / 2, floor - bar / 2, describe(session));
    const dated = x >= free && x < width - 40 && (!before || day(before.start) !== day(session.start));
    if (dated) free = x + 70;
    const shape = { "data-look": look(session.person_id), x: x + 2, y: floor - bar, width: step - 4, rx: 2 };
    return [
      svg("rect", { ...shape, class: "bar pale", height: bar }),
      svg("rect", { ...shape, class: "bar", height: Math.min(bar, 6) }),
      session.split === "handover" && svg("path", { class: "handover", d: `M${x} 0V${height - 26}` }),
      dated && text(x + 2, height - 5, day(session.start)),
    ];
  });
  const grounds = lanes.map((person) => [
    svg("rect", { class: "ground", x: LANE_NAMES, y: top(person), width: width - LANE_NAMES, height: tall, rx: 4 }),
    mark(person, 7, top(person) + tall / 2),
    text(18, top(person) + tall / 2 + 4, name(person)),
  ]);
  return [grounds, drawn];
}
