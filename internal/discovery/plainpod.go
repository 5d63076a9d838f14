package discovery

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/internal/route"
)

// PlainPod is the kind of a server that has no object but its Pod.
var PlainPod = &Kind{Name: "Pod", Resource: corev1.SchemeGroupVersion.WithResource("pods"), PodLabel: "statefulset.kubernetes.io/pod-name"}

// defaultContainerAnnotation is set by service meshes that put their own container first.
const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// podServer is a Pod that is itself a server.
type podServer struct {
	server *Server
	pod    Pod
}

func (o *Options) reducePodServer(pod *corev1.Pod) podServer {
	p := o.reducePod(pod)
	p.Owner = p.UID
	s := newServer(PlainPod, pod)
	s.readMetadata(pod.Labels, pod.Annotations, nil)
	switch {
	case p.Finished:
		s.Phase = Ended
	case len(p.IPs) == 0:
		s.Phase = Starting
	default:
		s.Phase = Allocated // nothing allocates a plain Pod, so forward-when must not keep it closed
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "StatefulSet" {
		s.StableName = true // also under OpenKruise's Advanced StatefulSet
		if owner.APIVersion == statefulSet.APIVersion() {
			s.Workload = Workload{statefulSet.Name, owner.Name}
		}
	}
	s.Unlabelled = pod.Labels[PlainPod.PodLabel] != pod.Name
	s.SelfTest = o.isSelfTest(pod)
	if o.Kruise && isKruise(pod) {
		s.readKruise(pod)
	} else if !o.Pods && !s.SelfTest {
		s.Pool = ""
	}
	if s.Ports == nil {
		s.readContainerPorts(pod)
	}
	if s.Kind != KruisePod && kruiseStatusHas(pod.Annotations[KruisePod.StatusAnnotation], s.Published.Endpoint) {
		s.FormerKind = KruisePod
	}
	return podServer{s, p}
}

// readContainerPorts reads a Pod's container ports. They are ambiguous unless all have the same number
// and belong to the main container.
func (s *Server) readContainerPorts(pod *corev1.Pod) {
	main := max(0, slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return c.Name == pod.Annotations[defaultContainerAnnotation]
	}))
	for i, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			for _, protocol := range protocolsOf(cmp.Or(string(port.Protocol), "TCP")) {
				s.Ports = append(s.Ports, Port{Name: port.Name, Protocol: protocol, Number: uint16(port.ContainerPort)})
				s.PortsAmbiguous = s.PortsAmbiguous || i != main || s.Ports[0].Number != uint16(port.ContainerPort)
			}
		}
	}
}

// protocolsOf returns nil for an unknown protocol name.
func protocolsOf(name string) []route.Protocol {
	if name == route.SCTP.Upper() {
		return []route.Protocol{route.SCTP}
	}
	protocols, _ := route.ParseProtocols(name)
	return protocols
}
