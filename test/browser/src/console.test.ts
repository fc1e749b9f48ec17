// One story on one cluster: each test goes on from the state that the last left.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { api, cluster, nodeAction } from "./cluster.js";
import { browser, joinGame, login, markup, newKey, open } from "./console.js";
import { glimpse } from "./time.js";

after(() => browser.close());

/** A player's ID that is also awkward in a URL. */
const ana = `${markup} #?&id=../%zz`;
const roomName = `"Friday" ${markup} ${"W".repeat(150)}`;

test("only an admin's or a viewer's key gets in", async (t) => {
  const tab = await open(t);
  for (const [key, answer] of [["lnk_wrong", "no such key"], [await newKey("backend"), "this is neither"], ["clé", "a character"]] as const) {
    await tab.offer(key);
    await tab.sees("[role=alert]", answer);
  }
  await tab.shoot("sign-in");
  await tab.signIn(` ${cluster.key} `);
  await tab.sees(".notice", /All is well: 3 nodes, 2 shards, 1 host|have not settled/); // A starved node can lose a lead.
  await tab.page.reload();
  await tab.sees("h1", "Overview");
  await tab.go("4", "Rooms");
  await tab.sees(".empty", "No rooms");

  // A key that is pasted in the wrong box stays out of the URL, which close checks.
  await tab.search(cluster.key);
  await tab.sees("#filter:invalid");
  await tab.page.locator("#find").fill(cluster.key);
  await tab.page.locator("#find").press("Enter");
  await tab.sees("#find:invalid");
  await tab.button("Sign out").press("Enter");
  await tab.sees("label", "API key");
  assert.equal(await tab.page.evaluate(() => sessionStorage.length + localStorage.length + document.cookie.length), 0);
});

test("a viewer follows a player into a match, and can only look", async (t) => {
  const tab = await open(t);
  await tab.signIn(await newKey("viewer", markup));
  const looksAt = async (name: string, selector: string, text: string) => {
    await tab.sees(selector, text);
    await tab.shoot(name);
    assert.deepEqual(await tab.page.getByRole("button", { name: /…/ }).allInnerTexts(), [], `${name} offers a viewer actions`);
  };
  const asAna = await login(ana);
  const { room } = await asAna("RoomService/CreateRoom", { name: roomName, mode: "duel", metadata: { [markup]: markup } });
  await asAna("RoomService/StartRoom", { roomId: room.id, matchmake: true });
  await asAna("RoomService/AckStart", { roomId: room.id });
  await (await login("champion", 2400))("RoomService/QuickPlay", { mode: "duel" });

  await tab.go("3", "Queues");
  await looksAt("queues", "tr", "duel22");
  await tab.keys("j", "Enter");
  await looksAt("rooms", "td", roomName);
  await tab.find(room.code.toLowerCase());
  await tab.sees("h1", roomName);
  await looksAt("room", "td", "Rating too far away");
  await tab.page.getByRole("link", { name: ana }).press("Enter");
  await tab.sees("h1", ana);
  await looksAt("player-queued", ".verdict", "It has 1 of the 2 players that it needs");

  await (await login("bo"))("RoomService/QuickPlay", { mode: "duel" });
  await tab.sees(".verdict", "has not reported them connected");
  const { ticket, game } = await joinGame(t, asAna);
  await looksAt("player-playing", ".verdict", "They are in a match");
  await tab.page.getByRole("link", { name: ticket.instanceId }).press("Enter");
  await looksAt("instance", "pre", `${markup} is up`);

  game.write("write replays/<b>.dem moves; fill replays/huge.dem 2000; ");
  game.write(`result {"winner":"${markup}"}\n`);
  await tab.go("5", "Matches");
  await looksAt("matches", "tr", "settled");
  await tab.keys("j", "Enter");
  await looksAt("match", "pre", `{"winner":"${markup}"}`);
  await tab.sees("td", "They still had their seat at the end");
  await looksAt("match-files", "td", "too_large");
  const downloading = tab.page.waitForEvent("download");
  await tab.page.getByRole("button", { name: "Download replays/<b>.dem" }).press("Enter");
  assert.equal(await readFile(await (await downloading).path(), "utf8"), "moves");
  await tab.go("6", "Instances");
  await looksAt("instances", "tr", "finished");
  await tab.go("7", "Hosts and fleets");
  await looksAt("hosts", "tr", "online");
  await tab.go("8", "Shards and nodes");
  await looksAt("shards", "tr", "leader");
  await tab.go("9", "Keys");
  await looksAt("keys", "td", markup);
  await tab.go("0", "Builds");
  await looksAt("builds", "tr", "arena-1.2");
  await tab.go("r", "Regions");
  await looksAt("regions", "tr", "1 of 1 host");
  await tab.go("1", "Overview");
  await looksAt("overview", ".legend", "sessions 3");

  const { keys } = await api("ClusterService/ListKeys");
  await api("ClusterService/RevokeKey", { keyId: keys.find((k: { name: string }) => k.name === markup).id });
  await tab.sees("[role=alert]", "no longer accepted");
});

