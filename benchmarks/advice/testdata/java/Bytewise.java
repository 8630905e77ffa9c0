// Parses a file through a bare DataInputStream. The fix is a BufferedInputStream.
import java.io.*;

public class Bytewise {
    public static void main(String[] args) throws Exception {
        InputStream file = new FileInputStream("www/large.bin");
        try (DataInputStream in = new DataInputStream(args.length > 0 ? new BufferedInputStream(file) : file)) {
            for (int i = 0; i < 400_000; i++) in.readByte(); // blamed
        }
    }
}
