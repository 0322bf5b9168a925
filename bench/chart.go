package main

import (
	"fmt"
	"html"
	"strings"
)

// headerFormat takes the width and the height of the chart.
const headerFormat = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d"
 font-family="sans-serif" font-size="14" fill="#1f2933">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="16" y="28" font-size="17" font-weight="bold">millrace: speedup over the fastest other tool</text>
<text x="16" y="48" font-size="12"
 fill="#616e7c">Whole process, with the database on the same cores. Longer is faster.</text>
`

// footerFormat takes the x, top and bottom of the baseline marker, and the y of its label.
const footerFormat = `<path d="M%.1f %dV%d" stroke="#e8a33d" stroke-width="2"/>
<text x="%.1[1]f" y="%[4]d" font-size="12" text-anchor="middle" fill="#616e7c">baseline, 1×</text>
</svg>
`

// renderChart returns an SVG bar chart of the speedups, with a line at the baseline.
func renderChart(bars []benchmarkGroup) string {
	const width, left, top, rowHeight, maxBarWidth = 760, 200, 64, 32, 330
	maxRatio := 1.0
	for _, bar := range bars {
		maxRatio = max(maxRatio, bar.ratio)
	}
	getX := func(ratio float64) float64 { return left + maxBarWidth*ratio/maxRatio }
	bottom := top + rowHeight*len(bars)
	var svg strings.Builder
	fmt.Fprintf(&svg, headerFormat, width, bottom+30)
	for i, bar := range bars {
		y, right := top+rowHeight*i, getX(bar.ratio)
		fmt.Fprintf(&svg, `<text x="16" y="%d">%s</text>`, y+20, bar.label)
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="22" rx="2" fill="#1f7a8c"/>`, left, y+4, right-left)
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d" font-weight="bold">%.1f×</text>`, right+8, y+20, bar.ratio)
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d" fill="#616e7c">%s</text>`+"\n",
			right+52, y+20, html.EscapeString(bar.baselineName))
	}
	fmt.Fprintf(&svg, footerFormat, getX(1), top, bottom+2, bottom+18)
	return svg.String()
}
