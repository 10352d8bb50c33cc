// Evens out requested CPU with a search that may outlast any request.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import type { Decision, StrategyRequest, StrategyResponse } from "./wire.ts";

// Each step takes the one move that evens the nodes out most. A real solver would go here.
async function solve({ nodes, candidates, nodeSets }: StrategyRequest): Promise<Decision[]> {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const share = (name: string, more = 0) => (byName.get(name)!.requested.cpu! + more) / byName.get(name)!.allocatable.cpu!;
  const movable = new Set(candidates.filter((pod) => pod.eligibleNodes !== null && pod.requests.cpu));
  const decisions: Decision[] = [];
  while (decisions.length < 100) {
    let best = { gain: 0.05, pod: candidates[0], to: "" };
    for (const pod of movable) {
      for (const to of nodeSets[pod.eligibleNodes!]!) {
        const gain = byName.has(to) ? share(pod.node!) - share(to, pod.requests.cpu) : 0;
        if (gain > best.gain) best = { gain, pod, to };
      }
      await setImmediate(); // The server has to answer while it searches.
    }
    const { pod, to } = best;
    if (!pod || !to) break;
    movable.delete(pod);
    byName.get(pod.node!)!.requested.cpu! -= pod.requests.cpu!;
    byName.get(to)!.requested.cpu! += pod.requests.cpu!;
    decisions.push({ podUID: pod.uid, reason: `${pod.node} is fuller than ${to}`, targetNodes: [to] });
  }
  return decisions;
}

const searches = new Map<unknown, { began: number; decisions?: Decision[] }>();

function decide(request: StrategyRequest): Pick<StrategyResponse, "evictions" | "state" | "runAgainAfterSeconds"> {
  const id = searches.has(request.state?.search) ? request.state!.search : request.uid;
  const search = searches.get(id) ?? { began: Date.now() };
  if (!searches.has(id)) {
    searches.set(id, search);
    solve(request).then((decisions) => (search.decisions = decisions), console.error);
    setTimeout(() => searches.delete(id), 3_600_000).unref(); // Nobody may come back for it.
  }
  // The longer a search has taken, the more rarely the host needs to ask.
  const runAgainAfterSeconds = Math.max(1, (Date.now() - search.began) / 4000);
  if (!search.decisions) return { evictions: [], state: { search: id }, runAgainAfterSeconds };
  // Pods have come and gone meanwhile. The host checks the other moves against today's cluster.
  const offered = new Set(request.candidates.map((pod) => pod.uid));
  return { evictions: search.decisions.filter(({ podUID }) => offered.has(podUID)), state: {} };
}

const server = createServer(async (incoming, outgoing) => {
  if (incoming.method !== "POST") return outgoing.end("ok"); // for probes
  try {
    const request = (await json(incoming)) as StrategyRequest;
    const reply: StrategyResponse = { apiVersion: request.apiVersion, kind: "StrategyResponse", uid: request.uid, ...decide(request) };
    outgoing.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify(reply));
  } catch (error) {
    outgoing.writeHead(400, { "Content-Type": "text/plain" }).end(String(error));
  }
});

const port = Number(process.env.PORT ?? 8080);
server.listen(port, process.env.HOST ?? "127.0.0.1", () => console.log(`serving SlowSolver on port ${port}`));
process.on("SIGTERM", () => server.close());
