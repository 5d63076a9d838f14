package certs

import (
	"crypto/x509"
	"maps"
	"time"
)

// AgentName is the common name that makes a client's certificate an agent's. Any other is an edge's.
const AgentName = "relay-agent"

// These keys are in the controllers' Secret once an install has had agents.
const (
	agentCertFile  = "agent.crt"
	agentKeyFile   = "agent.key"
	agentTrustFile = "agent-trust.crt" // the agents' certificates that are accepted, newest first
)

// withAgent returns the bundle with a certificate for agents. That one is self-signed, so it can be added after
// the CA's key is gone. It also stays out of ca.crt, where a controller of v0.2.0 would accept it as an edge's.
func (b bundle) withAgent(now time.Time) (bundle, error) {
	if b[agentCertFile] != nil {
		return b, nil
	}
	b = maps.Clone(b)
	agent := template(AgentName, now, x509.ExtKeyUsageClientAuth)
	_, err := b.sign(agent, agent, nil, agentCertFile, agentKeyFile)
	b[agentTrustFile] = b[agentCertFile]
	return b, err
}

// agentData returns the data of the agents' Secret.
func (b bundle) agentData() bundle {
	return bundle{certFile: b[agentCertFile], keyFile: b[agentKeyFile], caFile: b[caFile]}
}
