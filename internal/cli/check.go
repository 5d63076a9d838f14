package cli

import "github.com/spf13/cobra"

func checkCommand(Env) *cobra.Command {
	return &cobra.Command{Use: "check", Short: "Say why players can't reach a server"}
}
