package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// explainMistakes has a mistyped command line get one line that says what to try.
func explainMistakes(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(flagError)
	if cmd.HasSubCommands() && !cmd.Runnable() {
		// Left alone, cobra would print the help for `relay config bogus`, and succeed.
		cmd.Args = unknownCommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	} else if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return fmt.Errorf("%w; the usage is: %s", err, cmd.UseLine())
			}
			return nil
		}
	}
}

func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	return fmt.Errorf("unknown command %.80q; %s", args[0], hint(args[0], names, "the commands are "+strings.Join(names, ", ")))
}

func flagError(cmd *cobra.Command, err error) error {
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return unknownCommand(cmd, args) // the flag may be right for the command that was meant
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			names = append(names, "--"+f.Name)
		}
	})
	// Go's own flags take one dash, so that is a common slip.
	typed := "--" + unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		typed, _, _ = strings.Cut("--"+letters, "=")
	}
	message := strconv.Quote(err.Error()) // pflag repeats what was typed, control characters and all
	return fmt.Errorf("%.200s; %s", message[1:len(message)-1], hint(typed, names, "see "+cmd.CommandPath()+" --help"))
}

// hint offers the names that are like the typed one, unless there are none or many.
func hint(typed string, names []string, otherwise string) string {
	// cobra measures likeness only among commands.
	parent := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, name := range names {
		parent.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	like := parent.SuggestionsFor(typed)
	if slices.Contains(like, typed) {
		like = []string{typed}
	}
	if len(like) == 0 || len(like) > 3 {
		return otherwise
	}
	return "did you mean " + strings.Join(like, " or ") + "?"
}
