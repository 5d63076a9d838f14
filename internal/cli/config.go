package cli

import "github.com/spf13/cobra"

func configCommand(Env) *cobra.Command {
	return &cobra.Command{Use: "config", Short: "Work with config files"}
}
