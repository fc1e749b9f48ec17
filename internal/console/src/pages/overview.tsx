import { call, type Counts, type Fleet, type Host, type Response, type Status } from "../api.js";
import { Chart } from "../chart.js";
import { inService, inTrouble, leaderless, shardName, useHosts } from "../cluster.js";
import { count, plural, sentence, stateName, sum, wait } from "../format.js";
import { type Live, useLive } from "../live.js";
import type { PageProps } from "../page.js";
import { Heading, Notice, Show, type Tone } from "../parts.js";
import { meaning } from "../reasons.js";
import { href } from "../route.js";
import { fleetColumns, FleetsCard } from "./hosts.js";
import { standIn } from "./rollouts.js";

/** Half an hour, at the default metrics_interval. */
const history = 180;

export function Overview({ status }: PageProps) {
  const fleets = useLive((signal) => call("FleetService/ListFleets", {}, signal));
  const hosts = useHosts();
  const summaries = useLive((signal) => call("ClusterService/GetSummary", { history }, signal), [], () => 5_000);
  return (
    <>
      <Heading title="Overview" />
      <Show live={status}>
        {(s) => (
          <>
            {!status.stale && <Health status={s} fleets={fresh(fleets)?.fleets} hosts={fresh(hosts)} />}
            {s.counts && s.shards.some((shard) => shard.leader) && <Tiles counts={s.counts} />}
          </>
        )}
      </Show>
      {status.data && !status.stale && <Show live={summaries}>{(s) => <Charts of={s} />}</Show>}
      {!status.stale && <FleetsCard live={fleets} columns={fleetColumns.slice(0, -1)} />}
    </>
  );
}

function fresh<T>(live: Live<T>): T | undefined {
  return live.stale ? undefined : live.data;
}

type Trouble = [tone: Tone, page: string, text: string];

function clusterTroubles(status: Status): Trouble[] {
  const found: Trouble[] = [];
  const unled = leaderless(status);
  if (unled.length > 0) found.push(["bad", "shards", `No leader for ${unled.map(shardName).join(", ")}, so calls fail and counts may be short`]);
  for (const node of status.nodes.filter((n) => !n.alive)) found.push(["bad", "shards", `The node at ${node.address || node.id} is down`]);
  if (found.length === 0 && !status.settled) found.push(["warn", "shards", `The shards have not settled: ${status.unsettledReason}`]);
  if (status.splitAdvice) found.push(["warn", "shards", `A split is advisable: ${status.splitAdvice}`]);
  const owed = status.counts?.undeliveredWebhooks;
  if (owed) found.push(["warn", "matches", `The webhook has yet to take ${plural(owed, "result")}`]);
  return found;
}

function hostTroubles(hosts: Host[], needed: boolean): Trouble[] {
  const found: Trouble[] = [];
  const serving = hosts.filter(inService);
  if (serving.length > 0) {
    const served = new Set(serving.map((h) => h.region));
    for (const region of new Set(hosts.map((h) => h.region))) {
      if (region && !served.has(region)) found.push(["warn", "hosts", `No host in region ${region} is in service`]);
    }
    if (serving.every((h) => h.instances >= h.capacity)) found.push(["warn", "hosts", "Every host in service is full, so no more game servers can start"]);
  } else if (hosts.some(inTrouble)) {
    found.push(["bad", "hosts", "No host is in service, so no game server can start"]);
  } else if (hosts.some((h) => h.state === "HOST_STATE_ONLINE")) {
    found.push(["bad", "hosts", "Every host that is online is drained, so no game server can start"]);
  } else if (needed) {
    found.push(["bad", "hosts", "No host is online, so no game server can start"]);
  }
  const [first, ...others] = hosts.filter(inTrouble);
  if (first) {
    const more = others.length > 0 ? `. ${plural(others.length, "other host is", "other hosts are")} in trouble too` : "";
    found.push(["warn", "hosts", `Host ${first.name || first.id} takes no matches: ${first.trouble}${more}`]);
  }
  for (const state of ["HOST_STATE_UNREACHABLE", "HOST_STATE_LOST"]) {
    const n = hosts.filter((h) => h.state === state).length;
    if (n > 0) found.push(["warn", "hosts", `${plural(n, "host is", "hosts are")} ${stateName(state)}`]);
  }
  return found;
}

