package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

// Request has only the fields that this strategy reads.
type Request struct {
	UID        string
	Args       struct{ MaxRestarts int }
	Candidates []struct {
		UID        string
		Containers []struct{ RestartCount int }
	}
}

type Decision struct {
	PodUID string `json:"podUID"`
	Reason string `json:"reason"`
	Intent string `json:"intent"`
}

func decide(request Request) (decisions []Decision) {
	for _, pod := range request.Candidates {
		restarts := 0
		for _, container := range pod.Containers {
			restarts += container.RestartCount
		}
		if restarts > request.Args.MaxRestarts {
			decisions = append(decisions, Decision{pod.UID, fmt.Sprint(restarts, " restarts"), "Restart"})
		}
	}
	return decisions
}

func main() {
	http.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	http.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		var request Request
		request.Args.MaxRestarts = 5
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 512<<20)).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(map[string]any{
			"apiVersion": "descheduler-host.io/v1",
			"kind":       "StrategyResponse",
			"uid":        request.UID,
			"evictions":  decide(request),
		})
	})
	address := net.JoinHostPort(cmp.Or(os.Getenv("HOST"), "127.0.0.1"), cmp.Or(os.Getenv("PORT"), "8080"))
	log.Print("serving TemplateName at ", address)
	log.Fatal((&http.Server{Addr: address, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
}
