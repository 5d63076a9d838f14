package discovery

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Inspected is a server as the controller sees it, with the further details that `relay check` shows.
type Inspected struct {
	*Server
	Pod Pod

	Labels    labels.Set
	State     string      // a GameServer's status.state
	KruiseSet string      // the GameServerSet that created it, whatever its network type
	PodObject *corev1.Pod // nil if there is none
}

// Inspect reads the server of that name, of any kind and opted in or not. It returns nil if there is none.
func Inspect(ctx context.Context, o Options, key Key) (*Inspected, error) {
	o.Kruise, o.Pods = true, true
	var found *Inspected
	pod, err := o.Core.Pods(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err == nil {
		p := o.reducePodServer(pod)
		found = &Inspected{Server: p.server, Pod: p.pod, Labels: pod.Labels, KruiseSet: pod.Labels[kruiseSetLabel], PodObject: pod}
		if o.selects(pod) {
			return found, nil
		}
	} else if !apierrors.IsNotFound(err) {
		return nil, ignoreNotFound(PlainPod.Name, key, err)
	}

	u, err := o.Dynamic.Resource(GameServer.Resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err) && found != nil && found.Labels[GameServer.PodLabel] == "":
		return found, nil // a plain Pod can be inspected without rights to GameServers
	case err != nil:
		return found, ignoreNotFound(GameServer.Name, key, err)
	}
	gs := &Inspected{Server: o.reduceGameServer(u), Labels: u.GetLabels()}
	if status, ok := u.Object["status"].(map[string]any); ok {
		gs.State, _ = status["state"].(string)
	}
	if found != nil {
		gs.Pod, gs.PodObject = o.reducePod(pod), pod
	}
	return gs, nil
}
