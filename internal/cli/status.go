package cli

import "github.com/spf13/cobra"

func statusCommand(Env) *cobra.Command {
	return &cobra.Command{Use: "status", Short: "Show routes, sessions, rates and drops"}
}
