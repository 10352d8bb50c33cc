// Empties the dearest node whose pods all fit on cheaper ones.
package main

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"time"
)

// These types have only the fields that this strategy reads. An unknown price is 0.
type Request struct {
	UID                   string
	Included              []string
	Nodes                 []Node
	NodeSets              [][]string
	Candidates, OtherPods []Pod
	Outcomes              []struct{ PodUID string }
}

type Node struct {
	Name                   string
	Price                  float64
	Closable               bool
	Allocatable, Requested map[string]int64
}

type Pod struct {
	UID, Node, Phase string
	Owners           []struct{ Kind string }
	Requests         map[string]int64
	EligibleNodes    *int
}

type Object = map[string]any

func decide(request Request) (evictions, groups []Object) {
	stuck, pods := map[string]bool{}, map[string][]Pod{}
	for _, pod := range request.OtherPods {
		staysWithNode := len(pod.Owners) > 0 && (pod.Owners[0].Kind == "DaemonSet" || pod.Owners[0].Kind == "Node")
		stuck[pod.Node] = stuck[pod.Node] || !staysWithNode
	}
	refused := map[string]bool{}
	for _, outcome := range request.Outcomes {
		refused[outcome.PodUID] = true
	}
	for _, pod := range request.Candidates {
		if pod.Phase != "Succeeded" && pod.Phase != "Failed" {
			pod.Requests["pods"] = 1
			pods[pod.Node] = append(pods[pod.Node], pod)
			stuck[pod.Node] = stuck[pod.Node] || refused[pod.UID] || pod.EligibleNodes == nil
		}
	}
	slices.SortStableFunc(request.Nodes, func(a, b Node) int { return cmp.Compare(a.Price, b.Price) })
	for _, node := range slices.Backward(request.Nodes) {
		if node.Closable && !stuck[node.Name] {
			if evictions := place(pods[node.Name], node, request); evictions != nil {
				return evictions, []Object{{"name": node.Name, "pace": "Gradual", "closeNodes": []string{node.Name}}}
			}
		}
	}
	return nil, nil
}

// place puts each pod on the cheapest node that takes it, the largest pod first. It gives nil unless all fit.
func place(pods []Pod, from Node, request Request) (evictions []Object) {
	slices.SortStableFunc(pods, func(a, b Pod) int { return cmp.Compare(b.Requests["cpu"], a.Requests["cpu"]) })
	taken := map[[2]string]int64{}
	for _, pod := range pods {
		found := slices.IndexFunc(request.Nodes, func(node Node) bool {
			fits := node.Price > 0 && node.Price < from.Price
			for resource, amount := range pod.Requests {
				fits = fits && node.Requested[resource]+taken[[2]string{node.Name, resource}]+amount <= node.Allocatable[resource]
			}
			// The host has judged taints, affinity, spread, ports and volumes. Its sets are sorted.
			_, eligible := slices.BinarySearch(request.NodeSets[*pod.EligibleNodes], node.Name)
			return fits && eligible
		})
		if found < 0 {
			return nil
		}
		to := request.Nodes[found]
		for resource, amount := range pod.Requests {
			taken[[2]string{to.Name, resource}] += amount
		}
		reason := fmt.Sprintf("%s costs %g an hour, and %s %g", from.Name, from.Price, to.Name, to.Price)
		evictions = append(evictions, Object{"podUID": pod.UID, "reason": reason, "targetNodes": []string{to.Name}, "group": from.Name})
	}
	return evictions
}

func main() {
	http.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	http.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		var request Request
		var err error
		if r.Header.Get("Content-Encoding") == "gzip" {
			r.Body, err = gzip.NewReader(r.Body)
		}
		if err == nil {
			err = json.NewDecoder(http.MaxBytesReader(w, r.Body, 512<<20)).Decode(&request)
		}
		if err == nil && !(slices.Contains(request.Included, "eligibleNodes") && slices.Contains(request.Included, "otherPods")) {
			err = fmt.Errorf("register with include: [eligibleNodes, otherPods]")
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		evictions, groups := decide(request)
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(Object{
			"apiVersion": "descheduler-host.io/v1", "kind": "StrategyResponse", "uid": request.UID,
			"evictions": evictions, "groups": groups, "replan": true,
		})
	})
	address := net.JoinHostPort(cmp.Or(os.Getenv("HOST"), "127.0.0.1"), cmp.Or(os.Getenv("PORT"), "8080"))
	log.Fatal((&http.Server{Addr: address, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
}
