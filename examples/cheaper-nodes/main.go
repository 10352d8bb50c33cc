// Empties the dearest node whose pods all fit on cheaper ones.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// price is 0 for a node whose price is unknown.
func price(node Node) float64 {
	if node.Price == nil {
		return 0
	}
	return *node.Price
}

func decide(request StrategyRequest) ([]Decision, []Group) {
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
	slices.SortStableFunc(request.Nodes, func(a, b Node) int { return cmp.Compare(price(a), price(b)) })
	for _, node := range slices.Backward(request.Nodes) {
		if node.Closable && !stuck[node.Name] {
			if evictions := place(pods[node.Name], node, request); evictions != nil {
				return evictions, []Group{{Name: node.Name, Pace: PaceGradual, CloseNodes: []string{node.Name}}}
			}
		}
	}
	return nil, nil
}

// place puts each pod on the cheapest node that takes it, the largest pod first. It gives nil unless all fit.
func place(pods []Pod, from Node, request StrategyRequest) (evictions []Decision) {
	slices.SortStableFunc(pods, func(a, b Pod) int { return cmp.Compare(b.Requests["cpu"], a.Requests["cpu"]) })
	taken := map[[2]string]int64{}
	for _, pod := range pods {
		found := slices.IndexFunc(request.Nodes, func(node Node) bool {
			fits := price(node) > 0 && price(node) < price(from)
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
		reason := fmt.Sprintf("%s costs %g an hour, and %s %g", from.Name, price(from), to.Name, price(to))
		evictions = append(evictions, Decision{PodUID: pod.UID, Reason: reason, TargetNodes: OnlyNodes(to.Name), Group: from.Name})
	}
	return evictions
}

func main() {
	serve(func(body []byte) (any, error) {
		var request StrategyRequest
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		if !slices.Contains(request.Included, "eligibleNodes") || !slices.Contains(request.Included, "otherPods") {
			return nil, errors.New("register with include: [eligibleNodes, otherPods]")
		}
		evictions, groups := decide(request)
		return StrategyResponse{
			APIVersion: "descheduler-host.io/v1", Kind: "StrategyResponse", UID: request.UID,
			Evictions: evictions, Groups: groups, Replan: true,
		}, nil
	})
}
