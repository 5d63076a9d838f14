package dist

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/tools/go/packages"

	"gameserver.relay/relay/test/rig"
)

// This checks the types of the program and of all that it imports, from source.
// Compiling it, as go vet also would, takes minutes for each system.
func TestBuildsForOtherSystems(t *testing.T) {
	for system, arch := range map[string]string{"linux": "arm64", "darwin": "arm64", "windows": "amd64"} {
		t.Run(system, func(t *testing.T) {
			program := rig.Must(packages.Load(&packages.Config{
				Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedSyntax | packages.NeedTypes,
				Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"),
			}, rig.Path("cmd/relay")))(t)
			assert.Len(t, program, 1)
			for p := range packages.Postorder(program) {
				for _, err := range p.Errors {
					t.Error(err)
				}
			}
		})
	}
}
