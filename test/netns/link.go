package netns

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Impairment is what a Link does to each IP packet, in each direction.
type Impairment struct {
	Loss  float64 // from 0 to 1
	Delay time.Duration
}

// Link is an Ethernet link that can lose and delay packets, on a kernel without netem. It is two tap devices, with goroutines between them.
type Link struct {
	taps       [2]*os.File
	impairment atomic.Pointer[Impairment]
}

// NewLink joins the host to ours as NewHost does, but adds no route. It starts unimpaired.
func (h *Host) NewLink(name, prefix string) (*Link, error) {
	l := &Link{}
	l.Impair(Impairment{})
	open := func(end int) (err error) {
		if l.taps[end], err = openTap(name); err != nil {
			return err
		}
		return IP(fmt.Sprintf("address add %s.%d/24 dev %s", prefix, end+1, name), "link set "+name+" up")
	}
	if err := errors.Join(open(0), h.Do(func() error { return open(1) })); err != nil {
		l.Close()
		return nil, err
	}
	go l.carry(0)
	go l.carry(1)
	return l, nil
}

func openTap(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/net/tun: %w", err)
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("create tap %s: %w", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Impair applies to the packets that are sent from now on.
func (l *Link) Impair(i Impairment) { l.impairment.Store(&i) }

// Close removes the link.
func (l *Link) Close() {
	for _, tap := range l.taps {
		tap.Close()
	}
}

// carry keeps the frames of one direction in order. It never loses ARP, whose loss would stop all traffic for a second.
func (l *Link) carry(from int) {
	type frame struct {
		data []byte
		due  time.Time
	}
	queue, random := make(chan frame, 4096), rand.New(rand.NewPCG(1, uint64(from)))
	defer close(queue)
	go func() {
		for f := range queue {
			time.Sleep(time.Until(f.due))
			_, _ = l.taps[1-from].Write(f.data) // that end may be closed
		}
	}()
	for {
		data := make([]byte, 2048)
		n, err := l.taps[from].Read(data)
		if err != nil {
			return
		}
		if i := l.impairment.Load(); binary.BigEndian.Uint16(data[12:]) == unix.ETH_P_ARP || random.Float64() >= i.Loss {
			queue <- frame{data[:n], time.Now().Add(i.Delay)}
		}
	}
}
