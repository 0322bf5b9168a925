package compress

import (
	"io"
	"runtime"
	"slices"

	"github.com/millrace/millrace/pool"
)

// A deflateStream compresses chunks in parallel, and writes them in order from the
// calling goroutine.
type deflateStream struct {
	dst     io.Writer
	level   Level
	current *deflateJob
	running []*deflateJob    // oldest first
	queue   chan *deflateJob // jobs that no goroutine has started
}

type deflateJob struct {
	in, out  *pool.Buffer
	deflater *deflater // kept across a flush, so that small messages share a dictionary
	done     chan struct{}
}

var deflateJobs pool.Pool[deflateJob]

// acquireDeflateJob returns a job that owns in.
func acquireDeflateJob(in *pool.Buffer) *deflateJob {
	j := deflateJobs.Get()
	if j.done == nil {
		j.done = make(chan struct{}, 1)
	}
	j.in = in
	return j
}

func (j *deflateJob) release() {
	j.in.Release()
	j.out.Release()
	j.releaseDeflater()
	*j = deflateJob{done: j.done}
	deflateJobs.Put(j)
}

func (j *deflateJob) releaseDeflater() {
	if j.deflater != nil {
		j.deflater.release()
		j.deflater = nil
	}
}

// compress compresses j.in into j.out.
func (j *deflateJob) compress(level Level, last bool) {
	if j.deflater == nil {
		j.deflater = acquireDeflater(level)
	}
	j.out = pool.Get(j.in.Len())
	_, _ = j.out.Write(j.deflater.append(j.out.AvailableBuffer(), j.in.Bytes(), last))
	j.in.Reset()
}

// writeTo writes and releases j.out.
func (j *deflateJob) writeTo(dst io.Writer) error {
	_, err := j.out.WriteTo(dst)
	j.out.Release()
	j.out = nil
	return err
}

func (s *deflateStream) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if s.current.in.Len() == deflateChunkSize {
			if err := s.dispatch(); err != nil {
				return len(p) - len(rest), err
			}
		}
		n := min(len(rest), deflateChunkSize-s.current.in.Len())
		_, _ = s.current.in.Write(rest[:n])
		rest = rest[n:]
	}
	return len(p), nil
}

// dispatch queues the full chunk. Two chunks per core keep every core busy while the
// caller writes one and fills the next.
func (s *deflateStream) dispatch() error {
	if s.queue == nil {
		s.queue = make(chan *deflateJob, 2*runtime.GOMAXPROCS(0)+1)
	}
	s.running = append(s.running, s.current)
	s.queue <- s.current
	go s.compressOldest()
	s.current = acquireDeflateJob(pool.Get(deflateChunkSize))
	return s.drain(cap(s.queue) - 1)
}

// compressOldest takes its job from a queue, because the scheduler runs the
// newest goroutine first, while the caller waits for the oldest job.
func (s *deflateStream) compressOldest() {
	j := <-s.queue
	j.compress(s.level, false)
	j.releaseDeflater()
	j.done <- struct{}{}
}

// drain writes the completed chunks, and waits until at most maxPending remain.
func (s *deflateStream) drain(maxPending int) error {
	for len(s.running) > maxPending || len(s.running) > 0 && len(s.running[0].done) > 0 {
		if err := s.writeOldest(); err != nil {
			return err
		}
	}
	return nil
}

func (s *deflateStream) writeOldest() error {
	j := s.running[0]
	s.running = slices.Delete(s.running, 0, 1)
	<-j.done
	defer j.release()
	return j.writeTo(s.dst)
}

func (s *deflateStream) Flush() error { return s.flushCurrent(false) }
func (s *deflateStream) Close() error { return s.flushCurrent(true) }

func (s *deflateStream) flushCurrent(last bool) error {
	s.current.compress(s.level, last)
	if err := s.drain(0); err != nil {
		return err
	}
	return s.current.writeTo(s.dst)
}

func (s *deflateStream) release() {
	for _, j := range s.running {
		<-j.done
		j.release()
	}
	s.current.release()
}
