// Writes records straight to a FileOutputStream. The fix is a BufferedOutputStream.
import java.io.*;

public class Unbuffered {
    public static void main(String[] args) throws Exception {
        OutputStream file = new FileOutputStream("records.bin");
        try (OutputStream out = args.length > 0 ? new BufferedOutputStream(file) : file) {
            byte[] record = new byte[24];
            for (int i = 0; i < 200_000; i++) out.write(record); // blamed
        }
    }
}
