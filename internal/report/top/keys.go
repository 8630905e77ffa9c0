package top

import (
	"slices"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
)

var help = []string{
	"1 2 3          threads, calls and lines",
	"4 5            peers, and the longest stalls of the run",
	"6 7 8          with --host: processes, cgroups and units",
	"tab            the next view",
	"up down j k    move; also pgup, pgdown, home and end",
	"enter right l  drill down; with --host, a process then gets stacks",
	"esc left h     drop the filter, or go back",
	"/              show only the rows that hold some text",
	"s              sort by the next column",
	"p space        pause",
	"w              save a profile of the run so far",
	"q              quit",
	"",
	"TOLL  CPU time spent on crossings, as a share of one CPU",
	"WAIT  time off the CPU, as a share of one thread's time",
	"HELD  the waits for something owed: a reply, a lock, a disk, a child",
	"RUNQ  time spent waiting for a CPU",
	"~     sampled or modelled",
}

func (s *screen) press(key string) tea.Cmd {
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case s.helping:
		s.helping = false
	case s.typing:
		s.edit(key)
	default:
		return s.command(key)
	}
	return nil
}

func (s *screen) command(key string) tea.Cmd {
	at := s.level()
	switch key {
	case "q":
		return tea.Quit
	case "?":
		s.helping = true
	case "/":
		s.typing, at.filter = true, ""
	case "1", "2", "3", "4", "5", "6", "7", "8":
		s.open(view(key[0] - '1'))
	case "tab":
		tabs := s.tabs()
		s.open(tabs[(slices.Index(tabs, s.levels[s.tabDepth()].view)+1)%len(tabs)])
	case "s":
		at.sortBy = (at.sortBy + 1) % len(columns[at.view])
	case "p", "space":
		s.paused = !s.paused
	case "w":
		return s.save()
	case "ctrl+l":
		return tea.ClearScreen
	case "enter", "right", "l":
		s.drillDown()
	case "esc", "left", "h", "backspace":
		if at.filter == "" {
			s.levels = s.levels[:max(len(s.levels)-1, 1)]
		}
		at.filter = ""
	default:
		s.move(key)
	}
	return nil
}

func (s *screen) move(key string) {
	steps := map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -s.height / 2, "pgdown": s.height / 2, "home": -len(s.rows), "end": len(s.rows),
	}
	if step := steps[key]; step != 0 && len(s.rows) > 0 {
		s.level().chosen = &s.rows[min(max(s.cursor()+step, 0), len(s.rows)-1)].scope
	}
}

func (s *screen) edit(key string) {
	at := s.level()
	switch {
	case key == "enter":
		s.typing = false
	case key == "esc":
		s.typing, at.filter = false, ""
	case key == "backspace":
		_, size := utf8.DecodeLastRuneInString(at.filter)
		at.filter = at.filter[:len(at.filter)-size]
	case key == "space":
		at.filter += " "
	case utf8.RuneCountInString(key) == 1:
		at.filter += key
	default:
		s.move(key)
	}
}

// tabs returns the views that have something to show here.
func (s *screen) tabs() []view {
	if s.options.Host && s.process().PID == 0 {
		return []view{threads, calls, processes, cgroups, services}
	}
	return []view{threads, calls, lines, peers, stalls}
}

// tabDepth is the level that the tabs replace: the first within a host's process, or else the top.
func (s *screen) tabDepth() int {
	return max(slices.IndexFunc(s.levels, func(l level) bool { return l.within.owner.PID != 0 }), 0)
}

const chooseProcess = "only a chosen process has stacks: press 6, then Enter on one"

func (s *screen) open(v view) {
	switch process := s.process(); {
	case groupings[v] != nil && !s.options.Host:
		s.status = "that view needs --host"
	case groupings[v] == nil && process.PID != 0:
		s.levels = append(s.levels[:s.tabDepth()], level{view: v, within: scope{group: processes, owner: process}})
	case groupings[v] != nil || slices.Contains(s.tabs(), v):
		s.levels = []level{{view: v}}
	default:
		s.status = chooseProcess
	}
}

func (s *screen) drillDown() {
	at := s.level()
	next, goesOn := beneath[at.view]
	if !goesOn || len(s.rows) == 0 {
		return
	}
	r := s.rows[s.cursor()]
	switch nobody := s.options.Host && r.scope.owner.PID == 0; {
	case nobody && at.view == processes:
		s.status = "these processes have ended"
	case nobody && next == lines:
		s.status = chooseProcess
	default:
		at.chosen = &r.scope
		s.levels = append(s.levels, level{view: next, within: r.scope, title: r.label})
	}
}
