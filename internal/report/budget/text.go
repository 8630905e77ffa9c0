package budget

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// TextOptions shape the text of a verdict.
type TextOptions struct {
	// Top is how many stacks are shown for each limit.
	Top    int
	Colour bool
	// Dir is the directory that source files inside it are shown relative to.
	Dir string
}

const (
	pageWidth = termtext.PageWidth
	maxFrames = 24
	maxParts  = 8
)

type page struct {
	strings.Builder
	TextOptions
}

func (p *page) line(indent int, format string, args ...any) {
	fmt.Fprintf(p, "%*s%s\n", indent, "", strings.TrimRight(termtext.Text(fmt.Sprintf(format, args...)), " "))
}

// paragraph wraps text after a label.
func (p *page) paragraph(indent int, label, text string) {
	p.WriteString(termtext.Paragraph(strings.Repeat(" ", indent)+termtext.Text(label)+" ", text))
}

func (p *page) headline(outcome Outcome, text string) {
	label := map[Outcome]string{Held: "PASS", Broke: "FAIL", CannotTell: "CANNOT TELL"}[outcome]
	if p.Colour {
		label = "\x1b[1;" + map[Outcome]string{Held: "32", Broke: "31", CannotTell: "33"}[outcome] + "m" + label + "\x1b[0m"
	}
	fmt.Fprintf(p, "%s  %s\n", label, termtext.Text(text))
}

// WriteText writes each rule's outcome with its explanation, and then the whole budget's.
func (v *Verdict) WriteText(w io.Writer, options TextOptions) error {
	p := &page{TextOptions: options}
	counts := map[Outcome]int{}
	for i := range v.Rules {
		rule := &v.Rules[i]
		counts[rule.Outcome]++
		p.headline(rule.Outcome, rule.title())
		for j := range rule.Limits {
			p.limit(rule, &rule.Limits[j])
		}
		p.notes(rule)
		p.line(0, "")
	}
	for _, warning := range v.Warnings {
		p.paragraph(0, "Note:", warning)
	}
	for _, reason := range v.Reasons {
		p.paragraph(0, "Why:", reason)
	}
	var parts []string
	for outcome, words := range map[Outcome]string{Broke: "broke", Held: "held", CannotTell: "could not be judged"} {
		if n := counts[outcome]; n > 0 {
			parts = append(parts, units.Plural(n, "rule")+" "+words)
		}
	}
	slices.Sort(parts)
	p.headline(v.Outcome, fmt.Sprintf("%s in a run of %s (%s)", strings.Join(parts, ", "), units.Duration(v.DurationNS), v.Backend))
	_, err := io.WriteString(w, p.String())
	return err
}

func (r *RuleVerdict) title() string {
	if r.Name == r.scope {
		return r.Name
	}
	return r.Name + " (" + r.scope + ")"
}

func (p *page) notes(r *RuleVerdict) {
	if r.Function == scope.Seen {
		p.line(2, "%s was seen to run.", r.In)
	}
	for _, reason := range r.Reasons {
		p.paragraph(2, "Why:", reason)
	}
}

// summary sets the count beside the limit, in the limit's own terms.
func (l *LimitVerdict) summary(r *RuleVerdict) string {
	if l.Count == nil {
		return fmt.Sprintf("%s: not counted, limit %s", l.Key, l.Limit)
	}
	count, limit := units.Count(*l.Count), l.Limit
	switch span := time.Duration(r.SpanNS); {
	case l.limit.Every > 0 && span > 0:
		rate := float64(*l.Count) * float64(l.limit.Every) / float64(span)
		count += fmt.Sprintf(" in %s (%s%s)", units.Duration(span), figure(rate), periodNames[l.limit.Every])
	case l.limit.Every > 0:
	case r.Per > 0:
		count += fmt.Sprintf(" (%s a unit of work)", figure(float64(*l.Count)/r.Per))
		limit += fmt.Sprintf(" a unit (%s)", units.Count(l.Allowed))
	default:
		limit = units.Count(l.Allowed)
	}
	if l.Outcome == Broke {
		return fmt.Sprintf("%s: %s, over the limit of %s", l.Key, count, limit)
	}
	return fmt.Sprintf("%s: %s, limit %s", l.Key, count, limit)
}

func figure(n float64) string {
	if n >= 1000 {
		return units.Count(int64(n + 0.5))
	}
	return fmt.Sprintf("%.4g", n)
}

