// "Why do you think so?": an account's people, and what each of them is offered.

import { get, livePage } from "./api.js";
import { chart, text } from "./charts.js";
import { card, caveat, empty, figure, heading, html, meter, own, show, soft, svg } from "./dom.js";
import { look, who } from "./people.js";
import { mapCard, timelineCard } from "./sessions.js";
import { chance, counted, date, number, people, percent } from "./words.js";

export function accountView(query, signal) {
  const id = query.get("id") ?? "";
  const about = soft("Loading…");
  const live = html("a", { class: "button", href: livePage(id), hidden: "" }, "Follow live");
  const body = html("div", { class: "stack" });
  return {
    title: id,
    parts: [
      html("a", { href: "#/", class: "small back" }, "← All accounts"),
      heading("h1", own(id), about, live),
      body,
    ],
    onStatus: ({ stream }) => (live.hidden = !stream),
    async onModel() {
      const account = await get("account", { id }, signal);
      show(
        about,
        account?.plays
          ? `${counted(account.plays, "play")}, ${date(account.first_play)} to ${date(account.last_play)}`
          : null,
      );
      if (!account)
        return show(body, html("div", { class: "card" }, empty("The current snapshot has no such account.")));
      const map = mapCard();
      show(
        body,
        html("dl", { class: "figures" }, verdict(account)),
        caveat(),
        html("h2", { class: "unseen" }, "People"),
        html(
          "div",
          { class: "people" },
          account.persons.map((person) => personCard(person, account.group_name)),
        ),
        html("div", { class: "pair" }, map, timelineCard(account)),
        card(
          "Recommendations",
          "What each person would be offered after their last session.",
          null,
          html("div", { class: "people offers" }, account.persons.map(offers)),
        ),
      );
      map.update(await get("map", { id }, signal));
    },
  };
}

function verdict(account) {
  const known = account.shared_probability != null;
  return [
    figure(
      "Estimate",
      known ? people(account.people) : "Unknown",
      known ? "from what they play" : "too few plays to tell",
    ),
    figure("Chance of sharing", known ? chance(account.shared_probability) : "–", "two people or more"),
    account.persons.length > 1 &&
      figure("Overlap in taste", percent(account.overlap), `plays of a housemate's ${account.group_name}`),
    figure("Handovers", number(account.handovers), `in ${counted(account.session_count, "session")}`),
  ];
}

function personCard(person, groupName) {
  const most = Math.max(...person.groups.map((group) => group.share));
  const top = person.groups.map((group) =>
    html(
      "li",
      {},
      html("span", { class: "clip", title: group.name }, own(group.name)),
      meter(group.share / most),
      html("span", { class: "soft small number" }, percent(group.share)),
    ),
  );
  return html(
    "section",
    { class: "card person", "data-look": look(person.person_id) },
    html("div", { class: "heading" }, html("h3", {}, who(person.person_id)), soft(`${percent(person.share)} of plays`)),
    html("h4", {}, `Most played, by ${groupName}`),
    html("ol", {}, top),
    html("h4", {}, "Hours (UTC)"),
    hoursChart(person.hours),
  );
}

function hoursChart(hours) {
  const most = Math.max(...hours) || 1;
  const total = hours.reduce((sum, plays) => sum + plays) || 1;
  const draw = (width, height, point) => {
    const [step, floor] = [width / 24, height - 18];
    return hours.map((plays, hour) => {
      const tall = Math.max(1.5, (floor * plays) / most);
      point(
        (hour + 0.5) * step,
        floor - tall / 2,
        `${hour}:00 to ${hour + 1}:00\n${percent(plays / total)} of their plays`,
      );
      return [
        svg("rect", {
          class: plays ? "bar" : "rule",
          x: hour * step,
          y: floor - tall,
          width: 0.8 * step,
          height: tall,
          rx: 1.5,
        }),
        hour % 6 === 0 && text(hour * step, height - 3, `${hour}:00`),
      ];
    });
  };
  return chart(`Plays by hour; most are at ${hours.indexOf(most)}:00 UTC.`, 68, draw, { explore: true });
}

function offers(person) {
  const items = person.recommendations.map((item) =>
    html(
      "li",
      {},
      html(
        "div",
        {},
        own(item.title ?? item.item_id),
        item.group && html("span", { class: "soft" }, " · ", own(item.group)),
      ),
      soft(own(item.reason)),
    ),
  );
  const list = items.length ? html("ol", {}, items) : empty("Nothing to offer yet.");
  return html("section", { "data-look": look(person.person_id) }, html("h3", {}, who(person.person_id)), list);
}
