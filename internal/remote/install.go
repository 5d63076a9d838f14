package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// edgeLabel has the install's name, on each of its edge Pods.
const edgeLabel = "gameserver.relay/edge"

// ErrNoEdges says that a search found no edge Pod.
var ErrNoEdges = errors.New("there is no edge Pod")

// Install names one installation of the relay.
type Install struct{ Namespace, Name string }

func (i Install) String() string { return i.Namespace + "/" + i.Name }

// EdgeSelector picks the install's edge Pods, or every install's if it has no name.
func (i Install) EdgeSelector() string { return strings.TrimSuffix(edgeLabel+"="+i.Name, "=") }

// Install returns the one install that the flags allow.
func (f *Flags) Install(ctx context.Context) (Install, error) {
	installs, err := f.Installs(ctx)
	if err != nil {
		return Install{}, err
	}
	return Only(installs)
}

// Only returns the one install of a list that isn't empty, or says how to choose.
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

// Installs returns those that have an edge Pod and that the flags allow, which is at least one.
func (f *Flags) Installs(ctx context.Context) (installs []Install, err error) {
	cluster, err := f.Cluster()
	if err != nil {
		return nil, err
	}
	if len(validation.IsValidLabelValue(f.Name)) > 0 {
		return nil, fmt.Errorf("--name %.80q: no install can have that name", f.Name)
	}
	wanted := Install{f.namespace(), f.Name}
	pods, err := cluster.edgePods(ctx, wanted)
	if apierrors.IsForbidden(err) && wanted.Namespace == metav1.NamespaceAll {
		if pods, _ = cluster.edgePods(ctx, Install{cluster.Namespace, f.Name}); len(pods) == 0 {
			return nil, fmt.Errorf("pass --relay-namespace, since you may not search the cluster for the install: %w", err)
		}
	} else if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if i := (Install{pod.Namespace, pod.Labels[edgeLabel]}); !slices.Contains(installs, i) {
			installs = append(installs, i)
		}
	}
	return installs, nil
}

// edgePods returns at least one Pod, or an error. They come in the order of their names.
func (c *Cluster) edgePods(ctx context.Context, i Install) ([]corev1.Pod, error) {
	list, err := c.Core.Pods(i.Namespace).List(ctx, metav1.ListOptions{LabelSelector: i.EdgeSelector()})
	if err != nil {
		return nil, fmt.Errorf("list the edge Pods: %w", err)
	}
	// An evicted Pod stays until it is collected, and is no edge any more.
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	})
	if len(pods) > 0 {
		return pods, nil
	}
	where := "any namespace"
	if i.Namespace != metav1.NamespaceAll {
		where = "the namespace " + i.Namespace
	}
	return nil, fmt.Errorf("%w with the label %s in %s: for an edge that the chart didn't install, pass --admin HOST:PORT", ErrNoEdges, i.EdgeSelector(), where)
}
