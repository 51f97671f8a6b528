// "Is it healthy?": the stream's state, rate, lag and rejects.

import { chart, trend } from "./charts.js";
import { card, empty, figure, html, own, refresh } from "./dom.js";
import { number, rate } from "./words.js";

const STATES = {
  measuring: ["", "Measuring"],
  idle: ["", "No plays"],
  healthy: ["good", "✓ Keeping up"],
  "catching-up": ["warn", "↑ Catching up"],
  behind: ["warn", "! Falling behind"],
  waiting: ["warn", "! Waiting"],
  stalled: ["bad", "✕ Stalled"],
  unreachable: ["bad", "✕ No stream"],
};

const ADVICE = {
  behind: "Plays arrive faster than the workers answer them. Add a worker.",
  stalled: "Plays are waiting and no worker has moved for 30 s. Check that one is running, in this --group.",
};

export function statePill(stream) {
  const [tone, words] = stream ? STATES[stream.state] : ["", "No broker"];
  return html("span", { class: `pill ${tone}` }, words);
}

export const noBroker = () =>
  empty("Start the dashboard with ", html("code", {}, "--broker HOST:PORT"), " to see the stream here.");

/** A card with an `.update(stream)`. */
export function healthCard() {
  let stream = null;
  const state = html("span");
  const advice = html("p", { class: "note problem advice" });
  const figures = html("div");
  const charts = [
    chart("Plays a second, lately.", 72, (width, height) => trend(stream?.rates ?? [], width, height)),
    chart("Lag, lately.", 72, (width, height) => trend(stream?.lags ?? [], width, height)),
    chart("Rejects a second, lately.", 72, (width, height) => trend(stream?.reject_rates ?? [], width, height)),
  ];
  const reasons = html("ul");
  const trends = html("div", { class: "figures trends" }, charts);
  const rejects = html("details", {}, html("summary", {}, "Why the latest were rejected"), reasons);
  const element = card(
    "Stream",
    "From the broker, over the last two minutes.",
    state,
    advice,
    figures,
    trends,
    rejects,
  );

  element.update = (latest) => {
    stream = latest;
    refresh(state, statePill(stream));
    advice.hidden = !refresh(advice, ADVICE[stream?.state]).textContent;
    trends.hidden = !stream?.rates;
    rejects.hidden = !stream?.reasons?.length;
    if (trends.hidden) return refresh(figures, stream ? empty(stream.problem ?? "Asking the broker…") : noBroker());
    const plain = { boxed: false };
    refresh(
      figures,
      html(
        "dl",
        { class: "figures" },
        figure("Plays a second", rate(stream.rate), `${rate(stream.answer_rate)} answered`, plain),
        figure("Lag", number(stream.lag), `${stream.lag === 1 ? "play" : "plays"} waiting`, plain),
        figure("Rejects", number(stream.rejects), `${number(stream.rejects_last_minute)} in the last minute`, plain),
      ),
    );
    for (const each of charts) each.redraw();
    const where = (reject) =>
      html("span", { class: "soft" }, ` · partition ${reject.partition}, offset ${reject.offset}`);
    refresh(
      reasons,
      stream.reasons.map((reject) => html("li", {}, own(reject.reason), where(reject))),
    );
  };
  return element;
}
