// Plays as they are answered, and the confidence moving as they come.

import { accountPage, get, livePage, repeat } from "./api.js";
import { chart, line, text } from "./charts.js";
import { card, empty, heading, html, meter, own, refresh, show, showKeyed, soft, svg, table, tableRow } from "./dom.js";
import { noBroker } from "./health.js";
import { handoverKey, legend, look, mark, name, who } from "./people.js";
import { chance, clock, number, percent, rate } from "./words.js";

const COLUMNS = [
  ["Time (UTC)", "wide-only"],
  ["Account"],
  ["Item"],
  ["Listener"],
  ["Confidence", "wide-only"],
  ["Session", "wide-only"],
];
const SPLITS = { first: "First", timeout: "New session", distance: "New topic", handover: "Handover" };

export function liveView(query, signal) {
  let followed = query.get("account");
  let feed = { plays: [], accounts: [], followed: [] };
  let paused = false;
  let streaming = false;
  const about = soft();
  const pause = html("button", { onclick: () => show(pause, (paused = !paused) ? "Resume" : "Pause") }, "Pause");
  const title = html("span");
  const now = html("p", { class: "now" });
  const keys = html("div");
  const trace = chart(
    "The confidence after each of this account's latest plays.",
    280,
    (...frame) => drawTrace(feed.followed, ...frame),
    { explore: true },
  );
  const field = html("input", {
    type: "search",
    placeholder: "Follow an account id",
    "aria-label": "Follow an account id",
    maxlength: 1024,
  });
  const form = html(
    "form",
    { class: "row", onsubmit: (event) => (event.preventDefault(), follow(field.value)) },
    field,
  );
  const tiles = html("div", { class: "tiles" });
  const rows = html("tbody");
  const waiting = empty("Waiting for a worker to answer a play…");
  const absent = html("div", { class: "card" }, noBroker());
  const stage = html(
    "div",
    { class: "stage" },
    card(title, "How sure whoplays is of the listener, after each play.", form, now, trace, keys),
    card("Listening now", "Choose an account to follow it.", null, tiles),
  );
  const arrivals = card("Plays arriving", null, null, table("plays", COLUMNS, rows), waiting);
  absent.hidden = true;

  function follow(account) {
    followed = account || null;
    history.replaceState(null, "", livePage(followed));
    return load();
  }

  async function load() {
    const asked = followed;
    const answer = await get("live", { account: asked }, signal);
    if (!answer || asked !== followed) return;
    feed = answer;
    // To begin with, the account with most people: on one with a single person, nothing would move.
    const [fullest] = feed.accounts.map((plays) => plays.at(-1)).sort((one, other) => other.people - one.people);
    if (!followed && fullest) return follow(fullest.account_id);
    const last = feed.followed.at(-1);
    if (title.account !== followed) {
      show(
        Object.assign(title, { account: followed }),
        followed ? html("a", { href: accountPage(followed) }, own(followed)) : "No account yet",
      );
    }
    show(
      now,
      last
        ? [
            html("strong", {}, who(last.person_id)),
            html("strong", {}, chance(last.confidence)),
            html("span", { class: "soft clip" }, item(last)),
          ]
        : html("span", { class: "soft" }, "No recent plays."),
    );
    show(keys, legend(feed.followed.map((play) => play.person_id).sort(), handoverKey()));
    trace.redraw();
    showKeyed(tiles, feed.accounts, (plays) => plays[0].account_id, tile);
    showKeyed(
      rows,
      feed.plays,
      (play) => JSON.stringify([play.account_id, play.event_id]),
      (play, row) => row ?? playRow(play),
    );
    waiting.hidden = feed.plays.length > 0;
  }

  function tile(plays, button) {
    const { account_id: account, person_id: person, confidence } = plays.at(-1);
    button ??= html("button", { onclick: () => follow(account) });
    button.ariaPressed = account === followed;
    const x = (at) => (100 * at) / Math.max(1, plays.length - 1);
    const spark = svg(
      "svg",
      { viewBox: "0 -2 100 28", preserveAspectRatio: "none" },
      runs(plays, x, (play) => 24 * (1 - play.confidence)),
    );
    return show(
      button,
      html("div", { class: "clip" }, own(account)),
      html("div", { class: "chart", "aria-hidden": true, style: { height: "28px" } }, spark),
      html("div", { class: "row soft" }, who(person), chance(confidence)),
    );
  }

  repeat(700, signal, () => streaming && !paused && load());
  return {
    title: "Live",
    parts: [heading("h1", "Live", about, pause), absent, stage, arrivals],
    onStatus({ stream }) {
      absent.hidden = streaming = Boolean(stream);
      pause.hidden = stage.hidden = arrivals.hidden = !stream;
      const sample = feed.sampling ? " The list shows a sample of them." : "";
      refresh(
        about,
        stream?.rates
          ? `${rate(stream.rate)} plays a second, ${number(stream.lag)} waiting.${sample}`
          : stream?.problem,
      );
    },
    onModel: () => streaming && load(),
  };
}

const item = (play) => [
  own(play.title ?? play.item_id),
  play.group && html("span", { class: "soft" }, " · ", own(play.group)),
];

const playRow = (play) =>
  tableRow(COLUMNS, [
    clock(play.time),
    html("a", { href: accountPage(play.account_id) }, own(play.account_id)),
    item(play),
    who(play.person_id),
    html(
      "span",
      { class: "row", "data-look": look(play.person_id) },
      html("span", { class: "percent" }, chance(play.confidence)),
      meter(play.confidence),
    ),
    play.split && html("span", { class: play.split === "handover" ? "pill warn" : "pill" }, SPLITS[play.split]),
  ]);

/** A stroke to each play from the one before it in its session, in the colour of its person. */
const runs = (plays, x, y) =>
  plays.slice(1).map(
    (play, at) =>
      play.session_id === plays[at].session_id &&
      svg("path", {
        class: "trace",
        "data-look": look(play.person_id),
        "vector-effect": "non-scaling-stroke",
        d: line([
          [x(at), y(plays[at])],
          [x(at + 1), y(play)],
        ]),
      }),
  );

function drawTrace(all, width, height, point) {
  const room = Math.max(2, Math.floor((width - 56) / 15));
  const plays = all.slice(-room);
  const x = (at) => 50 + (at * (width - 62)) / (room - 1);
  const level = (share) => 10 + (1 - share) * (height - 36);
  const y = (play) => level(play.confidence);
  plays.forEach((play, at) =>
    point(
      x(at),
      y(play),
      `${name(play.person_id)}, ${chance(play.confidence)}\n${play.title ?? play.item_id}\n${clock(play.time)} UTC`,
    ),
  );
  return [
    [0, 0.25, 0.5, 0.75, 1].map((share) => [
      svg("path", { class: "rule", d: `M40 ${level(share)}H${width}` }),
      text(34, level(share) + 4, percent(share), "end"),
    ]),
    text(42, height - 6, "Earlier plays"),
    text(width, height - 6, "Later plays", "end"),
    plays.map(
      (play, at) =>
        play.split &&
        svg("path", {
          class: play.split === "handover" ? "handover" : "rule",
          d: `M${x(at - 0.5)} ${level(1)}V${level(0)}`,
        }),
    ),
    runs(plays, x, y),
    plays.map((play, at) => mark(play.person_id, x(at), y(play), at === plays.length - 1 ? 1.3 : 0.9)),
  ];
}
