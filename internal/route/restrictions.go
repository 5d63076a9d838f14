package route

import "cmp"

// Restrictions are a tenant's lists and limits, which can only tighten the operator's.
//
// They stay apart from the rest of a Policy for two reasons. Only an edge knows its own
// flags, and so whether a limit is lower. And a pool's lists are shared by all its routes
// for as long as no server's are merged into them.
type Restrictions struct {
	Allow, Deny                          Networks
	MaxSessions, SessionRate, PacketRate Limit
	MaxAge                               Age
	Outbound                             Destinations
}

// Restrictions returns the lists and the limits of p. A limit that is off restricts nothing.
func (p Policy) Restrictions() Restrictions {
	return Restrictions{p.Allow, p.Deny, p.MaxSessions.ifLimited(), p.SessionRate.ifLimited(), p.PacketRate.ifLimited(), max(p.MaxAge, 0), p.Outbound}
}

// Policy returns a policy that has just these options.
func (r Restrictions) Policy() Policy {
	return Policy{Allow: r.Allow, Deny: r.Deny, MaxSessions: r.MaxSessions, SessionRate: r.SessionRate, PacketRate: r.PacketRate, MaxAge: r.MaxAge, Outbound: r.Outbound}
}

// AsTenantOf combines a tenant's policy with its operator's. The tenant's lists and limits become
// restrictions. Its other options describe its server, and so override the operator's.
// The exceptions are an operator's Splice and NoCheck, which forbid the kernel's path and health checks.
func (p Policy) AsTenantOf(operator Policy) Policy {
	restrictions := p.Restrictions()
	p.Allow, p.Deny, p.MaxSessions, p.SessionRate, p.PacketRate, p.MaxAge = Networks{}, Networks{}, 0, 0, 0, 0
	if p.Outbound = (Destinations{}); p.OutboundRate != 0 {
		p.OutboundRate = min(p.OutboundRate, cmp.Or(operator.OutboundRate, DefaultOutboundRate))
	}
	if operator.TCPPath == Splice {
		p.TCPPath = Splice
	}
	p.Health = p.Health.ofTenant(operator.Health)
	p = p.WithDefaults(operator)
	p.Tenant = restrictions
	return p
}

// Resolved returns p for display. Each limit that the tenant has set gets its value from effective, which is p with an edge's defaults.
func (p Policy) Resolved(effective Policy) Policy {
	resolve(&p.MaxSessions, &p.Tenant.MaxSessions, effective.MaxSessions)
	resolve(&p.SessionRate, &p.Tenant.SessionRate, effective.SessionRate)
	resolve(&p.PacketRate, &p.Tenant.PacketRate, effective.PacketRate)
	resolve(&p.MaxAge, &p.Tenant.MaxAge, effective.MaxAge)
	return p
}

func resolve[T Limit | Age](operator, tenant *T, effective T) {
	if *tenant != 0 {
		*operator, *tenant = effective, 0
	}
}

// Flatten merges the tenant's restrictions into the other options. A flattened limit
// overrides an edge's default, so one that is above the built-in default is left out.
func (p Policy) Flatten() Policy {
	t := &p.Tenant
	if p.MaxSessions == 0 && t.MaxSessions > DefaultLimits.MaxSessions {
		t.MaxSessions = 0
	}
	if p.SessionRate == 0 && t.SessionRate > DefaultLimits.SessionRate {
		t.SessionRate = 0
	}
	p.Outbound = p.Outbound.narrowed(t.Outbound)
	p = p.WithDefaults(Policy{Allow: t.Allow, Deny: t.Deny})
	p.Tenant = Restrictions{}
	return p
}

// lower returns the stricter of two limits. The tenant's may be unset, and the operator's unset or off.
func lower[T Limit | Age](operator, tenant T) T {
	if tenant > 0 && (operator <= 0 || tenant < operator) {
		return tenant
	}
	return operator
}
