package policy

import (
	"fmt"
	"slices"
	"strings"
)

// A Version is a release of runc as major<<16 | minor<<8 | patch. The zero Version stands for any.
type Version uint32

const lastPatch = 0xff

// ParseVersion reads a version such as 1.1.5. One without its third number is the last of its series.
func ParseVersion(text string) (Version, error) {
	major, minor, patch := uint8(0), uint8(0), uint8(lastPatch)
	if n, _ := fmt.Sscanf(strings.TrimLeft(text, "vV"), "%d.%d.%d", &major, &minor, &patch); n < 2 || major == 0 {
		return 0, fmt.Errorf("%.40q is no version of runc; write one like 1.1.5", text)
	}
	return Version(major)<<16 | Version(minor)<<8 | Version(patch), nil
}

func (v Version) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%d.%d.%d", v>>16, uint8(v>>8), uint8(v)), fmt.Sprint(".", lastPatch))
}

// A Change is something that runc does from some release on. It lists the first release in each
// series that got it, the oldest first.
type Change []Version

// Since makes a Change from versions that are known to parse.
func Since(versions ...string) (c Change) {
	for _, text := range versions {
		v, _ := ParseVersion(text)
		c = append(c, v)
	}
	return c
}

// In reports whether a version has the change. Any version may.
func (c Change) In(v Version) bool {
	return v == 0 || v >= c[len(c)-1] || slices.ContainsFunc(c, func(first Version) bool { return v >= first && v>>8 == first>>8 })
}

// String writes "1.2.8, 1.3.3 and later".
func (c Change) String() string {
	var texts []string
	for _, v := range c {
		texts = append(texts, v.String())
	}
	return strings.Join(texts, ", ") + " and later"
}

// coversNative is the change by which runc answers ENOSYS on the native architecture even if the profile does not list it.
var coversNative = Since("1.1.15")

// runcLearned has the words of a profile that runc 1.1.0 refuses, and nil for those that it still does.
var runcLearned = map[string]Change{
	"SCMP_ARCH_RISCV64": Since("1.1.8"), "SCMP_ARCH_LOONGARCH64": Since("1.4.1"),
	"SCMP_ARCH_SH": nil, "SCMP_ARCH_NATIVE": nil,
	FlagSpecAllow: Since("1.2.0"), FlagLog: Since("1.2.0"), flagSynchronize: Since("1.2.0"), flagWaitKillable: Since("1.5.0"),
}

// A Refusal is a word for which some versions of runc start no container.
type Refusal struct {
	Word string
	// Until is nil if every version refuses it.
	Until Change
}

// Refusals returns those that apply to the host's version of runc, or without one to any.
func (p *Policy) Refusals() (refusals []Refusal) {
	for _, word := range slices.Concat(p.listed(), p.Flags) {
		learned, isDoubtful := runcLearned[word]
		if isDoubtful && p.Host.Runtime == Runc && (learned == nil || p.Host.Version == 0 || !learned.In(p.Host.Version)) {
			refusals = append(refusals, Refusal{word, learned})
		}
	}
	return refusals
}
