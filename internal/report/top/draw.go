package top

import (
	"fmt"
	"math"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	keyHelp = "tab view  enter drill  esc back  s sort  / find  p pause  w save  ? help  q quit"

	// Below these, the histories of the rows and then the totals make way.
	widthForHistory = 76
	heightForTotals = 16
)

func (s *screen) View() tea.View {
	v := tea.NewView(strings.Join(s.draw(), "\n"))
	v.AltScreen = true
	return v
}

// draw returns lines that fit the terminal, however small.
func (s *screen) draw() []string {
	if s.shown.whole == nil {
		return []string{s.line("Waiting for the first interval; q quits.")}
	}
	if s.helping {
		text := []string{s.styled(ansi.NewStyle().Bold(), "Keys and columns; any key goes back")}
		for _, line := range help[:min(len(help), s.height-1)] {
			text = append(text, s.line(line))
		}
		return text
	}
	title := headline(s.shown.sample)
	if s.paused {
		title = "PAUSED " + title
	}
	above := []string{s.styled(ansi.NewStyle().Bold(), title)}
	if s.height >= heightForTotals {
		above = append(append(above, s.totals()...), "")
	}
	above = append(above, s.line(s.trail()))

	var below []string
	if warnings := s.shown.whole.Warnings; len(warnings) > 0 && s.height >= heightForTotals {
		below = append(below, s.line(fmt.Sprintf("warning 1 of %d: %s", len(warnings), warnings[0])))
	}
	switch filter := s.level().filter; {
	case s.typing:
		below = append(below, s.styled(ansi.NewStyle().Bold(), "/"+filter+"█"))
	case s.status != "":
		below = append(below, s.styled(ansi.NewStyle().Bold(), s.status))
	case filter != "":
		below = append(below, s.styled(ansi.NewStyle().Bold(), `only rows with "`+filter+`"; esc shows all`))
	default:
		below = append(below, s.styled(ansi.NewStyle().Faint(), keyHelp))
	}

	room := max(s.height-len(above)-len(below), 2)
	body := s.body(room)
	all := slices.Concat(above, body, make([]string, max(room-len(body), 0)), below)
	return all[:min(len(all), s.height)]
}

// line is the only way onto the screen, so that no name can drive the terminal.
func (s *screen) line(text string) string { return ansi.Truncate(termtext.Text(text), s.width, "…") }

func (s *screen) styled(style ansi.Style, text string) string {
	if !s.options.Colour {
		return s.line(text)
	}
	return style.Styled(s.line(text))
}

func (s *screen) totals() (text []string) {
	const labelWidth = 21
	for i, kind := range profile.Kinds {
		var rates []float64
		for _, window := range s.shown.rates {
			rates = append(rates, window[i])
		}
		if now := rates[len(rates)-1]; math.IsNaN(now) {
			text = append(text, s.line(fmt.Sprintf("%-10s  not seen", kind)))
		} else {
			chart := sparkline(rates, min(totalHistory, max(s.width-labelWidth-1, 0)))
			text = append(text, s.line(fmt.Sprintf("%-10s%8s/s %s", kind, rateColumn.format(now, false), chart)))
		}
	}
	return text
}

// trail shows the views, or the way down from one of them.
func (s *screen) trail() string {
	at := s.level()
	if len(s.levels)-1 == s.tabDepth() && !at.within.byThread {
		var tabs []string
		if s.process().PID != 0 {
			tabs = append(tabs, processName(s.process())+":")
		}
		for _, v := range s.tabs() {
			format := " %d %s "
			if v == at.view {
				format = "[%d %s]"
			}
			tabs = append(tabs, fmt.Sprintf(format, v+1, viewNames[v]))
		}
		return strings.Join(tabs, " ")
	}
	text := viewNames[at.view] + " of " + at.title
	if at.within.byThread && at.view > calls {
		text += " in threads named " + at.within.thread
	}
	return text
}

// body is the table, with the chosen stack beneath it in that view.
func (s *screen) body(room int) []string {
	at, cursor := s.level(), s.cursor()
	var frames []string
	if _, goesOn := beneath[at.view]; !goesOn && len(s.rows) > 0 {
		frames = []string{""}
		if note := s.rows[cursor].note; note != "" {
			frames = append(frames, s.line("  "+note))
		}
		for _, frame := range s.rows[cursor].stack {
			frames = append(frames, s.line("  at "+frameText(frame)))
		}
		frames = frames[:min(len(frames), max(room-1-min(len(s.rows), room/4+1), 0))]
	}

	withHistory := func(text string) string {
		if s.width < widthForHistory || at.view == stalls {
			return "  "
		}
		return fmt.Sprintf(" %*s ", rowHistory, text)
	}
	text := []string{s.styled(ansi.NewStyle().Bold(), " "+titles(at.view, at.sortBy)+withHistory("HISTORY")+labelTitles[at.view])}
	if len(s.rows) == 0 {
		return append(text, s.line("  "+s.emptiness()))
	}
	visible := max(room-1-len(frames), 1)
	first := cursor / visible * visible
	for i, r := range s.rows[first:min(first+visible, len(s.rows))] {
		content := figures(at.view, r) + withHistory(sparkline(r.history, rowHistory)) + r.label
		if first+i == cursor {
			text = append(text, s.styled(ansi.NewStyle().Reverse(true), ">"+content))
		} else {
			text = append(text, s.line(" "+content))
		}
	}
	return append(text, frames...)
}

func (s *screen) emptiness() string {
	switch at, p := s.level(), s.shown.whole; {
	case at.filter != "":
		return "no row holds that text"
	case at.view == peers && p.Peers == nil, at.view == stalls && p.Stalls == nil:
		return "not seen: this needs eBPF"
	case at.view == stalls && p.Target.Host:
		return "none of this process's is among the longest so far"
	case at.view == stalls:
		return "none of " + units.Duration(p.StallNS) + " or more so far"
	case at.within.kind == profile.KindInterrupt || at.within.kind == profile.KindSwitch && at.within.name != voluntary:
		return "no line of the program's asks for these"
	}
	return "nothing lately"
}

// sparkline draws the last width values, scaled to the highest of them. Only zero is blank.
func sparkline(values []float64, width int) string {
	bars := []rune(" ▁▂▃▄▅▆▇█")
	values = values[max(len(values)-width, 0):]
	chart := make([]rune, len(values))
	for i, value := range values {
		chart[i] = bars[0]
		if value > 0 {
			chart[i] = bars[min(max(int(math.Round(value/slices.Max(values)*8)), 1), 8)]
		}
	}
	return string(chart)
}
