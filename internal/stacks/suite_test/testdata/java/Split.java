import java.io.FileOutputStream;
import java.io.IOException;

public class Split {
    static void split(FileOutputStream out, int calls) throws IOException {
        for (int i = 0; i < calls; i++) {
            if (i % 10 < 3) {
                out.write('x'); // line:thirty
            } else {
                out.write('x'); // line:seventy
            }
        }
    }

    public static void main(String[] args) throws Exception {
        boolean wait = args.length > 1;
        if (wait) {
            System.out.println("ready");
            System.in.read(); // line:blocked
        }
        split(new FileOutputStream("/dev/null"), Integer.parseInt(args[0]));
        if (wait) {
            System.out.println("done");
            System.in.readAllBytes();
        } else {
            // The eBPF backend reads a method's name a little after its first sample.
            Thread.sleep(500);
        }
    }
}
