package hotspot

import (
	"bytes"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

const (
	language = "java"
	// noBytecode stands for a place in a method that has no line.
	noBytecode = -2
	// arrayData is where the elements of a metaspace array of pointers begin, after its length.
	arrayData = 8
	// sourceTries is enough to outlast a collection, at one try a codeTerm.
	sourceTries = 10

	// maxMethodBytes bounds the methodCache, which starts again when it is full.
	maxMethodBytes = 12 << 20
	// entryBytes is about what an entry of a cache takes beside its contents.
	entryBytes = 200
	frameBytes = 32
)

// unnamedFrame stands for a Java frame whose method could not be read.
var unnamedFrame = managed.Frame{
	Frame:    profile.Frame{Function: "[java]", Module: profile.GeneratedModule, Origin: profile.OriginRuntime},
	Language: language,
}

// A methodCache holds methods by their addresses, and classes by those of their constant pools.
type methodCache struct {
	methods map[uint64]*method
	classes map[uint64]*class
	bytes   int
	// The archive of shared classes is never freed.
	sharedLow, sharedHigh uint64
}

// A class is one version of a Java class.
type class struct {
	lease
	klass, pool, poolLength uint64
	name, file              string // as in com/shop/Cart and Cart.java
	methods                 block  // their addresses; nil in a version that has been redefined
	// mirror is the address of the handle of its java.lang.Class.
	mirror uint64
	source
	// unloadable says that its loader is not one of those that live as long as the JVM.
	unloadable bool
	// tries is how many more times its source is sought. A collection can hide it for a moment.
	tries      int
	prefetched bool
}

// hidden reports whether the class is a lambda's or a method handle's. Its name holds an address,
// and Java's own stack traces leave it out.
func (c *class) hidden() bool { return strings.Contains(c.name, "+0x") }

type method struct {
	lease
	class          *class
	name           string
	code, codeSize uint64
	native         bool
	lines          block
	frames         map[int]managed.FrameID // by bytecode index
	source         source                  // its class's, as the frames have it
	// vouched says that a frame has been seen to belong to this very class.
	vouched bool
}

// linksHandles reports whether the method only jumps to a method handle's target, with no frame.
func (m *method) linksHandles() bool {
	return m.native && m.class.name == "java/lang/invoke/MethodHandle"
}

func (c *methodCache) charge(bytes int) {
	if c.bytes += bytes; c.methods == nil || c.bytes > maxMethodBytes {
		c.methods, c.classes, c.bytes = map[uint64]*method{}, map[uint64]*class{}, bytes
	}
}

func (c *methodCache) shared(addr uint64) bool { return c.sharedLow <= addr && addr < c.sharedHigh }

// methodAt returns the method at an address, or nil.
func (j *jvm) methodAt(addr uint64) *method {
	old := j.methods.methods[addr]
	if old != nil && j.keeps(old, addr) {
		return old
	}
	m := j.readMethod(addr)
	switch {
	case m == nil && old != nil && j.mem.gone && (!old.class.unloadable || j.heldToTheEnd(&old.lease)):
		return old
	case m == nil:
		return nil
	case old == nil:
	case old.class == m.class && old.name == m.name && old.code == m.code && old.codeSize == m.codeSize && bytes.Equal(old.lines, m.lines):
		j.renew(&old.lease)
		if old.source != m.source {
			old.source, old.frames = m.source, nil
		}
		return old
	default:
		j.replace(&m.lease, &old.lease)
	}
	j.renew(&m.lease)
	j.methods.charge(entryBytes + len(m.name) + len(m.lines))
	j.methods.methods[addr] = m
	j.prefetch(m.class)
	return m
}

// keeps reports whether a method need not be read again yet.
func (j *jvm) keeps(m *method, addr uint64) bool {
	if m.class.tries > 0 || m.source != m.class.source {
		return j.inTerm(&m.lease, codeTerm)
	}
	return j.methods.shared(addr) || j.inTerm(&m.lease, classTerm)
}

// prefetch reads the other methods of one of the user's classes, since the process may have ended
// by the time that they are met.
func (j *jvm) prefetch(c *class) {
	const mostMethods = 64
	if c.prefetched || c.origin != profile.OriginOwn || c.unloadable {
		return
	}
	c.prefetched = true
	for i := range uint64(min(len(c.methods)/wordSize, mostMethods)) {
		j.methodAt(c.methods.u64(i * wordSize))
	}
}

func (j *jvm) readMethod(addr uint64) *method {
	const accessNative, hasLines, longestLines = 0x100, 1, 64 << 10
	if addr%wordSize != 0 {
		return nil
	}
	head := j.mem.read(addr, j.method.size)
	at := head.u64(j.method.constMethod)
	constant := j.mem.read(at, j.constMethod.size)
	c := j.classAt(constant.u64(j.constMethod.pool))
	if c == nil || !c.has(addr) {
		return nil
	}
	m := &method{
		class: c, source: c.source, name: j.poolSymbol(c.pool, c.poolLength, constant.u16(j.constMethod.name)),
		code: at + j.constMethod.size, codeSize: constant.u16(j.constMethod.codeSize),
		native: head.u16(j.method.access)&accessNative != 0,
	}
	table, end := m.code+m.codeSize, at+wordSize*constant.u32(j.constMethod.words)
	if m.name == "" || end < table {
		return nil
	}
	if constant.u16(j.constMethod.flags)&hasLines != 0 {
		if m.lines = j.mem.read(table, min(end-table, longestLines)); m.lines == nil {
			return nil
		}
	}
	return m
}

func (c *class) has(method uint64) bool {
	for at := 0; at < len(c.methods); at += wordSize {
		if c.methods.u64(uint64(at)) == method {
			return true
		}
	}
	return c.methods == nil
}

// classAt returns the class that a constant pool belongs to, or nil.
func (j *jvm) classAt(pool uint64) *class {
	old := j.methods.classes[pool]
	// A method's lease begins when it is read, so its class must be known as of then.
	if old != nil && (j.methods.shared(pool) && old.tries == 0 || j.inTerm(&old.lease, collectionsTerm)) {
		return old
	}
	head := j.mem.read(pool, j.pool.size)
	c := &class{tries: sourceTries, pool: pool, klass: head.u64(j.pool.holder), poolLength: head.u32(j.pool.length)}
	klass := j.mem.read(c.klass, j.klass.size)
	if c.name = j.symbolAt(klass.u64(j.klass.name)); c.name == "" {
		return nil
	}
	// The small pool that the JVM makes for a method handle's linker keeps the index of its class's pool.
	if index := head.u16(j.pool.sourceFile); 0 < index && index < c.poolLength {
		if c.file = j.poolSymbol(pool, c.poolLength, index); c.file == "" {
			return nil
		}
	}
	if current := klass.u64(j.klass.pool); current == pool {
		methods := klass.u64(j.klass.methods)
		if c.methods = j.mem.read(methods+arrayData, wordSize*j.mem.u32(methods)); c.methods == nil {
			return nil
		}
	} else if j.mem.u64(current+j.pool.holder) != c.klass {
		return nil
	}
	c.mirror = klass.u64(j.klass.mirror)
	if old != nil && old.klass == c.klass && old.name == c.name && old.file == c.file && old.mirror == c.mirror && bytes.Equal(old.methods, c.methods) {
		j.renew(&old.lease)
		if again := *old; old.tries > 0 {
			if j.findSource(&again, klass); !j.mem.gone {
				*old = again
			}
		}
		return old
	}
	if j.findSource(c, klass); j.mem.gone {
		return nil
	}
	j.renew(&c.lease)
	j.methods.charge(entryBytes + len(c.name) + len(c.file) + len(c.methods) + len(c.module))
	j.methods.classes[pool] = c
	return c
}

func (j *jvm) poolSymbol(pool, length, index uint64) string {
	if index == 0 || index >= length {
		return ""
	}
	return j.symbolAt(j.mem.u64(pool + j.pool.size + wordSize*index))
}

// symbolAt returns "" for anything that is not a name.
func (j *jvm) symbolAt(addr uint64) string {
	const usual, longest = 128, 1024
	symbol := j.mem.upTo(addr, usual)
	length, text := symbol.u16(j.symbol.length), symbol.from(j.symbol.body)
	if length > uint64(len(text)) && length <= longest {
		text = j.mem.read(addr+j.symbol.body, length)
	}
	if length > uint64(len(text)) {
		return ""
	}
	name := fromModifiedUTF8(text[:length])
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) {
		return ""
	}
	return name
}

