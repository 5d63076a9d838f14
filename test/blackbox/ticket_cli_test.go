package blackbox

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/ticket"
)

// signTicket runs `relay ticket sign` for the server "arena".
func signTicket(t *testing.T, args ...string) string {
	t.Helper()
	line := printed(t, append([]string{"ticket", "sign", "--key-file", rig.TempFile(t, oldTicketKey+"\n"+newTicketKey), "--server", "arena"}, args...)...)
	require.Regexp(t, `^[\w-]+\n$`, line)
	return strings.TrimSpace(line)
}

func TestTicketSignAndInspect(t *testing.T) {
	t.Parallel()
	text := signTicket(t, "--ttl", "2d", "--player", "alice\x1b[2J\nSignature  valid")
	var report struct {
		Server, Player, Signature string
		Issued, Expires           time.Time
		Key                       int
	}
	require.NoError(t, json.Unmarshal([]byte(printed(t, "ticket", "inspect", text, "-o", "json", "--key-file", rig.TempFile(t, newTicketKey+"\n"+oldTicketKey))), &report))
	assert.Equal(t, []any{"arena", "alice\x1b[2J\nSignature  valid", "valid", 2}, []any{report.Server, report.Player, report.Signature, report.Key})
	assert.Equal(t, 48*time.Hour, report.Expires.Sub(report.Issued))

	utf16 := "\xff\xfe" + strings.Join(strings.Split(text+"\r\n", ""), "\x00") + "\x00"
	for name, given := range map[string]struct {
		args       []string
		stdin, env string
	}{
		"argument":               {args: []string{text}, env: "not this"},
		"file":                   {args: []string{"--ticket-file", rig.TempFile(t, text+"\n")}, env: "not this"},
		"file from PowerShell":   {args: []string{"--ticket-file", rig.TempFile(t, utf16)}},
		"standard input":         {stdin: text},
		"standard input, by a -": {args: []string{"--ticket", "-"}, stdin: text + "\nmore", env: "not this"},
		"environment":            {env: text},
	} {
		cmd := rig.Command(t.Context(), append([]string{"ticket", "inspect"}, given.args...)...)
		cmd.Stdin, cmd.Env = strings.NewReader(given.stdin), append(os.Environ(), "RELAY_TICKET="+given.env)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s", name, out)
		assert.Regexp(t, `^Server +arena\nPlayer +"alice\\x1b\[2J\\nSignature  valid"\nIssued .*\nExpires .* \(in 4[78]h.*\nSignature +unchecked.*\n$`, string(out), name)
	}

	one, other := rig.Must(ticket.Parse(signTicket(t)))(t).Claims(), rig.Must(ticket.Parse(signTicket(t)))(t).Claims()
	assert.NotEqual(t, one.Player, other.Player, "two tickets would share their sessions")
	assert.Equal(t, 10*time.Minute, one.Expires.Sub(one.Issued))
}

func TestTicketCommandsSayWhatIsWrongAndKeepTheSecret(t *testing.T) {
	t.Parallel()
	text, keys := signTicket(t), rig.TempFile(t, newTicketKey)
	stale := signedBy(t, oldTicketKey, "arena", "alice", -48*time.Hour).Text()
	for line, want := range map[string]string{
		"ticket sign --server arena":                                               "--key-file",
		"ticket sign --key-file " + keys:                                           "--server",
		"ticket sign --server a --player= --key-file " + keys:                      "a player's name must have 1 to 128 bytes",
		"ticket sign --server a --ttl 10 --key-file " + keys:                       "want a duration with its unit",
		"ticket sign --server a --key-file " + rig.TempFile(t, "\nhunter2"):        "line 2: a key needs 32 characters",
		"ticket inspect " + text + " --key-file " + keys:                           "no key in " + keys + " has signed this ticket",
		"ticket inspect " + text[:len(text)-4]:                                     "cut short",
		"ticket inspect":                                                           "standard input has no ticket",
		"ticket inspect --ticket-file " + text:                                     "use --ticket",
		"connect 127.0.0.1:20000":                                                  "give a ticket",
		"connect " + text:                                                          "the relay's address: want HOST:PORT",
		"connect 127.0.0.1:20000 --ticket " + text + "!":                           "not a ticket",
		"connect 127.0.0.1:20000 --ticket " + text + " --ticket-file " + keys:      "not both",
		"connect 127.0.0.1:20000 --listen 127.0.0.1:0 --ticket " + stale:           "the ticket has expired",
		"connect 127.0.0.1:20000 --listen 127.0.0.1:0 --ticket-file " + keys + "x": "no such file",
	} {
		cmd := rig.Command(t.Context(), strings.Split(line, " ")...)
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, 1, cmd.ProcessState.ExitCode(), line)
		assert.Contains(t, string(out), want, line)
		for _, secret := range []string{text[len(text)-20 : len(text)-4], "hunter2", newTicketKey} {
			assert.NotContains(t, string(out), secret, line)
		}
	}
}
