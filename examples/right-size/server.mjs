// Restarts pods whose requests lie outside the bounds that their VerticalPodAutoscaler recommends.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createGunzip } from "node:zlib";

const UNITS = { m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40 };

// Objects arrive as Kubernetes writes them, but a pod's requests are in millicores and bytes.
function amount(resource, quantity) {
  const [, number, unit] = /^(.*?)([a-zA-Z]*)$/.exec(quantity);
  return Math.round(number * (unit ? UNITS[unit] : 1) * (resource === "cpu" ? 1000 : 1));
}

function misfit(pod, vpa) {
  for (const advice of vpa?.status?.recommendation?.containerRecommendations ?? []) {
    const requests = pod.containers.find(({ name }) => name === advice.containerName)?.requests;
    for (const [resource, target] of Object.entries(requests ? advice.target : {})) {
      const [low, high] = [advice.lowerBound, advice.upperBound].map((b) => amount(resource, b?.[resource]));
      const asked = requests[resource] ?? 0;
      if (asked < low || asked > high) return `${advice.containerName} should request ${target} of ${resource}`;
    }
  }
}

function decide({ candidates, objects: { vpas, hpas } }) {
  if (!vpas || !hpas) return { evictions: [], warnings: ["its registration lacks objects: vpas, hpas"] };
  const key = (namespace, workload) => `${namespace}/${workload?.kind}/${workload?.name}`;
  const sizing = vpas.filter(({ spec }) => spec?.updatePolicy?.updateMode === "Initial");
  const vpaOf = new Map(sizing.map((vpa) => [key(vpa.metadata.namespace, vpa.spec.targetRef), vpa]));
  const atMost = hpas.filter(({ spec, status }) => status?.desiredReplicas >= spec.maxReplicas);
  const busy = new Set(atMost.map((hpa) => key(hpa.metadata.namespace, hpa.spec.scaleTargetRef)));
  const evictions = candidates.flatMap((pod) => {
    const workload = key(pod.namespace, pod.workload);
    const reason = pod.phase === "Running" && !busy.has(workload) && misfit(pod, vpaOf.get(workload));
    return reason ? [{ podUID: pod.uid, reason, intent: "Restart" }] : [];
  });
  return { evictions };
}

const server = createServer(async (incoming, outgoing) => {
  if (incoming.method !== "POST") return outgoing.end("ok"); // for probes
  try {
    const gzipped = incoming.headers["content-encoding"] === "gzip";
    const request = await json(gzipped ? incoming.pipe(createGunzip()) : incoming);
    const reply = { apiVersion: "descheduler-host.io/v1", kind: "StrategyResponse", uid: request.uid };
    const body = JSON.stringify({ ...reply, ...decide(request) });
    outgoing.writeHead(200, { "Content-Type": "application/json" }).end(body);
  } catch (error) {
    outgoing.writeHead(400, { "Content-Type": "text/plain" }).end(error.message);
  }
});

server.listen(process.env.PORT ?? 8080, process.env.HOST ?? "127.0.0.1");
process.on("SIGTERM", () => server.close());
