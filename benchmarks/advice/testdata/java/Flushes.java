// Flushes each reply of a pipeline. The fix flushes when no request is left to read.
import java.io.*;
import java.net.*;

public class Flushes {
    public static void main(String[] args) throws Exception {
        ServerSocket listener = new ServerSocket(Integer.parseInt(System.getenv("PORT")), 8, InetAddress.getLoopbackAddress());
        while (true) {
            try (Socket client = listener.accept()) {
                client.setTcpNoDelay(true);
                BufferedReader in = new BufferedReader(new InputStreamReader(client.getInputStream()));
                OutputStream out = new BufferedOutputStream(client.getOutputStream());
                while (in.readLine() != null) {
                    out.write("+PONG\r\n".getBytes());
                    if (args.length == 0 || !in.ready()) out.flush(); // blamed
                }
            }
        }
    }
}
