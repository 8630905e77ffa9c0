import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** Runs one class after another, alike in all but their names, and unloads each before the next. */
public class Plugins extends ClassLoader {
    static final BufferedReader input = new BufferedReader(new InputStreamReader(System.in));

    public static class Plugin1000 implements Runnable {
        public void run() { block(getClass().getName()); }
    }

    public static void block(String name) {
        System.out.println("in " + name);
        try {
            if (input.readLine() == null) System.exit(0);
        } catch (java.io.IOException e) {
            System.exit(1);
        }
    }

    static void run(byte[] code) throws Exception {
        ((Runnable) new Plugins().defineClass(null, code, 0, code.length).getConstructor().newInstance()).run();
    }

    public static void main(String[] args) throws Exception {
        byte[] model = Plugins.class.getResourceAsStream("Plugins$Plugin1000.class").readAllBytes();
        String text = new String(model, StandardCharsets.ISO_8859_1);
        System.out.println("ready");
        for (int i = 1001; ; i++) {
            run(text.replace("Plugin1000", "Plugin".concat(Integer.toString(i))).getBytes(StandardCharsets.ISO_8859_1));
            System.gc();
        }
    }
}
