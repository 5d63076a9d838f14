package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"gameserver.relay/relay/internal/admin"
	"gameserver.relay/relay/internal/agent"
	"gameserver.relay/relay/internal/agent/locate"
	"gameserver.relay/relay/internal/app"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/xds/client"
)

// cluster gives an agent the Pods that the controller assigns to its node, and reports back.
type cluster struct {
	agent  *agent.Agent
	finder *locate.Finder
	client *client.Agent
	status *admin.Server

	mu     sync.Mutex
	listed *[]route.AgentPod // nil until the first list
	tried  *[]route.AgentPod // the same, once the agent has tried each of its Pods
	saved  *savedPods
}

// followCluster prepares to follow the controller. run does so until ctx ends.
func followCluster(ctx context.Context, p *app.Process, a *agent.Agent, status *admin.Server) (run func(), err error) {
	if err := locate.CheckPrivileges(); err != nil {
		return nil, err
	}
	status.ExplainUnready(errNoList)
	c := &cluster{agent: a, status: status, saved: &savedPods{dir: p.StateDir, node: p.Node, log: p.Log}}
	if c.finder, err = locate.New(); err != nil {
		return nil, fmt.Errorf("read the agent's own namespace and cgroup: %w", err)
	}
	options := client.Options{Address: p.XDS, Node: p.Node, Log: p.Log}
	if p.XDSTLSDir != "" {
		identity, err := p.XDSCertificates()
		if err != nil {
			return nil, err
		}
		options.TLS = identity.Client
	}
	c.client = client.NewAgent(options, c.set)
	status.TrackXDS(c.client.Stale)
	return func() { c.run(ctx) }, nil
}

func (c *cluster) run(ctx context.Context) {
	// With the saved list, the agent also takes back any Pod that has opted out since. The controller's list then removes it.
	if pods, found := c.saved.load(); found {
		c.set(pods)
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.client.Run(ctx, func() {}) })
	for {
		c.report()
		select {
		case <-c.agent.Changed():
			c.save()
			c.updateReadiness()
		case <-ctx.Done():
			return
		}
	}
}

// save keeps in the file every Pod that the agent may have something in: those that are listed, and those that still drain.
func (c *cluster) save() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listed == nil {
		return
	}
	draining := map[string]bool{}
	for _, pod := range c.agent.Pods() {
		draining[pod.ID] = true
	}
	for _, pod := range *c.listed {
		delete(draining, pod.UID)
	}
	kept := slices.DeleteFunc(slices.Clone(c.saved.pods), func(pod route.AgentPod) bool { return !draining[pod.UID] })
	c.saved.save(slices.Concat(*c.listed, kept))
}

func (c *cluster) set(pods []route.AgentPod) {
	c.mu.Lock()
	c.listed = &pods
	c.mu.Unlock()
	c.save()

	var list []agent.Pod
	for _, pod := range pods {
		open := func() (*os.File, error) { return c.finder.Open(pod) }
		list = append(list, agent.Pod{ID: pod.UID, Name: pod.Namespace + "/" + pod.Name, Tenant: pod.Namespace, Open: open})
	}
	c.finder.Expire()
	c.agent.Set(list)
	c.mu.Lock()
	c.tried = &pods
	c.mu.Unlock()
	c.updateReadiness()
}

// updateReadiness never makes a ready agent unready, since nothing but a rollout waits for that.
func (c *cluster) updateReadiness() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tried == nil || c.status.Ready() {
		return
	}
	if err := checkPods(*c.tried, c.agent.Pods()); err != nil {
		c.status.ExplainUnready(err)
	} else {
		c.status.SetReady()
	}
}

func (c *cluster) report() {
	pods, capturing := reportOf(c.agent.Pods())
	c.client.Report(pods, capturing...)
}

func reportOf(statuses []agent.Status) (pods map[string]error, capturing []string) {
	pods = map[string]error{}
	for _, pod := range statuses {
		if pod.Capturing {
			capturing = append(capturing, pod.ID)
		}
		if pods[pod.ID] = nil; pod.State != agent.Serving && pod.State != agent.Standby {
			pods[pod.ID] = cmp.Or(pod.Err, fmt.Errorf("its state is %s", pod.State))
		}
	}
	return pods, capturing
}