test("an admin acts from the keyboard, and only after confirming", async (t) => {
  const tab = await open(t, { colorScheme: "dark" });
  await tab.signIn(cluster.key);
  const act = async (verb: string, within = tab.page.locator("main")) => {
    await within.getByRole("button", { name: `${verb}…`, exact: true }).first().press("Enter");
    await tab.sees("dialog button:focus", "Cancel");
    await glimpse(tab.page, ".news", new RegExp(`^Done: ${verb.toLowerCase()}`), () => tab.keys("Tab", "Enter"));
  };

  await tab.go("7", "Hosts and fleets");
  await act("Drain host");
  await tab.sees("button:focus", "Undrain host");
  for (const id of [ana, "bo"]) await (await login(id))("RoomService/QuickPlay", { mode: "duel" });
  await tab.find(ana);
  await tab.sees(".verdict", /host in service/);
  await tab.go("7", "Hosts and fleets");
  await act("Undrain host");
  await tab.find(ana);
  await tab.sees(".verdict", "They have a seat");
  await tab.page.getByRole("region", { name: "Seat" }).getByRole("link").first().press("Enter");
  await tab.button("Follow").press("Enter");
  await tab.sees("pre", `${markup} is up`);
  await tab.page.getByLabel("Line").fill(`say typed ${markup}`);
  await act("Send line");
  await tab.sees("pre", `typed ${markup}`);
  await tab.shoot("instance-followed");
  await act("Stop instance");
  await tab.sees(".empty", "The server has exited");
  await tab.sees(".notice", "told to stop");
  await tab.sees("main:focus");
  await tab.go("5", "Matches");
  await tab.search("stopped");
  await tab.sees(".pager", "1 row of 2 examined");
  await tab.sees("tr", "settlement missing");

  const { room } = await (await login("cy"))("RoomService/CreateRoom", { name: roomName });
  await tab.find(room.id);
  for (const dismissal of ["Escape", "Enter"]) {
    await tab.button("Close room…").press("Enter");
    await tab.sees("dialog h2", room.code);
    await tab.keys(dismissal);
    await tab.page.locator("#question").waitFor({ state: "detached" });
    await tab.sees("button:focus", "Close room…");
  }
  assert.equal((await api("RoomService/GetRoom", { roomId: room.id })).room.state, "ROOM_STATE_WAITING");
  await act("Close room");
  await tab.sees("dd", "An admin closed it");
  await tab.find("cy");
  await tab.sees(".verdict", "closed_by_admin");
  await act("Revoke session");
  await tab.sees(".verdict", "not logged in");

  await tab.go("0", "Builds");
  await act("Remove build", tab.page.getByRole("row", { name: "arena-1.1" }));
  await tab.page.getByRole("row", { name: "arena-1.1" }).waitFor({ state: "detached" });
  await tab.shoot("builds-admin");
  await tab.go("9", "Keys");
  await act("Revoke key", tab.page.getByRole("row", { name: "backend" }));
  await tab.page.getByRole("row", { name: "backend" }).waitFor({ state: "detached" });
  await tab.go("8", "Shards and nodes");
  await tab.button("Drain node…").first().press("Enter");
  await tab.button("Drain node").press("Enter");
  await tab.sees("dialog", /add a node first.*Nothing was changed/);
  await tab.shoot("refusal");
});

