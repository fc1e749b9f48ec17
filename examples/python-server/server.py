#!/usr/bin/env python3
"""A lobbynode game server that needs only Python 3.11. See docs/game-servers.md.

Players send UDP text: `JOIN <token>`, then `PING` at least every 10 s, `LEAVE`,
or `FINISH`, which wins the match. The answer is `OK` or `BYE <reason>`.
"""

import asyncio
import itertools
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Fields = dict[str, Any]
Address = tuple[Any, ...]

MAX_LINE = 2 * 1024 * 1024
RESEND_AFTER = 3.0
SILENCE = 10.0  # of a player or of the agent


@dataclass
class Request:
    verb: str
    fields: Fields
    answered: Callable[[Fields], None]
    sent: float = 0.0


@dataclass
class Player:
    id: str
    gen: int
    heard: float = field(default_factory=time.monotonic)


class Server(asyncio.DatagramProtocol):
    def __init__(self) -> None:
        self.instance = os.environ["LOBBY_INSTANCE_ID"]
        self.started = self.agent_heard = time.monotonic()
        self.seq = itertools.count(1)
        self.pending: dict[int, Request] = {}
        self.link: asyncio.StreamWriter | None = None
        self.match = ""  # the latest, kept so that a repeated SETMATCH is known
        self.playing = False
        self.players: dict[Address, Player] = {}
        self.joining: set[Address] = set()
        self.floors: dict[str, int] = {}  # the lowest generation that may connect
        self.stopping = False

    # The control link.

    def write(self, verb: str, fields: Fields) -> None:
        if self.link:
            self.link.write(encode(verb, fields))

    def request(self, verb: str, answered: Callable[[Fields], None] = lambda _: None, **fields: Any) -> None:
        seq = next(self.seq)
        self.pending[seq] = Request(verb, {"seq": seq, **fields}, answered)
        self.transmit(self.pending[seq])

    def transmit(self, request: Request) -> None:
        request.sent = time.monotonic()
        self.write(request.verb, request.fields)

    async def keep_link(self) -> None:
        host, _, port = os.environ["LOBBY_CONTROL_ADDR"].rpartition(":")
        while True:
            try:
                reader, writer = await asyncio.open_connection(host.strip("[]"), int(port), limit=MAX_LINE)
                try:
                    await self.converse(reader, writer)
                finally:
                    self.link = None
                    writer.close()
            except (OSError, ValueError) as error:
                print(f"no link to the agent: {error!r}", file=sys.stderr)
            await asyncio.sleep(0.25)

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        hello = next(self.seq)
        secret = os.environ["LOBBY_CONTROL_SECRET"]
        writer.write(encode("HELLO", {"seq": hello, "protocol": 1, "instanceId": self.instance, "secret": secret}))
        while line := await asyncio.wait_for(reader.readline(), SILENCE):
            verb, _, text = line.decode().partition(" ")
            fields = json.loads(text)
            if verb != "CMD_ACK":
                answer = self.command(verb, fields)
                if "seq" in fields:
                    writer.write(encode("CMD_ACK", {"seq": fields["seq"], **answer}))
            elif "seq" not in fields:
                print(f"the agent complains: {fields}", file=sys.stderr)
                continue
            elif fields["seq"] == hello:
                if "error" in fields:
                    raise ConnectionError(f"HELLO was refused: {fields['error']}")
                self.link = writer
                self.catch_up()
            elif fields.get("error") != "unavailable" and (request := self.pending.pop(fields["seq"], None)):
                request.answered(fields)
            self.agent_heard = time.monotonic()

    def catch_up(self) -> None:
        for request in self.pending.values():
            self.transmit(request)
        for address, player in self.players.items():
            self.announce(address, player)

    def announce(self, address: Address, player: Player) -> None:
        def answered(ack: Fields) -> None:
            if "error" in ack and self.players.get(address) is player:
                self.drop(address, ack["error"])

        self.request("CONNECT", answered, matchId=self.match, playerId=player.id, gen=player.gen)

    def command(self, verb: str, fields: Fields) -> Fields:
        match verb:
            case "SETMATCH" if fields["matchId"] != self.match:
                if self.playing or self.stopping:
                    return {"error": "wrong_state"}
                self.match, self.playing, self.floors = fields["matchId"], True, {}
            case "KICK" if fields.get("matchId", self.match) == self.match:
                self.bar(fields["playerId"], fields["gen"], fields["reason"])
            case "STOP":
                self.stop()
            case "SETMATCH" | "KICK" | "ROSTER" | "KEYS" | "HEARTBEAT":
                pass  # a repeat, or nothing that this game needs
            case _:
                return {"error": "unknown_verb"}
        return {}

    # The game.

    def connection_made(self, transport: Any) -> None:
        self.socket: asyncio.DatagramTransport = transport

    def datagram_received(self, data: bytes, address: Address) -> None:
        word, _, rest = data.decode(errors="replace").strip().partition(" ")
        if not rest and word.count(".") == 2:
            word, rest = "JOIN", word  # a bare token, as `lobbynode check-server` sends
        word = word.upper()
        if player := self.players.get(address):
            player.heard = time.monotonic()
            self.socket.sendto(b"OK\n", address)
            if word == "LEAVE":
                self.depart("LEAVE", address, "left")
            elif word == "FINISH":
                self.finish(winner=player.id)
        elif word != "JOIN":
            self.bye(address, "not_joined")
        elif not self.playing:
            self.bye(address, "wrong_match")
        elif address not in self.joining and len(self.joining) < 1000:
            self.joining.add(address)
            self.request("ADMIT", lambda ack: self.admitted(address, ack), token=rest.strip())

    def admitted(self, address: Address, ack: Fields) -> None:
        self.joining.remove(address)
        if "error" in ack:
            self.bye(address, ack["error"])
            return
        claims = ack["claims"]
        if not self.playing or claims["mid"] != self.match:
            self.bye(address, "wrong_match")
        elif claims["gen"] < self.floors.get(claims["sub"], 0):
            self.bye(address, "stale_generation")
        else:
            self.bar(claims["sub"], claims["gen"] + 1, "session_duplicate")
            self.players[address] = Player(claims["sub"], claims["gen"])
            self.socket.sendto(b"OK\n", address)

    def bar(self, player_id: str, gen: int, reason: str) -> None:
        self.floors[player_id] = max(gen, self.floors.get(player_id, 0))
        for address, player in list(self.players.items()):
            if player.id == player_id and player.gen < gen:
                self.drop(address, reason)

    def depart(self, verb: str, address: Address, reason: str) -> None:
        player = self.drop(address, reason)
        # An unanswered CONNECT, resent after this line, would seat the player again.
        self.pending = {
            seq: r for seq, r in self.pending.items() if r.verb != "CONNECT" or r.fields["playerId"] != player.id
        }
        self.request(verb, matchId=self.match, playerId=player.id, gen=player.gen)

    def drop(self, address: Address, reason: str) -> Player:
        self.bye(address, reason)
        return self.players.pop(address)

    def bye(self, address: Address, reason: str) -> None:
        self.socket.sendto(f"BYE {reason}\n".encode(), address)

    def finish(self, winner: str | None) -> None:
        def stored(_: Fields) -> None:
            if not self.stopping:
                self.request("READY", matchId=self.match)

        self.playing = False
        self.request("RESULT", stored, matchId=self.match, result={"winner": winner})
        for address in list(self.players):
            self.drop(address, "match_ended")

    def stop(self) -> None:
        self.stopping = True
        if self.playing:
            self.finish(winner=None)

    # The process.

    def health(self, _: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        state = "Playing" if self.playing else "Idle"
        uptime = int(time.monotonic() - self.started)
        writer.write(f"OK;{len(self.players)};{state};{uptime};{self.instance}\n".encode())
        writer.close()

    def tick(self, now: float) -> None:
        self.write("HEARTBEAT", {})
        if any(now - request.sent > RESEND_AFTER for request in self.pending.values()):
            for request in self.pending.values():
                self.transmit(request)
        for address, player in list(self.players.items()):
            if now - player.heard > SILENCE:
                self.depart("DISCONNECT", address, "disconnected")

    async def run(self) -> int:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self.stop)
        lost_timeout = float(os.environ.get("LOBBY_LOST_TIMEOUT", "60")) or float("inf")
        address = os.environ.get("LOBBY_BIND", "127.0.0.1"), int(os.environ["LOBBY_PORT"])
        await loop.create_datagram_endpoint(lambda: self, local_addr=address)
        health = await asyncio.start_server(self.health, "127.0.0.1", int(os.environ["LOBBY_HEALTH_PORT"]))
        async with health, asyncio.TaskGroup() as tasks:
            link = tasks.create_task(self.keep_link())
            lost = False
            while not lost and (not self.stopping or any(r.verb == "RESULT" for r in self.pending.values())):
                await asyncio.sleep(min(0.5, lost_timeout / 10))
                self.tick(time.monotonic())
                lost = time.monotonic() - self.agent_heard > lost_timeout
            link.cancel()
        if lost:
            print(f"no agent for {lost_timeout:g} s; exiting", file=sys.stderr)
        return int(lost)


def encode(verb: str, fields: Fields) -> bytes:
    return f"{verb} {json.dumps(fields)}\n".encode()


if __name__ == "__main__":
    if "LOBBY_INSTANCE_ID" not in os.environ:
        sys.exit("LOBBY_INSTANCE_ID is not set: run this from a fleet, or with `lobbynode check-server -- COMMAND`")
    sys.exit(asyncio.run(Server().run()))
