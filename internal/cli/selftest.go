package cli

import "github.com/spf13/cobra"

func selfTestCommand(Env) *cobra.Command {
	return &cobra.Command{Use: "self-test", Hidden: true}
}
