package chart

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"gameserver.relay/relay/test/promql"
	"gameserver.relay/relay/test/rig"
)

func TestDashboardQueriesParse(t *testing.T) {
	grafana := strings.NewReplacer("$__rate_interval", "1m", "$namespace", ".*", "$job", "relay")
	var rules []object
	for i, query := range promql.Dashboard(t) {
		expr := grafana.Replace(query.Expr)
		assert.NotContains(t, expr, "$", query.Place)
		rules = append(rules, object{"record": fmt.Sprint("query", i), "expr": expr, "labels": object{"place": query.Place}})
	}
	promtool(t, "check", "rules", rig.TempFile(t, toYAML(t, object{"groups": []object{{"name": "dashboard", "rules": rules}}})))
}

func TestPanelsShowOneInstall(t *testing.T) {
	for _, query := range promql.Dashboard(t) {
		if !strings.HasPrefix(query.Place, "$") {
			assert.Equal(t, len(query.Selectors()), strings.Count(query.Expr, `{namespace=~"$namespace", job="$job"`), query.Place)
		}
	}
}

func TestEachInstallHasItsOwnDashboard(t *testing.T) {
	type dashboard struct {
		UID, Title string
		Panels     any
		Templating struct {
			List []struct{ Current struct{ Value string } }
		}
	}
	read := func(text string) (d dashboard) {
		require.NoError(t, json.Unmarshal([]byte(text), &d))
		return d
	}
	const enabled = `grafanaDashboard: {enabled: true}`
	first := as[corev1.ConfigMap](t, render(t, enabled).find(t, "ConfigMap", "relay.edge.dashboard"))
	assert.Equal(t, "edge", first.Namespace)
	assert.Equal(t, "1", first.Labels["grafana_dashboard"])
	d := read(first.Data["relay.edge.json"])
	assert.Equal(t, read(rig.ReadFile(t, promql.DashboardFile)).Panels, d.Panels)
	assert.Equal(t, "edge", d.Templating.List[1].Current.Value)
	assert.Equal(t, "edge/relay", d.Templating.List[2].Current.Value)

	second := as[corev1.ConfigMap](t, render(t, everything(t), `nameOverride: other`).find(t, "ConfigMap", "other.edge.dashboard"))
	assert.Equal(t, "monitoring", second.Namespace)
	assert.Equal(t, "yes", second.Labels["dashboard"])
	assert.NotContains(t, second.Labels, "grafana_dashboard")
	assert.Equal(t, "Games", second.Annotations["grafana_folder"])
	assert.NotEqual(t, d.UID, read(second.Data["other.edge.json"]).UID)
	assert.NotEqual(t, d.Title, read(second.Data["other.edge.json"]).Title)
}
