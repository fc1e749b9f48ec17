/** How to reach a cluster. */
export interface Options {
  /** The nodes' APIs, such as `https://lobby.example.com`. One load balancer will do. */
  nodes: readonly string[];
  /** How long a failing call is retried. Default 40,000. */
  retryForMs?: number;
  /** The longest `retryAfter` that a call waits out. With a longer one it is rejected. Default 5,000. */
  maxRetryAfterMs?: number;
  /** A node that is silent this long is pinged, and after as long again is given up. Default 3,000. */
  pingAfterMs?: number;
}

/** The cluster's addresses, and which of them is in use. */
export class Nodes {
  readonly retryForMs: number;
  readonly maxRetryAfterMs: number;
  readonly pingAfterMs: number;
  readonly #urls: string[];
  #index: number;

  constructor(options: Options) {
    if (options.nodes.length === 0) {
      throw new TypeError("nodes is empty; give at least one URL, such as http://127.0.0.1:7300");
    }
    this.#urls = [...new Set(options.nodes.map(baseUrl))];
    // A random start spreads clients that all have the same list.
    this.#index = Math.floor(Math.random() * this.#urls.length);
    this.retryForMs = options.retryForMs ?? 40_000;
    this.maxRetryAfterMs = options.maxRetryAfterMs ?? 5_000;
    this.pingAfterMs = options.pingAfterMs ?? 3_000;
  }

  get count(): number {
    return this.#urls.length;
  }

  get current(): string {
    return this.#urls[this.#index]!;
  }

  set current(url: string) {
    this.#index = this.#urls.indexOf(url);
  }

  after(url: string): string {
    return this.#urls[(this.#urls.indexOf(url) + 1) % this.count]!;
  }

  /** Moves on from a node that failed. Many calls may fail on it at once, and only the first counts. */
  leave(url: string): void {
    if (url === this.current) this.current = this.after(url);
  }
}

function baseUrl(text: string, index: number): string {
  const url = /^\s*https?:\/\/[^@?#]+$/i.test(text) ? new URL(text.trim()) : undefined;
  if (!url) {
    // The text is not quoted, as it may hold a password.
    throw new TypeError(`nodes[${index}] must be an http or https URL with no user or query, such as http://127.0.0.1:7300`);
  }
  return url.href.replace(/\/+$/, "");
}
