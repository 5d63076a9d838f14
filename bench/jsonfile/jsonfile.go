// Package jsonfile stores the benchmarks' figures.
package jsonfile

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// Write writes v as indented JSON, and makes the file's folder if it must.
func Write(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o600)
}
