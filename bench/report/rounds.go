package report

import (
	"maps"
	"slices"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Series is one figure of one contestant, by round.
type Series map[int]float64

// Series leaves out the rounds that didn't measure the figure.
func (t *Trial) Series(contestant string, f Figure) Series {
	s := Series{}
	for _, run := range t.Runs {
		if value, ok := run.Figures[f]; ok && run.Contestant == contestant {
			s[run.Round] = value
		}
	}
	return s
}

// Median is 0 for an empty series.
func (s Series) Median() float64 {
	if len(s) == 0 {
		return 0
	}
	v, n := s.sorted(), len(s)
	return (v[(n-1)/2] + v[n/2]) / 2
}

func (s Series) sorted() []float64 { return slices.Sorted(maps.Values(s)) }

// over divides round by round, so that the machine's drift in speed cancels out.
func (s Series) over(divisor Series) Series {
	ratios := Series{}
	for round, value := range s {
		if divisor[round] > 0 {
			ratios[round] = value / divisor[round]
		}
	}
	return ratios
}

// plus takes a round that the other series lacks as zero.
func (s Series) plus(other Series) Series {
	sums := Series{}
	for round, value := range s {
		sums[round] = value + other[round]
	}
	return sums
}

func (s Series) minus(other Series) Series {
	differences := Series{}
	for round, value := range s {
		if base, ok := other[round]; ok {
			differences[round] = value - base
		}
	}
	return differences
}

// spread gives the median, and the range if there is one.
func (s Series) spread(decimals int) string {
	if len(s) == 0 {
		return ""
	}
	v := s.sorted()
	low, high := number(v[0], decimals), number(v[len(v)-1], decimals)
	if low == high {
		return low
	}
	return number(s.Median(), decimals) + " (" + low + "-" + high + ")"
}

func number(value float64, decimals int) string {
	return message.NewPrinter(language.English).Sprintf("%.*f", decimals, value)
}

// atLeast reports whether the generator limited a figure in half of the rounds or more.
func (t *Trial) atLeast(contestant string, f Figure) bool {
	return t.Series(contestant, f.AtLeast()).Median() > 0
}

// generatorBound reports whether sending late was half of a typical packet's time, for any of the contestants.
func (t *Trial) generatorBound(contestants ...string) bool {
	return slices.ContainsFunc(contestants, func(who string) bool {
		return t.Series(who, LagP50).over(t.Series(who, P50)).Median() > 0.5
	})
}

// worst keeps only the highest value.
func (s Series) worst() Series {
	if len(s) == 0 {
		return s
	}
	return Series{0: s.sorted()[len(s)-1]}
}
