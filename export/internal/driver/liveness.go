package driver

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// StallTimeout is how long a job may make no progress before its server is
// pinged, and how long the server then has to answer. Only tests change it.
var StallTimeout = 15 * time.Second

// A Pinger is a Source whose server can be asked, on a new connection, whether
// it still answers and what the export's own sessions are doing.
type Pinger interface {
	// Ping returns those of the sessions that the server is certainly not working
	// for: they are idle, blocked on the client, or gone. Any reply, a refusal
	// included, counts as an answer. Ping returns after ctx's deadline only if
	// there was none.
	Ping(ctx context.Context, sessions []SessionID) (inactive []SessionID)
}

// A SessionID identifies a connection to its server. The zero value denotes
// one that is still logging in, which no healthy server delays.
type SessionID struct {
	// Server distinguishes the servers behind one address. It is empty until known.
	Server string
	// Number is the server's process or thread ID.
	Number uint64
}

// A ConnectionRegistry tracks the activity of one job's connections.
type ConnectionRegistry struct {
	mu          sync.Mutex
	connections []*ConnectionActivity
}

// Register adds a connection. On a nil registry the result works, but is not monitored.
func (r *ConnectionRegistry) Register() *ConnectionActivity {
	activity := new(ConnectionActivity)
	activity.SetID(SessionID{})
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.connections = append(r.connections, activity)
	}
	return activity
}

// ListWaits returns a Wait for each connection that is waiting for its server.
func (r *ConnectionRegistry) ListWaits() (waits []Wait) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, activity := range r.connections {
		if sequence := activity.sequence.Load(); sequence%2 == 1 {
			waits = append(waits, Wait{ID: *activity.id.Load(), activity: activity, sequence: sequence})
		}
	}
	return waits
}

// A Wait is one period in which a connection receives nothing. Two are equal if
// they are the same period.
type Wait struct {
	ID       SessionID
	activity *ConnectionActivity
	sequence uint64
}

// IsPending reports whether the connection is still in this wait.
func (w Wait) IsPending() bool { return w.activity.sequence.Load() == w.sequence }

// ConnectionActivity records when a connection waits for its server, as opposed
// to waiting for the consumer or being unused. One goroutine at a time updates it.
type ConnectionActivity struct {
	sequence atomic.Uint64 // odd during a wait
	id       atomic.Pointer[SessionID]
}

// SetID records the connection's server-side identifier.
func (a *ConnectionActivity) SetID(id SessionID) { a.id.Store(&id) }

// BeginWait starts a wait, and ends any that is pending.
func (a *ConnectionActivity) BeginWait() { a.sequence.Store((a.sequence.Load() + 1) | 1) }

// EndWait ends the pending wait, if there is one.
func (a *ConnectionActivity) EndWait() { a.sequence.Store((a.sequence.Load() + 1) &^ 1) }

// Monitor returns a reader that records each Read of connection as a wait.
func (a *ConnectionActivity) Monitor(connection io.Reader) io.Reader {
	return monitoredReader{connection, a}
}

type monitoredReader struct {
	io.Reader
	activity *ConnectionActivity
}

func (r monitoredReader) Read(p []byte) (int, error) {
	r.activity.BeginWait()
	defer r.activity.EndWait()
	return r.Reader.Read(p)
}

// WithPingQueryTimeout returns the context for Ping's queries, which ends halfway
// to ctx's deadline. A pooler with no free server accepts the login and delays
// the queries, and that must still count as an answer.
func WithPingQueryTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)/2)
	}
	return context.WithCancel(ctx)
}
