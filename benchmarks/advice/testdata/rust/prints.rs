// Prints many lines into a pipe. The fix is a BufWriter.
use std::io::Write;

fn main() {
    let fixed = std::env::args().len() > 1;
    let mut out = std::io::BufWriter::new(std::io::stdout());
    for row in 0..200_000 {
        if fixed {
            writeln!(out, "row {row}").unwrap();
        } else {
            println!("row {row}"); // blamed
        }
    }
}
