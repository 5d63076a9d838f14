package certfile

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/config/watch"
	"gameserver.relay/relay/internal/keypair"
	"gameserver.relay/relay/test/testca"
)

// bench is a Watcher of one pair of files, on a clock of the test's own.
type bench struct {
	*Watcher
	t     *testing.T
	ca    *testca.CA
	files Files
	first testca.Certificate
	now   time.Time
	lines bytes.Buffer
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, ca: testca.New(), files: someFiles(t), now: time.Now()}
	b.Watcher = NewWatcher(new(keypair.Store), slog.New(slog.NewTextHandler(&b.lines, nil)), func(Files) {})
	b.first = b.ca.Issue("a.example.com")
	b.write(b.files, b.first)
	require.NoError(t, b.use(b.files))
	return b
}

func someFiles(t *testing.T) Files {
	dir := t.TempDir()
	return Files{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")}
}

func (b *bench) replace(path string, data []byte) {
	require.NoError(b.t, os.WriteFile(path+".new", data, 0o600))
	require.NoError(b.t, os.Rename(path+".new", path))
}

func (b *bench) write(f Files, c testca.Certificate) {
	b.replace(f.Cert, c.CertPEM)
	b.replace(f.Key, c.KeyPEM)
}

func (b *bench) use(files ...Files) error {
	u := b.Begin(b.now)
	for _, f := range files {
		if err := u.Add(f); err != nil {
			return err
		}
	}
	u.Commit()
	return nil
}

// pass polls for that long, and counts the calls for a retry.
func (b *bench) pass(d time.Duration) (retries int) {
	for range d / watch.FilesPollInterval {
		if b.now = b.now.Add(watch.FilesPollInterval); b.Poll(b.now) {
			retries++
		}
	}
	return retries
}

func (b *bench) requireServes(c testca.Certificate) {
	b.t.Helper()
	require.Equal(b.t, c.Leaf.SerialNumber, b.store.Get(b.files.Name()).Leaf().SerialNumber)
}

func (b *bench) errors() int { return strings.Count(b.lines.String(), "level=ERROR") }

func TestCertificateAndKeyAreReplacedInTurnWithNoError(t *testing.T) {
	b := newBench(t)
	next := b.ca.Issue("a.example.com")
	b.replace(b.files.Cert, next.CertPEM)
	b.pass(2 * time.Second)
	b.requireServes(b.first)
	b.replace(b.files.Key, next.KeyPEM)
	b.pass(watch.FilesPollInterval)
	b.requireServes(b.first) // the file may still be being written
	b.pass(watch.FilesPollInterval)
	b.requireServes(next)
	b.pass(time.Minute)
	assert.Zero(t, b.errors(), &b.lines)
	assert.Equal(t, 1, strings.Count(b.lines.String(), "certificate reloaded"))
}

func TestEachFaultIsReportedOnce(t *testing.T) {
	b := newBench(t)
	for i, c := range []struct {
		fault func()
		want  string
	}{
		{func() { b.replace(b.files.Key, b.ca.Issue().KeyPEM) }, "key.pem does not match"},
		{func() { b.replace(b.files.Cert, b.first.CertPEM[:100]) }, "cert.pem, line 1: the CERTIFICATE block is truncated"},
		{func() { b.replace(b.files.Cert, make([]byte, 1<<20)) }, "cert.pem is larger than"},
		{func() { require.NoError(t, os.Remove(b.files.Key)) }, "key.pem: no such file"},
		{func() { b.write(b.files, b.ca.IssueFor(testca.Request{NotAfter: b.now.Add(-time.Hour)})) }, "cert.pem: the certificate expired at"},
	} {
		c.fault()
		b.pass(time.Minute)
		b.ReloadAll(b.now)
		require.NoError(t, b.use(b.files), "it holds up no reload")
		b.requireServes(b.first)
		require.Equal(t, i+1, b.errors(), &b.lines)
		require.Contains(t, b.lines.String(), c.want)
		require.ErrorContains(t, b.store.Err(b.files.Name()), c.want)
	}
	b.write(b.files, b.first)
	b.pass(time.Second)
	assert.NoError(t, b.store.Err(b.files.Name()))
	assert.Contains(t, b.lines.String(), "good again")
}

func TestDatesTakeEffectWithNoChangeToTheFiles(t *testing.T) {
	b := newBench(t)
	next := b.ca.IssueFor(testca.Request{NotBefore: b.now.Add(10 * time.Minute), NotAfter: b.now.Add(20 * time.Minute)})
	b.write(b.files, next)
	b.pass(time.Minute)
	b.requireServes(b.first)
	assert.ErrorContains(t, b.store.Err(b.files.Name()), "isn't valid until")
	b.pass(5 * time.Minute)
	b.requireServes(next)
	assert.NoError(t, b.store.Err(b.files.Name()))

	b.pass(15 * time.Minute)
	b.requireServes(next)
	assert.Equal(t, 2, b.errors(), &b.lines)
	assert.Contains(t, b.lines.String(), "certificate in use has expired")
	assert.NoError(t, b.use(b.files))
}

func TestUpdateWithABadNewPairChangesNothingUntilThatIsGood(t *testing.T) {
	b, good, missing := newBench(t), someFiles(t), someFiles(t)
	b.write(good, b.first)
	require.ErrorIs(t, b.use(good, missing), os.ErrNotExist)
	assert.Zero(t, b.pass(time.Minute))
	assert.Len(t, b.store.All(), 1)
	b.requireServes(b.first)
	b.write(missing, b.first)
	assert.Equal(t, 1, b.pass(time.Minute))
}

func TestUnusedPairIsRemovedAfterADelay(t *testing.T) {
	b := newBench(t)
	b.store.Set("secret:a", b.store.Get(b.files.Name()))
	require.NoError(t, b.use())
	require.NoError(t, b.use(b.files))
	b.pass(time.Minute)
	b.requireServes(b.first)

	require.NoError(t, b.use())
	b.pass(time.Second)
	b.requireServes(b.first)
	b.replace(b.files.Key, nil)
	require.Error(t, b.use(b.files), "it is new again")
	b.pass(time.Second)
	assert.Nil(t, b.store.Get(b.files.Name()))
	assert.NotNil(t, b.store.Get("secret:a"))
}

func TestFilesAreReadOnceForAllTheirRoutes(t *testing.T) {
	b, shared := newBench(t), someFiles(t)
	b.write(shared, b.first)
	u := b.Begin(b.now)
	require.NoError(t, u.Add(shared))
	require.NoError(t, os.Remove(shared.Cert))
	assert.NoError(t, u.Add(shared))
}
