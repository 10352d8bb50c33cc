package main

import (
	"encoding/json"
	"fmt"
)

// Request gives the args a type. The rest is in wire.go.
type Request struct {
	StrategyRequest
	Args struct{ MaxRestarts int64 } `json:"args"`
}

func decide(request Request) (decisions []Decision) {
	for _, pod := range request.Candidates {
		var restarts int64
		for _, container := range pod.Containers {
			restarts += container.RestartCount
		}
		if restarts > request.Args.MaxRestarts {
			decisions = append(decisions, Decision{PodUID: pod.UID, Reason: fmt.Sprint(restarts, " restarts"), Intent: IntentRestart})
		}
	}
	return decisions
}

func main() {
	serve(func(body []byte) (any, error) {
		var request Request
		request.Args.MaxRestarts = 5
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		return StrategyResponse{
			APIVersion: "descheduler-host.io/v1", Kind: "StrategyResponse", UID: request.UID, Evictions: decide(request),
		}, nil
	})
}
