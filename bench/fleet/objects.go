package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"gameserver.relay/relay/test/kube"
)

var (
	//go:embed gameserver.yaml
	gameServerYAML []byte
	//go:embed pod.yaml
	podYAML []byte
)

// gameServer is a whole object, decoded no further than the stand-in needs.
type gameServer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec"`
	Status            kube.Object     `json:"status"`
}

type relayPort struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Port  uint16
		Owner struct{ Name string }
	}
}

// templates are what every server's objects are made from.
type templates struct {
	server gameServer
	pod    corev1.Pod
}

func (t *templates) load() error {
	return errors.Join(yaml.UnmarshalStrict(gameServerYAML, &t.server), yaml.UnmarshalStrict(podYAML, &t.pod))
}

func (t *templates) newServer(name string) *gameServer {
	gs := t.server
	gs.Name = name
	return &gs
}

func (t *templates) newPod(owner *gameServer) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: *t.pod.ObjectMeta.DeepCopy(), Spec: t.pod.Spec}
	pod.Name, pod.Spec.Hostname, pod.Labels["agones.dev/gameserver"] = owner.Name, owner.Name, owner.Name
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	return pod
}

func (t *templates) running(ip netip.Addr) corev1.PodStatus {
	status := t.pod.Status
	status.PodIP, status.PodIPs = ip.String(), []corev1.PodIP{{IP: ip.String()}}
	return status
}

// placement is what Agones adds to a server's status on reaching Scheduled.
func placement(pod *corev1.Pod) kube.Object {
	return kube.Object{
		"nodeName": pod.Spec.NodeName,
		"address":  pod.Status.HostIP,
		"ports":    []kube.Object{{"name": "game", "port": gamePort}},
		"addresses": []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: pod.Status.HostIP},
			{Type: corev1.NodeHostName, Address: pod.Spec.NodeName},
			{Type: "PodIP", Address: pod.Status.PodIP},
		},
	}
}
