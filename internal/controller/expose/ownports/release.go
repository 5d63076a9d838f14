package ownports

import (
	"context"
	"math"
	"slices"
	"time"

	"gameserver.relay/relay/internal/controller/alloc"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
)

// defaultRetention is for a fixed port whose server belongs to no workload.
const defaultRetention = 24 * time.Hour

// Release releases or retains the ports that are no longer in use.
func (st *Strategy) Release(ctx context.Context, s *expose.Snapshot, e *expose.Exposure) error {
	return st.EachUnused(ctx, s, e, func(a alloc.Allocation) (err error) {
		var left bool
		if (!s.Is(a.Owner) || s.Live()) && a.State != alloc.Retained {
			if left, err = st.env.ConfirmUnused(ctx, s, a.Owner); err != nil {
				return err
			}
		}
		state, err := st.NextState(ctx, s, e, a, left)
		if err != nil || state == a.State && a.Stored {
			return err
		}
		return st.SetState(ctx, a, state)
	})
}

// EachUnused calls release for each allocation that is no longer in use.
// It stores again any that is in use, and whose RelayPort has been deleted or lacks its pool's lock. The latter is for a
// server that has ended or has invalid options, and that a rollback or the removal of its pool would otherwise open.
func (st *Strategy) EachUnused(ctx context.Context, s *expose.Snapshot, e *expose.Exposure, release func(alloc.Allocation) error) error {
	used := inUse(s, e)
	for _, a := range s.Allocations {
		var err error
		if i := slices.IndexFunc(used, a.SamePort); i < 0 {
			err = release(a)
		} else if lock := s.Lock(used[i].Binding); !used[i].Stored || lock != used[i].Policy.Lock {
			a.Policy.Lock = lock
			_, err = st.env.RelayPorts.Save(ctx, a)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// NextState decides whether an unused port is Retained or Released. left says that its owner has left the relay.
func (st *Strategy) NextState(ctx context.Context, s *expose.Snapshot, e *expose.Exposure, a alloc.Allocation, left bool) (alloc.State, error) {
	// A server that exists has no use for the port if it has changed pools, has other ports, or gave this one up itself.
	unwanted := left || s.Server != nil && s.Server.Pool != a.Pool || s.Live() && (e.Ports != nil || s.Is(a.Owner))
	if unwanted || !a.Policy.Fixed {
		return alloc.Released, nil
	}
	if a.State == alloc.Retained {
		if retain, err := st.stillRetained(ctx, a); err != nil || !retain {
			return alloc.Released, err
		}
	}
	st.env.ReconcileQueue.AddAfter(s.Key, min(workloadPoll, retention(a.Policy)))
	return alloc.Retained, nil
}

// SetState stores a port as Retained or Released.
func (st *Strategy) SetState(ctx context.Context, a alloc.Allocation, state alloc.State) error {
	if a.State != state {
		a.State, a.Since = state, time.Now()
	}
	if _, err := st.env.RelayPorts.Save(ctx, a); err != nil {
		return err
	}
	message := "port released"
	if state == alloc.Retained {
		message = "port retained"
	}
	st.env.Install.Log.Info(message, "server", a.Owner.Key.String(), "port", a.Port)
	return nil
}

// retention is how long a fixed port waits for its server to come back.
func retention(p spec.Policy) time.Duration {
	switch {
	case p.RetentionSeconds > 0:
		return time.Duration(p.RetentionSeconds) * time.Second
	case p.WorkloadName != "":
		return math.MaxInt64
	}
	return defaultRetention
}

func (st *Strategy) stillRetained(ctx context.Context, a alloc.Allocation) (bool, error) {
	pool, waited := st.env.Pools[a.Pool], time.Since(a.Since)
	switch {
	case pool == nil || waited >= retention(a.Policy):
		return false, nil
	case pool.Defaults.Policy.RetentionSeconds > 0 && waited >= retention(pool.Defaults.Policy):
		return false, nil // a pool's retention is also a ceiling, so lowering it frees ports that are already retained
	case a.Policy.WorkloadName == "":
		return true, nil
	}
	return st.workloads.exists(ctx, st.env.Cluster, workload{a.Owner.Namespace, discovery.Workload{Kind: a.Policy.WorkloadKind, Name: a.Policy.WorkloadName}})
}
