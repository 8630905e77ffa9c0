package shop;

import java.io.FileOutputStream;
import ledger.Ledger;

public class Main {
    public static void main(String[] args) throws Exception {
        Ledger ledger = new Ledger(new FileOutputStream("/dev/null"));
        for (int i = 0; i < 30; i++) {
            ledger.add(i); // line:add
        }
    }
}
