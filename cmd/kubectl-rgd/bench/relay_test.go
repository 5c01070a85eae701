//go:build unix

package bench

import (
	"net"
	"strings"
	"testing"
	"time"
)

// relay returns the URL of a loopback port that leads to a server, and adds a delay to each round trip.
func relay(t testing.TB, server string, delay time.Duration) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(server, "https://"))
			if err != nil {
				_ = near.Close()
				continue
			}
			go copyLate(far, near, delay/2)
			go copyLate(near, far, delay/2)
		}
	}()
	return "https://" + listener.Addr().String()
}

// copyLate delays what it reads, and does not limit how much is on its way.
func copyLate(to, from net.Conn, delay time.Duration) {
	type parcel struct {
		data []byte
		due  time.Time
	}
	parcels := make(chan parcel, 1<<14)
	go func() {
		defer close(parcels)
		for buffer := make([]byte, 1<<16); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			parcels <- parcel{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
		}
	}()
	for p := range parcels {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction sees the end
	}
	_ = to.Close()
}
