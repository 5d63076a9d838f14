package cli

import (
	"context"
	"io"

	"github.com/spf13/pflag"

	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/demo"
	"gameserver.relay/relay/internal/forward"
)

func runDemo(ctx context.Context, o demo.Options, logs io.Writer) error {
	var defaults config.Settings
	defaults.Flags(pflag.NewFlagSet("", pflag.ContinueOnError))
	f, err := forward.New(forwardOptions(&defaults, newLogger(logs, &defaults)))
	if err != nil {
		return err
	}
	defer f.Close()
	return demo.Run(ctx, f, o)
}
