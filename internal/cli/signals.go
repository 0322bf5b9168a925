package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// streamCancelTimeout is how long canceled work has to cancel its query, when
	// it may never return because nothing reads its output.
	streamCancelTimeout = 2 * time.Second
	// signalDebounceTime makes one of the two signals that service managers send at once.
	signalDebounceTime = time.Second
)

// An interruptionError is a signal or, if signal is 0, the expiry of --timeout.
type interruptionError struct {
	signal  syscall.Signal
	timeout time.Duration
}

func (e interruptionError) Error() string {
	if e.signal == 0 {
		return fmt.Sprintf("canceled: --timeout %v exceeded", e.timeout)
	}
	names := map[syscall.Signal]string{syscall.SIGHUP: "SIGHUP", syscall.SIGINT: "SIGINT", syscall.SIGTERM: "SIGTERM"}
	return "canceled by " + names[e.signal]
}

func (e interruptionError) getClass() (name string, exitCode int) {
	if e.signal == 0 {
		return "timeout", exitTimeout
	}
	return "signal", exitSignal + int(e.signal)
}

func isInterruption(err error) bool { return isErrorType[interruptionError](err) }

// supervision are the parameters of runSupervised.
type supervision struct {
	timeout time.Duration // 0 for none
	// isStream is set for work that has nothing to clean up but its query, and may block in a write.
	isStream bool
	// commitOutput is the output that the work commits to, or "".
	commitOutput string
}

// runSupervised runs work with a context that a signal or the timeout cancels,
// and waits for it to clean up, unless the signal is repeated.
func runSupervised[R any](s supervision, work func(context.Context) (R, error)) (R, error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer signal.Stop(signals)
	var timeout, cancelTimeout <-chan time.Time
	if s.timeout > 0 {
		timeout = time.After(s.timeout)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)

	var result, zero R
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work(ctx)
		done <- err
	}()

	var firstSignalTime time.Time
	for {
		select {
		case err := <-done:
			return result, err
		case <-cancelTimeout:
			return zero, context.Cause(ctx)
		case <-timeout:
			cancel(interruptionError{timeout: s.timeout})
		case received := <-signals:
			cancel(interruptionError{signal: received.(syscall.Signal)})
			if firstSignalTime.IsZero() {
				firstSignalTime = time.Now()
			} else if time.Since(firstSignalTime) > signalDebounceTime {
				return zero, s.addRecoveryHint(context.Cause(ctx))
			}
		}
		if s.isStream && cancelTimeout == nil {
			cancelTimeout = time.After(streamCancelTimeout)
		}
	}
}

func (s supervision) addRecoveryHint(err error) error {
	if s.isStream || s.commitOutput == "" {
		return err
	}
	return fmt.Errorf("%w\nhint: a commit may be pending; run export.Recover %q or the job again", err, s.commitOutput)
}

// exitProcess exits with the code for err.
func exitProcess(err error) {
	// A shell leaves a loop at Ctrl-C only if the signal itself terminates its child.
	// A container's first process cannot be terminated that way.
	if errors.Is(err, interruptionError{signal: syscall.SIGINT}) && os.Getpid() != 1 {
		signal.Reset(os.Interrupt)
		if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(os.Interrupt) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}
	os.Exit(classifyError(err).exitCode)
}
