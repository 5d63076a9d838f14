package cli

import "github.com/spf13/cobra"

func versionCommand(Env) *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version"}
}
