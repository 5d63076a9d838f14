package cluster

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"gameserver.relay/relay/test/rig"
)

// link stands between the relay and the API server, and can be cut.
type link struct {
	*httptest.Server
	kubeconfig string
	down       atomic.Bool
	forbidden  string   // a namespace; set before use
	expired    sync.Map // the paths whose watch has been told that it is too old
}

// newLink returns one that, while it is down, tells each watch that resumes that
// history no longer reaches back that far.
func (w *world) newLink() *link {
	config := rig.Must(clientcmd.BuildConfigFromFlags("", w.Kubeconfig))(w.t)
	proxy := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(config.Host))(w.t))
	proxy.Transport, proxy.FlushInterval = rig.Must(rest.TransportFor(config))(w.t), -1
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}

	l := &link{kubeconfig: filepath.Join(w.t.TempDir(), "kubeconfig")}
	l.Server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch q := r.URL.Query(); {
		case q.Has("watch") && q.Get("resourceVersion") != "" && !q.Has("sendInitialEvents") && l.down.Load():
			l.expired.Store(filepath.Base(r.URL.Path), true)
			rw.Header().Set("Content-Type", "application/json")
			_, _ = rw.Write([]byte(`{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`))
		case strings.Contains(r.URL.Path, "/namespaces/"+l.forbidden+"/"):
			http.Error(rw, "forbidden", http.StatusForbidden)
		case l.down.Load():
			http.Error(rw, "down", http.StatusServiceUnavailable)
		default:
			proxy.ServeHTTP(rw, r)
		}
	}))
	w.t.Cleanup(l.Close)
	rig.WriteFile(w.t, l.kubeconfig, "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "+l.URL+"}}]}")
	return l
}

func TestChangesAreCaughtUpAfterTheWatchesExpire(t *testing.T) {
	w := newWorld(t)
	l := w.newLink()
	w.control(w.fixedPool(10), "--kubeconfig", l.kubeconfig, "--leader-elect=false")
	w.edge()
	stays, leaves := w.launch("stays"), w.launch("leaves")
	staying, leaving := stays.join(), leaves.join()

	l.down.Store(true)
	l.CloseClientConnections()
	for _, resource := range []string{"gameservers", "pods", "relayports"} {
		rig.Eventually(t, "the watch of "+resource+" to expire", func() bool { _, ok := l.expired.Load(resource); return ok })
	}
	leaves.deleteServer()
	leaves.deletePod()
	late := w.launch("late")
	late.requireUnpublished()
	leaving.play()

	l.down.Store(false)
	late.join()
	leaving.expectCutOff()
	w.waitReleased(int(rig.Addr(leaving.endpoint).Port()))
	staying.play()
	assert.Equal(t, staying.endpoint, stays.endpoint())
}

func TestForbiddenNamespaceDoesNotStopTheOthers(t *testing.T) {
	w := newWorld(t)
	l := w.newLink()
	l.forbidden = "deleted"
	relay := w.serve(10, "--kubeconfig", l.kubeconfig, "--watch-namespace", l.forbidden)
	relay.WaitLog("can't list resource")
	w.launch("arena").join()
}
