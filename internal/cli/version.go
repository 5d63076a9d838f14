package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"gameserver.relay/relay/internal/version"
)

func versionCommand(env Env) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the commit it was built from",
		Example: "  relay version\n  relay version -o json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			switch output {
			case "text":
				_, err := fmt.Fprintln(env.Stdout, "relay", version.Read())
				return err
			case "json":
				return json.NewEncoder(env.Stdout).Encode(version.Read())
			}
			return fmt.Errorf("--output %.40q: want one of text, json", output)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "text", "print it as `text|json`")
	return cmd
}
