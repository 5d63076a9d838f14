package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestEdgesMayPingTheirServers(t *testing.T) {
	const name = "net.ipv4.ping_group_range"
	sysctls := func(values string) []corev1.Sysctl {
		return render(t, values).pod(t, "edge").Spec.SecurityContext.Sysctls
	}
	assert.Equal(t, []corev1.Sysctl{{Name: name, Value: "0 2147483647"}}, sysctls(""))
	assert.Equal(t, []corev1.Sysctl{{Name: name, Value: "5 5"}}, sysctls(`edge: {podSecurityContext: {sysctls: [{name: `+name+`, value: "5 5"}]}}`))
	assert.Empty(t, sysctls(hostNetwork), "the API server would refuse the Pod")
	assert.Empty(t, sysctls(`edge: {pingBackends: false}`))
	assert.Contains(t, render(t, `edge: {pingBackends: false}`).args(t, "edge"), "--ping-backends=false")
}
