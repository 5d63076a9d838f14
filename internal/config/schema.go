package config

import (
	"encoding/json"
	"io"
	"log/slog"

	"gameserver.relay/relay/internal/route"
)

// schema is a JSON Schema.
type schema map[string]any

// The forms of single values. Each has the usual spelling: the parser also takes
// a number in quotes, a choice in any letter case, and yes for true.
var (
	textForm      = schema{"type": []string{"string", "number", "boolean"}}
	stringForm    = schema{"type": "string"}
	boolForm      = schema{"type": "boolean"}
	portForm      = countForm(1, 65535)
	portRangeForm = portsForm(`^[0-9]+(-[0-9]+)?$`)
	protocolsForm = choiceForm("udp", "tcp", "tcpudp")
	durationForm  = schema{"type": "string", "pattern": `^([0-9.]+(ns|us|µs|ms|s|m|h))+$`}
)

func countForm(least, most int) schema {
	return schema{"type": "integer", "minimum": least, "maximum": most}
}

// portsForm is a port, or text that matches pattern.
func portsForm(pattern string) schema {
	return schema{"type": []string{"integer", "string"}, "minimum": 1, "maximum": 65535, "pattern": pattern}
}

func choiceForm[T any](choices ...T) schema { return schema{"enum": choices} }

func eitherForm(forms ...schema) schema { return schema{"anyOf": forms} }

// formOf is that of any value of a type.
func formOf[T any]() schema {
	switch any(*new(T)).(type) {
	case bool:
		return boolForm
	case uint16:
		return portForm
	case route.PortRange:
		return portRangeForm
	case []route.Protocol:
		return protocolsForm
	case slog.Level:
		return choiceForm("debug", "info", "warn", "error")
	}
	return textForm
}

// WriteSchema writes the JSON Schema of every kind of config file.
func WriteSchema(w io.Writer) error {
	ref := func(name string) schema { return schema{"$ref": "#/definitions/" + name} }
	definitions := schema{"quilkin": new(quilkin).shape().schema()}
	var commands []schema
	for _, c := range Commands {
		s := new(file).shape(c).schema()
		s["title"], s["patternProperties"] = "relay "+c.String(), schema{"^" + ownKeyPrefix: schema{}}
		if keys := s["properties"].(schema); keys["pools"] != nil {
			definitions["pools"], keys["pools"] = keys["pools"], ref("pools")
		}
		definitions[c.String()], commands = s, append(commands, ref(c.String()))
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(schema{
		"$schema":     "http://json-schema.org/draft-07/schema#", // the latest that all editors know
		"$comment":    "Written by `relay config schema`.",
		"title":       "Relay config file",
		"definitions": definitions,
		"if":          quilkinMarks,
		"then":        ref("quilkin"),
		"else":        eitherForm(commands...),
	})
}
