// "Which accounts are shared?"

import { accountPage, address, get } from "./api.js";
import {
  card,
  caveat,
  empty,
  figure,
  heading,
  html,
  meter,
  own,
  refresh,
  show,
  showKeyed,
  stepper,
  table,
  tableRow,
} from "./dom.js";
import { healthCard } from "./health.js";
import { key, mark } from "./people.js";
import { chance, counted, duration, number, people, percent } from "./words.js";

const COLUMNS = [
  ["Account"],
  ["People"],
  ["Chance of sharing"],
  ["Each person's most played", "wide-only"],
  ["Plays", "number wide-only"],
];

const sizeName = (size) =>
  size.people === "unknown" ? "Too few plays" : size.more ? `${size.people} or more` : people(Number(size.people));

export function overview(query, signal) {
  const filter = { q: query.get("q"), people: query.get("people"), start: Number(query.get("start")) || null };
  const figures = html("dl", { class: "figures" });
  const sizes = html("div", { class: "sizes" });
  const health = healthCard();
  const list = accountList(filter, signal, change);
  let model = null;

  function change(values) {
    Object.assign(filter, { start: null }, values);
    history.replaceState(null, "", address("#/", filter));
    showSizes();
    return list.load();
  }

  function showSizes() {
    const most = Math.max(1, ...(model?.sizes ?? []).map((size) => size.accounts));
    showKeyed(
      sizes,
      model?.sizes ?? [],
      (size) => size.people,
      (size, button) => {
        const value = size.people;
        button ??= html("button", { onclick: () => change({ people: filter.people === value ? null : value }) });
        button.ariaPressed = filter.people === value;
        const share = html("span", { class: "soft small" }, percent(size.accounts / model.accounts));
        return show(
          button,
          html("span", {}, sizeName(size)),
          meter(size.accounts / most),
          html("span", {}, number(size.accounts)),
          share,
        );
      },
    );
  }

  return {
    title: "Accounts",
    parts: [
      heading("h1", "Accounts", "Who shares, judged by what they play."),
      figures,
      caveat(),
      html(
        "div",
        { class: "pair" },
        card("Accounts by number of people", "Choose a row to list them.", null, sizes),
        health,
      ),
      list,
    ],
    onStatus(status) {
      health.update(status.stream);
      refresh(figures, modelFigures(status.model));
    },
    onModel(latest) {
      model = latest;
      showSizes();
      return list.load();
    },
  };
}

const modelFigures = (model) => [
  figure("Accounts", number(model.accounts), `with ${counted(model.plays, "play")}`),
  figure("Likely shared", number(model.shared), `${percent(model.shared / (model.accounts || 1))} of accounts`),
  figure("People, estimated", number(model.people), `on ${counted(model.judged, "account")} with enough plays`),
  figure("Snapshot's age", duration(model.age), model.version),
];

function accountList(filter, signal, change) {
  const search = html("input", {
    type: "search",
    placeholder: "Search accounts",
    "aria-label": "Search by account id",
    value: filter.q,
    maxlength: 1024,
    oninput: () => change({ q: search.value }),
    onkeydown: (event) =>
      event.key === "Enter" && change({ q: search.value }).then(() => rows.querySelector("a")?.click()),
  });
  const download = html("a", { class: "button primary", download: "accounts.csv" }, "Export CSV");
  const rows = html("tbody");
  const none = empty("No account matches.");
  const range = html("span", { class: "soft small", role: "status" });
  let page = null;
  let latest = 0;
  const earlier = stepper("Previous", () => change({ start: page.start - page.size || null }));
  const later = stepper("Next", () => change({ start: page.start + page.size }));
  const element = card(
    "Most likely shared",
    null,
    html("div", { class: "row" }, search, download),
    table("accounts", COLUMNS, rows),
    none,
    html("div", { class: "heading pager" }, range, html("span", { class: "row" }, earlier, later)),
  );
  none.hidden = earlier.ariaDisabled = later.ariaDisabled = true;

  element.load = async () => {
    const request = ++latest;
    download.href = address("api/accounts.csv", { q: filter.q, people: filter.people });
    const answer = await get("accounts", filter, signal);
    if (request !== latest || !answer) return;
    page = answer;
    const end = page.start + page.rows.length;
    show(rows, page.rows.map(accountRow));
    show(
      range,
      page.total ? `${number(page.start + 1)}–${number(end)} of ${counted(page.total, "account")}` : "0 accounts",
    );
    none.hidden = page.total > 0;
    earlier.ariaDisabled = page.start === 0;
    later.ariaDisabled = end >= page.total;
  };
  return element;
}

const accountRow = (account) =>
  tableRow(COLUMNS, [
    html("a", { href: accountPage(account.account_id), title: account.account_id }, own(account.account_id)),
    account.shared_probability == null ? "–" : account.people,
    account.shared_probability == null
      ? html("span", { class: "soft" }, "Too few plays")
      : html(
          "span",
          { class: "row" },
          html("span", { class: "percent" }, chance(account.shared_probability)),
          meter(account.shared_probability),
        ),
    account.persons.map((person) => key(mark(person.person_id, 0, 0), own(person.top[0] ?? "–"))),
    number(account.plays),
  ]);
