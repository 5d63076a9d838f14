package discovery

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Inspected is one server as a controller would read it, with more that a person would look at.
type Inspected struct {
	*Server
	Pod Pod

	Labels    labels.Set
	State     string      // Agones's
	KruiseSet string      // the GameServerSet that made it, whatever its network type
	WholePod  *corev1.Pod // nil if there is none
}

// Inspect reads the server of that name, of any kind and opted in or not. It returns nil if there is none.
func Inspect(ctx context.Context, o Options, key Key) (*Inspected, error) {
	o.Kruise, o.Pods = true, true
	var found *Inspected
	pod, err := o.Core.Pods(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err == nil {
		p := o.reducePodServer(pod)
		found = &Inspected{Server: p.server, Pod: p.pod, Labels: pod.Labels, KruiseSet: pod.Labels[kruiseSetLabel], WholePod: pod}
		if o.selects(pod) {
			return found, nil
		}
	} else if !apierrors.IsNotFound(err) {
		return nil, unlessGone(PlainPod.Name, key, err)
	}

	u, err := o.Dynamic.Resource(GameServer.Resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err) && found != nil && found.Labels[GameServer.PodLabel] == "":
		return found, nil // whoever runs no Agones needs no right to it
	case err != nil:
		return found, unlessGone(GameServer.Name, key, err)
	}
	gs := &Inspected{Server: o.reduceGameServer(u), Labels: u.GetLabels()}
	if status, ok := u.Object["status"].(map[string]any); ok {
		gs.State, _ = status["state"].(string)
	}
	if found != nil {
		gs.Pod, gs.WholePod = reducePod(pod), pod
	}
	return gs, nil
}
