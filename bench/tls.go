package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"gameserver.relay/relay/bench/contestant"
	"gameserver.relay/relay/bench/load"
	"gameserver.relay/relay/bench/report"
)

var tlsContestants = defaultRelayAnd("nginx", "haproxy")

func (b *bench) tlsEcho() []trial { return b.overTLS(report.TLSEcho, b.tcpEcho()[0]) }

func (b *bench) tlsBulk() []trial { return b.overTLS(report.TLSBulk, b.tcpBulk()[0]) }

// overTLS turns a tcpTrial into one in which the contestant ends TLS.
func (b *bench) overTLS(name string, t trial) []trial {
	t.Name, t.Title = name, t.Title+" The contestant ends TLS."
	t.plan.Certificate, t.plan.KernelTCP, t.skip = b.lab.CertificateFile(), false, tlsContestants
	return []trial{t}
}

func (b *bench) tlsMemory() []trial {
	title := fmt.Sprintf("%d idle TCP connections, each of which has carried one echo.", scaleConnections)
	return b.overTLS(report.TLSMemory, tcpTrial("", title, contestant.Plan{Scale: true}, 0, func(t turn, s *load.Streams) (report.Run, error) {
		before, beforeErr := t.Usage()
		n, err := s.Hold(scaleConnections, tcpServers)
		if err != nil {
			return report.Run{}, fmt.Errorf("after %d connections: %w", n, err)
		}
		after, err := t.Usage()
		added := after.PeakMemory - before.Memory
		return report.Run{Figures: report.Figures{
			report.Connections: float64(n), report.TCPMemory: megabytes(added), report.KBPerConnection: float64(added) / 1e3 / float64(n),
		}}, cmp.Or(beforeErr, err)
	})[0])
}

func (b *bench) tlsHandshakes() []trial {
	return []trial{{
		Trial: &report.Trial{Name: report.TLSHandshakes, Title: fmt.Sprintf(
			"TLS connections that each make a full handshake and carry one echo, %d at a time. If its core isn't busy, the generator set the rate.", connectingAtOnce)},
		plan: contestant.Plan{Servers: tcpServers, TCP: true, Certificate: b.lab.CertificateFile()},
		skip: tlsContestants,
		measure: func(t turn) (report.Run, error) {
			storm, err := load.StartStorm(t.lab, t.stormAt(t.Endpoints))
			if err != nil {
				return report.Run{}, err
			}
			defer storm.Stop()
			time.Sleep(warmUp)
			var h load.Handshakes
			c, err := t.costOf(func() (err error) {
				h, err = countHandshakes(storm, func() error { time.Sleep(b.duration); return nil })
				return err
			})
			if err := cmp.Or(err, h.Err()); err != nil {
				return report.Run{}, err
			}
			return report.Run{Figures: report.Figures{
				report.HandshakeRate: float64(h.Completed) / c.elapsed.Seconds(), report.CPUPerConnection: micros(c.cpu) / float64(h.Completed),
				report.Busy: c.percent(c.cpu), report.Stolen: c.percent(c.stolen),
			}}, nil
		},
	}}
}

// stormAt describes a storm that is spread over all the plan's servers.
func (t turn) stormAt(endpoints load.Endpoints) load.Storm {
	targets := make([]netip.AddrPort, t.plan.Servers)
	for i := range targets {
		targets[i] = endpoints(i)
	}
	return load.Storm{Targets: targets, AtOnce: connectingAtOnce, Certificate: t.plan.Certificate}
}

// countHandshakes returns the connections that end during work.
func countHandshakes(storm *load.RunningStorm, work func() error) (load.Handshakes, error) {
	if _, err := storm.Count(); err != nil {
		return load.Handshakes{}, err
	}
	workErr := work()
	h, err := storm.Count()
	return h, cmp.Or(workErr, err)
}
