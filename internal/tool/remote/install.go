package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// edgeLabel is the label on an edge Pod whose value is the install's name.
	edgeLabel = "gameserver.relay/edge"

	// peerPortAnnotation has the port on which an edge Pod hears its peers.
	peerPortAnnotation = "gameserver.relay/peer-port"

	// ControllerSelector picks the Pods and the ClusterRoleBindings of the chart's controllers.
	ControllerSelector = "app.kubernetes.io/name=relay,app.kubernetes.io/component=controller"

	// controllerSuffix is added to the install's name to name its controllers' ServiceAccount.
	controllerSuffix = "-controller"
)

// ErrNoEdges says that a search found no edge Pod.
var ErrNoEdges = errors.New("there is no edge Pod")

// Install names one installation of the relay.
type Install struct{ Namespace, Name string }

func (i Install) String() string { return i.Namespace + "/" + i.Name }

// EdgeSelector picks the install's edge Pods, or every install's if it has no name.
func (i Install) EdgeSelector() string { return strings.TrimSuffix(edgeLabel+"="+i.Name, "=") }

// Only returns the only install in a non-empty list, or an error that says how to choose one.
func Only(installs []Install) (Install, error) {
	if len(installs) == 1 {
		return installs[0], nil
	}
	var choices strings.Builder
	for _, i := range installs {
		choices.WriteString("\n  --relay-namespace " + i.Namespace + " --name " + i.Name)
	}
	return Install{}, fmt.Errorf("there are %d installs, so pass one of:%s", len(installs), &choices)
}

// Installs returns at least one install that matches the flags, or an error. Pods are trusted as
// evidence of an install only in a namespace that the user has named.
func (f *Flags) Installs(ctx context.Context) (installs []Install, err error) {
	cluster, err := f.Cluster()
	if err != nil {
		return nil, err
	}
	if len(validation.IsValidLabelValue(f.Name)) > 0 {
		return nil, fmt.Errorf("--name %.80q: no install can have that name", f.Name)
	}
	if f.namespace() == "" {
		return cluster.discover(ctx, f.Name)
	}
	pods, err := cluster.edgePods(ctx, Install{f.namespace(), f.Name})
	if errors.Is(err, ErrNoEdges) {
		if installs = cluster.installsOfControllers(ctx, f.namespace(), f.Name); installs != nil {
			return installs, nil
		}
	}
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if i := (Install{pod.Namespace, pod.Labels[edgeLabel]}); !slices.Contains(installs, i) {
			installs = append(installs, i)
		}
	}
	return installs, nil
}

// installsOfControllers finds the installs of a namespace that has no edges.
func (c *Cluster) installsOfControllers(ctx context.Context, namespace, wanted string) (installs []Install) {
	pods, _ := c.pods(ctx, namespace, ControllerSelector) // the caller has a better error
	for _, pod := range pods {
		name, ours := strings.CutSuffix(pod.Spec.ServiceAccountName, controllerSuffix)
		if i := (Install{namespace, name}); ours && (wanted == "" || name == wanted) && !slices.Contains(installs, i) {
			installs = append(installs, i)
		}
	}
	return installs
}

// edgePods returns at least one Pod, or an error.
func (c *Cluster) edgePods(ctx context.Context, i Install) ([]corev1.Pod, error) {
	pods, err := c.pods(ctx, i.Namespace, i.EdgeSelector())
	if err != nil {
		return nil, fmt.Errorf("list the edge Pods: %w", err)
	}
	if len(pods) == 0 {
		return nil, fmt.Errorf("%w with the label %s in the namespace %s: for an edge that the chart didn't install, pass --admin HOST:PORT", ErrNoEdges, i.EdgeSelector(), i.Namespace)
	}
	return pods, nil
}

// pods returns the matching Pods, sorted by name. It leaves out those that have ended, such as evicted
// Pods, which stay until they are garbage collected.
func (c *Cluster) pods(ctx context.Context, namespace, selector string) ([]corev1.Pod, error) {
	return c.livePods(ctx, namespace, metav1.ListOptions{LabelSelector: selector})
}

func (c *Cluster) livePods(ctx context.Context, namespace string, options metav1.ListOptions) ([]corev1.Pod, error) {
	list, err := c.Core.Pods(namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	}), nil
}
