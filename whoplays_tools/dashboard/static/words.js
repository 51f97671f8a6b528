// Numbers and times as the pages say them.

const formatter = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options }).format;

export const number = (value) => Math.round(value).toLocaleString("en");
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const people = (count) => counted(count, "person", "people");
export const percent = (share) => `${Math.round(100 * share)}%`;
/** An estimate is never shown as a certainty. */
export const chance = (share) => (share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : percent(share));
export const rate = (value) => (value && value < 10 ? value.toFixed(1) : number(value));

export const day = formatter({ day: "numeric", month: "short" });
export const date = formatter({ dateStyle: "medium" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });
export const clock = formatter({ timeStyle: "medium" });

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}
