// Counts lines with File::bytes. The fix is a BufReader.
use std::io::Read;

fn main() {
    let file = std::fs::File::open("www/large.bin").unwrap().take(400_000);
    let source: Box<dyn Read> = if std::env::args().len() > 1 { Box::new(std::io::BufReader::new(file)) } else { Box::new(file) };
    let mut lines = 0;
    for byte in source.bytes() { // blamed
        lines += (byte.unwrap() == b'\n') as u32;
    }
    println!("{lines}");
}
