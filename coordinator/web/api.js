// Calls to the coordinator. The token stays in this tab's session storage, and leaves it only in a header.

const TOKEN = "dorami-token";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** "admin" or "viewer", or undefined when signed out. */
export const role = () => sessionStorage.getItem(TOKEN)?.split("-")[1];
export const signOut = () => sessionStorage.removeItem(TOKEN);

/** Paths are relative, so that the page also works under a proxy's prefix. */
export async function request(path, { query = {}, body, token = sessionStorage.getItem(TOKEN), ...options } = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null && value !== undefined));
  let response;
  try {
    response = await fetch(`v1/${path}?${given}`, {
      ...options,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      body: body && JSON.stringify(body),
      cache: "no-store",
    });
  } catch {
    throw new Refusal(503, "the coordinator does not answer");
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `the server answered HTTP ${response.status}`);
}

export async function signInWithToken(token) {
  if (!/^dorami-(admin|viewer)-[\w-]+$/.test(token)) {
    throw new Refusal(401, "that is not an admin or viewer token, which begins with dorami-admin- or dorami-viewer-");
  }
  await request("jobs", { query: { limit: 1 }, token });
  sessionStorage.setItem(TOKEN, token);
}

export async function signInWithTicket(ticket) {
  const answer = await request("tickets/redeem", { method: "POST", body: { ticket }, token: null });
  sessionStorage.setItem(TOKEN, (await answer.json()).token);
}

/** The requests of one view, which all end when the user leaves it. */
export class Session {
  #control = new AbortController();
  #wakers = new Set();
  #troubles = new Map();
  #report;
  #round = 0;

  /** `report` is given the Error that holds now, or undefined. */
  constructor(report) {
    this.#report = report;
    document.addEventListener("visibilitychange", () => this.refresh(), { signal: this.#control.signal });
  }

  end() {
    this.#control.abort();
    this.refresh();
  }

  request(path, options) {
    return request(path, { ...options, signal: AbortSignal.any([this.#control.signal, AbortSignal.timeout(15_000)]) });
  }

  async get(path, query) {
    return (await this.request(path, { query })).json();
  }

  /** Makes every `poll` go again at once. */
  refresh() {
    ++this.#round;
    for (const wake of [...this.#wakers]) wake();
  }

  /** Repeats `work` while the page is visible: less often if it is slow, and soon if it returns true. */
  async poll(everyMs, work) {
    const signal = this.#control.signal;
    while (!signal.aborted) {
      const [began, round] = [performance.now(), this.#round];
      let hasMore = false;
      try {
        hasMore = (await work()) === true;
        this.#troubles.delete(work);
      } catch (error) {
        this.#troubles.set(work, error);
        if (!(error instanceof Refusal) && !signal.aborted) console.error(error);
      }
      if (signal.aborted) return;
      this.#report([...this.#troubles.values()][0]);
      const pause = Math.min(Math.max(hasMore ? 0 : everyMs, 3 * (performance.now() - began)), 10_000);
      if (round === this.#round) await this.#sleep(pause);
      while (document.hidden && !signal.aborted) await this.#sleep(60_000);
    }
  }

  #sleep(ms) {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#wakers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.#wakers.add(wake);
    });
  }
}
