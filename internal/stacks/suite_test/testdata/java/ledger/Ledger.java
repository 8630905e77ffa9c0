package ledger;

import java.io.IOException;
import java.io.OutputStream;

public record Ledger(OutputStream out) {
    public void add(int entry) throws IOException {
        out.write(entry);
    }
}
