package measure

import (
	"fmt"
	"strings"
	"time"
)

// String formats one line per candidate.
func (r Result) String() string {
	text := r.Name + "\n"
	for i, score := range r.Scores {
		text += fmt.Sprintf("  %-32s %-52s", score.Name, score.Measurement)
		if i > 0 {
			text += fmt.Sprintf(" %6.2fx", score.Ratio)
		}
		if score.Target > 0 {
			text += fmt.Sprintf("  target %.3gx", score.Target)
		}
		if score.Ratio < score.Target {
			text += "  MISSED"
		}
		text += "\n"
	}
	return text
}

// String formats the nonzero metrics with their units.
func (m Measurement) String() string {
	var parts []string
	switch d := time.Duration(m.Seconds * 1e9); {
	case d >= time.Second:
		parts = append(parts, fmt.Sprintf("%.2f s", m.Seconds))
	case d >= time.Millisecond:
		parts = append(parts, fmt.Sprintf("%.3g ms", m.Seconds*1e3))
	case d >= time.Microsecond:
		parts = append(parts, fmt.Sprintf("%.3g µs", m.Seconds*1e6))
	case m.Seconds > 0:
		parts = append(parts, fmt.Sprintf("%.3g ns", m.Seconds*1e9))
	}
	if m.Allocs >= 0.5 {
		parts = append(parts, fmt.Sprintf("%.0f allocs", m.Allocs))
	}
	if m.Memory > 0 {
		parts = append(parts, fmt.Sprintf("%.1f MiB", float64(m.Memory)/(1<<20)))
	}
	if m.Size >= 1e6 {
		parts = append(parts, fmt.Sprintf("%.1f MB out", float64(m.Size)/1e6))
	} else if m.Size > 0 {
		parts = append(parts, fmt.Sprintf("%d B out", m.Size))
	}
	return strings.Join(parts, ", ")
}
