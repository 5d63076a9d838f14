package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"gameserver.relay/relay/internal/controller"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/remote"
)

const (
	defaultInstall = "relay"

	// staleLease is far more than a leader takes to renew, since this machine's clock may be off.
	staleLease = 2 * time.Minute
)

// install is the one that should serve the server. Its namespace is empty while that is unknown.
type install struct {
	remote.Install
	settings *settings // nil unless the chart made it, and we may read that
	err      error     // why its edges weren't found
}

// settings is what is needed here of the config file that the chart writes. It is
// read leniently, since the install may be of another release than this command.
type settings struct {
	Agones           bool                    `json:"agones"`
	Kruise           bool                    `json:"kruise"`
	Pods             bool                    `json:"pods"`
	AllowHostNetwork bool                    `json:"allow-host-network"`
	Selector         string                  `json:"selector"`
	WatchNamespaces  []string                `json:"watch-namespace"`
	Pools            map[string]poolSettings `json:"pools"`
}

type poolSettings struct {
	Addresses    []string `json:"public-addresses"`
	TokenSize    int      `json:"token-size"`
	TokenAt      string   `json:"token-at"`
	NameTemplate string   `json:"name-template"`
}

// poolOf returns the pool that a server asks for, or that the selector puts it in.
func (s *settings) poolOf(server *discovery.Inspected) string {
	if s == nil || server.Pool != "" || server.Kind != discovery.GameServer || s.Selector == "" {
		return server.Pool
	}
	if selector, err := labels.Parse(s.Selector); err == nil && selector.Matches(server.Labels) {
		return discovery.DefaultPool
	}
	return ""
}

func (s *settings) pool(name string) (p poolSettings, known bool) {
	if s != nil {
		p, known = s.Pools[name]
	}
	return p, known
}

func (s *settings) watches(namespace string) bool {
	return len(s.WatchNamespaces) == 0 || slices.Contains(s.WatchNamespaces, namespace)
}

// findInstall fails only if there are several that the server could belong to. Anybody can
// label a Pod as an edge, so the namespace of the server's RelayPort counts first.
func (c *checker) findInstall(ctx context.Context) (install, error) {
	named := install{Install: remote.Install{Namespace: c.Remote.RelayNamespace, Name: cmp.Or(c.Remote.Name, defaultInstall)}}
	var found []remote.Install
	if len(c.Remote.Admin) == 0 {
		found, named.err = c.Remote.Installs(ctx)
	}
	if len(c.held) > 0 {
		named.Namespace = c.held[0].Namespace
		found = slices.DeleteFunc(found, func(i remote.Install) bool { return !slices.ContainsFunc(c.held, heldIn(i.Namespace)) })
	}
	if len(found) == 0 {
		if len(c.held) > 0 {
			named.err = nil // there is somewhere to look now
		}
		named.settings = c.readSettings(ctx, named.Install)
		return named, nil
	}
	var candidates []install
	for _, i := range found {
		candidates = append(candidates, install{Install: i, settings: c.readSettings(ctx, i)})
	}
	owners := slices.DeleteFunc(slices.Clone(candidates), func(i install) bool {
		_, has := i.settings.pool(i.settings.poolOf(c.server))
		return !has
	})
	if len(owners) > 1 {
		owners = slices.DeleteFunc(owners, func(i install) bool { return !i.settings.watches(c.Server.Namespace) })
	}
	if len(owners) == 1 {
		return owners[0], nil
	}
	_, err := remote.Only(found)
	return candidates[0], err
}

func heldIn(namespace string) func(controller.Holding) bool {
	return func(h controller.Holding) bool { return h.Namespace == namespace }
}

func (c *checker) readSettings(ctx context.Context, i remote.Install) *settings {
	if i.Namespace == "" {
		return nil
	}
	var s settings
	file, err := c.cluster.Core.ConfigMaps(i.Namespace).Get(ctx, i.Name+"-controller", metav1.GetOptions{})
	if err != nil || yaml.Unmarshal([]byte(file.Data["relay.yaml"]), &s) != nil || len(s.Pools) == 0 {
		return nil
	}
	for name, pool := range s.Pools {
		pool.Addresses, _ = c.ParseHosts(strings.Join(pool.Addresses, ",")) // none, if the controller would refuse them
		s.Pools[name] = pool
	}
	return &s
}

// leaderless reports whether the install is known to have no controller at work.
func (c *checker) leaderless(ctx context.Context) bool {
	if c.install.Namespace == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	leases := c.dynamic.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases")).Namespace(c.install.Namespace)
	lease, err := leases.Get(ctx, c.install.Name, metav1.GetOptions{})
	if err != nil { // a one-process install has none
		return false
	}
	holder, _, _ := unstructured.NestedString(lease.Object, "spec", "holderIdentity")
	renewal, _, _ := unstructured.NestedString(lease.Object, "spec", "renewTime")
	renewed, _ := time.Parse(time.RFC3339, renewal)
	return holder == "" || time.Since(renewed) > staleLease
}

// kubectl starts a command on the install's own objects.
func (i install) kubectl() string { return "kubectl -n " + cmp.Or(i.Namespace, "RELAY-NAMESPACE") }

// controllerLog says where to read what the controller makes of things.
func (c *checker) controllerLog() string {
	if len(c.Remote.Admin) > 0 && c.install.settings == nil {
		return "read the log of `relay controller` or `relay serve --kubernetes`"
	}
	return c.install.kubectl() + " logs -l app.kubernetes.io/name=relay,app.kubernetes.io/component=controller --tail=50"
}
