package discovery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gameserver.relay/relay/internal/route"
)

// OpenKruiseGame's network plugins are compiled in. One from outside works
// through the Pod, which has all that they read and write.
const (
	kruiseSetLabel      = "game.kruise.io/owner-gss"
	kruiseDisabledLabel = "game.kruise.io/network-disabled"
	kruiseStateLabel    = "game.kruise.io/gs-opsState"
	kruiseType          = "game.kruise.io/network-type"
	kruiseConf          = "game.kruise.io/network-conf"

	// maxConfLength has room for the most ports that a server can have, and any plugin's other parameters.
	maxConfLength = 16 << 10
)

// KruisePod is the kind of a Pod whose network type is Relay.
var KruisePod = &Kind{
	Name: PlainPod.Name, Resource: PlainPod.Resource, PodLabel: PlainPod.PodLabel,
	StatusAnnotation: "game.kruise.io/network-status", Status: kruiseStatus,
}

func isKruise(pod *corev1.Pod) bool { return strings.EqualFold(pod.Annotations[kruiseType], "Relay") }

func (s *Server) readKruise(pod *corev1.Pod) {
	set := pod.Labels[kruiseSetLabel]
	s.Kind, s.Recurs, s.Workload = KruisePod, true, Workload{gameServerSet.Name, set}
	s.Published.Status = pod.Annotations[KruisePod.StatusAnnotation]
	if s.Phase == Allocated && pod.Labels[kruiseStateLabel] != "Allocated" {
		s.Phase = Waiting
	}
	if disabled, _ := strconv.ParseBool(pod.Labels[kruiseDisabledLabel]); disabled {
		s.setOption("isolated", "true")
	}

	conf, err := parseKruiseConf(pod.Annotations[kruiseConf])
	if s.Pool = cmp.Or(s.Pool, conf.pool, DefaultPool); err != nil {
		s.Fault = fmt.Errorf("annotation %s: %w", kruiseConf, err)
		return
	}
	if conf.ports != nil {
		s.Ports = conf.ports
	}
	s.Host, s.Path = conf.host, conf.path
	if conf.fixed != "" {
		s.setOption("fixed", conf.fixed)
	}
	if conf.shared {
		s.setOption("shared", set)
	}
	if conf.ignored != nil {
		s.Ignored = fmt.Errorf("annotation %s: these parameters have no effect on the relay: %.500s", kruiseConf, strings.Join(conf.ignored, ", "))
	}
}

type kruiseConfig struct {
	ports       []Port
	pool, fixed string
	host, path  string
	shared      bool
	ignored     []string
}

func parseKruiseConf(text string) (conf kruiseConfig, err error) {
	var parameters []struct{ Name, Value string }
	if len(text) > maxConfLength {
		return conf, fmt.Errorf("it is longer than %d bytes", maxConfLength)
	} else if strings.TrimSpace(text) != "" && json.Unmarshal([]byte(text), &parameters) != nil {
		return conf, errors.New(`want a JSON list of names and values, all strings, as in [{"name":"PortProtocols","value":"7777/UDP"}]`)
	}
	protocol := "TCP"
	for _, p := range parameters {
		if strings.EqualFold(p.Name, "Protocol") {
			protocol = p.Value
		}
	}
	for _, p := range parameters {
		var bad error
		switch value := strings.TrimSpace(p.Value); strings.ToLower(p.Name) {
		case "portprotocols", "ports", "port":
			bad = conf.addPorts(value, protocol)
		case "containerports": // "container:ports", and all of a Pod's containers have one address
			bad = conf.addPorts(value[strings.IndexByte(value, ':')+1:], protocol)
		case "protocol":
		case "host":
			conf.host = value
		case "path":
			if conf.path != "" {
				bad = errors.New("a server can have one")
			}
			conf.path = value
		case "pathtype":
			if !strings.EqualFold(value, "Prefix") {
				conf.ignored = append(conf.ignored, p.Name)
			}
		case "pool":
			conf.pool = value
		case "fixed":
			conf.fixed = value
		case "sharedport":
			if conf.shared, bad = strconv.ParseBool(value); bad != nil {
				bad = errors.New("want true or false")
			}
		default:
			conf.ignored = append(conf.ignored, p.Name)
		}
		if bad != nil && err == nil {
			err = fmt.Errorf("%.40s: %w", p.Name, bad)
		}
	}
	return conf, err
}

// addPorts reads a list such as "80,7777/UDP,8000/TCPUDP".
func (conf *kruiseConfig) addPorts(list, fallback string) error {
	for item := range strings.SplitSeq(list, ",") {
		text, name, _ := strings.Cut(item, "/")
		number, err := route.ParsePort(text)
		if err != nil {
			return err
		}
		protocols, err := route.ParseProtocols(strings.TrimSpace(cmp.Or(name, fallback)))
		if err != nil {
			return err
		}
		for _, protocol := range protocols {
			if port := (Port{Name: fmt.Sprint(number), Protocol: protocol, Number: number}); !slices.Contains(conf.ports, port) {
				conf.ports = append(conf.ports, port)
			}
		}
	}
	return nil
}
