package top

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/ringtoll/ringtoll/internal/base/outfile"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/profile/window"
)

// How many windows the histories reach back.
const (
	rowHistory   = 10
	totalHistory = 60
)

// Screen takes over the terminal until the user quits or ctx ends. It then stops the session,
// leaves a summary of the whole run on the restored terminal, and returns the profile.
func Screen(ctx context.Context, keyboard *os.File, out io.Writer, session live.Session, options Options) (*profile.Profile, error) {
	program := tea.NewProgram(newScreen(options, session.Watch), tea.WithInput(keyboard), tea.WithOutput(out), tea.WithoutSignalHandler())
	ctx, quit := context.WithCancel(ctx)
	watched := make(chan error)
	go func() {
		_, err := watch(ctx, session, options.Interval, func(s sample) error {
			program.Send(s)
			return nil
		})
		program.Quit()
		watched <- err
	}()
	_, err := program.Run()
	quit()
	err = errors.Join(err, <-watched)
	whole, stopErr := session.Stop()
	if err != nil || stopErr != nil {
		return whole, errors.Join(err, stopErr)
	}
	return whole, writeSummary(out, sample{whole, window.Between(&profile.Profile{}, whole)}, options)
}

// screen is the bubbletea model.
type screen struct {
	options       Options
	width, height int

	// shown stands still during a pause, while latest goes on.
	latest, shown history
	paused        bool
	// levels is the way down from a view of everything to the present one.
	levels []level
	rows   []row
	// status is a message that the next key clears.
	status string
	// typing is set while keys go to the level's filter, and helping while the keys are listed.
	typing, helping bool

	// watch asks for the stacks of a host's process. Sites do not say whose they are, so mixed
	// marks the window under way as having another's.
	watch   func(pids ...int)
	watched int
	mixed   bool
}

// history is the recent past. Copies of it do not change.
type history struct {
	sample
	windows []*profile.Profile
	rates   [][]float64 // by window, then by kind
}

type level struct {
	view   view
	within scope
	title  string
	sortBy int
	filter string
	// chosen is the row under the cursor, which follows it through each new order. Until the
	// user moves it is nil, and the cursor stays at the top.
	chosen *scope
}

func newScreen(options Options, watch func(pids ...int)) *screen {
	s := &screen{options: options, watch: watch, width: 80, height: 24, levels: []level{{view: calls}}}
	if options.Host {
		s.level().view = processes
	}
	return s
}

func (h history) with(s sample) history {
	var rates []float64
	for _, kind := range profile.Kinds {
		rates = append(rates, perSecond(totalOf(&s.window.Totals, kind), s.window))
	}
	return history{s, appendKeeping(h.windows, s.window, rowHistory), appendKeeping(h.rates, rates, totalHistory)}
}

func appendKeeping[T any](list []T, item T, most int) []T {
	return append(slices.Clone(list[max(len(list)+1-most, 0):]), item)
}

func (s *screen) level() *level { return &s.levels[len(s.levels)-1] }

func (s *screen) cursor() int {
	chosen := s.level().chosen
	return max(slices.IndexFunc(s.rows, func(r row) bool { return chosen != nil && r.scope == *chosen }), 0)
}

func (s *screen) Init() tea.Cmd { return nil }

// saved is the outcome of saving a profile, in words.
type saved string

func (s *screen) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = cmp.Or(message.Width, s.width), cmp.Or(message.Height, s.height)
	case saved:
		s.status = string(message)
	case sample:
		if s.latest = s.latest.with(message); s.mixed {
			s.latest.windows, s.mixed = withoutStacks(s.latest.windows), false
		}
		if message.whole.Target.Launched {
			next = tea.ClearScreen // the command shares the terminal, and may have written on it
		}
	case tea.KeyPressMsg:
		s.status = ""
		next = s.press(message.String())
		s.followProcess()
	default:
		return s, nil
	}
	if !s.paused {
		s.shown = s.latest
	}
	at, windows := s.level(), s.shown.windows
	if at.view == stalls && s.shown.whole != nil {
		windows = []*profile.Profile{s.shown.whole}
	}
	s.rows = slices.DeleteFunc(table(windows, at.view, at.within, at.sortBy), func(r row) bool {
		return !strings.Contains(strings.ToLower(r.label), strings.ToLower(at.filter))
	})
	return s, next
}

// process returns the one of a host that has been drilled into, if any.
func (s *screen) process() window.Owner { return s.level().within.owner }

// followProcess has stacks taken for the chosen process, and for no other.
func (s *screen) followProcess() {
	pid := s.process().PID
	if pid == s.watched {
		return
	}
	if pid == 0 {
		s.watch()
	} else {
		s.watch(pid)
	}
	s.watched, s.mixed = pid, s.mixed || s.watched != 0
	s.latest.windows, s.shown.windows = withoutStacks(s.latest.windows), withoutStacks(s.shown.windows)
}

// save writes everything from the start up to the moment on the screen.
func (s *screen) save() tea.Cmd {
	whole := s.shown.whole
	path := cmp.Or(s.options.SaveTo, time.Now().Format("ringtoll-20060102-150405.profile"))
	return func() tea.Msg {
		if whole == nil {
			return saved("nothing to save yet")
		}
		if err := outfile.Save(impatient(), path, func(w io.Writer) error { return profile.Encode(w, whole) }); err != nil {
			return saved(err.Error())
		}
		return saved("saved " + path)
	}
}

// impatient returns a context that has ended, because a screen cannot wait for a pipe's reader.
func impatient() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
