// Moves a whole gang when one of its pods is on a cordoned node.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Request gives the args a type. The rest is in wire.go.
type Request struct {
	StrategyRequest
	Args struct{ GangLabel string } `json:"args"`
}

func decide(request Request) (StrategyResponse, error) {
	reply := StrategyResponse{APIVersion: "descheduler-host.io/v1", Kind: "StrategyResponse", UID: request.UID}
	cordoned := map[string]bool{}
	for _, node := range request.Nodes {
		cordoned[node.Name] = node.Unschedulable
	}
	gangs := byGang(request.Candidates, request.Args.GangLabel)
	protected := byGang(request.OtherPods, request.Args.GangLabel)
	for _, name := range slices.Sorted(maps.Keys(gangs)) {
		members := gangs[name]
		first := slices.IndexFunc(members, func(pod Pod) bool { return cordoned[pod.Node] })
		if first < 0 {
			continue
		}
		if !slices.Contains(request.Capabilities, "groups") {
			return reply, errors.New("this host has no groups, so it could move half a gang; upgrade it")
		}
		for _, needed := range []string{"otherPods", "unreadyNodes", "eligibleNodes"} {
			if !slices.Contains(request.Included, needed) {
				return reply, errors.New("register with include: [otherPods, unreadyNodes, eligibleNodes]")
			}
		}
		// The host keeps a group whole, but only the strategy knows who belongs to it.
		if held := protected[name]; held != nil {
			reply.Warnings = append(reply.Warnings, fmt.Sprintf("gang %s stays, since %s is protected", name, held[0].Name))
			continue
		}
		// A gang that cannot start again is better left running.
		stranded := slices.IndexFunc(members, func(pod Pod) bool {
			return cordoned[pod.Node] && pod.EligibleNodes != nil && len(request.NodeSets[*pod.EligibleNodes]) == 0
		})
		if stranded >= 0 {
			reply.Warnings = append(reply.Warnings, fmt.Sprintf("gang %s stays, since no node suits %s", name, members[stranded].Name))
			continue
		}
		reason := fmt.Sprintf("gang %s has a pod on %s, which is cordoned", name, members[first].Node)
		reply.Groups = append(reply.Groups, Group{Name: name, Pace: PaceTogether, Reason: reason})
		for _, pod := range members {
			// A member on a good node may well come back to it.
			intent := IntentRestart
			if cordoned[pod.Node] {
				intent = IntentMove
			}
			reply.Evictions = append(reply.Evictions, Decision{PodUID: pod.UID, Reason: reason, Intent: intent, Group: name})
		}
	}
	return reply, nil
}

// byGang files the pods that have not ended under "namespace/gang".
func byGang(pods []Pod, label string) map[string][]Pod {
	gangs := map[string][]Pod{}
	for _, pod := range pods {
		if gang := pod.Labels[label]; gang != "" && !pod.Terminating && pod.Phase != "Succeeded" && pod.Phase != "Failed" {
			name := pod.Namespace + "/" + gang
			gangs[name] = append(gangs[name], pod)
		}
	}
	return gangs
}

func main() {
	serve(func(body []byte) (any, error) {
		var request Request
		request.Args.GangLabel = "scheduling.x-k8s.io/pod-group"
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		return decide(request)
	})
}
