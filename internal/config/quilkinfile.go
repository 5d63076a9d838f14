package config

import (
	"gameserver.relay/relay/internal/route"
)

const quilkinVersion = "v1alpha1"

// isQuilkin goes by the version, or since that is optional, by keys that only Quilkin has.
func isQuilkin(keys map[string]node) bool {
	version, hasVersion := keys["version"]
	return hasVersion && version.Value == quilkinVersion || keys["clusters"].Node != nil || keys["filters"].Node != nil
}

// quilkinMarks is isQuilkin as a schema.
var quilkinMarks = eitherForm(
	schema{"required": []string{"version"}, "properties": schema{"version": schema{"const": quilkinVersion}}},
	schema{"required": []string{"clusters"}},
	schema{"required": []string{"filters"}},
)

func (q *quilkin) shape() shape {
	cluster := fields{"locality": anything, "endpoints": list(q.endpointShape)}
	return with(fields{
		"version":  choice(new(string), quilkinVersion),
		"id":       anything,
		"clusters": about("the servers", list(func() shape { return cluster })),
		"filters":  about("those of Quilkin's filters that the relay can honour", list(q.chain.filterShape)),
	}, "title", "Quilkin's file, for relay serve")
}

func (q *quilkin) endpointShape() shape {
	r := new(Rule)
	ours := fields{"tokens": about("in base64", many(&r.Matches, "", separated(route.ParseToken)))}
	metadata := entries(func(key node) shape {
		if key.Value != "quilkin.dev" { // the user's own, which no filter that we have reads
			return anything
		}
		return ours
	})
	known := fields{
		"address":  about("HOST:PORT", scalar{targetForm, r.addTargets}),
		"metadata": custom{metadata.read, func() schema { return schema{"type": "object", "properties": schema{"quilkin.dev": ours.schema()}} }},
	}
	return then(with(known, "required", []string{"address"}), func(n node) error {
		if err := insist(len(r.Targets) == 1 && r.Targets[0].Ports.Len() == 1, `an endpoint needs an "address", as HOST:PORT`); err != nil {
			return err
		}
		r.Place = n.place()
		return addRule(&q.endpoints, r)
	})
}
