// Matchmaker is the smallest one that works with tickets. For each request it allocates
// a server from an Agones Fleet, and answers with that server's endpoint and a ticket:
//
//	$ curl --data player=alice http://localhost:8080/join
//	{"endpoint":"203.0.113.7:7777","ticket":"AWsy..."}
//
// It believes whatever name it is given. Yours must sign its players in, and answer over HTTPS.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"regexp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"gameserver.relay/relay/ticket"
)

const requestTimeout = 15 * time.Second

var (
	allocations = schema.GroupVersionResource{Group: "allocation.agones.dev", Version: "v1", Resource: "gameserverallocations"}

	// A name with a comma couldn't be listed in the annotation gameserver.relay/withdrawn-tickets.
	validPlayer = regexp.MustCompile(`^[\w.:@-]{1,128}$`)

	errNoServer = errors.New("no server is ready")
)

type matchmaker struct {
	allocations    dynamic.ResourceInterface
	fleet, keyFile string
	ttl            time.Duration
}

// answer is all that a game's client needs.
type answer struct {
	Endpoint string `json:"endpoint"`
	Ticket   string `json:"ticket"`
}

func main() {
	var m matchmaker
	listen := flag.String("listen", "localhost:8080", "the address to serve HTTP on")
	namespace := flag.String("namespace", "", "the Fleet's namespace (default the Pod's own, or the kubeconfig's)")
	flag.StringVar(&m.fleet, "fleet", "arena", "the Fleet to allocate from")
	flag.StringVar(&m.keyFile, "key-file", "/etc/matchmaker/keys", "the namespace's keys, as relay ticket key prints them")
	flag.DurationVar(&m.ttl, "ttl", 2*time.Minute, "how long a player has to join")
	flag.Parse()
	log.Fatal(m.serve(*listen, *namespace))
}

func (m *matchmaker) serve(address, namespace string) error {
	if _, err := ticket.ReadKeys(m.keyFile); err != nil {
		return err
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	config, err := loader.ClientConfig()
	if err == nil && namespace == "" {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return err
	}
	config.QPS = -1 // the default would allow five allocations a second
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	m.allocations = client.Resource(allocations).Namespace(namespace)

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("listening on %s", listener.Addr())
	http.HandleFunc("POST /join", m.handleJoin)
	return (&http.Server{ReadTimeout: requestTimeout}).Serve(listener)
}

func (m *matchmaker) handleJoin(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 4096)
	player := r.PostFormValue("player")
	if !validPlayer.MatchString(player) {
		http.Error(w, "player must be 1 to 128 letters, digits or any of _.:@-", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	switch a, err := m.join(ctx, player); {
	case errors.Is(err, errNoServer):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case err != nil:
		log.Printf("can't find %s a server: %v", player, err)
		http.Error(w, "the matchmaker has failed", http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(a) // it fails only if the player has gone
	}
}

// join gives the player a server of their own. For a match of several, sign a ticket for each after one allocation.
func (m *matchmaker) join(ctx context.Context, player string) (answer, error) {
	keys, err := ticket.ReadKeys(m.keyFile) // each time, so that a rotation needs no restart
	if err != nil {
		return answer{}, err
	}
	annotations, err := m.allocate(ctx)
	if err != nil {
		return answer{}, err
	}
	server := annotations["gameserver.relay/ticket-server"]
	if server == "" {
		return answer{}, fmt.Errorf("the pool of Fleet %s has no tickets", m.fleet)
	}
	t, err := ticket.Sign(keys[0], ticket.Claims{Server: server, Player: player, Expires: time.Now().Add(m.ttl)})
	if err != nil {
		return answer{}, err
	}
	return answer{Endpoint: annotations["gameserver.relay/endpoint"], Ticket: t.Text()}, nil
}

// allocate takes a server that players can reach, and returns its annotations.
func (m *matchmaker) allocate(ctx context.Context) (map[string]string, error) {
	selector := map[string]any{"matchLabels": map[string]any{"agones.dev/fleet": m.fleet, "gameserver.relay/ready": "true"}}
	result, err := m.allocations.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": allocations.GroupVersion().String(),
		"kind":       "GameServerAllocation",
		"spec":       map[string]any{"selectors": []any{selector}},
	}}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("allocate: %w", err)
	}
	if state, _, _ := unstructured.NestedString(result.Object, "status", "state"); state != "Allocated" {
		return nil, errNoServer
	}
	annotations, _, err := unstructured.NestedStringMap(result.Object, "status", "metadata", "annotations")
	return annotations, err
}
