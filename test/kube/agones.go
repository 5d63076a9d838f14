package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Object is a JSON object.
type Object = map[string]any

// Port is an entry of a GameServer's spec.ports.
type Port struct {
	Name          string `json:"name,omitempty"`
	PortPolicy    string `json:"portPolicy,omitempty"`
	Protocol      string `json:"protocol,omitempty"`
	ContainerPort int    `json:"containerPort,omitempty"`
	HostPort      int    `json:"hostPort,omitempty"`
}

// GameServer describes one to create.
type GameServer struct {
	metav1.ObjectMeta
	Ports []Port
	State string
}

// CreateGameServer creates the object, without its Pod.
func (c Client) CreateGameServer(ctx context.Context, gs GameServer) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(Object{
		"apiVersion": "agones.dev/v1",
		"kind":       "GameServer",
		"metadata":   gs.ObjectMeta,
		"spec": Object{
			"ports":    gs.Ports,
			"template": Object{"spec": Object{"containers": []Object{{"name": "game", "image": "game"}}}},
		},
		"status": Object{"state": gs.State},
	})
	if err != nil {
		return nil, err
	}
	var u unstructured.Unstructured
	if err := u.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	return c.Dynamic.Resource(GameServers).Namespace(gs.Namespace).Create(ctx, &u, metav1.CreateOptions{})
}

// PatchGameServer merges patch into a GameServer.
func (c Client) PatchGameServer(ctx context.Context, gs metav1.Object, patch Object) error {
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = c.Dynamic.Resource(GameServers).Namespace(gs.GetNamespace()).Patch(ctx, gs.GetName(), types.MergePatchType, data, metav1.PatchOptions{})
	}
	return err
}

// PodFor returns the Pod that Agones would create for a GameServer.
func PodFor(gs *unstructured.Unstructured) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       gs.GetNamespace(),
			Name:            gs.GetName(),
			Labels:          map[string]string{"agones.dev/role": "gameserver", "agones.dev/gameserver": gs.GetName()},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(gs, gs.GroupVersionKind())},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "game", Image: "game"}}},
	}
}

// SetPodStatus does what the kubelet would.
func (c Client) SetPodStatus(ctx context.Context, pod metav1.Object, phase corev1.PodPhase, ips ...string) error {
	var list []Object
	for _, ip := range ips {
		list = append(list, Object{"ip": ip})
	}
	data, err := json.Marshal(Object{"status": Object{"phase": phase, "podIP": ips[0], "podIPs": list}})
	if err == nil {
		_, err = c.CoreV1().Pods(pod.GetNamespace()).Patch(ctx, pod.GetName(), types.MergePatchType, data, metav1.PatchOptions{}, "status")
	}
	return err
}
