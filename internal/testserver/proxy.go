package testserver

import (
	"bytes"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A Proxy is a TCP proxy to a loopback server that injects latency and network faults.
type Proxy struct {
	Port int

	listener net.Listener
	delay    time.Duration
	isFrozen atomic.Bool
	maxRate  atomic.Int64
	mu       sync.Mutex
	conns    []net.Conn
	// stalled is the set of connections that were open when BlockOpenConnections was called. They block until stopped
	// is closed.
	stalled  sync.Map
	stopped  chan struct{}
	stopOnce sync.Once
}

// StartProxy forwards to a loopback port, with a delay in each direction.
func StartProxy(port int, delay time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		Port:     listener.Addr().(*net.TCPAddr).Port,
		listener: listener,
		delay:    delay,
		stopped:  make(chan struct{}),
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(port))
			if err != nil {
				_ = client.Close()
				continue
			}
			p.mu.Lock()
			p.conns = append(p.conns, client, server)
			p.mu.Unlock()
			go p.forward(client, server)
			go p.forward(server, client)
		}
	}()
	return p, nil
}

func (p *Proxy) forward(destination, source net.Conn) {
	type packet struct {
		data         []byte
		deliveryTime time.Time
	}
	queue := make(chan packet, 1024)
	go func() {
		defer close(queue)
		buf := make([]byte, 64<<10)
		for {
			n, err := source.Read(buf)
			if err != nil {
				return
			}
			queue <- packet{data: bytes.Clone(buf[:n]), deliveryTime: time.Now().Add(p.delay)}
		}
	}()
	var idleTime time.Time // when the bytes so far have been sent at maxRate
	for next := range queue {
		time.Sleep(time.Until(next.deliveryTime))
		if rate := p.maxRate.Load(); rate > 0 {
			if time.Since(idleTime) > 50*time.Millisecond {
				idleTime = time.Now()
			}
			idleTime = idleTime.Add(time.Duration(len(next.data)) * time.Second / time.Duration(rate))
			time.Sleep(time.Until(idleTime))
		}
		if _, isStalled := p.stalled.Load(source); isStalled {
			<-p.stopped
		}
		if !p.isFrozen.Load() {
			if _, err := destination.Write(next.data); err != nil {
				_ = source.Close()
			}
		}
	}
	if _, isStalled := p.stalled.Load(source); !isStalled && !p.isFrozen.Load() {
		_ = destination.Close()
	}
}

// SetMaxRate limits each direction of each connection to bytesPerSecond.
func (p *Proxy) SetMaxRate(bytesPerSecond int64) { p.maxRate.Store(bytesPerSecond) }

// DropAllTraffic discards all traffic on existing and new connections, and keeps them open.
func (p *Proxy) DropAllTraffic() { p.isFrozen.Store(true) }

// BlockOpenConnections blocks all traffic on existing connections, and keeps them open. New connections are unaffected.
func (p *Proxy) BlockOpenConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		p.stalled.Store(c, true)
	}
}

// CloseConnections closes all existing connections.
func (p *Proxy) CloseConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		_ = c.Close()
	}
	p.conns = nil
}

// Stop closes the proxy and its connections.
func (p *Proxy) Stop() {
	_ = p.listener.Close()
	p.CloseConnections()
	p.stopOnce.Do(func() { close(p.stopped) })
}
