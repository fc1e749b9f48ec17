import { equals } from "@bufbuild/protobuf";
import type { LiveRoom } from "./delta.js";
import { LobbyError, unavailable } from "./errors.js";
import { GetSessionResponseSchema } from "./gen/api/lobbyv1/session_pb.js";
import type { GetSessionResponse, Update } from "./gen/api/lobbyv1/session_pb.js";
import type { Move } from "./gen/api/lobbyv1/socket_pb.js";
import { Link } from "./link.js";
import type { WebSocketClass } from "./link.js";
import type { Nodes } from "./nodes.js";
import type { Attempt, Transport } from "./service.js";
import { backoff, Listeners, sleep, wait } from "./wait.js";

/** A node closes the socket on a larger request, which would then be sent again to every other. */
const maxRequestBytes = 256 * 1024;
/** A link that lasts this long resets the back-off. One that is cut at once does not. */
const steadyMs = 5_000;

/** Keeps one session linked to some node, until the session or the caller ends it. */
export class SocketTransport implements Transport {
  readonly updates = new Listeners<[Update, LiveRoom | undefined]>();
  /** Told when `node` or `ended` changes. */
  readonly changes = new Listeners<void>();
  ended: LobbyError | undefined;
  readonly #stop = new AbortController();
  readonly #credential: string;
  readonly #WebSocket: WebSocketClass;
  #link: Link | undefined;
  /** During a move, the link that may take over, or has. */
  #second: Link | undefined;
  #session: GetSessionResponse | undefined;
  /** Whether the link has brought the session, and so can take calls. */
  #live = false;

  constructor(readonly nodes: Nodes, credential: string, WebSocket: WebSocketClass) {
    this.#credential = credential;
    this.#WebSocket = WebSocket;
    this.#run().catch((cause: unknown) => this.end(unavailable(`no socket could be opened: ${String(cause)}`, cause)));
  }

  get node(): string | undefined {
    return this.#live ? this.#link?.node : undefined;
  }

  end(error: LobbyError): void {
    if (this.ended) return;
    this.ended = error;
    this.#live = false;
    this.#stop.abort();
    this.#link?.close(error);
    this.changes.emit();
  }

  async send(attempt: Attempt): Promise<Uint8Array> {
    const { body, signal } = attempt;
    if (body.length > maxRequestBytes) {
      throw new LobbyError("invalid_argument", "too_large", `the request is ${body.length} bytes; the limit is ${maxRequestBytes}`);
    }
    if (!this.#live && !this.ended) await this.#nextChange(signal);
    const link = this.#link;
    if (!this.#live || !link) throw this.ended ?? unavailable("no node is connected");
    try {
      return await link.call(attempt);
    } catch (error) {
      if (error instanceof LobbyError && endsSession(error)) this.end(error);
      // A node that is cut off from the others still answers pings.
      else if (error instanceof LobbyError && error.code === "unavailable" && this.nodes.count > 1) link.close(error);
      throw this.ended ?? error;
    }
  }

  #nextChange(signal: AbortSignal | undefined): Promise<void> {
    return wait(signal, (resolve) => {
      const timer = setTimeout(resolve, this.nodes.pingAfterMs);
      const off = this.changes.add(resolve);
      return () => {
        clearTimeout(timer);
        off();
      };
    });
  }

  async #run(): Promise<void> {
    // Only the first connection is ever given up: a wrong address should not hang a login.
    let giveUpAt = performance.now() + this.nodes.retryForMs;
    for (let failures = 0; !this.ended; failures++) {
      const began = performance.now();
      let link = (this.#link = this.#dial(this.nodes.current, 0));
      let error = await link.lost;
      while (link !== this.#link) error = await (link = this.#link).lost;
      if (endsSession(error)) return this.end(error);
      if (this.#live) {
        giveUpAt = Infinity;
        if (performance.now() - began > steadyMs) failures = 0;
        this.#live = false;
        this.changes.emit();
      }
      const pause = (error.retryAfterMs ?? 0) + backoff(failures, 3_000);
      if (performance.now() + pause > giveUpAt) return this.end(error);
      this.nodes.leave(link.node);
      await sleep(pause, this.#stop.signal);
    }
  }

  #dial(node: string, below: number): Link {
    const link: Link = new Link({
      node, below, credential: this.#credential, WebSocket: this.#WebSocket, pingAfterMs: this.nodes.pingAfterMs,
      onUpdate: (update, room) => {
        if (link === this.#link) this.#update(update, room);
        else if (link === this.#second) this.#takeOver(link, update);
      },
      onMove: (move) => void this.#move(link, move),
    });
    return link;
  }

  /** Looks for a node that has fewer sockets, and keeps the present one meanwhile. */
  async #move(from: Link, { below, tries }: Move): Promise<void> {
    if (this.#second) return;
    for (let node = from.node; tries > 0 && from === this.#link && !from.closed; tries--) {
      try {
        this.#second = this.#dial((node = this.nodes.after(node)), below);
      } catch {
        continue; // A page may be forbidden some of its addresses.
      }
      const error = await Promise.race([from.lost, this.#second.lost]);
      (this.#link === this.#second ? from : this.#second).close(error);
    }
    this.#second = undefined;
  }

  /** A link must begin where the old one has got to. Otherwise either could be behind, and the session might go back. */
  #takeOver(link: Link, { kind }: Update): void {
    if (!this.#live || kind.case !== "session" || !this.#session || !equals(GetSessionResponseSchema, kind.value, this.#session)) {
      return link.close(unavailable("the session changed during a move"));
    }
    this.#link?.depart();
    this.#link = link;
    this.nodes.current = link.node;
    this.changes.emit();
  }

  #update(update: Update, room: LiveRoom | undefined): void {
    if (update.kind.case === "session") this.#session = update.kind.value;
    const first = !this.#live;
    this.#live = true;
    this.updates.emit([update, room]);
    if (first && !this.ended) this.changes.emit();
  }
}

function endsSession(error: LobbyError): boolean {
  return error.code === "unauthenticated";
}