func (p *page) limit(r *RuleVerdict, l *LimitVerdict) {
	p.line(2, "%s", l.summary(r))
	if l.Reason != "" {
		p.paragraph(4, "Why:", l.Reason)
	}
	if l.Outcome == Broke && len(l.Parts) > 1 {
		var parts []string
		for _, part := range l.Parts[:min(len(l.Parts), maxParts)] {
			parts = append(parts, units.Count(part.Count)+" "+part.crossing.Name)
		}
		if rest := len(l.Parts) - maxParts; rest > 0 {
			parts = append(parts, "and "+units.Plural(rest, "other name"))
		}
		p.paragraph(4, "By name:", strings.Join(parts, ", "))
	}
	shown := l.Sites[:min(len(l.Sites), p.Top)]
	var traced, hidden int64
	for i := range l.Sites {
		if traced += l.Sites[i].Count; i < len(shown) {
			p.site(&l.Sites[i])
		} else {
			hidden += l.Sites[i].Count
		}
	}
	if hidden > 0 && len(shown) > 0 {
		p.line(4, "%s more from %s; --top N shows them", units.Count(hidden), units.Plural(len(l.Sites)-len(shown), "other stack"))
	}
	if l.Outcome == Broke && traced < *l.Count {
		p.line(4, "%s counted without a stack", units.Count(*l.Count-traced))
	}
	for _, remedy := range l.Remedies {
		p.paragraph(4, "Remedy:", remedy)
	}
}

func (p *page) site(s *scope.Site) {
	what := cmp.Or(s.Crossing.Name, "migration")
	if noun := map[scope.Kind]string{scope.Faults: " fault", scope.Switches: " switch", scope.Interrupts: " interrupt"}[s.Crossing.Kind]; noun != "" {
		what += noun
	}
	where := strings.TrimSpace(s.Function + " " + p.position(s.File, s.Line))
	if s.Background {
		where = "the Go runtime's background"
	}
	p.line(4, "%s x %s in %s, thread %s", units.Count(s.Count), what, where, strings.Join(s.Threads, ", "))

	frames := abridged(s)
	width := 0
	for _, f := range frames[:min(len(frames), maxFrames)] {
		width = max(width, min(utf8.RuneCountInString(f.Function), pageWidth/2))
	}
	for _, f := range frames[:min(len(frames), maxFrames)] {
		place := p.position(f.File, f.Line)
		if place == "" && !strings.HasPrefix(f.Function, f.Module+"+") {
			place = f.Module
		}
		if f.Inlined {
			place += " (inlined)"
		}
		p.line(8, "%-*s  %s", width, f.Function, place)
	}
	if len(frames) > maxFrames {
		p.line(8, "(%s more)", units.Plural(len(frames)-maxFrames, "frame"))
	} else if s.Truncated {
		p.line(8, "(the rest could not be unwound)")
	}
}

// abridged leaves out the frames that only started the thread, and the inside of each stretch
// of libc or the runtime.
func abridged(s *scope.Site) (frames []profile.Frame) {
	stack := s.Stack
	runtime := func(i int) bool { return i >= 0 && i < len(stack) && stack[i].Origin == profile.OriginRuntime }
	if !slices.ContainsFunc(stack, func(f profile.Frame) bool { return f.Origin != profile.OriginRuntime }) {
		return stack
	}
	for !s.Truncated && runtime(len(stack)-1) {
		stack = stack[:len(stack)-1]
	}
	for i := 0; i < len(stack); i++ {
		frames = append(frames, stack[i])
		inside := 0
		for runtime(i) && runtime(i+inside+1) && runtime(i+inside+2) {
			inside++
		}
		if inside > 1 {
			frames = append(frames, profile.Frame{Function: fmt.Sprintf("(%d frames)", inside)})
			i += inside
		}
	}
	return frames
}

// position gives a file in Dir by its path from there, and any other by its last elements.
func (p *page) position(file string, line int) string {
	if file == "" {
		return ""
	}
	if inside, ok := strings.CutPrefix(file, p.Dir+string(os.PathSeparator)); ok && p.Dir != "" {
		file = inside
	} else if dir := filepath.Dir(file); len(file) > pageWidth/3 {
		file = filepath.Join(filepath.Base(dir), filepath.Base(file))
	}
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}
