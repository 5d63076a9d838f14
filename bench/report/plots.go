package report

import (
	"bytes"
	"cmp"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/image/colornames"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

var palette = []color.Color{
	colornames.Black, colornames.Gray, colornames.Royalblue, colornames.Darkturquoise, colornames.Green,
	colornames.Crimson, colornames.Sienna, colornames.Darkviolet, colornames.Darkorange, colornames.Hotpink,
}

// The plots are laid out in Liberation Sans. A reader who lacks it gets a font of the same widths.
const (
	ownFont      = "font-family:Liberation Sans;"
	readersFonts = "font-family:Liberation Sans,Arial,Helvetica,sans-serif;"
)

// Plot writes NAME.svg for each trial that timed packets.
func (r *Report) Plot(dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	plot.DefaultFont.Variant = "Sans"
	for _, t := range r.Trials {
		if len(t.Runs) == 0 || t.Runs[0].Curve == nil {
			continue
		}
		var svg bytes.Buffer
		canvas := vgsvg.New(20*vg.Centimeter, 10*vg.Centimeter)
		if err := r.plot(t, draw.New(canvas)); err != nil {
			return fmt.Errorf("plot %s: %w", t.Name, err)
		}
		_, _ = canvas.WriteTo(&svg) // a buffer takes everything
		if err := os.WriteFile(filepath.Join(dir, t.Name+".svg"), bytes.ReplaceAll(svg.Bytes(), []byte(ownFont), []byte(readersFonts)), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// plot draws time against percentile, with the tail stretched.
func (r *Report) plot(t *Trial, canvas draw.Canvas) error {
	p, legend := plot.New(), plot.NewLegend()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = "Latency in "+t.Name, "Percentile", "µs"
	legend.Padding = vg.Points(3)
	legend.Top, legend.Left, legend.XOffs, legend.YOffs = true, true, vg.Points(8), -vg.Centimeter
	p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.TickerFunc(oneTwoFive)
	var ticks plot.ConstantTicks
	for _, percentile := range []float64{50, 90, 99, 99.9} {
		ticks = append(ticks, plot.Tick{Value: nines(percentile), Label: fmt.Sprint(percentile)})
	}
	p.X.Tick.Marker = ticks
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = colornames.Gainsboro, colornames.Gainsboro
	p.Add(grid)

	for i, who := range r.Contestants {
		points := t.curve(who.Name)
		if points == nil {
			continue
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return err
		}
		line.Color, line.Width = palette[i%len(palette)], vg.Points(1.5)
		if who.InKernel {
			line.Dashes = plotutil.Dashes(1)
		}
		p.Add(line)
		legend.Add(who.Name, line)
	}
	const legendWidth = 4.5 * vg.Centimeter
	canvas.SetColor(color.White) // for pages with a dark theme
	canvas.Fill(canvas.Rectangle.Path())
	p.Draw(draw.Crop(canvas, 0, -legendWidth, 0, 0))
	legend.Draw(draw.Crop(canvas, canvas.Size().X-legendWidth, 0, 0, 0))
	return nil
}

// curve is the median of the rounds at each percentile.
func (t *Trial) curve(contestant string) (points plotter.XYs) {
	for i, percentile := range Percentiles {
		times := Series{}
		for _, run := range t.Runs {
			if run.Contestant == contestant && i < len(run.Curve) {
				times[run.Round] = run.Curve[i]
			}
		}
		if len(times) > 0 {
			points = append(points, plotter.XY{X: nines(percentile), Y: cmp.Or(times.Median(), 1)})
		}
	}
	return points
}

func nines(percentile float64) float64 { return -math.Log10(1 - percentile/100) }

func oneTwoFive(low, high float64) (ticks []plot.Tick) {
	for decade := 1.0; decade <= high; decade *= 10 {
		for _, value := range []float64{decade, 2 * decade, 5 * decade} {
			if low <= value && value <= high {
				ticks = append(ticks, plot.Tick{Value: value, Label: number(value, 0)})
			}
		}
	}
	return ticks
}
