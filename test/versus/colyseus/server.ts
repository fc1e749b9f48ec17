// The Colyseus side of the benchmark: node server.ts HOST PORT
import { createSecretKey, randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { JWT } from "@colyseus/auth";
import { type Client, createEndpoint, createRouter, QueueRoom, Room, Server } from "@colyseus/core";
import { WebSocketTransport } from "@colyseus/ws-transport";

// The types of message, as in ../colyseus.go.
const members = 1;
const chat = 2;

const partySize = 4;

// A secret given as text would be parsed again for every token.
JWT.settings.secret = createSecretKey(randomBytes(32));

const authenticate = (token: string): Promise<unknown> => JWT.verify(token);

// A hall holds players who are in no party, since a socket must belong to a room.
class Hall extends Room {
  static onAuth = authenticate;
  maxClients = 1000;

  onCreate(): void {
    // Changes go as messages, so that none waits for a patch. With no patches at
    // all, each room would tick its clock 60 times a second.
    this.patchRate = 60_000;
  }
}

class Party extends Hall {
  maxClients = partySize;

  onCreate(): void {
    super.onCreate();
    this.onMessageBytes(chat, (_: Client, text: Uint8Array) => this.broadcastBytes(chat, text, {}));
  }

  onJoin(): void {
    this.announce();
  }

  onLeave(): void {
    this.announce();
  }

  announce(): void {
    this.broadcastBytes(members, Buffer.from(this.clients.map((c) => c.sessionId).join()), {});
  }
}

class Queue extends QueueRoom {
  static onAuth = authenticate;
}

const login = createEndpoint("/login/:id", { method: "POST" }, async (ctx) => ({
  token: await JWT.sign({ id: ctx.params.id }),
}));

// By default an idle connection closes after 5 s, perhaps as a request is sent on it.
const http = createServer({ keepAliveTimeout: 600_000 });

const server = new Server({ transport: new WebSocketTransport({ server: http }), greet: false });
server.router = createRouter({ login });
server.define("hall", Hall);
server.define("party", Party);
server.define("queue", Queue, { matchRoomName: "party", maxPlayers: partySize });
await server.listen(Number(process.argv[3]), process.argv[2], 4096);
