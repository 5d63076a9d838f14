package controller

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	apply "k8s.io/client-go/applyconfigurations/core/v1"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

const (
	installLabel = discovery.Prefix + "install" // on our Services
	edgeLabel    = discovery.Prefix + "edge"    // on the pods that they select

	// portsAnnotation is the stretch of its pool that a Service was made for.
	portsAnnotation = discovery.Prefix + "ports"
)

// service is one of our LoadBalancer Services, as it is in the cluster.
type service struct {
	front
	name, pool string
	class      string
	deleting   bool
	applied    digest // of the fields that are still as we applied them
}

type digest [sha256.Size]byte

func digestOf(s *apply.ServiceApplyConfiguration) digest {
	data, _ := json.Marshal(s) // plain data can't fail
	return sha256.Sum256(data)
}

func serviceName(install, pool string, number int) string {
	return fmt.Sprintf("%s-%s-%d", install, pool, number)
}

var serviceSuffix = regexp.MustCompile(`^-(.+)-[0-9]+$`)

// reduceService takes the pool from the name, which unlike a label can't be
// edited. A Service that we didn't name has none.
func reduceService(install string, s *corev1.Service) service {
	out := service{name: s.Name, deleting: s.DeletionTimestamp != nil}
	if match := serviceSuffix.FindStringSubmatch(strings.TrimPrefix(s.Name, install)); match != nil {
		out.pool = match[1]
	}
	if s.Spec.LoadBalancerClass != nil {
		out.class = *s.Spec.LoadBalancerClass
	}
	var err error
	if out.ports, err = route.ParsePortRange(s.Annotations[portsAnnotation]); err != nil && len(s.Spec.Ports) > 0 {
		byNumber := func(a, b corev1.ServicePort) int { return cmp.Compare(a.Port, b.Port) }
		out.ports = route.PortRange{First: uint16(slices.MinFunc(s.Spec.Ports, byNumber).Port), Last: uint16(slices.MaxFunc(s.Spec.Ports, byNumber).Port)}
	}
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		if address := cmp.Or(ingress.IP, ingress.Hostname); address != "" && !slices.Contains(out.addresses, address) {
			out.addresses = append(out.addresses, address)
		}
	}
	// A field that someone else has changed or removed is no longer ours, so
	// this differs from what we want exactly when there is something to apply.
	if ours, err := apply.ExtractService(s, fieldManager); err == nil {
		out.applied = digestOf(ours)
	}
	return out
}

// wantService lists every port of the stretch, in use or not. Some providers
// interrupt traffic when the list changes.
func wantService(o *Options, pool *Pool, name, class string, ports route.PortRange) *apply.ServiceApplyConfiguration {
	settings := &pool.Service
	spec := settings.spec(class).WithSelector(map[string]string{edgeLabel: o.Name})
	for i := range ports.Len() {
		for _, p := range pool.Protocols {
			spec.WithPorts(servicePort(fmt.Sprintf("%s-%d", p, ports.At(i)), p, ports.At(i)))
		}
	}
	if settings.PingPort != 0 && ports.Contains(pool.Ports.First) {
		spec.WithPorts(servicePort("ping", route.UDP, settings.PingPort))
	}
	return apply.Service(name, o.Namespace).WithSpec(spec).
		WithLabels(settings.Labels).WithLabels(map[string]string{installLabel: o.Name, discovery.PoolLabel: pool.Name}).
		WithAnnotations(settings.Annotations).WithAnnotations(map[string]string{portsAnnotation: ports.String()})
}

// spec has no selector or ports yet.
func (s *ServiceSettings) spec(class string) *apply.ServiceSpecApplyConfiguration {
	spec := apply.ServiceSpec().
		WithType(corev1.ServiceTypeLoadBalancer).
		WithExternalTrafficPolicy(corev1.ServiceExternalTrafficPolicy(s.TrafficPolicy)).
		WithAllocateLoadBalancerNodePorts(s.NodePorts)
	if class != "" {
		spec.WithLoadBalancerClass(class)
	}
	for _, prefix := range s.SourceRanges {
		spec.WithLoadBalancerSourceRanges(prefix.String())
	}
	for _, family := range s.IPFamilies {
		spec.WithIPFamilies(corev1.IPFamily(family)).WithIPFamilyPolicy(corev1.IPFamilyPolicySingleStack)
	}
	if len(s.IPFamilies) > 1 {
		spec.WithIPFamilyPolicy(corev1.IPFamilyPolicyRequireDualStack)
	}
	return spec
}

func servicePort(name string, p route.Protocol, port uint16) *apply.ServicePortApplyConfiguration {
	return apply.ServicePort().WithName(name).WithProtocol(corev1.Protocol(p.Upper())).WithPort(int32(port)).WithTargetPort(intstr.FromInt32(int32(port)))
}
