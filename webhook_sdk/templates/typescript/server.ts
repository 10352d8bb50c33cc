import { serve } from "./serve.mjs";
import type { Decision, StrategyRequest, StrategyResponse } from "./wire.ts";

function* decide({ args, candidates }: StrategyRequest): Generator<Decision> {
  const { maxRestarts = 5 } = args as { maxRestarts?: number };
  for (const pod of candidates) {
    const restarts = pod.containers.reduce((sum, container) => sum + container.restartCount, 0);
    if (restarts > maxRestarts) yield { podUID: pod.uid, reason: `${restarts} restarts`, intent: "Restart" };
  }
}

serve((request: StrategyRequest): StrategyResponse => {
  const { apiVersion, uid } = request;
  return { apiVersion, kind: "StrategyResponse", uid, evictions: [...decide(request)] };
});
