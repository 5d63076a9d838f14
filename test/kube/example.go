package kube

import (
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// Part reads the object at a dotted path in a manifest, or with no path the whole of it.
func Part(file, path string) (*unstructured.Unstructured, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var whole Object
	if err := yaml.Unmarshal(text, &whole); err != nil || path == "" {
		return &unstructured.Unstructured{Object: whole}, err
	}
	part, found, err := unstructured.NestedMap(whole, strings.Split(path, ".")...)
	if !found {
		return nil, fmt.Errorf("%s has no %s: %w", file, path, err)
	}
	return &unstructured.Unstructured{Object: part}, nil
}
