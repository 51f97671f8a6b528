// Talks to the server, and names the pages.

const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? "") !== ""));

export const address = (path, values = {}) => `${path}?${query(values)}`;
export const accountPage = (id) => address("#/account", { id });
export const livePage = (account) => address("#/live", { account });

/** The answer, or null if the server has no such thing. */
export async function get(path, values, signal) {
  const response = await fetch(address(`api/${path}`, values), { signal });
  if (response.status === 401) location.reload();
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function complain(message) {
  const banner = document.getElementById("problem");
  if (banner.textContent !== (message ?? "")) banner.textContent = message;
  banner.hidden = !message;
}

/** Run `step` now and then every so often, while the tab is in view and until `signal` says stop. */
export async function repeat(milliseconds, signal, step) {
  while (!signal?.aborted) {
    try {
      if (!document.hidden) await step();
    } catch (error) {
      if (!signal?.aborted)
        complain(`The dashboard's server does not answer, so this page is out of date. (${error.message})`);
    }
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}
