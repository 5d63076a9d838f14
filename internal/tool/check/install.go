package check

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gameserver.relay/relay/internal/controller/inspect"
	"gameserver.relay/relay/internal/tool/remote"
)

const (
	defaultInstall = "relay"

	// staleLease is far more than a leader takes to renew, since this machine's clock may be off.
	staleLease = 2 * time.Minute
)

var errNoNamespace = errors.New("the install's namespace isn't known")

// install is the install that should serve the server. Its namespace is empty if it is unknown.
type install struct {
	remote.Install
	settings *settings // nil unless the chart's ConfigMap could be read
	err      error     // why its edges weren't found

	ports    []inspect.Port // the ports that it has allocated to the server
	portsErr error
}

// findInstall returns the server's install. It fails only if there are several that it could be.
func (c *checker) findInstall(ctx context.Context) (install, error) {
	direct := len(c.direct) > 0
	var (
		found      []remote.Install
		searchErr  error
		candidates []install
	)
	if !direct || c.Remote.RelayNamespace == "" {
		found, searchErr = c.Remote.Installs(ctx)
	}
	for _, i := range found {
		candidates = append(candidates, c.readInstall(ctx, i))
	}
	// Prefer the installs that have a RelayPort for the server. With --admin nothing else counts, since
	// those edges may belong to none of the installs.
	if withPorts := slices.DeleteFunc(slices.Clone(candidates), func(i install) bool { return len(i.ports) == 0 }); len(withPorts) > 0 || direct {
		candidates = withPorts
	}
	if len(candidates) == 0 {
		named := c.readInstall(ctx, remote.Install{Namespace: c.Remote.RelayNamespace, Name: cmp.Or(c.Remote.Name, defaultInstall)})
		if !direct {
			named.err = searchErr
		}
		return named, nil
	}
	owners := slices.DeleteFunc(slices.Clone(candidates), func(i install) bool {
		_, has := i.settings.pool(i.settings.poolOf(c.server))
		return !has
	})
	if len(owners) > 1 {
		owners = slices.DeleteFunc(owners, func(i install) bool { return !i.settings.watches(c.Server.Namespace) })
	}
	switch {
	case len(owners) == 1:
		return owners[0], nil
	case len(candidates) == 1:
		return candidates[0], nil
	}
	_, err := remote.Only(found)
	return install{}, err
}

// readInstall reads an install's settings and the server's ports. It needs a namespace, since a
// search of all namespaces could find objects that tenants have forged.
func (c *checker) readInstall(ctx context.Context, i remote.Install) install {
	if i.Namespace == "" {
		return install{Install: i, portsErr: errNoNamespace}
	}
	ports, err := inspect.Ports(ctx, c.dynamic, i.Namespace, c.server.Server)
	return install{Install: i, settings: c.readSettings(ctx, i), ports: ports, portsErr: err}
}

// hasNoLeader reports whether the install is known to have no leading controller.
func (c *checker) hasNoLeader(ctx context.Context) bool {
	if c.install.Namespace == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	leases := c.dynamic.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases")).Namespace(c.install.Namespace)
	lease, err := leases.Get(ctx, c.install.Name, metav1.GetOptions{})
	if err != nil { // `relay serve --kubernetes` has no Lease
		return false
	}
	holder, _, _ := unstructured.NestedString(lease.Object, "spec", "holderIdentity")
	renewal, _, _ := unstructured.NestedString(lease.Object, "spec", "renewTime")
	renewed, _ := time.Parse(time.RFC3339, renewal)
	return holder == "" || time.Since(renewed) > staleLease
}

// accessFix says how to get past an error in reading the install's objects.
func (i install) accessFix() string {
	if i.Namespace == "" {
		return "pass --relay-namespace"
	}
	return "ask for that right, or pass --relay-namespace if another install serves it"
}

// kubectl starts a command on the install's own objects.
func (i install) kubectl() string { return "kubectl -n " + cmp.Or(i.Namespace, "RELAY-NAMESPACE") }

// controllerLog says where to read the controller's log.
func (c *checker) controllerLog() string {
	if len(c.Remote.Admin) > 0 && c.install.settings == nil {
		return "read the log of `relay controller` or `relay serve --kubernetes`"
	}
	return c.install.kubectl() + " logs -l " + remote.ControllerSelector + " --tail=50"
}
