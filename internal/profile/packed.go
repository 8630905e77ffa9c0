package profile

// packed is a profile as it is saved: stacks repeat their frames many times over, so each
// frame is stored once and sites refer to it by index.
type packed struct {
	header
	Profile *Profile `json:"profile"`
	Frames  []Frame  `json:"frames"`
	// Stacks has one entry for each of the profile's sites.
	Stacks [][]int `json:"stacks"`
}

// maxFrames bounds the stacks of a loaded profile, which take far more memory than their indexes.
const maxFrames = 20_000_000

func pack(p *Profile) packed {
	bare := *p
	bare.Sites = make([]Site, len(p.Sites))
	saved := packed{header: header{formatName, formatVersion}, Profile: &bare}
	indexes := map[Frame]int{}
	for i, site := range p.Sites {
		stack := make([]int, len(site.Stack))
		for depth, frame := range site.Stack {
			index, known := indexes[frame]
			if !known {
				index = len(saved.Frames)
				indexes[frame] = index
				saved.Frames = append(saved.Frames, frame)
			}
			stack[depth] = index
		}
		site.Stack = nil
		bare.Sites[i] = site
		saved.Stacks = append(saved.Stacks, stack)
	}
	return saved
}

func (saved *packed) unpack() (*Profile, error) {
	p := saved.Profile
	if p == nil || p.Backend == "" || p.DurationNS < 0 || len(saved.Stacks) != len(p.Sites) {
		return nil, errDamaged
	}
	frames := 0
	for i, stack := range saved.Stacks {
		if frames += len(stack); frames > maxFrames || p.Sites[i].Count < 0 {
			return nil, errDamaged
		}
		p.Sites[i].Stack = make([]Frame, len(stack))
		for depth, index := range stack {
			if index < 0 || index >= len(saved.Frames) {
				return nil, errDamaged
			}
			p.Sites[i].Stack[depth] = saved.Frames[index]
		}
	}
	return p, nil
}
