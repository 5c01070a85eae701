package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

// A port is a TCP port that stays free while its server is down. It lies below
// the range that the kernel hands out, and holding the UDP port of the same
// number keeps other clusters off it.
type port struct {
	number int
	claim  net.PacketConn
}

func reservePort() (*port, error) {
	const first, count, tries = 20000, 10000, 100
	var err error
	for range tries {
		p := &port{number: first + rand.IntN(count)}
		if err = p.reserve(); err == nil {
			return p, nil
		}
	}
	return nil, fmt.Errorf("finding a free port: %w", err)
}

func (p *port) reserve() (err error) {
	if p.claim, err = net.ListenPacket("udp", p.address()); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", p.address())
	if err != nil {
		p.release()
		return err
	}
	return listener.Close()
}

func (p *port) address() string {
	return net.JoinHostPort(loopback, strconv.Itoa(p.number))
}

func (p *port) release() {
	_ = p.claim.Close() // fails only if already released
}
