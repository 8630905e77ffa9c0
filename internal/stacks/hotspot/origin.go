package hotspot

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A source says whose a class is.
type source struct {
	origin profile.Origin
	// module is its jar or its Java module, and library a dependency's name without the version.
	module, library string
}

// A mainClass is the one that the JVM was started with.
type mainClass struct {
	name, location string
	// searched is how many of the application's classes have been looked at.
	searched uint64
}

const (
	classLoaderClass = "java/lang/ClassLoader"
	// plainModule is the module of a class that is in no jar, or whose jar is not known.
	plainModule = "java"
)

// findSource fills in where a class came from.
func (j *jvm) findSource(c *class, klass block) {
	data := klass.u64(j.klass.loaderData)
	left := c.tries - 1
	c.source, c.tries = source{origin: profile.OriginRuntime, module: plainModule}, 0
	c.unloadable = j.mem.read(data+j.loaderData.hidden, 1).u8(0) != 0
	handle := j.mem.u64(data + j.loaderData.loader)
	if handle == 0 || c.hidden() && c.unloadable { // the boot loader's, or never shown
		return
	}
	var loader string
	if t := j.typeOf(j.resolve(handle)); t != nil {
		loader = t.name
	}
	if loader == "jdk/internal/loader/ClassLoaders$PlatformClassLoader" {
		return
	}
	c.unloadable = c.unloadable || loader != "jdk/internal/loader/ClassLoaders$AppClassLoader"
	j.findMainClass()
	location := j.locationOf(j.resolve(c.mirror))
	if c.source = j.main.judge(c.name, location); loader == "" || location == "" || j.main.name == "" {
		c.tries = left
	}
}

// locationOf returns the URL of the code source of a java.lang.Class, or "".
func (j *jvm) locationOf(mirror uint64) string {
	name := "protection_domain"
	if j.version >= java25 {
		name = "protectionDomain"
	}
	codeSource := j.field(j.field(mirror, "java/lang/Class", name), "java/security/ProtectionDomain", "codesource")
	return j.stringAt(j.field(codeSource, "java/security/CodeSource", "locationNoFragString"))
}

// findMainClass looks among the first classes of the system class loader, where only agents and
// its own superclasses come before it.
func (j *jvm) findMainClass() {
	const mostClasses, longestCommand = 2048, 4096
	m := &j.main
	if m.name != "" || m.searched == mostClasses {
		return
	}
	command := j.mem.text(j.mem.u64(j.static.command), longestCommand)
	var loader uint64
	if t := j.typeAt(j.mem.u64(j.static.classLoaderKlass)); t != nil {
		loader = j.reference(j.resolve(t.mirror) + j.fieldOffset(t, "scl"))
	}
	list := j.field(loader, classLoaderClass, "classes")
	addr, count := j.elements(j.field(list, "java/util/ArrayList", "elementData"), "[Ljava/lang/Object;")
	size := uint64(wordSize)
	if j.heap.narrowOops {
		size = 4
	}
	for ; m.searched < min(count, mostClasses); m.searched++ {
		mirror := j.reference(addr + size*m.searched)
		t := j.typeAt(j.mem.u64(j.fieldAddr(mirror, "java/lang/Class", "klass")))
		if t == nil {
			return
		}
		if location := j.locationOf(mirror); starts(command, t.name, location) {
			m.name, m.location = t.name, location
			return
		}
	}
}

// starts reports whether the launcher's command, a class or a jar and then the arguments, leads to a class.
func starts(command, class, location string) bool {
	first, _, _ := strings.Cut(command, " ")
	if _, inModule, _ := strings.Cut(first, "/"); first == javaName(class) || inModule == javaName(class) {
		return true
	}
	unit, isJar := unitOf(location)
	// A module may name its own main class, and a program that embeds the JVM gives no command.
	if unit != "" && (command == "" || first == unit) {
		return true
	}
	// The jar's path may hold spaces, but must not be an argument of something else.
	before, _, named := strings.Cut(command+" ", "/"+unit+" ")
	return isJar && named && !strings.Contains(before, ".jar ") && !strings.Contains(before+"/", " /")
}

var (
	jarInURL   = regexp.MustCompile(`(?i)^(?:.*[/:])?([^/]+\.[jw]ar)(?:[/!]|$)`)
	jarVersion = regexp.MustCompile(`(?i)(-\d.*)?\.[jw]ar$`)
)

// unitOf returns the innermost jar in a URL, or the module of a runtime image, or "".
func unitOf(location string) (name string, isJar bool) {
	if m := jarInURL.FindStringSubmatch(location); m != nil {
		if plain, err := url.PathUnescape(m[1]); err == nil {
			return plain, true
		}
		return m[1], true
	}
	if module, ok := strings.CutPrefix(location, "jrt:"); ok {
		return strings.Trim(module, "/"), false
	}
	return "", false
}

var (
	jdkPackages = []string{"java/", "jdk/", "sun/", "com/sun/proxy/"}
	// bundledPackages are those of libraries that are often copied into an application's own jar.
	bundledPackages = []string{
		"akka/", "ch/qos/", "clojure/", "com/amazonaws/", "com/fasterxml/", "com/google/", "com/mongodb/", "com/mysql/",
		"com/squareup/", "com/zaxxer/", "groovy/", "io/grpc/", "io/ktor/", "io/lettuce/", "io/micrometer/", "io/micronaut/", "io/netty/",
		"io/opentelemetry/", "io/undertow/", "io/vertx/", "jakarta/", "javax/", "kotlin/", "kotlinx/", "okhttp3/", "okio/",
		"org/apache/", "org/eclipse/", "org/glassfish/", "org/h2/", "org/hibernate/", "org/jboss/", "org/postgresql/",
		"org/slf4j/", "org/springframework/", "org/sqlite/", "reactor/", "redis/", "scala/", "software/amazon/",
	}
)

func inAny(class string, packages []string) bool {
	return slices.ContainsFunc(packages, func(p string) bool { return strings.HasPrefix(class, p) })
}

// packageRoot returns the part of a class's package that names its maker, such as "com/shop".
func packageRoot(class string) string {
	depth := 2
	if inAny(class, []string{"org/apache/", "org/eclipse/", "com/google/", "com/github/", "io/github/"}) {
		depth = 3
	}
	parts := strings.Split(class, "/")
	return strings.Join(parts[:min(depth, len(parts)-1)], "/")
}

// judge says whose a class is, given the URL of its code source or "".
func (m *mainClass) judge(class, location string) source {
	unit, isJar := unitOf(location)
	mainUnit, _ := unitOf(m.location)
	// Spring Boot's launcher is the main class of a jar, and loads the user's from within it.
	launched := strings.HasPrefix(m.name, "org/springframework/boot/loader/")
	related := m.name != "" && !launched && packageRoot(class) == packageRoot(m.name)
	bundled := inAny(class, bundledPackages) && !related
	s := source{origin: profile.OriginLibrary, module: unit}
	switch {
	case inAny(class, jdkPackages), !isJar && (strings.HasPrefix(unit, "java.") || strings.HasPrefix(unit, "jdk.")):
		s.origin = profile.OriginRuntime
	case unit != "" && unit != mainUnit:
		s.library = jarVersion.ReplaceAllString(unit, "")
	case bundled:
	case location != "", related, m.name == "", launched, packageRoot(class) == "":
		s.origin = profile.OriginOwn
	}
	if s.module == "" {
		s.module = plainModule
	}
	return s
}
