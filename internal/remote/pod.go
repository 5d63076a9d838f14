package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gameserver.relay/relay/internal/admin/api"
)

// ErrNotRunning is why calls fail to an edge whose Pod doesn't run.
var ErrNotRunning = errors.New("the Pod isn't running")

// Edge is the way to one edge Pod.
type Edge struct {
	*api.Client
	Deleting bool
}

// Edges returns each of an install's edge Pods, draining ones included.
func (c *Cluster) Edges(ctx context.Context, install Install) (edges []Edge, err error) {
	pods, err := c.edgePods(ctx, install)
	for _, pod := range pods {
		edges = append(edges, Edge{api.NewClient(pod.Name, c.dialer(&pod)), pod.DeletionTimestamp != nil})
	}
	return edges, err
}

func (c *Cluster) dialer(pod *corev1.Pod) api.Dialer {
	edge := edgeContainer(pod)
	namespace, name, port, stopped := pod.Namespace, pod.Name, adminPort(edge), whyStopped(pod, edge.Name)
	return func(ctx context.Context) (net.Conn, error) {
		if stopped != "" {
			return nil, fmt.Errorf("%w (%s)", ErrNotRunning, stopped)
		}
		return c.forward(ctx, namespace, name, port)
	}
}

// edgeContainer looks past any that a service mesh has put first.
func edgeContainer(pod *corev1.Pod) corev1.Container {
	for _, container := range pod.Spec.Containers {
		if container.Name == "edge" {
			return container
		}
	}
	return pod.Spec.Containers[0]
}

// adminPort reads the arguments, because a host-network edge declares no ports.
func adminPort(edge corev1.Container) string {
	addr := localAdmin
	for i, arg := range edge.Args {
		if value, ok := strings.CutPrefix(arg, "--admin="); ok {
			addr = value
		} else if i > 0 && edge.Args[i-1] == "--admin" {
			addr = arg
		}
	}
	return addr[strings.LastIndexByte(addr, ':')+1:]
}

// whyStopped returns what kubectl would show as the Pod's status, or nothing if the container runs.
func whyStopped(pod *corev1.Pod, container string) string {
	for _, status := range pod.Status.ContainerStatuses {
		switch state := status.State; {
		case status.Name != container:
		case state.Waiting != nil:
			return cmp.Or(state.Waiting.Reason, "Waiting")
		case state.Terminated != nil:
			return cmp.Or(state.Terminated.Reason, "Terminated")
		}
	}
	if pod.Status.Phase != corev1.PodRunning {
		return string(cmp.Or(pod.Status.Phase, corev1.PodPending))
	}
	return ""
}
