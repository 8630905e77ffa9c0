package hotspot

import (
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
)

func TestWhoseClass(t *testing.T) {
	const own, library, runtime = profile.OriginOwn, profile.OriginLibrary, profile.OriginRuntime
	shop := mainClass{name: "com/shop/web/Main", location: "file:/srv/shop-1.2.jar"}
	boot := mainClass{name: "org/springframework/boot/loader/launch/JarLauncher", location: "file:/app.jar"}
	for _, c := range []struct {
		main            mainClass
		class, location string
		want            source
	}{
		{shop, "util/Text", "file:/srv/shop-1.2.jar", source{own, "shop-1.2.jar", ""}},
		{shop, "io/netty/Channel", "file:/srv/shop-1.2.jar", source{library, "shop-1.2.jar", ""}},
		{shop, "org/pg/Driver", "file:/srv/lib/pg-driver-42.7.3.jar", source{library, "pg-driver-42.7.3.jar", "pg-driver"}},
		{shop, "util/Text", "file:/home/a%20b/target/classes/", source{own, "java", ""}},
		{shop, "com/sun/tools/javac/Main", "jrt:/jdk.compiler", source{runtime, "jdk.compiler", ""}},
		{shop, "jdk/proxy1/$Proxy3", "", source{runtime, "java", ""}},
		{shop, "com/shop/db/Cart", "", source{own, "java", ""}},
		{shop, "net/other/Thing", "", source{library, "java", ""}},
		{boot, "com/shop/Cart", "jar:nested:/app.jar/!BOOT-INF/classes/!/", source{own, "app.jar", ""}},
		{boot, "com/shop/Cart", "jar:file:/app.jar!/BOOT-INF/classes!/", source{own, "app.jar", ""}},
		{boot, "org/h2/Driver", "jar:nested:/app.jar/!BOOT-INF/lib/h2-2.2.jar!/", source{library, "h2-2.2.jar", "h2"}},
		{boot, boot.name, "file:/app.jar", source{library, "app.jar", ""}},
		{mainClass{}, "com/shop/Cart", "file:/srv/Cart.java", source{own, "java", ""}},
	} {
		if got := c.main.judge(c.class, c.location); got != c.want {
			t.Errorf("%s from %q: got %+v, want %+v", c.class, c.location, got, c.want)
		}
	}
}

func TestWhichClassIsMain(t *testing.T) {
	for _, c := range []struct {
		command, class, location string
		want                     bool
	}{
		{"com.shop.Main --port 80", "com/shop/Main", "file:/srv/", true},
		{"com.shop.Main agent.jar", "com/apm/Agent", "file:/srv/agent.jar", false},
		{"com.shop.Main /srv/agent.jar", "com/apm/Agent", "file:/srv/agent.jar", false},
		{"shop.jar", "com/shop/Main", "file:/srv/shop.jar", true},
		{"/my apps/shop.jar -v", "com/shop/Main", "file:/my%20apps/shop.jar", true},
		{"shop.jar lib/agent.jar", "com/apm/Agent", "file:/srv/lib/agent.jar", false},
		{"myshop.jar", "com/shop/Main", "file:/srv/shop.jar", false},
		{"shop/com.shop.Main", "com/shop/Main", "jrt:/shop", true},
		{"shop", "com/shop/Main", "jrt:/shop", true},
		{"", "com/shop/Main", "file:/srv/shop.jar", true},
	} {
		if got := starts(c.command, c.class, c.location); got != c.want {
			t.Errorf("%q starts %s from %s: got %v", c.command, c.class, c.location, got)
		}
	}
}
