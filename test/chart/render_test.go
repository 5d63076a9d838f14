// Package chart tests what real Helm makes of the chart.
package chart

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"gameserver.relay/relay/test/rig"
)

var chart = rig.Path("deploy/helm/relay")

const hostNetwork = `{edge: {kind: DaemonSet, hostNetwork: true}, pools: {default: {publicAddresses: [play.example.com]}}}`

func TestMain(m *testing.M) { rig.Main(m.Run) }

// helm runs a command with an image, and then each of values, as values files.
func helm(t *testing.T, args []string, values ...string) (string, error) {
	t.Helper()
	// A flag in args comes later, and so wins.
	flags := []string{args[0], "--namespace=edge", "--kubeconfig=" + os.DevNull}
	if args[0] == "template" || args[0] == "lint" {
		flags = append(flags, "--kube-version=1.34.0")
	}
	cmd := exec.Command(helmProgram(t), append(flags, args[1:]...)...)
	for _, text := range append([]string{`image: {repository: relay}`}, values...) {
		file := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		cmd.Args = append(cmd.Args, "--values", file)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", errors.New(string(out) + stderr.String())
	}
	return string(out), nil
}

func template(t *testing.T, values ...string) (string, error) {
	t.Helper()
	return helm(t, []string{"template", "relay", chart}, values...)
}

// manifest is the objects of a release.
type manifest []*unstructured.Unstructured

func render(t *testing.T, values ...string) manifest {
	t.Helper()
	return parse(t, rig.Must(template(t, values...))(t))
}

func parse(t *testing.T, text string) (m manifest) {
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewBufferString(text)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return m
		}
		require.NoError(t, err)
		if object.Object != nil {
			m = append(m, object)
		}
	}
}

func (m manifest) all(kind string) (found manifest) {
	for _, object := range m {
		if object.GetKind() == kind {
			found = append(found, object)
		}
	}
	return found
}

func (m manifest) find(t *testing.T, kind, name string) *unstructured.Unstructured {
	t.Helper()
	for _, object := range m.all(kind) {
		if object.GetName() == name {
			return object
		}
	}
	t.Fatalf("there is no %s %s", kind, name)
	return nil
}

// as converts an object, which must have no field that T lacks.
func as[T any](t *testing.T, object *unstructured.Unstructured) (typed T) {
	t.Helper()
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true))
	return typed
}

func (m manifest) pod(t *testing.T, component string) corev1.PodTemplateSpec {
	t.Helper()
	for _, object := range m.all("DaemonSet") {
		if object.GetName() == "relay-"+component {
			return as[appsv1.DaemonSet](t, object).Spec.Template
		}
	}
	return as[appsv1.Deployment](t, m.find(t, "Deployment", "relay-"+component)).Spec.Template
}

func (m manifest) args(t *testing.T, component string) []string {
	t.Helper()
	return m.pod(t, component).Spec.Containers[0].Args
}

func helmProgram(t *testing.T) string {
	program := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "helm")
	if _, err := exec.LookPath(program); err != nil {
		program = rig.Need(t, "helm")
	}
	return program
}
