import { serve } from "./serve.mjs";

function decide({ args, candidates }) {
  const maxRestarts = args.maxRestarts ?? 5;
  return candidates.flatMap((pod) => {
    const restarts = pod.containers.reduce((sum, container) => sum + container.restartCount, 0);
    if (restarts <= maxRestarts) return [];
    return [{ podUID: pod.uid, reason: `${restarts} restarts`, intent: "Restart" }];
  });
}

serve((request) => {
  const { apiVersion, uid } = request;
  return { apiVersion, kind: "StrategyResponse", uid, evictions: decide(request) };
});
