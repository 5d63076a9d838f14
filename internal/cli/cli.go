// Package cli holds the commands. It is the only package that wires the others together.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Env is what a command has of its process.
type Env struct {
	Stdout, Stderr io.Writer
	Getenv         func(string) string
}

// Main runs the command that args name, and returns the exit status.
func Main(args []string, env Env) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	root := &cobra.Command{
		Use:           "relay",
		Short:         "A layer-4 relay for game servers",
		Long:          "Relay gives each game server a public port, and forwards its UDP and TCP.",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		serveCommand(env), proxyCommand(env), controllerCommand(env), sidecarCommand(env),
		statusCommand(env), checkCommand(env), configCommand(env), demoCommand(env), versionCommand(env),
		prepareStateCommand(), cleanupCommand(env), selfTestCommand(env),
	)
	root.SetArgs(args)
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		_, _ = fmt.Fprintln(env.Stderr, "relay:", err)
		return 1
	}
	return 0
}
