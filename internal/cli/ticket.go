package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/ticket"
)

func ticketCommand(env *Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ticket",
		Short: "Sign a ticket, show what one says, or print a namespace's keys",
		Example: "  relay ticket sign --key-file ticket.key --server arena --ttl 10m > ticket.txt\n" +
			"  relay ticket inspect --ticket-file ticket.txt",
	}
	cmd.AddCommand(signCommand(env), inspectCommand(env), ticketKeyCommand(env))
	return cmd
}

func signCommand(env *Env) *cobra.Command {
	var (
		keyFile string
		claims  ticket.Claims
		ttl     time.Duration
	)
	cmd := &cobra.Command{
		Use:   "sign --key-file FILE --server NAME",
		Short: "Print a ticket for one player and one server",
		Long: "Print a ticket, signed with the first key of the file. That one line is all that a client\n" +
			"needs, and whoever has it can join as the player. Signing needs no network.",
		Example: "  relay ticket sign --key-file ticket.key --server arena --ttl 10m\n" +
			"  relay ticket sign --key-file ticket.key --server games/arena-x7k2p --player alice",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           env.setFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case keyFile == "":
				return errors.New("name the file of keys, with --key-file")
			case claims.Server == "":
				return errors.New("name the server, with --server: a static route's name, or NAMESPACE/NAME in a cluster")
			case claims.Player == "" && !cmd.Flags().Changed("player"):
				claims.Player = strings.ToLower(rand.Text()[:16])
			}
			keys, err := ticket.ReadKeys(keyFile)
			if err != nil {
				return err
			}
			claims.Issued = time.Now()
			claims.Expires = claims.Issued.Add(ttl)
			t, err := ticket.Sign(keys[0], claims)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(env.Stdout, t.Text())
			return err
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.Var(flags.String(&keyFile, "FILE", ""), "key-file", "the keys, one on each line")
	fs.Var(flags.String(&claims.Server, "NAME", ""), "server", "a static route's name, or NAMESPACE/NAME in a cluster")
	fs.Var(flags.String(&claims.Player, "NAME", ""), "player", "who the ticket is for; each player needs their own name (default a random one)")
	fs.Var(flags.One(&ttl, "DURATION", "10m", parseLongDuration), "ttl", "how long the player has to join, from 1s to 365d")
	return cmd
}

func inspectCommand(env *Env) *cobra.Command {
	var (
		source  ticketSource
		keyFile string
		output  format
	)
	cmd := &cobra.Command{
		Use:   "inspect [TICKET]",
		Short: "Show what a ticket says, and whether a key has signed it",
		Long: "Show a ticket's server, player and times, and never its secret. Without an argument, a flag\n" +
			"or RELAY_TICKET, it reads standard input. With --key-file it checks the signature, and the exit\n" +
			"status is 1 if that doesn't hold. To learn whether a running relay takes a ticket, use relay check.",
		Example: "  relay ticket inspect --ticket-file ticket.txt\n" +
			"  cat ticket.txt | relay ticket inspect --key-file ticket.key -o json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           env.setFlags,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 1 && cmd.Flags().Changed("ticket"):
				return errors.New("give the ticket as an argument or with --ticket, and not both")
			case len(args) == 1:
				_ = cmd.Flags().Set("ticket", args[0]) // it takes any text
			case source == ticketSource{}:
				source.text = "-"
			}
			t, err := source.read(cmd)
			if err != nil {
				return err
			}
			report, err := inspectTicket(t, keyFile)
			if err != nil {
				return err
			}
			if output.json {
				err = printJSON(env.Stdout, report)
			} else {
				err = report.print(env.Stdout)
			}
			if report.Signature == signatureInvalid {
				return fmt.Errorf("no key in %s has signed this ticket, or the ticket has been altered", keyFile)
			}
			return err
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	source.define(fs)
	fs.Var(flags.String(&keyFile, "FILE", ""), "key-file", "check the signature against these keys")
	output.define(fs)
	return cmd
}

const signatureValid, signatureInvalid, signatureUnchecked = "valid", "invalid", "unchecked"

// ticketReport is the output of `relay ticket inspect`.
type ticketReport struct {
	Server    string    `json:"server"`
	Player    string    `json:"player"`
	Issued    time.Time `json:"issued"`
	Expires   time.Time `json:"expires"`
	Expired   bool      `json:"expired"`
	Signature string    `json:"signature"`
	Key       int       `json:"key,omitempty"` // which has signed it, from 1
}

func inspectTicket(t ticket.Ticket, keyFile string) (ticketReport, error) {
	c := t.Claims()
	r := ticketReport{c.Server, c.Player, c.Issued.UTC(), c.Expires.UTC(), !time.Now().Before(c.Expires), signatureUnchecked, 0}
	if keyFile == "" {
		return r, nil
	}
	keys, err := ticket.ReadKeys(keyFile)
	if r.Signature, r.Key = signatureValid, 1+slices.IndexFunc(keys, t.SignedBy); r.Key == 0 {
		r.Signature = signatureInvalid
	}
	return r, err
}

func (r ticketReport) print(out io.Writer) error {
	expiry := "in " + time.Until(r.Expires).Round(time.Second).String()
	if r.Expired {
		expiry = "expired " + time.Since(r.Expires).Round(time.Second).String() + " ago"
	}
	signature := r.Signature
	switch r.Signature {
	case signatureValid:
		signature += fmt.Sprint(", by key ", r.Key, " of the file")
	case signatureUnchecked:
		signature += "; --key-file checks it"
	}
	_, err := fmt.Fprintf(out, "Server     %s\nPlayer     %s\nIssued     %s\nExpires    %s (%s)\nSignature  %s\n",
		quoteIfNeeded(r.Server), quoteIfNeeded(r.Player), r.Issued.Format(time.RFC3339), r.Expires.Format(time.RFC3339), expiry, signature)
	return err
}

// quoteIfNeeded keeps a name from acting on the terminal, or from passing for another.
func quoteIfNeeded(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name || name != strings.TrimSpace(name) {
		return quoted
	}
	return name
}
