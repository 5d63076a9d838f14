package cli

import (
	"io"
	"log/slog"

	"k8s.io/klog/v2"

	"gameserver.relay/relay/internal/config"
)

// newLogger returns the process's logger, and sends client-go's lines through it too.
func newLogger(w io.Writer, s *config.Settings) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(w, options)
	if s.LogFormat == "json" {
		handler = slog.NewJSONHandler(w, options)
	}
	log := slog.New(handler)
	klog.SetSlogLogger(log)
	return log
}
