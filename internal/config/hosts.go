package config

import "github.com/spf13/pflag"

// ParseHosts reads IP addresses and DNS names, and spells them as they are published.
func ParseHosts(text string) ([]string, error) { return separated(parseHost)(text) }

// Hosts is a repeatable flag for what ParseHosts reads.
func Hosts(p *[]string) pflag.Value { return many(p, "ADDR", ParseHosts) }
