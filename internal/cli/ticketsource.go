package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/ticket"
)

// maxTicketLine is several times the longest ticket.
const maxTicketLine = 4096

// A ticket is ASCII, so this is all it takes to read the UTF-16 that PowerShell's > writes.
var withoutEncoding = strings.NewReplacer("\ufeff", "", "\xff\xfe", "", "\xfe\xff", "", "\x00", "")

// ticketSource is the flags that give a command its ticket. They don't parse it, since pflag's error would quote the secret.
type ticketSource struct{ text, file string }

func (s *ticketSource) define(fs *pflag.FlagSet) {
	fs.Var(flags.String(&s.text, "TICKET", ""), "ticket", "the ticket, or - for a line of standard input")
	fs.Var(flags.String(&s.file, "FILE", ""), "ticket-file", "read the ticket from this file")
}

// read prefers the command line to the environment.
func (s *ticketSource) read(cmd *cobra.Command) (ticket.Ticket, error) {
	text, file := s.text, s.file
	if typedText, typedFile := cmd.Flags().Changed("ticket"), cmd.Flags().Changed("ticket-file"); typedText && !typedFile {
		file = ""
	} else if typedFile && !typedText {
		text = ""
	}
	switch {
	case text != "" && file != "":
		return ticket.Ticket{}, errors.New("give --ticket or --ticket-file, and not both")
	case text == "" && file == "":
		return ticket.Ticket{}, errors.New("give a ticket, with --ticket, --ticket-file or RELAY_TICKET")
	case text == "-" || file == "-":
		return readTicket(cmd.Context(), "standard input", cmd.InOrStdin())
	case text != "":
		return ticket.Parse(text)
	}
	if _, err := ticket.Parse(file); err == nil {
		return ticket.Ticket{}, errors.New("--ticket-file has been given a ticket, and not a file's name: use --ticket")
	}
	f, err := os.Open(file)
	if err != nil {
		return ticket.Ticket{}, err
	}
	defer f.Close()
	return readTicket(cmd.Context(), file, f)
}

// readTicket stops at the end of the first line, so that one can be pasted into a terminal.
func readTicket(ctx context.Context, name string, r io.Reader) (ticket.Ticket, error) {
	var (
		line string
		err  error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		line, err = bufio.NewReader(io.LimitReader(r, maxTicketLine)).ReadString('\n')
	}()
	select {
	case <-ctx.Done():
		return ticket.Ticket{}, fmt.Errorf("stopped while reading the ticket from %s", name)
	case <-done:
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return ticket.Ticket{}, err
	}
	if line = withoutEncoding.Replace(line); strings.TrimSpace(line) == "" {
		return ticket.Ticket{}, fmt.Errorf("%s has no ticket on its first line", name)
	}
	t, err := ticket.Parse(line)
	if err != nil {
		return ticket.Ticket{}, fmt.Errorf("%s: %w", name, err)
	}
	return t, nil
}
