import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { LiveRoom } from "./delta.js";
import { LobbyError, milliseconds, unavailable } from "./errors.js";
import { GetRoomResponseSchema } from "./gen/api/lobbyv1/room_pb.js";
import type { Update } from "./gen/api/lobbyv1/session_pb.js";
import { ClientFrameSchema, ServerFrameSchema } from "./gen/api/lobbyv1/socket_pb.js";
import type { Move, ServerFrame, SocketError } from "./gen/api/lobbyv1/socket_pb.js";
import type { Attempt, Bytes } from "./service.js";
import { wait } from "./wait.js";

/** As much of a WebSocket as the client uses. The browser's and that of the `ws` package both fit. */
export interface WebSocketLike {
  binaryType: string;
  send(data: Bytes): void;
  close(): void;
  addEventListener(type: "open" | "close" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
}

export type WebSocketClass = new (url: string) => WebSocketLike;

export interface LinkOptions {
  node: string;
  credential: string;
  WebSocket: WebSocketClass;
  pingAfterMs: number;
  /** That of the move which this link follows, or 0. */
  below: number;
  /** `room` is the link's, with this update in it. */
  onUpdate(update: Update, room: LiveRoom | undefined): void;
  onMove(move: Move): void;
}

const helloId = 1;

/** One WebSocket to one node, from dialing until it is lost. */
export class Link {
  readonly node: string;
  /** Resolves with the reason that the link was lost. */
  readonly lost: Promise<LobbyError>;
  readonly #options: LinkOptions;
  readonly #socket: WebSocketLike;
  readonly #pending = new Map<number, { resolve(body: Uint8Array): void; reject(error: LobbyError): void }>();
  #resolveLost!: (error: LobbyError) => void;
  #error: LobbyError | undefined;
  #lastId = helloId;
  /** The last that the node has pushed, with its deltas. */
  #room: LiveRoom | undefined;
  #timer: ReturnType<typeof setTimeout>;

  constructor(options: LinkOptions) {
    this.node = options.node;
    this.#options = options;
    this.lost = new Promise((resolve) => (this.#resolveLost = resolve));
    this.#socket = new options.WebSocket(`${options.node.replace(/^http/, "ws")}/v1/socket`);
    this.#socket.binaryType = "arraybuffer";
    const { credential, below } = options;
    this.#socket.addEventListener("open", () => this.#write({ id: helloId, credential, deltas: true, movable: true, below }));
    this.#socket.addEventListener("message", ({ data }) => this.#receive(data));
    for (const type of ["close", "error"] as const) {
      this.#socket.addEventListener(type, () => this.close(unavailable(`the socket to ${this.node} closed`)));
    }
    this.#timer = this.#giveUpIn(2 * options.pingAfterMs);
  }

  get closed(): boolean {
    return this.#error !== undefined;
  }

  /** Says that another link has taken over. The node answers the calls that it has, and closes this one. */
  depart(): void {
    if (!this.#error) this.#write({ id: ++this.#lastId, moved: true });
  }

  call({ method, body, signal, ageMs }: Attempt): Promise<Uint8Array> {
    if (this.#error) return Promise.reject(this.#callError(this.#error));
    return wait(signal, (resolve, reject) => {
      const id = ++this.#lastId;
      this.#pending.set(id, { resolve, reject });
      const age = ageMs();
      this.#write(age === undefined ? { id, method, body } : { id, method, body, ageMs: age });
      return () => this.#pending.delete(id);
    });
  }

  /** Does not wait for the closing handshake, which a dead node would never finish. */
  close(error: LobbyError): void {
    if (this.#error) return;
    this.#error = error;
    clearTimeout(this.#timer);
    this.#socket.close();
    this.#resolveLost(error);
    for (const { reject } of this.#pending.values()) reject(this.#callError(error));
  }

  /** Why a socket closed is no answer to the calls that were on it. */
  #callError(error: LobbyError): LobbyError {
    return error.outcomeUnknown ? error : unavailable(`${this.node} closed the socket: ${error.message}`, error);
  }

  #write(frame: MessageInitShape<typeof ClientFrameSchema>): void {
    this.#socket.send(toBinary(ClientFrameSchema, create(ClientFrameSchema, frame)));
  }

  #receive(data: unknown): void {
    if (this.#error) return;
    let frame: ServerFrame;
    try {
      frame = fromBinary(ServerFrameSchema, new Uint8Array(data as ArrayBuffer));
      if (frame.update) this.#followRoom(frame.update);
    } catch (cause) {
      return this.close(unavailable(`${this.node} sent a frame that could not be read`, cause));
    }
    this.#heard();
    if (frame.update) this.#options.onUpdate(frame.update, this.#room);
    else if (frame.move) this.#options.onMove(frame.move);
    else if (!frame.error) this.#answer(frame);
    else if (frame.id <= helloId) this.close(refusal(frame.error));
    else this.#pending.get(frame.id)?.reject(refusal(frame.error));
  }

  #followRoom({ kind }: Update): void {
    if (kind.case === "room") this.#room = new LiveRoom(kind.value);
    if (kind.case !== "delta") return;
    if (!this.#room) throw new RangeError("a delta came before its room");
    this.#room.apply(kind.value);
  }

  /** Puts back a room that the node has left out. */
  #answer({ id, body, pushedRoomId }: ServerFrame): void {
    const call = this.#pending.get(id);
    if (!pushedRoomId) return call?.resolve(body);
    // The call is retried, and its answer then has the room.
    if (this.#room?.head.id !== pushedRoomId) return call?.reject(unavailable("the player changed rooms just before the reply"));
    // Every response has it in the same field.
    const room = toBinary(GetRoomResponseSchema, create(GetRoomResponseSchema, { room: this.#room.copy() }));
    const response = new Uint8Array(room.length + body.length);
    response.set(room);
    response.set(body, room.length);
    call?.resolve(response);
  }

  /** A page cannot send WebSocket pings or see them, so the ping is a frame with no method. */
  #heard(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#write({ id: ++this.#lastId });
      this.#timer = this.#giveUpIn(this.#options.pingAfterMs);
    }, this.#options.pingAfterMs);
  }

  #giveUpIn(ms: number): ReturnType<typeof setTimeout> {
    return setTimeout(() => this.close(unavailable(`${this.node} is silent`)), ms);
  }
}

function refusal({ code, reason, message, retryAfter, penalty }: SocketError): LobbyError {
  return new LobbyError(code, reason, message, { retryAfterMs: milliseconds(retryAfter), penalty });
}
