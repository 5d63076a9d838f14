package connect

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"gameserver.relay/relay/ticket"
)

func (f *forwarder) serveTCP(ctx context.Context, listener *net.TCPListener) {
	for {
		switch game, err := listener.AcceptTCP(); {
		case err == nil:
			f.goroutines.Go(func() { f.forwardTCP(ctx, game) })
		case ctx.Err() != nil:
			return
		default:
			f.log.Warn("can't accept a connection", "error", err)
			pause(ctx, errorPause)
		}
	}
}

func (f *forwarder) forwardTCP(ctx context.Context, game *net.TCPConn) {
	log := f.log.With("protocol", "tcp", "game", game.RemoteAddr().String())
	server, err := (&ticket.Dialer{Timeout: f.JoinTimeout}).DialTCP(ctx, f.Relay, f.tickets.best(time.Now()))
	if err != nil {
		if ctx.Err() == nil {
			log.Error("can't join", "error", err)
		}
		reset(game)
		return
	}
	log.Info("joined")

	// An end that fails resets the other, so that neither takes a broken stream for a whole one.
	abort := sync.OnceFunc(func() {
		reset(game)
		reset(server)
	})
	defer context.AfterFunc(ctx, abort)()
	var directions sync.WaitGroup
	for _, ends := range [][2]*net.TCPConn{{game, server}, {server, game}} {
		directions.Go(func() {
			if _, err := io.Copy(ends[0], ends[1]); err != nil {
				abort()
				return
			}
			_ = ends[0].CloseWrite() // if that end has gone, the other direction finds out
		})
	}
	directions.Wait()
	_, _ = game.Close(), server.Close()
	log.Info("the connection has ended")
}

func reset(c *net.TCPConn) {
	_ = c.SetLinger(0)
	_ = c.Close()
}
