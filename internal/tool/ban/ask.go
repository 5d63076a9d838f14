// Package ban is `relay kick`, `relay ban` and `relay unban`. They act only through admin ports, so
// they take the same right as reading players' addresses does. It builds on every platform.
package ban

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/user"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"gameserver.relay/relay/internal/admin/api"
)

const (
	// askTimeout applies to each process separately, and is longer than one takes to give up on a command.
	askTimeout = 25 * time.Second

	// maxConcurrent bounds the port-forwards that an API server is asked for.
	maxConcurrent = 32
)

// answer is what one process said.
type answer[T any] struct {
	client *api.Client
	body   T
	err    error
}

// askAll asks the processes at the same time, so that a dead one delays no other.
func askAll[T any](ctx context.Context, clients []*api.Client, ask func(context.Context, *api.Client) (T, error)) []answer[T] {
	answers := make([]answer[T], len(clients))
	var group errgroup.Group
	group.SetLimit(maxConcurrent)
	for i, client := range clients {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, askTimeout)
			defer cancel()
			body, err := ask(ctx, client)
			answers[i] = answer[T]{client, body, err}
			return nil
		})
	}
	_ = group.Wait() // each answer has its own error
	return answers
}

// operator names who runs the command, for the logs.
func operator() string {
	name := fmt.Sprint("uid ", os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname() // the name is enough without it
	return fmt.Sprintf("%.60s@%.60s", name, host)
}

// say prints a line, which may quote what a process has answered.
func say(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(out, printable(fmt.Sprintf(format, args...)))
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func describeEnded(e api.Ended) string {
	return count(e.UDP, "UDP session") + " and " + count(e.TCP, "TCP connection")
}