function fleetTroubles(f: Fleet): Trouble[] {
  const found: Trouble[] = [];
  const regions = f.builds[0]?.status === "halted_in_part" ? ` in ${f.builds[0].halts.map((h) => h.region || "no region").join(", ")}` : "";
  if (f.status === "rolled_back") found.push(["bad", "hosts", `Build ${f.build} of fleet ${f.name} is rolled back${standIn(f) && `, and ${standIn(f)} serves`}`]);
  else if (f.status === "halted") found.push(["bad", "hosts", `The newest build of fleet ${f.name} has only ever failed${regions}`]);
  else if (f.lastError) found.push(["warn", "hosts", `The last launch of fleet ${f.name} failed`]);
  else if (f.failedLaunches.length > 0) found.push(["warn", "hosts", `${plural(f.failedLaunches.length, "host")} failed to launch fleet ${f.name}`]);
  const stalled = f.downloads.filter((d) => d.error).length;
  if (stalled > 0) found.push(["warn", "hosts", `${plural(stalled, "host")} cannot fetch the build of fleet ${f.name}`]);
  if (f.waiting) {
    const why = f.waitingDetail || (meaning(f.waitingReason) ?? f.waitingReason);
    found.push(["warn", "hosts", `${plural(f.waiting, "match waits", "matches wait")} for fleet ${f.name}. ${sentence(why)}`]);
  } else if (f.maxInstances === 0 && f.status !== "removed") {
    found.push(["warn", "hosts", `Fleet ${f.name} has a max_instances of 0, so it starts no game server`]);
  }
  return found;
}

/** Says that all is well only with a fresh answer to every question. */
function Health({ status, fleets, hosts }: { status: Status; fleets: Fleet[] | undefined; hosts: Host[] | undefined }) {
  const found = [...clusterTroubles(status), ...(hosts ? hostTroubles(hosts, Boolean(fleets?.length)) : []), ...(fleets ?? []).flatMap(fleetTroubles)];
  if (found.length > 0) return <div class="troubles">{found.map(([tone, page, text]) => <a class={`notice ${tone}`} href={href(page)}>{sentence(text)}</a>)}</div>;
  if (!fleets || !hosts) return <Notice tone="plain" title="Asking about hosts and fleets…" />;
  const parts = [plural(status.nodes.length, "node"), plural(status.shards.length, "shard"), plural(hosts.filter(inService).length, "host")];
  return <Notice tone="good" title={`All is well: ${parts.join(", ")}.`} />;
}

function Tiles({ counts: c }: { counts: Counts }) {
  const tiles: [page: string, name: string, value: number, detail: string][] = [
    ["players", "Sessions", c.sessions, `${count(c.seats.connected ?? 0)} connected to a game`],
    ["queues", "Players queued", sum(c.queuedPlayers), `${plural(c.openings, "match", "matches")} open to more`],
    ["rooms", "Open rooms", sum(c.rooms), `${count(c.rooms.in_game ?? 0)} in game`],
    ["matches", "Live matches", c.matches.live ?? 0, `${count(c.matches.finished ?? 0)} finished and stored`],
    ["instances", "Instances", sum(c.instances), `${count(c.instances.ready ?? 0)} ready`],
  ];
  return (
    <div class="tiles">
      {tiles.map(([page, name, value, detail]) => (
        <a class="card" href={href(page, page === "matches" ? { state: "live" } : {})}><span>{name}</span><b>{count(value)}</b><small>{detail}</small></a>
      ))}
    </div>
  );
}

function Charts({ of: { earlier, summary } }: { of: Response<"ClusterService/GetSummary"> }) {
  let lastWait = 0;
  const samples = [...earlier, summary].flatMap((s) => {
    if (s?.averageWait) lastWait = parseFloat(s.averageWait); // An interval with no match says nothing of the wait.
    return s?.counts ? [{ ...s.counts, at: Date.parse(s.at), wait: lastWait }] : [];
  });
  const total = (counts: Record<string, number>, ...states: string[]) => states.reduce((n, state) => n + (counts[state] ?? 0), 0);
  return (
    <div class="columns">
      <Chart title="Players" samples={samples} series={{ sessions: (s) => s.sessions, seated: (s) => sum(s.seats), queued: (s) => sum(s.queuedPlayers) }} />
      <Chart title="Rooms" samples={samples} series={{
        waiting: (s) => total(s.rooms, "waiting", "starting"), "in game": (s) => total(s.rooms, "in_game", "settling"), matching: (s) => total(s.rooms, "matching"),
      }} />
      <Chart title="Instances" samples={samples} series={{
        ready: (s) => total(s.instances, "ready"), allocated: (s) => total(s.instances, "assigning", "allocated"), spawning: (s) => total(s.instances, "spawning"),
      }} />
      <Chart title="Wait for a match" samples={samples} series={{ "latest average": (s) => s.wait }} format={wait} />
    </div>
  );
}