test("a long list pages, and keeps the focus as it changes", async (t) => {
  const create = async (i: number) => (await (await login(`p${i}`))("RoomService/CreateRoom", { name: `Table ${i}`, metadata: { stake: `${i}` } })).room;
  const rooms = (await Promise.all(Array.from({ length: 60 }, (_, i) => create(i)))).sort((a, b) => (a.code < b.code ? -1 : 1));
  const tab = await open(t);
  await tab.signIn(cluster.key);
  await tab.go("4", "Rooms");
  await tab.page.getByLabel("State").selectOption("waiting");
  await tab.search("table ");
  await tab.page.waitForURL(/q=table/);
  await tab.sees(".pager", "Page 1 · 50 rows");
  await tab.button("Next").press("Enter");
  await tab.sees(".pager", "Page 2 · 10 rows");
  await tab.button("Previous").press("Enter");
  await tab.sees(".pager", "Page 1 · 50 rows");

  const enter = async (label: string, text: string) => {
    await tab.page.getByLabel(label).fill(text);
    await tab.keys("Enter");
  };
  for (const bad of ["stake>", "stake!=3", "stake==3", "stake=>3"]) {
    await enter("Metadata", bad);
    await tab.sees(".empty", `“${bad}” is not a condition`);
  }
  await enter("Metadata", "stake >= 9, stake<21");
  await tab.sees(".pager", "Page 1 · 12 rows of 12 examined");
  await tab.page.getByLabel("Order").selectOption("highest");
  await enter("Key to sort by", "stake");
  await tab.sees("tbody tr:first-child", "Table 20");
  await tab.sees("tbody tr:last-child", "Table 9");
  await tab.shoot("browse");
  await enter("Metadata", "");
  await tab.page.getByLabel("Order").selectOption("");
  await tab.sees(".pager", "Page 1 · 50 rows");
  await tab.sees("tbody tr:first-child", rooms[0].code);

  await tab.keys("Escape", "f", "ArrowDown", "j", "ArrowDown", "j", "k");
  await tab.sees("a:focus", rooms[2].code);
  await api("RoomService/CloseRoom", { roomId: rooms[0].id });
  await tab.sees("tr:nth-child(2) a:focus", rooms[2].code);
  await api("RoomService/CloseRoom", { roomId: rooms[2].id });
  await tab.sees("a:focus", rooms[3].code);
  await tab.keys("Enter");
  await tab.sees("h1", rooms[3].name);
  await tab.page.goBack();
  await tab.sees(".pager", "Page 1");
  assert.equal(await tab.page.locator("#filter").inputValue(), "table ");
  await tab.search("no such table");
  await tab.sees(".empty", "Nothing matches");
  await tab.page.setViewportSize({ width: 390, height: 760 });
  await tab.page.getByLabel("State").selectOption("closed");
  await tab.search("friday");
  await tab.sees("td", roomName);
  await tab.shoot("phone");
  await tab.find("nobody");
  await tab.sees(".empty", "Nothing has exactly this ID");
});

test("it shows a dead node, and outlasts the loss of its own", async (t) => {
  const tab = await open(t);
  await tab.signIn(cluster.key);
  await nodeAction("kill", cluster.nodes[2]);
  await tab.sees("a.notice", `${new URL(cluster.nodes[2]!).host} is down`);
  await tab.go("8", "Shards and nodes");
  await tab.sees("tr", /control.*down/);
  await nodeAction("revive", cluster.nodes[2]);
  await nodeAction("kill", cluster.nodes[0]);
  await tab.sees("[role=alert]", /does not answer.*last seen/);
  await tab.shoot("unreachable");
  await tab.button("Drain node…").first().press("Enter");
  await tab.button("Drain node").press("Enter");
  await tab.sees("dialog", "may or may not have happened");
  await tab.keys("Escape");
  await tab.sees(".top button", "No answer");
  await nodeAction("revive", cluster.nodes[0]);
  await tab.sees(".top button", "Live");
});

test("an admin splits the shards", async (t) => {
  const tab = await open(t);
  await tab.signIn(cluster.key);
  const shards = 2 * (await api("ClusterService/GetStatus")).shards.length;
  await tab.go("8", "Shards and nodes");
  await tab.button("Split shards…").press("Enter");
  await tab.sees("dialog", new RegExp(`to ${shards}\\?.*cannot be joined again`));
  await tab.button("Split shards").press("Enter");
  await tab.sees("tr", new RegExp(`shard ${shards}.*leader.*\\d+%`));
});
