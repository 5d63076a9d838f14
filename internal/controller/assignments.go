package controller

import (
	"slices"

	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// assignments are the Pods that the agents have been given. They follow the routes, under the route table's lock.
type assignments struct {
	sink     route.AgentSink
	byServer map[discovery.Key][]assignment

	// refs counts who has assigned each Pod. One that is joining a group has both the group's routes and its own.
	refs map[assignment]int
}

type assignment struct{ node, uid string }

func newAssignments(sink route.AgentSink) assignments {
	return assignments{sink: sink, byServer: map[discovery.Key][]assignment{}, refs: map[assignment]int{}}
}

// update replaces the Pods of one server, or of one group.
func (a *assignments) update(server discovery.Key, pods map[discovery.Key]discovery.Pod) {
	var next []assignment
	for key, pod := range pods {
		to := assignment{pod.Placement.Node, string(pod.UID)}
		a.sink.Assign(to.node, route.AgentPod{UID: to.uid, Namespace: key.Namespace, Name: key.Name, Containers: pod.Placement.Containers})
		a.refs[to]++
		next = append(next, to)
	}
	for _, old := range a.byServer[server] {
		if a.refs[old]--; a.refs[old] == 0 {
			delete(a.refs, old)
			a.sink.Unassign(old.node, old.uid)
		}
	}
	if a.byServer[server] = next; next == nil {
		delete(a.byServer, server)
	}
}

// agentPods returns the Pods that a server's or a group's routes reach through an agent.
func agentPods(s *expose.Snapshot) map[discovery.Key]discovery.Pod {
	if !slices.ContainsFunc(s.Strategies, func(st expose.Strategy) bool { return st.UsesAgent(s) }) {
		return nil
	}
	pods := map[discovery.Key]discovery.Pod{}
	add := func(key discovery.Key, pod discovery.Pod) {
		if pod.Placement != nil && !pod.HostNetwork { // a group's own Pod has no placement
			pods[key] = pod
		}
	}
	add(s.Key, s.Pod)
	for _, m := range s.Members {
		add(m.Server.Key, m.Pod)
	}
	return pods
}
