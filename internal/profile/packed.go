package profile

import "slices"

// packed is a profile as it is saved: stacks repeat their frames many times over, so each
// frame is stored once and sites refer to it by index.
type packed struct {
	header
	Profile *Profile `json:"profile"`
	Frames  []Frame  `json:"frames"`
	// Stacks has one entry for each of the profile's places. In version 1, only sites had any.
	Stacks [][]int `json:"stacks"`
}

// maxFrames bounds the stacks of a loaded profile, which take far more memory than their indexes.
const maxFrames = 20_000_000

func pack(p *Profile) packed {
	saved := packed{header: header{formatName, formatVersion}, Profile: p.withOwnPlaces()}
	indexes := map[Frame]int{}
	for place := range saved.Profile.Places() {
		stack := make([]int, len(place.Stack))
		for depth, frame := range place.Stack {
			index, known := indexes[frame]
			if !known {
				index = len(saved.Frames)
				indexes[frame] = index
				saved.Frames = append(saved.Frames, frame)
			}
			stack[depth] = index
		}
		place.Stack = nil
		saved.Stacks = append(saved.Stacks, stack)
	}
	return saved
}

func (saved *packed) unpack() (*Profile, error) {
	p := saved.Profile
	if p == nil || p.Backend == "" || p.DurationNS < 0 || slices.ContainsFunc(p.Sites, func(s Site) bool { return s.Count < 0 }) {
		return nil, errDamaged
	}
	frames, stacks := 0, saved.Stacks
	for place := range p.Places() {
		if len(stacks) == 0 {
			return nil, errDamaged
		}
		if frames += len(stacks[0]); frames > maxFrames {
			return nil, errDamaged
		}
		place.Stack = make([]Frame, len(stacks[0]))
		for depth, index := range stacks[0] {
			if index < 0 || index >= len(saved.Frames) {
				return nil, errDamaged
			}
			place.Stack[depth] = saved.Frames[index]
		}
		stacks = stacks[1:]
	}
	if len(stacks) > 0 {
		return nil, errDamaged
	}
	return p, nil
}
