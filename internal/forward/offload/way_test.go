package offload

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGoAndCAgreeOnLayout(t *testing.T) {
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(object))
	require.NoError(t, err)
	for _, ours := range []reflect.Type{reflect.TypeFor[way](), reflect.TypeFor[tuple]()} {
		var theirs *btf.Struct
		require.NoError(t, spec.Types.TypeByName(ours.Name(), &theirs))
		assert.EqualValues(t, theirs.Size, ours.Size())
		require.Len(t, theirs.Members, ours.NumField())
		for i, member := range theirs.Members {
			assert.EqualValues(t, member.Offset.Bytes(), ours.Field(i).Offset, member.Name)
			if name := ours.Field(i).Name; name != "_" {
				assert.Equal(t, member.Name, name)
			}
		}
	}
}
