// Package promql reads the queries of the chart's dashboard and alerts.
package promql

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"gameserver.relay/relay/test/rig"
)

// The files, as a user takes them without Helm.
var (
	AlertsFile    = rig.Path("deploy/helm/relay/files/alerts.yaml")
	DashboardFile = rig.Path("deploy/helm/relay/files/dashboard.json")
)

// Rule is an alerting rule.
type Rule struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

// Rules reads a rule file that has one group.
func Rules(t *testing.T, text string) []Rule {
	t.Helper()
	var file struct{ Groups []struct{ Rules []Rule } }
	require.NoError(t, yaml.Unmarshal([]byte(text), &file))
	require.Len(t, file.Groups, 1)
	return file.Groups[0].Rules
}

// Query is an expression, and the labels of its result that a user is shown.
type Query struct {
	Place, Expr string
	Shown       []string
}

// Alerts returns the alerts' queries.
func Alerts(t *testing.T) (queries []Query) {
	for _, rule := range Rules(t, rig.ReadFile(t, AlertsFile)) {
		queries = append(queries, Query{rule.Alert, rule.Expr, Find(`\$labels\.(\w+)`, rule.Annotations["summary"]+rule.Annotations["description"])})
	}
	return queries
}

type panel struct {
	Title   string
	Targets []struct{ Expr, LegendFormat string }
	Panels  []panel
}

func (p panel) queries() (queries []Query) {
	for _, target := range p.Targets {
		queries = append(queries, Query{p.Title, target.Expr, Find(`\{\{(\w+)\}\}`, target.LegendFormat)})
	}
	for _, inner := range p.Panels {
		queries = append(queries, inner.queries()...)
	}
	return queries
}

// Dashboard returns the queries of the dashboard's panels and variables.
func Dashboard(t *testing.T) []Query {
	var dashboard struct {
		panel
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(rig.ReadFile(t, DashboardFile)), &dashboard))
	queries := dashboard.queries()
	require.NotEmpty(t, queries)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			parts := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
			require.NotNil(t, parts, variable.Query)
			queries = append(queries, Query{"$" + variable.Name, parts[1], parts[2:]})
		}
	}
	return queries
}

// Find returns the first group of each match of pattern.
func Find(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}