// fromModifiedUTF8 joins the halves of characters beyond 16 bits, which Java encodes one by one.
func fromModifiedUTF8(text []byte) string {
	const lead, pairBytes, lowSix = 0xed, 6, 0x3f
	var name []byte
	for len(text) > 0 {
		if len(text) < pairBytes || text[0] != lead || text[1]>>4 != 0xa || text[3] != lead || text[4]>>4 != 0xb {
			name, text = append(name, text[0]), text[1:]
			continue
		}
		high, low := rune(text[1]&0xf)<<6|rune(text[2]&lowSix), rune(text[4]&0xf)<<6|rune(text[5]&lowSix)
		name, text = utf8.AppendRune(name, 0x10000+high<<10+low), text[pairBytes:]
	}
	return string(name)
}

func javaName(class string) string { return strings.ReplaceAll(class, "/", ".") }

// frameOf returns the frame of a place in a method.
func (j *jvm) frameOf(m *method, bci int, inlined bool) managed.FrameID {
	id, known := m.frames[bci]
	if known && !inlined {
		return id
	}
	c := m.class
	f := profile.Frame{Function: javaName(c.name) + "." + m.name, Module: m.source.module, Library: m.source.library, Origin: m.source.origin, Inlined: inlined}
	if c.file != "" {
		f.File = path.Join(path.Dir(c.name), c.file)
	}
	f.Line = j.lineOf(m, bci)
	if id = j.process.Intern(managed.Frame{Frame: f, Language: language}); !inlined {
		if m.frames == nil {
			m.frames = map[int]managed.FrameID{}
		}
		m.frames[bci] = id
		j.methods.charge(frameBytes)
	}
	return id
}

func (j *jvm) lineOf(m *method, bci int) int {
	if bci == noBytecode || m.native {
		return 0
	}
	return j.stream(m.lines).lineOf(max(bci, 0)) // -1 is the entry of a synchronized method
}
