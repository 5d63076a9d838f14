package ticket_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"time"

	"gameserver.relay/relay/ticket"
)

// A matchmaker signs a ticket, and sends its text to the player.
func ExampleSign() {
	keys, err := ticket.ParseKeys("an example key, which is no secret\n") // or ticket.ReadKeys(path)
	if err != nil {
		log.Fatal(err)
	}
	t, err := ticket.Sign(keys[0], ticket.Claims{Server: "games/arena-x7k2p", Player: "alice", Expires: time.Now().Add(10 * time.Minute)})
	if err != nil {
		log.Fatal(err)
	}

	received, err := ticket.Parse(t.Text())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(received.Claims().Player, received.Claims().Server, received.SignedBy(keys[0]))
	// Output: alice games/arena-x7k2p true
}

func ExampleDialUDP() {
	t, err := ticket.Parse(os.Getenv("RELAY_TICKET"))
	if err != nil {
		log.Fatal(err)
	}
	conn, err := ticket.DialUDP(context.Background(), "play.example.com:20000", t)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	// From here on it is a net.Conn that carries the game's own datagrams.
	if _, err := conn.Write([]byte("join")); err != nil {
		log.Print(err)
	}
}

// A library that wants a net.PacketConn, as those for QUIC and KCP do, gets the Conn in place of the socket.
func ExampleDialer_Wrap() {
	t, err := ticket.Parse(os.Getenv("RELAY_TICKET"))
	if err != nil {
		log.Fatal(err)
	}
	socket, err := net.ListenPacket("udp", ":0")
	if err != nil {
		log.Fatal(err)
	}
	dialer := ticket.Dialer{Notify: func(_ *ticket.Conn, e ticket.Event) {
		if e == ticket.Silent {
			log.Print("reconnecting")
		}
	}}
	conn, err := dialer.Wrap(context.Background(), socket, netip.MustParseAddrPort("203.0.113.7:20000"), t)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	if _, err := conn.WriteTo([]byte("join"), conn.RemoteAddr()); err != nil {
		log.Print(err)
	}
}

// On TCP the ticket comes first, and TLS after it.
func ExampleDialTCP() {
	t, err := ticket.Parse(os.Getenv("RELAY_TICKET"))
	if err != nil {
		log.Fatal(err)
	}
	conn, err := ticket.DialTCP(context.Background(), "play.example.com:20000", t)
	if err != nil {
		log.Fatal(err)
	}
	secure := tls.Client(conn, &tls.Config{ServerName: "play.example.com"})
	defer secure.Close()

	if _, err := secure.Write([]byte("join")); err != nil {
		log.Print(err)
	}
}
