package pool

// TB is the part of [testing.TB] that [CheckLeaks] needs.
type TB interface {
	Cleanup(func())
	Errorf(format string, args ...any)
}

// CheckLeaks fails the test if a Buffer acquired after this call is unreleased when
// the test ends, and shows where it was acquired. It tracks all goroutines, so do
// not use it in parallel tests. Outside checked mode it does nothing.
func CheckLeaks(t TB) {
	stop := trackLeaks()
	t.Cleanup(func() {
		for _, stack := range stop() {
			t.Errorf("pool: a Buffer was never released; it was acquired at:\n%s", stack)
		}
	})
}
