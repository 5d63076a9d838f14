package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/controller"
	"gameserver.relay/relay/internal/discovery"
)

// controllerOptions checks the settings that only Kubernetes's own packages can.
func controllerOptions(s *config.Settings, log *slog.Logger) (o controller.Options, err error) {
	pool := controller.Pool{Name: discovery.DefaultPool, Ports: s.Ports, Addresses: s.PublicAddresses, Quarantine: s.Quarantine}
	for _, option := range s.Options {
		name, value, _ := strings.Cut(option, "=")
		if err := pool.Defaults.Set(strings.TrimPrefix(name, discovery.Prefix), value); err != nil {
			return o, fmt.Errorf("%s %.60q: %w", s.Place("option"), option, err)
		}
	}
	o.Pools = []controller.Pool{pool}
	o.AllowHostNetwork, o.StatusAddress = s.AllowHostNetwork, s.StatusAddress
	o.Namespaces, o.Log = s.WatchNamespaces, log

	o.Selector = labels.Nothing()
	if strings.TrimSpace(s.Selector) != "" {
		if o.Selector, err = labels.Parse(s.Selector); err != nil {
			return o, fmt.Errorf("%s: %w", s.Place("selector"), err)
		}
	}
	if err := cmp.Or(checkNamespaces(s, "namespace", s.Namespace), checkNamespaces(s, "watch-namespace", s.WatchNamespaces...)); err != nil {
		return o, err
	}
	if err := connect(&o, s); err != nil {
		return o, fmt.Errorf("%s: %w", s.Place("kubeconfig"), err)
	}
	return o, nil
}

func checkNamespaces(s *config.Settings, flag string, names ...string) error {
	bad := func(name string) bool { return name != "" && len(validation.IsDNS1123Label(name)) > 0 }
	if i := slices.IndexFunc(names, bad); i >= 0 {
		return fmt.Errorf("%s: %.70q is not the name of a namespace", s.Place(flag), names[i])
	}
	return nil
}

// connect fills in the clients and our own namespace. It makes no request.
func connect(o *controller.Options, s *config.Settings) error {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	cfg, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured: give a kubeconfig, or run in a pod with a service account token")
	} else if err != nil {
		return err
	}
	if o.Namespace = s.Namespace; o.Namespace == "" {
		if o.Namespace, _, err = loader.Namespace(); err != nil {
			return err
		}
	}

	cfg.UserAgent = "relay"
	cfg.QPS = -1 // the controller bounds its own concurrency, and the API server has flow control
	if o.Dynamic, err = dynamic.NewForConfig(cfg); err != nil {
		return err
	}
	cfg = rest.CopyConfig(cfg)
	cfg.ContentType = runtime.ContentTypeProtobuf
	o.Core, err = coreclient.NewForConfig(cfg)
	return err
}
