package main

import (
	"fmt"
	"io"
	"log"
	"net"
)

// startEcho returns each datagram and each stream as it came.
func startEcho(address string) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() { log.Fatal(echoDatagrams(socket)) }()
	go func() { log.Fatal(echoStreams(listener)) }()
	return nil
}

func echoDatagrams(socket net.PacketConn) error {
	for buffer := make([]byte, 1<<16); ; {
		n, from, err := socket.ReadFrom(buffer)
		if err != nil {
			return err
		}
		_, _ = socket.WriteTo(buffer[:n], from) // the player notices the loss
	}
}

// echoStreams speaks first, and again once the player has finished writing.
func echoStreams(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			_, _ = fmt.Fprintln(conn, "hello")
			if _, err := io.Copy(conn, conn); err == nil {
				_, _ = fmt.Fprintln(conn, "goodbye")
			}
		}()
	}
}
