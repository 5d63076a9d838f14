package remote

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"gameserver.relay/relay/internal/admin/api"
)

const (
	// AgentSelector picks the Pods of the chart's agents.
	AgentSelector = "app.kubernetes.io/name=relay,app.kubernetes.io/component=agent"

	// agentSuffix is added to the install's name to name its agents' ServiceAccount.
	agentSuffix = "-agent"
)

// Agent is a client of one agent, and what the cluster says about its Pod. An --admin address has only the client.
type Agent struct {
	*api.Client
	Node    string // empty until the Pod is scheduled
	Stopped bool   // its container isn't running, so the client fails at once
	Ready   bool
}

// Agents returns an install's agents on one node, or on all if node is empty. During an upgrade a node has two.
func (c *Cluster) Agents(ctx context.Context, install Install, node string) (agents []Agent, err error) {
	options := metav1.ListOptions{LabelSelector: AgentSelector}
	if node != "" {
		options.FieldSelector = "spec.nodeName=" + node
	}
	pods, err := c.livePods(ctx, install.Namespace, options)
	if err != nil {
		return nil, fmt.Errorf("list the agent Pods: %w", err)
	}
	for _, pod := range pods {
		if pod.Spec.ServiceAccountName == install.Name+agentSuffix {
			agents = append(agents, Agent{c.client(&pod, "agent"), pod.Spec.NodeName, notRunningReason(&pod, "agent") != "", isReady(&pod)})
		}
	}
	return agents, nil
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// NodesOf returns the node of each of a server's Pods, by the Pod's NAMESPACE/NAME. A server has the name
// of its Pod, unless it is a port that several share. Those are found by the addresses of its backends.
func (p Components) NodesOf(ctx context.Context, server string, backends []netip.AddrPort) (map[string]string, error) {
	nodes := map[string]string{}
	namespace, name, _ := strings.Cut(server, "/")
	if p.cluster == nil || name == "" {
		return nodes, nil
	}
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		if pod, err := p.cluster.Core.Pods(namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			return map[string]string{server: pod.Spec.NodeName}, nil
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	pods, err := p.cluster.pods(ctx, namespace, poolLabel)
	for _, pod := range pods {
		for _, ip := range pod.Status.PodIPs {
			if slices.ContainsFunc(backends, func(b netip.AddrPort) bool { return b.Addr().String() == ip.IP }) {
				nodes[namespace+"/"+pod.Name] = pod.Spec.NodeName
			}
		}
	}
	return nodes, err
}
