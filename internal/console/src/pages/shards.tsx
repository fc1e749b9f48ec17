import { Action } from "../action.js";
import type { Shard, Status } from "../api.js";
import { allShards, leaderless, shardName } from "../cluster.js";
import { count, delay, percent, sentence, size } from "../format.js";
import type { PageProps } from "../page.js";
import { Card, type Column, Heading, None, Notice, Show, State, Table } from "../parts.js";

type Node = Status["nodes"][number];

const maxShards = 256;

export function Shards({ status }: PageProps) {
  return (
    <>
      <Heading title="Shards and nodes">{status.data && <Split status={status.data} />}</Heading>
      <Show live={status}>
        {(s) => {
          const nodes = s.nodes.toSorted((a, b) => a.zone.localeCompare(b.zone) || a.address.localeCompare(b.address, "en", { numeric: true }));
          const sure = !status.stale;
          return (
            <>
              {sure && s.split && <Notice tone="plain" title="Splitting">{s.split.done} of {s.split.shards} data shards are done.</Notice>}
              {sure && !s.settled && <Notice tone="warn" title="Not settled">{sentence(s.unsettledReason)}</Notice>}
              {sure && s.splitAdvice && <Notice tone="warn" title="A split is advisable">{sentence(s.splitAdvice)}</Notice>}
              <Card title="Shards" aside={<span>Cluster <span class="id">{s.clusterId}</span></span>}>
                <Table rows={allShards(s)} id={shardName} columns={shardColumns(nodes, sure)} empty="The cluster has not formed." />
              </Card>
              {sure && s.electionTimeout?.advised && <TimeoutAdvice reason={s.electionTimeout.reason} advised={s.electionTimeout.advised} />}
              <Card title="Nodes" aside={s.electionTimeout && <span>Election timeout {delay(s.electionTimeout.current)}</span>}>
                <Table rows={nodes} id={(n) => n.id} columns={nodeColumns(sure, leaderless(s).length === 0)} empty="No node has joined." />
              </Card>
            </>
          );
        }}
      </Show>
    </>
  );
}

function TimeoutAdvice({ reason, advised }: { reason: string; advised: string }) {
  return (
    <Notice tone="warn" title={sentence(reason)}>
      <Action method="NodeService/SetElectionTimeout" request={{ timeout: advised }} verb="Set election timeout" target={`to ${delay(advised)}`} gentle
        consequence="A shard replaces its leader after this much silence. It takes effect without a restart." />
    </Notice>
  );
}

function shardColumns(nodes: Node[], sure: boolean): Column<Shard>[] {
  return [
    ["Shard", (s) => <b>{shardName(s)}</b>],
    ...nodes.map((n): Column<Shard> => [[n.zone, n.address || n.id].filter(Boolean).join(" · "), (s) => <Replica shard={s} node={n} />]),
    ["Load", (s) => percent(s.load)],
    ["Term", (s) => s.term],
    ["Outbox", (s) => s.outbox],
    ["Replicas", (s) => (!sure ? "unknown" : !s.leader ? <span class="state bad">no leader</span> : s.hashesAgree ? "agree" : <span class="state warn">differ or lag</span>)],
  ];
}

function Replica({ shard, node }: { shard: Shard; node: Node }) {
  const moving = shard.joining.includes(node.id) ? "joining" : shard.leaving.includes(node.id) && "leaving";
  if (!moving && !shard.voters.includes(node.id)) return <None />;
  const replica = shard.replicas.find((r) => r.nodeId === node.id);
  const role = !node.alive ? "down" : moving || (shard.leader === node.id ? "leader" : "voter");
  return <span title={replica && `Applied ${count(Number(replica.applied))} entries; hash ${replica.hash}`}><State of={role} /></span>;
}

function nodeColumns(sure: boolean, allLed: boolean): Column<Node>[] {
  return [
    ["Address", (n) => n.address],
    ["ID", (n) => <span class="id">{n.id}</span>],
    ["Zone", (n) => n.zone],
    ["State", (n) => <State of={!n.alive && n.state !== "lost" ? "down" : n.stopping ? "stopping" : n.state} />],
    ["Replicas", (n) => n.replicas],
    ["Leads", (n) => n.leaders],
    ["Load", (n) => percent(n.load)],
    ["Fsync", (n) => delay(n.delays?.fsync)],
    ["Round trip", (n) => delay(n.delays?.roundTrip)],
    ["Store", ({ store }) => (!store ? <None /> : store.url ? <span title={store.url}>bucket</span> : `${size(Number(store.bytes))}, ${size(Number(store.roomBytes))} left`)],
    // While a shard has no leader, this node's copy of the membership may be old.
    ["Safe to stop", (n) => (sure && !n.safeToStop ? <span class="prose">no: {n.unsafeReason}</span> : sure && allLed ? "yes" : "unknown")],
    ["", (n) => <Drain node={n} />],
  ];
}

function Split({ status }: { status: Status }) {
  const shards = 2 * status.shards.length;
  if (status.split || shards === 0 || shards > maxShards) return null;
  return (
    <Action method="NodeService/SplitShards" request={{ shards }} verb="Split shards" target={`from ${status.shards.length} to ${shards}`}
      consequence="Each data shard becomes two, while players play." warning="Shards cannot be joined again." />
  );
}

function Drain({ node }: { node: Node }) {
  const undo = ["draining", "drained", "removing"].includes(node.state);
  return (
    <Action method="NodeService/DrainNode" request={{ nodeId: node.id, undo }} verb={undo ? "Undrain node" : "Drain node"} target={node.address || node.id} gentle={undo}
      consequence={undo ? "It can hold replicas again, and a removal in progress is called off." : "Its replicas and chunks move to other nodes. It goes on serving the API."} />
  );
}
